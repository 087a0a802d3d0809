#include "model/metric.h"

#include <glib.h>
#include <string.h>

#define KIB 1024.0
#define MIB (1024 * KIB)
#define EXACT(bytes)                                                                                                   \
    .is_bytes = true, .is_exact = true, .is_gated = true, .floor = 128 * KIB, .wander = 2 * MIB, .quantum = (bytes)
#define PAGED(least, drift) .is_bytes = true, .floor = (least)*MIB, .wander = (drift)*MIB, .quantum = 4 * KIB
#define SEGMENTED .is_bytes = true, .on_device = true, .floor = 6 * MIB, .wander = 256 * MIB, .quantum = 2 * MIB
#define COUNTED .floor = 3.5, .wander = 16, .quantum = 1

/* docs/internals/judge.md gives the reason for each figure. */
static const RoleTraits TRAITS[ROLE_COUNT] = {
    [ROLE_HEAP] = {"host.heap", "host heap", EXACT(16)},
    [ROLE_MAIN_HEAP] = {"main.heap", "the main process's heap", EXACT(16)},
    [ROLE_ALLOCATED] = {"allocated", "allocated memory", .on_device = true, EXACT(512)},
    [ROLE_PINNED] = {"host.pinned", "pinned memory", EXACT(4 * KIB)},
    [ROLE_POOL] = {"host.pool", "pooled host memory", EXACT(64)},
    [ROLE_MAPPED] = {"host.mapped", "mapped memory", .is_gated = true, PAGED(2.5, 8)},
    [ROLE_WORKERS] = {"workers.anon", "the workers' memory", .is_gated = true, PAGED(8, 32)},
    [ROLE_OBJECT_STORE] = {"ray.objects", "Ray's object store", .is_gated = true, PAGED(4, 32)},
    [ROLE_SHARED] = {"host.shared", "shared memory", .is_gated = true, PAGED(4, 32)},
    [ROLE_PROCESSES] = {"processes", "the number of processes", .is_gated = true, COUNTED},
    [ROLE_DESCRIPTORS] = {"fds", "the number of descriptors", .is_gated = true, COUNTED},
    [ROLE_MOST_DESCRIPTORS] = {"process.fds", "the fullest process's descriptors", COUNTED},
    [ROLE_THREADS] = {"threads", "the number of threads", .is_gated = true, COUNTED},
    [ROLE_RESERVED] = {"reserved", "reserved memory", .is_gated = true, SEGMENTED},
    [ROLE_LIVE] = {"live", "memory from the driver", .is_gated = true, SEGMENTED},
    [ROLE_USED] = {"used", "used memory", .is_gated = true, SEGMENTED},
    [ROLE_UNATTRIBUTED] = {"unattributed", "unattributed memory", SEGMENTED},
    [ROLE_RESIDENT] = {"host.anon", "resident memory", .is_gated = true, PAGED(3, 32)},
    [ROLE_FILE] = {"host.file", "file-backed memory", PAGED(3, 32)},
    [ROLE_FREE] = {"host.free", "memory that malloc holds free", PAGED(3, 32)},
    [ROLE_COUNTER] = {"", "", .is_exact = true, COUNTED},
};

const RoleTraits *metric_traits(Role role) {
    return &TRAITS[role];
}

double metric_least_large(Role role) {
    return TRAITS[role].is_bytes ? 32 * MIB : 64;
}

/* What lies inside what. Each role comes after those inside it. The main process's heap and the fullest process's
 * descriptors are parts of a whole that is counted too, so they stand here as that whole seen again. */
