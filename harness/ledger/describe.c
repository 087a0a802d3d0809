/* What an account says beside its growth and its owners: pace, phases, peaks and the points for its charts. */
#include "ledger/draft.h"

/* The phase that put the level there is the first to reach this share of it. */
static const double LEVEL_REACHED = 0.9;
/* A peak is one of the highest if it has this share of their height above the line. */
static const double NEARLY_CREST = 0.8;
/* Growth that stopped is worth a line if it is large and adds this share to the metric, if it took the second share of
 * the stretch, and if one line took the third share of it. */
static const double ENDED_RISE_SHARE = 0.5, ENDED_RISE_LENGTH = 0.1, ENDED_RISE_SITE_SHARE = 0.25;

static void measure_pace(const Track *track, Account *account) {
    Axis own = account->stretch.axis;
    double end = account->growth.trend.end;
    size_t last = track->count - 1;
    while (last > 0 && track->points[last].at[own] > end)
        last--;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        const Point *from = &track->points[last / 10], *to = &track->points[last];
        account->end_at[axis] = to->at[axis];
        /* Epochs tick rarely, so they are measured from the first tick to the last. */
        if (axis == AXIS_EPOCH && own != AXIS_EPOCH) {
            for (from = track->points; from < to && from->at[axis] == track->points[0].at[axis];)
                from++;
            while (to > from && to[-1].at[axis] == to->at[axis])
                to--;
        }
        double pace = (to->at[own] - from->at[own]) / (to->at[axis] - from->at[axis]);
        account->pace[axis] = axis == own ? 1 : pace > 0 && isfinite(pace) ? pace : NAN;
        if (axis == AXIS_EPOCH && !isnan(account->pace[axis]))
            account->end_at[axis] += (end - to->at[own]) / account->pace[axis];
    }
}

static const char *blame_phase(const Curve *curve, const Track *track, Axis axis, const Trend *trend) {
    double kept[CURVE_MAX_PHASES] = {0};
    for (const Point *point = track->points; point != track_end(track); point++)
        if (point->at[axis] > trend->rate.from && point->at[axis] < trend->end)
            for (int phase = 0; phase < curve->phase_count; phase++)
                kept[phase] += point->kept[phase];
    /* By the clock, what imports take has been left out of the growth. */
    guint16 left_out = curve_phase_bits(curve, PHASE_UNNAMED | (axis == AXIS_TIME ? PHASE_IMPORT : 0));
    for (int phase = 0; phase < curve->phase_count; phase++)
        kept[phase] = left_out & 1 << phase ? 0 : kept[phase];
    int best = phase_that_keeps(kept, curve->phase_count);
    return best < 0 ? NULL : curve->phases[best].name;
}

/* The highest peak between two positions, carried on to the end at `rate`. */
static double crest_between(const Track *track, Axis axis, double from, double to, double rate, double end) {
    double crest = -INFINITY;
    for (const Point *point = track->points; point != track_end(track); point++)
        if (point->at[axis] >= from && point->at[axis] <= to)
            crest = MAX(crest, point->peak + rate * (end - point->at[axis]));
    return crest;
}

/* A container that doubles leaps by a share of its own size, at ever longer intervals. What a job takes and gives back
 * at each validation is as large early on as it is late. */
static double measure_surge(const Series *series, const Trend *trend) {
    Blocks blocks;
    series_blocks(series, trend->onset, FINE_BLOCKS, &blocks);
    double leaps[2] = {0};
    for (size_t i = 1; i < blocks.count; i++) {
        double leap =
            blocks.y[VIEW_PEAKS][i] - blocks.y[VIEW_PEAKS][i - 1] - trend->rate.value * (blocks.x[i] - blocks.x[i - 1]);
        leaps[i >= blocks.count / 3] = MAX(leaps[i >= blocks.count / 3], leap);
    }
    return CLAMP(3 * (leaps[1] - leaps[0]) / (trend->rate.value * (trend->end - trend->onset)), 0, 1);
}

static Crests measure_crests(const Draft *draft, const Track *track) {
    const Trend *trend = &draft->account->growth.trend;
    Axis axis = draft->piece.stretch.axis;
    double rate = trend_grows(trend) ? trend->rate.value : 0, from = (trend->rate.from + trend->end) / 2;
    Crests crests = {.crest = fmax(trend->level, crest_between(track, axis, from, trend->end, rate, trend->end))};
    crests.height = crests.crest - trend->level;
    if (!(rate > 0))
        return crests;
    Blocks blocks;
    series_blocks(&draft->series, from, BLOCKS, &blocks);
    double line = statistics_mean(blocks.y[VIEW_MEDIAN], blocks.count) +
                  rate * (trend->end - statistics_mean(blocks.x, blocks.count));
    crests.height = fdim(crests.crest, line);
    double high = line + NEARLY_CREST * crests.height, last = from;
    for (const Point *point = track->points; point != track_end(track); point++) {
        double x = point->at[axis];
        if (x < from || x > trend->end)
            continue;
        crests.wait = MAX(crests.wait, x - last);
        last = point->peak + rate * (trend->end - x) >= high ? x : last;
    }
    crests.surge = measure_surge(&draft->series, trend);
    /* The rate is the mean over its window, and so the one in the middle of that. */
    if (trend->shape == SHAPE_ACCELERATING)
        crests.acceleration = rate / MAX(from - trend->start, (trend->end - trend->start) / 2);
    return crests;
}

