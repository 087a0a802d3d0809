/* The ledger: who holds what. For each stretch of each curve it has one account, with the curve's trend and the owners
 * among which its growth is divided. It does no I/O, gives no verdict, and never learns what the job was.
 *
 * Ranks are handed in one at a time and need not be kept, so memory stays small for any number of them. Nothing in a
 * ledger changes once it has been made. */
#ifndef MEMCURVE_LEDGER_H
#define MEMCURVE_LEDGER_H

#include "detect/trend.h"
#include "ledger/peaks.h"
#include "model/package.h"
#include "model/phase.h"
#include "model/policy.h"
#include "model/rank.h"
#include "model/stretch.h"

typedef struct Account Account;
typedef struct RankLedger RankLedger;

/* What sort of memory an owner has. */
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
    KIND_POOL,           /* a host library's own pool, by its own count */
    KIND_OUTSIDE_MALLOC, /* resident memory that malloc neither uses nor holds free */
    KIND_SHAPE_CACHE,
    KIND_BOUNDED,
    KIND_OBJECT_STORE,
    KIND_COUNT
} Kind;

/* The bytes of a line are estimated from samples, and may be off by this share. */
static const double SAMPLING_ERROR = 0.35;

/* A bound is the only thing that excuses growth. */
typedef enum {
    BOUND_NONE,
    BOUND_CONTAINER,   /* the holder takes only so many items */
    BOUND_BLOCK,       /* pages are being touched in blocks that malloc has handed out already */
    BOUND_LIBRARY,     /* the owner's store has one */
    BOUND_SUPPRESSION, /* the user vouches for it */
    BOUND_OBSERVER,    /* it is memcurve's own memory */
} BoundKind;

typedef struct {
    BoundKind kind;
    double full;     /* what the owner holds at its bound; NaN if that is not known */
    double room;     /* what it has yet to gain in this account; NaN likewise */
    double stops_at; /* for a container, where it is full */
} Bound;

/* A line that allocates a part of an account's growth. */
typedef struct {
    const char *site, *library;
    Stack *stack;        /* the fastest-growing of the line's */
    double rate, share;  /* the share is of its owner's rate, or among an account's lines of all that is not excused */
    const char *excuse;  /* a suppression's reason, or NULL */
    bool is_visible;     /* its blocks are of a kind that the search for holders can weigh */
    const char *process; /* as in SiteCurve */
} Origin;

enum { OWNER_MAX_ORIGINS = 8 };

/* The processes that have an owner's growth. */
typedef struct {
    const char *name;    /* NULL for the rank's main one, or where that is not known */
    int count;           /* of that name, that are seen to grow by themselves */
    bool has_own_marks;  /* so that the rank's phases say nothing of it */
    const char *phase;   /* of its own, or NULL */
    double steps;        /* of its own, to one unit of the stretch's axis; or 0 */
    const char *mapping; /* the kind that grows, where only that can be seen; or NULL */
} OwnerProcess;

/* One part of an account's growth. One that has no inner account, holder, store or bound is the rest. */
typedef struct {
    Kind kind;
    double rate, held;    /* `held` is NaN where it is not known */
    const Account *inner; /* the metric that counts these bytes too, and says whose they are; or NULL */
    bool is_slack;        /* no live block takes this memory: an allocator keeps it, or it was never touched */
    Origin origins[OWNER_MAX_ORIGINS]; /* fastest first */
    int origin_count;
    const Holder *holder;           /* or NULL */
    double holder_rate, items_rate; /* by the holder's own count; the second is 0 if it does not grow by items */
    const Holder *unheld;           /* the sighting that no Python object holds it, or NULL */
    const LibraryStore *store;      /* or NULL */
    Bound bound;
    OwnerProcess process;
} Owner;

/* Whether the owner's growth is left out of the curve's rate, so that no limit applies to it. */
static inline bool owner_is_excused(const Owner *owner) {
    return owner->bound.kind == BOUND_SUPPRESSION || owner->bound.kind == BOUND_OBSERVER;
}

/* The share of their growth that two owners allocate on the same lines, and whether that is enough for one cause. */
double owners_overlap(const Owner *a, const Owner *b);
bool owners_share_lines(const Owner *a, const Owner *b);

