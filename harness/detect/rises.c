/* The rules that find a rise in a window. */
#include <math.h>
#include <stdlib.h>

#include "base/statistics.h"
#include "detect/rules.h"

/* Stands in for an error of zero, as a share of the figure, on a curve that has no noise at all. */
static const double TINY = 1e-6;

/* Against noise about a fixed level: how well the blocks lie on a rising line. */
static double alignment(const Blocks *blocks, View view) {
    Line line = statistics_fit_line(blocks->x, blocks->y[view], blocks->count);
    if (line.slope <= 0)
        return 0;
    double chance = statistics_t_tail(line.slope / MAX(line.slope_error, TINY * line.slope), (double)blocks->count - 2);
    return log(MAX(chance, G_MINDOUBLE)) / log(NOISE_CHANCE);
}

/* Against drift and jumps: how much alike the rises from block to block are. One jump gives 1, however large. */
static double regularity(const Blocks *blocks, View view) {
    double slopes[FINE_BLOCKS];
    size_t count = blocks->count - 1;
    for (size_t i = 0; i < count; i++)
        slopes[i] = (blocks->y[view][i + 1] - blocks->y[view][i]) / (blocks->x[i + 1] - blocks->x[i]);
    double mean = statistics_mean(slopes, count);
    return mean > 0 ? mean * sqrt((double)count) / MAX(statistics_deviation(slopes, count), TINY * mean) : 0;
}

double evidence_leniency(double gain, const Noise *noise) {
    return gain > noise->floor ? CLAMP(log(gain / noise->floor) / log(noise->wander / noise->floor), 0, 1) : 0;
}

/* The blocks line up far beyond chance, and the rises between them are alike. */
double rule_regular_rise(const Window *window, View view, size_t *best_group) {
    const Noise *noise = window->noise;
    double regular = 0, aligned = 0, most = -INFINITY, needed = REGULARITY_AT_FLOOR;
    double span = series_end(window->series) - window->from;
    for (size_t group = 1; window->blocks.count / group >= MIN_BLOCKS; group++) {
        Blocks coarse;
        blocks_coarsen(&window->blocks, group, &coarse);
        double gain = blocks_gain(&coarse, view) * span / (coarse.x[coarse.count - 1] - coarse.x[0]);
        most = MAX(most, gain);
        if (gain <= noise->floor)
            continue;
        double bar =
            REGULARITY_AT_FLOOR - (REGULARITY_AT_FLOOR - REGULARITY_AT_WANDER) * evidence_leniency(gain, noise);
        double score = regularity(&coarse, view) / bar;
        if (score > regular) {
            *best_group = group;
            regular = score;
            needed = bar;
        }
        aligned = MAX(aligned, alignment(&coarse, view));
    }
    if (most <= noise->floor)
        TRACE(window->trace, "regular rise: no; it gains %s (needs over the floor of %s)",
              amount_text(noise, most).text, amount_text(noise, noise->floor).text);
    else
        TRACE(window->trace,
              "regular rise: %s; it gains %s (needs over %s), with a regularity of %.3g (needs %.2g), and noise would "
              "line up so with a chance of %.1g (needs under %g)",
              yes_no(MIN(regular, aligned) >= 1), amount_text(noise, most).text, amount_text(noise, noise->floor).text,
              regular * needed, needed, pow(NOISE_CHANCE, aligned), NOISE_CHANCE);
    return MIN(regular, aligned);
}

static int descending(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

/* Beyond all healthy wander, a rise need only keep its ground and be more than three jumps. */
double rule_uneven_rise(const Window *window) {
    const Blocks *blocks = &window->blocks;
    const Noise *noise = window->noise;
    const double *y = blocks->y[VIEW_MEDIAN];
    double gain = blocks_gain(blocks, VIEW_MEDIAN), rises[BLOCKS] = {0}, lost = 0, rest = gain;
    if (gain <= noise->wander) {
        TRACE(window->trace, "uneven rise: no; it gains %s (needs over the wander of %s)",
              amount_text(noise, gain).text, amount_text(noise, noise->wander).text);
        return 0;
    }
    for (size_t i = 1; i < blocks->count; i++) {
        rises[i] = y[i] - y[i - 1];
        lost += MAX(-rises[i], 0);
    }
    qsort(rises, blocks->count, sizeof *rises, descending);
    for (int i = 0; i < MAX_ONE_OFF_JUMPS; i++)
        rest -= rises[i];
    double last_third = y[blocks->count - 1] - y[2 * blocks->count / 3 - 1];
    double strength = lost > UNEVEN_MOST_LOST * gain || last_third < UNEVEN_LAST_THIRD * gain
                          ? 0
                          : MIN(rest / (UNEVEN_BEYOND_JUMPS * gain), gain / noise->wander);
    TRACE(window->trace,
          "uneven rise: %s; of %s it loses %.0f%% on the way (at most %.0f%%), gains %.0f%% in the last third (needs "
          "%.0f%%), and %.0f%% beside its three largest jumps (needs %.0f%%)",
          yes_no(strength >= 1), amount_text(noise, gain).text, 100 * lost / gain, 100 * UNEVEN_MOST_LOST,
          100 * last_third / gain, 100 * UNEVEN_LAST_THIRD, 100 * rest / gain, 100 * UNEVEN_BEYOND_JUMPS);
    return strength;
}
