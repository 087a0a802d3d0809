/* Jobs of several stretches, played to the judge as the recorder would write them. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "report/results.h"
#include "synthetic.h"

static const double INTERVAL_S = 0.02, BASE = 100 * MIB;

typedef struct {
    Policy policy;
    RankCurves *rank;
    Curve *heap;
    double time_s, step, bytes;
    const char *phase;
    bool is_named_by_job;
    Judged judged;
} Job;

static Job job;

static void begin(void) {
    job = (Job){.rank = rank_curves_new(0),
                .heap = curve_new("host.heap", metric_from_name("host.heap")),
                .step = NAN,
                .bytes = BASE};
    policy_init(&job.policy);
    g_ptr_array_add(job.rank->curves, job.heap);
}

static void end(void) {
    rank_curves_free(job.rank);
    judged_clear(&job.judged);
    policy_clear(&job.policy);
}

static void again(void) {
    end();
    begin();
}

TestSuite(stretches, .init = begin, .fini = end);

static void sample(double gain) {
    job.bytes += gain;
    job.time_s += INTERVAL_S;
    curve_add(job.heap, &(Sample){{job.step, 0, job.time_s}, job.phase, job.bytes});
}

static void steps(const char *phase, int count, double gain) {
    job.phase = g_intern_string(phase);
    for (int i = 0; i < count; i++) {
        job.step = isnan(job.step) ? 1 : job.step + 1;
        sample(gain / count);
    }
}

static void work(const char *phase, double seconds, double gain) {
    int count = (int)(seconds / INTERVAL_S);
    job.phase = job.is_named_by_job ? phase_named_by_job(phase) : g_intern_string(phase);
    for (int i = 0; i < count; i++)
        sample(gain / count);
}

static void happen(const char *kind, const char *text) {
    Event event = {{0, 0, job.time_s + INTERVAL_S / 2}, 0, g_intern_string(kind), g_strdup(text)};
    g_array_append_val(job.rank->events, event);
}

static void next_program(void) {
    happen(EVENT_PROGRAM, "");
    job.bytes = BASE;
    job.step = NAN;
}

/* A line that gains `rate` at each of the first `count` readings. */
static SiteCurve *add_site(const char *function, double rate, int count) {
    g_autoptr(Stack) stack =
        stack_new(&(OwnedFrame){{.module = "", .file = function, .function = function, .line = 1}, OWNED_BY_USER}, 1);
    SiteCurve *site = rank_curves_add_site(job.rank, "host.heap", stack);
    for (int step = 0; step <= count; step++)
        g_array_append_vals(site->readings, &(SiteReading){{step, 0, step * INTERVAL_S}, rate * step}, 1);
    return site;
}

static const Ruling *expect(Verdict verdict, const char *stretch) {
    curve_finish(job.heap);
    judged_clear(&job.judged);
    judged_add_rank(&job.judged, job.rank, &job.policy);
    judged_decide(&job.judged, &job.policy);
    cr_assert_eq(job.judged.decision->shown->len, 1);
    const Ruling *ruling = job.judged.decision->shown->pdata[0];
    cr_expect_str_eq(verdict_name(ruling->verdict), verdict_name(verdict), "%s in '%s' at %g s",
                     verdict_name(ruling->verdict), ruling->account->stretch.name, job.time_s);
    cr_expect_str_eq(ruling->account->stretch.name, stretch);
    return ruling;
}

static bool was_noted(const char *words) {
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    notices_add(job.judged.decision, notices);
    for (guint i = 0; i < notices->len; i++)
        if (strstr(notices->pdata[i], words))
            return true;
    return false;
}

Test(stretches, a_last_stretch_warns_unless_it_gains_much_or_breaks_a_limit) {
    const struct {
        double gain;
        const char *limit;
        Verdict verdict;
    } cases[] = {{10 * MIB, NULL, VERDICT_WARN},
                 {200 * MIB, NULL, VERDICT_FAIL},
                 {10 * MIB, "1MiB/s", VERDICT_FAIL},
                 {10 * MIB, "1KiB/step", VERDICT_WARN}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++, again()) {
        cr_assert(!cases[i].limit || policy_add_limit(&job.policy, LIMIT_GROWTH, cases[i].limit, NULL));
        steps("train", 200, 0);
        work("validation", 4, cases[i].gain);
        work("tear-down", 9, -cases[i].gain);
        const Ruling *ruling = expect(cases[i].verdict, "after the last step");
        cr_expect(ruling->per == AXIS_TIME && fabs(4 * ruling->rate / cases[i].gain - 1) < 0.01);
    }
}

