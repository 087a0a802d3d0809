/* The CUDA backend: one stream on the rank's own device carries our kernels, cuBLAS, NCCL and all copies. */
#include <cublas_v2.h>
#include <nccl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend.h"
#include "launch.h"
#include "memcurve.h"

enum { STAGING_BYTES = 1 << 20, DEADLINE_S = 120 };

typedef struct {
    cudaStream_t stream;
    cublasHandle_t blas;
    ncclComm_t communicator;
    void *staging; /* pinned */
} Cuda;

static bool check_cuda(Backend *backend, cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or the next launch would report this one again */
    return fault_set(&backend->fault, status == cudaErrorMemoryAllocation ? FAULT_OUT_OF_MEMORY : FAULT_FAILED,
                     "%s: %s", call, cudaGetErrorString(status));
}

static bool check_blas(Backend *backend, cublasStatus_t status, const char *call) {
    return status == CUBLAS_STATUS_SUCCESS ||
           fault_set(&backend->fault, FAULT_FAILED, "%s: %s", call, cublasGetStatusString(status));
}

static bool check_nccl(Backend *backend, ncclResult_t status, const char *call) {
    return status == ncclSuccess || fault_set(&backend->fault, FAULT_FAILED, "%s: %s (NCCL_DEBUG=WARN says more)", call,
                                              ncclGetErrorString(status));
}

#define CUDA(call) check_cuda(backend, call, #call)
#define BLAS(call) check_blas(backend, call, #call)
#define NCCL(call) check_nccl(backend, call, #call)

static cudaStream_t stream_of(const Backend *backend) {
    return ((const Cuda *)backend->state)->stream;
}

static bool cuda_probe(Backend *backend) {
    backend->device_count = 0; /* left unwritten on failure */
    cudaError_t status = cudaGetDeviceCount(&backend->device_count);
    return (status == cudaSuccess && backend->device_count > 0) ||
           fault_set(&backend->fault, FAULT_UNAVAILABLE, "no usable GPU: %s",
                     cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
}

/* A blocking wait would hang for good on a collective whose peer has died. */
static bool cuda_synchronize(Backend *backend) {
    Cuda *cuda = backend->state;
    double deadline = MPI_Wtime() + DEADLINE_S;
    cudaError_t status;
    while ((status = cudaStreamQuery(cuda->stream)) == cudaErrorNotReady) {
        ncclResult_t remote = ncclSuccess;
        if (!NCCL(ncclCommGetAsyncError(cuda->communicator, &remote)) || !check_nccl(backend, remote, "a collective"))
            return false;
        if (MPI_Wtime() > deadline)
            return fault_set(&backend->fault, FAULT_FAILED, "the GPU did not finish in %d s", DEADLINE_S);
        sched_yield();
    }
    return check_cuda(backend, status, "cudaStreamQuery");
}

/* NCCL refuses two ranks on one GPU of one host. As hosts of their own they pass, and talk through sockets. */
static void allow_shared_devices(const Backend *backend) {
    if (backend->local_ranks <= backend->device_count)
        return;
    char identity[32];
    snprintf(identity, sizeof identity, "memcurve-rank-%d", backend->rank);
    setenv("NCCL_HOSTID", identity, 1);
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    setenv("NCCL_MNNVL_ENABLE", "0", 0);
    if (backend->local_ranks == backend->ranks) {
        setenv("NCCL_SOCKET_IFNAME", "lo", 0);
        setenv("NCCL_IB_DISABLE", "1", 0);
    }
    memcurve_describe("gpu.sharing", "NCCL_HOSTID");
}

static bool describe(Backend *backend) {
    int driver = 0, runtime = 0, nccl = 0;
    struct cudaDeviceProp properties;
    if (!CUDA(cudaDriverGetVersion(&driver)) || !CUDA(cudaRuntimeGetVersion(&runtime)) ||
        !NCCL(ncclGetVersion(&nccl)) || !CUDA(cudaGetDeviceProperties(&properties, backend->device)))
        return false;
    char text[32];
    snprintf(text, sizeof text, "%d.%d", driver / 1000, driver % 1000 / 10);
    memcurve_describe("cuda.driver", text);
    snprintf(text, sizeof text, "%d.%d", runtime / 1000, runtime % 1000 / 10);
    memcurve_describe("cuda.runtime", text);
    snprintf(text, sizeof text, "%d.%d.%d", nccl / 10000, nccl % 10000 / 100, nccl % 100);
    memcurve_describe("nccl", text);
    memcurve_describe("gpu", properties.name);
    memcurve_counter("host.pinned", STAGING_BYTES);
    return true;
}

static bool open_locally(Backend *backend, ncclUniqueId *id) {
    Cuda *cuda = backend->state = calloc(1, sizeof(Cuda));
    if (!cuda)
        return fault_set(&backend->fault, FAULT_FAILED, "out of host memory");
    allow_shared_devices(backend);
    return CUDA(cudaSetDevice(backend->device)) &&
           CUDA(cudaStreamCreateWithFlags(&cuda->stream, cudaStreamNonBlocking)) &&
           CUDA(cudaHostAlloc(&cuda->staging, STAGING_BYTES, cudaHostAllocPortable)) &&
           BLAS(cublasCreate(&cuda->blas)) && BLAS(cublasSetStream(cuda->blas, cuda->stream)) && describe(backend) &&
           (backend->rank != 0 || NCCL(ncclGetUniqueId(id)));
}

static bool cuda_open(Backend *backend) {
    ncclUniqueId id;
    /* No rank may enter NCCL's rendezvous unless all will. */
    int ready = open_locally(backend, &id);
    MPI_Allreduce(MPI_IN_PLACE, &ready, 1, MPI_INT, MPI_LAND, backend->world);
    if (!ready)
        return fault_set(&backend->fault, FAULT_FAILED, "another rank could not open its GPU");
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, backend->world);
    Cuda *cuda = backend->state;
    return NCCL(ncclCommInitRank(&cuda->communicator, backend->ranks, id, backend->rank));
}

