/* Which peaks get a flame graph. They are few, however many ranks there are. */
#ifndef MEMCURVE_EXHIBITS_H
#define MEMCURVE_EXHIBITS_H

#include "report/results.h"

typedef struct {
    const RankLedger *ledger;
    const Peak *peak;
    bool is_main; /* a finding is about it, or it is the highest of a metric that people look for */
} Exhibit;

/* An array of Exhibit: the findings' peaks, and then for each metric and phase that of the rank where it is highest.
 * A peak without owners is none. `left_out` is optional, and gets the number of those that were too many. */
GArray *exhibits_of(const Results *results, int *left_out);
/* "host.heap in train, rank 0" */
char *exhibit_name(const Exhibit *exhibit, bool is_emulated);

#endif
