/* Reads lines of text: first by the patterns of the format or the user, and then as aligned columns or as prose. */
#include <string.h>

#include "import/clock.h"
#include "import/pattern.h"
#include "import/text_parts.h"

enum { SIGNED_LINE_BYTES = 8192 };

typedef struct {
    Log *log;
    Sheet *sheet;
    Aligned aligned;
    GRegex *given;      /* by --pattern */
    GHashTable *groups; /* for each regular expression, the columns of its named groups */
} Reader;

LineStamp line_stamp(const Line *line) {
    /* Further in, a time may be an "eta: 1:40:00". It needs a date, or to be the first number of its line or to stand
     * in a rule, after no word for a duration. */
    g_autoptr(GMatchInfo) match =
        pattern_match("^(?|[\\W_]{0,16}(?:[IWEF]\\d{4} )?(" CLOCK_STAMP ")|\\W{0,16}(1\\d{9}(?:\\.\\d+)?)(?![\\w.])|"
                      ".{0,60}?(?<![\\w.])(?=" CLOCK_DATE ")(" CLOCK_STAMP ")|"
                      "(?!.{0,60}(?i:\\beta|remain|elapsed|took|total|left|duration|spent|(?:epoch|train\\w*) time))"
                      "(?:\\D{0,60}?|[-=#*_~]{2}.{0,60}?)(?<![\\w.:<])(?=\\d\\d:)(" CLOCK_TIME "))",
                      line->text);
    LineStamp stamp = {0};
    if (match)
        g_match_info_fetch_pos(match, 1, &stamp.start, &stamp.end);
    stamp.opens_line = match && (size_t)stamp.start <= strspn(line->text, " \t[");
    return stamp;
}

bool line_carry_stamp(Sheet *sheet, const Line *line, LineStamp stamp, GError **error) {
    if (!stamp.end)
        return true;
    Column *column = sheet_column(sheet, "timestamp", error);
    g_autofree char *text = g_strndup(line->text + stamp.start, (size_t)(stamp.end - stamp.start));
    if (column)
        column_carry(column, text);
    return column != NULL;
}

/* GRegex cannot list its groups' names, but it can confirm them. NULL if there are too many columns. */
static GPtrArray *columns_of(Reader *reader, const GRegex *regex, GError **error) {
    GPtrArray *columns = g_hash_table_lookup(reader->groups, regex);
    if (columns)
        return columns;
    g_hash_table_insert(reader->groups, (gpointer)regex, columns = g_ptr_array_new());
    g_autoptr(GMatchInfo) match = pattern_match("\\(\\?P?[<'](\\w+)", g_regex_get_pattern(regex));
    for (; match && g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (g_regex_get_string_number(regex, name) >= 0)
            g_ptr_array_add(columns, sheet_column(reader->sheet, name, error));
        if (columns->len && !columns->pdata[columns->len - 1])
            return NULL;
    }
    return columns;
}

static bool take_given_pattern(Reader *reader, GError **error) {
    reader->given = g_regex_new(reader->log->options->pattern, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, error);
    GPtrArray *columns = reader->given ? columns_of(reader, reader->given, error) : NULL;
    if (!columns)
        return error_within(error, "--pattern");
    bool has_memory = false;
    Column *last_unknown = NULL;
    for (guint i = 0; i < columns->len; i++) {
        Column *column = columns->pdata[i];
        has_memory |= sheet_may_judge(reader->sheet, column);
        last_unknown =
            column->heading.holds == HOLDS_UNKNOWN || column->heading.holds >= HOLDS_SPARE ? column : last_unknown;
    }
    if (!has_memory && last_unknown)
        last_unknown->heading.holds = HOLDS_MEMORY;
    return has_memory || last_unknown ||
           error_set(
               error,
               "--pattern needs a named group for the memory, as in 'step (?<step>\\d+).*rss (?<rss_mib>[\\d.]+)'");
}

