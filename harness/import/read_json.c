/* Reads JSON: a record in each line, a document that holds a list of records or of columns, or Prometheus's answer. */
#include <jansson.h>
#include <string.h>

#include "import/pattern.h"
#include "import/sheet.h"

enum { MAX_DEPTH = 8 };

typedef struct {
    Log *log;
    Sheet *sheet;
    GString *document; /* the lines of one that is not complete yet */
    size_t document_line, last_line;
    bool has_lines;   /* that are whole values */
    GString *heading; /* of the value in hand: its keys, joined by dots */
} Reader;

static bool put(Reader *reader, const char *heading, const json_t *value, GError **error) {
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    const Column *column = sheet_column(reader->sheet, heading, error);
    if (column && json_is_number(value))
        sheet_put(reader->sheet, column, g_ascii_formatd(number, sizeof number, "%.16g", json_number_value(value)));
    else if (column && json_is_string(value))
        sheet_put(reader->sheet, column, json_string_value(value));
    return column != NULL;
}

/* Puts each number and string that is in `value`. It recurses to MAX_DEPTH. */
static bool flatten(Reader *reader, json_t *value, int depth, GError **error) { /* NOLINT(misc-no-recursion) */
    GString *heading = reader->heading;
    size_t length = heading->len, index = 0;
    const char *key = NULL;
    json_t *inner = NULL;
    if (json_is_number(value) || json_is_string(value))
        return put(reader, heading->str, value, error);
    json_object_foreach(depth < MAX_DEPTH ? value : NULL, key, inner) {
        /* A logger may wrap the step and the time with the values. */
        bool is_place = depth && pattern_finds("^_?(?:step|epoch|timestamp)$", key);
        g_string_append_printf(g_string_truncate(heading, length), "%s%s", length ? "." : "", key);
        if (is_place && json_is_number(inner) ? !put(reader, key, inner, error)
                                              : !flatten(reader, inner, depth + 1, error))
            return false;
    }
    /* A list of one value for each GPU. Others, such as histograms, would only make columns without end. */
    bool is_memory = json_is_array(value) && pattern_finds(MEMORY_WORDS "|(?i)gpu|device", heading->str);
    json_array_foreach(is_memory && depth < MAX_DEPTH ? value : NULL, index, inner) {
        g_string_append_printf(g_string_truncate(heading, length), ".%zu", index);
        if (!flatten(reader, inner, depth + 1, error))
            return false;
    }
    g_string_truncate(heading, length);
    return true;
}

static bool take_record(Reader *reader, json_t *record, const Line *line, GError **error) {
    g_string_truncate(reader->heading, 0);
    return !json_is_object(record) ||
           (flatten(reader, record, 0, error) && sheet_end_record(reader->sheet, line, error));
}

/* Of a series' labels, those that not all series share. */
static bool put_labels(Reader *reader, json_t *labels, const json_t *shared, GError **error) {
    const char *key = NULL;
    json_t *label = NULL;
    json_object_foreach(labels, key, label) {
        if (json_object_get(shared, key) || !json_is_string(label) || strcmp(key, "__name__") == 0)
            continue;
        Column *column = sheet_column(reader->sheet, key, error);
        if (!column)
            return false;
        column->heading.holds = strcmp(key, "gpu") == 0 ? HOLDS_DEVICE : HOLDS_LABEL;
        sheet_put(reader->sheet, column, json_string_value(label));
    }
    return true;
}

static bool take_prometheus(Reader *reader, json_t *result, const Line *line, GError **error) {
    json_auto_t *shared = json_copy(json_object_get(json_array_get(result, 0), "metric"));
    size_t i = 0, j = 0;
    json_t *series = NULL, *pair = NULL, *label = NULL;
    json_array_foreach(result, i, series) {
        const char *key = NULL;
        void *next = NULL;
        json_object_foreach_safe(shared, next, key, label) {
            /* Instant queries come one at a time, and each has only some of the series. */
            if (json_object_get(series, "value") ||
                !json_equal(label, json_object_get(json_object_get(series, "metric"), key)))
                json_object_del(shared, key);
        }
    }
    json_array_foreach(result, i, series) {
        json_t *labels = json_object_get(series, "metric"), *values = json_object_get(series, "values");
        const char *name = json_string_value(json_object_get(labels, "__name__"));
        json_auto_t *pairs = values ? json_incref(values) : json_pack("[O?]", json_object_get(series, "value"));
        json_array_foreach(pairs, j, pair) {
            if (!put(reader, "timestamp", json_array_get(pair, 0), error) ||
                !put_labels(reader, labels, shared, error) ||
                !put(reader, name ? name : "value", json_array_get(pair, 1), error) ||
                !sheet_end_record(reader->sheet, line, error))
                return false;
        }
    }
    return true;
}

