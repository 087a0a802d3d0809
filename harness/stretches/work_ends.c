/* Where the work in a stretch without steps may have ended, before the stretch did. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "stretches/stretches.h"

enum { MAX_PROCESS_ENDS = 8 }; /* that are tried in one stretch: the longest-lived */
/* The pause before an exit is at most this share of the time in which memory grew. */
static const double EXIT_PAUSE_SHARE = 0.25;
/* The search for holders stirs an idle job once or twice, at ever longer intervals; a server's requests do so more
 * often. A stir may also put off the start of the idleness, so the pause before that may be so many times as long. */
enum { MAX_IDLE_STIRS = 2 };
static const double IDLE_PAUSES = 2;

static void add_end(GArray *ends, EndKind kind, const Track *track, double from_s, double to_s) {
    WorkEnd end = {kind, track_between(track, from_s, to_s), 0};
    if (track_span(&end.track, AXIS_TIME) < MIN_SECONDS || end.track.count == track->count)
        return;
    double high = -INFINITY, low = INFINITY;
    for (const Point *point = end.track.points; point != track_end(track); point++) {
        if (point->at[AXIS_TIME] < to_s)
            high = MAX(high, point->mean);
        else if (point->at[AXIS_TIME] < to_s + TEAR_DOWN_S)
            low = MIN(low, point->low);
    }
    end.lost = MAX(high - low, 0);
    g_array_append_val(ends, end);
}

/* When the curve reached the top of its rise, if it then soon fell or ended, and the track soon after that; or NaN. */
static double top_before_tear_down(const Track *track, double pauses) {
    double top = -INFINITY;
    for (const Point *point = track->points; point != track_end(track); point++)
        top = MAX(top, point->mean);
    const Point *first = track->points, *last = track_end(track) - 1;
    double at_top = top - AT_TOP * (top - first->mean), began_s = first->at[AXIS_TIME], end_s = last->at[AXIS_TIME];
    while (first < last && first->mean < at_top)
        first++;
    while (last > first && last->mean < at_top)
        last--;
    double top_s = first->at[AXIS_TIME], pause_s = last->at[AXIS_TIME] - top_s;
    bool is_last_work = pause_s <= pauses * MIN(EXIT_PAUSE_S, EXIT_PAUSE_SHARE * (top_s - began_s)) &&
                        end_s - last->at[AXIS_TIME] <= TEAR_DOWN_S;
    return is_last_work ? nextafter(top_s, INFINITY) : NAN;
}

/* When the rank fell idle for good, but for a few stirs and its tear-down; or NaN. */
static double start_of_last_idleness(const GArray *events, double end_s) {
    double idle_s = NAN, busy_s = NAN;
    int stirs = 0;
    for (guint i = 0; i < events->len; i++) {
        const Event *event = &g_array_index(events, Event, i);
        double time_s = event->at[AXIS_TIME];
        if (time_s < end_s && strcmp(event->kind, EVENT_BUSY) == 0)
            busy_s = time_s;
        if (time_s >= end_s || strcmp(event->kind, EVENT_IDLE) != 0)
            continue;
        if (!(time_s - busy_s <= EXIT_PAUSE_S) || ++stirs > MAX_IDLE_STIRS) {
            idle_s = time_s;
            stirs = 0;
        }
        busy_s = NAN;
    }
    return end_s - busy_s > MIN(TEAR_DOWN_S, busy_s - idle_s) ? NAN : idle_s;
}

static int longest_first(gconstpointer a, gconstpointer b) {
    size_t first = ((const WorkEnd *)a)->track.count, second = ((const WorkEnd *)b)->track.count;
    return (first < second) - (first > second);
}

GArray *work_ends_find(const RankCurves *rank, const Track *track) {
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(WorkEnd));
    double end_s = track->points[track->count - 1].at[AXIS_TIME], began_s = 0;
    for (guint i = 0; i < rank->events->len; i++) {
        const Event *event = &g_array_index(rank->events, Event, i);
        if (strcmp(event->kind, EVENT_EXIT) != 0 || event->at[AXIS_TIME] > end_s ||
            !quantity_number(event->text, &began_s))
            continue;
        Track life = track_between(track, began_s, event->at[AXIS_TIME]);
        add_end(ends, END_OF_PROCESS, track, began_s, life.count ? top_before_tear_down(&life, 1) : NAN);
    }
    g_array_sort(ends, longest_first);
    g_array_set_size(ends, MIN(ends->len, MAX_PROCESS_ENDS));
    /* In another tool's log, the end of the readings need not be the job's. */
    if (!rank->source)
        add_end(ends, END_TEAR_DOWN, track, -INFINITY, top_before_tear_down(track, 1));
    Track busy = track_between(track, -INFINITY, start_of_last_idleness(rank->events, end_s));
    add_end(ends, END_IDLE, track, -INFINITY, busy.count ? top_before_tear_down(&busy, IDLE_PAUSES) : NAN);
    return ends;
}
