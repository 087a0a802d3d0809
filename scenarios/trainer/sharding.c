/* An optimizer whose state is divided among the ranks, in the manner of ZeRO's first stage. Each rank still has all
 * the weights and gradients. Shards are of one size, so the last ones may end in padding. */
#include "model.h"

static size_t shard_start(const Model *model, int rank) {
    size_t start = (size_t)rank * (size_t)model->shard, count = tensor_count(model->weights);
    return start < count ? start : count;
}

static size_t shard_length(const Model *model, int rank) {
    return shard_start(model, rank + 1) - shard_start(model, rank);
}

void model_shard_optimizer(Model *model) {
    Runtime *runtime = model->runtime;
    model->shard = (model_parameter_count(runtime) - 1) / runtime->backend.ranks + 1;
    tensor_rebind(&model->mean, NULL);
    tensor_rebind(&model->variance, NULL);
    Role before = runtime_set_role(runtime, ROLE_OPTIMIZER);
    model->mean = tensor_full(runtime, model->shard, 1, 0);
    model->variance = tensor_full(runtime, model->shard, 1, 0);
    runtime_set_role(runtime, before);
}

void model_step_shards(Model *model, AdamStep step) {
    Runtime *runtime = model->runtime;
    float *weights = model->weights->values;
    size_t own = shard_start(model, runtime->backend.rank), length = shard_length(model, runtime->backend.rank);
    if (length)
        (void)RUNTIME_CALL(runtime, adam, weights + own, model->mean->values, model->variance->values,
                           model->gradients->values + own, length, step);
    for (int rank = 0; rank < runtime->backend.ranks && shard_length(model, rank); rank++)
        (void)RUNTIME_CALL(runtime, broadcast, weights + shard_start(model, rank), shard_length(model, rank), rank);
}

/* Every rank receives all the shards, in one buffer. The result is a view of that without the padding. */
static Tensor *gather(const Model *model, const Tensor *shard) {
    Runtime *runtime = model->runtime;
    Role before = runtime_set_role(runtime, ROLE_OPTIMIZER);
    Tensor *buffer = tensor_new(runtime, runtime->backend.ranks * model->shard, 1);
    runtime_set_role(runtime, before);
    (void)RUNTIME_CALL(runtime, all_gather, buffer->values, shard->values, (size_t)model->shard);
    Tensor *whole = tensor_rows(buffer, 0, model_parameter_count(runtime));
    tensor_release(buffer);
    return whole;
}

TensorList model_gather_state(const Model *model) {
    Model whole = *model;
    whole.mean = gather(model, model->mean);
    whole.variance = gather(model, model->variance);
    TensorList views = model_state(&whole), state = {0};
    /* Copies, which outlive the buffers and do not change as training goes on. */
    for (size_t i = 0; i < views.count && model->runtime->backend.rank == 0; i++)
        tensor_list_append(&state, tensor_to(views.items[i], views.items[i]->device));
    tensor_list_clear(&views);
    tensor_release(whole.mean);
    tensor_release(whole.variance);
    return state;
}
