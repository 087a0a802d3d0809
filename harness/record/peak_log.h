/* Keeps a rank's highest peak of each metric and phase on disk, with the stacks that held it.
 *
 * An agent knows its own process's peaks exactly, and what the other processes held is added from the readings around
 * that moment. Resident memory and a driver's figures are only read now and then, and get the owners of the metrics
 * inside them. */
#ifndef MEMCURVE_PEAK_LOG_H
#define MEMCURVE_PEAK_LOG_H

#include "record/site_log.h"

typedef struct PeakLog PeakLog;

/* Where the rank stands. */
typedef struct {
    GPtrArray *members;
    Process *main, *marker; /* the second may be NULL */
    const char *phase;
    double at[AXIS_COUNT];
    gint64 start_ns;
} RankMoment;

/* The stacks go into `sites`, which has to outlive it. */
PeakLog *peak_log_new(SiteLog *sites);
void peak_log_free(PeakLog *log);
/* Takes the agents' new records. */
void peak_log_update(PeakLog *log, const RankMoment *moment);
/* For each reading that is written. One that `is_now` can be given the present owners. */
void peak_log_note(PeakLog *log, const RankMoment *moment, const char *metric, double value, bool is_now);
/* The highest peak of the metric in any phase, or 0. */
double peak_log_highest(const PeakLog *log, const char *metric);
/* Both come after the stacks have been flushed, since the rows refer to them. The first only begins to write. The
 * second returns why it failed, or NULL. */
void peak_log_rewrite(PeakLog *log);
const GError *peak_log_finish(PeakLog *log);
bool peak_log_is_writing(const PeakLog *log);
/* Frees it, and removes its file. */
void peak_log_withdraw(PeakLog *log);

#endif
