#include "compare/compare.h"

#include <math.h>

#include "base/text.h"

/* Two runs' levels differ by up to so many floors of an exact metric, or so many times what a polled one wanders by;
 * and in a large job by these shares of the level. */
static const double EXACT_FLOORS = 4, POLLED_WANDERS = 1.25, EXACT_SHARE = 0.01, POLLED_SHARE = 0.05;
/* Their peaks differ by these further shares of a peak's height, and their rates by this share beyond their intervals.
 */
static const double EXACT_PEAK_SHARE = 0.1, POLLED_PEAK_SHARE = 0.5, RATE_TOLERANCE = 0.1;

const char *measure_name(Measure measure) {
    static const char *const NAMES[] = {"level", "peak", "rate"};
    return NAMES[measure];
}

void comparison_clear(Comparison *comparison) {
    g_array_unref(comparison->differences);
    g_ptr_array_unref(comparison->notices);
}

/* The same rank, or else the first: the baseline may have had fewer. */
static const Ruling *counterpart(const GPtrArray *other, const Ruling *ruling, bool any_rank) {
    const Ruling *first = NULL;
    for (guint i = 0; i < other->len; i++) {
        const Ruling *candidate = other->pdata[i];
        if (candidate->curve->name == ruling->curve->name && candidate->curve->rank == ruling->curve->rank)
            return candidate;
        bool both_own = ruling->curve->metric.device == ruling->curve->own_device &&
                        candidate->curve->metric.device == candidate->curve->own_device;
        if (!first && any_rank &&
            (ruling->curve->metric.device >= 0 ? both_own && candidate->curve->metric.role == ruling->curve->metric.role
                                               : candidate->curve->name == ruling->curve->name))
            first = candidate;
    }
    return first;
}

static bool has_rank(const GPtrArray *rulings, int rank) {
    for (guint i = 0; i < rulings->len; i++)
        if (((const Ruling *)rulings->pdata[i])->curve->rank == rank)
            return true;
    return false;
}

static void record(Comparison *comparison, Difference difference) {
    if (isnan(difference.base) || isnan(difference.value))
        return;
    if (difference.value - difference.base > difference.tolerance)
        difference.verdict = difference.ruling->kind == KIND_RETENTION && difference.measure == MEASURE_RATE
                                 ? VERDICT_WARN
                                 : VERDICT_FAIL;
    comparison->verdict = MAX(comparison->verdict, difference.verdict);
    g_array_append_val(comparison->differences, difference);
}

/* Two runs of one job differ by their own unsteadiness, and by what their allocators happened to keep. */
static double level_tolerance(const Ruling *base, const Ruling *new, double level) {
    const RoleTraits *traits = metric_traits(new->curve->metric.role);
    double between_runs = !traits->is_bytes ? traits->floor
                          : traits->is_exact
                              ? EXACT_FLOORS * traits->floor
                              : POLLED_WANDERS * MIN(traits->wander, metric_least_large(new->curve->metric.role));
    return MAX(between_runs, (traits->is_exact ? EXACT_SHARE : POLLED_SHARE) * level) +
           MAX(ruling_trend(base)->spread, new->growing ? 0 : ruling_trend(new)->spread);
}

/* Exact peaks are caught as they happen. Others are polled, and the baseline may have missed one. */
static double peak_tolerance(const Ruling *base, const Ruling *new, double base_peak, double new_peak) {
    double tolerance = level_tolerance(base, new, base_peak), transient = MAX(new_peak - new->level, 0);
    return tolerance +
           transient * (metric_traits(new->curve->metric.role)->is_exact ? EXACT_PEAK_SHARE : POLLED_PEAK_SHARE);
}

static void compare_rates(Comparison *comparison, const Ruling *base, const Ruling *new) {
    double pace = base->account->pace[new->account->stretch.axis];
    Difference difference = {new,
                             new->growing ? new->growth_phase : NULL,
                             MEASURE_RATE,
                             base->rate / base->account->pace[base->per] * pace,
                             new->rate / new->account->pace[new->per],
                             .tolerance = INFINITY};
    if (new->growing)
        difference.tolerance = (new->rate_high - new->rate) / new->account->pace[new->per] +
                               ruling_trend(base)->rate.margin *pace + RATE_TOLERANCE *fabs(difference.base);
    record(comparison, difference);
}

