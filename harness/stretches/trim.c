/* Which of a stretch's readings are judged. */
#include <math.h>

#include "stretches/stretches.h"

/* A reading this close to nothing, or to the first reading, as a share of the highest, shows no job. */
static const double TRIM_IDLE = 0.02;
/* A job has arrived on a machine that was not empty if the curve starts under the first share of its top, and at once
 * gains the second. A leak from a low start climbs far more slowly. */
static const double TRIM_LOW_START = 0.25, TRIM_ARRIVAL = 0.2;
enum {
    TRIM_PARTS = 20, /* arriving and tearing down each take at most one of so many parts of the readings */
    TRIM_LEAST_READINGS = 3,
};

/* A process frees its memory as it exits: a fall in the last twentieth that never turns. */
static size_t before_fall(const Reading *readings, size_t end) {
    size_t fall = end, most = MAX(end / TRIM_PARTS, TRIM_LEAST_READINGS);
    while (fall > 1 && end - fall < most && readings[fall - 1].mean <= readings[fall - 2].mean)
        fall--;
    while (fall < end && readings[fall].mean == readings[fall - 1].mean)
        fall++;
    return fall;
}

/* An idle machine holds the same low level before a job and after it, and the job arrives all at once. In a
 * run that we timed ourselves the job is there throughout, so a long part is not dropped for a short one. */
static void trim(Series *series, bool is_own_clock) {
    const Reading *readings = series->readings;
    double top = -INFINITY;
    for (size_t i = 0; i < series->count; i++)
        top = MAX(top, readings[i].mean);
    if (series->count < TRIM_LEAST_READINGS || top <= 0)
        return;
    double first = readings[0].mean, ceiling = first + TRIM_IDLE * (top - first);
    size_t head = 0, end = series->count;
    while (head < end && readings[head].mean <= ceiling)
        head++;
    bool is_empty = first < TRIM_IDLE * top;
    bool arrives = first < TRIM_LOW_START * top &&
                   readings[MIN(head + end / TRIM_PARTS, end - 1)].mean > first + TRIM_ARRIVAL * (top - first);
    while (end > 1 && readings[end - 1].mean <= MAX(TRIM_IDLE * top, is_empty || arrives ? ceiling : 0))
        end--;
    if (is_own_clock && series_end(series) - readings[end - 1].x > TEAR_DOWN_S)
        end = series->count; /* the job works on with little memory */
    series->count = before_fall(readings, end);
    if ((is_empty || arrives) && head < series->count &&
        (!is_own_clock || series_end(series) - readings[head].x >= MIN_SECONDS))
        series_drop_first(series, head);
}

/* Imports may come back at any time. `track` is the series' own. */
static void skip_imports(Series *series, const Curve *curve, const Track *track) {
    int phase = g_bit_nth_lsf(curve_phase_bits(curve, PHASE_IMPORT), -1);
    double imported = 0;
    for (size_t i = 1; phase >= 0 && series->count == track->count && i < series->count; i++) {
        Reading *reading = &series->readings[i];
        imported += track->points[i].kept[phase];
        *reading = (Reading){reading->x, reading->mean - imported, reading->low - imported, reading->high - imported};
    }
}

/* Where the user's own warm-up ends. Steps count as samples in a curve that has none. */
static double warm_up_end(const Policy *policy, const Track *track, Axis axis, const Series *series) {
    if (policy->warm_up_kind == WARM_UP_PERCENT)
        return series_at(series, policy->warm_up / 100);
    Axis unit = policy->warm_up_kind == WARM_UP_STEPS ? AXIS_STEP : AXIS_TIME;
    double samples = 0;
    for (const Point *point = track->points; point != track_end(track); samples += point++->samples)
        if ((isnan(point->at[unit]) ? samples : point->at[unit]) >= policy->warm_up)
            return point->at[axis];
    return INFINITY;
}

bool stretch_has_given_warm_up(const Stretch *stretch, const Policy *policy) {
    return policy->warm_up_kind != WARM_UP_FOUND && (stretch->kind == STRETCH_STEPS || stretch->kind == STRETCH_WORK);
}

Series stretch_series(const RankCurves *rank, const Curve *curve, const Stretch *stretch, const Track *track,
                      const Policy *policy) {
    Series series = series_from_track(track, stretch->axis);
    bool is_timed = stretch->axis == AXIS_TIME;
    if (is_timed)
        skip_imports(&series, curve, track);
    /* Our own steps mean that the job is at work, though its workers leave before the last ones. Another tool's steps
     * may only count its polls. */
    if ((is_timed || rank->source || curve->metric.role == ROLE_WORKERS) && metric_traits(curve->metric.role)->is_bytes)
        trim(&series, is_timed && !rank->source);
    if (series.count && policy->warm_up_kind != WARM_UP_FOUND &&
        (stretch_has_given_warm_up(stretch, policy) || policy->warm_up_kind != WARM_UP_PERCENT))
        series_drop_before(&series, warm_up_end(policy, track, stretch->axis, &series));
    return series;
}
