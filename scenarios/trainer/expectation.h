/* What a scenario's mechanism predicts, worked out from sizes and never from a measurement by the harness. */
#ifndef TRAINER_EXPECTATION_H
#define TRAINER_EXPECTATION_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *metric;         /* "deviceN" stands for each rank's own device */
    double per_step, per_epoch; /* at most one; neither where the rate cannot be predicted */
    const char *phase;          /* NULL where the metric is polled, and so cannot be tied to one */
    bool is_level;              /* a peak or a skew, and no growth */
    bool is_on_rank_0_only;
    bool has_no_site; /* the memory does not come from an allocator */
    int fatal_epoch;  /* in which the job dies, if it runs so long */
} Expectation;

/* What a block of so many bytes, or a tensor of so many values, takes up. */
double expected_on_heap(size_t bytes);
double expected_on_device(long values);

#endif