/* What the exact total does in a stretch. Positions and rates are on the stretch's axis. */
typedef struct {
    Trend trend;
    double gain;       /* from where the growth began to its end; or of a rise that is too brief to judge */
    bool is_brief;     /* `gain` came too late, or in too short a stretch, to tell whether it goes on */
    double idle_share; /* of the stretch, in which the job did nothing after this growth */
    double shortfall;  /* how much longer a stretch that is too short has to be */
} Growth;

/* What the growth means for the memory that is left. */
typedef struct {
    double crest;        /* what the recent peaks have risen to, at the trend's end */
    double height;       /* of that above the line of the curve */
    double wait;         /* the longest between two such peaks */
    double surge;        /* how far the curve leaps above its line, as a share of all that it has gained */
    double acceleration; /* of the rate, per unit of the axis */
} Crests;

/* A gradual rise that came to an end while the job went on. */
typedef struct {
    double gain; /* 0 for none */
    double from, to;
    const char *site; /* that took most of it */
} EndedRise;

enum { SKETCH_POINTS = 320 };

/* A part of a curve, for charts alone. `high` covers the peaks between its marks too. */
typedef struct {
    float x, mean, low, high;
    guint16 phases; /* as in Point */
} SketchPoint;

typedef struct {
    SketchPoint *points;
    int count;
} Sketch;

/* One metric of one rank, over the whole job. */
typedef struct {
    const RankLedger *ledger;
    int rank, own_device;
    const char *source; /* the log, or the run folder where there are several; or NULL */
    const char *name;
    Metric metric;
    bool is_total, is_maximum, capacity_is_own; /* these, and the next four, are as in Curve */
    double capacity, resolution, peak;
    const char *capacity_name, *peak_phase;
    PhaseSummary *phases;
    int phase_count;
    Sketch overview;   /* against time in seconds; may be empty */
    Account *accounts; /* one for each stretch, in order */
    int account_count;
} CurveSummary;

struct Account {
    const CurveSummary *curve;
    Stretch stretch;
    Growth growth;
    double pace[AXIS_COUNT];   /* units of the stretch's axis to one step, epoch or second; NaN if unknown */
    double end_at[AXIS_COUNT]; /* where the trend ends */
    double large_gain;         /* the least that is large beside what this metric and the job held before */
    double held_before;        /* by the job, of this kind of memory, when the stretch began */
    Crests crests;
    const char *growth_phase, *level_phase;
    Owner *owners; /* at least one; their rates add up to account_rate() */
    int owner_count;
    Origin *lines; /* all that grow, fastest first */
    int line_count;
    const char *targets; /* what growing descriptors point to, or NULL. Interned. */
    EndedRise ended_rise;
    Sketch sketch;
    GString *trace; /* how all this was found; NULL unless the policy asks for it */
};

struct RankLedger {
    int rank;
    const char *source, *host; /* the first as in CurveSummary; ranks of different sources have nothing in common */
    bool is_log;               /* of another tool, whose clock and steps may mean anything */
    CurveSummary *curves;      /* inner metrics before outer ones */
    int curve_count;
    GArray *peaks;       /* Peak */
    GPtrArray *holders;  /* Holder: every sighting */
    GArray *packages;    /* Package */
    double mapped_files; /* the most that was resident of files other than imported code */
    Death death;
};

/* `source` is interned, or NULL. The policy's stores must outlive the ledger. */
RankLedger *ledger_make(const RankCurves *rank, const char *source, const Policy *policy);
void ledger_free(RankLedger *ledger);

static inline bool account_is_judged(const Account *account) {
    return account->growth.trend.shape != SHAPE_TOO_SHORT;
}

static inline bool account_grows(const Account *account) {
    return trend_grows(&account->growth.trend);
}

/* The trend's rate; or for a rise that is too brief to have one, its mean. */
double account_rate(const Account *account);

/* The owner's part of what the stretch has gained. */
static inline double owner_gain(const Owner *owner, const Account *account) {
    return account->growth.gain * owner->rate / account_rate(account);
}

/* The same rank's account of another metric, on the same device and in the same stretch; or NULL. */
const Account *account_sibling(const Account *account, Role role);
/* The exact count of what is in use inside this metric, if that was watched for as long; or NULL. */
const Account *account_exact_view(const Account *account);
/* Bytes or a count, as the metric has it. */
ShortText account_amount(const Account *account, double amount);
/* As the `kind` column has it; empty for none. */
const char *kind_name(Kind kind);

#endif
