/* All that memcurve knows of Ray: which processes are its own, its object store, and its memory monitor. The facts are
 * from Ray 2.61. They are read from /proc and from the raylet's log, so nothing is asked of Ray itself. */
#ifndef MEMCURVE_RAY_H
#define MEMCURVE_RAY_H

#include "record/tree.h"

/* `words` is the process's command line. Its parent has its part already. */
RayPart ray_part_of(const Process *process, char *const *words);
/* The actor's class or the task's function in a worker's title; NULL while it is idle or starting. */
char *ray_work_in(const char *title);

static inline bool ray_is_daemon(const Process *process) {
    return process->ray_part == RAY_DAEMON || process->ray_part == RAY_RAYLET;
}

/* The raylets of one tree, as a rule none or one. Figures are negative while they are not known. */
typedef struct {
    GPtrArray *raylets;
    int rank;                        /* of the process that started the first */
    int64_t objects, store_capacity; /* `objects` includes what has been spilled to disk */
    int64_t threshold, node_bytes;   /* the monitor kills once the node, of so many bytes, uses that much */
    bool has_killed;
} Ray;

void ray_init(Ray *ray);
void ray_clear(Ray *ray);
/* Returns the largest worker that the monitor has chosen to kill since the last call, or NULL. */
const Process *ray_update(Ray *ray, const Tree *tree, double now_s);
/* How much more the node may use before the monitor kills. */
int64_t ray_room(const Ray *ray);
/* Says so if the process drives a cluster that is no part of the tree. */
void ray_note_outside_cluster(const Ray *ray, Process *process, GPtrArray *notices);

#endif
