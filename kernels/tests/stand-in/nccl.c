/* The stand-in for NCCL, over MPI. A collective first checks that all ranks have made the same call. */
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { BUFFER_BYTES = 4 * MACHINE_MIB };

typedef enum { ALL_REDUCE, BROADCAST, ALL_GATHER, OPERATIONS } Operation;

struct ncclComm {
    MPI_Comm mpi;
    int rank, ranks, ordinal;
    ncclResult_t error;
    bool is_finalised;
    CUdeviceptr buffers[OPERATIONS + 1]; /* its own, and each operation's from its first use */
    float *scratch;                      /* since device memory is closed between two polls */
    size_t scratch_bytes;
    MPI_Request request;
    int64_t signature[2]; /* and its negative, so that one maximum shows whether all agree */
};

typedef struct {
    ncclComm_t comm;
    Operation operation;
    const void *from;
    void *to;
    size_t count;
    int root;
    enum { FRESH, COMPARING, MOVING } stage;
} Collective;

/* Through the virtual-memory calls, and in NCCL's own way. */
static bool take_buffer(ncclComm_t comm, int which) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, comm->ordinal}};
    CUmemGenericAllocationHandle handle = 0;
    return comm->buffers[which] || (!cuMemCreate(&handle, BUFFER_BYTES, &properties, 0) &&
                                    !cuMemAddressReserve(&comm->buffers[which], BUFFER_BYTES, 0, 0, 0) &&
                                    !cuMemMap(comm->buffers[which], BUFFER_BYTES, 0, handle, 0));
}

static void free_buffer(CUdeviceptr buffer) {
    CUmemGenericAllocationHandle handle = 0;
    if (!buffer || cuMemRetainAllocationHandle(&handle, (void *)buffer) != CUDA_SUCCESS)
        return;
    cuMemRelease(handle);
    cuMemUnmap(buffer, BUFFER_BYTES);
    cuMemRelease(handle);
    cuMemAddressFree(buffer, BUFFER_BYTES);
}

const char *ncclGetErrorString(ncclResult_t status) {
    return status == ncclInvalidUsage      ? "invalid usage"
           : status == ncclInvalidArgument ? "invalid argument"
           : status == ncclRemoteError     ? "remote error"
                                           : "system error";
}

ncclResult_t ncclGetVersion(int *version) {
    *version = machine_fault("nccl-2.30", 0) ? NCCL_VERSION(2, 30, 4) : NCCL_VERSION(2, 28, 9);
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void) {
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    *id = (ncclUniqueId){"stand-in"};
    return machine_fault("nccl-id", 0) ? ncclSystemError : ncclSuccess;
}

static bool shares_gpu_unasked(ncclComm_t comm) {
    const char *host = getenv("NCCL_HOSTID"), *allowed = getenv("NCCL_MULTI_RANK_GPU_ENABLE");
    char own[64] = "", other[sizeof own];
    int shared = 0;
    snprintf(own, sizeof own, "%d %s", stand_in_context()->device, host ? host : "");
    for (int rank = 0; rank < comm->ranks; rank++) {
        MPI_Bcast(memcpy(other, own, sizeof own), sizeof other, MPI_CHAR, rank, comm->mpi);
        shared |= rank != comm->rank && strcmp(own, other) == 0;
    }
    MPI_Allreduce(MPI_IN_PLACE, &shared, 1, MPI_INT, MPI_LOR, comm->mpi);
    return shared && !(machine_fault("nccl-2.30", 0) && allowed && strcmp(allowed, "1") == 0);
}

ncclResult_t ncclCommInitRank(ncclComm_t *made, int ranks, ncclUniqueId id, int rank) {
    struct ncclComm comm = {.ordinal = stand_in_context()->ordinal};
    MPI_Comm_dup(MPI_COMM_WORLD, &comm.mpi);
    MPI_Comm_rank(comm.mpi, &comm.rank);
    MPI_Comm_size(comm.mpi, &comm.ranks);
    if (shares_gpu_unasked(&comm))
        return ncclInvalidUsage;
    if (rank != comm.rank || ranks != comm.ranks || memcmp(id.internal, "stand-in", sizeof "stand-in") != 0)
        return ncclInvalidArgument;
    if (machine_fault("nccl-start", 0) || !take_buffer(&comm, OPERATIONS) || !(*made = malloc(sizeof comm)))
        return ncclSystemError;
    **made = comm;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
    *error = comm->error;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    comm->is_finalised = true;
    return comm->error;
}

