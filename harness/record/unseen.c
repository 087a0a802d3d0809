#include "record/unseen.h"

#include <string.h>

#include "base/text.h"
#include "model/metric.h"

/* A scenario that emulates a device names all of its counters within so many updates. */
enum { SETTLING_UPDATES = 3, LONGEST_GAP_UPDATES = 50 };

/* A process that uses such a device has mapped a file whose path begins so. */
static const struct {
    const char *path, *name;
    bool is_nvidias;
} DEVICES[] = {
    {"/dev/kfd", "an AMD GPU", false},
    {"/dev/accel", "an accelerator", false},
    {"/dev/neuron0", "an accelerator", false},
    {"/dev/nvidiactl", "an NVIDIA GPU", true},
};

typedef struct {
    bool has_pool, is_emulated;
} Counters;

static Counters counters_of(const Peer *peer) {
    Counters found = {0};
    for (guint32 counter = 0; peer && counter < peer->state.counter_count; counter++) {
        const char *name = peer_counter_name(peer, counter);
        Role role = metric_from_name(name ? name : "").role;
        found.has_pool |= role == ROLE_ALLOCATED && peer->state.counts.counters[counter] > 0;
        found.is_emulated |= role == ROLE_USED;
    }
    return found;
}

/* Reading a process's mappings is dear, so it is not done on a machine where they could show nothing. */
static bool machine_may_hide_one(bool has_nvml) {
    for (size_t i = 0; i < G_N_ELEMENTS(DEVICES); i++)
        if (!(has_nvml && DEVICES[i].is_nvidias) && g_file_test(DEVICES[i].path, G_FILE_TEST_EXISTS))
            return true;
    return false;
}

/* What it uses that is hidden from us, or NULL. */
static const char *hidden_device(pid_t pid, bool has_nvml, bool has_pool) {
    g_autoptr(GArray) mappings = proc_mappings(pid);
    bool has_cuda = false;
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const char *path = g_array_index(mappings, ProcMapping, i).path;
        has_cuda |= strstr(path, "/libcuda.so") != NULL;
        for (size_t j = 0; j < G_N_ELEMENTS(DEVICES); j++)
            if (!(has_nvml && DEVICES[j].is_nvidias) && g_str_has_prefix(path, DEVICES[j].path))
                return DEVICES[j].name;
    }
    return has_pool && !(has_nvml && (has_cuda || !mappings || !mappings->len)) ? "a GPU" : NULL;
}

void unseen_note_gpu(Process *process, bool has_nvml, GPtrArray *notices) {
    if (process->gpu_is_known)
        return;
    Counters counters = counters_of(process->peer);
    process->pool_updates += counters.has_pool;
    bool has_pool = process->pool_updates >= SETTLING_UPDATES, is_due = process->age >= process->next_gpu_look;
    if (is_due)
        process->next_gpu_look = process->age + 1 + MIN(process->age / 4, LONGEST_GAP_UPDATES);
    if (counters.is_emulated || !(has_pool || (is_due && machine_may_hide_one(has_nvml))))
        return;
    const char *device = hidden_device(process->pid, has_nvml, has_pool);
    process->gpu_is_known = device || has_pool;
    if (device)
        text_note(notices,
                  "the job uses %s that memcurve cannot see from the driver's side, so a pass does not cover the "
                  "memory taken there outside the framework's own pool, as by NCCL, RCCL or the driver",
                  device);
}
