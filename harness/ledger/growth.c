/* What the total of one stretch does: its trend, or else a rise that is too brief or too late to have one. */
#include "ledger/draft.h"

/* With a limit it is the user who says how much matters, so an exact metric's floor drops to so many of its units. */
static const double LIMITED_FLOOR_QUANTA = 4;
/* Growth was a process's own if at least this share of it goes when the process does. */
static const double GONE_WITH_PROCESS = 0.5;
/* A line's rate is an estimate, which may be so many times the truth. */
static const double LINE_OVERESTIMATE = 2;
/* A part of the total has a share in one of its jumps if it moves by this much of it. */
static const double SHARE_IN_JUMP = 0.25;

/* One reading of a stretch, up to one of the points at which its work may have ended. */
typedef struct {
    Growth growth;
    Series series;
    GArray *lines;
} Trial;

static void trial_clear(Trial *trial) {
    series_clear(&trial->series);
    g_clear_pointer(&trial->lines, g_array_unref);
}

Noise growth_noise(const Draft *draft, GString *trace) {
    const Curve *curve = draft->curve;
    const RoleTraits *traits = metric_traits(curve->metric.role);
    Noise noise = {.is_exact = traits->is_exact,
                   .is_bytes = traits->is_bytes,
                   .floor = traits->floor,
                   .wander = MAX(traits->wander, 2 * curve->resolution),
                   .quantum = MAX(traits->quantum, curve->resolution),
                   .warm_up = stretch_has_given_warm_up(&draft->piece.stretch, draft->policy) ? 0 : WARM_UP,
                   .trace = trace};
    const Limit *limit = policy_limit(draft->policy, LIMIT_GROWTH, curve->name, curve->metric);
    if (limit && traits->is_exact && (limit->per == AXIS_TIME || draft->piece.stretch.axis != AXIS_TIME))
        noise.floor = MIN(noise.floor, LIMITED_FLOOR_QUANTA * traits->quantum);
    return noise;
}

static double value_at(const Series *series, double x) {
    return series->readings[MIN(series_before(series, x), series->count - 1)].mean;
}

Line growth_of_part(const Account *account, const Series *part) {
    const Jumps *jumps = &account->growth.trend.jumps;
    double from = growth_from(account), to = growth_to(account);
    g_auto(Series) window = series_copy(part);
    /* A part is read at other moments than the total, so its share of a jump may come a little later. */
    for (const Jump *jump = jumps->items; jump < jumps->items + jumps->count && window.count; jump++) {
        double later = 2 * jump->to - jump->from, size = value_at(&window, later) - value_at(&window, jump->from);
        if (size / jump->size > SHARE_IN_JUMP)
            series_remove_jump(&window, (Jump){jump->from, later, size});
    }
    window.count = series_before(&window, nextafter(to, INFINITY));
    Blocks blocks;
    series_blocks(&window, from, BLOCKS, &blocks);
    return statistics_fit_line(blocks.x, blocks.y[VIEW_MEAN], blocks.count);
}

/* A job that saves what it has just built up is exporting it. */
static bool ends_in_checkpoint(const Curve *curve, const Track *track, double from_s) {
    guint16 saving = curve_phase_bits(curve, PHASE_CHECKPOINT);
    for (const Point *point = track->points; point != track_end(track); point++)
        if (point->at[AXIS_TIME] >= from_s && point->phases & saving)
            return true;
    return false;
}