/* MPI may still be writing to the rest, which therefore stays. */
ncclResult_t ncclCommAbort(ncclComm_t comm) {
    stand_in_complain("ncclCommAbort");
    stand_in_cancel(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    for (int which = 0; which <= OPERATIONS; which++)
        free_buffer(comm->buffers[which]);
    if (comm->scratch)
        stand_in_unmap(comm->scratch, comm->scratch_bytes);
    MPI_Comm_free(&comm->mpi);
    free(comm);
    return ncclSuccess;
}

static size_t result_bytes(const Collective *call) {
    return call->count * sizeof(float) * (call->operation == ALL_GATHER ? (size_t)call->comm->ranks : 1);
}

static bool start_moving(const Collective *call) {
    ncclComm_t comm = call->comm;
    int count = (int)call->count;
    if (comm->scratch_bytes < result_bytes(call)) {
        if (comm->scratch)
            stand_in_unmap(comm->scratch, comm->scratch_bytes);
        comm->scratch = stand_in_map(comm->scratch_bytes = result_bytes(call));
    }
    if (!stand_in_open(comm->ordinal, call->from, call->count * sizeof(float)))
        return false;
    memcpy(comm->scratch + (call->operation == ALL_GATHER ? comm->rank * call->count : 0), call->from,
           call->count * sizeof(float));
    if (call->operation == ALL_REDUCE)
        MPI_Iallreduce(MPI_IN_PLACE, comm->scratch, count, MPI_FLOAT, MPI_SUM, comm->mpi, &comm->request);
    else if (call->operation == BROADCAST)
        MPI_Ibcast(comm->scratch, count, MPI_FLOAT, call->root, comm->mpi, &comm->request);
    else
        MPI_Iallgather(MPI_IN_PLACE, 0, MPI_FLOAT, comm->scratch, count, MPI_FLOAT, comm->mpi, &comm->request);
    return true;
}

static bool has_finished(ncclComm_t comm) {
    int done = 0;
    for (int polls = 0; polls < 4 && !done; polls++)
        MPI_Test(&comm->request, &done, MPI_STATUS_IGNORE);
    return done;
}

/* As on a GPU, a collective that has gone wrong never ends, and only ncclCommGetAsyncError() may tell. */
static CUresult advance(int ordinal, void *arguments) {
    static long occasion;
    Collective *call = arguments;
    ncclComm_t comm = call->comm;
    if (machine_fault("nccl-remote-error", occasion))
        comm->error = ncclRemoteError;
    if (comm->error || machine_fault("nccl-hang", occasion))
        return CUDA_ERROR_NOT_READY;
    if (call->stage == FRESH) {
        comm->signature[0] = (int64_t)(call->count << 20 | (size_t)call->root << 2 | call->operation);
        comm->signature[1] = -comm->signature[0];
        MPI_Iallreduce(MPI_IN_PLACE, comm->signature, 2, MPI_INT64_T, MPI_MAX, comm->mpi, &comm->request);
        call->stage = COMPARING;
    }
    if (call->stage == COMPARING && has_finished(comm)) {
        if (comm->signature[0] != -comm->signature[1]) {
            stand_in_complain("the ranks' collectives do not match");
            comm->error = ncclInvalidUsage;
            return CUDA_ERROR_NOT_READY;
        }
        if (!start_moving(call))
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        call->stage = MOVING;
    }
    if (call->stage != MOVING || !has_finished(comm))
        return CUDA_ERROR_NOT_READY;
    if (!stand_in_open(ordinal, call->to, result_bytes(call)))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    memcpy(call->to, comm->scratch, result_bytes(call));
    occasion++;
    return CUDA_SUCCESS;
}

static ncclResult_t enqueue(Collective call, ncclDataType_t type, cudaStream_t stream) {
    ncclComm_t comm = call.comm;
    if (comm->is_finalised || stand_in_stream_ordinal(stream) != comm->ordinal)
        return ncclInvalidUsage;
    if (type != ncclFloat || call.root < 0 || call.root >= comm->ranks ||
        !stand_in_reaches(comm->ordinal, call.from, call.count * sizeof(float)) ||
        !stand_in_reaches(comm->ordinal, call.to, result_bytes(&call)))
        return ncclInvalidArgument;
    return take_buffer(comm, call.operation) && stand_in_enqueue(stream, advance, &call, sizeof call) == CUDA_SUCCESS
               ? ncclSuccess
               : ncclUnhandledCudaError;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t how,
                           ncclComm_t comm, cudaStream_t stream) {
    return how == ncclSum ? enqueue((Collective){comm, ALL_REDUCE, from, to, count, 0, FRESH}, type, stream)
                          : ncclInvalidArgument;
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
    return enqueue((Collective){comm, BROADCAST, from, to, count, root, FRESH}, type, stream);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
    return enqueue((Collective){comm, ALL_GATHER, from, to, count, 0, FRESH}, type, stream);
}
