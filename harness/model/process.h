/* The curves of one of a rank's processes, or of all the short-lived ones of one name. */
#ifndef MEMCURVE_PROCESS_H
#define MEMCURVE_PROCESS_H

#include "model/curve.h"

enum { PROCESS_METRICS = 7 };
static const Role PROCESS_ROLES[PROCESS_METRICS] = {ROLE_HEAP, ROLE_MAPPED,      ROLE_RESIDENT, ROLE_SHARED,
                                                    ROLE_FILE, ROLE_DESCRIPTORS, ROLE_THREADS};

/* The two kinds of mapping that have no file. */
#define MAPPING_HEAP "malloc's heap"
#define MAPPING_ANONYMOUS "anonymous mappings"

/* It holds until the next. Strings are interned, or NULL. */
typedef struct {
    double at[AXIS_COUNT];          /* where the rank stood */
    double own_step;                /* NaN for a process whose steps and phases are the rank's */
    const char *phase;              /* of its own, that has kept most of its heap so far */
    double values[PROCESS_METRICS]; /* NaN where unknown, and all NaN once it has ended */
    Role mapping_role;              /* the metric that `mapping` has raised */
    const char *mapping;            /* the kind of mapping that gained most since they were last listed */
} ProcessReading;

typedef struct {
    const char *name; /* its last; NULL for the rank's main process */
    bool is_group;    /* of short-lived ones */
    GArray *readings; /* ProcessReading */
} ProcessCurve;

/* The place of a role among a reading's values, or -1. */
static inline int process_metric(Role role) {
    int place = PROCESS_METRICS - 1;
    while (place >= 0 && PROCESS_ROLES[place] != role)
        place--;
    return place;
}

#endif
