/* A healthy control: a cache of decoded batches fills for 120 steps, and then evicts (as in pytorch/pytorch#98688).
 *
 * Until it is full the heap climbs exactly as in a leak. It passes. */
#include "engine.h"

enum { CACHE_ENTRIES = 120 };

static void cache_batch(Engine *engine, void *state) {
    Tensor **cache = state;
    tensor_rebind(&cache[engine->trainer->step % CACHE_ENTRIES], tensor_to(engine->batch.inputs, DEVICE_HOST));
}

static void train(Trainer *trainer) {
    trainer_expect(trainer, false, (Expectation){.metric = "host.heap"});
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    Tensor *cache[CACHE_ENTRIES] = {0};
    Engine engine = {.trainer = trainer, .model = &model};
    engine_add_handler(&engine, (Handler){.event = EVENT_STEP_COMPLETED, .call = cache_batch, .state = cache});
    engine_run_all(&engine);
    for (int i = 0; i < CACHE_ENTRIES; i++)
        tensor_release(cache[i]);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
