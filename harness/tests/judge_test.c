#include <criterion/criterion.h>
#include <math.h>

#include "synthetic.h"

enum { STEPS = 1000 };

static Policy policy;
static GRand *generator;
static Judged judged;
static double values[STEPS];

static void set_up(void) {
    policy_init(&policy);
    generator = g_rand_new_with_seed(5);
    judged = (Judged){0};
}

TestSuite(judge, .init = set_up);

static Design design_of(Shape shape, double rate) {
    return (Design){.shape = shape,
                    .steps = STEPS,
                    .size = 64 * MIB,
                    .rate = rate,
                    .period = 80,
                    .onset = 500,
                    .jumps = {400, 850, INFINITY},
                    .noisiness = 0.3};
}

static void add(RankCurves *rank, const char *metric, Design design, NoiseModel noise) {
    synthetic_values(generator, &design, noise, values);
    synthetic_add(rank, metric, values, design.steps);
}

static const Ruling *conclude(RankCurves *rank, const char *metric) {
    judged_add_rank(&judged, rank, &policy);
    judged_decide(&judged, &policy);
    for (guint i = 0; i < judged.decision->shown->len; i++)
        if (g_str_equal(((Ruling *)judged.decision->shown->pdata[i])->curve->name, metric))
            return judged.decision->shown->pdata[i];
    cr_assert_fail("no ruling for %s", metric);
    return NULL;
}

static const Ruling *judge_values(const char *metric, const double *curve, int steps) {
    g_autoptr(RankCurves) rank = rank_curves_new(0);
    judged = (Judged){0};
    synthetic_add(rank, metric, curve, steps);
    return conclude(rank, metric);
}

static const Ruling *judge_design(Design design, NoiseModel noise) {
    synthetic_values(generator, &design, noise, values);
    return judge_values("host.heap", values, design.steps);
}

Test(judge, names_each_shape_and_fails_only_growth_that_goes_on) {
    for (Shape shape = SHAPE_FLAT; shape < SHAPE_COUNT; shape++) {
        const Ruling *ruling = judge_design(design_of(shape, 10 * KIB), NOISE_FIXED_SHAPES);
        cr_expect_str_eq(shape_name(ruling_trend(ruling)->shape), shape_name(shape));
        cr_expect_eq(ruling->verdict, shape >= SHAPE_STEADY ? VERDICT_FAIL : VERDICT_PASS, "%s", shape_name(shape));
        if (shape >= SHAPE_STEADY && shape != SHAPE_ACCELERATING)
            cr_expect_float_eq(ruling->rate, 10 * KIB, 0.5 * KIB, "%s: %g", shape_name(shape), ruling->rate);
        if (shape == SHAPE_LATE_ONSET)
            cr_expect_float_eq(ruling_trend(ruling)->onset, 500, 10);
    }
}

Test(judge, no_healthy_shape_hides_a_leak) {
    for (Shape shape = SHAPE_WARM_UP; shape < SHAPE_STEADY; shape++) {
        for (int sign = 1; sign >= (shape == SHAPE_STEPS ? -1 : 1); sign -= 2) {
            Design design = design_of(shape, 0);
            design.size *= sign;
            design.period = shape == SHAPE_WARM_UP ? 50 : design.period;
            synthetic_values(generator, &design, NOISE_FIXED_SHAPES, values);
            for (int step = 0; step < STEPS; step++)
                values[step] += 4 * KIB * step;
            const Ruling *ruling = judge_values("host.heap", values, STEPS);
            cr_expect_eq(ruling->verdict, VERDICT_FAIL, "%s, sign %d", shape_name(shape), sign);
            cr_expect_float_eq(ruling->rate, 4 * KIB, 0.8 * KIB, "%s: %g", shape_name(shape), ruling->rate);
        }
    }
}

