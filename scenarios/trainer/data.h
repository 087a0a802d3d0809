/* Seeded data: noisy points around one centre per class. A batch depends on its arguments alone. */
#ifndef TRAINER_DATA_H
#define TRAINER_DATA_H

#include "tensor.h"

enum { DATA_FEATURES = 64, DATA_CLASSES = 10 };

typedef struct {
    Tensor *inputs, *labels;
} Batch;

/* The next number of a sequence, from -1 to 1. */
float data_random(uint64_t *state);
/* The rows of data_batch(), in host memory. It touches nothing else, so a forked worker may call it. */
void data_generate(uint64_t seed, int rank, int64_t index, int rows, float *inputs, float *labels);
/* Copies such rows to the rank's device. */
Batch data_upload(Runtime *runtime, int rows, const float *inputs, const float *labels);
/* Batch `index` of this rank's share, on its device. Training counts from 0, and held-out data takes -1 and below. */
Batch data_batch(Runtime *runtime, uint64_t seed, int64_t index, int rows);
void batch_release(Batch *batch);

#endif
