/* Whether a few jumps between flat levels fit a window better than a line does, and leave little rise. */
#include <math.h>

#include "base/statistics.h"
#include "detect/rules.h"

enum { LEVELS = MAX_ONE_OFF_JUMPS + 1, RIVAL_BLOCKS = 2 * BLOCKS };

typedef struct {
    double xx, xy, yy; /* sums of products about the means */
} Moments;

static Moments moments_of(const Blocks *blocks, View view, size_t first, size_t end) {
    const double *x = blocks->x + first, *y = blocks->y[view] + first;
    double mean_x = statistics_mean(x, end - first), mean_y = statistics_mean(y, end - first);
    Moments moments = {0};
    for (size_t i = 0; i < end - first; i++) {
        moments.xx += (x[i] - mean_x) * (x[i] - mean_x);
        moments.xy += (x[i] - mean_x) * (y[i] - mean_y);
        moments.yy += (y[i] - mean_y) * (y[i] - mean_y);
    }
    return moments;
}

/* What is left within the flat levels that fit best, by dynamic programming. */
static Moments within_best_levels(const Blocks *blocks, View view) {
    Moments best[LEVELS][RIVAL_BLOCKS + 1] = {0};
    for (size_t end = 1; end <= blocks->count; end++) {
        for (size_t first = 0; first < end; first++) {
            Moments last = moments_of(blocks, view, first, end);
            for (int level = 0; level < LEVELS; level++) {
                Moments before = first && level ? best[level - 1][first] : (Moments){0};
                if (first == 0 || (level && before.yy + last.yy < best[level][end].yy))
                    best[level][end] = (Moments){before.xx + last.xx, before.xy + last.xy, before.yy + last.yy};
            }
        }
    }
    return best[LEVELS - 1][blocks->count];
}

static bool levels_fit(const Window *window, size_t count, double advantage) {
    Blocks blocks;
    series_blocks(window->series, window->from, count, &blocks);
    bool holds = false;
    double least_misfit = INFINITY, least_slope = INFINITY, allowed = NAN;
    for (View view = VIEW_MEDIAN; view <= VIEW_PEAKS && blocks.count >= BLOCKS / 2; view++) {
        Moments all = moments_of(&blocks, view, 0, blocks.count), within = within_best_levels(&blocks, view);
        double slope = all.xy / all.xx, around_line = all.yy - slope * all.xy;
        /* Peaks that come and go have levels that say nothing about the rise. */
        if (within.yy >= LEVELS_MOST_UNEXPLAINED * all.yy)
            continue;
        double least_left = slope * (series_end(window->series) - window->from) > window->noise->wander
                                ? LEVELS_SLOPE_LEFT_IF_LARGE
                                : LEVELS_SLOPE_LEFT;
        least_misfit = MIN(least_misfit, within.yy / around_line);
        least_slope = MIN(least_slope, within.xy / within.xx / slope);
        allowed = least_left;
        holds |= advantage * within.yy < around_line && within.xy < least_left * slope * within.xx;
    }
    if (isnan(allowed))
        TRACE(window->trace, "a few jumps, in %zu blocks: no; flat levels leave over %.0f%% of the variance",
              blocks.count, 100 * LEVELS_MOST_UNEXPLAINED);
    else
        TRACE(window->trace,
              "a few jumps, in %zu blocks: %s; flat levels miss by %.3g times a line's miss (needs under %.2g), and "
              "hold %.0f%% of the slope (needs under %.0f%%)",
              blocks.count, yes_no(holds), least_misfit, 1 / advantage, 100 * least_slope, 100 * allowed);
    return holds;
}

/* Narrow blocks place the jumps. Wide ones see through more noise but are easier to fit. */
bool rule_few_jumps(const Window *window) {
    return levels_fit(window, RIVAL_BLOCKS, 1) ||
           levels_fit(window, BLOCKS, window->noise->is_exact ? LEVELS_ADVANTAGE_IF_EXACT : LEVELS_ADVANTAGE);
}
