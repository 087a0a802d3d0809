/* The bytes of each line of code over a stretch. They are estimates from samples, and the total is exact. */
#include <string.h>

#include "ledger/draft.h"

enum {
    SAMPLES = 96, /* of a line over a stretch: about as many as are recorded */
};
/* A stack has a rate if its slope is so many standard errors. */
static const double SLOPE_ERRORS = 2;
/* A stack gives back if it loses this share of what it gains. */
static const double GIVES_BACK = 0.25;
/* A move is a line's only one if all its others stay within this share of it. The total makes the same move if it is
 * as large to within the second share, and comes up to the third share of the stretch earlier, or the seconds. */
static const double ONLY_MOVE = 0.1, SAME_MOVE = 0.25, READING_LAG = 0.04, READING_LAG_S = 0.3;
/* Stacks that show less than this share of the growth in its window have been sampled too rarely there. */
static const double LEAST_SEEN = 0.2;

/* For rising `x`; `next` starts at 0 and keeps the place. */
static double bytes_at(const SiteCurve *site, const Stretch *stretch, double x, guint *next) {
    const SiteReading *readings = (const SiteReading *)site->readings->data;
    while (*next < site->readings->len && !moment_is_after(readings[*next].at, stretch, x))
        (*next)++;
    return site->readings->len ? readings[*next ? *next - 1 : 0].bytes : 0;
}

/* The sum of these stacks. The last position is left out, since the tear-down may have been read there. */
static Series sample(const Draft *draft, gpointer const *stacks, guint count, double from, double to) {
    Series series = {g_new0(Reading, SAMPLES), SAMPLES};
    for (guint stack = 0; stack < count; stack++) {
        guint next = 0;
        for (int i = 0; i < SAMPLES; i++) {
            Reading *reading = &series.readings[i];
            reading->x = from + (to - from) * i / SAMPLES;
            reading->mean += bytes_at(stacks[stack], &draft->piece.stretch, reading->x, &next);
            reading->low = reading->high = reading->mean;
        }
    }
    return series;
}

double stacks_held_at(const Draft *draft, const GPtrArray *stacks, double x) {
    double held = 0;
    for (guint i = 0; i < stacks->len; i++)
        held += bytes_at(stacks->pdata[i], &draft->piece.stretch, x, &(guint){0});
    return held;
}

double line_gain(const Draft *draft, const CodeLine *line, double from, double to) {
    return stacks_held_at(draft, line->stacks, to) - stacks_held_at(draft, line->stacks, from);
}

static bool gives_back(const Series *series) {
    const Reading *first = series->readings + (size_t)(WARM_UP * SAMPLES), *last = series->readings + SAMPLES - 1;
    double lost = 0;
    for (const Reading *reading = first; reading < last; reading++)
        lost += MAX(reading->mean - reading[1].mean, 0);
    return lost > 0 && lost > GIVES_BACK * (last->mean - first->mean);
}

static void line_clear(gpointer line) {
    g_ptr_array_unref(((CodeLine *)line)->stacks);
}

static void add_stack(GArray *lines, CodeLine like, const SiteCurve *site) {
    CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(lines, i)); i++)
        if (line->origin.site == like.origin.site && line->origin.process == like.origin.process &&
            line->suppression == like.suppression && line->store == like.store &&
            line->is_observers == like.is_observers && line->is_visible == like.is_visible &&
            line->gives_back == like.gives_back)
            break;
    if (!line) {
        like.stacks = g_ptr_array_new();
        g_array_append_val(lines, like);
        line = line_at(lines, lines->len - 1);
    }
    g_ptr_array_add(line->stacks, (gpointer)site);
    line->held += like.held * (line->stacks->len > 1);
}

/* Past its cap a suppression excuses nothing more, and its lines are suspects again. */
static void apply_caps(GArray *lines, const GArray *suppressions) {
    for (guint i = 0; i < suppressions->len; i++) {
        const Suppression *suppression = &g_array_index(suppressions, Suppression, i);
        CodeLine *line = NULL;
        double held = 0;
        for (guint j = 0; (line = line_at(lines, j)); j++)
            held += line->suppression == suppression ? line->held : 0;
        for (guint j = 0; (line = line_at(lines, j)); j++)
            if (line->suppression == suppression && held > suppression->max_bytes)
                line->suppression = NULL;
    }
}

GArray *lines_gather(const Draft *draft, double from, double to) {
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(CodeLine));
    g_array_set_clear_func(lines, line_clear);
    /* The main process's heap has the lines of the whole heap. */
    Metric metric = draft->curve->metric;
    metric.role = metric.role == ROLE_MAIN_HEAP ? ROLE_HEAP : metric.role;
    const char *name = metric.role == draft->curve->metric.role ? draft->curve->name : metric_name(metric);
    for (guint i = 0; i < draft->rank->sites->len; i++) {
        const SiteCurve *site = draft->rank->sites->pdata[i];
        if (site->metric != name)
            continue;
        g_auto(Series) series = sample(draft, &draft->rank->sites->pdata[i], 1, from, to);
        if (series_range(&series) == 0)
            continue;
        CodeLine line = {
            .origin = {.site = site->site, .library = site->library, .stack = site->stack, .process = site->process},
            .gives_back = gives_back(&series),
            .held = series.readings[SAMPLES - 1].mean};
        sources_classify(draft->policy, site->stack, metric.role, &line);
        add_stack(lines, line, site);
    }
    apply_caps(lines, draft->policy->suppressions);
    return lines;
}

