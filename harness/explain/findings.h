/* A finding is one cause, with all the owners and metrics that it moves on all ranks. It is a row of findings.csv.
 * Findings are made from a decision, and change nothing in it. */
#ifndef MEMCURVE_FINDINGS_H
#define MEMCURVE_FINDINGS_H

#include "explain/blame.h"
#include "explain/holdings.h"

typedef enum {
    TOPIC_DEATH,    /* for lack of memory, which growth did not bring about */
    TOPIC_LEVEL,    /* a peak or a skew over its limit */
    TOPIC_GROWTH,   /* which may be in doubt */
    TOPIC_UNJUDGED, /* too short, too coarse, or without the unit that its limit has */
} Topic;

typedef enum {
    FATE_NONE,
    FATE_AT_LIMIT, /* the recording has no end, and breaks off at the limit */
    FATE_ENDED_JOB,
} Fate;

/* An owner with its verdict, a limit on a level that is broken, or a death. */
typedef struct {
    const Ruling *ruling;
    const Owner *owner; /* a blank one where the topic is not growth */
    Topic topic;
    Verdict verdict;
    Reason reason;
    Fate fate;
} Part;

/* The figures are those of one rank, which speaks for the others: the one that died, the highest, or a typical one. */
typedef struct {
    Part lead; /* the metric that shows the cause best */
    Verdict verdict;
    Fate fate;
    const char *metric;      /* the lead's name; "deviceN.used" where the ranks have different N */
    GArray *ranks;           /* int, rising */
    GPtrArray *rulings;      /* all that it moves, on all ranks */
    GArray *effects;         /* Part: one for each further metric */
    double slowest, fastest; /* over the ranks, per the lead's `per` */
    const Ruling *limited;   /* the one of its rulings whose forecast counts: as a rule, the lead's */
    const Owner *lines;      /* the owner whose origins are shown */
    Part held;               /* the part whose holder is shown; it has no owner where there is none */
    const char *targets;     /* what growing descriptors point to, or NULL. Interned. */
    Holdings holdings;       /* at the peak or the death that it is about; else empty */
    Blame blame;
    bool is_emulated; /* its devices are */
} Finding;

/* Appends the decision's findings, which point into it. */
void findings_explain(const Decision *decision, bool is_emulated, GPtrArray *findings);
/* What ended the job comes first, then the worst verdict, and then what runs out first. */
void findings_sort(GPtrArray *findings);
void finding_free(Finding *finding);

static inline bool part_is_about_level(const Part *part) {
    return part->topic == TOPIC_LEVEL || part->topic == TOPIC_DEATH;
}

/* Whether it is about memory on another rank's device. */
static inline bool part_is_stray(const Part *part) {
    return part->topic == TOPIC_LEVEL && part->ruling->is_stray && part->ruling->exceeded[LIMIT_SKEW];
}

/* Per its ruling's `per`. */
static inline double part_rate(const Part *part) {
    return part->owner->rate * part->ruling->account->pace[part->ruling->per];
}

static inline const Origin *finding_origin(const Finding *finding) {
    return finding->lines->origin_count ? finding->lines->origins : NULL;
}

static inline const Holder *finding_holder(const Finding *finding) {
    return finding->held.owner ? finding->held.owner->holder : NULL;
}

/* Whether no Python object that the job's variables lead to holds it. */
static inline bool finding_is_native(const Finding *finding) {
    return finding->lead.owner->unheld && !finding_holder(finding);
}

/* Whether it says that nothing was watched for long enough. */
static inline bool finding_is_whole_job(const Finding *finding) {
    return finding->lead.reason == REASON_TOO_SHORT && finding->lead.topic == TOPIC_UNJUDGED && finding->effects->len &&
           !finding->lead.ruling->curve->ledger->is_log;
}

Kind finding_kind(const Finding *finding);
/* Blank where it is not about growth. */
const OwnerProcess *finding_process(const Finding *finding);
/* These may be NULL. The first is what the job told of the death that this finding brought about. */
const Death *finding_death(const Finding *finding);
const char *finding_phase(const Finding *finding);
/* The line that allocates most of the growth, or that holds most at the peak. */
const char *finding_site(const Finding *finding);
/* That line's part of the peak. */
const Holding *finding_holding(const Finding *finding);

#endif
