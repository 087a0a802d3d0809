/* A curve over the whole job, against time, with the stretches that it was cut into. */
#include <math.h>

#include "report/chart.h"
#include "report/wording.h"

enum { MAX_STRETCHES = 12 };
/* A spike stands out by this share of all that the stretch's own chart reaches. */
static const double LEAST_SPIKE = 0.1;

/* A loop lies within the steps, and is drawn only where it says something else. */
static bool is_shown(const Ruling *ruling) {
    const Stretch *stretch = &ruling->account->stretch;
    return stretch->to[AXIS_TIME] > stretch->from[AXIS_TIME] &&
           (stretch->kind != STRETCH_LOOP || ruling->verdict != VERDICT_PASS);
}

static void add_stretches(Axes *axes, const Ruling *ruling) {
    static const char *const PASSING[] = {"c1", "c2"}, *const UNJUDGED[] = {"c7", "c3"};
    int passing = 0, unjudged = 0;
    const Stretch *first = &ruling->curve->accounts[0].stretch;
    if (first->kind != STRETCH_START_UP && first->from[AXIS_TIME] > axes->left) {
        axes_shade(axes, UNJUDGED[unjudged], "start-up", axes->left, first->from[AXIS_TIME]);
        axes_key(axes, KEY_AREA, UNJUDGED[unjudged++], "start-up: not judged");
    }
    for (int i = 0, shown = 0; i < ruling->curve->account_count && shown < MAX_STRETCHES; i++) {
        const Ruling *own = &ruling->stretches[i];
        const Stretch *stretch = &own->account->stretch;
        if (!is_shown(own))
            continue;
        const char *colour = own->verdict == VERDICT_FAIL      ? "c0"
                             : own->verdict != VERDICT_PASS    ? "c4"
                             : account_is_judged(own->account) ? PASSING[passing++ % 2]
                                                               : UNJUDGED[unjudged++ % 2];
        g_autofree char *label = g_strdup_printf("%s: %s", stretch->name, wording_outcome(own));
        /* Imports come before the first stretch, and are start-up too. */
        double from = i == 0 && stretch->kind == STRETCH_START_UP ? axes->left : stretch->from[AXIS_TIME];
        axes_shade(axes, colour, label, from, stretch->to[AXIS_TIME]);
        axes_key(axes, KEY_AREA, colour, label);
        if (shown++)
            axes_line(axes, "border", stretch->from[AXIS_TIME], axes->bottom, stretch->from[AXIS_TIME], axes->top);
    }
}

void timeline_draw(GString *out, const Chart *chart, bool standalone) {
    const Ruling *ruling = chart->lines[0].ruling;
    const SketchPoint *points = ruling->curve->overview.points, *end = points + ruling->curve->overview.count;
    Axes axes = {out, 0, 0, 0, 0, metric_traits(ruling->curve->metric.role)->is_bytes, .axis = AXIS_TIME};
    axes.left = fmin(points[0].x, ruling->curve->accounts[0].stretch.from[AXIS_TIME]);
    for (const SketchPoint *point = points; point < end; point++) {
        axes.right = fmax(axes.right, point->x);
        axes.top = fmax(axes.top, point->high);
    }
    axes.right = fmax(axes.right, axes.left + fmax(1e-3, 1e-6 * fabs(axes.left)));
    chart_include_limits(&axes, ruling);
    axes.top = fmax(1.08 * axes.top, 1);
    axes_begin(&axes);
    axes_key(&axes, KEY_LINE, "ink", chart->lines[0].label);
    add_stretches(&axes, ruling);
    axes_curve(&axes, "ink", chart->lines[0].label, &ruling->curve->overview);
    chart_add_limits(&axes, ruling);
    axes_end(&axes, chart->title, standalone);
}

bool timeline_has_other_spike(const Ruling *ruling) {
    const Sketch *sketch = &ruling->account->sketch;
    double shown = 0, peak = ruling->curve->peak;
    for (int i = 0; i < sketch->count; i++)
        shown = fmax(shown, sketch->points[i].high);
    bool hides_excess = ruling->exceeded[LIMIT_PEAK] && shown <= ruling->limits[LIMIT_PEAK];
    return hides_excess || peak - shown > fmax(LEAST_SPIKE * shown, metric_traits(ruling->curve->metric.role)->floor);
}

Chart *timeline_of(const Ruling *ruling, bool is_emulated) {
    if (ruling->curve->overview.count < 2 || (ruling->curve->account_count < 2 && !timeline_has_other_spike(ruling)))
        return NULL;
    Chart *chart = chart_new(g_strdup_printf("%s%s: the whole job, in stretches", ruling->curve->name,
                                             is_emulated && ruling->curve->metric.device >= 0 ? " (emulated)" : ""));
    chart->kind = CHART_TIMELINE;
    chart->lines[chart->line_count].ruling = ruling;
    chart->lines[chart->line_count++].label = g_strdup_printf("rank %d", ruling->curve->rank);
    return chart;
}
