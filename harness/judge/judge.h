/* Curves in, verdicts out. The judge does no I/O and never learns what the job was.
 *
 * Ranks are handed in one at a time and need not be kept, so memory stays small for any number of them. */
#ifndef MEMCURVE_JUDGE_H
#define MEMCURVE_JUDGE_H

#include "judge/policy.h"
#include "judge/trend.h"

enum { SKETCH_POINTS = 320 };

/* A stretch of a curve, for charts. `high` covers the peaks between its marks too. */
typedef struct {
    float x, mean, low, high;
    guint16 phases; /* as in Point */
} SketchPoint;

typedef struct {
    double at[AXIS_COUNT], bytes;
} SiteReading;

/* The live bytes from one stack. A reading holds until the next. */
typedef struct {
    const char *metric, *site;
    const char *library; /* below the site, that the block was taken in; or NULL */
    char *stack;         /* frames, innermost first, joined by " < " */
    GArray *readings;    /* SiteReading */
} SiteCurve;

typedef struct {
    int rank;
    const char *source; /* the log that it came from; NULL for a run folder */
    const char *host;
    int device;        /* its own; -1 if not known */
    GPtrArray *curves; /* Curve */
    GPtrArray *sites;  /* SiteCurve */
} RankCurves;

RankCurves *rank_curves_new(int rank);
void rank_curves_free(RankCurves *rank);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RankCurves, rank_curves_free)
SiteCurve *rank_curves_add_site(RankCurves *rank, const char *metric, const char *site, const char *stack);

typedef enum { VERDICT_PASS, VERDICT_WARN, VERDICT_INCONCLUSIVE, VERDICT_FAIL } Verdict;

typedef enum {
    KIND_NONE,
    KIND_HEAP,
    KIND_MAPPINGS,
    KIND_RETENTION,
    KIND_RESIDENT,
    KIND_COPY_ON_WRITE,
    KIND_SHARED,
    KIND_PINNED,
    KIND_TENSORS,
    KIND_DEVICE_CACHE,
    KIND_OUTSIDE_FRAMEWORK,
    KIND_DEVICE,
    KIND_DESCRIPTORS,
    KIND_THREADS,
    KIND_PROCESSES,
    KIND_COUNT
} Kind;

typedef enum {
    DOUBT_NONE,
    DOUBT_TOO_SHORT,
    DOUBT_UNDECIDED, /* see Evidence */
    DOUBT_STRADDLES, /* the interval holds the limit */
    DOUBT_NO_UNIT,   /* the limit is per step or epoch, and there are none */
    DOUBT_ALONE,     /* weak evidence, on one rank among many */
    DOUBT_SLIGHT,    /* real, but under the default rate */
} Doubt;

typedef struct {
    double expected, earliest, latest; /* NaN for no forecast; `latest` may be infinite */
    double capacity, held;             /* by all who share it, at the run's end */
} Forecast;

/* All that is known of one metric of one rank. */
typedef struct {
    int rank, own_device;
    const char *source, *host, *name;
    Metric metric;
    bool is_total; /* see Curve */

    /* Measured. Positions and rates in `trend` are on `axis`. */
    Axis axis;
    Trend trend;
    double pace[AXIS_COUNT];   /* units of `axis` to one step, epoch or second; NaN if unknown */
    double end_at[AXIS_COUNT]; /* where the trend ends */
    double peak, crest;        /* over the whole curve; and what the recent peaks have risen to */
    double capacity;
    double excused_rate; /* taken out for suppressed sites */
    double still_needed; /* on `axis`, for a verdict */
    const char *growth_phase, *peak_phase, *level_phase;
    PhaseSummary *phases;
    int phase_count;
    SketchPoint *sketch;
    int sketch_count;

    /* Judged. Rates from here on are per `per`. */
    Verdict verdict;
    Doubt doubt;
    Kind kind;
    bool growing;
    bool is_effect; /* the growth of another metric explains this one's */
    Axis per;
    double rate, rate_low, rate_high;
    double limits[LIMIT_CAPACITY]; /* NaN for none */
    bool exceeded[LIMIT_CAPACITY];
    double skew;
    bool is_stray; /* the skew is memory on another rank's device */
    Forecast forecast;
} Finding;

/* The growth of all stacks that share a line. */
typedef struct {
    const Finding *finding;
    const char *site, *library;
    char *stack; /* the fastest-growing of them */
    double rate; /* on the finding's axis */
    double share;
    const char *excuse; /* a suppression's reason, or NULL */
} SiteFinding;

typedef struct {
    GPtrArray *findings; /* Finding, by source and rank, then causes before effects */
    GPtrArray *sites;    /* SiteFinding, causes before effects, then fastest first */
    GPtrArray *notices;  /* sentences */
    Verdict verdict;
} Judgement;

Judgement *judgement_new(void);
void judgement_free(Judgement *judgement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Judgement, judgement_free)

void judge_measure_rank(Judgement *judgement, const RankCurves *rank, const Policy *policy);
/* After the last rank. */
void judge_conclude(Judgement *judgement, const Policy *policy);

const char *verdict_name(Verdict verdict);
/* A position on the finding's axis, in its unit `per`. */
double finding_position(const Finding *finding, double x);
/* The phase to blame for what is wrong with it, or NULL. */
const char *finding_phase(const Finding *finding);

#endif
