/* The lines and holders whose bytes differ most between two runs. */
#ifndef MEMCURVE_SUSPECTS_H
#define MEMCURVE_SUSPECTS_H

#include "ledger/ledger.h"

typedef struct {
    const char *holder; /* its path; NULL for a line that allocates */
    const char *site;   /* that line, or the one that adds to the holder; may be NULL */
    Metric metric;
    double base, value;
} Suspect;

/* Suspects that hold more in the new run: holders and then lines, each by how much more. */
GArray *suspects_between(const CurveSummary *base, const CurveSummary *new);

#endif
