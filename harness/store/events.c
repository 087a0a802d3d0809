#include "store/events.h"

#include <string.h>

#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"
#include "store/holders.h"
#include "store/secrets.h"

static const char HEADER[] = "step,epoch,time_s,kind,text";
enum { COLUMN_KIND = AXIS_COUNT, COLUMN_TEXT };

static char *path_of(const char *folder, int rank) {
    return g_strdup_printf("%s/events/rank-%d.csv", folder, rank);
}

Appender *events_appender_new(const char *folder, int rank) {
    return appender_new(path_of(folder, rank), HEADER);
}

void events_append(Appender *appender, const Event *event) {
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        csv_add_number(appender->rows, event->at[axis]);
    csv_add_text(appender->rows, event->kind);
    g_autofree char *text =
        strcmp(event->kind, EVENT_HOLDER) == 0 ? holders_mask(event->text) : secrets_mask(event->text);
    csv_add_text(appender->rows, text);
    csv_end_row(appender->rows);
}

static bool read_event(void *context, const Row *row, GError **error) {
    RankCurves *rank = context;
    if (row->line == 1 || row->unterminated)
        return true;
    Event event = {.rank = rank->rank};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (!quantity_number(row_cell(row, axis), &event.at[axis]))
            return error_set(error, "'%.40s' is no number", row_cell(row, axis)) || row_blame(row, axis, NULL, error);
    g_autofree char *kind = text_printable(row_cell(row, COLUMN_KIND));
    event.kind = g_intern_string(kind);
    event.text = text_printable(row_cell(row, COLUMN_TEXT));
    g_array_append_val(rank->events, event);
    return true;
}

bool events_read(const char *folder, RankCurves *rank, GError **error) {
    g_autofree char *path = path_of(folder, rank->rank);
    return !g_file_test(path, G_FILE_TEST_EXISTS) || table_read_file(path, ',', read_event, rank, error);
}
