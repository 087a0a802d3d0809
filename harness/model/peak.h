/* The highest that a metric stood in one phase, with the stacks that held it then, as the recorder saw it. */
#ifndef MEMCURVE_PEAK_H
#define MEMCURVE_PEAK_H

#include "model/curve.h"
#include "model/stack.h"

/* What memory is for. Users know it as its role, and in the code a Role is a metric's. */
typedef enum {
    PURPOSE_UNKNOWN, /* nobody has said; it is written as "other" */
    PURPOSE_PARAMETERS,
    PURPOSE_GRADIENTS,
    PURPOSE_OPTIMIZER,
    PURPOSE_ACTIVATIONS,
    PURPOSE_DATA,
    PURPOSE_CODE,
    PURPOSE_OTHER,
    PURPOSE_COUNT
} Purpose;

const char *purpose_name(Purpose purpose);
/* PURPOSE_UNKNOWN for a word that is no name of one. */
Purpose purpose_from_name(const char *name);

/* Strings are interned, here and below. */
typedef struct {
    Stack *stack;
    Purpose purpose;     /* as the job or its optimizer showed it */
    const char *process; /* NULL for the rank's main one */
    double bytes;        /* an estimate */
} RecordedStack;

typedef struct {
    const char *metric, *phase; /* the second may be NULL */
    double at[AXIS_COUNT], bytes;
    GArray *stacks; /* RecordedStack */
} RecordedPeak;

/* An array of RecordedPeak that owns what they point to. */
GArray *recorded_peaks_new(void);
/* Adds a copy of `peak` that has no stacks yet. */
void recorded_peaks_add(GArray *peaks, RecordedPeak peak);
void recorded_peak_add_stack(RecordedPeak *peak, RecordedStack stack);

#endif
