/* A healthy control: each step's batch is caught in a cycle, and waits for the collector (pytorch/pytorch#95462).
 *
 * The heap and the device climb as in a leak, and fall back at each collection. The run ends on a climb. It passes. */
#include "engine.h"

enum { COLLECTION_THRESHOLD = 2 * 37 };

static void leave_cycle(Engine *engine, void *state) {
    TensorList *garbage = state;
    if (garbage->count >= COLLECTION_THRESHOLD)
        tensor_list_clear(garbage);
    tensor_list_append(garbage, tensor_retain(engine->batch.inputs));
    tensor_list_append(garbage, tensor_to(engine->batch.inputs, DEVICE_HOST));
}

static void train(Trainer *trainer) {
    trainer_expect(trainer, false, (Expectation){.metric = "host.heap"});
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    TensorList garbage = {0};
    Engine engine = {.trainer = trainer, .model = &model};
    engine_add_handler(&engine, (Handler){.event = EVENT_STEP_COMPLETED, .call = leave_cycle, .state = &garbage});
    engine_run_all(&engine);
    tensor_list_clear(&garbage);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
