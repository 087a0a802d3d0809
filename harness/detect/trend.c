#include "detect/trend.h"

#include <math.h>

#include "base/statistics.h"

typedef struct {
    View view;
    size_t group;
} Lens;

/* The median is the usual view, unless another is far sharper. */
static Lens sharpest_lens(const Series *series, double from, const Evidence *evidence) {
    const Lens lenses[] = {{VIEW_MEDIAN, 1},
                           {VIEW_MEAN, 1},
                           {VIEW_PEAKS, MAX(evidence->peaks_group, 1)},
                           {VIEW_PEAKS, BLOCKS / 4},
                           {VIEW_FLOOR, TOOTH_BLOCKS - 1}};
    bool growing = evidence->strength >= 1;
    Lens best = lenses[0];
    double sharpest = INFINITY;
    for (const Lens *lens = lenses; lens < lenses + G_N_ELEMENTS(lenses); lens++) {
        if (growing ? !evidence->seen[lens->view] && lens->view > VIEW_MEAN : lens->view == VIEW_FLOOR)
            continue;
        Rate rate = rate_fit(series, from, lens->view, lens->group, 0);
        if (rate.margin < sharpest / (lens->group >= TOOTH_BLOCKS ? WIDE_VIEW_SHARPER : VIEW_SHARPER) &&
            (!growing || rate.value > 0)) {
            best = *lens;
            sharpest = rate.margin;
        }
    }
    return best;
}

/* Where the fitted line, followed back, comes down to the curve's earlier level. */
static double find_onset(const Series *series, const Rate *rate, View view, double warm) {
    Blocks blocks;
    series_blocks(series, -INFINITY, FINE_BLOCKS, &blocks);
    double early[FINE_BLOCKS];
    size_t count = 0;
    for (; count < blocks.count && blocks.x[count] <= MAX(warm, blocks.x[0]); count++)
        early[count] = blocks.y[view][count];
    double level = statistics_median(early + count / 2, count - count / 2);
    double meeting = (level - rate->intercept) / rate->value;
    return meeting <= warm ? series->readings[0].x : MIN(meeting, rate->from);
}

void trend_measure_level(const Series *series, Trend *trend) {
    if (series->count == 0)
        return;
    Blocks blocks;
    series_blocks(series, series_at(series, LEVEL_FROM), LEVEL_BLOCKS, &blocks);
    double *y = blocks.y[VIEW_MEDIAN], low = y[0], high = y[0];
    for (size_t i = 0; i < blocks.count; i++) {
        low = MIN(low, y[i]);
        high = MAX(high, y[i]);
    }
    trend->spread = high - low;
    trend->level = statistics_median(y, blocks.count);
}

static void describe_growth(const Series *raw, const Series *smooth, const Evidence *evidence, const Noise *noise,
                            bool fixed_window, Trend *trend) {
    bool few_stairs = !isnan(evidence->stairs_from);
    const Series *series = few_stairs ? raw : smooth;
    trend->jumps.count *= !few_stairs;
    double warm = series_at(series, noise->warm_up), earliest = few_stairs ? evidence->stairs_from : warm;
    bool peaks_only = shape_only_peaks_rise(series, noise);
    double from =
        fixed_window || peaks_only || few_stairs ? earliest : rate_window(series, earliest, evidence->latest_from);
    Lens lens = peaks_only   ? (Lens){VIEW_PEAKS, MAX(evidence->peaks_group, TOOTH_BLOCKS)}
                : few_stairs ? (Lens){VIEW_MEAN, 1}
                             : sharpest_lens(series, from, evidence);
    trend->rate = rate_fit(series, from, lens.view, lens.group, noise->quantum);
    trend->onset = find_onset(series, &trend->rate, lens.view, warm);
    trend->shape = peaks_only   ? SHAPE_RISING_PEAKS
                   : few_stairs ? SHAPE_STAIRCASE
                                : shape_of_growth(series, trend, noise);
}

static void describe_bounded(const Series *raw, const Series *smooth, const Evidence *evidence, const Noise *noise,
                             bool fixed_window, Trend *trend) {
    /* Stairs too few to decide on may yet be the growth, so they stay in the rate. */
    const Series *series = evidence->undecided ? raw : smooth;
    trend->jumps.count *= !evidence->undecided;
    double earliest = series_at(series, noise->warm_up), latest = series_at(series, RATE_LATEST_FROM);
    if (fixed_window || (evidence->undecided && !evidence->slowing))
        latest = earliest;
    else if (series_before(series, evidence->stopped_at) + LEVEL_BLOCKS <= series->count &&
             evidence->stopped_at > earliest)
        earliest = evidence->stopped_at + BEND_CLEARANCE * (series_end(series) - evidence->stopped_at);
    trend->shape = shape_of_bounded(raw, evidence, noise);
    double from = rate_window(series, earliest, latest);
    Lens lens = sharpest_lens(series, from, evidence);
    trend->rate = rate_fit(series, from, lens.view, lens.group, noise->quantum);
}

/* Evidence that barely suffices needs a rate that is well clear of zero too. */
static bool rule_rate_confirms(const Trend *trend, const Evidence *evidence, const Noise *noise) {
    const Rate *rate = &trend->rate;
    double leniency =
        isnan(evidence->stairs_from) ? evidence_leniency(rate->value * (trend->end - rate->from), noise) : 0;
    double least = evidence->strength < MARGINAL_STRENGTH ? rate->margin * (1 + MARGINAL_EXTRA_MARGINS * leniency) : 0;
    TRACE(noise->trace, "the rate confirms it: %s; it is %s (needs over %s at a strength of %.2f)",
          yes_no(rate->value > least), amount_text(noise, rate->value).text, amount_text(noise, least).text,
          evidence->strength);
    return rate->value > least;
}

Trend trend_find(const Series *series, const Noise *noise, bool fixed_window) {
    Trend trend = TREND_NONE;
    if (series->count == 0)
        return trend;
    trend.start = series->readings[0].x;
    trend.end = series_end(series);
    if (series->count < TREND_MIN_READINGS || trend.end <= trend.start)
        return trend;
    if (series_range(series) == 0) {
        double from = series_at(series, noise->warm_up);
        trend.shape = SHAPE_FLAT;
        trend.rate = (Rate){0, noise->quantum / (trend.end - from), from, series->readings[0].mean};
        TRACE(noise->trace, "shape: flat; it never changes");
        return trend;
    }
    g_auto(Series) smooth = series_copy(series);
    trend.jumps = series_remove_jumps(&smooth, noise);
    Evidence evidence = evidence_weigh(series, &smooth, noise);
    (evidence.strength >= 1 ? describe_growth : describe_bounded)(series, &smooth, &evidence, noise, fixed_window,
                                                                  &trend);
    bool confirmed = evidence.strength >= 1 && rule_rate_confirms(&trend, &evidence, noise);
    trend.strength = confirmed ? evidence.strength : 0;
    trend.is_young = evidence.is_young;
    trend.undecided = evidence.undecided || (evidence.strength >= 1 && !confirmed);
    if (!isfinite(trend.rate.margin))
        trend.shape = SHAPE_TOO_SHORT; /* the readings sit in too few places */
    TRACE(noise->trace, "shape: %s, with a rate of %s, give or take %s, from %.5g on", shape_name(trend.shape),
          amount_text(noise, trend.rate.value).text, amount_text(noise, trend.rate.margin).text, trend.rate.from);
    return trend;
}
