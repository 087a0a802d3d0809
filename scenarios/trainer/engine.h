/* An event engine in the manner of Ignite: it runs the training loop and calls the handlers registered with it. */
#ifndef TRAINER_ENGINE_H
#define TRAINER_ENGINE_H

#include "trainer.h"

typedef enum { EVENT_STEP_COMPLETED, EVENT_EPOCH_COMPLETED } Event;

typedef struct Engine Engine;

typedef struct Handler {
    Event event;
    void (*call)(Engine *engine, void *state);
    void *state;
    void (*release)(void *state); /* optional */
    struct Handler *next;
} Handler;

/* Starts as {trainer, model}. */
struct Engine {
    Trainer *trainer;
    Model *model;
    Batch (*next_batch)(Engine *engine, void *data); /* optional, in place of trainer_batch() */
    void *data;
    Batch batch; /* the current step's */
    float loss;  /* the mean of the last epoch */
    Handler *handlers;
};

/* Handlers run in the order in which they were added, and stay until the engine is released. */
void engine_add_handler(Engine *engine, Handler handler);
/* Trains for one epoch, on the next shard of the data. */
void engine_run(Engine *engine);
/* Trains for all the epochs that are left, and releases the engine. */
void engine_run_all(Engine *engine);
void engine_release(Engine *engine);

#endif
