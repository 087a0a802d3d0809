/* What a metric means, and how much of it is noise. */
#ifndef MEMCURVE_METRIC_H
#define MEMCURVE_METRIC_H

#include <stdbool.h>

typedef enum {
    ROLE_HEAP,
    ROLE_MAIN_HEAP,
    ROLE_ALLOCATED,
    ROLE_PINNED,
    ROLE_POOL,
    ROLE_MAPPED,
    ROLE_WORKERS,
    ROLE_OBJECT_STORE,
    ROLE_SHARED,
    ROLE_PROCESSES,
    ROLE_DESCRIPTORS,
    ROLE_MOST_DESCRIPTORS,
    ROLE_THREADS,
    ROLE_RESERVED,
    ROLE_LIVE,
    ROLE_USED,
    ROLE_UNATTRIBUTED,
    ROLE_RESIDENT,
    ROLE_FILE,
    ROLE_FREE,
    ROLE_COUNTER, /* the job's own */
    ROLE_COUNT
} Role; /* causes come before their effects */

#define ROLE_BIT(role) (1U << (role))

/* What a job can run out of. Several metrics measure each. */
typedef enum {
    RESOURCE_NONE,
    RESOURCE_DEVICE_MEMORY,
    RESOURCE_HOST_MEMORY,
    RESOURCE_SHARED_MEMORY,
    RESOURCE_DESCRIPTORS,
    RESOURCE_THREADS, /* and processes, which the kernel counts with them */
    RESOURCE_COUNT
} Resource;

typedef struct {
    const char *name;   /* ours; on a device it follows "deviceN." */
    const char *phrase; /* in a sentence */
    bool is_bytes, on_device;
    bool is_exact; /* counted, not observed through an allocator or the kernel */
    bool is_gated; /* judged without being asked for by name */
    double floor;  /* less growth than this over a run is no ruling */
    double wander; /* healthy jobs drift by up to this much, irregularly */
    double quantum;
} RoleTraits;

typedef struct {
    Role role;
    int device; /* -1: the host's, or not known */
} Metric;

const RoleTraits *metric_traits(Role role);
/* No gain under this is large, however small the job. For bytes it is what healthy resident memory wanders by. */
double metric_least_large(Role role);
/* For our own names. Any other is a ROLE_COUNTER. */
Metric metric_from_name(const char *name);

/* The roles whose amounts this one counts again, one level down, as bits. */
unsigned metric_inner_roles(Role role);
/* Whether `outer` counts what `inner` does, at any depth. */
bool metric_contains(Metric outer, Metric inner);
Resource metric_resource(Metric metric);
/* From "device-memory", "host-memory", "shared-memory", "descriptors" or "threads", before any space. */
Resource resource_from_text(const char *text);

/* Stands for each rank's own device, and is written "deviceN". */
enum { METRIC_OWN_DEVICE = -2 };

/* Our name for a metric, such as "host.heap" or "device3.reserved". Interned. */
const char *metric_name(Metric metric);
/* "device3.WHAT", for a metric or a fact. Interned. */
const char *metric_on_device(int device, const char *what);
/* The reverse: returns WHAT, or NULL if `name` is about no device. "deviceN" gives METRIC_OWN_DEVICE. */
const char *metric_split_device(const char *name, int *device);

#endif
