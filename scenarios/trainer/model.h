/* A three-layer classifier with Adam, trained data-parallel. */
#ifndef TRAINER_MODEL_H
#define TRAINER_MODEL_H

#include "data.h"

enum { MODEL_LAYERS = 3, MODEL_PARAMETERS = 2 * MODEL_LAYERS };

typedef struct {
    Runtime *runtime;
    /* Flat columns, so that one all-reduce and one Adam kernel serve the whole model. */
    Tensor *weights, *gradients, *mean, *variance;
    Tensor *parameters[MODEL_PARAMETERS]; /* views of `weights`: each layer's weight, then its bias */
    int updates;
    int shard; /* how many of the moments' values each rank has; 0 where each has them all */
} Model;

/* Of the hidden layers: 256, or as many more as give `scale` times the parameters. */
int model_width(const Runtime *runtime);
int model_parameter_count(const Runtime *runtime);

/* Collective: every rank gets rank 0's weights. */
void model_init(Model *model, Runtime *runtime, uint64_t seed);
void model_release(Model *model);
Tensor *model_loss(const Model *model, Batch batch);
void model_zero_gradients(Model *model);
/* Collective: the mean of the gradients that so many batches have added on each rank, and one step of Adam. */
void model_step(Model *model, int batches);
/* Collective: those two, with a backward pass in between. */
void model_update(Model *model, Tensor *loss);

/* The weights and this rank's optimizer state, as a checkpoint holds them. Shares storage with the model. */
TensorList model_state(const Model *model);
/* Copies such a state in, from wherever it lies. */
void model_load_state(Model *model, const TensorList *state);

/* sharding.c. Before the first update: leaves each rank the moments of its own share of the weights alone. */
void model_shard_optimizer(Model *model);
/* Collective: Adam on this rank's share, and then each rank sends its new weights to the others. */
void model_step_shards(Model *model, AdamStep step);
/* Collective: a sharded model's state as if it were not sharded, on rank 0's device. Empty on the other ranks. */
TensorList model_gather_state(const Model *model);

#endif
