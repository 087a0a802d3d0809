#include "store/processes.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"

static const char HEADER[] = "step,epoch,time_s,curve,own_step,host.heap,host.mapped,host.anon,host.shared,host.file,"
                             "fds,threads,process,phase,mapping_metric,mapping";
enum {
    COLUMN_CURVE = AXIS_COUNT,
    COLUMN_OWN_STEP,
    COLUMN_VALUES,
    COLUMN_PROCESS = COLUMN_VALUES + PROCESS_METRICS,
    COLUMN_PHASE,
    COLUMN_MAPPING_METRIC,
    COLUMN_MAPPING,
};
enum { MAX_TEXTS = 8192 };

static char *path_of(const char *folder, int rank) {
    return g_strdup_printf("%s/processes/rank-%d.csv", folder, rank);
}

Appender *processes_appender_new(const char *folder, int rank) {
    return appender_new(path_of(folder, rank), HEADER);
}

void processes_append(Appender *appender, int curve, const char *name, const ProcessReading *reading) {
    GString *rows = appender->rows;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        csv_add_number(rows, round(reading->at[axis] * 1e4) / 1e4);
    csv_add_number(rows, curve);
    csv_add_number(rows, reading->own_step);
    for (int i = 0; i < PROCESS_METRICS; i++)
        csv_add_number(rows, reading->values[i]);
    csv_add_text(rows, name);
    csv_add_text(rows, reading->phase);
    csv_add_text(rows, reading->mapping ? metric_name((Metric){reading->mapping_role, -1}) : NULL);
    csv_add_text(rows, reading->mapping);
    csv_end_row(rows);
}

typedef struct {
    RankCurves *rank;
    GHashTable *curves; /* by their numbers, or for a group by its name */
    GHashTable *texts;
} Reader;

static const char *text_in(Reader *reader, const Row *row, int column) {
    return *row_cell(row, column) ? text_intern_among(reader->texts, MAX_TEXTS, row_cell(row, column)) : NULL;
}

static bool read_row(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    if (row->line == 1 || row->unterminated)
        return true;
    double numbers[COLUMN_PROCESS];
    for (int column = 0; column < COLUMN_PROCESS; column++) {
        numbers[column] = NAN;
        if ((*row_cell(row, column) || column <= COLUMN_CURVE) &&
            !quantity_number(row_cell(row, column), &numbers[column]))
            return error_set(error, "'%.40s' is no number", row_cell(row, column)) ||
                   row_blame(row, column, NULL, error);
    }
    ProcessReading reading = {.own_step = numbers[COLUMN_OWN_STEP],
                              .phase = text_in(reader, row, COLUMN_PHASE),
                              .mapping_role = metric_from_name(row_cell(row, COLUMN_MAPPING_METRIC)).role,
                              .mapping = text_in(reader, row, COLUMN_MAPPING)};
    memcpy(reading.at, numbers, sizeof reading.at);
    memcpy(reading.values, numbers + COLUMN_VALUES, sizeof reading.values);
    const char *name = text_in(reader, row, COLUMN_PROCESS);
    bool is_group = numbers[COLUMN_CURVE] == 0;
    g_autofree char *key = g_strdup_printf("%g %s", numbers[COLUMN_CURVE], is_group && name ? name : "");
    ProcessCurve *curve = g_hash_table_lookup(reader->curves, key);
    if (!curve)
        g_hash_table_insert(reader->curves, g_steal_pointer(&key),
                            curve = rank_curves_add_process(reader->rank, is_group));
    curve->name = name;
    g_array_append_val(curve->readings, reading);
    return true;
}

bool processes_read(const char *folder, RankCurves *rank, GError **error) {
    g_autofree char *path = path_of(folder, rank->rank);
    g_autoptr(GHashTable) curves = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) texts = g_hash_table_new(g_str_hash, g_str_equal);
    return !g_file_test(path, G_FILE_TEST_EXISTS) ||
           table_read_file(path, ',', read_row, &(Reader){rank, curves, texts}, error);
}
