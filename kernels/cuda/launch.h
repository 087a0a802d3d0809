/* Launchers for our kernels. Each queues its work on `stream` and returns the launch's status. */
#ifndef MEMCURVE_CUDA_LAUNCH_H
#define MEMCURVE_CUDA_LAUNCH_H

#include <cuda_runtime_api.h>

#include "elements.h"

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t launch_fill(cudaStream_t stream, float *values, float value, size_t count);
cudaError_t launch_add_scaled(cudaStream_t stream, float *to, const float *from, float factor, size_t count);
cudaError_t launch_add_bias(cudaStream_t stream, float *matrix, const float *bias, size_t rows, size_t columns);
cudaError_t launch_sum_rows(cudaStream_t stream, float *sums, const float *matrix, size_t rows, size_t columns);
cudaError_t launch_gate(cudaStream_t stream, float *to, const float *from, const float *gate, size_t count);
cudaError_t launch_cross_entropy(cudaStream_t stream, float *shares, float *gradient, const float *logits,
                                 const float *labels, size_t rows, size_t columns);
cudaError_t launch_adam(cudaStream_t stream, float *weights, float *mean, float *variance, const float *gradient,
                        size_t count, AdamStep step);

#ifdef __cplusplus
}
#endif

#endif