Test(judge, offsets_and_thinning_change_no_verdict) {
    for (int round = 0; round < 200; round++) {
        Design design = design_draw(generator, SHAPE_FLAT + round % 10, STEPS, 400 * KIB);
        synthetic_values(generator, &design, (NoiseModel)(round / 10 % 3), values);
        const char *metric = round / 10 % 3 == NOISE_RESIDENT ? "host.anon" : "host.heap";
        const Ruling *plain = judge_values(metric, values, STEPS);
        for (int step = 0; step < STEPS; step++)
            values[step] += 65536 * MIB;
        const Ruling *raised = judge_values(metric, values, STEPS);
        cr_expect(raised->verdict == plain->verdict && fabs(raised->rate - plain->rate) < 1, "round %d, raised", round);
        for (size_t step = 0; step < STEPS / 3; step++)
            values[step] = values[3 * step];
        Verdict thinned = judge_values(metric, values, STEPS / 3)->verdict;
        cr_expect_eq(thinned, plain->verdict, "round %d: %s, but thinned %s", round, verdict_name(plain->verdict),
                     verdict_name(thinned));
    }
}

Test(judge, the_unit_of_a_limit_changes_no_verdict) {
    const char *const limits[] = {"900/step",  "45000/epoch", "3600/s", "216KB/min",
                                  "1100/step", "55KB/epoch",  "4400/s", "15.84MB/h"};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        set_up();
        cr_assert(policy_add_limit(&policy, LIMIT_GROWTH, limits[i], NULL));
        g_autoptr(RankCurves) rank = rank_curves_new(0);
        Curve *curve = curve_new("host.heap", metric_from_name("host.heap"));
        for (int step = 1; step <= STEPS; step++)
            curve_add(curve, &(Sample){{step, floor(step / 50.0), step / 4.0}, NULL, 1e8 + 1000 * step});
        g_ptr_array_add(rank->curves, curve);
        cr_expect_eq(conclude(rank, "host.heap")->verdict, i < 4 ? VERDICT_FAIL : VERDICT_PASS, "%s", limits[i]);
    }
}

Test(judge, says_how_much_longer_to_run) {
    cr_assert(policy_add_limit(&policy, LIMIT_GROWTH, "1KiB/step", NULL));
    Design design = design_of(SHAPE_FLAT, 0);
    design.steps = 12;
    const Ruling *ruling = judge_design(design, NOISE_FIXED_SHAPES);
    cr_expect(ruling->verdict == VERDICT_INCONCLUSIVE && ruling->still_needed == 8);
    design.steps = 40;
    design.noisiness = 1;
    ruling = judge_design(design, NOISE_VARIABLE_SHAPES);
    cr_expect(ruling->verdict == VERDICT_INCONCLUSIVE && ruling->rate_low < KIB && ruling->rate_high > KIB);
    cr_expect_gt(ruling->still_needed, 0);
    design.steps = STEPS;
    cr_expect_eq(judge_design(design, NOISE_VARIABLE_SHAPES)->verdict, VERDICT_PASS);
}

Test(judge, three_even_stairs_are_too_few_to_tell) {
    Design design = design_of(SHAPE_STAIRCASE, 100 * KIB);
    design.period = 300;
    cr_expect_eq(judge_design(design, NOISE_FIXED_SHAPES)->verdict, VERDICT_INCONCLUSIVE);
    design.period = 220;
    cr_expect_eq(judge_design(design, NOISE_FIXED_SHAPES)->verdict, VERDICT_FAIL);
}

Test(judge, a_fill_that_halts_halfway_is_no_pair_of_stairs) {
    for (int step = 0; step < STEPS; step++)
        values[step] = 100 * MIB + 100 * KIB * (MIN(step, 240) + CLAMP(step - 340, 0, 235));
    cr_expect_eq(judge_values("host.heap", values, STEPS)->verdict, VERDICT_PASS);
}

Test(judge, a_given_warm_up_replaces_the_one_found) {
    Design design = design_of(SHAPE_FILLING, 0);
    design.onset = 960;
    cr_expect_eq(judge_design(design, NOISE_FIXED_SHAPES)->verdict, VERDICT_FAIL);
    cr_assert(policy_set_warm_up(&policy, "965", NULL));
    cr_expect_eq(judge_design(design, NOISE_FIXED_SHAPES)->verdict, VERDICT_PASS);
}

