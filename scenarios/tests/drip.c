/* A scenario whose only leak is a 64-byte record of each step's loss. */
#include <stdlib.h>

#include "engine.h"

/* 64 bytes, which glibc rounds up to 72 usable ones. */
typedef struct Record {
    struct Record *earlier;
    char text[64 - sizeof(void *)];
} Record;

static void remember(Engine *engine, void *latest) {
    Record *record = runtime_calloc(&engine->trainer->runtime, sizeof *record);
    if (record) {
        record->earlier = *(Record **)latest;
        *(Record **)latest = record;
    }
}

static void train(Trainer *trainer) {
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    Engine engine = {.trainer = trainer, .model = &model};
    Record *latest = NULL;
    if (trainer->leaky)
        engine_add_handler(&engine, (Handler){.event = EVENT_STEP_COMPLETED, .call = remember, .state = &latest});
    while (trainer_has_epochs(trainer))
        engine_run(&engine);
    for (Record *earlier; latest; latest = earlier) {
        earlier = latest->earlier;
        free(latest);
    }
    engine_release(&engine);
    model_release(&model);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
