/* Records a job: looks at its processes again and again, and keeps each rank's files and this watcher's own up to date.
 */
#ifndef MEMCURVE_RECORDER_H
#define MEMCURVE_RECORDER_H

#include "record/limits.h"
#include "store/rewriter.h"

typedef struct {
    const char *folder;
    const Identity *identity;
    Tree *tree;
    Devices *devices; /* NULL without NVML */
    gint64 start_ns;
    RankLog *root;     /* the processes that belong to no other rank; also in `logs` */
    bool root_is_rank; /* though it has started other ranks */
    RankLog *daemons;  /* Ray's, or NULL; also in `logs` */
    GPtrArray *logs;   /* RankLog */
    GPtrArray *notices;
    json_t *report; /* watchers/N.json */
    Rewriter report_file;
    Limits limits;
    Ray ray;
    GHashTable *titles; /* of processes */
    bool report_changed;
    bool has_flushed; /* since the last rewrite */
    bool is_closed;   /* the job is being ended, and what it does from here on stays out of its curves */
    guint notices_written;
    double last_flush_s, first_step_s;
    double busy_s; /* when the job was last seen at work */
    struct {
        double time_s, steps;
        int64_t processor_ticks, anon;
    } pulse; /* as of the last look for that */
} Recorder;

/* `link` and `devices` are optional, and stay the caller's. `adopts` says that this process is the job's subreaper. */
Recorder *recorder_new(const char *folder, const Identity *identity, pid_t root, bool adopts, Link *link,
                       Devices *devices, gint64 start_ns);
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

double recorder_now_s(const Recorder *recorder);
/* Takes one look, and returns the seconds until the next. */
double recorder_update(Recorder *recorder);
/* Writes the files that grow by rows. */
void recorder_flush(Recorder *recorder);
/* After a flush, begins to replace the other files. Until that is over the process has threads, and must not fork. */
void recorder_rewrite(Recorder *recorder);
bool recorder_is_writing(const Recorder *recorder);
/* A last look; then names the call sites and stores how the job ended. Takes over `ended`. */
void recorder_finish(Recorder *recorder, json_t *ended, Folder *folder);
/* After that: copies in memory of the files that could not be written whole, by their paths. */
GHashTable *recorder_unwritten(const Recorder *recorder);

#endif
