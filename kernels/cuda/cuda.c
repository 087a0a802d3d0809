/* The CUDA backend: one stream on the rank's own device carries our kernels, cuBLAS, NCCL and all copies. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launch.h"
#include "memcurve.h"
#include "state.h"

enum { STAGING_BYTES = 1 << 20 };

static bool check_blas(Backend *backend, cublasStatus_t status, const char *call) {
    return status == CUBLAS_STATUS_SUCCESS ||
           fault_set(&backend->fault, FAULT_FAILED, "%s: %s", call, cublasGetStatusString(status));
}

#define BLAS(call) check_blas(backend, call, #call)
#define LAUNCH(name, ...)                                                                                              \
    check_cuda(backend, launch_##name(stream_of(backend), (KernelArguments){__VA_ARGS__}), "kernel " #name)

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

/* The harness numbers devices as nvidia-smi does, and needs the UUID for that. */
static void describe_device(int device, const cudaUUID_t *uuid) {
    char key[32], text[2 * sizeof *uuid + 1];
    for (size_t i = 0; i < sizeof *uuid; i++)
        snprintf(text + 2 * i, 3, "%02x", (unsigned char)uuid->bytes[i]);
    snprintf(key, sizeof key, "device%d.uuid", device);
    memcurve_describe(key, text);
}

static void describe_version(const char *key, int version) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
    memcurve_describe(key, text);
}

static bool cuda_pin(Backend *backend, size_t bytes, void **host) {
    if (!CUDA(cudaHostAlloc(host, bytes, cudaHostAllocPortable)))
        return false;
    backend_count_pinned(backend, *host, (ptrdiff_t)bytes);
    return true;
}

/* Freeing waits for the GPU with no deadline, so after a fault memory is left to the end of the process. */
static bool may_free(Backend *backend) {
    return backend->fault.kind == FAULT_NONE && cuda_synchronize(backend);
}

static bool cuda_unpin(Backend *backend, void *host, size_t bytes) {
    backend_count_pinned(backend, host, -(ptrdiff_t)bytes);
    return may_free(backend) && CUDA(cudaFreeHost(host));
}

static bool open_locally(Backend *backend, struct cudaDeviceProp *properties) {
    Cuda *cuda = backend->state = calloc(1, sizeof(Cuda));
    if (!cuda)
        return fault_set(&backend->fault, FAULT_FAILED, "out of host memory");
    int driver = 0, runtime = 0;
    if (!CUDA(cudaDriverGetVersion(&driver)) || !CUDA(cudaRuntimeGetVersion(&runtime)) ||
        !CUDA(cudaGetDeviceProperties(properties, backend->device)))
        return false;
    describe_device(backend->device, &properties->uuid);
    describe_version("cuda.driver", driver);
    describe_version("cuda.runtime", runtime);
    memcurve_describe("gpu", properties->name);
    return CUDA(cudaSetDevice(backend->device)) &&
           CUDA(cudaStreamCreateWithFlags(&cuda->stream, cudaStreamNonBlocking)) &&
           cuda_pin(backend, STAGING_BYTES, &cuda->staging) && BLAS(cublasCreate(&cuda->blas)) &&
           BLAS(cublasSetStream(cuda->blas, cuda->stream));
}

static bool cuda_open(Backend *backend) {
    struct cudaDeviceProp properties;
    return backend_agree(backend, open_locally(backend, &properties)) &&
           backend_agree(backend, cuda_prepare_nccl(backend, &properties.uuid)) &&
           backend_agree(backend, cuda_new_communicator(backend, &backend->all)) && cuda_warm_up(backend);
}

static void cuda_close(Backend *backend) {
    Cuda *cuda = backend->state;
    while (cuda->communicators)
        cuda_free_communicator(backend, cuda->communicators);
    if (backend->fault.kind == FAULT_NONE)
        (void)(BLAS(cublasDestroy(cuda->blas)) && cuda_unpin(backend, cuda->staging, STAGING_BYTES) &&
               CUDA(cudaStreamDestroy(cuda->stream)));
    free(cuda);
}

static bool cuda_capacity(Backend *backend, int device, size_t *bytes) {
    struct cudaDeviceProp properties;
    if (!CUDA(cudaGetDeviceProperties(&properties, device)))
        return false;
    describe_device(device, &properties.uuid);
    *bytes = properties.totalGlobalMem;
    return true;
}

static bool cuda_used(Backend *backend, size_t *bytes) {
    size_t spare = 0, total = 0;
    bool known = CUDA(cudaMemGetInfo(&spare, &total));
    *bytes = total - spare;
    return known;
}

static bool cuda_allocate(Backend *backend, int device, size_t bytes, void **memory) {
    bool allocated = CUDA(cudaSetDevice(device)) && CUDA(cudaMalloc(memory, bytes));
    return CUDA(cudaSetDevice(backend->device)) && allocated;
}

/* cudaFree waits only for the memory's own device, while our stream may still be copying from it. */
static bool cuda_release(Backend *backend, int device, void *memory, size_t bytes) {
    bool released = may_free(backend) && CUDA(cudaSetDevice(device)) && CUDA(cudaFree(memory));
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
    return LAUNCH(fill, count, .to = values, .scalar = value);
}

static bool cuda_add_scaled(Backend *backend, float *to, const float *from, float factor, size_t count) {
    return LAUNCH(add_scaled, count, .to = to, .from = from, .scalar = factor);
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
    return LAUNCH(add_bias, (size_t)rows * columns, .to = matrix, .from = bias, .columns = columns);
}

static bool cuda_sum_rows(Backend *backend, float *sums, const float *matrix, int rows, int columns) {
    return LAUNCH(sum_rows, columns, .to = sums, .from = matrix, .rows = rows, .columns = columns);
}

static bool cuda_gate(Backend *backend, float *to, const float *from, const float *gate, size_t count) {
    return LAUNCH(gate, count, .to = to, .from = from, .second_from = gate);
}

static bool cuda_cross_entropy(Backend *backend, float *shares, float *gradient, const float *logits,
                               const float *labels, int rows, int columns) {
    return LAUNCH(cross_entropy, rows, .to = shares, .second_to = gradient, .from = logits, .second_from = labels,
                  .rows = rows, .columns = columns);
}

static bool cuda_adam(Backend *backend, float *weights, float *mean, float *variance, const float *gradient,
                      size_t count, AdamStep step) {
    return LAUNCH(adam, count, .to = weights, .second_to = mean, .third_to = variance, .from = gradient, .step = step);
}

const BackendTable backend_table = {
    .name = "cuda",
    .probe = cuda_probe,
    .open = cuda_open,
    .close = cuda_close,
    .capacity = cuda_capacity,
    .used = cuda_used,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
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
    .new_communicator = cuda_new_communicator,
    .free_communicator = cuda_free_communicator,
    .all_reduce_sum = cuda_all_reduce_sum,
    .all_gather = cuda_all_gather,
    .broadcast = cuda_broadcast,
};
