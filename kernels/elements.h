/* What each kernel does for one element or row. The CPU backend loops over these; CUDA gives each a thread. */
#ifndef MEMCURVE_ELEMENTS_H
#define MEMCURVE_ELEMENTS_H

#include <math.h>
#include <stddef.h>

#ifdef __CUDACC__
#define ELEMENT static inline __host__ __device__
#else
#define ELEMENT static inline
#endif

typedef struct {
    float learning_rate, beta1, beta2, epsilon;
    float correction1, correction2; /* 1 - beta^step */
} AdamStep;

ELEMENT float element_column_sum(const float *matrix, size_t column, size_t rows, size_t columns) {
    float sum = 0;
    for (size_t row = 0; row < rows; row++)
        sum += matrix[row * columns + column];
    return sum;
}

/* Returns the row's share of the mean loss. The largest logit is taken out so that exp cannot overflow. */
ELEMENT float element_cross_entropy(float *gradient, const float *logits, size_t label, size_t rows, size_t columns) {
    float largest = logits[0], sum = 0;
    for (size_t column = 1; column < columns; column++)
        largest = fmaxf(largest, logits[column]);
    for (size_t column = 0; column < columns; column++)
        sum += expf(logits[column] - largest);
    for (size_t column = 0; column < columns; column++)
        gradient[column] = (expf(logits[column] - largest) / sum - (column == label ? 1.0F : 0.0F)) / (float)rows;
    return (logf(sum) + largest - logits[label]) / (float)rows;
}

ELEMENT void element_adam(float *weight, float *mean, float *variance, float gradient, AdamStep step) {
    *mean = step.beta1 * *mean + (1 - step.beta1) * gradient;
    *variance = step.beta2 * *variance + (1 - step.beta2) * gradient * gradient;
    *weight -= step.learning_rate * (*mean / step.correction1) / (sqrtf(*variance / step.correction2) + step.epsilon);
}

#endif
