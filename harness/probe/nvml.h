/* The GPUs as NVML shows them. The library is loaded at run time, and using it creates no CUDA context. */
#ifndef MEMCURVE_NVML_H
#define MEMCURVE_NVML_H

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum { GPU_MAX = 64 };

/* Numbered as by nvidia-smi. MIG instances follow the last GPU. */
typedef struct {
    void *handle;
    char name[96], uuid[96];
    int64_t total_bytes; /* -1 if unknown */
    int parent;          /* of a MIG instance; else -1 */
    bool is_divided;     /* into MIG instances, which stand in its place */
} Gpu;

typedef struct {
    pid_t pid;
    int64_t bytes; /* -1 where the driver gives no figure, or zero */
} GpuProcess;

typedef struct {
    struct NvmlCalls *calls;
    char driver[96];
    Gpu gpus[GPU_MAX];
    int count;
} Nvml;

/* Whether the library is there at all. Where it is not, there is nothing to tell the user. */
bool nvml_is_installed(void);
Nvml *nvml_open(GError **error);
void nvml_close(Nvml *nvml);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Nvml, nvml_close)

/* GpuProcess, with MPS clients, each process once. */
GArray *nvml_processes(const Nvml *nvml, int gpu, GError **error);
/* By all processes; -1 if unknown. */
int64_t nvml_used_bytes(const Nvml *nvml, int gpu);
/* By a UUID or its unique start, with or without "GPU-", "MIG-" and dashes; -1 if there is none. */
int nvml_find(const Nvml *nvml, const char *uuid);

#endif
