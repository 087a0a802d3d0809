#include "store/peaks.h"

#include <math.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"

enum { METRIC, PHASE, STEP, EPOCH, TIME, PEAK, STACK, ROLE, PROCESS, BYTES };
enum { MAX_PEAKS = 4096, MAX_NAMES = 4096 };
/* No machine has so much, and below it sums of whole bytes are exact. */
static const double MAX_BYTES = 0x1p53;

typedef struct {
    GHashTable *stacks, *names;
    GArray *peaks;
} Reader;

static const char *name_in(const Reader *reader, const Row *row, int column) {
    return *row_cell(row, column) ? text_intern_among(reader->names, MAX_NAMES, row_cell(row, column)) : NULL;
}

static bool size_in(const Row *row, int column, double *bytes, GError **error) {
    if (quantity_number(row_cell(row, column), bytes) && *bytes < MAX_BYTES) {
        *bytes = round(fmax(*bytes, 0));
        return true;
    }
    return error_set(error, "'%.40s' is no size", row_cell(row, column)) || row_blame(row, column, NULL, error);
}

static bool open_peak(Reader *reader, const Row *row, GError **error) {
    if (reader->peaks->len == MAX_PEAKS)
        return error_set(error, "there are more than %d peaks", MAX_PEAKS);
    RecordedPeak peak = {.metric = name_in(reader, row, METRIC), .phase = name_in(reader, row, PHASE)};
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        const char *cell = row_cell(row, STEP + (int)axis);
        peak.at[axis] = NAN;
        if (*cell && !quantity_number(cell, &peak.at[axis]))
            return error_set(error, "'%.40s' is no number", cell) || row_blame(row, STEP + (int)axis, NULL, error);
    }
    if (!size_in(row, PEAK, &peak.bytes, error))
        return false;
    recorded_peaks_add(reader->peaks, peak);
    return true;
}

static bool read_row(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    if (row->line == 1 || row->unterminated)
        return true;
    if (!*row_cell(row, STACK) && !*row_cell(row, BYTES))
        return open_peak(reader, row, error);
    if (!reader->peaks->len)
        return error_set(error, "line %zu has a stack, and no row before it opens a peak", row->line);
    int number = (int)strtol(row_cell(row, STACK), NULL, 10);
    RecordedStack recorded = {.stack = g_hash_table_lookup(reader->stacks, GINT_TO_POINTER(number)),
                              .purpose = purpose_from_name(row_cell(row, ROLE)),
                              .process = name_in(reader, row, PROCESS)};
    if (!size_in(row, BYTES, &recorded.bytes, error))
        return false;
    /* While the job runs, this file may be newer than the stacks that were read a moment ago. */
    if (recorded.stack)
        recorded_peak_add_stack(&g_array_index(reader->peaks, RecordedPeak, reader->peaks->len - 1), recorded);
    return true;
}

bool peaks_read(const char *path, GHashTable *stacks, GArray *peaks, GError **error) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    return !g_file_test(path, G_FILE_TEST_EXISTS) ||
           table_read_file(path, ',', read_row, &(Reader){stacks, names, peaks}, error);
}
