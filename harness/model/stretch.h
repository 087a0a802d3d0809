/* A part of a job that is judged by itself, on its own axis. */
#ifndef MEMCURVE_STRETCH_H
#define MEMCURVE_STRETCH_H

#include "model/curve.h"

enum { TREND_MIN_READINGS = 20 }; /* that a stretch needs to be judged */

typedef enum {
    STRETCH_START_UP,    /* before the first step, or before the work of a job that has none; growth is expected */
    STRETCH_STEPS,       /* from the first step to the last */
    STRETCH_LOOP,        /* one of several loops within those steps */
    STRETCH_AFTER_STEPS, /* from the last step to the end of the program */
    STRETCH_WORK,        /* of a program that has no steps, or next to none */
    STRETCH_KINDS
} StretchKind;

/* The kinds of Event that tell where stretches end. */
#define EVENT_PROGRAM "program" /* a program has ended, and left no other of any size running */
#define EVENT_EXIT "exit"       /* a process has ended beside others; the text is the time at which it began */
#define EVENT_IDLE "idle"       /* from here on the rank does nothing, until EVENT_BUSY */
#define EVENT_BUSY "busy"
#define EVENT_LOOP "loop" /* the next step is the first of another training loop */

typedef struct {
    StretchKind kind;
    int program, loop; /* each from 1 where there are several, and otherwise 0 */
    const char *name;  /* interned: "steps", "after the last step", "work of program 2" */
    Axis axis;
    double from[AXIS_COUNT], to[AXIS_COUNT]; /* NaN where unknown */
    bool follows_training;                   /* and is no main work itself, so that modest growth in it only warns */
} Stretch;

/* Sets the name from the kind and the numbers. */
void stretch_name(Stretch *stretch);

/* In seconds, or else on its own axis. */
double stretch_length(const Stretch *stretch);

static inline bool stretch_is_same(const Stretch *a, const Stretch *b) {
    return a->kind == b->kind && a->program == b->program && a->loop == b->loop;
}

#endif
