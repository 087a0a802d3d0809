/* The CPU backend: OpenBLAS, MPI collectives, and one emulated device per rank on the host. */
#include <cblas.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend.h"
#include "memcurve.h"

static const size_t DEVICE_BYTES = (size_t)1 << 30;
enum { CHANNEL_BYTES = 2 << 20 };

/* Like NCCL's, it passes values through a buffer on the device that the framework's allocator does not know of. */
struct Communicator {
    MPI_Comm mpi;
    float *channel;
    Communicator *next;
};

typedef struct {
    size_t used_bytes[BACKEND_MAX_DEVICES];
    size_t total_bytes;
    Communicator *communicators;
} Devices;

static bool cpu_probe(Backend *backend) {
    backend->device_count = backend->local_ranks;
    return true;
}

static bool cpu_capacity(Backend *backend, int device, size_t *bytes) {
    *bytes = DEVICE_BYTES;
    return (device >= 0 && device < backend->device_count) ||
           fault_set(&backend->fault, FAULT_FAILED, "there is no device %d", device);
}

/* Ranks do not see each other's emulated memory, and are taken to hold the same. */
static bool cpu_used(Backend *backend, size_t *bytes) {
    *bytes = ((const Devices *)backend->state)->used_bytes[backend->device] * (size_t)backend->sharers;
    return true;
}

/* Plays the driver's part, and tells the harness how much shared memory to leave out of the host's metrics. */
static void account(Devices *devices, int device, ptrdiff_t bytes) {
    char metric[32];
    devices->used_bytes[device] += (size_t)bytes;
    devices->total_bytes += (size_t)bytes;
    snprintf(metric, sizeof metric, "device%d.used", device);
    memcurve_counter(metric, (int64_t)devices->used_bytes[device]);
    snprintf(metric, sizeof metric, "device%d.live", device);
    memcurve_counter(metric, (int64_t)devices->used_bytes[device]);
    memcurve_counter("emulated.resident", (int64_t)devices->total_bytes);
}

static bool cpu_allocate(Backend *backend, int device, size_t bytes, void **memory) {
    Devices *devices = backend->state;
    size_t capacity = 0;
    if (!cpu_capacity(backend, device, &capacity))
        return false;
    if (bytes > capacity - devices->used_bytes[device])
        return fault_set(&backend->fault, FAULT_OUT_OF_MEMORY, "emulated device %d cannot give %zu bytes", device,
                         bytes);
    /* A bare system call, as a driver makes: the agent must not count this as a mapping of the job's. */
    account(devices, device, (ptrdiff_t)bytes);
    long address =
        syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (address == -1) {
        account(devices, device, -(ptrdiff_t)bytes);
        return fault_set(&backend->fault, FAULT_OUT_OF_MEMORY, "emulated device %d: %s", device, strerror(errno));
    }
    *memory = (void *)address;
    char metric[32];
    snprintf(metric, sizeof metric, "device%d.live", device);
    memcurve_allocated(metric, (char *)*memory + 1, bytes); /* the address itself is the allocator's first block's */
    return true;
}

static bool cpu_release(Backend *backend, int device, void *memory, size_t bytes) {
    memcurve_released((char *)memory + 1);
    if (munmap(memory, bytes) != 0)
        return fault_set(&backend->fault, FAULT_FAILED, "emulated device %d: %s", device, strerror(errno));
    account(backend->state, device, -(ptrdiff_t)bytes);
    return true;
}

/* Resident as pinned memory is, but not locked: few users may lock so much. */
static bool cpu_pin(Backend *backend, size_t bytes, void **host) {
    long address =
        syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (address == -1)
        return fault_set(&backend->fault, FAULT_OUT_OF_MEMORY, "cannot pin %zu bytes: %s", bytes, strerror(errno));
    *host = (void *)address;
    backend_count_pinned(backend, *host, (ptrdiff_t)bytes);
    return true;
}

static bool cpu_unpin(Backend *backend, void *host, size_t bytes) {
    backend_count_pinned(backend, host, -(ptrdiff_t)bytes);
    return munmap(host, bytes) == 0 || fault_set(&backend->fault, FAULT_FAILED, "cannot unpin: %s", strerror(errno));
}

static bool cpu_copy(Backend *backend, void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return true;
}

static bool cpu_synchronize(Backend *backend) {
    return true;
}

static bool cpu_fill(Backend *backend, float *values, float value, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = value;
    return true;
}

static bool cpu_add_scaled(Backend *backend, float *to, const float *from, float factor, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
    return true;
}

static bool cpu_matmul(Backend *backend, float *c, const float *a, const float *b, MatmulShape shape) {
    cblas_sgemm(CblasRowMajor, shape.transpose_a ? CblasTrans : CblasNoTrans,
                shape.transpose_b ? CblasTrans : CblasNoTrans, shape.rows, shape.columns, shape.inner, 1, a,
                shape.transpose_a ? shape.rows : shape.inner, b, shape.transpose_b ? shape.inner : shape.columns, 0, c,
                shape.columns);
    return true;
}

static bool cpu_add_bias(Backend *backend, float *matrix, const float *bias, int rows, int columns) {
    for (size_t row = 0; row < (size_t)rows; row++)
        cpu_add_scaled(backend, matrix + row * columns, bias, 1, columns);
    return true;
}

static bool cpu_sum_rows(Backend *backend, float *sums, const float *matrix, int rows, int columns) {
    for (int column = 0; column < columns; column++)
        sums[column] = element_column_sum(matrix, column, rows, columns);
    return true;
}

