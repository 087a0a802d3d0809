#include "probe/nvml.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "probe/nvml_abi.h"

static const char LIBRARY[] = "libnvidia-ml.so.1";
enum { FIRST_ROOM = 16, MAX_PROCESSES = 1 << 16, MAX_ATTEMPTS = 8 };

typedef int Listing(void *, unsigned *, void *);

/* The first seven are in every driver that CUDA 11 runs on. The others may be NULL. */
typedef struct NvmlCalls {
    int (*init)(void), (*shutdown)(void);
    const char *(*error_text)(int);
    int (*count)(unsigned *), (*handle)(unsigned, void **);
    int (*uuid)(void *, char *, unsigned), (*name)(void *, char *, unsigned);
    int (*driver)(char *, unsigned);
    int (*memory)(void *, AbiMemory *), (*memory_2)(void *, AbiMemory2 *);
    int (*mig_mode)(void *, unsigned *, unsigned *), (*mig_count)(void *, unsigned *);
    int (*mig_handle)(void *, unsigned, void **);
    Listing *processes[2], *mps_clients[2]; /* by version. The third changed its records in some drivers. */
} Calls;

#define SYMBOL(member, name)                                                                                           \
    { offsetof(Calls, member), "nvml" name }
enum { REQUIRED_SYMBOLS = 7 };
static const struct {
    size_t offset;
    const char *name;
} SYMBOLS[] = {
    SYMBOL(init, "Init_v2"),
    SYMBOL(shutdown, "Shutdown"),
    SYMBOL(error_text, "ErrorString"),
    SYMBOL(count, "DeviceGetCount_v2"),
    SYMBOL(handle, "DeviceGetHandleByIndex_v2"),
    SYMBOL(uuid, "DeviceGetUUID"),
    SYMBOL(name, "DeviceGetName"),
    SYMBOL(driver, "SystemGetDriverVersion"),
    SYMBOL(memory, "DeviceGetMemoryInfo"),
    SYMBOL(memory_2, "DeviceGetMemoryInfo_v2"),
    SYMBOL(mig_mode, "DeviceGetMigMode"),
    SYMBOL(mig_count, "DeviceGetMaxMigDeviceCount"),
    SYMBOL(mig_handle, "DeviceGetMigDeviceHandleByIndex"),
    SYMBOL(processes[0], "DeviceGetComputeRunningProcesses"),
    SYMBOL(processes[1], "DeviceGetComputeRunningProcesses_v2"),
    SYMBOL(mps_clients[0], "DeviceGetMPSComputeRunningProcesses"),
    SYMBOL(mps_clients[1], "DeviceGetMPSComputeRunningProcesses_v2"),
};

bool nvml_is_installed(void) {
    return dlopen(LIBRARY, RTLD_LAZY) != NULL;
}

static bool load(Calls *calls, GError **error) {
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library)
        return error_set(error, "%s", dlerror());
    for (size_t i = 0; i < G_N_ELEMENTS(SYMBOLS); i++) {
        void *address = dlsym(library, SYMBOLS[i].name);
        if (!address && i < REQUIRED_SYMBOLS)
            return error_set(error, "%s has no %s", LIBRARY, SYMBOLS[i].name);
        memcpy((char *)calls + SYMBOLS[i].offset, &address, sizeof address);
    }
    int status = calls->init();
    return status == 0 || error_set(error, "NVML did not start: %s", calls->error_text(status));
}

static bool read_memory(const Calls *calls, void *handle, AbiMemory *memory) {
    AbiMemory2 second = {.version = ABI_MEMORY_VERSION};
    if (!handle)
        return false;
    if (calls->memory_2 && calls->memory_2(handle, &second) == 0)
        *memory = (AbiMemory){second.total, second.free, second.used};
    else if (!calls->memory || calls->memory(handle, memory) != 0)
        return false;
    return memory->total > 0 && memory->total <= INT64_MAX && memory->used <= INT64_MAX;
}

/* A GPU that this user may not see keeps its number, with no handle. */
static void add_gpu(Nvml *nvml, void *handle, int parent) {
    const Calls *calls = nvml->calls;
    Gpu *gpu = &nvml->gpus[nvml->count++];
    AbiMemory memory;
    unsigned mode = 0, pending = 0;
    *gpu = (Gpu){.handle = handle,
                 .total_bytes = read_memory(calls, handle, &memory) ? (int64_t)memory.total : -1,
                 .parent = parent};
    if (!handle)
        return;
    calls->name(handle, gpu->name, sizeof gpu->name - 1);
    calls->uuid(handle, gpu->uuid, sizeof gpu->uuid - 1);
    gpu->is_divided = parent < 0 && calls->mig_mode && calls->mig_count && calls->mig_handle &&
                      calls->mig_mode(handle, &mode, &pending) == 0 && mode == ABI_MIG_ENABLED;
}

