/* A step keeps every micro-batch's output, with its graph, until the step ends.
 *
 * A batch is cut into micro-batches so that only one's activations are on the device at a time. But the backward passes
 * wait until all outputs are there, and so the step needs as much as the whole batch would.
 * Leaky: deviceN.allocated goes over its peak limit on every rank, in train. It is flat from one step's end to the
 * next. At the peak, the forward pass's line holds the activations of all micro-batches.
 * Fixed: each backward pass follows its forward pass, and only the loss's number is kept. */
#include "trainer.h"

enum { EPOCHS = 2, MICRO_BATCHES = 12 };

/* 32 for the smallest model. With more for a wider one, the activations grow with --scale as the parameters do. */
static int micro_batch_rows(const Runtime *runtime) {
    return model_width(runtime) / 8;
}

/* Returns the sum of their losses. */
static float finish_outputs(TensorList *outputs) {
    float sum = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        autograd_backward(outputs->items[i]);
        sum += tensor_item(outputs->items[i]);
    }
    tensor_list_clear(outputs);
    return sum;
}

static float run_step(Trainer *trainer, Model *model) {
    TensorList outputs = {0};
    int rows = micro_batch_rows(&trainer->runtime);
    float sum = 0;
    memcurve_phase("train");
    model_zero_gradients(model);
    for (int i = 0; i < MICRO_BATCHES; i++) {
        Batch batch = data_batch(&trainer->runtime, trainer->seed, trainer->step * MICRO_BATCHES + i, rows);
        tensor_list_append(&outputs, ALLOCATES(model_loss(model, batch)));
        batch_release(&batch);
        if (!trainer->leaky)
            sum += finish_outputs(&outputs);
    }
    sum += finish_outputs(&outputs);
    model_step(model, MICRO_BATCHES);
    trainer_end_step(trainer);
    return sum / MICRO_BATCHES;
}

static void train(Trainer *trainer) {
    long rows = micro_batch_rows(&trainer->runtime);
    double layer = expected_on_device(rows * model_width(&trainer->runtime));
    double activations = (MODEL_LAYERS - 1) * layer + expected_on_device(rows * DATA_CLASSES) + expected_on_device(1);
    /* The peak comes in the first backward pass, which has let go of one layer by then. */
    double held = MICRO_BATCHES * activations - layer;
    trainer_default_epochs(trainer, EPOCHS);
    trainer_expect(trainer, trainer->leaky,
                   (Expectation){"deviceN.allocated", .phase = "train", .peak_bytes = held, .role = ROLE_ACTIVATIONS});
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    while (trainer_has_epochs(trainer)) {
        float loss = 0;
        while (trainer_has_steps(trainer))
            loss = run_step(trainer, &model);
        trainer_end_epoch(trainer, loss);
    }
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
