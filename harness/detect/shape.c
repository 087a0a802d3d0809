/* Names a curve for people. */
#include <math.h>

#include "base/statistics.h"
#include "detect/trend.h"

const char *shape_name(Shape shape) {
    static const char *const NAMES[SHAPE_COUNT] = {"too-short",  "flat",         "warm-up",     "steps",
                                                   "sawtooth",   "filling",      "steady",      "staircase",
                                                   "late-onset", "accelerating", "rising-peaks"};
    return NAMES[shape];
}

bool shape_only_peaks_rise(const Series *series, const Noise *noise) {
    double from = series_at(series, noise->warm_up);
    Rate peaks = rate_fit(series, from, VIEW_PEAKS, TOOTH_BLOCKS, 0),
         troughs = rate_fit(series, from, VIEW_FLOOR, TOOTH_BLOCKS, 0);
    return peaks.value > peaks.margin && troughs.value + troughs.margin < PEAKS_ONLY_FLOOR_SHARE * peaks.value;
}

/* The share of the rise between blocks that comes in moves of more than `size`. */
static double share_in_jumps(const Blocks *blocks, double size) {
    const double *y = blocks->y[VIEW_MEDIAN];
    double jumps = 0, all = 0;
    for (size_t i = 1; i < blocks->count; i++) {
        all += fabs(y[i] - y[i - 1]);
        jumps += y[i] - y[i - 1] > size ? y[i] - y[i - 1] : 0;
    }
    return all > 0 ? jumps / all : 0;
}

Shape shape_of_growth(const Series *series, const Trend *trend, const Noise *noise) {
    Blocks blocks;
    series_blocks(series, series_at(series, noise->warm_up), 5, &blocks);
    const double *y = blocks.y[VIEW_MEAN];
    bool faster = blocks.count == 5 && y[2] - y[1] > ACCELERATING_EARLY * (y[4] - y[3]);
    for (int i = 2; faster && i < 5; i++)
        faster = y[i] - y[i - 1] > ACCELERATING_EACH * (y[i - 1] - y[i - 2]);
    if (faster)
        return SHAPE_ACCELERATING;
    if (trend->onset > series_at(series, LATE_ONSET_FROM))
        return SHAPE_LATE_ONSET;
    series_blocks(series, trend->rate.from, FINE_BLOCKS, &blocks);
    double even_rise = trend->rate.value * (trend->end - trend->rate.from) / (double)blocks.count;
    return share_in_jumps(&blocks, STAIRCASE_MOVE * even_rise) > MOSTLY_JUMPS ? SHAPE_STAIRCASE : SHAPE_STEADY;
}

/* Falls that are sudden, deep and rare. Noise falls as often as it rises, and by all amounts. */
static bool has_teeth(const Series *series, const Noise *noise) {
    size_t first = series_before(series, series_at(series, noise->warm_up)), deep = 0, shallow = 0;
    const Reading *readings = series->readings;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = first; i < series->count; i++) {
        low = MIN(low, readings[i].low);
        high = MAX(high, readings[i].high);
    }
    for (size_t i = first + 1; i < series->count; i++) {
        double fall = readings[i - 1].high - readings[i].low;
        deep += fall > TOOTH_DEEP * (high - low);
        shallow += fall > TOOTH_SHALLOW * (high - low) && fall <= TOOTH_DEEP * (high - low);
    }
    return high - low > noise->floor && deep >= 2 && (double)shallow <= TEETH_MOST_SHALLOW * (double)deep &&
           (double)(deep + shallow) < TEETH_MOST_SHARE * (double)(series->count - first);
}

static double first_reaching(const Blocks *blocks, double level) {
    size_t i = 0;
    while (i + 1 < blocks->count && blocks->y[VIEW_MEDIAN][i] < level)
        i++;
    return blocks->x[i];
}

Shape shape_of_bounded(const Series *series, const Evidence *evidence, const Noise *noise) {
    if (evidence->slowing)
        return SHAPE_WARM_UP;
    if (has_teeth(series, noise))
        return SHAPE_SAWTOOTH;
    Blocks blocks;
    series_blocks(series, -INFINITY, FINE_BLOCKS, &blocks);
    size_t tail = MAX((size_t)(RISE_EDGE * (double)blocks.count), 1);
    const double *y = blocks.y[VIEW_MEDIAN];
    double rise = statistics_mean(y + blocks.count - tail, tail) - y[0], changes[FINE_BLOCKS] = {0};
    for (size_t i = 1; i < blocks.count; i++)
        changes[i] = fabs(y[i] - y[i - 1]);
    double jitter = statistics_median(changes + blocks.count / 2, blocks.count - blocks.count / 2);
    if (rise <= MAX(noise->floor, JITTER_REACH * jitter))
        return SHAPE_FLAT;
    double begun = first_reaching(&blocks, y[0] + RISE_EDGE * rise), half = first_reaching(&blocks, y[0] + rise / 2);
    double done = first_reaching(&blocks, y[0] + (1 - RISE_EDGE) * rise), in_jumps = 0;
    if (done <= series_at(series, WARM_UP))
        return SHAPE_WARM_UP;
    for (size_t i = 1; i < blocks.count; i++)
        in_jumps += y[i] - y[i - 1] > MAX(JUMP_SHARE * rise, JITTER_REACH * jitter) ? y[i] - y[i - 1] : 0;
    if (in_jumps > MOSTLY_JUMPS * rise)
        return SHAPE_STEPS;
    return half - begun > FILLING_HALF_TIME * (done - begun) ? SHAPE_FILLING : SHAPE_WARM_UP;
}
