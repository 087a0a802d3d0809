/* One metric of one rank, taken in sample by sample and held in bounded memory. */
#ifndef MEMCURVE_CURVE_H
#define MEMCURVE_CURVE_H

#include <glib.h>

#include "model/metric.h"

enum { CURVE_MAX_POINTS = 4096, CURVE_MAX_PHASES = 16, CURVE_MAX_ATTEMPTS = 16 };

/* Clocks are corrected, and samples from two sources arrive a little out of order. */
enum { CURVE_MAX_CLOCK_SLIP_S = 2 };

typedef enum { AXIS_STEP, AXIS_EPOCH, AXIS_TIME, AXIS_COUNT } Axis;

typedef struct {
    double at[AXIS_COUNT]; /* NaN where unknown */
    const char *phase;     /* interned; NULL for none. The phase that led up to this value. */
    double value;
} Sample;

/* Neighbouring samples, merged once there are too many to keep. */
typedef struct {
    double at[AXIS_COUNT];
    double mean, low, high;
    double peak;                  /* also over the samples between this point and the next */
    float kept[CURVE_MAX_PHASES]; /* each phase's net change over those samples */
    guint32 samples;
    guint16 phases; /* a bit for each that those samples were in */
    guint8 phase;   /* of its own first sample */
} Point;

typedef struct {
    Point *points;
    size_t count, capacity;
    guint32 samples_per_point;
} Track;

static inline const Point *track_end(const Track *track) {
    return track->count ? track->points + track->count : track->points;
}

/* A part of a curve in which neither steps nor time go back. */
typedef struct {
    Track head;   /* every sample before the first step, and so all of them where there are no steps */
    Track marked; /* the first sample of each step (or epoch, in a log that has nothing finer) */
    Track timed;  /* every sample since the first step; dropped once there are steps enough */
    Track tail;   /* every sample since the last step; empty if there is only its own */
} Attempt;

typedef struct {
    const char *name;
    double level, level_weight; /* at the phase's ends, later ones weighing more */

} PhaseSummary;

typedef struct {
    const char *name; /* interned, as are all names in the judge */
    Metric metric;
    double capacity;           /* NaN if unknown */
    const char *capacity_name; /* interned: which limit that is, in a few words; or NULL */
    bool capacity_is_own;      /* the limit is for each process, and not shared among ranks */
    bool is_maximum;           /* a logged high-water mark, such as max_mem */
    bool is_total;             /* of a whole device, and not this rank's share */
    double resolution;         /* of a log's rounded figures: what their last digit is worth. 0 for exact values */
    double peak;
    const char *peak_phase;
    double own_gain, most_own_gain; /* of mapped files: what came neither with imports nor with the tear-down */
    PhaseSummary phases[CURVE_MAX_PHASES];
    int phase_count;
    Attempt attempts[CURVE_MAX_ATTEMPTS]; /* the longest, and the latest last */
    int attempt_count;

    /* Of the samples so far. */
    Sample previous;
    int previous_phase;
    double last_mark;
} Curve;

Curve *curve_new(const char *name, Metric metric);
void curve_free(Curve *curve);
/* Samples come in order. A step or a time that goes back begins a new attempt. */
void curve_add(Curve *curve, const Sample *sample);
/* Begins a new attempt whatever the next sample says. */
void curve_restart(Curve *curve);
/* For a log that lists the newest sample first, and was added with its positions negated. */
void curve_reverse(Curve *curve);
/* Makes positions on `axis` count from `origin`. */
void curve_shift(Curve *curve, Axis axis, double origin);
/* After the last sample. */
void curve_finish(Curve *curve);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Curve, curve_free)

#endif
