#include "record/limits.h"

#include <stdlib.h>

#include "base/quantity.h"
#include "probe/machine.h"

/* A cgroup's limits take a dozen files to read, and seldom change. */
static const double SURVEY_INTERVAL_S = 10, FIRST_SURVEY_S = 1;
/* A figure that moves with the job is written again only once it has moved by this share. */
static const double NEWS = 0.005;
/* With less left, the next tensor is unlikely to fit. */
static const double FULL_SHARE = 0.9;
/* /dev/shm is about to be full if it would be within so many updates, at the pace of the last. */
enum { SHM_UPDATES_AHEAD = 3 };

static json_t *object_under(json_t *parent, const char *key) {
    if (!json_is_object(json_object_get(parent, key)))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

/* A negative value takes the key out. Returns whether that changed anything. */
static bool put(json_t *object, const char *key, int64_t value, double tolerance) {
    const json_t *old = json_object_get(object, key);
    if (value < 0)
        return json_is_integer(old) && json_object_del(object, key) == 0;
    if (json_is_integer(old) && (double)llabs(json_integer_value(old) - value) <= tolerance * (double)value)
        return false;
    return json_object_set_new(object, key, json_integer(value)) == 0;
}

static bool survey_memory(Limits *limits, pid_t pid) {
    json_t *capacity = object_under(limits->report, "capacity");
    int64_t bytes = machine_memory_bytes(pid);
    bool changed = put(capacity, "host", bytes, 0);
    return put(capacity, "cgroup", bytes < machine_ram_bytes() ? bytes : -1, 0) || changed;
}

void limits_init(Limits *limits, json_t *report, pid_t root) {
    int64_t shm_used = machine_shm().used;
    *limits = (Limits){report, FIRST_SURVEY_S, shm_used, shm_used, .widest = g_hash_table_new(NULL, NULL)};
    int64_t descriptors = machine_limit(root, RLIMIT_NOFILE);
    survey_memory(limits, root);
    json_object_set_new(object_under(report, "capacity"), "fds",
                        descriptors > 0 ? json_integer(descriptors) : json_null());
}

void limits_clear(Limits *limits) {
    g_hash_table_unref(limits->widest);
}

static bool is_full(MachineShm shm, double more_bytes) {
    return shm.size > 0 && (double)shm.used + more_bytes > FULL_SHARE * (double)shm.size;
}

/* It usually fills between two updates. Files with a name still show that afterwards, but the others go with the job.
 */
bool limits_shm_ran_out(const Limits *limits) {
    return limits->shm_was_full || limits->shm_suspected_updates > 0 || is_full(machine_shm(), 0);
}

/* Not all shared memory is in /dev/shm, so what the job has put there is kept too. */
static bool follow_shm(Limits *limits) {
    MachineShm shm = machine_shm();
    json_t *capacity = object_under(limits->report, "capacity");
    int64_t taken = shm.used - limits->shm_used_before, gain = shm.used - limits->shm_used;
    bool is_filling = gain > 0 && is_full(shm, SHM_UPDATES_AHEAD * (double)gain);
    limits->shm_suspected_updates = is_filling ? SHM_UPDATES_AHEAD : MAX(limits->shm_suspected_updates - 1, 0);
    limits->shm_used = shm.used;
    if (shm.size <= 0 || taken <= json_integer_value(json_object_get(capacity, "shm_taken")))
        return false;
    limits->shm_was_full |= is_full(shm, 0);
    bool changed = put(capacity, "shm", shm.size - limits->shm_used_before, 0);
    return put(capacity, "shm_taken", taken, 10 * NEWS) || changed;
}

/* Such a limit counts address space. What the rank holds in memory can grow by what is left of that, and no more.
 * The figure is kept from when the space was widest, since a job that fails for want of it then gives much back. */
static bool follow_address_space(Limits *limits, json_t *own, const RankLog *log, const Process *main) {
    int64_t whole_limit = machine_limit(main->pid, RLIMIT_AS), data_limit = machine_limit(main->pid, RLIMIT_DATA);
    ProcExtent extent = whole_limit >= 0 || data_limit >= 0 ? proc_extent(main->pid) : (ProcExtent){0, 0};
    gsize widest = GPOINTER_TO_SIZE(g_hash_table_lookup(limits->widest, GINT_TO_POINTER(log->rank)));
    bool changed = put(own, "rlimit_as", whole_limit, 0);
    changed |= put(own, "rlimit_data", data_limit, 0);
    if (extent.whole < 0 || (!changed && (gsize)extent.whole <= widest))
        return changed;
    g_hash_table_insert(limits->widest, GINT_TO_POINTER(log->rank), GSIZE_TO_POINTER((gsize)extent.whole));
    int64_t heap = process_counts_heap(main) ? CLAMP(main->peer->state.counts.heap, 0, extent.whole) : 0;
    int64_t held = MAX(main->resident.anon + log->totals.anon, heap + log->totals.heap);
    changed |= put(own, "address_space", whole_limit < 0 ? -1 : held + MAX(whole_limit - extent.whole, 0), NEWS);
    return put(own, "data", data_limit < 0 ? -1 : held + MAX(data_limit - extent.data, 0), NEWS) || changed;
}

/* The kernel counts threads and processes alike as tasks. */
static bool survey_tasks(json_t *own, const RankLog *log, const Process *main) {
    int64_t threads = 0, room = machine_tasks_left(main->pid);
    for (guint i = 0; i < log->members->len; i++)
        threads += MAX(((const Process *)log->members->pdata[i])->resident.threads, 0);
    return put(own, "cgroup_tasks", room < 0 ? -1 : threads + room, 10 * NEWS);
}

static bool follow_rank(Limits *limits, const RankLog *log, bool surveys) {
    const Process *largest = NULL, *fullest = NULL;
    for (guint i = 0; i < log->members->len; i++) {
        const Process *process = log->members->pdata[i];
        largest = !largest || process->resident.anon > largest->resident.anon ? process : largest;
        fullest = !fullest || process->descriptors > fullest->descriptors ? process : fullest;
    }
    /* A process that cannot be asked has gone, and its limits stay as they were last seen. */
    int64_t descriptors = fullest && largest->resident.anon >= 0 ? machine_limit(fullest->pid, RLIMIT_NOFILE) : -1;
    if (descriptors < 0)
        return false;
    json_t *own = object_under(object_under(limits->report, "limits"), quantity_plain(log->rank).text);
    bool changed = put(own, "fds", descriptors, 0);
    changed |= put(own, "user_tasks", machine_limit(largest->pid, RLIMIT_NPROC), 0);
    changed |= follow_address_space(limits, own, log, largest);
    if (surveys) {
        changed |= survey_tasks(own, log, largest);
        changed |= survey_memory(limits, largest->pid);
    }
    return changed;
}

bool limits_update(Limits *limits, GPtrArray *logs, double now_s) {
    bool surveys = now_s >= limits->next_survey_s, changed = follow_shm(limits);
    if (surveys)
        limits->next_survey_s = now_s + MIN(now_s, SURVEY_INTERVAL_S);
    for (guint i = 0; i < logs->len; i++)
        if (((const RankLog *)logs->pdata[i])->rank != NO_RANK)
            changed |= follow_rank(limits, logs->pdata[i], surveys);
    return changed;
}

/* The monitor counts all that the node uses, so the rank can grow by what is left of that. After a kill the figure
 * stays as it was. */
bool limits_follow_ray(Limits *limits, const Ray *ray, const RankLog *log) {
    json_t *capacity = object_under(limits->report, "capacity");
    int64_t room = ray->has_killed || ray->objects < 0 ? -1 : ray_room(ray);
    int64_t held = log->totals.anon + log->totals.shared;
    for (guint i = 0; i < log->members->len; i++) {
        const Process *process = log->members->pdata[i];
        held += process->is_main ? MAX(process->resident.anon, 0) : 0;
    }
    bool changed = put(capacity, "ray_store", ray->store_capacity, 0);
    return (room >= 0 && put(capacity, "ray", held + room, NEWS)) || changed;
}
