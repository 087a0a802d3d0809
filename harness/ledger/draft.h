/* An account while it is being made, and the steps that make it. */
#ifndef MEMCURVE_DRAFT_H
#define MEMCURVE_DRAFT_H

#include "base/statistics.h"
#include "ledger/ledger.h"
#include "stretches/stretches.h"

/* The stacks of one line of code that go to the same kind of owner. */
typedef struct {
    Origin origin;
    GPtrArray *stacks; /* SiteCurve */
    const Suppression *suppression;
    const LibraryStore *store;
    bool is_observers;
    bool is_visible; /* its blocks are Python's objects, arrays or tensors, which the search for holders can weigh */
    bool gives_back; /* its bytes come and go */
    bool grows;      /* the detector says so of this line by itself */
    double held;     /* at the end */
    double left;     /* of its rate, that no owner has taken yet */
} CodeLine;

typedef struct {
    const RankCurves *rank;
    const Policy *policy;
    const Curve *curve;
    Piece piece;
    Account *account;
    Series series; /* that the trend is of, with its jumps */
    GArray *lines; /* CodeLine */
} Draft;

/* Where the growth is that an account is about: the window of its rate, or its brief rise. */
static inline double growth_from(const Account *account) {
    const Growth *growth = &account->growth;
    return growth->is_brief ? fmax(account->stretch.from[account->stretch.axis], growth->trend.onset)
                            : growth->trend.rate.from;
}

static inline double growth_to(const Account *account) {
    return account->growth.is_brief ? account->stretch.to[account->stretch.axis] : account->growth.trend.end;
}

/* Steps begin again in each program, so a moment's step counts only within the stretch's time. */
static inline bool moment_is_after(const double at[AXIS_COUNT], const Stretch *stretch, double x) {
    if (stretch->axis == AXIS_TIME)
        return at[AXIS_TIME] > x;
    if (at[AXIS_TIME] < stretch->from[AXIS_TIME])
        return false;
    return at[stretch->axis] > x || at[AXIS_TIME] > stretch->to[AXIS_TIME] + LEAST_PROGRAM_S;
}

/* growth.c. Sets the account's growth, and the draft's series and lines. Returns the part of the track that counts. */
Track growth_measure(Draft *draft);
Noise growth_noise(const Draft *draft, GString *trace);
/* The slope of a part of the account's total, such as a line's bytes, measured just as the total's rate was. */
Line growth_of_part(const Account *account, const Series *part);

/* describe.c */
void describe_stretch(const Draft *draft, const Track *judged);
Sketch describe_sketch(const Curve *curve, const Track *track, Axis axis, size_t most_points);
Sketch describe_overview(const Curve *curve, size_t most_points);

/* lines.c. An array of CodeLine, of those that move between these positions. */
GArray *lines_gather(const Draft *draft, double from, double to);
/* Takes out of the total each jump that is the only move of some line. */
void lines_remove_jumps(const Draft *draft, const GArray *lines, Series *total, GString *trace);
/* Marks the lines that grow by themselves, and returns the trend of those that are the job's. */
Trend lines_detect(const Draft *draft, GArray *lines, const Series *total);
/* Gives the draft's lines their rates, sorts them by those, and lists them in the account. */
void lines_measure(Draft *draft);
/* `stacks` are SiteCurves. */
double stacks_held_at(const Draft *draft, const GPtrArray *stacks, double x);
double line_gain(const Draft *draft, const CodeLine *line, double from, double to);
/* Adds a line's part to a list of Origin, in which each site stands once. */
void origins_add(GArray *origins, const CodeLine *line, double rate);
void origins_sort(GArray *origins);

static inline CodeLine *line_at(const GArray *lines, guint index) {
    return lines && index < lines->len ? &g_array_index(lines, CodeLine, index) : NULL;
}

/* sources.c. Whose a stack is, by its frames. Sets the line's suppression, store, is_observers and is_visible. */
void sources_classify(const Policy *policy, const Stack *stack, Role role, CodeLine *line);
/* Whether the container is a part of what a library keeps by design. */
bool sources_own_holder(const Policy *policy, const Holder *holder);

/* purposes.c. It remembers frames, so it must not outlive the stacks that it is asked about. */
typedef struct Purposes Purposes;
Purposes *purposes_new(const Policy *policy);
void purposes_free(Purposes *purposes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Purposes, purposes_free)
/* Never PURPOSE_UNKNOWN. */
Purpose purposes_find(Purposes *purposes, const Stack *stack);

/* An owner that may take more yet. */
typedef struct {
    Owner owner;
    GArray *origins; /* Origin */
    double error;    /* how much more than its rate it may really have */
} Share;

/* An account's growth while it is being divided. */
typedef struct {
    const Draft *draft;
    GPtrArray *shares;       /* Share */
    double left;             /* of the account's rate */
    double allowance;        /* so much may be in a bounded holder's items, unseen by its own count */
    const GArray *processes; /* from processes_gather() */
} Division;

/* owners.c. `drafts` (Draft) are all the rank's. Those of inner metrics have their owners already. */
void owners_find(const Draft *draft, const GArray *drafts);
Share *division_add(Division *division, Owner owner);
/* Gives `share` so much of what is left, and of `line` unless that is NULL. */
void division_take(Division *division, Share *share, CodeLine *line, double rate);
double division_error(const Division *division);
/* Whether so much growth would be more than noise, had it been all. */
bool division_matters(const Division *division, double rate);

/* layers.c. What other metrics know of this one's growth. */
void layers_take_inner(Division *division, const GArray *drafts);
void layers_take_blocks(Division *division);
void layers_take_slack(Division *division, const GArray *drafts);
Owner layers_rest(const Account *account);

/* processes.c. The trend of the processes that grow by themselves, unless the total's rules that out. */
Trend processes_detect(const Draft *draft, const Trend *total, GString *trace);
/* What the processes held that ended soon after this time. Infinite where that is not known. */
double processes_leaving(const Draft *draft, double from_s);
/* Arenas, descriptors and threads come one at a time. A crowd in which each takes one more looks like a staircase, so
 * the sum has a floor and a wander for each process that lasts. Returns how many that is. */
int processes_floors(const Draft *draft, double from, double to);
/* What the processes of each name gain within the account's growth. */
GArray *processes_gather(const Draft *draft);
/* Of `rate`, gives what grows in other processes than the line `first` does to owners of their own, and returns how
 * much that is. Without a line, the fastest processes keep theirs. */
double processes_split(Division *division, const CodeLine *first, double rate);
/* Sets the `process` of an owner that has its rate, holder and origins. */
void processes_describe(const Division *division, Owner *owner);

/* holders.c. What a Python container says of itself, on the account's axis. */
typedef struct {
    const Holder *holder;
    double rate, items_rate, held;
    double left;           /* of the rate, that no account has taken yet */
    double full, stops_at; /* NaN without a bound */
} Claim;

/* An array of Claim, fastest first. */
GArray *holders_claims(const Draft *draft);
void holders_take_bounded(Division *division, const GArray *claims);
/* What the holders without a bound are seen to keep. */
double holders_proven(const Division *division, const GArray *claims);
/* Divides `rate`, which no bound excuses, among the holders and the rest. */
void holders_take_rest(Division *division, const GArray *claims, double rate);

#endif
