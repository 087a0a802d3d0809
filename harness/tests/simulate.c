/* The judge on seeded curves whose truth is known: simulate RUNS [SEED]
 *
 * Prints false alarms, the intervals' coverage and the smallest leaks found, as Markdown tables.
 * Exits 1, and says why, if the judge has become worse in any of them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "synthetic.h"

enum { ALL_THREE = 1 << NOISE_VARIABLE_SHAPES | 1 << NOISE_RESIDENT | 1 << NOISE_DEVICE };

/* A little under what the judge reaches, so that chance does not fail it. */
static const double MOST_FALSE_ALARMS = 0.001, MOST_INCONCLUSIVE = 0.04, LEAST_COVERAGE = 0.93, LEAST_FOUND = 0.97,
                    LEAST_NAMED = 0.75;
/* The powers of two of the smallest leaks that are found at 100, 1,000 and 10,000 steps. */
static const int SMALLEST_LEAKS[NOISE_MODELS][3] = {{11, 8, 8}, {16, 11, 9}, {18, 14, 10}, {17, 14, 10}};
enum { MOST_DOUBLINGS = 1 }; /* of those, in all */

static bool holds_to(bool is_met, const char *what, const char *where) {
    if (!is_met)
        fprintf(stderr, "the judge has become worse: %s, for %s\n", what, where);
    return is_met;
}

static int draw_length(GRand *random) {
    return (int)(200 * pow(10, g_rand_double(random)));
}

static void explain(const char *what, const Design *design, const Ruling *ruling) {
    if (g_getenv("SIMULATE_VERBOSE"))
        fprintf(stderr,
                "%s: %s %d steps, %.1f MiB, period %.0f, spiky %d, noise %.2f: %s as %s, strength %.2f, rate %.0f "
                "(%.0f to %.0f) from %.0f, true %.0f\n",
                what, shape_name(design->shape), design->steps, design->size / MIB, design->period, design->spiky,
                design->noisiness, ruling->curve->name, shape_name(ruling_trend(ruling)->shape),
                ruling_trend(ruling)->strength, ruling->rate, ruling->rate_low, ruling->rate_high,
                ruling_trend(ruling)->rate.from, design->rate);
}

/* `noises` of 0 takes one noise after another. */
static bool count_false_alarms(GRand *random, const Policy *policy, int runs, int ranks, unsigned noises) {
    int alarms = 0, unsure = 0;
    for (int run = 0; run < runs; run++) {
        Design design = design_draw(random, SHAPE_FLAT + run % 5, draw_length(random), 0);
        g_auto(Judged) judged =
            synthetic_judge(random, &design, noises ? noises : 1U << run % NOISE_MODELS, ranks, policy);
        alarms += judged.decision->verdict == VERDICT_FAIL;
        unsure += judged.decision->verdict == VERDICT_INCONCLUSIVE;
        for (guint i = 0; i < judged.decision->shown->len; i++) {
            const Ruling *ruling = judged.decision->shown->pdata[i];
            if (ruling->verdict >= VERDICT_INCONCLUSIVE) {
                explain(verdict_name(ruling->verdict), &design, ruling);
                break;
            }
        }
    }
    printf("| %d | %d | %d | %d | %d |\n", ranks, noises ? 3 : 1, runs, alarms, unsure);
    bool met = holds_to(alarms <= MOST_FALSE_ALARMS * runs, "too many false alarms", "healthy runs");
    return holds_to(unsure <= MOST_INCONCLUSIVE * runs, "too many are inconclusive", "healthy runs") && met;
}

