/* A healthy control: plain training, with a validation and a checkpoint after each epoch.
 *
 * Memory rises through start-up and spikes at every epoch's end. It passes. */
#include "engine.h"

enum { HELD_OUT_ROWS = 512 };

static void validate_and_save(Engine *engine, void *unused) {
    Trainer *trainer = engine->trainer;
    memcurve_phase("validation");
    Batch held_out = data_batch(&trainer->runtime, trainer->seed, -1, HELD_OUT_ROWS);
    trainer_validate(trainer, engine->model, held_out);
    batch_release(&held_out);

    memcurve_phase("checkpoint");
    TensorList state = model_state(engine->model);
    trainer_save(trainer, "last.ckpt", &state);
    tensor_list_clear(&state);
}

static void train(Trainer *trainer) {
    trainer_expect(trainer, false, (Expectation){.metric = "host.heap"});
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    Engine engine = {.trainer = trainer, .model = &model};
    engine_add_handler(&engine, (Handler){.event = EVENT_EPOCH_COMPLETED, .call = validate_and_save});
    engine_run_all(&engine);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
