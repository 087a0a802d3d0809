#include "report/chart.h"

#include <math.h>

#include "report/wording.h"

static const char *const COLOURS[CHART_MAX_LINES] = {"c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"};

/* A limit above so many times a curve's top would flatten the curve, and is only named. */
static const double NEAR_LIMIT = 2;

Chart *chart_new(char *title) {
    return g_memdup2(&(Chart){.title = title, .crowd = g_ptr_array_new()}, sizeof(Chart));
}

void chart_add_line(Chart *chart, const Ruling *ruling, const char *label) {
    if (!ruling || ruling->account->sketch.count < 2 || chart->line_count == CHART_MAX_LINES ||
        (chart->line_count && ruling->account->stretch.axis != chart->lines[0].ruling->account->stretch.axis))
        return;
    chart->lines[chart->line_count].ruling = ruling;
    chart->lines[chart->line_count++].label = g_strdup(label);
}

void chart_free(Chart *chart) {
    for (int i = 0; i < chart->line_count; i++)
        g_free(chart->lines[i].label);
    g_ptr_array_unref(chart->crowd);
    g_free(chart->title);
    g_free(chart->name);
    g_free(chart);
}

static void add_ceiling(Axes *axes, const Ruling *lead, const char *what, double ceiling) {
    bool is_inside = ceiling >= axes->bottom && ceiling <= axes->top;
    g_autofree char *label =
        g_strdup_printf("%s %s%s", what, wording_amount(lead, ceiling).text, is_inside ? "" : ", off the chart");
    axes_line(axes, "limit ink", axes->left, ceiling, axes->right, ceiling);
    axes_key(axes, KEY_LIMIT, "ink", label);
}

/* NaN unless the curve came near to it. */
static double near_capacity(const Ruling *ruling) {
    return ruling->curve->capacity < NEAR_LIMIT * ruling->curve->peak ? ruling->curve->capacity : NAN;
}

void chart_include_limits(Axes *axes, const Ruling *ruling) {
    const double limits[] = {ruling->limits[LIMIT_PEAK], near_capacity(ruling)}, top = axes->top;
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        if (limits[i] < NEAR_LIMIT * top) {
            axes->top = fmax(axes->top, limits[i]);
            axes->bottom = fmin(axes->bottom, limits[i]);
        }
    }
}

void chart_add_limits(Axes *axes, const Ruling *ruling) {
    if (!isnan(ruling->limits[LIMIT_PEAK]))
        add_ceiling(axes, ruling, "peak limit", ruling->limits[LIMIT_PEAK]);
    if (!isnan(near_capacity(ruling)))
        add_ceiling(axes, ruling, "capacity", near_capacity(ruling));
}

/* Start-up and tear-down would squeeze all the rest into a thin strip, so they do not lower the floor. */
static void include(Axes *axes, const Ruling *ruling, double *peak) {
    for (int i = 0; i < ruling->account->sketch.count; i++) {
        const SketchPoint *point = &ruling->account->sketch.points[i];
        axes->left = fmin(axes->left, point->x);
        axes->right = fmax(axes->right, point->x);
        axes->top = fmax(axes->top, point->mean);
        *peak = fmax(*peak, point->high);
        if (i >= ruling->account->sketch.count / 40 && !(point->x > ruling_trend(ruling)->end))
            axes->bottom = fmin(axes->bottom, point->low);
    }
}

static Axes frame_of(GString *out, const Chart *chart, double *peak) {
    const Ruling *lead = chart->lines[0].ruling;
    const RoleTraits *traits = metric_traits(lead->curve->metric.role);
    Axes axes = {out, INFINITY, -INFINITY, INFINITY, -INFINITY, traits->is_bytes, .axis = lead->account->stretch.axis};
    for (int i = 0; i < chart->line_count; i++)
        include(&axes, chart->lines[i].ruling, peak);
    for (guint i = 0; i < chart->crowd->len; i++)
        include(&axes, chart->crowd->pdata[i], peak);
    axes.bottom = isfinite(axes.bottom) ? axes.bottom : 0;
    /* Nor may a spike flatten the growth that is to be shown. */
    bool hides_growth = lead->exceeded[LIMIT_GROWTH] && !lead->exceeded[LIMIT_PEAK] &&
                        ruling_trend(lead)->shape != SHAPE_RISING_PEAKS &&
                        *peak - axes.bottom > 4 * (axes.top - axes.bottom);
    axes.top = hides_growth ? axes.top : *peak;
    if (!hides_growth)
        chart_include_limits(&axes, lead);
    /* Or a few bytes of jitter would fill the chart. */
    double range = fmax(axes.top - axes.bottom,
                        lead->growing ? fmax(4, 1e-5 * fabs(axes.top)) : fmax(traits->floor, 0.005 * fabs(axes.top)));
    double middle = (axes.top + axes.bottom) / 2;
    axes.bottom = axes.bottom >= 0 ? MAX(middle - 0.56 * range, 0) : middle - 0.56 * range;
    axes.top = axes.bottom + 1.12 * range;
    axes.right = axes.right > axes.left ? axes.right : axes.left + fmax(1, 1e-6 * fabs(axes.left));
    return axes;
}

