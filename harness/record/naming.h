/* The names by which users know their job's processes. */
#ifndef MEMCURVE_NAMING_H
#define MEMCURVE_NAMING_H

#include "record/tree.h"

/* Sets the process's `title` and `ray_part`, if they may have changed. `titles` is a set that bounds their number. */
void naming_update(Process *process, GHashTable *titles);
/* Takes the name that the job has given a process itself, as multiprocessing lets it. */
void naming_hear(Process *process, const char *name, GHashTable *titles);
/* Sets the `name` of each of a rank's members. It is NULL for the one that is the job itself. `main` and `marker` may
 * be NULL. */
void naming_within_rank(GPtrArray *members, const Process *main, const Process *marker);

#endif
