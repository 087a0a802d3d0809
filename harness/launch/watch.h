/* All that a watcher knows of its job. Private to launch/. */
#ifndef MEMCURVE_WATCH_H
#define MEMCURVE_WATCH_H

#include "launch/mpi_exit.h"
#include "launch/signal_check.h"
#include "launch/watcher.h"

typedef struct {
    const WatchPlan *plan;
    Recorder *recorder;
    pid_t pid;
    int status; /* as from waitpid */
    bool command_ended, ended;
    double command_ended_s;
    int interruption;       /* a signal that asked us to end */
    int passed_on;          /* the last one that only the command itself has had, through us */
    const char *stopped_by; /* an option of ours */
    double stopped_s;
    double steps, stepped_s; /* while it is being stopped: its steps, and when they last moved */
    bool is_told_twice;
    Countdown countdown;
    bool has_lasted; /* for --duration */
    MpiExit mpi_exit;
    SignalCheck signal_check;
    Reviews reviews;
    int hidden_looks;
} Watch;

#endif