Nvml *nvml_open(GError **error) {
    Calls loaded = {0}, *calls = &loaded;
    if (!load(calls, error) || !calls->count)
        return NULL;
    Nvml *nvml = g_new0(Nvml, 1);
    nvml->calls = g_memdup2(calls, sizeof *calls);
    if (calls->driver)
        calls->driver(nvml->driver, sizeof nvml->driver - 1);
    unsigned count = 0;
    void *handle = NULL;
    calls->count(&count);
    for (unsigned i = 0; i < MIN(count, GPU_MAX); i++)
        add_gpu(nvml, calls->handle(i, &handle) == 0 ? handle : NULL, -1);
    for (int gpu = 0, gpus = nvml->count; gpu < gpus; gpu++) {
        if (!nvml->gpus[gpu].is_divided || calls->mig_count(nvml->gpus[gpu].handle, &count) != 0)
            continue;
        for (unsigned i = 0; i < count && nvml->count < GPU_MAX; i++)
            if (calls->mig_handle(nvml->gpus[gpu].handle, i, &handle) == 0)
                add_gpu(nvml, handle, gpu);
    }
    return nvml;
}

void nvml_close(Nvml *nvml) {
    nvml->calls->shutdown();
    g_free(nvml->calls);
    g_free(nvml);
}

static void merge(GArray *processes, const AbiProcess *record) {
    GpuProcess found = {(pid_t)record->pid,
                        record->bytes > 0 && record->bytes <= INT64_MAX ? (int64_t)record->bytes : -1};
    for (guint i = 0; i < processes->len; i++) {
        GpuProcess *known = &g_array_index(processes, GpuProcess, i);
        if (known->pid == found.pid) {
            known->bytes = MAX(known->bytes, found.bytes);
            return;
        }
    }
    g_array_append_val(processes, found);
}

/* The count is the room on the way in and the entries on the way out, and processes may start between two calls. */
static int list(Listing *const versions[2], void *handle, GArray *processes) {
    Listing *call = versions[1] ? versions[1] : versions[0];
    size_t stride = versions[1] ? sizeof(AbiProcess) : offsetof(AbiProcess, gpu_instance);
    int status = ABI_INSUFFICIENT_SIZE;
    for (unsigned attempt = 0, room = FIRST_ROOM; status == ABI_INSUFFICIENT_SIZE && attempt < MAX_ATTEMPTS;
         attempt++) {
        g_autofree char *records = g_malloc0(room * sizeof(AbiProcess));
        unsigned count = room;
        status = call(handle, &count, records);
        for (unsigned i = 0; status == 0 && i < MIN(count, room); i++) {
            AbiProcess record = {0};
            memcpy(&record, records + i * stride, stride);
            merge(processes, &record);
        }
        room = 2 * MIN(MAX(count, room), MAX_PROCESSES);
    }
    return status;
}

GArray *nvml_processes(const Nvml *nvml, int gpu, GError **error) {
    const Calls *calls = nvml->calls;
    void *handle = nvml->gpus[gpu].handle;
    if (!handle || !(calls->processes[0] || calls->processes[1])) {
        error_set(error, "NVML gives no access to it");
        return NULL;
    }
    g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(GpuProcess));
    int status = list(calls->processes, handle, processes);
    if (status != 0) {
        error_set(error, "%s", calls->error_text(status));
        return NULL;
    }
    if (calls->mps_clients[0] || calls->mps_clients[1])
        list(calls->mps_clients, handle, processes);
    return g_steal_pointer(&processes);
}

int64_t nvml_used_bytes(const Nvml *nvml, int gpu) {
    AbiMemory memory;
    return read_memory(nvml->calls, nvml->gpus[gpu].handle, &memory) ? (int64_t)memory.used : -1;
}

static char *digits_of(const char *uuid) {
    GString *digits = g_string_new(NULL);
    for (uuid += g_str_has_prefix(uuid, "GPU-") || g_str_has_prefix(uuid, "MIG-") ? 4 : 0; *uuid; uuid++)
        if (*uuid != '-')
            g_string_append_c(digits, g_ascii_tolower(*uuid));
    return g_string_free(digits, FALSE);
}

int nvml_find(const Nvml *nvml, const char *uuid) {
    g_autofree char *wanted = digits_of(uuid);
    int found = -1, matches = 0;
    for (int gpu = 0; gpu < nvml->count && *wanted; gpu++) {
        g_autofree char *digits = digits_of(nvml->gpus[gpu].uuid);
        if (!nvml->gpus[gpu].is_divided && g_str_has_prefix(digits, wanted) && ++matches)
            found = gpu;
    }
    return matches == 1 ? found : -1;
}
