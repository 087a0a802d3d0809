#include "engine.h"

#include <stdlib.h>

void engine_add_handler(Engine *engine, Handler handler) {
    Handler **last = &engine->handlers;
    while (*last)
        last = &(*last)->next;
    handler.next = NULL;
    *last = runtime_calloc(&engine->trainer->runtime, sizeof handler);
    if (*last)
        **last = handler;
    else if (handler.release)
        handler.release(handler.state);
}

static void fire(Engine *engine, Event event) {
    for (Handler *handler = engine->handlers; handler && runtime_ok(&engine->trainer->runtime); handler = handler->next)
        if (handler->event == event)
            handler->call(engine, handler->state);
}

void engine_run(Engine *engine) {
    Trainer *trainer = engine->trainer;
    float sum = 0;
    int steps = 0;
    for (; trainer_has_steps(trainer); steps++) {
        memcurve_phase("train");
        engine->batch = engine->next_batch ? engine->next_batch(engine, engine->data) : trainer_batch(trainer);
        Tensor *loss = model_loss(engine->model, engine->batch);
        model_update(engine->model, loss);
        sum += tensor_item(loss);
        tensor_release(loss);
        fire(engine, EVENT_STEP_COMPLETED);
        batch_release(&engine->batch);
        trainer_end_step(trainer);
    }
    engine->loss = sum / (float)steps;
    fire(engine, EVENT_EPOCH_COMPLETED);
    trainer_end_epoch(trainer, engine->loss);
}

void engine_run_all(Engine *engine) {
    while (trainer_has_epochs(engine->trainer))
        engine_run(engine);
    engine_release(engine);
}

void engine_release(Engine *engine) {
    while (engine->handlers) {
        Handler *handler = engine->handlers;
        engine->handlers = handler->next;
        if (handler->release)
            handler->release(handler->state);
        free(handler);
    }
}
