/* What a scenario's mechanism predicts, worked out from sizes and never from a measurement by the harness. */
#ifndef TRAINER_EXPECTATION_H
#define TRAINER_EXPECTATION_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime.h"

typedef struct {
    const char *metric;                     /* "deviceN" stands for each rank's own device */
    double per_step, per_epoch, per_second; /* at most one; none for a level, or a rate that cannot be predicted */
    const char *phase;                      /* NULL where the metric is polled, and so cannot be tied to one */
    const char *stretch;                    /* the name of the stretch that grows; NULL for the steps */
    bool is_on_rank_0_only;
    bool has_no_site;    /* the memory does not come from an allocator */
    double peak_bytes;   /* that the guilty line holds at the metric's peak in `phase`; 0 for no prediction */
    Role role;           /* of those bytes */
    bool is_not_largest; /* a healthy owner holds as much at that peak, so the finding may lead with that one */
    int fatal_epoch;     /* in which the job dies, if it runs so long */
} Expectation;

/* Wraps the call that allocates what the bug keeps. The suite expects memcurve to name its line. */
#define ALLOCATES(call) (expected_at_line(__LINE__), (call))
void expected_at_line(int line);

/* What a block of so many bytes, or a tensor of so many values, takes up. */
double expected_on_heap(size_t bytes);
double expected_on_device(long values);

#endif
