/* A run against a baseline: a higher level, peak or rate, beyond what two runs of one job differ by. */
#ifndef MEMCURVE_COMPARE_H
#define MEMCURVE_COMPARE_H

#include "compare/changes.h"
#include "compare/figures.h"

typedef struct {
    const Figure *figure, *counterpart; /* the second is the baseline's, or NULL for a device that it did not use */
    const Ruling *ruling;               /* the first's */
    const char *phase;                  /* NULL: the whole run */
    Axis per;                           /* of a rate: the baseline's */
    double base, value, tolerance;
    Verdict verdict;
} Difference;

/* One cause, with all the differences that it makes on all ranks. */
typedef struct {
    const Difference *lead;
    GArray *ranks;      /* int, rising */
    GPtrArray *effects; /* the names of the further metrics */
    GArray *changes;    /* Change: the few that account for the lead; empty if either side has no owners */
    double rest;        /* of the lead's gain, that those lines do not account for */
} Regression;

typedef struct {
    Baseline *base, *new;
    GArray *differences;        /* Difference: all that were compared, the unchanged ones too */
    GArray *regressions;        /* Regression: the one that matters most first */
    const Difference *improved; /* the one that fell most clearly, or NULL */
    GPtrArray *missing, *gone;  /* the names of metrics that only the run has, and only the baseline */
    Verdict verdict;            /* inconclusive if no level could be compared */
} Comparison;

/* Takes over both. The second is a run's. */
Comparison *compare(Baseline *base, Baseline *new);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

static inline double difference_gain(const Difference *difference) {
    return difference->value - difference->base;
}

static inline const Difference *difference_at(const Comparison *comparison, guint index) {
    return index < comparison->differences->len ? &g_array_index(comparison->differences, Difference, index) : NULL;
}

static inline const Regression *regression_at(const Comparison *comparison, guint index) {
    return comparison && index < comparison->regressions->len
               ? &g_array_index(comparison->regressions, Regression, index)
               : NULL;
}

/* regressions.c. An array of Regression, from the differences that fail. */
GArray *regressions_find(const Comparison *comparison);
/* The line that gained most, if that is a fair part of the whole; or NULL. */
const Change *regression_line(const Regression *regression);

#endif
