/* What a rank ran out of, as far as the job or the kernel told. */
#ifndef MEMCURVE_DEATH_H
#define MEMCURVE_DEATH_H

#include <math.h>

#include "model/curve.h"

/* Strings are interned. What is not known is NULL or NaN. */
typedef struct {
    Resource resource;  /* RESOURCE_NONE if it ran out of nothing */
    bool was_killed;    /* by the kernel; otherwise the job met an error, and said so */
    const char *victim; /* the worker that Ray's memory monitor killed, which the job may have outlived */
    double at[AXIS_COUNT];
    const char *phase;
    const char *site; /* of the request that failed */
    double asked;     /* its bytes */
    double unused;    /* what a device's allocator had reserved, and no block took */
} Death;

#define DEATH_NONE ((Death){.at = {NAN, NAN, NAN}, .asked = NAN, .unused = NAN})

#endif
