/* Puts a rank's growing call sites on disk as the job runs. The agent knows thousands, and few ever grow.
 *
 * While steps come, the sites are read as they stood at a step mark, the same point of every step. Before the first
 * step, and whenever the steps have stopped, they are read by the clock. */
#ifndef MEMCURVE_SITE_LOG_H
#define MEMCURVE_SITE_LOG_H

#include "record/tree.h"
#include "store/stacks.h"

/* What has been seen of one process's sites. */
typedef struct SiteTrail SiteTrail;
void site_trail_free(SiteTrail *trail);

/* How the marking process's steps have been coming. */
typedef struct {
    guint32 claim; /* that process's */
    int64_t step, paused_at_step;
    double stepped_s, step_length_s;
    bool is_stepping;
} Pace;

typedef struct {
    char *folder;
    int rank;
    StackWriter *writer; /* made for the first site */
    GHashTable *stacks;  /* from a hash of the frames to the stack's number */
    GArray *written;     /* each stack's bytes on disk */
    int crowd;           /* stacks written for their growth since the steps began */
    int large_stacks;    /* stacks written for their size alone */
    guint followed_stacks;
    Pace pace;
    bool has_paused; /* the last reading on disk was taken by the clock */
    int stretches;
    double stretch_begun_s, next_look_s, next_write_s, last_reading_s;
} SiteLog;

SiteLog *site_log_new(const char *folder, int rank);
void site_log_free(SiteLog *log);
/* The number of the site's stack, which is written if need be. Not positive if it has none. */
int site_log_stack(SiteLog *log, Process *process, size_t site);
/* `marker` is the member whose marks count, or NULL; `at` is where the rank stands. */
void site_log_update(SiteLog *log, GPtrArray *members, Process *marker, const double at[AXIS_COUNT], gint64 start_ns);

#endif
