/* The watchers of one job meet in its run folder when it ends, so that one reports for all and all exit alike.
 * They have to wait: a launcher kills the other ranks as soon as one exits with a status that is not 0. */
#ifndef MEMCURVE_MEETING_H
#define MEMCURVE_MEETING_H

#include "launch/watcher.h"

typedef struct {
    const char *folder;
    const Identity *identity;
    const Outcome *outcome;
    double rank_wait_s; /* for ranks that have not ended; 0 to wait while they are busy */
} Meeting;

/* True for the one watcher that is to report, and then call meeting_announce(). The others get their exit status. */
bool meeting_attend(const Meeting *meeting, int *status);
void meeting_announce(const Meeting *meeting, int status);

#endif