/* Without steps, a leak whose loop has ended looks like a buffer that has filled. So the user is told of it. */
static EndedRise find_ended_rise(const Draft *draft) {
    const Series *series = &draft->series;
    Blocks blocks;
    series_blocks(series, -INFINITY, FINE_BLOCKS, &blocks);
    const double *y = blocks.y[VIEW_MEDIAN];
    double base = series->readings[0].mean, gain = 0;
    for (size_t i = 0; i < blocks.count; i++)
        gain = MAX(gain, y[i] - base);
    if (gain < MAX(metric_least_large(draft->curve->metric.role), ENDED_RISE_SHARE * base))
        return (EndedRise){0};
    size_t first = 0, top = 0;
    for (; y[top] < base + (1 - AT_TOP) * gain; top++)
        first = y[top] <= base + AT_TOP * gain ? top : first;
    EndedRise rise = {0, first ? blocks.x[first] : series->readings[0].x, blocks.x[top], NULL};
    double most = ENDED_RISE_SITE_SHARE * gain, middle = (rise.from + rise.to) / 2;
    const CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(draft->lines, i)); i++) {
        /* Twice its lesser half is all of an even rise, and nothing of a jump or a warm-up. */
        double even = 2 * MIN(line_gain(draft, line, rise.from, middle), line_gain(draft, line, middle, rise.to));
        if (even > most && !line->suppression && !line->store &&
            !g_str_has_prefix(line->origin.site, "<frozen importlib"))
            rise = (EndedRise){gain, rise.from, rise.to, line->origin.site};
        most = MAX(most, even);
    }
    return rise.to - rise.from >= ENDED_RISE_LENGTH * (series_end(series) - series->readings[0].x) ? rise
                                                                                                   : (EndedRise){0};
}

void describe_stretch(const Draft *draft, const Track *judged) {
    Account *account = draft->account;
    const Curve *curve = draft->curve;
    const Trend *trend = &account->growth.trend;
    measure_pace(judged, account);
    account->crests = measure_crests(draft, judged);
    account->growth_phase = blame_phase(curve, judged, account->stretch.axis, trend);
    for (int i = 0; i < curve->phase_count && !account->level_phase; i++)
        if (curve->phases[i].level >= LEVEL_REACHED * trend->level)
            account->level_phase = curve->phases[i].name;
    if (account->stretch.axis == AXIS_TIME && account_is_judged(account) && !trend_grows(trend) &&
        trend->shape != SHAPE_SAWTOOTH && metric_traits(curve->metric.role)->is_bytes)
        account->ended_rise = find_ended_rise(draft);
}

static double highest_peak(const Track *track) {
    double peak = -INFINITY;
    for (const Point *point = track->points; point != track_end(track); point++)
        peak = MAX(peak, point->peak);
    return peak;
}

/* The last step's peak covers all that follows the steps, which is drawn where it happened. */
static double own_peak(const Curve *curve, const Point *point) {
    for (const Attempt *attempt = curve->attempts; attempt < curve->attempts + curve->attempt_count; attempt++)
        if (point + 1 == track_end(&attempt->marked) && highest_peak(&attempt->tail) >= point->peak)
            return point->high;
    return point->peak;
}

/* Adds at most `most` points. */
static void draw(const Curve *curve, const Track *track, Axis axis, size_t most, Sketch *sketch) {
    size_t count = MIN(track->count, most);
    sketch->points = g_renew(SketchPoint, sketch->points, (size_t)sketch->count + count);
    for (size_t i = 0; i < count; i++) {
        const Point *first = &track->points[i * track->count / count],
                    *end = &track->points[(i + 1) * track->count / count];
        double x = 0, mean = 0, low = first->low, high = first->high, points = (double)(end - first);
        guint16 phases = 0;
        for (const Point *point = first; point < end; point++) {
            x += point->at[axis];
            mean += point->mean;
            low = MIN(low, point->low);
            high = MAX(high, point + 1 == track_end(track) ? own_peak(curve, point) : point->peak);
            phases |= point->phases;
        }
        sketch->points[sketch->count++] =
            (SketchPoint){(float)(x / points), (float)(mean / points), (float)low, (float)high, phases};
    }
}

Sketch describe_sketch(const Curve *curve, const Track *track, Axis axis, size_t most_points) {
    Sketch sketch = {0};
    draw(curve, track, axis, most_points, &sketch);
    return sketch;
}

Sketch describe_overview(const Curve *curve, size_t most_points) {
    Sketch sketch = {0};
    double reached_s = -INFINITY;
    for (const Attempt *attempt = curve->attempts; attempt < curve->attempts + curve->attempt_count; attempt++) {
        /* Where the steps are few, the samples between them are still there, each at its own time. */
        bool is_timed =
            attempt->timed.count && attempt->timed.points[0].at[AXIS_TIME] >= attempt->marked.points[0].at[AXIS_TIME];
        const Track *const parts[] = {&attempt->head, is_timed ? &attempt->timed : &attempt->marked,
                                      is_timed ? &(Track){0} : &attempt->tail};
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            if (!parts[i]->count || !(parts[i]->points[0].at[AXIS_TIME] >= reached_s - CURVE_MAX_CLOCK_SLIP_S))
                continue;
            draw(curve, parts[i], AXIS_TIME, most_points / (i == 1 ? 2 : 4), &sketch);
            reached_s = parts[i]->points[parts[i]->count - 1].at[AXIS_TIME];
        }
    }
    return sketch;
}
