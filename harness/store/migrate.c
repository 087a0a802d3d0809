#include "store/migrate.h"

#include <math.h>

#include "model/stretch.h"

/* A program has ended where anonymous and file-backed memory both fall under these shares of their highest. Freeing
 * memory leaves the libraries mapped. */
static const double COLLAPSE_ANON = 0.25, COLLAPSE_FILE = 0.5;

static void add_collapses(RankCurves *rank, const Track *anon, const Track *file) {
    double most_anon = 0, most_file = 0;
    const Point *mapped = file->points;
    for (const Point *point = anon->points; file->count && point != track_end(anon); point++) {
        while (mapped + 1 != track_end(file) && mapped->at[AXIS_TIME] < point->at[AXIS_TIME])
            mapped++;
        if (point->low < COLLAPSE_ANON * most_anon && mapped->low < COLLAPSE_FILE * most_file) {
            Event event = {
                {NAN, NAN, point->at[AXIS_TIME]}, rank->rank, g_intern_static_string(EVENT_PROGRAM), g_strdup("")};
            g_array_append_val(rank->events, event);
            most_anon = most_file = 0;
        }
        most_anon = MAX(most_anon, point->mean);
        most_file = MAX(most_file, mapped->mean);
    }
}

void migrate_program_ends(RankCurves *rank) {
    const Curve *anon = rank_curve_of(rank, ROLE_RESIDENT), *file = rank_curve_of(rank, ROLE_FILE);
    for (int i = 0; anon && file && i < MIN(anon->attempt_count, file->attempt_count); i++) {
        add_collapses(rank, &anon->attempts[i].head, &file->attempts[i].head);
        add_collapses(rank, &anon->attempts[i].tail, &file->attempts[i].tail);
    }
}