static void add_crowd(Axes *axes, GPtrArray *crowd) {
    SketchPoint spread[SKETCH_POINTS / 2] = {0};
    bool is_met[G_N_ELEMENTS(spread)] = {0};
    int places = G_N_ELEMENTS(spread), count = 0;
    for (guint i = 0; i < crowd->len; i++) {
        const Ruling *ruling = crowd->pdata[i];
        for (const SketchPoint *point = ruling->account->sketch.points;
             point < ruling->account->sketch.points + ruling->account->sketch.count; point++) {
            int at = (int)lround(fmin(fmax((point->x - axes->left) / (axes->right - axes->left), 0), 1) * (places - 1));
            spread[at] = is_met[at] ? (SketchPoint){spread[at].x, .low = MIN(spread[at].low, point->low),
                                                    .high = MAX(spread[at].high, point->high)}
                                    : *point;
            is_met[at] = true;
        }
    }
    for (int at = 0; at < places; at++)
        if (is_met[at])
            spread[count++] = spread[at];
    g_autofree char *label = g_strdup_printf("spread of %u ranks", crowd->len);
    axes_range(axes, "c7", &(Sketch){spread, count});
    axes_key(axes, KEY_AREA, "c7", label);
}

/* A phase that is part of most steps would only tint the whole chart. */
static void add_phases(Axes *axes, const Ruling *lead) {
    static const char *const TINTS[] = {"c2", "c3", "c4", "c5"};
    /* Phases between the same two steps stand side by side. */
    double lane = lead->account->stretch.axis == AXIS_TIME ? 0 : (axes->right - axes->left) / AXES_NARROWEST_SHADE;
    for (int phase = 0, shown = 0; phase < lead->curve->phase_count && shown < (int)G_N_ELEMENTS(TINTS); phase++) {
        int met = 0;
        for (int i = 1; i + 1 < lead->account->sketch.count; i++)
            met += lead->account->sketch.points[i].phases >> phase & 1;
        if (!lead->curve->phases[phase].name || !met || met > lead->account->sketch.count / 2)
            continue;
        for (int i = 0, from = -1; i < lead->account->sketch.count; i++) {
            bool within = i + 1 < lead->account->sketch.count && lead->account->sketch.points[i].phases >> phase & 1;
            if (!within && from >= 0)
                axes_shade(axes, TINTS[shown], lead->curve->phases[phase].name,
                           lead->account->sketch.points[from].x + shown * lane,
                           lead->account->sketch.points[i].x + shown * lane);
            from = !within ? -1 : from < 0 ? i : from;
        }
        axes_key(axes, KEY_AREA, TINTS[shown++], lead->curve->phases[phase].name);
    }
}

static char *rate_label(const Ruling *ruling, const char *what, double rate) {
    return g_strdup_printf("%s %s/%s", what, wording_amount(ruling, rate).text, axis_name(ruling->per));
}