/* The move between two neighbouring readings that comes closest to `size`, or the largest where that is infinite. */
static Jump closest_move(const Series *series, double from, double to, double size) {
    Jump best = {0};
    for (size_t i = MAX(series_before(series, from), 1); i < series->count && series->readings[i - 1].x <= to; i++) {
        const Reading *reading = &series->readings[i];
        double move = reading->mean - reading[-1].mean;
        if (isinf(size) ? fabs(move) > fabs(best.size) : fabs(move - size) < fabs(best.size - size))
            best = (Jump){reading[-1].x, reading->x, move};
    }
    return best;
}

/* The first reading of a job that steps fast may come late. It stands at step 0, and what went before it is unknown. */
static bool is_first_read_late(const Draft *draft, const CodeLine *line) {
    const Track *track = &draft->piece.track;
    double warm_s = track->points[(size_t)(WARM_UP * (double)track->count)].at[AXIS_TIME];
    for (guint i = 0; i < line->stacks->len && draft->piece.stretch.axis != AXIS_TIME; i++) {
        const GArray *readings = ((const SiteCurve *)line->stacks->pdata[i])->readings;
        for (guint j = 0; j < readings->len; j++) {
            const double *at = g_array_index(readings, SiteReading, j).at;
            if (at[AXIS_STEP] == 0 && at[AXIS_TIME] > warm_s && at[AXIS_TIME] <= draft->piece.stretch.to[AXIS_TIME])
                return true;
        }
    }
    return false;
}

void lines_remove_jumps(const Draft *draft, const GArray *lines, Series *total, GString *trace) {
    Noise noise = growth_noise(draft, trace);
    double from = total->readings[0].x, to = series_end(total);
    double lag_s = READING_LAG_S * (to - from) / track_span(&draft->piece.track, AXIS_TIME);
    const CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(lines, i)); i++) {
        g_auto(Series) own = sample(draft, line->stacks->pdata, line->stacks->len, from, to);
        Jump jump = closest_move(&own, from, to, INFINITY);
        series_remove_jump(&own, jump);
        if (fabs(jump.size) < noise.wander || series_range(&own) > ONLY_MOVE * fabs(jump.size) ||
            is_first_read_late(draft, line))
            continue;
        Jump seen = closest_move(total, jump.from - fmax(READING_LAG * (to - from), lag_s), jump.to, jump.size);
        if (fabs(seen.size - jump.size) > SAME_MOVE * fabs(jump.size) || !(seen.to > seen.from))
            continue;
        series_remove_jump(total, (Jump){seen.from, seen.to, jump.size});
        TRACE(trace, "single jump: %s near %.5g is taken out, being all that %s does",
              amount_text(&noise, jump.size).text, seen.to, line->origin.site);
    }
}

static bool is_jobs(const CodeLine *line) {
    return !line->suppression && !line->store && !line->is_observers;
}

Trend lines_detect(const Draft *draft, GArray *lines, const Series *total) {
    Noise noise = growth_noise(draft, NULL), sparse = noise;
    double from = total->readings[0].x, to = series_end(total);
    CodeLine *line = NULL;
    /* A library that fills its cache uses up the time that is allowed for stacks, so the job's own are few. */
    for (guint i = 0; (line = line_at(lines, i)); i++)
        sparse.is_sparse |= line->store && line->store->kind == STORE_CACHE && line->held > noise.wander;
    sparse.wander = sparse.is_sparse ? 2 * noise.floor : noise.wander;
    g_autoptr(GPtrArray) growing = g_ptr_array_new();
    for (guint i = 0; (line = line_at(lines, i)); i++) {
        if (line->gives_back || line->held < noise.floor)
            continue;
        g_auto(Series) own = sample(draft, line->stacks->pdata, line->stacks->len, from, to);
        Trend trend = trend_find(&own, line->is_visible ? &sparse : &noise, false);
        line->grows = trend_grows(&trend);
        if (line->grows && is_jobs(line))
            g_ptr_array_extend(growing, line->stacks, NULL, NULL);
    }
    if (!growing->len)
        return TREND_NONE;
    g_auto(Series) sum = sample(draft, growing->pdata, growing->len, from, to);
    Trend trend = trend_find(&sum, &noise, false);
    trend.end = to;
    return trend;
}

/* A job that ends within a few looks has too few readings for a slope. But where the total has made no jump, a stack
 * that has gained most of what the total has did not jump either. */
