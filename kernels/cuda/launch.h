/* Launchers for our kernels. Each queues its work on `stream` and returns the launch's status. */
#ifndef MEMCURVE_CUDA_LAUNCH_H
#define MEMCURVE_CUDA_LAUNCH_H

#include <cuda_runtime_api.h>

#include "bodies.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DECLARE_LAUNCHER(name) cudaError_t launch_##name(cudaStream_t stream, KernelArguments arguments);
FOR_EACH_KERNEL(DECLARE_LAUNCHER)

#ifdef __cplusplus
}
#endif

#endif