/* The judge fits a curve without its one-off jumps, so the line is laid through the middle of what is drawn. */
static void add_fit(Axes *axes, const Ruling *lead) {
    double from = ruling_trend(lead)->rate.from, end = ruling_trend(lead)->end, x = 0, y = 0, count = 0,
           pace = lead->account->pace[lead->per];
    for (const SketchPoint *point = lead->account->sketch.points;
         point < lead->account->sketch.points + lead->account->sketch.count; point++) {
        if (point->x < from || point->x > end)
            continue;
        x += point->x;
        y += ruling_trend(lead)->shape == SHAPE_RISING_PEAKS ? point->high : point->mean;
        count++;
    }
    if (!count || ruling_trend(lead)->shape == SHAPE_TOO_SHORT || !isfinite(lead->rate_high - lead->rate_low))
        return;
    x /= count;
    y /= count;
    g_string_append(axes->out, "<polygon class=\"ink\" points=\"");
    for (int corner = 0; corner < 4; corner++) {
        double at = corner == 0 || corner == 3 ? from : end;
        axes_point(axes, at, y + (at - x) * (corner < 2 ? lead->rate_low : lead->rate_high) / pace);
    }
    g_string_append(axes->out, "\"/>");
    double start = y + (from - x) * lead->rate / pace, limit = lead->limits[LIMIT_GROWTH];
    g_autofree char *fitted = rate_label(lead, "fit", lead->rate), *allowed = rate_label(lead, "limit", limit);
    axes_line(axes, "fit ink", from, start, end, y + (end - x) * lead->rate / pace);
    axes_key(axes, KEY_FIT, "ink", fitted);
    if (!isnan(limit)) {
        axes_line(axes, "limit ink", from, start, end, start + (end - from) * limit / pace);
        axes_key(axes, KEY_LIMIT, "ink", allowed);
    }
}

static void draw_forecast(GString *out, const Chart *chart, bool standalone) {
    const Ruling *lead = chart->lines[0].ruling;
    const Forecast *forecast = &lead->forecast;
    double now = ruling_position(lead, ruling_trend(lead)->end),
           latest = fmin(forecast->latest, 100 * forecast->expected);
    Axes axes = {out,
                 0,
                 1.06 * fmax(fmin(latest, 2 * forecast->expected), 1),
                 0,
                 1.08 * fmax(fmax(forecast->capacity, forecast->held), 1),
                 metric_traits(lead->curve->metric.role)->is_bytes,
                 .axis = lead->per};
    axes_begin(&axes);
    axes_shade(&axes, "c7", "this run", 0, now);
    g_string_append(out, "<polygon class=\"c0\" points=\"");
    axes_point(&axes, now, forecast->held);
    axes_point(&axes, forecast->earliest, forecast->capacity);
    axes_point(&axes, latest, forecast->capacity);
    g_string_append(out, "\"/><polyline class=\"c0\" data-label=\"forecast\" points=\"");
    for (int i = 0; i <= 100; i++)
        axes_point(&axes, now + (forecast->expected - now) * i / 100,
                   forecast->held + (forecast->capacity - forecast->held) * i / 100);
    g_string_append(out, "\"/>");
    axes_key(&axes, KEY_AREA, "c7", "this run");
    axes_key(&axes, KEY_LINE, "c0",
             lead->curve->capacity_is_own ? "at this rate" : "all ranks that share it, at this rate");
    add_ceiling(&axes, lead, "capacity", forecast->capacity);
    axes_end(&axes, chart->title, standalone);
}

void chart_draw(GString *out, const Chart *chart, bool standalone) {
    if (!chart->line_count)
        return;
    if (chart->kind != CHART_CURVES) {
        (chart->kind == CHART_FORECAST ? draw_forecast : timeline_draw)(out, chart, standalone);
        return;
    }
    const Ruling *lead = chart->lines[0].ruling;
    /* The colour of alarm is kept for what does not pass. */
    int shift = lead->verdict == VERDICT_PASS && !chart->is_alarming && chart->line_count < CHART_MAX_LINES;
    double peak = -INFINITY;
    Axes axes = frame_of(out, chart, &peak);
    axes_begin(&axes);
    for (int i = 0; i < chart->line_count; i++)
        axes_key(&axes, KEY_LINE, COLOURS[i + shift], chart->lines[i].label);
    if (chart->crowd->len)
        add_crowd(&axes, chart->crowd);
    add_phases(&axes, lead);
    if (ruling_trend(lead)->rate.from > axes.left) {
        axes_shade(&axes, "c7", "warm-up", axes.left, ruling_trend(lead)->rate.from);
        axes_key(&axes, KEY_AREA, "c7", "warm-up");
    }
    for (int i = chart->line_count; i-- > 0;) {
        const Ruling *ruling = chart->lines[i].ruling;
        axes_curve(&axes, COLOURS[i + shift], chart->lines[i].label, &ruling->account->sketch);
    }
    add_fit(&axes, lead);
    g_autofree char *beyond = g_strdup_printf("peaks reach %s, off the chart", wording_amount(lead, peak).text);
    if (peak > axes.top)
        axes_key(&axes, KEY_AREA, COLOURS[shift], beyond);
    chart_add_limits(&axes, lead);
    axes_end(&axes, chart->title, standalone);
}