Test(stretches, work_that_far_outlasts_the_marks_is_the_main_work) {
    steps(NULL, 40, 0);
    work(NULL, 10, 10 * MIB);
    expect(VERDICT_FAIL, "after the last step");
}

Test(stretches, an_evaluation_with_steps_of_its_own_is_a_last_stretch_too) {
    steps("train", 300, 0);
    steps("validation", 200, 10 * MIB);
    expect(VERDICT_WARN, "loop 2");
}

Test(stretches, loading_passes_without_a_word) {
    work("setup", 4, 300 * MIB);
    steps("inference", 200, 300 * MIB);
    steps("train", 100, 0);
    expect(VERDICT_PASS, "steps");
    cr_expect_not(was_noted(""));
}

Test(stretches, imports_are_no_growth) {
    for (int i = 0; i < 8; i++) {
        work(NULL, 2.5, 0);
        work("import", 1, 40 * MIB);
    }
    expect(VERDICT_PASS, "work");
}

Test(stretches, a_phase_that_the_job_names_itself_is_only_a_name) {
    const char *const names[] = {"import", "checkpoint", "tear-down"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++, again()) {
        work(NULL, 1, 0);
        job.is_named_by_job = true;
        work(names[i], 6, 60 * MIB);
        cr_expect_str_eq(ruling_phase(expect(VERDICT_FAIL, "work")), names[i]);
        again();
        steps("train", 200, 0);
        job.is_named_by_job = true;
        work(names[i], 1, 400 * MIB);
        expect(VERDICT_INCONCLUSIVE, "after the last step");
    }
}

Test(stretches, a_leaking_loop_fails_though_a_healthy_one_follows) {
    steps("train", 200, 20 * MIB);
    happen(EVENT_LOOP, "");
    steps("train", 600, 0);
    cr_expect_float_eq(expect(VERDICT_FAIL, "loop 1")->rate, 0.1 * MIB, KIB);
    again();
    steps("pretrain", 200, 20 * MIB);
    steps("finetune", 600, 0);
    expect(VERDICT_FAIL, "loop 1");
    again();
    steps("train", 200, 20 * MIB); /* a buffer that fills */
    steps("train", 600, 0);
    expect(VERDICT_PASS, "steps");
}

Test(stretches, each_program_is_judged_by_itself) {
    work(NULL, 3, 20 * MIB);
    next_program();
    work("setup", 3, 200 * MIB);
    steps("train", 2000, 0);
    expect(VERDICT_FAIL, "work of program 1");
    again();
    steps("train", 100, 20 * MIB);
    job.bytes = 0; /* as the last release recorded it, with no event */
    job.step = NAN;
    work("setup", 3, 400 * MIB);
    steps("train", 2000, 0);
    expect(VERDICT_FAIL, "steps of program 1");
    again();
    for (int i = 0; i < 2; i++, next_program()) {
        work("setup", 3, 400 * MIB);
        steps("train", 100 + 100 * i, 0);
    }
    expect(VERDICT_PASS, "steps of program 2");
}

Test(stretches, many_short_programs_are_judged_together) {
    for (int i = 0; i < 20; i++, next_program())
        work(NULL, 0.5, 5 * MIB);
    expect(VERDICT_PASS, "work");
}

Test(stretches, growth_until_the_job_falls_idle_is_no_pass) {
    for (int waits = 1; waits <= 4; waits += 3, again()) {
        work(NULL, 4, 50 * MIB);
        happen(EVENT_IDLE, "");
        work(NULL, 4 * waits, 0);
        expect(waits == 1 ? VERDICT_FAIL : VERDICT_INCONCLUSIVE, "work");
    }
    add_site("loop", 80 * MIB / 200, 200);
    work(NULL, 4, 80 * MIB);
    work(NULL, 4, 0);
    expect(VERDICT_PASS, "work");
    cr_expect(was_noted("and then stopped"));
}

