/* On several ranks with different data, the loss falls and all end with the same weights, bit for bit.
 * A sharded optimizer comes to the same state too. */
#include <string.h>

#include "engine.h"

static bool are_equal(const Tensor *a, const Tensor *b) {
    Tensor *first = tensor_to(a, DEVICE_HOST), *second = tensor_to(b, DEVICE_HOST);
    bool equal = first && second && tensor_bytes(first) == tensor_bytes(second) &&
                 memcmp((void *)first->values, (void *)second->values, tensor_bytes(first)) == 0;
    tensor_release(first);
    tensor_release(second);
    return equal;
}

static void check_sharded(Trainer *trainer, const Model *plain) {
    Backend *backend = &trainer->runtime.backend;
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    model_shard_optimizer(&model);
    trainer->step = trainer->epoch = 0;
    engine_run_all(&(Engine){.trainer = trainer, .model = &model});
    TensorList expected = model_state(plain), gathered = model_gather_state(&model);
    bool equal = are_equal(model.weights, plain->weights) && gathered.count == (backend->rank ? 0 : expected.count);
    for (size_t i = 0; i < gathered.count && equal; i++)
        equal = are_equal(gathered.items[i], expected.items[i]);
    if (!equal)
        fault_set(&backend->fault, FAULT_FAILED, "the sharded optimizer came to another state");
    tensor_list_clear(&expected);
    tensor_list_clear(&gathered);
    model_release(&model);
}

static void train(Trainer *trainer) {
    Backend *backend = &trainer->runtime.backend;
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    Engine engine = {.trainer = trainer, .model = &model};
    engine_run(&engine);
    float first_loss = engine.loss;
    while (trainer_has_epochs(trainer))
        engine_run(&engine);
    if (!(engine.loss < first_loss / 2))
        fault_set(&backend->fault, FAULT_FAILED, "the loss went from %g to %g", first_loss, engine.loss);

    Tensor *mine = tensor_to(model.weights, DEVICE_HOST), *first = tensor_to(mine, DEVICE_HOST);
    if (first) {
        MPI_Bcast(first->values, (int)tensor_count(first), MPI_FLOAT, 0, backend->world);
        if (memcmp((void *)mine->values, (void *)first->values, tensor_bytes(mine)) != 0)
            fault_set(&backend->fault, FAULT_FAILED, "the weights differ from rank 0's");
    }
    tensor_release(mine);
    tensor_release(first);
    check_sharded(trainer, &model);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
