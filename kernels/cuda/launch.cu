/* Our kernels. None uses atomics or shared memory, so a result does not depend on how threads are scheduled. */
#include "launch.h"

namespace {

constexpr size_t THREADS = 256, MAX_BLOCKS = 4096;

template <typename Body> __global__ void for_each(size_t count, Body body) {
    size_t stride = size_t{gridDim.x} * blockDim.x;
    for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride)
        body(i);
}

template <typename Body> cudaError_t launch(cudaStream_t stream, size_t count, Body body) {
    if (count == 0)
        return cudaSuccess; /* an empty grid is an error */
    size_t blocks = (count + THREADS - 1) / THREADS;
    for_each<<<static_cast<unsigned>(blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS), THREADS, 0, stream>>>(count, body);
    return cudaGetLastError();
}

} // namespace

cudaError_t launch_fill(cudaStream_t stream, float *values, float value, size_t count) {
    return launch(stream, count, [=] __host__ __device__(size_t i) { values[i] = value; });
}

cudaError_t launch_add_scaled(cudaStream_t stream, float *to, const float *from, float factor, size_t count) {
    return launch(stream, count, [=] __host__ __device__(size_t i) { to[i] += factor * from[i]; });
}

cudaError_t launch_add_bias(cudaStream_t stream, float *matrix, const float *bias, size_t rows, size_t columns) {
    return launch(stream, rows * columns, [=] __host__ __device__(size_t i) { matrix[i] += bias[i % columns]; });
}

cudaError_t launch_sum_rows(cudaStream_t stream, float *sums, const float *matrix, size_t rows, size_t columns) {
    return launch(stream, columns,
                  [=] __host__ __device__(size_t i) { sums[i] = element_column_sum(matrix, i, rows, columns); });
}

cudaError_t launch_gate(cudaStream_t stream, float *to, const float *from, const float *gate, size_t count) {
    return launch(stream, count, [=] __host__ __device__(size_t i) { to[i] = gate[i] > 0 ? from[i] : 0; });
}

cudaError_t launch_cross_entropy(cudaStream_t stream, float *shares, float *gradient, const float *logits,
                                 const float *labels, size_t rows, size_t columns) {
    return launch(stream, rows, [=] __host__ __device__(size_t row) {
        shares[row] = element_cross_entropy(gradient + row * columns, logits + row * columns,
                                            static_cast<size_t>(labels[row]), rows, columns);
    });
}

cudaError_t launch_adam(cudaStream_t stream, float *weights, float *mean, float *variance, const float *gradient,
                        size_t count, AdamStep step) {
    return launch(stream, count, [=] __host__ __device__(size_t i) {
        element_adam(&weights[i], &mean[i], &variance[i], gradient[i], step);
    });
}
