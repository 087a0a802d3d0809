/* Every rank restores a checkpoint to the device that saved it, and keeps it (as in pytorch/pytorch#23138).
 *
 * Leaky: device0.allocated carries one checkpoint per rank from the phase resume on: a level and a skew, with no
 * slope. Where all ranks have one device, only the peak shows it. Two thirds of a checkpoint are optimizer state.
 * Fixed: the checkpoint passes through the host and is dropped. */
#include "engine.h"

/* The job that was interrupted. Its first rank saves from device 0. */
static void run_earlier_job(Trainer *trainer) {
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    for (int step = 1; step <= TRAINER_EPOCH_STEPS; step++) {
        Batch batch = data_batch(&trainer->runtime, trainer->seed, -step, TRAINER_BATCH_ROWS);
        Tensor *loss = model_loss(&model, batch);
        model_update(&model, loss);
        tensor_release(loss);
        batch_release(&batch);
    }
    TensorList state = model_state(&model);
    trainer_save(trainer, "last.ckpt", &state);
    tensor_list_clear(&state);
    model_release(&model);
}

static void train(Trainer *trainer) {
    bool shares_device_0 = trainer->runtime.backend.device_count == 1 || trainer->runtime.backend.local_ranks == 1;
    double moments = 2 * expected_on_device(model_parameter_count(&trainer->runtime));
    trainer_expect(trainer, trainer->leaky,
                   (Expectation){shares_device_0 ? "deviceN.allocated" : "device0.allocated", .phase = "resume",
                                 .peak_bytes = moments, .role = ROLE_OPTIMIZER, .is_not_largest = true});
    run_earlier_job(trainer);
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);

    memcurve_phase("resume");
    int location = trainer->leaky ? DEVICE_AS_SAVED : DEVICE_HOST;
    TensorList checkpoint = ALLOCATES(trainer_load(trainer, "last.ckpt", location));
    model_load_state(&model, &checkpoint);
    if (!trainer->leaky)
        tensor_list_clear(&checkpoint);

    Engine engine = {.trainer = trainer, .model = &model};
    engine_run_all(&engine);
    tensor_list_clear(&checkpoint);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
