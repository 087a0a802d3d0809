/* Where one of a rank's programs ended and another followed. */
#include <math.h>
#include <string.h>

#include "stretches/stretches.h"

static double time_of(const Point *point) {
    return point->at[AXIS_TIME];
}

/* Programs too short to judge are joined, so that a script that runs many of them is judged as one. */
static void join_short_programs(GArray *ends, double last_s) {
    double *times = (double *)ends->data, began_s = 0;
    guint kept = 0;
    for (guint i = 0; i < ends->len; i++) {
        double end_s = times[i], next_s = i + 1 < ends->len ? times[i + 1] : last_s;
        if (last_s - end_s >= LEAST_PROGRAM_S && MAX(end_s - began_s, next_s - end_s) >= MIN_SECONDS)
            times[kept++] = end_s;
        began_s = end_s;
    }
    g_array_set_size(ends, kept);
}

/* Where steps begin again, one program has followed another, at the lowest point in between. */
static void add_restart(const Attempt *attempt, const Attempt *next, GArray *ends) {
    if (!attempt->marked.count || !next->marked.count)
        return;
    double from_s = time_of(track_end(&attempt->marked) - 1), to_s = time_of(next->marked.points);
    for (guint i = 0; i < ends->len; i++)
        if (g_array_index(ends, double, i) >= from_s && g_array_index(ends, double, i) <= to_s)
            return;
    const Point *lowest = attempt->tail.points;
    for (const Point *point = lowest; point != track_end(&attempt->tail); point++)
        lowest = point->low < lowest->low ? point : lowest;
    double end_s = attempt->tail.count ? nextafter(time_of(lowest), INFINITY) : to_s;
    if (to_s > from_s)
        g_array_append_val(ends, end_s);
}

static int ascending(gconstpointer a, gconstpointer b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

GArray *programs_find(const RankCurves *rank) {
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(double));
    const Curve *anon = rank_curve_of(rank, ROLE_RESIDENT);
    if (!rank->curves->len)
        return ends;
    for (guint i = 0; i < rank->events->len; i++)
        if (strcmp(g_array_index(rank->events, Event, i).kind, EVENT_PROGRAM) == 0)
            g_array_append_vals(ends, &g_array_index(rank->events, Event, i).at[AXIS_TIME], 1);
    const Curve *guide = anon ? anon : rank->curves->pdata[0];
    g_array_sort(ends, ascending);
    join_short_programs(ends, guide->previous.at[AXIS_TIME]);
    for (int i = 0; i + 1 < guide->attempt_count; i++)
        add_restart(&guide->attempts[i], &guide->attempts[i + 1], ends);
    g_array_sort(ends, ascending);
    return ends;
}