/* {"step": [...], "rss": [...]} */
static bool take_columns(Reader *reader, json_t *object, size_t rows, const Line *line, GError **error) {
    const char *key = NULL;
    json_t *list = NULL;
    void *next = NULL;
    json_object_foreach_safe(object, next, key, list) {
        if (json_array_size(list) == rows)
            continue;
        if (json_array_size(list) && heading_read(key).holds >= HOLDS_HIGH_WATER)
            return error_set(error, "'%.80s' has %zu values, and other lists have %zu", key, json_array_size(list),
                             rows);
        json_object_del(object, key);
    }
    for (size_t i = 0; i < rows; i++) {
        json_object_foreach(object, key, list) {
            if (!put(reader, key, json_array_get(list, i), error))
                return false;
        }
        if (!sheet_end_record(reader->sheet, line, error))
            return false;
    }
    return true;
}

static bool take_value(Reader *reader, json_t *value, const Line *line, GError **error) {
    enum { MOST_ITEMS_IN_A_RECORD = 16 };
    json_t *result = json_object_get(json_object_get(value, "data"), "result"), *list = NULL, *record = NULL;
    if (json_is_array(result))
        return take_prometheus(reader, result, line, error);
    json_t *longest = json_is_array(value) ? value : json_object_get(value, "log_history");
    const char *key = NULL;
    json_object_foreach(longest || reader->has_lines ? NULL : value, key, list) {
        if (json_array_size(list) > MAX(json_array_size(longest), MOST_ITEMS_IN_A_RECORD))
            longest = list;
    }
    if (!json_is_array(longest))
        return take_record(reader, value, line, error);
    if (json_is_object(value) && !json_is_object(json_array_get(longest, 0)))
        return take_columns(reader, value, json_array_size(longest), line, error);
    size_t i = 0;
    json_array_foreach(longest, i, record) {
        if (!take_record(reader, record, line, error))
            return false;
    }
    return true;
}

static json_t *parse(const char *text, json_error_t *failure) {
    /* Python writes NaN and Infinity, which are no JSON. */
    static const char ODD_NUMBER[] = "\"(?:[^\"\\\\]++|\\\\.)*+\"(*SKIP)(*FAIL)|-?Infinity|NaN";
    g_autofree char *mended =
        strstr(text, "NaN") || strstr(text, "Infinity") ? pattern_replace(ODD_NUMBER, text, "null") : NULL;
    return json_loads(mended ? mended : text, JSON_DECODE_INT_AS_REAL, failure);
}

static bool end_document(Reader *reader, GError **error) {
    json_error_t failure;
    json_auto_t *value = parse(reader->document->str, &failure);
    g_string_truncate(reader->document, 0);
    if (!value)
        return error_set(error, "line %zu is no JSON: %s", reader->document_line + (size_t)MAX(failure.line, 1) - 1,
                         failure.text);
    return take_value(reader, value, &(Line){.number = reader->document_line}, error);
}

static bool add_to_document(Reader *reader, const Line *line, GError **error) {
    if (!reader->document->len)
        reader->document_line = reader->last_line = line->number;
    for (; reader->last_line < line->number; reader->last_line++)
        g_string_append_c(reader->document, '\n');
    if (reader->document->len + line->length > LOG_MAX_JSON_BYTES)
        return error_set(error, "it has a JSON document of more than %d bytes; JSON lines may be any number",
                         LOG_MAX_JSON_BYTES);
    g_string_append_len(reader->document, line->text, (gssize)line->length);
    return (strcmp(line->text, "}") != 0 && strcmp(line->text, "]") != 0) ||
           (*reader->document->str == '{') != (*line->text == '}') || end_document(reader, error);
}

static bool read_line(void *context, Line *line, GError **error) {
    Reader *reader = context;
    if (reader->document->len)
        return add_to_document(reader, line, error);
    const char *start = line->text + strspn(line->text, " \t");
    json_error_t failure = {0};
    json_auto_t *value = *start == '{' || *start == '[' ? parse(start, &failure) : NULL;
    bool taken = !value || take_value(reader, value, &(Line){.number = line->number}, error);
    reader->has_lines |= value != NULL;
    if (value)
        return taken;
    if (!reader->has_lines && (*start == '{' || *start == '['))
        return add_to_document(reader, line, error);
    if (line->unterminated || *start == '{' || prose_holds_memory(start))
        log_leave_out(reader->log, line->number, line->unterminated ? CUT_OFF : "it is no JSON; --pattern can read it");
    return true;
}

bool log_read_json(Log *log, Source *source, GError **error) {
    g_autoptr(Sheet) sheet = sheet_new(log);
    g_autoptr(GString) document = g_string_new(NULL);
    g_autoptr(GString) heading = g_string_new(NULL);
    Reader reader = {log, sheet, document, .heading = heading};
    return lines_read(source, LOG_MAX_JSON_BYTES, read_line, &reader, error) &&
           (!document->len || end_document(&reader, error)) && sheet_finish(sheet, error);
}
