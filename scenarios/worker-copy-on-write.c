/* Forked loader workers write reference counts into the dataset that they share (pytorch/pytorch#20433).
 *
 * Reading a Python object counts a reference to it, and so the kernel copies its page for the reader.
 * Leaky: workers.anon grows on every rank by one page for each sample of a step, while the parent is flat.
 * Fixed: the samples are plain array rows, which reading leaves alone. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine.h"
#include "loader.h"

enum { EPOCHS = 24, MAX_BATCHES = 2048, SAMPLE_BYTES = 4096, FETCH_US = 2000 };

typedef struct {
    _Alignas(SAMPLE_BYTES) volatile long references;
    float inputs[DATA_FEATURES], label;
} Sample;

typedef struct {
    Sample *samples;
    int64_t count;
    bool counts_references;
} Dataset;

static void fetch(void *state, int64_t index, int rows, float *inputs, float *labels) {
    const Dataset *dataset = state;
    usleep(FETCH_US); /* as for storage: the workers' memory is read from outside, some dozens of times in a second */
    for (int row = 0; row < rows; row++) {
        Sample *sample = &dataset->samples[(index * rows + row) % dataset->count];
        if (dataset->counts_references)
            sample->references++;
        memcpy(inputs + (size_t)row * DATA_FEATURES, sample->inputs, sizeof sample->inputs);
        labels[row] = sample->label;
        if (dataset->counts_references)
            sample->references--;
    }
}

static Batch next_batch(Engine *engine, void *loader) {
    return loader_batch(loader, engine->trainer->step);
}

static void train(Trainer *trainer) {
    Runtime *runtime = &trainer->runtime;
    trainer_default_epochs(trainer, EPOCHS);
    trainer_expect(trainer, trainer->leaky,
                   (Expectation){"workers.anon", .per_step = TRAINER_BATCH_ROWS * SAMPLE_BYTES, .has_no_site = true});
    Dataset dataset = {.count = TRAINER_BATCH_ROWS * (trainer->steps < MAX_BATCHES ? trainer->steps : MAX_BATCHES),
                       .counts_references = trainer->leaky};
    size_t bytes = (size_t)dataset.count * sizeof(Sample);
    if (!(dataset.samples = aligned_alloc(SAMPLE_BYTES, bytes))) {
        fault_set(&runtime->backend.fault, FAULT_OUT_OF_MEMORY, "out of host memory for the dataset");
        return;
    }
    madvise(dataset.samples, bytes, MADV_NOHUGEPAGE); /* so that the rate does not depend on the machine */
    for (int64_t i = 0; i < dataset.count; i++) {
        dataset.samples[i].references = 1;
        data_generate(trainer->seed, runtime->backend.rank, i, 1, dataset.samples[i].inputs, &dataset.samples[i].label);
    }

    Model model;
    model_init(&model, runtime, trainer->seed);
    Loader *loader = loader_start(runtime, TRAINER_BATCH_ROWS, fetch, &dataset);
    engine_run_all(&(Engine){.trainer = trainer, .model = &model, .next_batch = next_batch, .data = loader});
    loader_stop(loader);
    model_release(&model);
    free(dataset.samples);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
