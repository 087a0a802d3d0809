/* Seeded curves of known shape, over noise modelled on recorded PyTorch jobs. */
#ifndef MEMCURVE_TESTS_SYNTHETIC_H
#define MEMCURVE_TESTS_SYNTHETIC_H

#include "decide/decide.h"

#define KIB 1024.0
#define MIB (1024 * KIB)

typedef enum {
    NOISE_FIXED_SHAPES,    /* heap: a jitter of up to 13 KB, autocorrelated */
    NOISE_VARIABLE_SHAPES, /* heap: each step's batch adds 0 to 6 MiB */
    NOISE_RESIDENT, /* pages; malloc trims and regrows by megabytes; the level drifts and ratchets by 1 to 40 MiB */
    NOISE_DEVICE,   /* 2 MiB segments, and a cache that keeps the largest batch so far */
    NOISE_MODELS
} NoiseModel;

/* What all ranks of a job share. */
typedef struct {
    Shape shape;
    int steps;
    double size;   /* bytes, for the bounded shapes */
    double rate;   /* bytes per step at the run's end, for the growing ones */
    double period; /* of teeth and stairs */
    double onset;  /* or where a buffer is full */
    double jumps[3];
    bool spiky;
    double noisiness; /* from 0 to 1 */
} Design;

const char *noise_name(NoiseModel noise);
/* A random job of this shape. */
Design design_draw(GRand *random, Shape shape, int steps, double rate);
double design_value(const Design *design, int step);
/* Fills `values[design->steps]`. */
void synthetic_values(GRand *random, const Design *design, NoiseModel noise, double *values);
void synthetic_add(RankCurves *rank, const char *metric, const double *values, int steps);

/* The ledgers of a job's ranks, and the decision on them. */
typedef struct {
    GPtrArray *ledgers;
    Decision *decision;
} Judged;

void judged_add_rank(Judged *judged, const RankCurves *rank, const Policy *policy);
/* Returns the ruling on the first curve. */
const Ruling *judged_decide(Judged *judged, const Policy *policy);
void judged_clear(Judged *judged);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judged, judged_clear)
/* A job of `ranks` with independent noise, and a curve for each bit of `noises`. */
Judged synthetic_judge(GRand *random, const Design *design, unsigned noises, int ranks, const Policy *policy);

#endif
