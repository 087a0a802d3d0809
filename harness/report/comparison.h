/* What `memcurve compare` reports, for two runs or for each case of two suites. */
#ifndef MEMCURVE_COMPARISON_H
#define MEMCURVE_COMPARISON_H

#include "compare/compare.h"
#include "report/report.h"

typedef struct {
    char *name;          /* the case's; NULL for two plain runs */
    Results *base, *new; /* the first is NULL for a baseline from a file */
    Comparison *comparison;
} Pair;

typedef struct {
    GArray *pairs; /* Pair */
    GPtrArray *notices;
    Verdict verdict;
    bool emulated;
} Pairing;

char *report_comparison(const Pairing *pairing, Format format);
/* comparison.csv, findings.csv, summary.md and report.html */
bool report_write_comparison(const Pairing *pairing, const char *folder, GError **error);

#endif
