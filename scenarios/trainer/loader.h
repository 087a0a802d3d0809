/* A data loader in the manner of PyTorch's: forked workers that take turns to fill batches in shared memory. */
#ifndef TRAINER_LOADER_H
#define TRAINER_LOADER_H

#include <sys/types.h>

#include "data.h"

enum { LOADER_WORKERS = 2 };

/* Runs in a worker, on its copy of `dataset`, and may use neither MPI nor the device. */
typedef void LoaderFetch(void *dataset, int64_t index, int rows, float *inputs, float *labels);

typedef struct Loader {
    Runtime *runtime;
    int rows;

    struct {
        pid_t pid;
        int socket;
        float *slot;
    } workers[LOADER_WORKERS];

    struct Loader *next; /* for whoever keeps a list of them */
} Loader;

Loader *loader_start(Runtime *runtime, int rows, LoaderFetch *fetch, void *dataset);
Batch loader_batch(Loader *loader, int64_t index);
/* Ends the workers of this loader and of all that follow it. */
void loader_stop(Loader *loader);

#endif
