/* The little of CUPTI that we use, declared here so that memcurve builds without the toolkit and runs with whichever
 * version the job has. The stand-in's tests hold every number and layout to the real headers. */
#ifndef MEMCURVE_CUPTI_ABI_H
#define MEMCURVE_CUPTI_ABI_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ABI_ENTER = 0,
    ABI_DRIVER_DOMAIN = 1,
    ABI_RESOURCE_DOMAIN = 3,
    ABI_CONTEXT_ENDS = 2,
    ABI_ANOTHER_SUBSCRIBER = 39
};
/* In ABI_LOCATION_DEVICE_PART (from CUDA 13.5) the location's lowest byte is the device. */
enum { ABI_LOCATION_DEVICE = 1, ABI_LOCATION_HOST = 2, ABI_LOCATION_LAST_HOST = 4, ABI_LOCATION_DEVICE_PART = 6 };

/* How a call's parameters read, as words. */
typedef enum {
    CALL_ALLOCATE,         /* where the address goes; bytes */
    CALL_ALLOCATE_PITCHED, /* where the address goes; where the pitch goes; width; height */
    CALL_ALLOCATE_POOLED,  /* as CALL_ALLOCATE; belongs to no context */
    CALL_PIN,              /* as CALL_ALLOCATE */
    CALL_REGISTER,         /* address; bytes */
    CALL_FREE,             /* address */
    CALL_CREATE,           /* where the handle goes; bytes; AbiProperties */
    CALL_RETAIN,           /* where the handle goes */
    CALL_RELEASE,          /* handle */
    CALL_MAP,              /* address; bytes; offset; handle */
    CALL_UNMAP,            /* address; bytes */
    CALL_BEGIN_GRAPH,      /* none that we read */
} CallKind;

/* Calls that only make sense together: a block that one of them takes, another gives back. */
enum { FAMILY_NONE = 0, FAMILY_DEVICE = 1, FAMILY_PINNED = 2, FAMILY_VIRTUAL = 4, FAMILY_ALL = 7 };

/* A graph that is captured into, as by cuStreamBeginCaptureToGraph, has been made by cuGraphCreate. */
#define FOR_EACH_DRIVER_CALL(DO)                                                                                       \
    DO(cuMemAlloc_v2, 243, CALL_ALLOCATE, FAMILY_DEVICE)                                                               \
    DO(cuMemAllocManaged, 371, CALL_ALLOCATE, FAMILY_DEVICE)                                                           \
    DO(cuMemAllocPitch_v2, 244, CALL_ALLOCATE_PITCHED, FAMILY_DEVICE)                                                  \
    DO(cuMemAllocAsync, 598, CALL_ALLOCATE_POOLED, FAMILY_DEVICE)                                                      \
    DO(cuMemAllocAsync_ptsz, 599, CALL_ALLOCATE_POOLED, FAMILY_DEVICE)                                                 \
    DO(cuMemAllocFromPoolAsync, 611, CALL_ALLOCATE_POOLED, FAMILY_DEVICE)                                              \
    DO(cuMemAllocFromPoolAsync_ptsz, 612, CALL_ALLOCATE_POOLED, FAMILY_DEVICE)                                         \
    DO(cuMemFree_v2, 245, CALL_FREE, FAMILY_DEVICE)                                                                    \
    DO(cuMemFreeAsync, 600, CALL_FREE, FAMILY_DEVICE)                                                                  \
    DO(cuMemFreeAsync_ptsz, 601, CALL_FREE, FAMILY_DEVICE)                                                             \
    DO(cuMemHostAlloc, 39, CALL_PIN, FAMILY_PINNED)                                                                    \
    DO(cuMemAllocHost_v2, 294, CALL_PIN, FAMILY_PINNED)                                                                \
    DO(cuMemHostRegister_v2, 379, CALL_REGISTER, FAMILY_PINNED)                                                        \
    DO(cuMemFreeHost, 38, CALL_FREE, FAMILY_PINNED)                                                                    \
    DO(cuMemHostUnregister, 302, CALL_FREE, FAMILY_PINNED)                                                             \
    DO(cuMemCreate, 549, CALL_CREATE, FAMILY_VIRTUAL)                                                                  \
    DO(cuMemRetainAllocationHandle, 565, CALL_RETAIN, FAMILY_VIRTUAL)                                                  \
    DO(cuMemRelease, 550, CALL_RELEASE, FAMILY_VIRTUAL)                                                                \
    DO(cuMemMap, 551, CALL_MAP, FAMILY_VIRTUAL)                                                                        \
    DO(cuMemUnmap, 552, CALL_UNMAP, FAMILY_VIRTUAL)                                                                    \
    DO(cuStreamBeginCapture, 495, CALL_BEGIN_GRAPH, FAMILY_NONE)                                                       \
    DO(cuStreamBeginCapture_ptsz, 496, CALL_BEGIN_GRAPH, FAMILY_NONE)                                                  \
    DO(cuStreamBeginCapture_v2, 539, CALL_BEGIN_GRAPH, FAMILY_NONE)                                                    \
    DO(cuStreamBeginCapture_v2_ptsz, 540, CALL_BEGIN_GRAPH, FAMILY_NONE)                                               \
    DO(cuGraphCreate, 501, CALL_BEGIN_GRAPH, FAMILY_NONE)

/* CUPTI 13.5 has dropped this one, and a later version may give its number to another call. */
#define FOR_EACH_RETIRED_CALL(DO) DO(cuMemHostAlloc_v2, 271, CALL_PIN, FAMILY_PINNED)

/* The start of CUpti_CallbackData. */
typedef struct {
    int site;
    const char *function;
    const uint64_t *parameters;
    const int *status;
    const char *symbol;
    void *context;
} AbiCall;

/* The start of CUmemAllocationProp. */
typedef struct {
    int type, handle_types, location_type, location;
} AbiProperties;

/* The job's own copy comes first: two in one process would fight over the driver. NULL if there is none. */
static inline void *cupti_open(void) {
    static const char *const NAMES[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so.11.7",
                                        "libcupti.so"};
    static const char *const FOLDERS[] = {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"};
    const size_t names = sizeof NAMES / sizeof *NAMES;
    void *library = NULL;
    for (size_t i = 0; i < names && !library; i++)
        library = dlopen(NAMES[i], RTLD_LAZY | RTLD_NOLOAD);
    if (!library && getenv("MEMCURVE_CUPTI"))
        return dlopen(getenv("MEMCURVE_CUPTI"), RTLD_LAZY);
    for (size_t i = 0; i < names * (sizeof FOLDERS / sizeof *FOLDERS) && !library; i++) {
        char path[80];
        snprintf(path, sizeof path, "%s%s", FOLDERS[i / names], NAMES[i % names]);
        library = dlopen(path, RTLD_LAZY);
    }
    return library;
}

#endif
