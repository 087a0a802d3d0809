/* The ledger at one moment: who held a metric when it stood highest in a phase. A rank's are in its RankLedger. */
#ifndef MEMCURVE_LEDGER_PEAKS_H
#define MEMCURVE_LEDGER_PEAKS_H

#include "model/policy.h"
#include "model/rank.h"

typedef struct {
    Stack *stack;
    double bytes;
} StackBytes;

/* What one line holds for one purpose in one process. Strings are interned, and bytes are whole. */
typedef struct {
    const char *site;
    const char *package; /* the installed one that the line calls, or that it is in; or NULL */
    const char *process; /* NULL for the rank's main one */
    Purpose purpose;     /* never PURPOSE_UNKNOWN */
    double bytes;
    /* At least one, the largest first. They add up to at most `bytes`: slight ones are left out, and past the first
     * DETAILED_RANKS ranks all but the largest. */
    StackBytes *stacks;
    int stack_count;
} PeakOwner;

/* Of these the ledger keeps all that a chart can show, and of the others what a finding needs. */
enum { DETAILED_RANKS = 64 };

typedef struct {
    const char *name; /* the metric's; interned */
    Metric metric;
    const char *phase; /* interned, or NULL */
    double at[AXIS_COUNT];
    double bytes, rest;    /* the owners and the rest add up to `bytes` exactly */
    double highest_before; /* that the metric stood in any earlier step; NaN if there was none */
    PeakOwner *owners;     /* the largest first; there may be none */
    int owner_count;
} Peak;

/* An array of Peak that owns them: inner metrics before outer ones, and each metric's in the order of time. */
GArray *peaks_make(const RankCurves *rank, const GArray *packages, const Policy *policy);

static inline const Peak *peak_at(const GArray *peaks, guint index) {
    return index < peaks->len ? &g_array_index(peaks, Peak, index) : NULL;
}

/* The highest of a metric's peaks, or NULL. `name` is interned. */
const Peak *peaks_highest(const GArray *peaks, const char *name);
/* Its peak in the phase of this name, or NULL. */
const Peak *peaks_in_phase(const GArray *peaks, const char *name, const char *phase);
/* Of all metrics of that memory, the peak in this phase whose owners have most bytes. Where the phase has none, any
 * other phase will do. NULL if there is none at all. */
const Peak *peaks_most_telling(const GArray *peaks, Resource resource, const char *phase);

static inline double peak_explained(const Peak *peak) {
    return peak->bytes - peak->rest;
}

double peak_held_for(const Peak *peak, Purpose purpose);
/* Whether the peak shows what the rank held as it died. */
bool peak_is_at(const Peak *peak, const Death *death);

#endif