static void cuda_close(Backend *backend) {
    Cuda *cuda = backend->state;
    if (cuda->communicator) {
        if (backend->fault.kind == FAULT_NONE && cuda_synchronize(backend) &&
            NCCL(ncclCommFinalize(cuda->communicator)))
            NCCL(ncclCommDestroy(cuda->communicator));
        else
            NCCL(ncclCommAbort(cuda->communicator));
    }
    if (cuda->blas)
        BLAS(cublasDestroy(cuda->blas));
    if (cuda->staging)
        CUDA(cudaFreeHost(cuda->staging));
    if (cuda->stream)
        CUDA(cudaStreamDestroy(cuda->stream));
    free(cuda);
}

static bool cuda_capacity(Backend *backend, int device, size_t *bytes) {
    struct cudaDeviceProp properties;
    if (!CUDA(cudaGetDeviceProperties(&properties, device)))
        return false;
    *bytes = properties.totalGlobalMem;
    return true;
}

static bool cuda_allocate(Backend *backend, int device, size_t bytes, void **memory) {
    bool allocated = CUDA(cudaSetDevice(device)) && CUDA(cudaMalloc(memory, bytes));
    return CUDA(cudaSetDevice(backend->device)) && allocated;
}

/* cudaFree waits only for the memory's own device, while our stream may still be copying from it. */
static bool cuda_release(Backend *backend, int device, void *memory, size_t bytes) {
    bool released = cuda_synchronize(backend) && CUDA(cudaSetDevice(device)) && CUDA(cudaFree(memory));
    return CUDA(cudaSetDevice(backend->device)) && released;
}

static bool cuda_copy(Backend *backend, void *to, const void *from, size_t bytes) {
    return CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(backend)));
}

static size_t next_piece(size_t done, size_t bytes) {
    return bytes - done < STAGING_BYTES ? bytes - done : STAGING_BYTES;
}