static bool has_live_bytes(const GPtrArray *rulings, const Ruling *ruling) {
    for (guint i = 0; i < rulings->len; i++) {
        const Ruling *other = rulings->pdata[i];
        if (other->curve->rank == ruling->curve->rank && other->curve->metric.role == ROLE_HEAP)
            return true;
    }
    return false;
}

static void compare_rulings(Comparison *comparison, const Ruling *base, const Ruling *new, bool polled_peaks) {
    const RoleTraits *traits = metric_traits(new->curve->metric.role);
    compare_rates(comparison, base, new);
    /* A baseline that grows stands higher the longer it runs, which is no news. */
    double longer =
        base->growing
            ? MAX(ruling_trend(new)->end / base->account->pace[new->account->stretch.axis] - ruling_trend(base)->end,
                  0) *
                  ruling_trend(base)->rate.value
            : 0;
    longer = isnan(longer) ? 0 : longer;
    record(comparison, (Difference){new, NULL, MEASURE_LEVEL, base->level, new->level,
                                    .tolerance = level_tolerance(base, new, base->level) + longer});
    if (traits->is_exact || polled_peaks)
        record(comparison,
               (Difference){new, new->curve->peak_phase, MEASURE_PEAK, base->curve->peak, new->curve->peak,
                            .tolerance = peak_tolerance(base, new, base->curve->peak, new->curve->peak) + longer});
    for (const PhaseSummary *phase = new->curve->phases; phase < new->curve->phases + new->curve->phase_count; phase++)
        for (const PhaseSummary *old = base->curve->phases; old < base->curve->phases + base->curve->phase_count; old++)
            if (phase->name && g_strcmp0(phase->name, old->name) == 0 && traits->is_bytes)
                record(comparison, (Difference){new, phase->name, MEASURE_LEVEL, old->level, phase->level,
                                                .tolerance = level_tolerance(base, new, old->level) + longer});
}

Comparison compare_runs(const GPtrArray *base, const GPtrArray *new) {
    Comparison comparison = {g_array_new(FALSE, FALSE, sizeof(Difference)), g_ptr_array_new_with_free_func(g_free),
                             VERDICT_PASS};
    int compared = 0;
    for (guint i = 0; i < new->len; i++) {
        const Ruling *ruling = new->pdata[i];
        const RoleTraits *traits = metric_traits(ruling->curve->metric.role);
        const Ruling *old = counterpart(base, ruling, !has_rank(base, ruling->curve->rank));
        if (!traits->is_gated)
            continue;
        if (!old && ruling->curve->own_device >= 0 && traits->on_device &&
            ruling->curve->metric.device != ruling->curve->own_device) {
            record(&comparison, (Difference){ruling, ruling->account->level_phase, MEASURE_LEVEL, 0, ruling->level,
                                             .tolerance = traits->floor});
        } else if (!old) {
            text_note(comparison.notices, "%s is not in the baseline", ruling->curve->name);
        } else if (ruling_trend(old)->shape == SHAPE_TOO_SHORT || ruling_trend(ruling)->shape == SHAPE_TOO_SHORT) {
            text_note(comparison.notices, "%s: a run is too short to compare", ruling->curve->name);
        } else {
            guint first = comparison.differences->len;
            compare_rulings(&comparison, old, ruling,
                            traits->is_bytes && (traits->on_device || !has_live_bytes(new, ruling)));
            for (guint j = first; j < comparison.differences->len; j++)
                g_array_index(comparison.differences, Difference, j).counterpart = old;
            compared += traits->is_bytes;
        }
    }
    for (guint i = 0; i < base->len; i++) {
        const Ruling *old = base->pdata[i];
        if (!counterpart(new, old, true))
            text_note(comparison.notices, "%s is only in the baseline", old->curve->name);
    }
    if (!compared)
        comparison.verdict = MAX(comparison.verdict, VERDICT_INCONCLUSIVE);
    return comparison;
}
