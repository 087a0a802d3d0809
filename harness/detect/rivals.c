/* Bounded explanations that compete with growth. Each is tried where a rise has been seen. */
#include <math.h>

#include "base/statistics.h"
#include "detect/rules.h"

/* Troughs that fill under level peaks kill no job. Nor does a sawtooth whose period beats against the blocks. */
bool rule_level_ceiling(const Window *window, double gain) {
    Blocks thirds;
    blocks_coarsen(&window->blocks, window->blocks.count / 3, &thirds);
    const double *peaks = thirds.y[VIEW_PEAKS];
    double moved = MAX(fabs(peaks[1] - peaks[0]), fabs(peaks[thirds.count - 1] - peaks[0]));
    bool holds = moved < CEILING_LEVEL * gain;
    TRACE(window->trace, "level ceiling: %s; the peaks move by %.0f%% of the rise (needs under %.0f%%)", yes_no(holds),
          100 * moved / gain, 100 * CEILING_LEVEL);
    return holds;
}

/* The climb of a tooth only wins back what an earlier fall gave up. */
bool rule_refill(const Window *window, View view, double gain) {
    const Blocks *whole = window->whole;
    const double *y = whole->y[view == VIEW_PEAKS ? VIEW_PEAKS : VIEW_MEDIAN];
    double warm = series_at(window->series, window->noise->warm_up), before = -INFINITY, since = -INFINITY, fall = 0;
    double turn = window->from + REFILL_TURN * (series_end(window->series) - window->from);
    for (size_t i = 0; i < whole->count; i++) {
        if (whole->x[i] >= turn) {
            since = MAX(since, y[i]);
        } else if (whole->x[i] >= warm) {
            before = MAX(before, y[i]);
            fall = MAX(fall, before - y[i]);
        }
    }
    double allowed = MAX(window->noise->floor, REFILL_MOST_EXCESS * gain);
    bool holds = since - before < allowed && fall < REFILL_MOST_FALL * gain && fall > REFILL_LEAST_FALL * gain;
    TRACE(window->trace,
          "refill: %s; it fell before by %.2g times the rise (needs %g to %g), and ends %s above the old high (needs "
          "under %s)",
          yes_no(holds), fall / gain, REFILL_LEAST_FALL, REFILL_MOST_FALL,
          amount_text(window->noise, isfinite(before) ? since - before : gain).text,
          amount_text(window->noise, allowed).text);
    return holds;
}

/* The wait for a new high is far longer than ever before, and the curve has been level since. */
bool rule_stopped(Window *window, View view, double gain, double *stopped_at) {
    const Blocks *fine = &window->fine;
    if (!fine->count)
        series_blocks(window->series, window->from, FINE_BLOCKS, &window->fine);
    /* The floor of a sawtooth shows only in its troughs, so its rise cannot be followed block by block. */
    const double *y = fine->y[view == VIEW_FLOOR ? VIEW_PEAKS : view];
    double mark = y[0], longest_wait = 0, end = fine->x[fine->count - 1];
    size_t last = 0;
    for (size_t i = 1; i < fine->count; i++) {
        if (y[i] < mark + STOP_NEW_HIGH * gain)
            continue;
        longest_wait = last ? MAX(longest_wait, fine->x[i] - fine->x[last]) : 0;
        mark = y[i];
        last = i;
    }
    if (fine->count - last < STOP_LEAST_BLOCKS || end - fine->x[last] <= STOP_WAITS * longest_wait) {
        TRACE(window->trace,
              "stopped: no; the last new high was %.3g before the end (needs over %g times the longest wait, %.3g)",
              end - fine->x[last], STOP_WAITS, longest_wait);
        return false;
    }
    double pace = statistics_theil_sen(fine->x + last, y + last, fine->count - last) * (end - window->from) / gain;
    bool holds = !(pace > STOP_SLOPE);
    TRACE(window->trace,
          "stopped: %s; it has set no new high since %.5g, and has risen since at %.0f%% of its pace (needs under "
          "%.0f%%)",
          yes_no(holds), fine->x[last], 100 * pace, 100 * STOP_SLOPE);
    while (last + 1 < fine->count && y[last + 1] > y[last] && fine->x[last] < end - STOP_ROOM_WAITS * longest_wait)
        last++;
    *stopped_at = fine->x[last];
    return holds;
}