Test(judge, names_the_kind_from_the_metrics_together) {
    const struct {
        const char *flat, *growing, *limit;
        Kind kind;
        Verdict verdict;
    } cases[] = {{"host.heap", "host.anon", NULL, KIND_OUTSIDE_MALLOC, VERDICT_FAIL},
                 {"host.file", "host.anon", NULL, KIND_RESIDENT, VERDICT_FAIL},
                 {"host.heap", "workers.anon", NULL, KIND_COPY_ON_WRITE, VERDICT_FAIL},
                 {"device0.allocated", "device0.reserved", NULL, KIND_DEVICE_CACHE, VERDICT_WARN},
                 {"device0.reserved", "device0.used", NULL, KIND_OUTSIDE_FRAMEWORK, VERDICT_FAIL},
                 {"host.heap", "host.file", NULL, KIND_NONE, VERDICT_PASS}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        set_up();
        cr_assert(!cases[i].limit || policy_add_limit(&policy, LIMIT_GROWTH, cases[i].limit, NULL));
        g_autoptr(RankCurves) rank = rank_curves_new(0);
        add(rank, cases[i].flat, design_of(SHAPE_FLAT, 0), NOISE_FIXED_SHAPES);
        add(rank, cases[i].growing, design_of(SHAPE_STEADY, 200 * KIB), NOISE_RESIDENT);
        cr_expect_eq(conclude(rank, cases[i].growing)->kind, cases[i].kind, "case %zu", i);
        cr_expect_eq(judged.decision->verdict, cases[i].verdict, "case %zu", i);
    }
}

