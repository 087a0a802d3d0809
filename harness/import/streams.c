/* Sorts a sheet's rows by their keys. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "import/pattern.h"
#include "import/sheet_parts.h"

enum { MAX_TITLE_BYTES = 40 };

void stream_free(Stream *stream) {
    g_free(stream->key);
    g_free(stream->label);
    g_ptr_array_unref(stream->series);
    g_free(stream);
}

static int device_number(Sheet *sheet, const char *cell) {
    g_autofree char *digits =
        pattern_capture("(?i)^(?:cuda|card|gpu|device|nvidia)?[ :_[]?(\\d{1,4})(?:\\.0+|\\])?$", cell);
    if (digits)
        return (int)g_ascii_strtoll(digits, NULL, 10);
    guint index = sheet->devices->len;
    if (!g_ptr_array_find_with_equal_func(sheet->devices, cell, g_str_equal, &index))
        g_ptr_array_add(sheet->devices, g_strdup(cell));
    return (int)index;
}

static bool turns_are_devices(const Sheet *sheet) {
    const Column *first = sheet->values->len ? sheet->values->pdata[0] : NULL;
    return first && first->heading.metric.role == ROLE_USED && !sheet->first[HOLDS_DEVICE];
}

/* The keys that are neither the rank nor the GPU, and that the file has more than one of. */
static char *label_of(const Sheet *sheet, const Row *row) {
    GString *label = g_string_new(NULL);
    for (guint i = 0; i < sheet->keys->len; i++) {
        const Column *key = sheet->keys->pdata[i];
        Holds holds = key->heading.holds;
        const char *cell = cell_of(row, key);
        bool is_usual = holds != HOLDS_LABEL && g_strcmp0(cell, key->usual) == 0;
        bool is_elsewhere = holds == HOLDS_DEVICE || holds == HOLDS_NAME || key == sheet->first[HOLDS_RANK];
        if (*cell && !is_usual && !is_elsewhere)
            g_string_append_printf(label, "%s%s %s", label->len ? ", " : "", key->heading.name, cell);
    }
    const char *title = sheet->log->format->signature ? cell_of(row, sheet->first[HOLDS_TITLE]) : "";
    if (*title)
        g_string_append_printf(label, "%s%.*s", label->len ? ", " : "", MAX_TITLE_BYTES, title);
    if (sheet->has_turns && !turns_are_devices(sheet))
        g_string_append_printf(label, "%srow %u of each poll", label->len ? ", " : "", sheet->turns.place + 1);
    return g_string_free(label, label->len == 0);
}

static Stream *new_stream(Sheet *sheet, const Row *row, GError **error) {
    Stream stream = {.device = -1, .last_position = NAN};
    if (sheet->streams->len >= LOG_MAX_CURVES) {
        error_set(error, "line %zu: there are more than %d series; pick the rows that matter with grep", row->line,
                  LOG_MAX_CURVES);
        return NULL;
    }
    double rank = NAN;
    if (!samples_read_count(sheet, row, HOLDS_RANK, &rank, error) ||
        (sheet->is_long && !(stream.named = sheet_named(sheet, cell_of(row, sheet->first[HOLDS_NAME]), error))))
        return NULL;
    stream.rank = rank >= 0 && rank < G_MAXINT ? (int)rank : 0;
    const char *device = cell_of(row, sheet->first[HOLDS_DEVICE]);
    if (*device && g_ascii_strcasecmp(device, "cpu") != 0)
        stream.device = device_number(sheet, device);
    else if (sheet->has_turns && turns_are_devices(sheet))
        stream.device = (int)sheet->turns.place;
    stream.key = g_strdup(sheet->key->str);
    stream.label = label_of(sheet, row);
    stream.series = g_ptr_array_new();
    Stream *added = g_memdup2(&stream, sizeof stream);
    g_ptr_array_add(sheet->streams, added);
    g_hash_table_insert(sheet->by_key, added->key, added);
    return added;
}

/* A key's usual value is left out, so that a column can become a key at any row. */
Stream *streams_find(Sheet *sheet, const Row *row, GError **error) {
    if (sheet->stream && !sheet->keys->len && !sheet->has_turns)
        return sheet->stream;
    g_string_truncate(sheet->key, 0);
    if (sheet->has_turns)
        g_string_append_printf(sheet->key, "%u\n", sheet->turns.place);
    for (guint i = 0; i < sheet->keys->len; i++) {
        Column *key = sheet->keys->pdata[i];
        const char *cell = cell_of(row, key);
        if (strcmp(cell, key->usual ? key->usual : "") == 0)
            continue;
        g_string_append_c(g_string_append(g_string_append_c(sheet->key, (char)('0' + i)), cell), '\n');
        key->splits = true;
    }
    sheet->stream = g_hash_table_lookup(sheet->by_key, sheet->key->str);
    /* A key that is cut off is no new series. */
    if (!sheet->stream && !(row->unterminated && sheet->streams->len))
        sheet->stream = new_stream(sheet, row, error);
    return sheet->stream;
}

bool streams_add_key(Sheet *sheet, Column *column, GError **error) {
    if (sheet->keys->len >= SHEET_MAX_KEYS)
        return error_set(error, "it has more than %d keys", SHEET_MAX_KEYS);
    column->is_key = true;
    g_ptr_array_add(sheet->keys, column);
    return true;
}

bool streams_wake_keys(Sheet *sheet, const Row *row) {
    guint keys = sheet->keys->len;
    for (guint i = sheet->dormant->len; i-- > 0;) {
        Column *column = sheet->dormant->pdata[i];
        if (strcmp(cell_of(row, column), column->usual) != 0 && streams_add_key(sheet, column, NULL))
            g_ptr_array_remove_index(sheet->dormant, i);
    }
    return sheet->keys->len > keys;
}