static void weigh_too_short(const Draft *draft, const Track *track, const Series *series, GString *trace,
                            Growth *growth) {
    Axis axis = draft->piece.stretch.axis;
    bool is_timed = axis == AXIS_TIME;
    double interval = track->count > 1 ? track_span(track, axis) / (double)(track->count - 1) : !is_timed;
    growth->shortfall = MAX(TREND_MIN_READINGS - (double)series->count, 1) * interval;
    if (is_timed)
        growth->shortfall = MAX(growth->shortfall, MAX(draft->piece.min_seconds - track_span(track, AXIS_TIME), 1));
    /* A high counts once a second reading has it too, since a lone one may be a passing peak. */
    double top_at = NAN;
    for (size_t i = 2; i < series->count; i++) {
        double gain = MIN(series->readings[i].mean, series->readings[i - 1].mean) - series->readings[0].mean;
        top_at = gain > growth->gain ? series->readings[i - 1].x : top_at;
        growth->gain = MAX(growth->gain, gain);
    }
    growth->is_brief =
        growth->gain > 0 && !(is_timed && ends_in_checkpoint(draft->curve, track, top_at - EXIT_PAUSE_S));
    TRACE(trace, "long enough: no; it has %zu readings over %s (needs %d%s)", series->count,
          is_timed ? quantity_seconds(track_span(track, AXIS_TIME)).text : "its steps", TREND_MIN_READINGS,
          is_timed ? ", over a few seconds" : "");
}

/* Takes over the growth that a part of the stretch, or of its total, has shown. */
static void adopt(Growth *growth, Trend part) {
    part.start = growth->trend.start;
    part.level = growth->trend.level;
    part.spread = growth->trend.spread;
    growth->trend = part;
}

/* A climb that is long enough is judged by itself, and is growth if it is large too. Any other raises a doubt. */
static void weigh_late_climb(const Draft *draft, const Track *track, const Series *series, const Noise *noise,
                             Growth *growth) {
    Climb climb = rule_late_climb(series, noise);
    if (!climb.gain)
        return;
    bool is_long = draft->piece.stretch.axis != AXIS_TIME || series_end(series) - climb.from >= MIN_SECONDS;
    g_auto(Series) late = series_copy(series);
    series_drop_before(&late, climb.from);
    Noise untraced = growth_noise(draft, NULL);
    Trend trend = trend_find(&late, &untraced, false);
    bool grows = is_long && trend_grows(&trend) && climb.gain >= draft->account->large_gain;
    TRACE(noise->trace,
          "the climb by itself: %s; it has %zu readings (needs %d), a strength of %.2f (needs 1), and a gain of %s "
          "(needs %s)",
          grows ? "growth" : "too little to tell", late.count, TREND_MIN_READINGS, trend.strength,
          amount_text(noise, climb.gain).text, amount_text(noise, draft->account->large_gain).text);
    if (grows) {
        trend.shape = SHAPE_LATE_ONSET;
        trend.onset = climb.from;
        adopt(growth, trend);
    } else if (is_long) {
        growth->trend.undecided = true;
        growth->trend.rate = rate_fit(series, climb.from, VIEW_MEAN, 1, noise->quantum);
    } else {
        growth->is_brief = !ends_in_checkpoint(draft->curve, track, climb.from);
        growth->trend.onset = climb.from;
    }
    growth->gain = climb.gain;
}

/* The pace of the curve between its jumps and falls, in the second half. */
static double usual_slope(const Series *series) {
    Blocks blocks;
    series_blocks(series, series_at(series, LEVEL_FROM), BLOCKS, &blocks);
    double slopes[BLOCKS];
    for (size_t i = 1; i < blocks.count; i++)
        slopes[i - 1] = (blocks.y[VIEW_MEDIAN][i] - blocks.y[VIEW_MEDIAN][i - 1]) / (blocks.x[i] - blocks.x[i - 1]);
    return statistics_median(slopes, blocks.count - 1);
}

/* Teeth, falls and buffers can drown a leak in the total, while its own lines show it plainly. But where the total
 * leaves no room for their growth, the bytes have only moved from one line to another. */
static bool rule_hidden_growth(const Series *series, const Trend *total, const Trend *lines, const Noise *noise) {
    double room = fmax(total->rate.value + total->rate.margin, usual_slope(series));
    double gain = lines->rate.value * (lines->end - lines->onset);
    bool holds = lines->rate.value <= LINE_OVERESTIMATE * room &&
                 series_range(series) >= MAX(gain / LINE_OVERESTIMATE, noise->wander);
    TRACE(noise->trace,
          "hidden growth: %s; lines grow by themselves at %s, and the total moves by %s and may rise at up to %s",
          yes_no(holds), amount_text(noise, lines->rate.value).text, amount_text(noise, series_range(series)).text,
          amount_text(noise, room).text);
    return holds;
}

