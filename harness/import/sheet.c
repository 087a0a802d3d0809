/* A sheet's columns, its records, and the first rows that it holds back. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "import/sheet_parts.h"

enum { SAMPLED_BYTES = 16 << 20, CELL_OVERHEAD_BYTES = 40, RECORD_CHUNK_BYTES = 4096 };

static void column_free(gpointer data) {
    Column *column = data;
    g_free(column->text);
    g_free(column->carried);
    g_free(column);
}

Sheet *sheet_new(Log *log) {
    Sheet *sheet = g_new(Sheet, 1);
    *sheet = (Sheet){.log = log,
                     .columns = g_ptr_array_new_with_free_func(column_free),
                     .named = g_ptr_array_new_with_free_func(column_free),
                     .by_heading = g_hash_table_new(g_str_hash, g_str_equal),
                     .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                     .record = g_ptr_array_new(),
                     .record_text = g_string_chunk_new(RECORD_CHUNK_BYTES),
                     .sample = g_ptr_array_new_with_free_func((GDestroyNotify)row_free),
                     .poll_starts = g_array_new(FALSE, FALSE, sizeof(bool)),
                     .values = g_ptr_array_new(),
                     .keys = g_ptr_array_new(),
                     .dormant = g_ptr_array_new(),
                     .caches = g_ptr_array_new(),
                     .streams = g_ptr_array_new_with_free_func((GDestroyNotify)stream_free),
                     .series = g_ptr_array_new_with_free_func((GDestroyNotify)series_free),
                     .by_key = g_hash_table_new(g_str_hash, g_str_equal),
                     .phases = g_hash_table_new(g_str_hash, g_str_equal),
                     .devices = g_ptr_array_new_with_free_func(g_free),
                     .key = g_string_new(NULL),
                     .phase_text = g_string_new(NULL),
                     .parts.count = 1,
                     .origin = NAN};
    return sheet;
}

void sheet_free(Sheet *sheet) {
    GPtrArray *arrays[] = {sheet->columns, sheet->named,  sheet->record,  sheet->sample,  sheet->values, sheet->keys,
                           sheet->dormant, sheet->caches, sheet->streams, sheet->devices, sheet->series};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_hash_table_unref(sheet->by_heading);
    g_hash_table_unref(sheet->by_name);
    g_hash_table_unref(sheet->by_key);
    g_hash_table_unref(sheet->phases);
    g_string_chunk_free(sheet->record_text);
    g_array_unref(sheet->poll_starts);
    g_string_free(sheet->key, TRUE);
    g_string_free(sheet->phase_text, TRUE);
    g_free(sheet);
}

static Column *add_to(Sheet *sheet, GPtrArray *list, GHashTable *index, const char *heading, GError **error) {
    if (list->len == TABLE_MAX_COLUMNS) {
        error_set(error, "it has more than %d columns, or names of values", TABLE_MAX_COLUMNS);
        return NULL;
    }
    Column *column = g_new(Column, 1);
    *column = (Column){g_strdup(heading), format_heading(sheet->log->format, heading), (int)list->len,
                       .is_wanted = log_wants(sheet->log, heading)};
    g_ptr_array_add(list, column);
    if (!g_hash_table_contains(index, heading)) {
        g_hash_table_insert(index, column->text, column);
        return column;
    }
    /* Under one name they would make one curve. */
    g_autofree char *name = g_strdup_printf("%s (column %u)", column->heading.name, list->len);
    column->heading.name = g_intern_string(name);
    return column;
}

Column *sheet_add_column(Sheet *sheet, const char *heading, GError **error) {
    Column *column = add_to(sheet, sheet->columns, sheet->by_heading, heading, error);
    g_autofree char *number = g_strdup_printf("%u", sheet->columns->len);
    if (column)
        column->is_wanted |= log_wants(sheet->log, number);
    return column;
}

Column *sheet_column(Sheet *sheet, const char *heading, GError **error) {
    Column *column = g_hash_table_lookup(sheet->by_heading, heading);
    return column ? column : sheet_add_column(sheet, heading, error);
}

guint sheet_width(const Sheet *sheet) {
    return sheet->columns->len;
}

Column *sheet_named(Sheet *sheet, const char *name, GError **error) {
    Column *column = g_hash_table_lookup(sheet->by_name, name);
    if (column || !(column = add_to(sheet, sheet->named, sheet->by_name, name, error)))
        return column;
    const Column *values = sheet->first[HOLDS_VALUE];
    column->index = values->index;
    column->is_wanted |= values->is_wanted;
    column->heading.unit = column->heading.unit ? column->heading.unit : values->heading.unit;
    return layout_settle(sheet, column, error) ? column : NULL;
}

bool column_take_unit(Column *column, const char *cell) {
    g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(cell), "()[]#", ' '));
    g_autofree char *lower = g_ascii_strdown(bare, -1);
    double unit = column->heading.holds == HOLDS_TIME ? heading_time_unit(lower) : quantity_unit(bare);
    column->heading.unit = column->heading.unit ? column->heading.unit : unit;
    return unit > 0;
}

