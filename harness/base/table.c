#include "base/table.h"

#include <csv.h>
#include <string.h>

enum { SHORT_CELL_BYTES = 16 };

typedef struct {
    RowReader *reader;
    RowFollower *follower;
    void *context;
    GError **error;
    bool failed, may_hold_newlines, left_open;
    int previous_end;
    size_t line, inner_lines, unfinished_bytes, previous_count;
    Row row;
    size_t used;
    char *cells[TABLE_MAX_COLUMNS];
    char text[TABLE_MAX_ROW_BYTES + SHORT_CELL_BYTES];
} Parser;

static void refuse(Parser *parser, const char *what, int most) {
    parser->failed = !error_set(parser->error, "line %zu has more than %d %s", parser->line, most, what);
}

/* Spaces, no-break spaces, and the byte-order marks that files carry along when they are joined. */
static size_t blank_at(const char *text, size_t length) {
    if (length >= 1 && (*text == ' ' || *text == '\t'))
        return 1;
    return length >= 2 && !memcmp(text, "\xC2\xA0", 2) ? 2 : length >= 3 && !memcmp(text, BYTE_ORDER_MARK, 3) ? 3 : 0;
}

/* A quoted cell may span lines. But where those lines are rows themselves, a stray quote has swallowed them. */
static void check_inner_lines(Parser *parser, const char *cell) {
    size_t opened = parser->line + parser->inner_lines;
    bool swallows = parser->left_open;
    for (const char *at = strpbrk(cell, "\r\n"); at && *at;) {
        at += g_str_has_prefix(at, "\r\n") ? 2 : 1;
        parser->inner_lines++;
        bool begins_alike = *at && g_ascii_isdigit(*at) == g_ascii_isdigit(parser->cells[0][0]);
        size_t cells = 1;
        for (; *at && *at != '\r' && *at != '\n'; at++)
            cells += *at == parser->row.delimiter;
        swallows |= begins_alike && parser->previous_count && cells >= parser->previous_count;
    }
    if (swallows)
        parser->failed = !error_set(
            parser->error, "line %zu opens a quote that takes in the rows after it; close or remove the quote", opened);
}

static void on_cell(void *data, size_t length, void *context) {
    Parser *parser = context;
    const char *text = data;
    if (length && (text[0] <= ' ' || text[length - 1] <= ' ' || (text[0] | text[length - 1]) & 0x80)) {
        for (size_t blank; (blank = blank_at(text, length)); text += blank)
            length -= blank;
        while (length && (blank_at(text + length - 1, 1) || (length >= 2 && blank_at(text + length - 2, 2) == 2)))
            length -= blank_at(text + length - 1, 1) ? 1 : 2;
    }
    if (parser->failed || (!length && parser->row.delimiter == ' '))
        return;
    if (parser->row.count == TABLE_MAX_COLUMNS) {
        refuse(parser, "columns", TABLE_MAX_COLUMNS);
    } else if (length >= TABLE_MAX_ROW_BYTES - parser->used) {
        refuse(parser, "bytes", TABLE_MAX_ROW_BYTES);
    } else {
        char *cell = parser->cells[parser->row.count++] = parser->text + parser->used;
        /* A copy of a fixed size needs no call. Both buffers have the room: libcsv's grows by whole chunks. */
        if (length && length <= SHORT_CELL_BYTES && text == data)
            memcpy(cell, text, SHORT_CELL_BYTES);
        else if (length)
            memcpy(cell, text, length);
        cell[length] = '\0';
        parser->used += length + 1;
        if (parser->may_hold_newlines && strpbrk(cell, "\r\n"))
            check_inner_lines(parser, cell);
    }
}

static void on_row(int end, void *context) {
    Parser *parser = context;
    parser->row.line = parser->line;
    parser->row.unterminated = end == -1;
    if (!parser->failed && parser->used > parser->row.count)
        parser->failed = !parser->reader(parser->context, &parser->row, parser->error);
    bool ends_crlf = end == '\n' && parser->previous_end == '\r' && parser->row.count == 0;
    parser->line += parser->inner_lines + !ends_crlf;
    parser->previous_end = end;
    parser->previous_count = parser->row.count ? parser->row.count : parser->previous_count;
    parser->row.count = parser->used = parser->inner_lines = parser->unfinished_bytes = 0;
}

