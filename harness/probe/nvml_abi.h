/* The little of nvml.h that we use, since few machines have that header. The stand-in's tests hold this to it. */
#ifndef MEMCURVE_NVML_ABI_H
#define MEMCURVE_NVML_ABI_H

#include <stdint.h>

enum { ABI_INSUFFICIENT_SIZE = 7, ABI_MIG_ENABLED = 1, ABI_MEMORY_VERSION = 0x02000028 };

typedef struct {
    uint64_t total, free, used; /* `used` includes what the driver reserves */
} AbiMemory;

typedef struct {
    uint32_t version;
    uint64_t total, reserved, free, used;
} AbiMemory2;

/* The first version of the call has records that end after `bytes`. */
typedef struct {
    uint32_t pid;
    uint64_t bytes;
    uint32_t gpu_instance, compute_instance;
} AbiProcess;

#endif