/* Between teeth the peaks say nothing, so where only they rise it is the highest so far that counts. */
static double late_slope_of_peaks(const Series *series) {
    Blocks fifths;
    series_blocks(series, series_at(series, LEVEL_PEAKS_FROM), 5, &fifths);
    const double *y = fifths.y[VIEW_PEAKS];
    return fifths.count < 5 ? INFINITY : (MAX(y[2], MAX(y[3], y[4])) - MAX(y[0], y[1])) / (fifths.x[4] - fifths.x[1]);
}

static double late_slope(const Series *series) {
    Blocks blocks;
    series_blocks(series, series_at(series, LEVEL_END_FROM), BLOCKS, &blocks);
    Line sharpest = {.slope_error = INFINITY, .slope = INFINITY};
    for (View view = VIEW_MEDIAN; view <= VIEW_PEAKS; view++) {
        Line line = statistics_fit_line(blocks.x, blocks.y[view], blocks.count);
        sharpest = line.slope_error < sharpest.slope_error ? line : sharpest;
    }
    return sharpest.slope;
}

/* The end of the series rises at a small part of `slope`, if at all. */
bool rule_level_end(const Window *window, View view, double slope) {
    double late = (view == VIEW_PEAKS ? late_slope_of_peaks : late_slope)(window->series);
    double share = view == VIEW_PEAKS ? LEVEL_PEAKS_SLOPE : LEVEL_END_SLOPE;
    bool holds = late < share * slope;
    TRACE(window->trace, "level end: %s; the end rises at %.0f%% of the window's pace (needs under %.0f%%)",
          yes_no(holds), 100 * late / slope, 100 * share);
    return holds;
}

/* A leak that follows a warm-up slows down too, but then keeps its pace. */
static bool keeps_pace(const Series *series) {
    Blocks blocks;
    series_blocks(series, series_at(series, PACE_FROM), BLOCKS, &blocks);
    size_t half = blocks.count / 2;
    Line first = statistics_fit_line(blocks.x, blocks.y[VIEW_MEAN], half);
    Line second = statistics_fit_line(blocks.x + half, blocks.y[VIEW_MEAN] + half, blocks.count - half);
    return second.slope - PACE_ERRORS * second.slope_error >
           PACE_KEPT * (first.slope + PACE_ERRORS * first.slope_error);
}

/* A warm-up that is still settling: each fifth of the series gains clearly less than the one before. */
bool rule_slowing(const Series *series, const Noise *noise, bool *settled) {
    Blocks fifths;
    series_blocks(series, series_at(series, noise->warm_up), 5, &fifths);
    if (fifths.count < 5)
        return false;
    const double *y = fifths.y[VIEW_MEAN];
    bool slows = true;
    for (int i = 2; i < 5; i++)
        slows &= y[i] - y[i - 1] <= SLOWING_EACH * (y[i - 1] - y[i - 2]);
    bool holds = slows && !keeps_pace(series);
    *settled = y[4] - y[3] < MAX(noise->floor, SLOWING_SETTLED * (y[4] - y[0]));
    TRACE(noise->trace,
          "slowing down: %s; from fifth to fifth it gains %s, %s, %s and %s (each needs at most %.0f%% of the one "
          "before)%s",
          yes_no(holds), amount_text(noise, y[1] - y[0]).text, amount_text(noise, y[2] - y[1]).text,
          amount_text(noise, y[3] - y[2]).text, amount_text(noise, y[4] - y[3]).text, 100 * SLOWING_EACH,
          slows && !holds ? ", but then it keeps its pace" : "");
    return holds;
}
