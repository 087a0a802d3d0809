/* What one rank's tensors share: the backend, an allocator per device, the gradient mode and the role.
 *
 * Errors are sticky, so that a scenario reads like a training script. After the first fault every function of the
 * trainer does nothing and returns NULL, and accepts NULL; loops end because runtime_ok() is false. */
#ifndef TRAINER_RUNTIME_H
#define TRAINER_RUNTIME_H

#include "allocator.h"

/* What memory is for. Checkpoints store these numbers. */
typedef enum {
    ROLE_OTHER,
    ROLE_PARAMETERS,
    ROLE_GRADIENTS,
    ROLE_OPTIMIZER,
    ROLE_ACTIVATIONS,
    ROLE_DATA,
    ROLE_COUNT
} Role;

typedef struct {
    Backend backend;
    Allocator allocators[BACKEND_MAX_DEVICES]; /* each made on first use */
    size_t capacity_bytes;                     /* of each; 0 for the device's own */
    bool no_grad;
    Role role;     /* of what is allocated now */
    int64_t scale; /* of the model, in parameters */
} Runtime;

static inline bool runtime_ok(const Runtime *runtime) {
    return runtime->backend.fault.kind == FAULT_NONE;
}

/* Calls an entry of the backend's table. After a fault, not even the arguments are evaluated. */
#define RUNTIME_CALL(runtime, entry, ...)                                                                              \
    (runtime_ok(runtime) && (runtime)->backend.table->entry(&(runtime)->backend, __VA_ARGS__))

/* As memcurve_role() and peaks.csv spell it. */
const char *role_name(Role role);
/* Gives a role to all that is allocated from now on. Returns the one before, for the caller to put back. */
Role runtime_set_role(Runtime *runtime, Role role);

/* Zeroed host memory, for free(). */
void *runtime_calloc(Runtime *runtime, size_t bytes);
Allocator *runtime_allocator(Runtime *runtime, int device);
void runtime_close(Runtime *runtime);

#endif
