/* From results, a run folder or a file to a baseline, and a run's results against one. */
#ifndef MEMCURVE_PIPELINE_BASELINE_H
#define MEMCURVE_PIPELINE_BASELINE_H

#include "pipeline/load.h"
#include "report/comparison.h"

/* It points into the results. */
Baseline *baseline_of_results(const Results *results);
/* Whether the path is a file that `memcurve baseline` printed, and not a log. */
bool baseline_is_at(const char *path);
/* What `memcurve baseline` prints for these runs of one job. Each must have run to its end. */
char *baseline_text_of_runs(char *const *paths, const Policy *rules, const LoadOptions *options, GError **error);
/* The same text for the value of --baseline, which is such a file or one run. */
char *baseline_text_at(const char *path, GError **error);
/* Adds the regressions against the baseline with this text. */
bool baseline_apply(Results *results, const char *text, GError **error);

Pairing pairing_new(void);
/* Takes over all but the name. `base` is NULL for a baseline from a file. */
void pairing_add(Pairing *pairing, const char *name, Baseline *baseline, Results *base, Results *new);
void pairing_clear(Pairing *pairing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairing, pairing_clear)

#endif
