#ifndef STAND_IN_TRACED_H
#define STAND_IN_TRACED_H

#include "driver.h"

/* The body of a driver call that a tool can subscribe to, with CUPTI's own struct of its parameters. */
#define TRACED(name, action, ...)                                                                                      \
    name##_params parameters = {__VA_ARGS__};                                                                          \
    CUresult status = CUDA_ERROR_UNKNOWN;                                                                              \
    stand_in_notify(CUPTI_API_ENTER, CUPTI_DRIVER_TRACE_CBID_##name, &parameters, &status);                            \
    status = stand_in_sticky_error ? stand_in_sticky_error : (action);                                                 \
    stand_in_notify(CUPTI_API_EXIT, CUPTI_DRIVER_TRACE_CBID_##name, &parameters, &status);                             \
    return status

#endif