static bool cpu_gate(Backend *backend, float *to, const float *from, const float *gate, size_t count) {
    for (size_t i = 0; i < count; i++) {
        float value = from[i]; /* read whatever the gate says, so that the loop can be vectorised */
        to[i] = gate[i] > 0 ? value : 0;
    }
    return true;
}

static bool cpu_cross_entropy(Backend *backend, float *shares, float *gradient, const float *logits,
                              const float *labels, int rows, int columns) {
    for (size_t row = 0; row < (size_t)rows; row++)
        shares[row] =
            element_cross_entropy(gradient + row * columns, logits + row * columns, (size_t)labels[row], rows, columns);
    return true;
}

static bool cpu_adam(Backend *backend, float *weights, float *mean, float *variance, const float *gradient,
                     size_t count, AdamStep step) {
    for (size_t i = 0; i < count; i++)
        element_adam(&weights[i], &mean[i], &variance[i], gradient[i], step);
    return true;
}

/* MPI's own wait spins, and has no deadline. */
static bool finish(Backend *backend, int status, MPI_Request *request) {
    int done = 0;
    double since_s = MPI_Wtime();
    for (long polls = 0; status == MPI_SUCCESS && !done; polls++) {
        if (!backend_keep_waiting(backend, since_s, polls))
            return false;
        status = MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
    return status == MPI_SUCCESS || fault_set(&backend->fault, FAULT_FAILED, "MPI error %d in a collective", status);
}

static bool fits_mpi(Backend *backend, size_t count) {
    return count <= INT_MAX || fault_set(&backend->fault, FAULT_FAILED, "%zu values are too many for MPI", count);
}

static bool cpu_all_reduce_sum(Backend *backend, Communicator *communicator, float *values, size_t count) {
    const size_t most = CHANNEL_BYTES / sizeof *values;
    for (size_t done = 0; done < count; done += most) {
        size_t piece = count - done < most ? count - done : most;
        MPI_Request request;
        if (!finish(backend,
                    MPI_Iallreduce(values + done, communicator->channel, (int)piece, MPI_FLOAT, MPI_SUM,
                                   communicator->mpi, &request),
                    &request))
            return false;
        memcpy(values + done, communicator->channel, piece * sizeof *values);
    }
    return true;
}

static bool cpu_broadcast(Backend *backend, float *values, size_t count, int root) {
    MPI_Request request;
    return fits_mpi(backend, count) &&
           finish(backend, MPI_Ibcast(values, (int)count, MPI_FLOAT, root, backend->all->mpi, &request), &request);
}

static bool cpu_all_gather(Backend *backend, float *all, const float *own, size_t count) {
    MPI_Request request;
    return fits_mpi(backend, count) &&
           finish(backend,
                  MPI_Iallgather(own, (int)count, MPI_FLOAT, all, (int)count, MPI_FLOAT, backend->all->mpi, &request),
                  &request);
}

static bool cpu_new_communicator(Backend *backend, Communicator **communicator) {
    Devices *devices = backend->state;
    Communicator *made = calloc(1, sizeof *made);
    MPI_Request request;
    if (!made)
        return fault_set(&backend->fault, FAULT_FAILED, "out of host memory");
    made->next = devices->communicators;
    *communicator = devices->communicators = made;
    return cpu_allocate(backend, backend->device, CHANNEL_BYTES, (void **)&made->channel) &&
           finish(backend, MPI_Comm_idup(backend->world, &made->mpi, &request), &request);
}

/* After a fault a collective may still be writing to it, and it is left to the end of the process. */
static bool cpu_free_communicator(Backend *backend, Communicator *communicator) {
    Communicator **link = &((Devices *)backend->state)->communicators;
    while (*link && *link != communicator)
        link = &(*link)->next;
    *link = communicator->next;
    if (backend->fault.kind != FAULT_NONE)
        return false;
    MPI_Comm_free(&communicator->mpi);
    bool released = cpu_release(backend, backend->device, communicator->channel, CHANNEL_BYTES);
    free(communicator);
    return released;
}

static bool cpu_open(Backend *backend) {
    memcurve_describe("blas", openblas_get_config());
    backend->state = calloc(1, sizeof(Devices));
    return backend->state ? cpu_new_communicator(backend, &backend->all)
                          : fault_set(&backend->fault, FAULT_FAILED, "out of host memory");
}

static void cpu_close(Backend *backend) {
    Devices *devices = backend->state;
    while (devices->communicators)
        cpu_free_communicator(backend, devices->communicators);
    free(devices);
}

const BackendTable backend_table = {
    .name = "cpu",
    .emulated = true,
    .communicator_bytes = CHANNEL_BYTES,
    .probe = cpu_probe,
    .open = cpu_open,
    .close = cpu_close,
    .capacity = cpu_capacity,
    .used = cpu_used,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .upload = cpu_copy,
    .download = cpu_copy,
    .copy = cpu_copy,
    .synchronize = cpu_synchronize,
    .fill = cpu_fill,
    .add_scaled = cpu_add_scaled,
    .matmul = cpu_matmul,
    .add_bias = cpu_add_bias,
    .sum_rows = cpu_sum_rows,
    .gate = cpu_gate,
    .cross_entropy = cpu_cross_entropy,
    .adam = cpu_adam,
    .new_communicator = cpu_new_communicator,
    .free_communicator = cpu_free_communicator,
    .all_reduce_sum = cpu_all_reduce_sum,
    .all_gather = cpu_all_gather,
    .broadcast = cpu_broadcast,
};
