#include "data.h"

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

Batch data_batch(Runtime *runtime, uint64_t seed, int64_t index, int rows) {
    Batch host = {tensor_new_on(runtime, DEVICE_HOST, rows, DATA_FEATURES),
                  tensor_new_on(runtime, DEVICE_HOST, rows, 1)};
    uint64_t noise = scramble(scramble(scramble(seed + 1) + (uint64_t)index) + (uint64_t)runtime->backend.rank);
    for (int row = 0; host.inputs && host.labels && row < rows; row++) {
        int label = (int)((data_random(&noise) + 1) * DATA_CLASSES / 2) % DATA_CLASSES;
        uint64_t centre = scramble(seed * DATA_CLASSES + (uint64_t)label);
        host.labels->values[row] = (float)label;
        for (int feature = 0; feature < DATA_FEATURES; feature++)
            host.inputs->values[row * DATA_FEATURES + feature] = 0.3F * data_random(&centre) + data_random(&noise);
    }
    Batch batch = {tensor_to(host.inputs, runtime->backend.device), tensor_to(host.labels, runtime->backend.device)};
    batch_release(&host);
    return batch;
}

void batch_release(Batch *batch) {
    tensor_rebind(&batch->inputs, NULL);
    tensor_rebind(&batch->labels, NULL);
}
