#include "runtime.h"

#include <stdlib.h>

#include "memcurve.h"

const char *role_name(Role role) {
    static const char *const NAMES[ROLE_COUNT] = {"other",     "parameters",  "gradients",
                                                  "optimizer", "activations", "data"};
    return NAMES[role];
}

Role runtime_set_role(Runtime *runtime, Role role) {
    Role before = runtime->role;
    runtime->role = role;
    if (role != before)
        memcurve_role(role == ROLE_OTHER ? NULL : role_name(role));
    return before;
}

void *runtime_calloc(Runtime *runtime, size_t bytes) {
    void *memory = runtime_ok(runtime) ? calloc(1, bytes) : NULL;
    if (!memory)
        fault_set(&runtime->backend.fault, FAULT_OUT_OF_MEMORY, "out of host memory: asked for %zu bytes", bytes);
    return memory;
}

Allocator *runtime_allocator(Runtime *runtime, int device) {
    if (device < 0 || device >= runtime->backend.device_count) {
        fault_set(&runtime->backend.fault, FAULT_FAILED, "there is no device %d", device);
        return NULL;
    }
    Allocator *allocator = &runtime->allocators[device];
    if (allocator->backend || allocator_init(allocator, &runtime->backend, device, runtime->capacity_bytes))
        return allocator;
    return NULL;
}

void runtime_close(Runtime *runtime) {
    for (int device = 0; device < BACKEND_MAX_DEVICES; device++)
        if (runtime->allocators[device].backend)
            allocator_empty_cache(&runtime->allocators[device]);
    backend_close(&runtime->backend);
}
