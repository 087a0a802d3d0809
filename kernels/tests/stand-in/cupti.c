/* The stand-in for CUPTI's callbacks. It also holds the harness's own declarations to the real headers. */
#include <stddef.h>

#include "agent/cupti/abi.h"
#include "driver.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #theirs);
#define SAME_ID(name, id, kind) SAME(id, CUPTI_DRIVER_TRACE_CBID_##name)
FOR_EACH_DRIVER_CALL(SAME_ID)
SAME(ABI_ENTER, CUPTI_API_ENTER)
SAME(ABI_DRIVER_DOMAIN, CUPTI_CB_DOMAIN_DRIVER_API)
SAME(ABI_RESOURCE_DOMAIN, CUPTI_CB_DOMAIN_RESOURCE)
SAME(ABI_CONTEXT_ENDS, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
SAME(ABI_ANOTHER_SUBSCRIBER, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
SAME(ABI_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE)
SAME(offsetof(AbiCall, parameters), offsetof(CUpti_CallbackData, functionParams))
SAME(offsetof(AbiCall, status), offsetof(CUpti_CallbackData, functionReturnValue))
SAME(offsetof(AbiCall, context), offsetof(CUpti_CallbackData, context))
SAME(offsetof(AbiProperties, location), offsetof(CUmemAllocationProp, location.id))
/* The calls that the stand-in's driver does not make. */
SAME(8, offsetof(cuMemAllocFromPoolAsync_params, bytesize))
SAME(8, offsetof(cuMemAllocFromPoolAsync_ptsz_params, bytesize))
SAME(8, offsetof(cuMemAllocAsync_ptsz_params, bytesize))
SAME(8, offsetof(cuMemAllocHost_v2_params, bytesize))
SAME(0, offsetof(cuMemFreeAsync_ptsz_params, dptr))

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *user) {
    if (machine_fault("cupti-start", 0))
        return CUPTI_ERROR_UNKNOWN;
    if (stand_in_tool.callback || machine_fault("cupti-taken", 0))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    stand_in_tool = (Tool){.callback = callback, .user = user};
    *subscriber = (CUpti_SubscriberHandle)&stand_in_tool;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    stand_in_tool = (Tool){0};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    static long occasion;
    if (subscriber != (void *)&stand_in_tool || machine_fault("cupti-refuses", ++occasion))
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE)
        stand_in_tool.calls[id] = enable;
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        stand_in_tool.context_ends = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *ordinal) {
    *ordinal = (uint32_t)(context ? context : stand_in_context())->ordinal;
    return CUPTI_SUCCESS;
}