Test(judge, only_mallocs_own_accounts_excuse_resident_growth) {
    const struct {
        double heap, free; /* their rates, beside 200 KiB of resident memory */
        const char *limit;
        Kind kind;
        Verdict verdict;
        bool is_effect;
    } cases[] = {{0, 200 * KIB, NULL, KIND_RETENTION, VERDICT_WARN, false},
                 {0, 200 * KIB, "host.anon=1KiB/step", KIND_RETENTION, VERDICT_FAIL, false},
                 {0, 0, NULL, KIND_OUTSIDE_MALLOC, VERDICT_FAIL, false},
                 {KIB, 0, NULL, KIND_OUTSIDE_MALLOC, VERDICT_FAIL, false},
                 {KIB, 200 * KIB, NULL, KIND_RETENTION, VERDICT_FAIL, false},
                 {200 * KIB, 0, NULL, KIND_HEAP, VERDICT_FAIL, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        set_up();
        cr_assert(!cases[i].limit || policy_add_limit(&policy, LIMIT_GROWTH, cases[i].limit, NULL));
        g_autoptr(RankCurves) rank = rank_curves_new(0);
        add(rank, "host.heap", design_of(SHAPE_STEADY, cases[i].heap), NOISE_FIXED_SHAPES);
        add(rank, "host.free", design_of(SHAPE_STEADY, cases[i].free), NOISE_FIXED_SHAPES);
        add(rank, "host.anon", design_of(SHAPE_STEADY, 200 * KIB), NOISE_RESIDENT);
        const Ruling *ruling = conclude(rank, "host.anon");
        cr_expect(ruling->kind == cases[i].kind && ruling->verdict == cases[i].verdict &&
                      ruling->is_effect == cases[i].is_effect,
                  "case %zu: %s, %s", i, kind_name(ruling->kind), verdict_name(ruling->verdict));
        cr_expect_float_eq(ruling->rate, 200 * KIB, 10 * KIB);
    }
}

Test(judge, a_few_peaks_that_each_top_the_last_are_growth) {
    for (int step = 0; step < STEPS; step++)
        values[step] = 100 * MIB + (step % 180 == 179 ? 20 * MIB * ceil(step / 180.0) : 0);
    cr_expect_eq(judge_values("host.heap", values, STEPS)->verdict, VERDICT_FAIL);
}

Test(judge, a_late_collection_does_not_end_a_leak) {
    for (int step = 0; step < 200; step++)
        values[step] = 100 * MIB + 3 * KIB * step - (step >= 175 ? 105 * KIB : 0);
    cr_expect_eq(judge_values("host.heap", values, 200)->verdict, VERDICT_FAIL);
}

Test(judge, a_leak_after_a_far_larger_release_is_no_refill) {
    for (int step = 0; step < STEPS; step++)
        values[step] = 400 * MIB - MIB * CLAMP(step - 150, 0, 200) + 20 * KIB * step;
    cr_expect_eq(judge_values("host.heap", values, STEPS)->verdict, VERDICT_FAIL);
}

Test(judge, a_block_that_is_freed_halfway_hides_no_leak) {
    for (int at = 300; at < STEPS; at += 150) {
        for (int step = 0; step < STEPS; step++)
            values[step] = 400 * MIB + 200 * KIB * step - (step >= at) * 400 * KIB * at;
        const Ruling *ruling = judge_values("host.heap", values, STEPS);
        cr_expect(ruling->verdict == VERDICT_FAIL && fabs(ruling->rate / (200 * KIB) - 1) < 0.02, "at %d", at);
    }
}

Test(judge, blames_the_phase_that_keeps_and_not_the_one_that_holds) {
    g_autoptr(RankCurves) rank = rank_curves_new(0);
    Curve *curve = curve_new("host.heap", metric_from_name("host.heap"));
    for (int step = 1; step <= STEPS; step++) {
        double kept = 1e8 + MIB * floor((step - 1) / 50.0);
        curve_add(curve, &(Sample){{step, NAN, NAN}, g_intern_string("train"), kept});
        if (step % 50 != 0)
            continue;
        curve_add(curve, &(Sample){{step, NAN, NAN}, g_intern_string("checkpoint"), kept + 90 * MIB});
        curve_add(curve, &(Sample){{step, NAN, NAN}, g_intern_string("validation"), kept + 91 * MIB});
    }
    g_ptr_array_add(rank->curves, curve);
    cr_expect_str_eq(ruling_phase(conclude(rank, "host.heap")), "validation");
}

Test(judge, ranks_on_one_host_run_out_together_and_by_their_peaks) {
    cr_assert(policy_add_limit(&policy, LIMIT_CAPACITY, "10000MiB", NULL));
    const Ruling *ruling = NULL;
    for (int number = 0; number < 3; number++) {
        g_autoptr(RankCurves) rank = rank_curves_new(number);
        rank->host = g_intern_string(number < 2 ? "shared" : "alone");
        for (int step = 0; step < STEPS; step++)
            values[step] = MIB * (1000 + step + 1 + (step % 20 == 19 ? 500 : 0));
        synthetic_add(rank, "host.anon", values, STEPS);
        if (number < 2)
            judged_add_rank(&judged, rank, &policy);
        else
            ruling = conclude(rank, "host.anon");
    }
    cr_expect_float_eq(ruling->forecast.expected, 3500, 20);
    cr_expect(ruling->forecast.earliest < 3500 && ruling->forecast.latest > 3500);
    cr_expect_float_eq(((Ruling *)judged.decision->shown->pdata[2])->forecast.expected, 8500, 50);
}

Test(judge, a_restart_hides_no_leak_and_a_long_curve_keeps_its_peak) {
    g_autoptr(RankCurves) rank = rank_curves_new(0);
    Curve *curve = curve_new("host.heap", metric_from_name("host.heap"));
    for (int sample = 0; sample < 300000; sample++)
        curve_add(curve,
                  &(Sample){{sample % 100000, NAN, NAN}, NULL, sample == 777 ? 5e9 : 1e8 + 500.0 * (sample % 100000)});
    cr_expect_leq(curve->attempts[0].marked.count, CURVE_MAX_POINTS);
    g_ptr_array_add(rank->curves, curve);
    const Ruling *ruling = conclude(rank, "host.heap");
    cr_expect(ruling->verdict == VERDICT_FAIL && fabs(ruling->rate - 500) < 1 && ruling->curve->peak == 5e9);
}
