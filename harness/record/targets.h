/* What a process's descriptors point to, once they have begun to pile up. */
#ifndef MEMCURVE_TARGETS_H
#define MEMCURVE_TARGETS_H

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* One process's descriptors, as of the last listing. */
typedef struct Targets Targets;

Targets *targets_new(void);
void targets_free(Targets *targets);
/* Lists the process's descriptors if `count` has risen enough. Returns what most of the new ones point to, and sets
 * `gained` to their number; or NULL. Names that differ are joined by a *, which also hides what may be a secret. */
char *targets_update(Targets *targets, pid_t pid, int64_t count, guint *gained);

typedef struct {
    const char *name;
    double weight;
} Target;

/* The narrowest pattern that covers most of their weight, or else the one that covers the most, without secrets.
 * `targets` are Targets, and `covered` gets the weight that it covers. NULL if there are none. */
char *targets_describe(const GArray *targets, double *covered);

#endif
