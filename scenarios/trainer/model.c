#include "model.h"

#include "operations.h"

enum { LEAST_WIDTH = 256 };

static int64_t count_at(int64_t width) {
    return (DATA_FEATURES + 1) * width + (width + 1) * width + (width + 1) * DATA_CLASSES;
}

int model_width(const Runtime *runtime) {
    int width = LEAST_WIDTH;
    while (count_at(width) < runtime->scale * count_at(LEAST_WIDTH))
        width++;
    return width;
}

int model_parameter_count(const Runtime *runtime) {
    return (int)count_at(model_width(runtime));
}

static Tensor *view(const Tensor *flat, int offset, int rows, int columns) {
    Tensor *matrix = tensor_rows(flat, offset, rows * columns);
    if (matrix) {
        matrix->rows = rows;
        matrix->columns = columns;
    }
    return matrix;
}

void model_init(Model *model, Runtime *runtime, uint64_t seed) {
    const int width = model_width(runtime), count = model_parameter_count(runtime);
    const int widths[MODEL_LAYERS + 1] = {DATA_FEATURES, width, width, DATA_CLASSES};
    *model = (Model){.runtime = runtime};
    Role before = runtime_set_role(runtime, ROLE_PARAMETERS);
    model->weights = tensor_new(runtime, count, 1);
    Tensor *initial = tensor_new_on(runtime, DEVICE_HOST, count, 1);
    runtime_set_role(runtime, ROLE_GRADIENTS);
    model->gradients = tensor_full(runtime, count, 1, 0);
    runtime_set_role(runtime, ROLE_OPTIMIZER);
    model->mean = tensor_full(runtime, count, 1, 0);
    model->variance = tensor_full(runtime, count, 1, 0);
    runtime_set_role(runtime, before);
    if (!runtime_ok(runtime)) {
        tensor_release(initial);
        return;
    }
    seed += (uint64_t)runtime->backend.rank;
    for (int i = 0, offset = 0; i < MODEL_PARAMETERS; i++) {
        int inputs = widths[i / 2], rows = i % 2 ? 1 : inputs, columns = widths[i / 2 + 1];
        model->parameters[i] = view(model->weights, offset, rows, columns);
        if (model->parameters[i])
            model->parameters[i]->gradient = view(model->gradients, offset, rows, columns);
        for (int end = offset + rows * columns; offset < end; offset++)
            initial->values[offset] = data_random(&seed) / sqrtf((float)inputs);
    }
    tensor_assign(model->weights, initial);
    tensor_release(initial);
    (void)RUNTIME_CALL(runtime, broadcast, model->weights->values, count, 0);
}

void model_release(Model *model) {
    for (int i = 0; i < MODEL_PARAMETERS; i++)
        tensor_release(model->parameters[i]);
    tensor_release(model->weights);
    tensor_release(model->gradients);
    tensor_release(model->mean);
    tensor_release(model->variance);
    *model = (Model){0};
}

Tensor *model_loss(const Model *model, Batch batch) {
    Role before = runtime_set_role(model->runtime, ROLE_ACTIVATIONS);
    Tensor *value = tensor_retain(batch.inputs);
    for (size_t layer = 0; layer < MODEL_LAYERS; layer++) {
        tensor_rebind(&value, tensor_linear(value, model->parameters[2 * layer], model->parameters[2 * layer + 1]));
        if (layer + 1 < MODEL_LAYERS)
            tensor_rebind(&value, tensor_relu(value));
    }
    tensor_rebind(&value, tensor_cross_entropy(value, batch.labels));
    runtime_set_role(model->runtime, before);
    return value;
}

void model_zero_gradients(Model *model) {
    (void)RUNTIME_CALL(model->runtime, fill, model->gradients->values, 0, tensor_count(model->gradients));
}

void model_step(Model *model, int batches) {
    Runtime *runtime = model->runtime;
    if (!runtime_ok(runtime))
        return;
    size_t count = tensor_count(model->weights);
    float *gradients = model->gradients->values, updates = (float)++model->updates;
    AdamStep step = {.learning_rate = 1e-3F, .beta1 = 0.9F, .beta2 = 0.999F, .epsilon = 1e-8F};
    step.correction1 = 1 - powf(step.beta1, updates);
    step.correction2 = 1 - powf(step.beta2, updates);
    (void)RUNTIME_CALL(runtime, all_reduce_sum, runtime->backend.all, gradients, count);
    (void)RUNTIME_CALL(runtime, add_scaled, gradients, gradients, 1 / (float)(runtime->backend.ranks * batches) - 1,
                       count);
    if (model->shard)
        model_step_shards(model, step);
    else
        (void)RUNTIME_CALL(runtime, adam, model->weights->values, model->mean->values, model->variance->values,
                           gradients, count, step);
}

void model_update(Model *model, Tensor *loss) {
    model_zero_gradients(model);
    autograd_backward(loss);
    model_step(model, 1);
}

TensorList model_state(const Model *model) {
    TensorList state = {0};
    Tensor *updates = tensor_new_on(model->runtime, DEVICE_HOST, 1, 1);
    if (updates)
        updates->values[0] = (float)model->updates;
    tensor_list_append(&state, tensor_retain(model->weights));
    tensor_list_append(&state, tensor_retain(model->mean));
    tensor_list_append(&state, tensor_retain(model->variance));
    tensor_list_append(&state, updates);
    return state;
}

void model_load_state(Model *model, const TensorList *state) {
    if (state->count != 4) {
        fault_set(&model->runtime->backend.fault, FAULT_FAILED, "a model's state has 4 tensors, not %zu", state->count);
        return;
    }
    tensor_assign(model->weights, state->items[0]);
    tensor_assign(model->mean, state->items[1]);
    tensor_assign(model->variance, state->items[2]);
    float updates = tensor_item(state->items[3]);
    model->updates = updates >= 0 && updates < 1e9F ? (int)updates : 0;
}