Test(stretches, a_stir_does_not_end_idleness_but_requests_do) {
    for (int stirs = 1; stirs <= 4; stirs += 3, again()) {
        work(NULL, 12, 50 * MIB);
        for (int i = 0; i <= stirs; i++) {
            happen(EVENT_IDLE, "");
            work(NULL, 2, 0);
            happen(EVENT_BUSY, "");
        }
        expect(stirs == 1 ? VERDICT_FAIL : VERDICT_PASS, "work");
    }
}

Test(stretches, growth_that_ends_with_its_process_fails) {
    for (int goes = 0; goes <= 1; goes++, again()) {
        work(NULL, 1, 0);
        work(NULL, 4, 50 * MIB);
        happen(EVENT_EXIT, "1");
        job.bytes -= goes * 50 * MIB;
        work(NULL, 6, 0);
        expect(goes ? VERDICT_FAIL : VERDICT_PASS, "work");
    }
}

Test(stretches, a_leak_in_the_last_tenth_is_no_pass) {
    const struct {
        int steps;
        double gain;
        Verdict verdict;
    } cases[] = {{100, 300 * MIB, VERDICT_FAIL},
                 {100, 20 * MIB, VERDICT_INCONCLUSIVE},
                 {10, 300 * MIB, VERDICT_INCONCLUSIVE},
                 {255, 2 * MIB, VERDICT_INCONCLUSIVE},
                 {1, 300 * MIB, VERDICT_PASS}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++, again()) {
        steps(NULL, 2000 - cases[i].steps, 0);
        steps(NULL, cases[i].steps, cases[i].gain);
        expect(cases[i].verdict, "steps");
    }
}

Test(stretches, a_brief_stretch_is_named_and_is_no_pass_if_it_gains_much) {
    steps("train", 200, 0);
    work("train", 1, 20 * MIB);
    expect(VERDICT_PASS, "steps");
    cr_expect(was_noted("too short to judge: the stretch 'after the last step'"));
    again();
    steps("train", 200, 0);
    work("train", 1, 400 * MIB);
    cr_expect_eq(expect(VERDICT_INCONCLUSIVE, "after the last step")->reason, REASON_BRIEF_RISE);
    again();
    steps("train", 200, 0);
    work("train", 1, 400 * MIB);
    work("checkpoint", 0.2, 0);
    expect(VERDICT_PASS, "steps");
}

static double rate_at(const Ruling *ruling, const SiteCurve *site) {
    for (int i = 0; i < ruling->account->line_count; i++)
        if (ruling->account->lines[i].site == site->site)
            return ruling->account->lines[i].rate;
    return NAN;
}

Test(stretches, sites_claim_no_more_than_their_metric_and_an_excuse_leaves_the_others_right) {
    for (int excuses = 0; excuses <= 1; excuses++, again()) {
        steps("train", 500, 500 * 20 * KIB);
        SiteCurve *overrated = add_site("cache", 13 * KIB, 500), *exact = add_site("leak", 10 * KIB, 500);
        g_array_append_vals(job.policy.suppressions, &(Suppression){"cache", 100 * MIB, "bounded"}, (guint)excuses);
        const Ruling *ruling = expect(VERDICT_FAIL, "steps");
        cr_expect_float_eq(ruling->rate, (excuses ? 10 : 20) * KIB, 100);
        cr_expect_float_eq(rate_at(ruling, exact) + (excuses ? 0 : rate_at(ruling, overrated)), ruling->rate, 100);
    }
}

Test(stretches, a_metric_that_comes_too_late_to_judge_only_warns) {
    steps("train", 200, 0);
    Curve *late = curve_new("host.pinned", metric_from_name("host.pinned"));
    g_ptr_array_add(job.rank->curves, late);
    for (int i = 0; i < 10; i++) {
        i < 5 ? steps("train", 1, 0) : sample(0);
        curve_add(late, &(Sample){{job.step, 0, job.time_s}, job.phase, MIB});
    }
    judged_add_rank(&job.judged, job.rank, &job.policy);
    judged_decide(&job.judged, &job.policy);
    cr_expect_eq(job.judged.decision->verdict, VERDICT_WARN);
}

Test(stretches, a_moment_of_growth_at_the_end_of_a_small_job_is_no_leak) {
    job.bytes = MIB;
    work(NULL, 8, 0);
    work(NULL, 0.7, 30 * MIB);
    expect(VERDICT_PASS, "work");
}
