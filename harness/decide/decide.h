/* The verdict. One function sees every owner in every stretch of every rank, and nothing changes a verdict after it.
 * It does no I/O. */
#ifndef MEMCURVE_DECIDE_H
#define MEMCURVE_DECIDE_H

#include "ledger/ledger.h"

typedef enum { VERDICT_PASS, VERDICT_WARN, VERDICT_INCONCLUSIVE, VERDICT_FAIL } Verdict;

/* Why an owner has its verdict. Each reason but the last has one verdict. */
typedef enum {
    /* pass */
    REASON_NONE,
    REASON_EXCUSED,
    REASON_SET_ASIDE, /* too short to judge, and the curve's other stretches were judged */
    /* warn */
    REASON_BOUNDED,
    REASON_SLACK,        /* no live block takes the memory, and no leak pins it */
    REASON_SLIGHT,       /* real, but under the default rate */
    REASON_ALONE,        /* weak evidence, on one rank among many */
    REASON_LAST_STRETCH, /* real, but modest and after healthy training, as when predictions are gathered */
    REASON_CAME_LATE,    /* too short to judge, while other metrics were judged */
    /* inconclusive */
    REASON_TOO_SHORT,
    REASON_UNDECIDED,  /* see Evidence */
    REASON_STRADDLES,  /* the interval holds the limit */
    REASON_NO_UNIT,    /* the limit is per step or epoch, and there are none */
    REASON_BRIEF_RISE, /* large, in a stretch or at the end of one that is too short to judge */
    REASON_THEN_IDLE,  /* it grew while it worked and then sat idle, as a leak does, or a server that loads */
    REASON_ROUNDED,    /* a log's figures are too coarse to show a leak */
    /* fail */
    REASON_LEAK,
    REASON_OVER_LIMIT,
    REASON_DOES_NOT_FIT, /* its bound lies beyond the memory that is left */
    REASON_ENDED_JOB,
    /* An inner metric counts the same bytes, and the verdict is at most that one's. */
    REASON_EFFECT,
    REASON_COUNT
} Reason;

/* How the job's run went. */
typedef enum {
    COURSE_FINISHED,
    COURSE_STOPPED, /* from outside */
    COURSE_FAILED,
    COURSE_RUNNING,
    COURSE_BROKEN_OFF, /* memcurve was killed, as it is with its job when a container runs out of memory */
} Course;

typedef struct {
    Verdict verdict;
    Reason reason;
    bool is_at_limit; /* the recording has no end, and breaks off with this owner at the limit */
} OwnerRuling;

/* Where all that counts against one limit meets it. Positions and rates are per the ruling's `per`. */
typedef struct {
    double expected, earliest, latest; /* NaN for no forecast; `latest` may be infinite */
    double capacity, held;             /* `held` by all who share it, at the stretch's end */
    double rate;                       /* of all their owners that have no bound */
    double bounded;                    /* what the others have yet to gain */
    double waste;                      /* what malloc is expected to lose between the two */
} Forecast;

#define FORECAST_NONE ((Forecast){NAN, NAN, NAN, NAN, NAN, 0, 0, 0})

/* The verdict on one account. The one that is shown for its curve is a row of verdict.csv. */
typedef struct Ruling {
    const CurveSummary *curve;
    const Account *account;
    const struct Ruling *stretches; /* the rulings on all the curve's accounts, this one among them */
    OwnerRuling *owners;            /* one for each of the account's */
    Verdict verdict;
    Reason reason; /* these two are its worst owner's */
    Kind kind;
    bool growing;
    bool is_effect; /* an inner metric counts what its worst owner has */
    const char *growth_phase;
    Axis per;
    double rate, rate_low, rate_high; /* per `per`, without what is excused */
    double still_needed;              /* on the stretch's axis, for a verdict */
    double limits[LIMIT_CAPACITY];    /* NaN for none. Those on peaks and skew stand in the ruling that is shown. */
    bool exceeded[LIMIT_CAPACITY];
    double level, skew;
    bool is_stray;               /* the skew is memory on another rank's device */
    const struct Ruling *lowest; /* that the skew is measured from, or NULL */
    bool ran_out;                /* the rank died for lack of this memory, and not of growth */
    Forecast forecast;
    GString *trace; /* NULL unless the policy asks for it */
} Ruling;

typedef struct {
    Ruling *rulings; /* by rank, then by curve, then by stretch */
    size_t count;
    GPtrArray *shown;         /* Ruling: for each curve, that of its worst stretch */
    GPtrArray *unused_limits; /* the texts of those that name a metric which no rank has, with their options */
    Verdict verdict;          /* the worst, but for `ran_out`: a job that failed has an exit status of its own */
} Decision;

/* `ledgers` (RankLedger) are those of one run or log, by rank. They must outlive the decision. */
Decision *decide(const GPtrArray *ledgers, const Policy *policy, Course course);
void decision_free(Decision *decision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decision, decision_free)

const char *verdict_name(Verdict verdict);
/* A position on the stretch's axis, in the ruling's unit `per`. */
double ruling_position(const Ruling *ruling, double x);
/* The phase to blame for what is wrong with it, or NULL. */
const char *ruling_phase(const Ruling *ruling);

static inline const Trend *ruling_trend(const Ruling *ruling) {
    return &ruling->account->growth.trend;
}

static inline bool reason_is_too_short(Reason reason) {
    return reason == REASON_TOO_SHORT || reason == REASON_CAME_LATE;
}

/* Whether running for `still_needed` longer would settle it. */
static inline bool ruling_needs_more(const Ruling *ruling, Reason reason) {
    bool is_brief = reason_is_too_short(reason) || (reason == REASON_BRIEF_RISE && !account_is_judged(ruling->account));
    return ruling->still_needed > 0 &&
           (is_brief || reason == REASON_ALONE || reason == REASON_UNDECIDED || reason == REASON_STRADDLES);
}

#endif
