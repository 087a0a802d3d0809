/* A library beneath the job keeps a little device memory each epoch, and the job dies in epoch 74.
 *
 * The library plans its work for each shape that it meets, and keeps the plan with a workspace straight from the
 * driver. The job's metric is over all epochs so far, so its shape is new every time.
 * Leaky: deviceN.live grows on every rank, in validation, by one workspace per epoch, over a flat deviceN.reserved.
 * The workspaces fill the device at the end. They are none of the trainer's, so their role is `other`.
 * Fixed: the library keeps only its last plan. */
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

enum { EPOCHS = 80, FATAL_EPOCH = 74, LEAST_WORKSPACE_BYTES = 2 << 20 };

typedef struct Plan {
    int64_t shape;
    float *workspace;
    struct Plan *next;
} Plan;

typedef struct {
    Runtime *runtime;
    Plan *plans;
    size_t workspace_bytes, room_bytes;
} Library;

static void drop_plans(Library *library) {
    Backend *backend = &library->runtime->backend;
    for (Plan *plan; (plan = library->plans); free(plan)) {
        library->plans = plan->next;
        library->room_bytes += library->workspace_bytes;
        if (plan->workspace)
            backend->table->release(backend, backend->device, plan->workspace, library->workspace_bytes);
    }
}

static Plan *plan_for(Library *library, int64_t shape, bool keeps_all) {
    Runtime *runtime = library->runtime;
    for (Plan *plan = library->plans; plan; plan = plan->next)
        if (plan->shape == shape)
            return plan;
    if (!keeps_all)
        drop_plans(library);
    size_t bytes = library->workspace_bytes;
    if (bytes > library->room_bytes)
        fault_set(&runtime->backend.fault, FAULT_OUT_OF_MEMORY,
                  "out of memory on device %d: a library asked for %zu bytes, with %zu left", runtime->backend.device,
                  bytes, library->room_bytes);
    Plan *plan = runtime_calloc(runtime, sizeof *plan);
    if (!plan)
        return NULL;
    *plan = (Plan){.shape = shape, .next = library->plans};
    library->plans = plan;
    library->room_bytes -= bytes;
    void **workspace = (void **)&plan->workspace;
    return ALLOCATES(RUNTIME_CALL(runtime, allocate, runtime->backend.device, bytes, workspace)) ? plan : NULL;
}

/* A device of any size is cut down to what the job holds in its stride, and room for so many workspaces more. */
static void set_capacity(Library *library) {
    const Backend *backend = &library->runtime->backend;
    size_t used = 0;
    char key[32], value[32];
    library->room_bytes = (2 * FATAL_EPOCH - 1) * library->workspace_bytes / 2;
    (void)RUNTIME_CALL(library->runtime, used, &used);
    snprintf(key, sizeof key, "device%d.capacity", backend->device);
    snprintf(value, sizeof value, "%zu", used + (size_t)backend->sharers * library->room_bytes);
    memcurve_describe(key, value);
}

static void compute_metric(Engine *engine, void *library) {
    Trainer *trainer = engine->trainer;
    memcurve_phase("validation");
    if (trainer->epoch == 0)
        set_capacity(library);
    Plan *plan = plan_for(library, trainer->epoch + 1, trainer->leaky);
    if (plan)
        (void)RUNTIME_CALL(&trainer->runtime, fill, plan->workspace, engine->loss, 1);
}

static void train(Trainer *trainer) {
    Library library = {&trainer->runtime,
                       .workspace_bytes = LEAST_WORKSPACE_BYTES * (size_t)(1 + trainer->runtime.scale / 16)};
    trainer_default_epochs(trainer, EPOCHS);
    double plans = fmin((double)trainer->epochs, FATAL_EPOCH - 1);
    trainer_expect(trainer, trainer->leaky,
                   (Expectation){"deviceN.live", .per_epoch = (double)library.workspace_bytes, .phase = "validation",
                                 .peak_bytes = plans * (double)library.workspace_bytes, .role = ROLE_OTHER,
                                 .fatal_epoch = FATAL_EPOCH});
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    Engine engine = {.trainer = trainer, .model = &model};
    engine_add_handler(&engine, (Handler){.event = EVENT_EPOCH_COMPLETED, .call = compute_metric, .state = &library});
    engine_run_all(&engine);
    drop_plans(&library);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
