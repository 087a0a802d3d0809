/* Reads a table of delimited cells: its header, perhaps a row of units, and its rows among the lines that are none. */
#include <string.h>

#include "import/clock.h"
#include "import/pattern.h"
#include "import/sheet.h"

enum { KEPT_TITLES = 64 };

typedef struct {
    Log *log;
    Sheet *sheet;
    GPtrArray *preamble; /* Row: the header, its units, and the titles above it */
    GPtrArray *columns, *cells;
    bool has_rows, has_clock, opens_with_number;
    char *stamp;    /* the last line that `date` wrote between the polls */
    Column *stamps; /* for those lines; NULL if there are none */
} Reader;

static char *heading_of(const Reader *reader, const Row *header, size_t place) {
    enum { METRIC_COLUMNS = 3 };
    if (!reader->log->format->is_named_after_its_metric || place >= METRIC_COLUMNS)
        return header ? g_strdup(header->cells[place]) : g_strdup_printf("column %zu", place + 1);
    g_autofree char *metric = g_path_get_basename(reader->log->path);
    return g_strdup(place == 0 ? "timestamp" : place == 2 ? "step" : strcmp(metric, "-") != 0 ? metric : "value");
}

static bool add_columns(Reader *reader, const Row *header, size_t width, GError **error) {
    while (reader->columns->len < width) {
        g_autofree char *heading = heading_of(reader, header, reader->columns->len);
        Column *column = sheet_add_column(reader->sheet, heading, error);
        if (!column)
            return false;
        g_ptr_array_add(reader->columns, column);
        reader->has_clock |= column->heading.holds == HOLDS_TIME;
    }
    return true;
}

/* A row of units under the header, as instruments and spreadsheets write it. */
static bool take_units(const Reader *reader, const Row *row) {
    bool has_units = false;
    for (size_t i = 0; i < row->count; i++)
        if (log_is_value(row->cells[i]))
            return false;
    for (guint i = 0; i < reader->columns->len; i++)
        has_units |= column_take_unit(reader->columns->pdata[i], row_cell(row, (int)i));
    return has_units;
}

/* Logs that were joined repeat their header, and all that stood above it. */
static bool repeats_preamble(const Reader *reader, const Row *row) {
    for (guint i = 0; i < reader->preamble->len; i++) {
        size_t same = 0;
        while (same < row->count &&
               !g_ascii_strcasecmp(row->cells[same], row_cell(reader->preamble->pdata[i], (int)same)))
            same++;
        if (same == row->count)
            return true;
    }
    return false;
}

/* Whether the row is no row of the table, and has been dealt with. */
static bool set_aside(Reader *reader, const Row *row) {
    const Format *format = reader->log->format;
    const char *first = row->cells[0], *why = NULL;
    reader->opens_with_number |= g_ascii_isdigit(*first);
    if (g_ascii_isdigit(*first))
        return false;
    if (repeats_preamble(reader, row)) {
        sheet_begin_poll(reader->sheet);
        return true;
    }
    if (format->left_out && pattern_finds(format->left_out, first))
        why = format->why;
    else if (reader->opens_with_number && pattern_finds("(?i)^(?:total|sum|average|mean|max|min)s?:?$", first))
        why = "a summary of the rows is no reading";
    else if (row_is_comment(row) && row->count == reader->columns->len && log_is_value(row_cell(row, 1)))
        why = "a # makes it a comment";
    if (why)
        log_leave_out(reader->log, row->line, why);
    return why || row_is_comment(row) || g_str_has_prefix(first, "```") ||
           (format->decoration && pattern_finds(format->decoration, first));
}

static bool add_row(Reader *reader, const Row *row, GError **error) {
    if (!reader->log->has_header && !reader->stamps && !add_columns(reader, NULL, row->count, error))
        return false;
    guint width = reader->columns->len;
    reader->has_rows = true;
    if (row->unterminated && row->count < width) {
        log_leave_out(reader->log, row->line, CUT_OFF);
        return true;
    }
    for (size_t i = width; i < row->count; i++)
        if (*row->cells[i])
            return error_set(error, "there are only %u columns; does a cell hold an unquoted '%c'?", width,
                             row->delimiter) ||
                   row_blame(row, (int)i, NULL, error);
    if (!reader->stamp || reader->has_clock)
        return sheet_add_row(reader->sheet, row, error);
    if (!reader->stamps && !(reader->stamps = sheet_add_column(reader->sheet, "timestamp", error)))
        return false;
    g_ptr_array_set_size(reader->cells, 0);
    for (guint i = 0; i <= width; i++)
        g_ptr_array_add(reader->cells, i < width ? (char *)row_cell(row, (int)i) : reader->stamp);
    return sheet_add_row(reader->sheet,
                         &(Row){(char **)reader->cells->pdata, width + 1, row->line, row->delimiter, row->unterminated},
                         error);
}

static bool read_row(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    Log *log = reader->log;
    if (row->count == 1 && !log->has_one_column && !row->unterminated &&
        pattern_finds("^\\W*(?:" CLOCK_STAMP "|1\\d{9}(?:\\.\\d+)?)\\W*$", row->cells[0])) {
        g_free(reader->stamp);
        reader->stamp = g_strdup(row->cells[0]);
        sheet_begin_poll(reader->sheet);
        return true;
    }
    if (row->line > log->header_line && (reader->has_rows || !take_units(reader, row)))
        return set_aside(reader, row) || add_row(reader, row, error);
    if ((log_is_value(row->cells[0]) && log_is_value(row->cells[row->count - 1])) || prose_holds_memory(row->cells[0]))
        log_leave_out(log, row->line, "it stands above the header");
    if (reader->preamble->len == KEPT_TITLES)
        g_ptr_array_remove_index(reader->preamble, 0);
    g_ptr_array_add(reader->preamble, row_copy(row));
    return row->line != log->header_line || !log->has_header || add_columns(reader, row, row->count, error);
}

bool log_read_delimited(Log *log, Source *source, GError **error) {
    g_autoptr(Sheet) sheet = sheet_new(log);
    g_autoptr(GPtrArray) preamble = g_ptr_array_new_with_free_func((GDestroyNotify)row_free);
    g_autoptr(GPtrArray) columns = g_ptr_array_new(), cells = g_ptr_array_new();
    Reader reader = {log, sheet, preamble, columns, .cells = cells};
    bool read = table_read(source, log->delimiter, read_row, &reader, error) && sheet_finish(sheet, error);
    g_free(reader.stamp);
    return read;
}
