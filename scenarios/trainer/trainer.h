/* What a scenario runs in: its options, its place in the run, and the marks that go with that. */
#ifndef TRAINER_TRAINER_H
#define TRAINER_TRAINER_H

#include <limits.h>

#include "checkpoint.h"
#include "memcurve.h"
#include "model.h"
#include "operations.h"

enum { TRAINER_BATCH_ROWS = 32, TRAINER_EPOCH_STEPS = 20, TRAINER_EPOCHS = 16 };

typedef struct {
    Runtime runtime;
    bool leaky;
    uint64_t seed;
    int64_t steps, epochs; /* to run in all */
    int64_t epoch_steps;   /* 0: spread the steps evenly over the epochs */
    int64_t step, epoch;   /* completed */
    char checkpoints[PATH_MAX];
} Trainer;

/* A scenario's whole `main`: options, MPI, the backend, `train`, and the exit status. */
int trainer_main(int argc, char **argv, void (*train)(Trainer *));

bool trainer_has_epochs(const Trainer *trainer);
/* In the current epoch. */
bool trainer_has_steps(const Trainer *trainer);
/* The current step's data. Begins the phase "train". */
Batch trainer_batch(Trainer *trainer);
void trainer_end_step(Trainer *trainer);
/* Rank 0 prints the loss. */
void trainer_end_epoch(Trainer *trainer, float loss);
/* Collective: the mean of `value` over the ranks. */
float trainer_mean(Trainer *trainer, float value);

/* Collective. The first rank of each host writes, so hosts need share no file system. */
void trainer_save(Trainer *trainer, const char *name, const TensorList *tensors);
TensorList trainer_load(Trainer *trainer, const char *name, int location);

#endif
