/* A job that keeps 2 MiB a step of one kind of the driver's memory, amid the same kind coming and going:
 *
 *     known-allocations plain|pitched|managed|pooled|virtual|pinned|registered keep|free|reset|profile [PAUSE_MS]
 *
 * `reset` keeps blocks, and ends their context now and then. `profile` starts a profiler of its own half way. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/cupti/abi.h"
#include "memcurve.h"

enum { BYTES = 2 << 20, STEPS = 150, PITCHED_WIDTH = 4000, PITCHED_HEIGHT = 512 };

/* Two pieces in one range, so that one call unmaps both. Their handles are let go at once: the mappings hold them. */
static CUresult take_virtual(CUdeviceptr *block, size_t pieces) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUresult status = cuMemAddressReserve(block, pieces * BYTES, 0, 0, 0);
    for (size_t i = 0; i < pieces && !status; i++) {
        CUmemGenericAllocationHandle handle = 0;
        status = cuMemCreate(&handle, BYTES, &properties, 0); /* virtual */
        status = status ? status : cuMemMap(*block + i * BYTES, BYTES, 0, handle, 0);
        status = status ? status : cuMemRelease(handle);
    }
    return status;
}

static CUresult take(const char *kind, CUdeviceptr *block, bool to_keep) {
    size_t pitch = 0;
    if (!strcmp(kind, "plain"))
        return (CUresult)cudaMalloc((void **)block, BYTES); /* plain */
    if (!strcmp(kind, "pitched"))
        return cuMemAllocPitch(block, &pitch, PITCHED_WIDTH, PITCHED_HEIGHT, 4); /* pitched */
    if (!strcmp(kind, "managed"))
        return cuMemAllocManaged(block, BYTES, CU_MEM_ATTACH_GLOBAL); /* managed */
    if (!strcmp(kind, "pooled"))
        return cuMemAllocAsync(block, BYTES, NULL); /* pooled */
    if (!strcmp(kind, "pinned"))
        return (CUresult)cudaHostAlloc((void **)block, BYTES, 0); /* pinned */
    if (!strcmp(kind, "virtual"))
        return take_virtual(block, to_keep ? 1 : 2);
    *block = (CUdeviceptr)mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return cuMemHostRegister((void *)*block, BYTES, 0); /* registered */
}

static bool give_back(const char *kind, CUdeviceptr block) {
    const size_t range = 2 * (size_t)BYTES;
    if (!strcmp(kind, "pooled"))
        return !cuMemFreeAsync(block, NULL);
    if (!strcmp(kind, "pinned"))
        return !cudaFreeHost((void *)block);
    if (!strcmp(kind, "virtual"))
        return !cuMemUnmap(block, range) && !cuMemAddressFree(block, range);
    if (!strcmp(kind, "registered"))
        return !cuMemHostUnregister((void *)block) && !munmap((void *)block, BYTES);
    return !cuMemFree(block);
}

static void ignore(void) {}

/* As the Python adapter does for torch.profiler, it first asks memcurve to let go. */
static void start_profiler(void) {
    const char *injection = getenv("CUDA_INJECTION64_PATH");
    void *ours = injection ? dlopen(injection, RTLD_LAZY) : NULL, *cupti = cupti_open(), *subscriber = NULL;
    void (*yield)(void) = ours ? dlsym(ours, "memcurve_cupti_yield") : NULL;
    int (*subscribe)(void **, void (*)(void), void *) = cupti ? dlsym(cupti, "cuptiSubscribe") : NULL;
    if (yield)
        yield();
    printf("the profiler %s\n", subscribe && subscribe(&subscriber, ignore, NULL) == 0 ? "started" : "was refused");
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    if (cudaSetDevice(0) != cudaSuccess || cudaFree(NULL) != cudaSuccess)
        return 77;
    const char *kind = argv[1], *mode = argv[2];
    for (int step = 1; step <= STEPS; step++) {
        CUdeviceptr passing = 0, kept = 0;
        if (take(kind, &passing, false) || (strcmp(mode, "free") != 0 && take(kind, &kept, true)) ||
            !give_back(kind, passing))
            return 1;
        if (!strcmp(mode, "reset") && step % 30 == 0 && (cudaDeviceReset() || cudaFree(NULL)))
            return 1;
        if (!strcmp(mode, "profile") && step == STEPS / 2)
            start_profiler();
        usleep(1000 * (argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 0));
        memcurve_step();
    }
    return 0;
}
