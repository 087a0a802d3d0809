#include "launch.h"

constexpr unsigned THREADS = 256, MAX_BLOCKS = 4096;

static unsigned blocks_for(size_t count) {
    size_t blocks = (count + THREADS - 1) / THREADS;
    return blocks < MAX_BLOCKS ? static_cast<unsigned>(blocks) : MAX_BLOCKS;
}

/* An empty grid is an error, so there is no launch for no items. */
#define DEFINE_KERNEL(name)                                                                                            \
    extern "C" __global__ void memcurve_##name(KernelArguments arguments) {                                            \
        thread_##name(arguments, size_t{blockIdx.x} * blockDim.x + threadIdx.x, size_t{gridDim.x} * blockDim.x);       \
    }                                                                                                                  \
    cudaError_t launch_##name(cudaStream_t stream, KernelArguments arguments) {                                        \
        if (arguments.count > 0)                                                                                       \
            memcurve_##name<<<blocks_for(arguments.count), THREADS, 0, stream>>>(arguments);                           \
        return cudaGetLastError();                                                                                     \
    }

FOR_EACH_KERNEL(DEFINE_KERNEL)
