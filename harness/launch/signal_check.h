/* Tells a signal that was sent to memcurve alone, and has to be passed on, from one that the job has had too.
 *
 * The sender does not say which it is. A terminal, `timeout` and mpirun signal a process group; systemd signals a
 * cgroup; Slurm signals either all of a step's processes or only its tasks, as its administrator chooses. So a small
 * process stands beside the job, in its group, and is asked whether it got the same signal from the same sender. */
#ifndef MEMCURVE_SIGNAL_CHECK_H
#define MEMCURVE_SIGNAL_CHECK_H

#include <signal.h>
#include <stdbool.h>

typedef struct {
    pid_t pid; /* 0 if there is none */
    int socket;
    pid_t group; /* the job's */
} SignalCheck;

/* Where no process can be started, only a terminal's signals are known to have reached the job. */
SignalCheck signal_check_start(void);
/* Keeps it in the process group of `job`, which may have made one of its own. */
void signal_check_follow(SignalCheck *signal_check, pid_t job);
/* Takes up to a quarter of a second where the answer is no. */
bool signal_check_has_had(SignalCheck *signal_check, const siginfo_t *signal);
/* `is_reaped` if waitpid() has returned it. */
void signal_check_end(SignalCheck *signal_check, bool is_reaped);

#endif
