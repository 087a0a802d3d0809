/* Which of a recorder's logs a process belongs in: a rank's, the launcher's or that of Ray's daemons. */
#ifndef MEMCURVE_PLACING_H
#define MEMCURVE_PLACING_H

#include "record/recorder.h"

/* Also stores the facts that the process has sent. NULL for one that is left out of the curves. */
RankLog *placing_place(Recorder *recorder, Process *process);
void placing_beware_of_srun(Recorder *recorder, const Process *process);
/* These make what is not there yet. NO_RANK has the root's log. */
RankLog *placing_log(Recorder *recorder, int rank);
json_t *placing_facts(Recorder *recorder, int rank);

#endif
