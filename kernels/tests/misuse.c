/* Does one thing that a GPU would punish, to show that the stand-in does too: misuse WHAT. Prints what it was told. */
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <string.h>

#include "launch.h"

void memcurve_fill(KernelArguments arguments);

enum { COUNT = 1024, BYTES = COUNT * sizeof(float) };

static const char *reduce_unequal_counts(float *values, cudaStream_t stream) {
    ncclUniqueId id;
    ncclComm_t comm = NULL;
    ncclResult_t error = ncclSuccess;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ncclGetUniqueId(&id);
    if ((error = ncclCommInitRank(&comm, 2, id, rank)) ||
        (error = ncclAllReduce(values, values, 10 + rank, ncclFloat, ncclSum, comm, stream)))
        return ncclGetErrorString(error);
    while (cudaStreamQuery(stream) == cudaErrorNotReady && !error)
        ncclCommGetAsyncError(comm, &error);
    return error ? ncclGetErrorString(error) : "nothing";
}

static const char *misuse(const char *what, int rank) {
    float *device = NULL, *other = NULL;
    volatile float *pinned = NULL;
    cudaStream_t stream = NULL;
    int own = strcmp(what, "share") == 0 ? 0 : rank;
    if (cudaSetDevice(3) || cudaMalloc((void **)&other, BYTES) || cudaSetDevice(own) ||
        cudaMalloc((void **)&device, BYTES) || cudaHostAlloc((void **)&pinned, BYTES, 0) ||
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))
        return "no start";
    KernelArguments fill = {COUNT, .to = device, .scalar = 7};
    if (!strcmp(what, "mismatch") || !strcmp(what, "share"))
        return reduce_unequal_counts(device, stream);
    if (!strcmp(what, "touch"))
        *(volatile float *)device = 1;
    if (!strcmp(what, "shape"))
        return cudaGetErrorString(cudaLaunchKernel((const void *)memcurve_fill, (dim3){1, 1, 1}, (dim3){2048, 1, 1},
                                                   (void *[]){&fill}, 0, stream));
    fill.to = strcmp(what, "pointer") == 0 ? other : device;
    fill.count += strcmp(what, "overrun") == 0;
    cudaError_t status = launch_fill(stream, fill);
    if (!strcmp(what, "overwrite") && !cudaMemcpyAsync(device, (void *)pinned, BYTES, cudaMemcpyDefault, stream))
        *pinned = 1;
    status = status ? status : cudaMemcpyAsync((void *)pinned, device, BYTES, cudaMemcpyDefault, stream);
    if (strcmp(what, "early") != 0)
        status = status ? status : cudaStreamSynchronize(stream);
    return status ? cudaGetErrorString(status) : *pinned == 7 ? "nothing" : "a wrong value";
}

int main(int argc, char **argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts(misuse(argc > 1 ? argv[1] : "", rank));
    return MPI_Finalize();
}