/* By default libcsv takes a tab for a space. */
static int is_space_alone(unsigned char byte) {
    return byte == ' ';
}

static bool parse_chunk(Parser *parser, const Source *source, struct csv_parser *csv) {
    for (const char *at = source->text, *end = at + source->length; at < end && !parser->failed;) {
        const char *row = at, *line_end = parser->follower ? memchr(at, '\n', (size_t)(end - at)) : NULL;
        bool begins_row = !parser->unfinished_bytes;
        at = line_end ? line_end + 1 : end;
        parser->unfinished_bytes += (size_t)(at - row);
        if (csv_parse(csv, row, (size_t)(at - row), on_cell, on_row, parser) != (size_t)(at - row))
            return error_set(parser->error, "line %zu: %s", parser->line, csv_strerror(csv_error(csv)));
        if (line_end && begins_row && !parser->unfinished_bytes && !parser->failed)
            parser->line += parser->follower(parser->context, row, &at);
    }
    return true;
}

static bool parse(Parser *parser, Source *source, struct csv_parser *csv) {
    while (source->length && !parser->failed) {
        if (parser->row.delimiter == ' ')
            g_strdelimit(source->text, "\t\"", ' ');
        parser->may_hold_newlines |= memchr(source->text, '"', source->length) != NULL;
        if (!parse_chunk(parser, source, csv))
            return false;
        if (parser->unfinished_bytes > TABLE_MAX_ROW_BYTES)
            refuse(parser, "bytes (is a quote left open?)", TABLE_MAX_ROW_BYTES);
        if (!parser->failed && !source_next(source, parser->error))
            return false;
    }
    csv_set_opts(csv, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
    parser->left_open = csv_fini(csv, on_cell, on_row, parser) != 0;
    csv_set_opts(csv, CSV_REPALL_NL);
    if (parser->left_open)
        csv_fini(csv, on_cell, on_row, parser);
    return !parser->failed;
}

static bool read_table(Source *source, char delimiter, RowReader *reader, RowFollower *follower, void *context,
                       GError **error) {
    g_autofree Parser *parser = g_new(Parser, 1);
    memset(parser, 0, offsetof(Parser, cells)); /* the rest is megabytes, and is written before it is read */
    parser->reader = reader;
    parser->follower = follower;
    parser->context = context;
    parser->error = error;
    parser->line = 1;
    parser->row = (Row){.cells = parser->cells, .delimiter = delimiter};
    struct csv_parser csv;
    csv_init(&csv, CSV_REPALL_NL);
    csv_set_delim(&csv, (unsigned char)parser->row.delimiter);
    csv_set_blk_size(&csv, SOURCE_CHUNK_BYTES);
    if (parser->row.delimiter == '\t')
        csv_set_space_func(&csv, is_space_alone);
    bool read = parse(parser, source, &csv);
    csv_free(&csv);
    return read;
}

bool table_read(Source *source, char delimiter, RowReader *reader, void *context, GError **error) {
    return read_table(source, delimiter, reader, NULL, context, error);
}

bool table_follow(Source *source, RowReader *reader, RowFollower *follower, void *context, GError **error) {
    return read_table(source, ',', reader, follower, context, error);
}

bool table_read_file(const char *path, char delimiter, RowReader *reader, void *context, GError **error) {
    g_autoptr(Source) source = source_open(path, error);
    return (source && table_read(source, delimiter, reader, context, error)) || error_within(error, "%s", path);
}

Row *row_copy(const Row *row) {
    Row *copy = g_memdup2(row, sizeof *row);
    copy->cells = g_new0(char *, row->count + 1);
    for (size_t i = 0; i < row->count; i++)
        copy->cells[i] = g_strdup(row->cells[i]);
    return copy;
}

void row_free(Row *row) {
    g_strfreev(row->cells);
    g_free(row);
}

bool row_blame(const Row *row, int column, const char *name, GError **error) {
    return name && *name ? error_within(error, "line %zu, column %d (%.80s)", row->line, column + 1, name)
                         : error_within(error, "line %zu, column %d", row->line, column + 1);
}
