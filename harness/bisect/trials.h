/* The runs of a bisection. Each is kept in a folder of its own, so a search that was interrupted goes on from there. */
#ifndef MEMCURVE_TRIALS_H
#define MEMCURVE_TRIALS_H

#include "bisect/search.h"
#include "report/results.h"

typedef struct {
    History *history;
    const char *folder; /* absolute */
    GPtrArray *options; /* for each run */
    /* What the ends differ in. Without a `good`, it is whether the job runs out of memory. */
    Baseline *good; /* only its values may be read */
    Figure figure;
    double base, gain;
} Trials;

/* Runs the version unless that has been done. NULL on an error, and also if `why` is set: then it cannot run. */
Results *trials_results(const Trials *trials, const char *version, int number, char **why, GError **error);
/* Runs both ends, and finds what to look for. Fails if one cannot run. Sets `noise` for search_run(), or to NaN if the
 * bad end is no worse. */
bool trials_begin(Trials *trials, double *noise, GError **error);
Trier trials_try;

#endif
