/* A series in; its shape and its current rate out. */
#ifndef MEMCURVE_TREND_H
#define MEMCURVE_TREND_H

#include <math.h>

#include "detect/evidence.h"

typedef enum {
    SHAPE_TOO_SHORT,
    SHAPE_FLAT,
    SHAPE_WARM_UP,
    SHAPE_STEPS,
    SHAPE_SAWTOOTH,
    SHAPE_FILLING,
    SHAPE_STEADY,
    SHAPE_STAIRCASE,
    SHAPE_LATE_ONSET,
    SHAPE_ACCELERATING,
    SHAPE_RISING_PEAKS,
    SHAPE_COUNT
} Shape;

typedef struct {
    double value, margin; /* per unit of x; the 95% interval is value - margin to value + margin */
    double from;          /* fitted from here to the end */
    double intercept;
} Rate;

typedef struct {
    Shape shape;
    double strength; /* of the evidence for growth that is still going on; see Evidence */
    bool undecided;
    bool is_young; /* it is undecided because the rise began so late */
    Rate rate;
    double start, onset, end; /* onset is NaN without growth or a late climb */
    double level, spread;     /* of the second half: its median, and the range of its blocks */
    Jumps jumps;              /* that the rate leaves out */
} Trend;

#define TREND_NONE ((Trend){.rate = {NAN, NAN, NAN, NAN}, .start = NAN, .onset = NAN, .end = NAN, .level = NAN})

static inline bool trend_grows(const Trend *trend) {
    return trend->strength >= 1;
}

/* With `fixed_window` the rate is fitted to all that follows the warm-up, and no later start is looked for. */
Trend trend_find(const Series *series, const Noise *noise, bool fixed_window);
/* Sets the level and the spread, from a series that has all its jumps. */
void trend_measure_level(const Series *series, Trend *trend);

/* climb.c. A gradual climb at the very end, past all that came before, which the windows are too long to see. */
typedef struct {
    double from, gain; /* `gain` is 0 for none */
} Climb;

Climb rule_late_climb(const Series *series, const Noise *noise);

/* rate.c */
Rate rate_fit(const Series *series, double from, View view, size_t group, double quantum);
/* Where the current rate began: at the last clear bend, but between the two bounds. */
double rate_window(const Series *series, double earliest_from, double latest_from);

/* shape.c */
const char *shape_name(Shape shape);
bool shape_only_peaks_rise(const Series *series, const Noise *noise);
Shape shape_of_growth(const Series *series, const Trend *trend, const Noise *noise);
Shape shape_of_bounded(const Series *series, const Evidence *evidence, const Noise *noise);

#endif
