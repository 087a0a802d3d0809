/* mpirun fails a job in which a rank has called MPI_Init and exits without MPI_Finalize, whatever the rank's status.
 * A rank that --duration ends has had no chance to. So its watcher signs it off, through the rank's own PMIx library.
 */
#ifndef MEMCURVE_MPI_EXIT_H
#define MEMCURVE_MPI_EXIT_H

#include "record/recorder.h"

/* Starts as {0}. */
typedef struct {
    const char *library; /* interned; NULL while the rank has not signed on */
    double next_look_s;
    bool has_seen_steps;
} MpiExit;

/* Finds out whether the rank has signed on, which cannot be seen once it has gone. `is_last` just before it is ended.
 */
void mpi_exit_look(MpiExit *call, const Recorder *recorder, bool is_last);
/* After the rank has gone. Leaves a notice if that cannot be done. */
void mpi_exit_sign_off(const MpiExit *call, GPtrArray *notices);

#endif
