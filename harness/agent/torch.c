/* PyTorch's CUDA allocator tells its profiler of every block, through a call from one of its libraries to another.
 * Standing in that call gives each tensor a stack, where the driver sees only the segments that they are cut from. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "agent.h"
#include "memcurve.h"

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum { DEVICE_TYPE_CUDA = 1 };

/* `device` is a register that holds c10::Device: the type in its lowest byte, and the index in the next. */
typedef void Report(void *block, int64_t bytes, size_t allocated, size_t reserved, uint64_t device);

/* Python loads torch's libraries out of the global scope, so the search starts from the caller's library. */
static Report *find_original(uintptr_t caller) {
    static Report *original;
    Report *found = LOAD(original);
    if (found)
        return found;
    Dl_info place;
    found = (Report *)dlsym(RTLD_NEXT, REPORT);
    void *library = found ? NULL : dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!found && !library && dladdr((void *)caller, &place))
        library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    found = library ? (Report *)dlsym(library, REPORT) : found;
    dlerror();
    STORE(original, found);
    return found;
}

EXPORT Report torch_report __asm__(REPORT);

void torch_report(void *block, int64_t bytes, size_t allocated, size_t reserved, uint64_t device) {
    int saved_errno = errno, index = (int)(device >> 8 & 0xFF);
    Report *original = find_original(CALLER);
    if ((device & 0xFF) == DEVICE_TYPE_CUDA && index <= INT8_MAX) {
        char name[CHANNEL_NAME_BYTES];
        snprintf(name, sizeof name, "device%d.reserved", index);
        memcurve_agent_request(MEMCURVE_REQUEST_COUNTER, name, NULL, (int64_t)reserved);
        snprintf(name, sizeof name, "device%d.allocated", index);
        memcurve_agent_request(MEMCURVE_REQUEST_COUNTER, name, NULL, (int64_t)allocated);
        memcurve_agent_request(bytes > 0 ? MEMCURVE_REQUEST_ALLOCATED : MEMCURVE_REQUEST_RELEASED, name, block, bytes);
    }
    errno = saved_errno;
    if (original && original != torch_report)
        original(block, bytes, allocated, reserved, device);
}
