/* Follows a job from its start to its end: records it, passes signals on, and stops it when asked to. */
#ifndef MEMCURVE_WATCHER_H
#define MEMCURVE_WATCHER_H

#include <signal.h>

#include "launch/duration.h"
#include "launch/reviews.h"

typedef struct {
    char *const *command; /* or else `pid`, which is then only looked at, and never signalled */
    pid_t pid;
    bool is_scenario, use_agent, use_cupti, has_ticker;
    Reviewer *reviewer;
    bool fails_fast;
    double timeout_s; /* 0 for none */
    Duration duration;
} WatchPlan;

typedef enum { ENDING_FINISHED, ENDING_FAILED, ENDING_INTERRUPTED } Ending;

typedef struct {
    Ending ending;
    double seconds;
    sigset_t handled;      /* these stay blocked, so that the reports can still be written */
    GHashTable *unwritten; /* see recorder_unwritten(); the caller's to free */
} Outcome;

bool watcher_run(const WatchPlan *plan, const Identity *identity, Folder *folder, Outcome *outcome, GError **error);

#endif
