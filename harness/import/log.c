#include "import/log_parts.h"

#include <string.h>

#include "base/text.h"
#include "import/clock.h"

typedef struct {
    const char *why;
    size_t first_line, last_line, count;
} LeftOut;

void log_add_curve(Log *log, int rank, const char *label, Curve *curve) {
    g_autofree char *key = g_strdup_printf("%d\n%s", rank, label ? label : "");
    RankCurves *curves = g_hash_table_lookup(log->index, key);
    if (!curves) {
        g_autofree char *source = label ? g_strdup_printf("%s [%s]", log->path, label) : g_strdup(log->path);
        g_autofree char *printable = text_printable(source);
        g_ptr_array_add(log->ranks, curves = rank_curves_new(rank));
        curves->source = g_intern_string(printable);
        g_hash_table_insert(log->index, g_steal_pointer(&key), curves);
    }
    g_ptr_array_add(curves->curves, curve);
}

void log_leave_out(Log *log, size_t line, const char *why) {
    for (guint i = 0; i < log->left_out->len; i++) {
        LeftOut *lines = &g_array_index(log->left_out, LeftOut, i);
        if (strcmp(lines->why, why) == 0) {
            lines->count += line != lines->last_line;
            lines->last_line = line;
            return;
        }
    }
    g_array_append_val(log->left_out, ((LeftOut){why, line, line, 1}));
}

bool log_names(const char *wanted, const char *heading) {
    size_t length = strlen(wanted);
    heading += strspn(heading, "# ");
    return !g_ascii_strncasecmp(heading, wanted, length) &&
           (!heading[length] || (heading[length] == ' ' && heading[length + 1] && strchr("[(", heading[length + 1])));
}

bool log_wants(const Log *log, const char *heading) {
    for (guint i = 0; log->wanted && i < log->wanted->len; i++)
        if (log_names(log->wanted->pdata[i], heading))
            return true;
    return false;
}

bool log_is_value(const char *cell) {
    double number = 0;
    const char *rest = NULL;
    return strpbrk(cell, "0123456789") &&
           ((cell_number(cell, DECIMAL_POINT, &number, &rest, NULL) && strlen(rest) <= 3) || clock_is_stamp(cell));
}

static bool read_log(Log *log, Source *source, GError **error) {
    g_autofree char *head = lines_plain(source->text);
    if (log->options->pattern)
        log->format = format_general(READ_PATTERNS);
    else
        detect_format(log, head);
    if (!source->length)
        return error_set(error, "it is empty, and so holds no measurements");
    ReaderKind reader = log->format->reader;
    if (reader == READ_DELIMITED || (reader == READ_ALIGNED && log->delimiter != ' '))
        return log_read_delimited(log, source, error);
    return reader == READ_JSON ? log_read_json(log, source, error) : log_read_text(log, source, error);
}

static void add_notices(const Log *log, GPtrArray *notices) {
    text_note(notices, "%s was read as %s: %s", log->path, log->format->name, log->reading->str);
    for (guint i = 0; i < log->notes->len; i++)
        text_note(notices, "%s: %s", log->path, (const char *)log->notes->pdata[i]);
    for (guint i = 0; i < log->left_out->len; i++) {
        const LeftOut *lines = &g_array_index(log->left_out, LeftOut, i);
        if (lines->count == 1)
            text_note(notices, "%s: left out line %zu: %s", log->path, lines->first_line, lines->why);
        else
            text_note(notices, "%s: left out line %zu and %zu like it: %s", log->path, lines->first_line,
                      lines->count - 1, lines->why);
    }
}

static bool holds_curves(const Log *log, GError **error) {
    if (log->ranks->len)
        return true;
    if (log->format->advice)
        return error_set(error, "it holds no measurements of memory in use: %s", log->format->advice);
    if (log->notes->len)
        return error_set(error, "it holds no measurements of memory in use; %s",
                         (char *)log->notes->pdata[log->notes->len - 1]);
    if (log->options->pattern)
        return error_set(error, "--pattern finds memory in none of its lines");
    if (log->left_out->len) {
        const LeftOut *lines = &g_array_index(log->left_out, LeftOut, 0);
        return error_set(error, "it holds no measurements but the likes of line %zu, which are left out: %s",
                         lines->first_line, lines->why);
    }
    if (log->format->reader != READ_PROSE)
        return error_set(error, "it was read as %s, and holds no measurements of memory", log->format->name);
    return error_set(error, "it holds no measurements in a form that memcurve knows; --pattern reads any text");
}

GPtrArray *log_read_source(Source *source, const char *path, const LogOptions *options, GPtrArray *notices,
                           GError **error) {
    g_autoptr(GPtrArray) ranks = g_ptr_array_new_with_free_func((GDestroyNotify)rank_curves_free);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) reading = g_string_new(NULL);
    g_autoptr(GArray) left_out = g_array_new(FALSE, FALSE, sizeof(LeftOut));
    Log log = {path, options, .ranks = ranks, .index = index, .reading = reading, .notes = notes, .left_out = left_out};
    log.wanted = options->columns && options->columns->len ? options->columns : NULL;
    if (!read_log(&log, source, error) || !holds_curves(&log, error)) {
        error_within(error, "%s", path);
        return NULL;
    }
    add_notices(&log, notices);
    return g_steal_pointer(&ranks);
}
