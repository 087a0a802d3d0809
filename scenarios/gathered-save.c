/* The optimizer's state is sharded over the ranks, and each save gathers all of it on rank 0's device.
 *
 * Sharding makes room for training, but the save needs more than the job would have needed without it.
 * Leaky: deviceN.allocated goes over its peak limit on rank 0 alone, in checkpoint, with no slope. The save's line
 * then holds the optimizer's whole state twice: as it was received, and as the copy that is written.
 * Fixed: each rank writes its own shard, and nothing is gathered. */
#include <stdio.h>

#include "engine.h"

enum { EPOCHS = 3 };

static void save(Engine *engine, void *unused) {
    Trainer *trainer = engine->trainer;
    int rank = trainer->runtime.backend.rank;
    memcurve_phase("checkpoint");
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/rank-%d.ckpt", trainer->checkpoints, rank);

    TensorList state;
    if (trainer->leaky)
        state = ALLOCATES(model_gather_state(engine->model));
    else
        state = model_state(engine->model);
    if (!trainer->leaky || rank == 0)
        checkpoint_write(&trainer->runtime, path, &state);
    tensor_list_clear(&state);
}

static void train(Trainer *trainer) {
    double moments = 2 * expected_on_device(model_parameter_count(&trainer->runtime));
    trainer_default_epochs(trainer, EPOCHS);
    trainer_expect(trainer, trainer->leaky,
                   (Expectation){"deviceN.allocated", .phase = "checkpoint", .is_on_rank_0_only = true,
                                 .peak_bytes = 2 * moments, .role = ROLE_OPTIMIZER});
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    model_shard_optimizer(&model);
    Engine engine = {.trainer = trainer, .model = &model};
    engine_add_handler(&engine, (Handler){.event = EVENT_EPOCH_COMPLETED, .call = save});
    engine_run_all(&engine);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