bool sheet_may_judge(const Sheet *sheet, const Column *column) {
    Holds holds = column->heading.holds;
    return holds == HOLDS_VALUE ||
           (sheet->log->wanted ? column->is_wanted : holds >= HOLDS_HIGH_WATER || holds == HOLDS_SIZE);
}

bool sheet_blame(const Sheet *sheet, const Row *row, const Column *column, GError **error) {
    return sheet->has_records ? error_within(error, "line %zu (%.80s)", row->line, column->text)
                              : row_blame(row, column->index, column->text, error);
}

double *sheet_numbers(const Sheet *sheet, const Column *column) {
    double *numbers = g_new(double, sheet->sample->len);
    for (guint i = 0; i < sheet->sample->len; i++) {
        const char *rest = NULL;
        if (!cell_number(cell_of(sheet->sample->pdata[i], column), sheet->decimal, &numbers[i], &rest, NULL))
            numbers[i] = NAN;
    }
    return numbers;
}

Moves sheet_moves(const Sheet *sheet, const double *numbers) {
    g_autofree const double **last = g_new0(const double *, sheet->parts.count);
    Moves moves = {.first = NAN};
    for (guint i = 0; i < sheet->sample->len; i++) {
        const double *before = last[sheet->parts.of[i]];
        if (isnan(numbers[i]))
            continue;
        moves.first = isnan(moves.first) ? numbers[i] : moves.first;
        moves.span = fmax(moves.span, fabs(numbers[i] - moves.first));
        moves.rises += before && numbers[i] > *before;
        moves.falls += before && numbers[i] < *before;
        moves.stays += before && numbers[i] == *before;
        last[sheet->parts.of[i]] = &numbers[i];
    }
    return moves;
}

Moves sheet_column_moves(const Sheet *sheet, const Column *column) {
    g_autofree double *numbers = sheet_numbers(sheet, column);
    return sheet_moves(sheet, numbers);
}

static bool lay_out(Sheet *sheet, GError **error) {
    if (!layout_find(sheet, error))
        return false;
    sheet->laid_out = true;
    for (guint i = 0; i < sheet->sample->len; i++)
        if (!samples_read(sheet, sheet->sample->pdata[i], g_array_index(sheet->poll_starts, bool, i), error))
            return false;
    return true;
}

bool sheet_add_row(Sheet *sheet, const Row *row, GError **error) {
    bool begins_poll = sheet->begins_poll;
    sheet->begins_poll = false;
    if (sheet->laid_out) {
        while (sheet->settled_columns < sheet->columns->len)
            if (!layout_settle(sheet, sheet->columns->pdata[sheet->settled_columns++], error))
                return false;
        return samples_read(sheet, row, begins_poll, error);
    }
    /* A row that may be cut off is no evidence of the layout. */
    if (row->unterminated && sheet->sample->len)
        return lay_out(sheet, error) && samples_read(sheet, row, begins_poll, error);
    g_ptr_array_add(sheet->sample, row_copy(row));
    g_array_append_val(sheet->poll_starts, begins_poll);
    for (size_t i = 0; i < row->count; i++)
        sheet->sample_bytes += strlen(row->cells[i]) + CELL_OVERHEAD_BYTES;
    return (sheet->sample->len < SHEET_SAMPLED_ROWS && sheet->sample_bytes < SAMPLED_BYTES) || lay_out(sheet, error);
}

bool sheet_put(Sheet *sheet, const Column *column, const char *cell) {
    if (sheet->record->len <= (guint)column->index)
        g_ptr_array_set_size(sheet->record, column->index + 1);
    if (sheet->record->pdata[column->index] || !*cell)
        return !*cell;
    sheet->record->pdata[column->index] = g_string_chunk_insert(sheet->record_text, cell);
    sheet->record_has_value |= sheet_may_judge(sheet, column);
    return true;
}

void column_carry(Column *column, const char *cell) {
    g_free(column->carried);
    column->carried = g_strdup(cell);
}

bool sheet_end_record(Sheet *sheet, const Line *line, GError **error) {
    bool added = true;
    sheet->has_records = true;
    if (sheet->record_has_value) {
        g_ptr_array_set_size(sheet->record, (gint)sheet->columns->len);
        char **cells = (char **)sheet->record->pdata;
        for (guint i = 0; i < sheet->columns->len; i++) {
            char *carried = ((Column *)sheet->columns->pdata[i])->carried;
            cells[i] = cells[i] ? cells[i] : carried ? carried : (char *)"";
        }
        added = sheet_add_row(sheet, &(Row){cells, sheet->columns->len, line->number, ' ', line->unterminated}, error);
    }
    g_ptr_array_set_size(sheet->record, 0);
    g_string_chunk_clear(sheet->record_text);
    sheet->record_has_value = false;
    return added;
}

void sheet_begin_poll(Sheet *sheet) {
    sheet->begins_poll = true;
}

bool sheet_finish(Sheet *sheet, GError **error) {
    if (!sheet->laid_out && sheet->sample->len && !lay_out(sheet, error))
        return false;
    return layout_check(sheet, error) && notes_close(sheet, error);
}