/* An accelerating curve has no one rate, so it is held to its mean over the window that was fitted. */
static bool measure_coverage(GRand *random, const Policy *policy, int runs) {
    static const Shape SHAPES[] = {SHAPE_FLAT,       SHAPE_STEADY,       SHAPE_STAIRCASE,
                                   SHAPE_LATE_ONSET, SHAPE_ACCELERATING, SHAPE_RISING_PEAKS};
    bool met = true;
    int all_covered = 0, each = runs / (int)G_N_ELEMENTS(SHAPES);
    printf("\n| Shape | Runs | Interval holds the true rate | Growth found | Shape named |\n|---|---|---|---|---|\n");
    for (const Shape *shape = SHAPES; shape < SHAPES + G_N_ELEMENTS(SHAPES); shape++) {
        int covered = 0, found = 0, named = 0;
        for (int run = 0; run < each; run++) {
            int steps = draw_length(random);
            double rate = *shape == SHAPE_FLAT ? 0 : 100 * MIB * pow(10, g_rand_double(random)) / steps;
            Design design = design_draw(random, *shape, steps, rate);
            g_auto(Judged) judged = synthetic_judge(random, &design, 1U << run % NOISE_MODELS, 1, policy);
            const Ruling *ruling = judged.decision->shown->pdata[0];
            design.rate *= *shape == SHAPE_ACCELERATING ? (ruling_trend(ruling)->rate.from + steps) / 2 / steps : 1;
            bool holds = ruling->rate_low <= design.rate && design.rate <= ruling->rate_high;
            covered += holds;
            found += ruling->verdict == VERDICT_FAIL;
            named += ruling_trend(ruling)->shape == *shape;
            if (!holds || (ruling->verdict != VERDICT_FAIL && rate > 0))
                explain(holds ? "missed" : "uncovered", &design, ruling);
        }
        printf("| %s | %d | %.1f%% | %.1f%% | %.1f%% |\n", shape_name(*shape), each, 100.0 * covered / each,
               100.0 * found / each, 100.0 * named / each);
        all_covered += covered;
        met &= holds_to(*shape == SHAPE_FLAT || found >= LEAST_FOUND * each, "too few leaks are found",
                        shape_name(*shape));
        met &= holds_to(named >= LEAST_NAMED * each, "too few shapes are named", shape_name(*shape));
    }
    printf("| all | %d | %.1f%% | | |\n", each * (int)G_N_ELEMENTS(SHAPES),
           100.0 * all_covered / each / (int)G_N_ELEMENTS(SHAPES));
    return holds_to(all_covered >= LEAST_COVERAGE * each * (int)G_N_ELEMENTS(SHAPES), "too few intervals hold the rate",
                    "all shapes") &&
           met;
}

/* The lowest steady rate, in powers of two, that fails 19 runs of 20 at the middle of the noise's range. */
static double smallest_leak(GRand *random, const Policy *policy, NoiseModel noise, int steps, int runs) {
    for (int power = 0; power < 30; power++) {
        int missed = 0;
        for (int run = 0; run < runs && 20 * missed <= runs; run++) {
            Design design = {
                .shape = SHAPE_STEADY, .steps = steps, .rate = ldexp(1.01, power), .period = 1, .noisiness = 0.5};
            g_auto(Judged) judged = synthetic_judge(random, &design, 1U << noise, 1, policy);
            missed += judged.decision->verdict != VERDICT_FAIL;
        }
        if (20 * missed <= runs)
            return ldexp(1, power);
    }
    return NAN;
}

static bool tabulate_smallest_leaks(GRand *random, const Policy *defaults, int runs) {
    double doublings = 0;
    g_auto(Policy) strict;
    policy_init(&strict);
    policy_add_limit(&strict, LIMIT_GROWTH, "0/step", NULL);
    printf("\n| Noise | 100 steps | 1,000 steps | 10,000 steps |\n|---|---|---|---|\n");
    for (NoiseModel noise = 0; noise < NOISE_MODELS; noise++) {
        printf("| %s |", noise_name(noise));
        for (int steps = 100, length = 0; steps <= 10000; steps *= 10, length++) {
            double smallest = smallest_leak(random, defaults, noise, steps, runs);
            doublings += isnan(smallest) ? INFINITY : MAX(log2(smallest) - SMALLEST_LEAKS[noise][length], 0);
            g_autofree char *plain = g_format_size_full((guint64)smallest, G_FORMAT_SIZE_IEC_UNITS);
            g_autofree char *limited = g_format_size_full((guint64)smallest_leak(random, &strict, noise, steps, runs),
                                                          G_FORMAT_SIZE_IEC_UNITS);
            printf(" %s (%s) |", plain, limited);
        }
        printf("\n");
    }
    return holds_to(doublings <= MOST_DOUBLINGS, "small leaks are missed", "steady growth");
}

int main(int argc, char **argv) {
    int runs = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (runs < 100) {
        fprintf(stderr, "usage: simulate RUNS [SEED], with at least 100 runs\n");
        return 2;
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(argc > 2 ? (guint32)strtol(argv[2], NULL, 10) : 1);
    g_auto(Policy) policy;
    policy_init(&policy);
    printf("| Ranks | Metrics | Healthy runs | False alarms | Inconclusive |\n|---|---|---|---|---|\n");
    bool met = count_false_alarms(random, &policy, runs, 1, 0);

    met &= count_false_alarms(random, &policy, runs / 2, 1, ALL_THREE);
    met &= count_false_alarms(random, &policy, runs / 10, 64, 0);

    met &= measure_coverage(random, &policy, runs / 2);
    met &= tabulate_smallest_leaks(random, &policy, CLAMP(runs / 500, 5, 100));
    return !met;
}
