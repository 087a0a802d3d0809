/* Narrows a history down to two neighbours between which the memory changed. It knows nothing of runs. */
#ifndef MEMCURVE_SEARCH_H
#define MEMCURVE_SEARCH_H

#include "bisect/history.h"

typedef enum {
    TRIAL_MEASURED,
    TRIAL_UNCLEAR, /* another run may tell */
    TRIAL_BROKEN,  /* this version cannot run */
    TRIAL_STOPPED, /* the error says why */
} Trial;

/* Runs a version for the `number`th time, from 1. `badness` is 0 for a run like the good end, and 1 for one like the
 * bad.
 */
typedef Trial Trier(void *context, const char *version, int number, double *badness, GError **error);

typedef enum {
    SEARCH_FOUND,
    SEARCH_UNRUNNABLE, /* all that is left between the two cannot run */
    SEARCH_UNSTEADY,   /* runs of one version disagree */
    SEARCH_GRADUAL,    /* the neighbours differ by no more than noise */
} SearchEnd;

typedef struct {
    SearchEnd end;
    const char *good, *bad;
    GPtrArray *left; /* the versions between them */
} Bisection;

/* `noise` is what two runs of one version may differ by, in badness. */
bool search_run(History *history, Trier *trier, void *context, double noise, Bisection *found, GError **error);

#endif
