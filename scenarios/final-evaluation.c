/* Training is healthy, and the evaluation after it leaves gradients on and sums its losses.
 *
 * No backward follows, so the total holds the activations of every batch. No step is marked after the last update.
 * Leaky: deviceN.allocated grows on every rank, after the last step, by those activations for each batch that arrives.
 * Fixed: the evaluation runs without gradients, and is flat. */
#include <stdio.h>
#include <time.h>

#include "engine.h"

enum { EPOCHS = 8, BATCHES = 100, BATCH_ROWS = 256, BATCHES_PER_S = 10, NS_PER_S = 1000000000 };

/* Batches arrive on a fixed schedule, as from storage, and so slowly that a busy machine keeps up with it. */
static void await_batch(struct timespec *due) {
    long due_ns = due->tv_nsec + NS_PER_S / BATCHES_PER_S;
    *due = (struct timespec){due->tv_sec + due_ns / NS_PER_S, due_ns % NS_PER_S};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

/* Returns the batches that it took in a second. A busy machine or a large model sets a slower pace. */
static double evaluate(Trainer *trainer, const Model *model) {
    Runtime *runtime = &trainer->runtime;
    memcurve_phase("evaluation");
    Tensor *total = tensor_full(runtime, 1, 1, 0);
    struct timespec began, ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    struct timespec due = began;
    int batches = 0;

    runtime->no_grad = !trainer->leaky;
    while (batches < BATCHES && trainer_goes_on(trainer)) {
        await_batch(&due);
        batches++;
        Batch batch = data_batch(runtime, trainer->seed, -batches, BATCH_ROWS);
        Tensor *loss = ALLOCATES(model_loss(model, batch));
        tensor_rebind(&total, tensor_add(total, loss));
        tensor_release(loss);
        batch_release(&batch);
    }
    runtime->no_grad = false;
    clock_gettime(CLOCK_MONOTONIC, &ended);

    float mean = trainer_mean(trainer, tensor_item(total) / BATCHES);
    if (runtime->backend.rank == 0 && runtime_ok(runtime))
        printf("evaluation: loss %.6f\n", mean);
    tensor_release(total);
    double seconds = (double)(ended.tv_sec - began.tv_sec) + (double)(ended.tv_nsec - began.tv_nsec) / NS_PER_S;
    return trainer_mean(trainer, (float)(batches / seconds));
}

static void train(Trainer *trainer) {
    /* The inputs, each hidden layer's output, and the loss's gradient. */
    double activations = expected_on_device((long)BATCH_ROWS * DATA_FEATURES) +
                         (MODEL_LAYERS - 1) * expected_on_device(BATCH_ROWS * model_width(&trainer->runtime)) +
                         expected_on_device((long)BATCH_ROWS * DATA_CLASSES);
    Expectation expected = {"deviceN.allocated", .stretch = "after the last step",
                            .per_second = BATCHES_PER_S * activations};
    trainer_default_epochs(trainer, EPOCHS);
    trainer_expect(trainer, trainer->leaky, expected);
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    engine_run_all(&(Engine){.trainer = trainer, .model = &model});
    expected.per_second = evaluate(trainer, &model) * activations;
    trainer_expect(trainer, trainer->leaky, expected);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
