/* The CUDA backend's use of NCCL: communicators, collectives, and the wait that survives a dead peer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "memcurve.h"
#include "state.h"

enum { WARM_UP_VALUES = 1 << 20 };

static bool check_nccl(Backend *backend, ncclResult_t status, const char *call) {
    return status == ncclSuccess || fault_set(&backend->fault, FAULT_FAILED, "%s: %s (NCCL_DEBUG=WARN says more)", call,
                                              ncclGetErrorString(status));
}

#define NCCL(call) check_nccl(backend, call, #call)

/* A blocking wait would hang for good on a collective whose peer has died. */
bool cuda_synchronize(Backend *backend) {
    Cuda *cuda = backend->state;
    double since_s = MPI_Wtime();
    cudaError_t status;
    for (long polls = 0; (status = cudaStreamQuery(cuda->stream)) == cudaErrorNotReady; polls++) {
        for (Communicator *open = cuda->communicators; open; open = open->next) {
            ncclResult_t remote = ncclSuccess;
            if (!NCCL(ncclCommGetAsyncError(open->nccl, &remote)) || !check_nccl(backend, remote, "a collective"))
                return false;
        }
        if (!backend_keep_waiting(backend, since_s, polls))
            return false;
    }
    return check_cuda(backend, status, "cudaStreamQuery");
}

/* By UUID and not by count, since a launcher may show each rank one GPU alone. */
static bool any_gpu_is_shared(const Backend *backend, const cudaUUID_t *uuid) {
    int shared = 0;
    for (int rank = 0; rank < backend->ranks; rank++) {
        cudaUUID_t other = *uuid;
        MPI_Bcast(&other, sizeof other, MPI_BYTE, rank, backend->world);
        shared |= rank != backend->rank && memcmp(&other, uuid, sizeof other) == 0;
    }
    MPI_Allreduce(MPI_IN_PLACE, &shared, 1, MPI_INT, MPI_LOR, backend->world);
    return shared;
}

/* NCCL refuses two ranks on one GPU. From 2.30.3 it has a switch for that, and hangs if their channels outnumber the
 * GPU's processors. Before that, ranks pass as hosts of their own, and talk through sockets. */
static void allow_sharing(const Backend *backend, int version) {
    const char *setting = getenv("NCCL_MULTI_RANK_GPU_ENABLE");
    bool is_refused = setting && strcmp(setting, "0") == 0;
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    setenv("NCCL_MAX_CTAS", "4", 0);
    if (version >= NCCL_VERSION(2, 30, 3) && !is_refused) {
        setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 1);
        memcurve_describe("gpu.sharing", "NCCL_MULTI_RANK_GPU_ENABLE");
        return;
    }
    char identity[32];
    snprintf(identity, sizeof identity, "memcurve-rank-%d", backend->rank);
    setenv("NCCL_HOSTID", identity, 1);
    setenv("NCCL_MNNVL_ENABLE", "0", 0);
    if (backend->local_ranks == backend->ranks) {
        setenv("NCCL_SOCKET_IFNAME", "lo", 0);
        setenv("NCCL_IB_DISABLE", "1", 0);
    }
    memcurve_describe("gpu.sharing", "NCCL_HOSTID");
}

bool cuda_prepare_nccl(Backend *backend, const cudaUUID_t *uuid) {
    int version = 0;
    bool shared = any_gpu_is_shared(backend, uuid);
    if (!NCCL(ncclGetVersion(&version)))
        return false;
    backend_describe_nccl(version);
    if (shared)
        allow_sharing(backend, version);
    return true;
}

bool cuda_new_communicator(Backend *backend, Communicator **communicator) {
    Cuda *cuda = backend->state;
    ncclUniqueId id;
    if (!cuda_synchronize(backend))
        return false;
    Communicator *made = calloc(1, sizeof *made);
    bool ready = made ? backend->rank != 0 || NCCL(ncclGetUniqueId(&id))
                      : fault_set(&backend->fault, FAULT_FAILED, "out of host memory");
    /* No rank may enter NCCL's rendezvous unless all will. */
    if (backend_agree(backend, ready) && made) {
        MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, backend->world);
        if (NCCL(ncclCommInitRank(&made->nccl, backend->ranks, id, backend->rank))) {
            made->next = cuda->communicators;
            *communicator = cuda->communicators = made;
            return true;
        }
    }
    free(made);
    return false;
}

bool cuda_free_communicator(Backend *backend, Communicator *communicator) {
    Cuda *cuda = backend->state;
    bool orderly =
        backend->fault.kind == FAULT_NONE && cuda_synchronize(backend) && NCCL(ncclCommFinalize(communicator->nccl));
    bool freed = orderly ? NCCL(ncclCommDestroy(communicator->nccl)) : NCCL(ncclCommAbort(communicator->nccl));
    Communicator **link = &cuda->communicators;
    while (*link && *link != communicator)
        link = &(*link)->next;
    *link = communicator->next;
    free(communicator);
    return orderly && freed;
}

bool cuda_all_reduce_sum(Backend *backend, Communicator *communicator, float *values, size_t count) {
    const Cuda *cuda = backend->state;
    return NCCL(ncclAllReduce(values, values, count, ncclFloat, ncclSum, communicator->nccl, cuda->stream));
}

bool cuda_broadcast(Backend *backend, float *values, size_t count, int root) {
    const Cuda *cuda = backend->state;
    return NCCL(ncclBroadcast(values, values, count, ncclFloat, root, backend->all->nccl, cuda->stream));
}

bool cuda_all_gather(Backend *backend, float *all, const float *own, size_t count) {
    const Cuda *cuda = backend->state;
    return NCCL(ncclAllGather(own, all, count, ncclFloat, backend->all->nccl, cuda->stream));
}

/* NCCL opens an algorithm's connections on first use, which would otherwise be a step in the midst of the run. */
bool cuda_warm_up(Backend *backend) {
    const BackendTable *table = backend->table;
    const size_t ranks = (size_t)backend->ranks, bytes = (WARM_UP_VALUES + ranks) * sizeof(float);
    float *values = NULL;
    bool warm = table->allocate(backend, backend->device, bytes, (void **)&values) &&
                table->fill(backend, values, 0, bytes / sizeof(float));
    if (!backend_agree(backend, warm))
        return false;
    for (size_t count = 1; warm && count <= WARM_UP_VALUES; count *= 32) {
        size_t share = (count + ranks - 1) / ranks;
        warm = cuda_all_reduce_sum(backend, backend->all, values, count) && cuda_broadcast(backend, values, count, 0) &&
               cuda_all_gather(backend, values, values + (size_t)backend->rank * share, share);
    }
    return warm && table->release(backend, backend->device, values, bytes);
}
