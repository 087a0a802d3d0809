#include "data.h"

#include <stdlib.h>

/* SplitMix64's output function: neighbouring states give unrelated numbers. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

float data_random(uint64_t *state) {
    *state += 0x9E3779B97F4A7C15U;
    return (float)(scramble(*state) >> 40) / (1 << 23) - 1;
}

void data_generate(uint64_t seed, int rank, int64_t index, int rows, float *inputs, float *labels) {
    uint64_t noise = scramble(scramble(scramble(seed + 1) + (uint64_t)index) + (uint64_t)rank);
    for (int row = 0; row < rows; row++) {
        int label = (int)((data_random(&noise) + 1) * DATA_CLASSES / 2) % DATA_CLASSES;
        uint64_t centre = scramble(seed * DATA_CLASSES + (uint64_t)label);
        labels[row] = (float)label;
        for (int feature = 0; feature < DATA_FEATURES; feature++)
            inputs[row * DATA_FEATURES + feature] = 0.3F * data_random(&centre) + data_random(&noise);
    }
}

Batch data_upload(Runtime *runtime, int rows, const float *inputs, const float *labels) {
    Role before = runtime_set_role(runtime, ROLE_DATA);
    Batch batch = {tensor_new(runtime, rows, DATA_FEATURES), tensor_new(runtime, rows, 1)};
    runtime_set_role(runtime, before);
    if (batch.inputs && batch.labels &&
        RUNTIME_CALL(runtime, upload, batch.inputs->values, inputs, tensor_bytes(batch.inputs)))
        (void)RUNTIME_CALL(runtime, upload, batch.labels->values, labels, tensor_bytes(batch.labels));
    return batch;
}

Batch data_batch(Runtime *runtime, uint64_t seed, int64_t index, int rows) {
    Role before = runtime_set_role(runtime, ROLE_DATA);
    float *inputs = runtime_calloc(runtime, (size_t)rows * (DATA_FEATURES + 1) * sizeof *inputs);
    runtime_set_role(runtime, before);
    if (!inputs)
        return (Batch){0};
    float *labels = inputs + (size_t)rows * DATA_FEATURES;
    data_generate(seed, runtime->backend.rank, index, rows, inputs, labels);
    Batch batch = data_upload(runtime, rows, inputs, labels);
    free(inputs);
    return batch;
}

void batch_release(Batch *batch) {
    tensor_rebind(&batch->inputs, NULL);
    tensor_rebind(&batch->labels, NULL);
}
