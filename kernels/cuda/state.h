/* What the CUDA backend's files share. */
#ifndef MEMCURVE_CUDA_STATE_H
#define MEMCURVE_CUDA_STATE_H

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <nccl.h>

#include "backend.h"

struct Communicator {
    ncclComm_t nccl;
    Communicator *next;
};

typedef struct {
    cudaStream_t stream;
    cublasHandle_t blas;
    Communicator *communicators; /* all that are open, since each may report an error and has to be aborted */
    void *staging;               /* pinned */

} Cuda;

static inline bool check_cuda(Backend *backend, cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or the next launch would report this one again */
    return fault_set(&backend->fault, status == cudaErrorMemoryAllocation ? FAULT_OUT_OF_MEMORY : FAULT_FAILED,
                     "%s: %s", call, cudaGetErrorString(status));
}

#define CUDA(call) check_cuda(backend, call, #call)

#pragma GCC visibility push(hidden)

/* collectives.c */
/* Collective, and before any other call of NCCL's. `uuid` is that of the rank's own GPU. */
bool cuda_prepare_nccl(Backend *backend, const cudaUUID_t *uuid);
bool cuda_warm_up(Backend *backend);
bool cuda_synchronize(Backend *backend);
bool cuda_new_communicator(Backend *backend, Communicator **communicator);
bool cuda_free_communicator(Backend *backend, Communicator *communicator);
bool cuda_all_reduce_sum(Backend *backend, Communicator *communicator, float *values, size_t count);
bool cuda_broadcast(Backend *backend, float *values, size_t count, int root);
bool cuda_all_gather(Backend *backend, float *all, const float *own, size_t count);

#pragma GCC visibility pop

#endif