static Trial try_track(const Draft *draft, const Track *track, GString *trace) {
    const Stretch *stretch = &draft->piece.stretch;
    Trial trial = {.series = stretch_series(draft->rank, draft->curve, stretch, track, draft->policy)};
    Growth *growth = &trial.growth;
    const Trend *trend = &growth->trend;
    Noise noise = growth_noise(draft, trace);
    g_auto(Series) series = series_copy(&trial.series);
    if (series.count > 1) {
        int crowd = processes_floors(draft, series.readings[0].x, series_end(&series));
        noise.floor *= crowd;
        noise.wander *= crowd;
        trial.lines = lines_gather(draft, series.readings[0].x, series_end(&series));
        if (series.count >= TREND_MIN_READINGS)
            lines_remove_jumps(draft, trial.lines, &series, trace);
    }
    Series judged = series;
    if (stretch->axis == AXIS_TIME && track_span(track, AXIS_TIME) < draft->piece.min_seconds)
        judged.count = MIN(series.count, TREND_MIN_READINGS - 1);
    growth->trend = trend_find(&judged, &noise, stretch_has_given_warm_up(stretch, draft->policy));
    trend_measure_level(&trial.series, &growth->trend);
    if (trend->shape == SHAPE_TOO_SHORT) {
        weigh_too_short(draft, track, &trial.series, trace, growth);
        return trial;
    }
    Trend of_lines = lines_detect(draft, trial.lines, &series);
    if (!trend_grows(trend) && trend_grows(&of_lines) && rule_hidden_growth(&series, trend, &of_lines, &noise))
        adopt(growth, of_lines);
    Trend of_processes = trend_grows(trend) ? TREND_NONE : processes_detect(draft, trend, trace);
    if (trend_grows(&of_processes))
        adopt(growth, of_processes);
    if (trend_grows(trend))
        growth->gain = trend->rate.value * (trend->end - trend->onset);
    else if (!trend->undecided || trend->is_young)
        weigh_late_climb(draft, track, &series, &noise, growth);
    if (trend->undecided && !growth->gain)
        growth->gain = trend->rate.value * (trend->end - trend->rate.from);
    return trial;
}

/* Growth that lasted until the work ended counts, whatever followed it. Returns the track that counts. */
static Track try_work_ends(const Draft *draft, Trial *kept) {
    static const char *const NAMES[] = {"the tear-down", "the job fell idle", "a process ended"};
    const Track *whole = &draft->piece.track;
    GString *trace = draft->account->trace;
    g_autoptr(GArray) ends = work_ends_find(draft->rank, whole);
    for (guint i = 0; i < ends->len; i++) {
        const WorkEnd *end = &g_array_index(ends, WorkEnd, i);
        g_autoptr(GString) details = trace ? g_string_new(NULL) : NULL;
        Trial trial = try_track(draft, &end->track, details);
        double end_s = end->track.points[end->track.count - 1].at[AXIS_TIME];
        double gone = fmin(end->lost, processes_leaving(draft, end_s));
        bool grows = trend_grows(&trial.growth.trend) &&
                     (end->kind != END_OF_PROCESS || gone >= GONE_WITH_PROCESS * trial.growth.gain);
        TRACE(trace, "growth until %s, at %.5g: %s", NAMES[end->kind], end_s, yes_no(grows));
        trial_clear(grows ? kept : &trial);
        if (!grows)
            continue;
        trace_nest(trace, details);
        *kept = trial;
        if (end->kind == END_IDLE)
            kept->growth.idle_share = 1 - track_span(&end->track, AXIS_TIME) / track_span(whole, AXIS_TIME);
        return end->track;
    }
    return *whole;
}

Track growth_measure(Draft *draft) {
    Track judged = draft->piece.track;
    Trial trial = try_track(draft, &judged, draft->account->trace);
    if (draft->piece.stretch.axis == AXIS_TIME && !trend_grows(&trial.growth.trend))
        judged = try_work_ends(draft, &trial);
    draft->account->growth = trial.growth;
    draft->series = trial.series;
    draft->lines = trial.lines;
    return judged;
}
