#include "store/capacity.h"

#include <math.h>

#include "base/quantity.h"

/* /dev/shm is the limit of shared memory only if at least this share of that was seen to go there. */
static const double SHM_SHARE = 0.5;

typedef struct {
    const json_t *watcher, *machine; /* the host's limits */
    const json_t *limits, *facts;    /* the rank's, as the watcher saw them and as the job gave them */
} Sources;

typedef enum { SHARED, OWN } Holding;

double json_get_number(const json_t *object, const char *key) {
    double number = NAN;
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value) && !quantity_number(json_string_value(value), &number))
        return NAN;
    return json_is_number(value) ? json_number_value(value) : number;
}

static void tighten(Curve *curve, double limit, const char *name, Holding holding) {
    if (!(limit > 0) || limit >= curve->capacity)
        return;
    curve->capacity = limit;
    curve->capacity_name = g_intern_static_string(name);
    curve->capacity_is_own = holding == OWN;
}

static void limit_device(Curve *curve, const Sources *sources) {
    int gpu = curve->metric.device;
    double bytes = json_get_number(sources->facts, metric_on_device(gpu, "capacity"));
    if (isnan(bytes))
        bytes = json_get_number(json_array_get(json_object_get(sources->watcher, "gpus"), (size_t)gpu), "bytes");
    tighten(curve, bytes, "the device's memory", SHARED);
    if (curve->metric.role == ROLE_ALLOCATED || curve->metric.role == ROLE_RESERVED)
        tighten(curve, json_get_number(sources->facts, metric_on_device(gpu, "limit")),
                "the framework's limit for this process", OWN);
}

static void limit_host_bytes(Curve *curve, const Sources *sources) {
    bool is_cgroups = json_object_get(sources->machine, "cgroup") != NULL;
    /* Folders that were written before the limits were followed do not say which of the two it is. */
    bool is_ram = !is_cgroups && json_object_get(sources->watcher, "limits");
    tighten(curve, json_get_number(sources->machine, "host"),
            is_cgroups ? "the cgroup's memory limit"
            : is_ram   ? "the host's memory"
                       : "the memory of the host or its cgroup",
            SHARED);
    tighten(curve, json_get_number(sources->machine, "ray"), "what Ray's memory monitor allows", SHARED);
    if (curve->metric.role == ROLE_SHARED) {
        if (json_get_number(sources->machine, "shm_taken") >= SHM_SHARE * curve->peak)
            tighten(curve, json_get_number(sources->machine, "shm"), "the size of /dev/shm", SHARED);
    } else if (curve->metric.role != ROLE_FILE && curve->metric.role != ROLE_WORKERS) {
        tighten(curve, json_get_number(sources->limits, "address_space"), "what RLIMIT_AS leaves", OWN);
        tighten(curve, json_get_number(sources->limits, "data"), "what RLIMIT_DATA leaves", OWN);
    }
}

static double peak_of(const RankCurves *rank, Role role) {
    for (guint i = 0; i < rank->curves->len; i++)
        if (((const Curve *)rank->curves->pdata[i])->metric.role == role)
            return ((const Curve *)rank->curves->pdata[i])->peak;
    return NAN;
}

/* The limits count threads, of which each process has its share. */
static void limit_tasks(Curve *curve, const RankCurves *rank, const Sources *sources) {
    double threads_each = curve->metric.role == ROLE_THREADS ? 1 : fmax(peak_of(rank, ROLE_THREADS) / curve->peak, 1);
    tighten(curve, floor(json_get_number(sources->limits, "cgroup_tasks") / threads_each), "the cgroup's pids.max",
            OWN);
    tighten(curve, floor(json_get_number(sources->limits, "user_tasks") / threads_each), "RLIMIT_NPROC", SHARED);
}

void capacity_assign(RankCurves *rank, const json_t *watcher) {
    ShortText key = quantity_plain(rank->rank);
    Sources sources = {watcher, json_object_get(watcher, "capacity"),
                       json_object_get(json_object_get(watcher, "limits"), key.text),
                       json_object_get(json_object_get(watcher, "ranks"), key.text)};
    for (guint i = 0; i < rank->curves->len; i++) {
        Curve *curve = rank->curves->pdata[i];
        Role role = curve->metric.role;
        curve->capacity = NAN;
        if (curve->metric.device >= 0)
            limit_device(curve, &sources);
        else if (role == ROLE_OBJECT_STORE)
            tighten(curve, json_get_number(sources.machine, "ray_store"), "the store's size", OWN);
        else if (metric_traits(role)->is_bytes)
            limit_host_bytes(curve, &sources);
        else if (role == ROLE_DESCRIPTORS || role == ROLE_MOST_DESCRIPTORS)
            tighten(curve, json_get_number(sources.limits ? sources.limits : sources.machine, "fds"), "RLIMIT_NOFILE",
                    OWN);
        else if (role == ROLE_THREADS || role == ROLE_PROCESSES)
            limit_tasks(curve, rank, &sources);
    }
}
