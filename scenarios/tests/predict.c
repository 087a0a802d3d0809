/* What each scenario's mechanism keeps, from the trainer's sizes alone, as JSON. Nothing is run or measured. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "trainer.h"

static size_t on_device(size_t values) {
    return (values * sizeof(float) + 511) / 512 * 512;
}

int main(void) {
    void *node = malloc(sizeof(Node));
    const size_t width = MODEL_WIDTH, held_out_rows = 512;
    /* A linear node for each layer, a ReLU between layers, the loss, and the addition to the total. */
    size_t graph = (MODEL_LAYERS + (MODEL_LAYERS - 1) + 1 + 1) * malloc_usable_size(node);
    size_t weights = on_device((DATA_FEATURES + 1) * width + (width + 1) * width + (width + 1) * DATA_CLASSES);
    size_t activations =
        (MODEL_LAYERS - 1) * on_device(held_out_rows * width) + on_device(held_out_rows * DATA_CLASSES) + on_device(1);
    printf("{\"graph\": %zu, \"weights\": %zu, \"activations\": %zu}\n", graph, weights, activations);
    free(node);
}
