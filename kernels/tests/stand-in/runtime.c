/* The stand-in for libcudart, less launches. The driver's error numbers are the runtime's too. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <string.h>

#include "runtime.h"

static cudaError_t last_error;

cudaError_t runtime_outcome(int status) {
    if (status != cudaSuccess && status != cudaErrorNotReady)
        last_error = (cudaError_t)status;
    return (cudaError_t)status;
}

/* Any call may be the first. */
#define FORWARD(call) runtime_outcome(cuInit(0) ? cuInit(0) : (call))

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return stand_in_sticky_error ? (cudaError_t)stand_in_sticky_error : error;
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorNoDevice:
        return "no CUDA-capable device is detected";
    case cudaErrorSystemDriverMismatch:
        return "the driver does not match";
    case cudaErrorIllegalAddress:
        return "an illegal memory access";
    case cudaErrorInvalidConfiguration:
        return "an invalid launch shape";
    case cudaErrorInvalidResourceHandle:
        return "a stream of another device";
    case cudaErrorLaunchFailure:
        return "a launch failure";
    default:
        return "an invalid argument";
    }
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    return FORWARD(cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *ordinal) {
    return FORWARD(cuCtxGetDevice(ordinal));
}

cudaError_t cudaSetDevice(int ordinal) {
    return FORWARD(stand_in_select(ordinal));
}

cudaError_t cudaDeviceReset(void) {
    stand_in_end_context();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal) {
    *properties = (struct cudaDeviceProp){
        .name = MACHINE_NAME, .totalGlobalMem = MACHINE_DEVICE_BYTES, .major = 9, .multiProcessorCount = 1};
    return FORWARD(cuDeviceGetUuid(&properties->uuid, ordinal));
}

cudaError_t cudaMemGetInfo(size_t *spare, size_t *total) {
    *total = MACHINE_DEVICE_BYTES;
    *spare = *total - (size_t)machine_used_bytes(stand_in_context()->device);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    return FORWARD(cuMemAlloc((CUdeviceptr *)pointer, bytes));
}

cudaError_t cudaFree(void *pointer) {
    return FORWARD(pointer ? cuMemFree((CUdeviceptr)pointer) : stand_in_select(stand_in_context()->ordinal));
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    return FORWARD(cuMemHostAlloc(pointer, bytes, flags));
}

cudaError_t cudaFreeHost(void *pointer) {
    return FORWARD(cuMemFreeHost(pointer));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return FORWARD(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return FORWARD(cuStreamDestroy(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return FORWARD(cuStreamQuery(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return FORWARD(cuStreamSynchronize(stream));
}

/* PyTorch asks these two before it allocates. */
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 0;
    *greatest = -1;
    return cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} Copy;

static CUresult copy(int ordinal, void *arguments) {
    const Copy *job = arguments;
    if ((stand_in_kind(job->to) && !stand_in_open(ANY_DEVICE, job->to, job->bytes)) ||
        (stand_in_kind(job->from) && !stand_in_open(ANY_DEVICE, job->from, job->bytes)))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    memmove(job->to, job->from, job->bytes);
    stand_in_count_copies(job->to, 0, -1);
    stand_in_count_copies(job->from, -1, 0);
    return CUDA_SUCCESS;
}

/* A copy to or from pageable memory is over when the call returns. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
    CUresult status = stand_in_enqueue(stream, copy, &(Copy){to, from, bytes}, sizeof(Copy));
    if (status != CUDA_SUCCESS)
        return runtime_outcome(status);
    stand_in_count_copies(to, 0, 1);
    stand_in_count_copies(from, 1, 0);
    return stand_in_kind(to) && stand_in_kind(from) ? cudaSuccess : cudaStreamSynchronize(stream);
}
