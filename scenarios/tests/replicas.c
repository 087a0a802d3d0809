/* On several ranks with different data, the loss falls and all end with the same weights, bit for bit. */
#include <string.h>

#include "engine.h"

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
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
