/* A series in; its shape and its current rate out. */
#ifndef MEMCURVE_TREND_H
#define MEMCURVE_TREND_H

#include "judge/evidence.h"

enum { TREND_MIN_READINGS = 20, TOOTH_BLOCKS = 4 /* of BLOCKS: as a rule, enough to hold a whole tooth */ };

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
    Rate rate;
    double start, onset, end; /* onset is NaN without growth */
    double level, spread;     /* of the second half: its median, and the range of its blocks */
} Trend;

/* With `fixed_window` the rate is fitted to all that follows the warm-up, and no later start is looked for. */
Trend trend_find(const Series *series, const Noise *noise, bool fixed_window);
const char *shape_name(Shape shape);

/* rate.c */
Rate rate_fit(const Series *series, double from, View view, size_t group, double quantum);
/* Where the current rate began: at the last clear bend, but between the two bounds. */
double rate_window(const Series *series, double earliest_from, double latest_from);

/* shape.c */
bool shape_only_peaks_rise(const Series *series, const Noise *noise);
Shape shape_of_growth(const Series *series, const Trend *trend, const Noise *noise);
Shape shape_of_bounded(const Series *series, const Evidence *evidence, const Noise *noise);

#endif