static double rate_between_ends(const Draft *draft, const SiteCurve *site) {
    const Trend *trend = &draft->account->growth.trend;
    double length = trend->end - trend->start, whole = trend->rate.value * length;
    guint next = 0;
    double before = bytes_at(site, &draft->piece.stretch, trend->start, &next);
    double gain = bytes_at(site, &draft->piece.stretch, trend->end, &next) - before;
    return gain > whole / 2 && series_range(&draft->series) < (1 + SAME_MOVE) * whole ? gain / length : 0;
}

/* Returns the sum of the lines' rates. With `whole` they are measured over all of the stretch. */
static double measure_rates(const Draft *draft, bool whole) {
    Account window = *draft->account;
    window.growth.trend.rate.from = whole ? window.growth.trend.start : window.growth.trend.rate.from;
    double sum = 0;
    CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(draft->lines, i)); i++) {
        double fastest = line->origin.rate = 0;
        for (guint j = 0; j < line->stacks->len; j++) {
            const SiteCurve *site = line->stacks->pdata[j];
            g_auto(Series) own = sample(draft, &line->stacks->pdata[j], 1, growth_from(&window), growth_to(&window));
            Line fit = growth_of_part(&window, &own);
            double rate = fit.slope > SLOPE_ERRORS * fit.slope_error ? fit.slope
                          : whole                                    ? rate_between_ends(draft, site)
                                                                     : 0;
            if (rate > fastest)
                line->origin = (Origin){site->site, site->library, site->stack, .rate = line->origin.rate,
                                        .process = site->process};
            fastest = MAX(fastest, rate);
            line->origin.rate += rate;
        }
        sum += line->origin.rate;
    }
    return sum;
}

/* How little a line's rate can be trusted: 2 if it is no steady growth, 1 if it is an estimate of what is excused. */
static int doubt_of(const CodeLine *line) {
    return !is_jobs(line) && !line->gives_back ? 1 : line->grows ? 0 : 2;
}

/* Lines may not claim more than the total gained. The least trusted give way first, or their error would come out of
 * a leak's rate. */
static void fit_into(GArray *lines, double excess) {
    const double most_given[] = {1, SAMPLING_ERROR, 1};
    CodeLine *line = NULL;
    for (int doubt = 2; doubt >= 0 && excess > 0; doubt--) {
        double sum = 0;
        for (guint i = 0; (line = line_at(lines, i)); i++)
            sum += doubt == 0 || doubt_of(line) == doubt ? line->origin.rate : 0;
        double given = sum > 0 ? MIN(excess / sum, most_given[doubt]) : 0;
        for (guint i = 0; (line = line_at(lines, i)); i++)
            line->origin.rate *= doubt == 0 || doubt_of(line) == doubt ? 1 - given : 1;
        excess -= given * sum;
    }
}

static int faster_first(gconstpointer a, gconstpointer b) {
    double first = ((const Origin *)a)->rate, second = ((const Origin *)b)->rate;
    return (first < second) - (first > second);
}

void origins_add(GArray *origins, const CodeLine *line, double rate) {
    Origin added = line->origin;
    added.rate = rate;
    added.is_visible = line->is_visible;
    added.excuse = line->suppression ? line->suppression->reason : NULL;
    for (guint i = 0; i < origins->len; i++) {
        Origin *origin = &g_array_index(origins, Origin, i);
        if (origin->site == added.site && origin->excuse == added.excuse) {
            origin->rate += rate;
            return;
        }
    }
    g_array_append_val(origins, added);
}

void origins_sort(GArray *origins) {
    g_array_sort(origins, faster_first);
}

void lines_measure(Draft *draft) {
    Account *account = draft->account;
    const Trend *trend = &account->growth.trend;
    double total = account_rate(account), excused = 0;
    if (!draft->lines || !(total > 0))
        return;
    double sum = measure_rates(draft, false);
    /* Growth that began late is another matter than what came before it. */
    if (sum < LEAST_SEEN * total && trend->shape == SHAPE_STEADY)
        sum = measure_rates(draft, true);
    fit_into(draft->lines, sum - total);
    g_array_sort(draft->lines, faster_first); /* a CodeLine begins with its Origin */
    GArray *listed = g_array_new(FALSE, FALSE, sizeof(Origin));
    CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(draft->lines, i)); i++) {
        /* Lines are read at step marks, and so follow the mean of a curve whose rate is that of its peaks. */
        if (trend->shape == SHAPE_RISING_PEAKS && sum > 0 && sum < total)
            line->origin.rate *= total / sum;
        line->left = line->origin.rate;
        excused += line->suppression ? line->left : 0;
        if (line->left > 0 && draft->curve->metric.role != ROLE_MAIN_HEAP)
            origins_add(listed, line, line->left);
    }
    origins_sort(listed);
    account->line_count = (int)listed->len;
    account->lines = (Origin *)g_array_free(listed, FALSE);
    for (Origin *origin = account->lines; origin < account->lines + account->line_count; origin++) {
        origin->share = origin->excuse ? NAN : origin->rate / (total - excused);
        stack_ref(origin->stack);
    }
}
