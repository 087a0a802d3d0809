/* Start-up, devices, contexts and the calls to a tool. */
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memcurve.h"

enum { CONTEXT_BYTES = 128 * MACHINE_MIB };

Tool stand_in_tool;
CUresult stand_in_sticky_error;

static struct CUctx_st contexts[MACHINE_MAX_DEVICES];
static int visible_count = -1, current;
static __thread bool in_callback;

void stand_in_complain(const char *what) {
    fprintf(stderr, "stand-in: %s\n", what);
}

/* An entry of CUDA_VISIBLE_DEVICES: a place in CUDA's order, or the start of a UUID. */
static int find_device(const char *entry, size_t length) {
    int count = machine_devices(), place = (int)strtol(entry, NULL, 10);
    if (*entry >= '0' && *entry <= '9')
        return place >= count ? -1 : machine_fault("reversed-order", 0) ? count - 1 - place : place;
    for (int device = 0; device < count && length > 4; device++) {
        char text[48];
        machine_uuid_text(device, entry, text);
        if (strncmp(text, entry, length) == 0)
            return device;
    }
    return -1;
}

CUresult cuInit(unsigned flags) {
    if (machine_fault("old-driver", 0))
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    if (visible_count < 0) {
        const char *entry = getenv("CUDA_VISIBLE_DEVICES"), *injection = getenv("CUDA_INJECTION64_PATH");
        entry = entry ? entry : "0,1,2,3,4,5,6,7";
        for (visible_count = 0; visible_count < MACHINE_MAX_DEVICES; entry += *entry == ',') {
            int device = find_device(entry, strcspn(entry, ","));
            if (device < 0)
                break;
            contexts[visible_count] = (struct CUctx_st){visible_count, device, false};
            visible_count++;
            entry += strcspn(entry, ",");
        }
        memcurve_describe("devices", "emulated");
        void *tool = injection ? dlopen(injection, RTLD_NOW) : NULL;
        int (*initialise)(void) = tool ? dlsym(tool, "InitializeInjection") : NULL;
        if (initialise)
            initialise();
    }
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    *count = visible_count;
    return visible_count < 0 ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    if (in_callback) {
        stand_in_complain("a CUPTI callback called the driver");
        abort();
    }
    *device = ordinal;
    return ordinal >= 0 && ordinal < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    CUresult status = cuDeviceGet(&device, device);
    if (status == CUDA_SUCCESS)
        machine_uuid(contexts[device].device, (unsigned char *)uuid->bytes);
    return status;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return cuDeviceGet(device, current);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    *flags = 0;
    *active = contexts[device].exists;
    return CUDA_SUCCESS;
}

CUcontext stand_in_context(void) {
    CUcontext context = &contexts[current];
    context->exists = context->exists || (cuInit(0) == CUDA_SUCCESS && machine_charge(context->device, CONTEXT_BYTES));
    return context;
}

CUresult stand_in_select(int ordinal) {
    if (ordinal < 0 || ordinal >= visible_count)
        return CUDA_ERROR_INVALID_DEVICE;
    current = ordinal;
    return stand_in_context()->exists ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void call_tool(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    in_callback = true;
    stand_in_tool.callback(stand_in_tool.user, domain, id, data);
    in_callback = false;
}

void stand_in_end_context(void) {
    CUcontext context = stand_in_context();
    if (stand_in_tool.context_ends)
        call_tool(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                  &(CUpti_ResourceData){.context = context});
    stand_in_free_all(context);
    machine_charge(context->device, -CONTEXT_BYTES);
    context->exists = false;
}

void stand_in_notify(CUpti_ApiCallbackSite site, CUpti_CallbackId id, const void *parameters, CUresult *status) {
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionParams = parameters,
                               .functionReturnValue = status,
                               .context = stand_in_context()};
    if (stand_in_tool.calls[id])
        call_tool(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}
