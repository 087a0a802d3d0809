/* Follows the limits that a job runs under, which it may change itself, for the forecasts to count down to.
 * They go into the watcher's file: docs/internals/formats.md gives the keys. */
#ifndef MEMCURVE_LIMITS_H
#define MEMCURVE_LIMITS_H

#include "record/rank_log.h"
#include "record/ray.h"
#include "store/folder.h"

typedef struct {
    json_t *report;
    double next_survey_s;
    int64_t shm_used_before; /* -1 without /dev/shm */
    int64_t shm_used;        /* at the last update */
    bool shm_was_full;
    int shm_suspected_updates; /* for so many more, it may have filled unseen */
    GHashTable *widest;        /* from a rank to the most address space that it has been seen with */
} Limits;

/* `report` stays the caller's. */
void limits_init(Limits *limits, json_t *report, pid_t root);
void limits_clear(Limits *limits);
/* `logs` are RankLog, with their members as of this look. Returns whether the report has changed. */
bool limits_update(Limits *limits, GPtrArray *logs, double now_s);
/* For a job that has ended: whether /dev/shm is full, has been, or was about to be when it was last seen. */
bool limits_shm_ran_out(const Limits *limits);
/* The same for Ray's object store and its memory monitor. `log` is the rank whose node it is. */
bool limits_follow_ray(Limits *limits, const Ray *ray, const RankLog *log);

#endif
