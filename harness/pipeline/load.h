/* From run folders and logs to their results. A live run ends in the same call as `memcurve check`. */
#ifndef MEMCURVE_LOAD_H
#define MEMCURVE_LOAD_H

#include "import/log.h"
#include "report/results.h"

typedef struct {
    LogOptions log;          /* its columns also pick a run folder's metrics */
    double last_step;        /* a run is judged as if it had ended there; 0 for all of it */
    GHashTable *substitutes; /* see run_open() */
    bool for_own_host;       /* a live run, whose other hosts may be reporting in folders of their own */
    const char *baseline;    /* the text of one, in place of that which is stored with the run; or NULL */
    bool ignores_baseline;
} LoadOptions;

/* A run folder is judged by the rules stored in it, with `rules` on top. Folders that hold different hosts of one job
 * are judged as one, and any other path by itself. */
Results *results_load(char *const *paths, const Policy *rules, const LoadOptions *options, GError **error);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

#endif