static const unsigned INNER_ROLES[ROLE_COUNT] = {
    [ROLE_MAIN_HEAP] = ROLE_BIT(ROLE_HEAP),
    [ROLE_MAPPED] = ROLE_BIT(ROLE_POOL),
    [ROLE_WORKERS] = ROLE_BIT(ROLE_HEAP) | ROLE_BIT(ROLE_POOL) | ROLE_BIT(ROLE_MAPPED),
    [ROLE_SHARED] = ROLE_BIT(ROLE_PINNED) | ROLE_BIT(ROLE_OBJECT_STORE), /* the driver maps pinned memory so */
    [ROLE_MOST_DESCRIPTORS] = ROLE_BIT(ROLE_DESCRIPTORS),
    [ROLE_RESERVED] = ROLE_BIT(ROLE_ALLOCATED),
    [ROLE_LIVE] = ROLE_BIT(ROLE_RESERVED),
    [ROLE_USED] = ROLE_BIT(ROLE_LIVE),
    [ROLE_RESIDENT] = ROLE_BIT(ROLE_HEAP) | ROLE_BIT(ROLE_POOL) | ROLE_BIT(ROLE_PINNED) | ROLE_BIT(ROLE_MAPPED) |
                      ROLE_BIT(ROLE_WORKERS),
};

unsigned metric_inner_roles(Role role) {
    return INNER_ROLES[role];
}

bool metric_contains(Metric outer, Metric inner) {
    unsigned roles = INNER_ROLES[outer.role];
    for (Role role = outer.role; role-- > 0;)
        roles |= roles & ROLE_BIT(role) ? INNER_ROLES[role] : 0;
    return outer.device == inner.device && roles & ROLE_BIT(inner.role);
}

Resource metric_resource(Metric metric) {
    switch (metric.role) {
    case ROLE_OBJECT_STORE:
    case ROLE_SHARED:
        return RESOURCE_SHARED_MEMORY;
    case ROLE_DESCRIPTORS:
    case ROLE_MOST_DESCRIPTORS:
        return RESOURCE_DESCRIPTORS;
    case ROLE_THREADS:
    case ROLE_PROCESSES:
        return RESOURCE_THREADS;
    case ROLE_FILE:
    case ROLE_FREE:
    case ROLE_COUNTER:
        return RESOURCE_NONE;
    default:
        return TRAITS[metric.role].on_device ? RESOURCE_DEVICE_MEMORY : RESOURCE_HOST_MEMORY;
    }
}

Resource resource_from_text(const char *text) {
    static const char *const NAMES[RESOURCE_COUNT] = {
        "", "device-memory", "host-memory", "shared-memory", "descriptors", "threads"};
    size_t length = text ? strcspn(text, " ") : 0;
    for (Resource resource = RESOURCE_NONE + 1; length && resource < RESOURCE_COUNT; resource++)
        if (strlen(NAMES[resource]) == length && strncmp(text, NAMES[resource], length) == 0)
            return resource;
    return RESOURCE_NONE;
}

static const char DEVICE[] = "device", OWN_DEVICE[] = "deviceN.";

const char *metric_on_device(int device, const char *what) {
    g_autofree char *name = device == METRIC_OWN_DEVICE ? g_strconcat(OWN_DEVICE, what, NULL)
                                                        : g_strdup_printf("%s%d.%s", DEVICE, device, what);
    return g_intern_string(name);
}

const char *metric_split_device(const char *name, int *device) {
    if (g_str_has_prefix(name, OWN_DEVICE)) {
        *device = METRIC_OWN_DEVICE;
        return name + strlen(OWN_DEVICE);
    }
    if (!g_str_has_prefix(name, DEVICE) || !g_ascii_isdigit(name[strlen(DEVICE)]))
        return NULL;
    char *end = NULL;
    guint64 number = g_ascii_strtoull(name + strlen(DEVICE), &end, 10);
    if (*end != '.' || number > G_MAXINT16)
        return NULL;
    *device = (int)number;
    return end + 1;
}

const char *metric_name(Metric metric) {
    const RoleTraits *traits = &TRAITS[metric.role];
    return traits->on_device ? metric_on_device(metric.device, traits->name) : g_intern_static_string(traits->name);
}

Metric metric_from_name(const char *name) {
    int device = -1;
    const char *what = metric_split_device(name, &device);
    for (Role role = 0; role < ROLE_COUNTER && device != METRIC_OWN_DEVICE; role++)
        if (TRAITS[role].on_device == (what != NULL) && strcmp(what ? what : name, TRAITS[role].name) == 0)
            return (Metric){role, device};
    return (Metric){ROLE_COUNTER, -1};
}