static bool take_match(Reader *reader, const GMatchInfo *match, const Line *line, GError **error) {
    GPtrArray *columns = columns_of(reader, g_match_info_get_regex(match), error);
    if (!columns)
        return false;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    bool has_memory = false;
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = columns->pdata[i];
        char *cell = g_match_info_fetch_named(match, column->text);
        g_ptr_array_add(cells, cell = cell ? g_strstrip(cell) : g_strdup(""));
        has_memory |= *cell && (sheet_may_judge(reader->sheet, column) || heading_is_memory(&column->heading));
    }
    for (guint i = 0; i < cells->len; i++) {
        if (has_memory)
            sheet_put(reader->sheet, columns->pdata[i], cells->pdata[i]);
        else if (*(char *)cells->pdata[i])
            column_carry(columns->pdata[i], cells->pdata[i]);
    }
    return sheet_end_record(reader->sheet, line, error);
}

/* `matched` is set if it does. A line may hold several matches, such as one for each GPU. */
static bool try_pattern(Reader *reader, const GRegex *regex, const Line *line, bool *matched, GError **error) {
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) failure = NULL;
    g_regex_match_full(regex, line->text, (gssize)line->length, 0, 0, &match, &failure);
    for (; !failure && g_match_info_matches(match); g_match_info_next(match, &failure)) {
        *matched = true;
        if (!take_match(reader, match, line, error))
            return false;
    }
    return !failure || error_set(error, "line %zu: %s", line->number, failure->message);
}

/* A training log may show whose it is only after pages of settings, and may hold the lines of several tools. */
static const Format *follow_format(Log *log, const Line *line) {
    bool may_tell = log->format->reader == READ_PROSE && line->length <= SIGNED_LINE_BYTES &&
                    pattern_finds(MEMORY_HINT, line->text);
    const Format *format = may_tell ? format_by_signature(line->text, true, &(const char *){NULL}) : NULL;
    return log->format = format ? format : log->format;
}

static bool read_line(void *context, Line *line, GError **error) {
    Reader *reader = context;
    const Format *format = follow_format(reader->log, line);
    bool taken = false, has_stamps = format->patterns[0] && format->reader != READ_ALIGNED;
    if ((has_stamps && !line_carry_stamp(reader->sheet, line, line_stamp(line), error)) ||
        (reader->given && !try_pattern(reader, reader->given, line, &taken, error)))
        return false;
    for (const char *const *pattern = format->patterns; *pattern && !taken; pattern++)
        if (!try_pattern(reader, pattern_compiled(*pattern), line, &taken, error))
            return false;
    if (taken || (format->decoration && pattern_finds(format->decoration, line->text)))
        return true;
    if (format->restart && pattern_finds(format->restart, line->text)) {
        sheet_begin_poll(reader->sheet);
    } else if (format->left_out && pattern_finds(format->left_out, line->text)) {
        if (format->reader != READ_PROSE || pattern_finds(MEMORY_HINT, line->text))
            log_leave_out(reader->log, line->number, format->why);
    } else if (format->reader != READ_PATTERNS) {
        return aligned_read(&reader->aligned, line, &taken, error) &&
               (taken || format->reader == READ_ALIGNED || prose_read(reader->log, reader->sheet, line, error));
    } else if (prose_holds_memory(line->text)) {
        log_leave_out(reader->log, line->number,
                      reader->given ? "it speaks of memory, but --pattern does not match it"
                                    : "it speaks of memory, but is not what this format judges; --pattern can read it");
    }
    return true;
}

bool log_read_text(Log *log, Source *source, GError **error) {
    g_autoptr(Sheet) sheet = sheet_new(log);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    Reader reader = {log, sheet, {.log = log, .sheet = sheet}, .groups = groups};
    bool read = (!log->options->pattern || take_given_pattern(&reader, error)) &&
                lines_read(source, TABLE_MAX_ROW_BYTES, read_line, &reader, error) && sheet_finish(sheet, error);
    aligned_clear(&reader.aligned);
    g_clear_pointer(&reader.given, g_regex_unref);
    return read;
}
