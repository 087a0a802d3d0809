/* A run against a baseline: a higher level, peak or rate, beyond what two runs of one job differ by. */
#ifndef MEMCURVE_COMPARE_H
#define MEMCURVE_COMPARE_H

#include "decide/decide.h"

typedef enum { MEASURE_LEVEL, MEASURE_PEAK, MEASURE_RATE } Measure;

typedef struct {
    const Ruling *ruling; /* of the new run */
    const char *phase;    /* NULL: the whole run */
    Measure measure;
    double base, value, tolerance; /* a rate is on the ruling's axis */
    Verdict verdict;
    const Ruling *counterpart; /* in the baseline, or NULL */
} Difference;

typedef struct {
    GArray *differences; /* Difference: all that were compared, the unchanged ones too */
    GPtrArray *notices;
    Verdict verdict;
} Comparison;

/* Both are arrays of Ruling, one for each curve. */
Comparison compare_runs(const GPtrArray *base, const GPtrArray *new);
void comparison_clear(Comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)
const char *measure_name(Measure measure);

#endif
