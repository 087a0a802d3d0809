/* All that is known of some runs or logs, which each kind of report is made from. */
#ifndef MEMCURVE_RESULTS_H
#define MEMCURVE_RESULTS_H

#include "base/status.h"
#include "compare/compare.h"
#include "explain/findings.h"
#include "store/run.h"

typedef struct {
    GPtrArray *rulings;     /* Ruling: the one that is shown for each curve, by source and rank */
    GPtrArray *findings;    /* Finding, the most urgent first */
    Comparison *comparison; /* with the baseline, or NULL. Its regressions come after the findings that fail. */
    GPtrArray *notices;     /* sentences */
    GPtrArray *troubles;    /* sentences on why this is no pass, whatever the curves say */
    json_t *manifest;       /* of the first run folder, or NULL */
    bool emulated;
    bool has_died;   /* a job failed by itself, or was killed */
    Verdict verdict; /* of the curves */
    ExitStatus status;

    /* What the rulings and findings point into. Each RankLedger has its rank's peaks. */
    GPtrArray *ledgers, *decisions;
    GArray *stores, *purposes; /* LibraryStore and PurposeRule; NULL until a run has needed them */
} Results;

static inline guint results_failing_findings(const Results *results) {
    guint count = 0;
    for (guint i = 0; i < results->findings->len; i++)
        count = ((const Finding *)results->findings->pdata[i])->verdict == VERDICT_FAIL ? i + 1 : count;
    return count;
}

/* notices.c. What a decision has to say beside its findings. */
void notices_add(const Decision *decision, GPtrArray *notices);
/* troubles.c. Adds all that keeps a run from passing, whatever its curves say. `ledgers` are the run's. With
 * `for_own_host`, its other hosts may be reporting in folders of their own. */
void troubles_add(Results *results, const Run *run, const GPtrArray *ledgers, bool for_own_host);
void troubles_add_unseen(Results *results, const Run *run, const Decision *decision);
/* Takes `status` if it is worse than the one that the results have. */
void results_raise_status(Results *results, ExitStatus status);

#endif
