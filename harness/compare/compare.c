#include "compare/compare.h"

#include <math.h>

void comparison_free(Comparison *comparison) {
    g_array_unref(comparison->regressions);
    g_array_unref(comparison->differences);
    g_ptr_array_unref(comparison->missing);
    g_ptr_array_unref(comparison->gone);
    baseline_free(comparison->base);
    baseline_free(comparison->new);
    g_free(comparison);
}

static const Figure *find_other(const Baseline *baseline, const Figure *figure, Measure measure) {
    return baseline_find(baseline, &(Figure){figure->rank, figure->metric, .measure = measure});
}

static bool has_metric(const Baseline *baseline, const Figure *figure) {
    return find_other(baseline, figure, MEASURE_LEVEL) || find_other(baseline, figure, MEASURE_PEAK);
}

/* A baseline that grows stands higher the longer it runs, which is no news. */
static double from_running_longer(const Baseline *base, const Figure *figure) {
    const Figure *rate = find_other(base, figure, MEASURE_RATE);
    return rate ? fmax((rate->value + rate->tolerance) *
                           fdim(figure->ruling->account->end_at[rate->per], rate->length) * (rate->value > 0),
                       0)
                : 0;
}

static Difference difference_of(const Baseline *base, const Figure *old, const Figure *figure) {
    const Ruling *ruling = figure->ruling;
    Difference difference = {figure, old, ruling, figure->phase, old->per, old->value, .value = figure->value};
    if (figure->measure == MEASURE_RATE) {
        double pace = ruling->account->pace[old->per];
        difference.phase = ruling->growing ? ruling->growth_phase : NULL;
        difference.value *= pace;
        difference.tolerance = old->tolerance + figure->noise * pace;
    } else {
        difference.tolerance = fmax(old->tolerance, figure->noise) + from_running_longer(base, figure);
    }
    if (figure->measure == MEASURE_PEAK && !figure->phase)
        difference.phase = ruling->curve->peak_phase;
    if (difference_gain(&difference) > difference.tolerance)
        difference.verdict =
            ruling->kind == KIND_RETENTION && figure->measure == MEASURE_RATE ? VERDICT_WARN : VERDICT_FAIL;
    return difference;
}

static bool is_on_another_device(const Figure *figure) {
    const CurveSummary *curve = figure->ruling->curve;
    return curve->own_device >= 0 && curve->metric.device >= 0 && curve->metric.device != curve->own_device;
}

static void note_once(GPtrArray *names, const char *name) {
    if (!g_ptr_array_find(names, name, NULL))
        g_ptr_array_add(names, (gpointer)name);
}

/* The highest peak stands once, with its phase, where both have that. */
static bool is_repeated(const Comparison *comparison, const Figure *figure) {
    Figure in_phase = *figure;
    in_phase.phase = figure->ruling->curve->peak_phase;
    return figure->measure == MEASURE_PEAK && !figure->phase && in_phase.phase &&
           baseline_find(comparison->base, &in_phase) && baseline_find(comparison->new, &in_phase);
}

static void add_difference(Comparison *comparison, const Figure *figure) {
    const Ruling *ruling = figure->ruling;
    const Figure *old = baseline_find(comparison->base, figure);
    bool is_new = !old && !figure->phase && !has_metric(comparison->base, figure);
    Difference difference = {.value = NAN};
    if (old && !is_repeated(comparison, figure)) {
        difference = difference_of(comparison->base, old, figure);
    } else if (is_new && !is_on_another_device(figure)) {
        note_once(comparison->missing, figure->metric);
    } else if (is_new && figure->measure == MEASURE_LEVEL) {
        double floor = metric_traits(ruling->curve->metric.role)->floor;
        difference = (Difference){figure,
                                  NULL,
                                  ruling,
                                  ruling->account->level_phase,
                                  .value = figure->value,
                                  .tolerance = floor,
                                  .verdict = figure->value > floor ? VERDICT_FAIL : VERDICT_PASS};
    }
    if (!isnan(difference.value))
        g_array_append_val(comparison->differences, difference);
}

/* In tolerances. Only exact figures count, and growth that has stopped. */
static double fall_of(const Difference *difference) {
    const RoleTraits *traits = metric_traits(difference->ruling->curve->metric.role);
    bool counts = traits->is_bytes && (difference->figure->measure == MEASURE_RATE || traits->is_exact);
    return counts ? -difference_gain(difference) / fmax(difference->tolerance, 1) : 0;
}

Comparison *compare(Baseline *base, Baseline *new) {
    Comparison *comparison = g_new(Comparison, 1);
    *comparison = (Comparison){base, new, g_array_new(FALSE, FALSE, sizeof(Difference)), .missing = g_ptr_array_new(),
                               .gone = g_ptr_array_new()};
    const Figure *figure = NULL;
    for (guint i = 0; (figure = figure_at(new, i)); i++)
        add_difference(comparison, figure);
    for (guint i = 0; (figure = figure_at(base, i)); i++)
        if (!has_metric(new, figure))
            note_once(comparison->gone, figure->metric);
    bool has_level = false;
    const Difference *difference = NULL;
    for (guint i = 0; (difference = difference_at(comparison, i)); i++) {
        has_level |= difference->figure->measure == MEASURE_LEVEL &&
                     metric_traits(difference->ruling->curve->metric.role)->is_bytes;
        comparison->verdict = MAX(comparison->verdict, difference->verdict);
        if (fall_of(difference) > (comparison->improved ? fall_of(comparison->improved) : 1))
            comparison->improved = difference;
    }
    comparison->verdict = MAX(comparison->verdict, has_level ? VERDICT_PASS : VERDICT_INCONCLUSIVE);
    comparison->regressions = regressions_find(comparison);
    return comparison;
}