static bool cuda_upload(Backend *backend, void *to, const void *host, size_t bytes) {
    Cuda *cuda = backend->state;
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        /* The last upload may still be reading the staging buffer. */
        if (!cuda_synchronize(backend))
            return false;
        memcpy(cuda->staging, (const char *)host + done, next_piece(done, bytes));
        if (!cuda_copy(backend, (char *)to + done, cuda->staging, next_piece(done, bytes)))
            return false;
    }
    return true;
}

static bool cuda_download(Backend *backend, void *host, const void *from, size_t bytes) {
    Cuda *cuda = backend->state;
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        if (!cuda_copy(backend, cuda->staging, (const char *)from + done, next_piece(done, bytes)) ||
            !cuda_synchronize(backend))
            return false;
        memcpy((char *)host + done, cuda->staging, next_piece(done, bytes));
    }
    return true;
}

static bool cuda_fill(Backend *backend, float *values, float value, size_t count) {
    return CUDA(launch_fill(stream_of(backend), values, value, count));
}

static bool cuda_add_scaled(Backend *backend, float *to, const float *from, float factor, size_t count) {
    return CUDA(launch_add_scaled(stream_of(backend), to, from, factor, count));
}

/* cuBLAS is column-major, where a row-major matrix reads as its transpose: so it computes C' = B' * A'. */
static bool cuda_matmul(Backend *backend, float *c, const float *a, const float *b, MatmulShape shape) {
    const Cuda *cuda = backend->state;
    const float one = 1, zero = 0;
    return BLAS(cublasSgemm(cuda->blas, shape.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                            shape.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, shape.columns, shape.rows, shape.inner, &one,
                            b, shape.transpose_b ? shape.inner : shape.columns, a,
                            shape.transpose_a ? shape.rows : shape.inner, &zero, c, shape.columns));
}

static bool cuda_add_bias(Backend *backend, float *matrix, const float *bias, int rows, int columns) {
    return CUDA(launch_add_bias(stream_of(backend), matrix, bias, rows, columns));
}

static bool cuda_sum_rows(Backend *backend, float *sums, const float *matrix, int rows, int columns) {
    return CUDA(launch_sum_rows(stream_of(backend), sums, matrix, rows, columns));
}

static bool cuda_gate(Backend *backend, float *to, const float *from, const float *gate, size_t count) {
    return CUDA(launch_gate(stream_of(backend), to, from, gate, count));
}

static bool cuda_cross_entropy(Backend *backend, float *shares, float *gradient, const float *logits,
                               const float *labels, int rows, int columns) {
    return CUDA(launch_cross_entropy(stream_of(backend), shares, gradient, logits, labels, rows, columns));
}

static bool cuda_adam(Backend *backend, float *weights, float *mean, float *variance, const float *gradient,
                      size_t count, AdamStep step) {
    return CUDA(launch_adam(stream_of(backend), weights, mean, variance, gradient, count, step));
}

static bool cuda_all_reduce_sum(Backend *backend, float *values, size_t count) {
    const Cuda *cuda = backend->state;
    return NCCL(ncclAllReduce(values, values, count, ncclFloat, ncclSum, cuda->communicator, cuda->stream));
}

static bool cuda_broadcast(Backend *backend, float *values, size_t count, int root) {
    const Cuda *cuda = backend->state;
    return NCCL(ncclBroadcast(values, values, count, ncclFloat, root, cuda->communicator, cuda->stream));
}

const BackendTable backend_table = {
    .name = "cuda",
    .probe = cuda_probe,
    .open = cuda_open,
    .close = cuda_close,
    .capacity = cuda_capacity,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .upload = cuda_upload,
    .download = cuda_download,
    .copy = cuda_copy,
    .synchronize = cuda_synchronize,
    .fill = cuda_fill,
    .add_scaled = cuda_add_scaled,
    .matmul = cuda_matmul,
    .add_bias = cuda_add_bias,
    .sum_rows = cuda_sum_rows,
    .gate = cuda_gate,
    .cross_entropy = cuda_cross_entropy,
    .adam = cuda_adam,
    .all_reduce_sum = cuda_all_reduce_sum,
    .broadcast = cuda_broadcast,
};
