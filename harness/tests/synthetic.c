#include "synthetic.h"

#include <math.h>

const char *noise_name(NoiseModel noise) {
    static const char *const NAMES[] = {"heap, fixed shapes", "heap, variable shapes", "resident", "device"};
    return NAMES[noise];
}

static double between(GRand *random, double low, double high) {
    return g_rand_double_range(random, low, high);
}

static double scale(double share, double low, double high) {
    return low * pow(high / low, share);
}

static double gaussian(GRand *random) {
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

Design design_draw(GRand *random, Shape shape, int steps, double rate) {
    Design design = {.shape = shape, .steps = steps, .rate = rate};
    design.size = scale(g_rand_double(random), MIB, 500 * MIB);
    design.period = round(steps / scale(g_rand_double(random), shape == SHAPE_SAWTOOTH ? 3 : 8, 25));
    design.onset = steps * (shape == SHAPE_FILLING ? between(random, 0.15, 0.7) : between(random, 0.35, 0.65));
    design.spiky = g_rand_boolean(random);
    design.noisiness = g_rand_double(random);
    for (int i = 0, count = g_rand_int_range(random, 1, 4); i < 3; i++)
        design.jumps[i] = i < count ? between(random, 0.12, 0.98) * steps : INFINITY;
    return design;
}

double design_value(const Design *design, int step) {
    double x = step, tooth = (fmod(x, design->period) + 1) / design->period;
    switch (design->shape) {
    case SHAPE_WARM_UP:
        return design->size * (1 - exp(-x / (design->period * 0.8)));
    case SHAPE_STEPS:
        return design->size * ((x > design->jumps[0]) + 0.4 * (x > design->jumps[1]) + 0.7 * (x > design->jumps[2]));
    case SHAPE_SAWTOOTH:
        return design->size * (design->spiky ? tooth > 0.9 : tooth);
    case SHAPE_FILLING:
        return design->size * MIN(x / design->onset, 1);
    case SHAPE_STEADY:
        return design->rate * x;
    case SHAPE_STAIRCASE:
        return design->rate * design->period * floor(x / design->period);
    case SHAPE_LATE_ONSET:
        return design->rate * MAX(x - design->onset, 0);
    case SHAPE_ACCELERATING:
        return design->rate * x * x / design->steps / 2;
    case SHAPE_RISING_PEAKS:
        return design->rate * design->period * (floor(x / design->period) + 1) * tooth;
    default:
        return 0;
    }
}

typedef struct {
    double jitter, level, high, trimmed;
} State;

static double resident_noise(GRand *random, const Design *design, State *state) {
    double wander = scale(design->noisiness, MIB, 40 * MIB);
    state->jitter = 0.9 * state->jitter + 0.05 * MIB * gaussian(random);
    if (g_rand_double(random) < 0.3)
        state->trimmed = between(random, 0, MIN(wander, 4 * MIB));
    /* Half of the drift comes back down, and half is a high-water mark that malloc never gives up. */
    if (g_rand_double(random) < 0.02)
        state->level = between(random, 0, wander / 2);
    state->high = fmax(state->high, wander / 12 * -log(1 - g_rand_double(random)));
    return state->jitter - state->trimmed + state->level + state->high;
}

void synthetic_values(GRand *random, const Design *design, NoiseModel noise, double *values) {
    static const double QUANTA[] = {16, 16, 4 * KIB, 2 * MIB};
    State state = {0};
    double base = between(random, 100 * MIB, 400 * MIB);
    for (int step = 0; step < design->steps; step++) {
        double value = base + design_value(design, step);
        if (noise == NOISE_FIXED_SHAPES)
            value += state.jitter = 0.8 * state.jitter + scale(design->noisiness, 10, 1300) * gaussian(random);
        else if (noise == NOISE_VARIABLE_SHAPES)
            value += between(random, 0, scale(design->noisiness, 0.5 * MIB, 6 * MIB));
        else if (noise == NOISE_RESIDENT)
            value += resident_noise(random, design, &state);
        else
            value += state.high = fmax(state.high, between(random, 0, scale(design->noisiness, 2 * MIB, 200 * MIB)));
        values[step] = QUANTA[noise] * ceil(value / QUANTA[noise]);
    }
}

void synthetic_add(RankCurves *rank, const char *metric, const double *values, int steps) {
    Curve *curve = curve_new(metric, metric_from_name(metric));
    for (int step = 0; step < steps; step++)
        curve_add(curve, &(Sample){{step + 1, NAN, NAN}, NULL, values[step]});
    curve_finish(curve);
    g_ptr_array_add(rank->curves, curve);
}

/* The noise of resident memory is what malloc holds free, which a run records beside the heap. */
static void add_free_bytes(RankCurves *rank, const Design *design, double *resident) {
    double least = INFINITY;
    for (int step = 0; step < design->steps; step++)
        least = fmin(least, resident[step] -= design_value(design, step));
    for (int step = 0; step < design->steps; step++)
        resident[step] -= least;
    synthetic_add(rank, "host.free", resident, design->steps);
}

void judged_add_rank(Judged *judged, const RankCurves *rank, const Policy *policy) {
    if (!judged->ledgers)
        judged->ledgers = g_ptr_array_new_with_free_func((GDestroyNotify)ledger_free);
    g_ptr_array_add(judged->ledgers, ledger_make(rank, NULL, policy));
}

const Ruling *judged_decide(Judged *judged, const Policy *policy) {
    judged->decision = decide(judged->ledgers, policy, COURSE_FINISHED);
    return judged->decision->shown->pdata[0];
}

void judged_clear(Judged *judged) {
    g_clear_pointer(&judged->decision, decision_free);
    g_clear_pointer(&judged->ledgers, g_ptr_array_unref);
}

Judged synthetic_judge(GRand *random, const Design *design, unsigned noises, int ranks, const Policy *policy) {
    static const char *const METRICS[] = {"host.heap", "host.heap", "host.anon", "device0.used"};
    Judged judged = {0};
    g_autofree double *values = g_new(double, (size_t)design->steps);
    for (int number = 0; number < ranks; number++) {
        g_autoptr(RankCurves) rank = rank_curves_new(number);
        for (NoiseModel noise = 0; noise < NOISE_MODELS; noise++) {
            if (!(noises & 1U << noise))
                continue;
            synthetic_values(random, design, noise, values);
            synthetic_add(rank, METRICS[noise], values, design->steps);
            if (noise == NOISE_RESIDENT && noises & (1U << NOISE_FIXED_SHAPES | 1U << NOISE_VARIABLE_SHAPES))
                add_free_bytes(rank, design, values);
        }
        judged_add_rank(&judged, rank, policy);
    }
    judged_decide(&judged, policy);
    return judged;
}
