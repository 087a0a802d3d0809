/* All that was measured of one rank, as a run folder or a log hands it to the judge. */
#ifndef MEMCURVE_RANK_H
#define MEMCURVE_RANK_H

#include "model/curve.h"
#include "model/death.h"
#include "model/event.h"
#include "model/holder.h"
#include "model/peak.h"
#include "model/process.h"

/* A reading taken after step N, while no steps were coming, is at step N plus this. Before the first step it is at 0.
 */
#define SITE_BETWEEN_STEPS 0.5

/* For descriptors, threads and processes `bytes` is their number. */
typedef struct {
    double at[AXIS_COUNT], bytes;
} SiteReading;

/* The live bytes from one stack. A reading holds until the next. */
typedef struct {
    const char *metric, *site;
    const char *library; /* below the site, that the block was taken in; or NULL */
    const char *process; /* the name of those that ran it; NULL for the main one */
    Stack *stack;
    GArray *readings; /* SiteReading */
} SiteCurve;

typedef struct {
    int rank;
    const char *source; /* the log that it came from; NULL for a run folder */
    const char *host;
    int device;           /* its own; -1 if not known */
    GPtrArray *curves;    /* Curve */
    GPtrArray *sites;     /* SiteCurve */
    GPtrArray *processes; /* ProcessCurve */
    GArray *peaks;        /* RecordedPeak */
    GArray *events;       /* Event */
    GPtrArray *holders;   /* Holder: every sighting, in order */
    Death death;
} RankCurves;

RankCurves *rank_curves_new(int rank);
void rank_curves_free(RankCurves *rank);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RankCurves, rank_curves_free)
/* The rank's curve of a metric of the host, or NULL. */
const Curve *rank_curve_of(const RankCurves *rank, Role role);
SiteCurve *rank_curves_add_site(RankCurves *rank, const char *metric, Stack *stack);
ProcessCurve *rank_curves_add_process(RankCurves *rank, bool is_group);

#endif
