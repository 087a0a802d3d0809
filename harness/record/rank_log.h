/* Writes one rank's curves: a set of rows at each mark, and by the clock where marks are absent or far apart. */
#ifndef MEMCURVE_RANK_LOG_H
#define MEMCURVE_RANK_LOG_H

#include "record/devices.h"
#include "record/event_log.h"
#include "record/milestones.h"
#include "record/peak_log.h"
#include "record/process_log.h"
#include "record/totals.h"

typedef struct {
    int rank; /* NO_RANK: the launcher's processes */
    Appender *curves;
    SiteLog *sites;        /* NULL for the launcher */
    PeakLog *peaks;        /* likewise */
    EventLog *events;      /* likewise */
    ProcessLog *processes; /* likewise */
    Milestones *milestones;
    GPtrArray *members; /* Process: filled in before each update */
    Totals totals, totals_before;
    gint64 totals_ns; /* when the taking of `totals` ended */
    DeviceUse devices[GPU_MAX];
    int64_t objects; /* in Ray's store; negative without one */

    guint32 marker_claim;
    double step, epoch;        /* of the last mark */
    double latest[ROLE_COUNT]; /* at the last step, if there are steps */
    double work_begun_s, last_rows_s;
    double last_step_s, longest_step_s;
    unsigned jobs_phases; /* PhaseKind flags: the names that last stood for a phase of the job's own */
    GHashTable *written;  /* each metric's largest and last value on disk */
    bool is_flushed;      /* whole, at the last try */
} RankLog;

RankLog *rank_log_new(const char *folder, int rank);
/* For Ray's own processes. Like the launcher's, their rows are kept and not judged: in curves/daemons-WATCHER.csv. */
RankLog *rank_log_new_for_daemons(const char *folder, int watcher);
void rank_log_free(RankLog *log);
/* What looked like a rank has turned out to start the ranks. Its rows move to curves/launcher-WATCHER.csv. */
void rank_log_become_launcher(RankLog *log, const char *folder, int watcher);
void rank_log_update(RankLog *log, gint64 start_ns, double now_s, GPtrArray *notices);
/* Writes the files that grow by rows. Returns the first failure, or NULL. */
const GError *rank_log_flush(RankLog *log);

#endif
