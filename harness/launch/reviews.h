/* Judges the recording so far, now and then, while the job runs. That keeps the reports on disk current, in case
 * memcurve is killed with the job; tells the user of a finding once it is sure; and serves --fail-fast.
 *
 * Each review is a child process, so the recording never waits for it and its memory is given back. */
#ifndef MEMCURVE_REVIEWS_H
#define MEMCURVE_REVIEWS_H

#include <sys/resource.h>

#include "record/recorder.h"

typedef enum { OUTLOOK_HEALTHY, OUTLOOK_GROWING, OUTLOOK_OVER_CEILING } Outlook;

/* How much a failing finding can be believed. */
typedef enum {
    ALARM_CERTAIN,  /* nothing that the job does later can undo it */
    ALARM_IN_STEPS, /* growth from step to step, which may still be a buffer that fills */
    ALARM_BY_CLOCK, /* growth without steps, which may also be data that is being loaded */
} AlarmKind;

/* What a review hands back, from its child process. */
typedef struct Review Review;
void review_set_outlook(Review *review, Outlook outlook);
/* `key` is the same for one cause in every review. `lasted_s` is how long the growth has gone on. */
void review_add_alarm(Review *review, AlarmKind kind, const char *key, double lasted_s, const char *text);
/* Call this before changing any file. False if the review has been overtaken by the run's last report. */
bool review_may_write(Review *review);

typedef void Reviewer(const char *folder, Review *review);

typedef struct {
    Reviewer *reviewer;
    bool is_eager; /* --fail-fast: it reviews often, whatever that costs */
    pid_t pid;     /* of the review under way, or 0 */
    int answer;    /* the file that it writes to */
    double next_s, last_s, spent_s;
    int64_t needed_bytes; /* by the last review */
    double room_bytes;    /* the most memory that has been free since then */
    bool has_seen_steps;
    double levels[ROLE_COUNT]; /* of all ranks together, at the last review */
    GHashTable *sightings;     /* from an alarm's key to the number of reviews in a row that have had it */
    GHashTable *told;
    int failing_reviews;
    bool is_over_ceiling;
} Reviews;

void reviews_init(Reviews *reviews, Reviewer *reviewer, bool is_eager);
/* After each look at the job. Starts a review if one is due. */
void reviews_update(Reviews *reviews, Recorder *recorder);
/* Once wait4() has returned its process. */
void reviews_take_answer(Reviews *reviews, const struct rusage *usage);
bool reviews_sees_failure(const Reviews *reviews, double now_s);
/* Ends a review that is under way. */
void reviews_clear(Reviews *reviews);

#endif
