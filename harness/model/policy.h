/* What the user asked to have enforced. */
#ifndef MEMCURVE_POLICY_H
#define MEMCURVE_POLICY_H

#include "base/error.h"
#include "model/peak.h"

typedef enum { LIMIT_GROWTH, LIMIT_PEAK, LIMIT_SKEW, LIMIT_CAPACITY, LIMIT_KINDS } LimitKind;

typedef struct {
    LimitKind kind;
    const char *metric; /* a name or a pattern with * and ?; NULL for every gated metric of bytes */
    double value;
    Axis per;         /* growth only */
    const char *text; /* as it was written, to be parsed again from run.json */
} Limit;

typedef struct {
    const char *pattern; /* found anywhere in a frame of the stack; may hold * and ? */
    double max_bytes;
    const char *reason;
} Suppression;

typedef enum {
    STORE_CACHE, /* of something for each input shape */
    STORE_MODEL, /* that gains a part with each round of its training */
    STORE_RING,  /* a framework's record of its latest events; a run takes it among its suppressions */
} StoreKind;

/* What a library keeps by design: a row of library-bounds.csv. Strings are interned. */
typedef struct {
    const char *name; /* "oneDNN's primitive cache" */
    StoreKind kind;
    GStrv frames;        /* a stack is the store's if a frame of a library holds one of these */
    GStrv holders;       /* and a Python container is, if its path holds one of these */
    const char *package; /* of a model's class */
    bool on_device;      /* it takes device memory too */
    const char *bound;   /* "1,024 primitives"; may be empty */
    double usual_bytes;  /* when it is full; NaN if that is not known */
    double max_bytes;    /* more than this is no longer the store; NaN if it can take all the memory that there is */
    const char *setting; /* that makes it smaller; may be empty */
} LibraryStore;

/* What the memory is for that is allocated under some functions: a row of roles.csv. */
typedef struct {
    Purpose purpose;
    const char *file;      /* a part of the path of a Python file or a native library; interned */
    GStrv functions;       /* patterns with * and ? */
    bool covers_callbacks; /* it holds for the user's code too, where they call that */
} PurposeRule;

typedef enum { WARM_UP_FOUND, WARM_UP_STEPS, WARM_UP_PERCENT, WARM_UP_SECONDS } WarmUpKind;

typedef struct {
    GArray *limits;         /* Limit */
    GArray *suppressions;   /* Suppression */
    const GArray *stores;   /* LibraryStore; borrowed, and may be NULL */
    const GArray *purposes; /* PurposeRule; likewise */
    WarmUpKind warm_up_kind;
    double warm_up;
    const char *warm_up_text;
    bool explain; /* keep a record of the rules that are tried */
} Policy;

void policy_init(Policy *policy);
void policy_clear(Policy *policy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Policy, policy_clear)

/* "max-growth", "max-peak", "max-skew" or "capacity" */
const char *limit_option(LimitKind kind);
/* "step", "epoch" or "s" */
const char *axis_name(Axis axis);

/* [METRIC=]SIZE, and for growth [METRIC=]SIZE/UNIT */
bool policy_add_limit(Policy *policy, LimitKind kind, const char *text, GError **error);
/* N, N% or Ns */
bool policy_set_warm_up(Policy *policy, const char *text, GError **error);
/* Adds all of `later`, which then takes precedence. */
void policy_extend(Policy *policy, const Policy *later);

bool limit_covers(const Limit *limit, const char *name, Metric metric);
/* A name beats a pattern, which beats a limit for all; of equals the later one wins. NULL if none applies. */
const Limit *policy_limit(const Policy *policy, LimitKind kind, const char *name, Metric metric);

#endif
