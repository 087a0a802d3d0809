/* Charts of rulings, as SVG. */
#ifndef MEMCURVE_CHART_H
#define MEMCURVE_CHART_H

#include "report/axes.h"
#include "report/results.h"

enum { CHART_MAX_LINES = 8 };

typedef enum {
    CHART_CURVES,
    CHART_FORECAST, /* of the first line */
    CHART_TIMELINE, /* of the first line */
} ChartKind;

typedef struct {
    ChartKind kind;
    char *title;
    char *name; /* for its file: safe, and unique within a run */

    struct {
        const Ruling *ruling;
        char *label;
    } lines[CHART_MAX_LINES]; /* the first gives the fit, the limit and the phases */

    int line_count;
    GPtrArray *crowd; /* Ruling: drawn as one spread */
    bool is_alarming; /* though the first line passes by itself */
    bool is_minor;    /* it passes, and is no metric that people look for */
} Chart;

/* Takes over `title`. */
Chart *chart_new(char *title);
/* Passes over a ruling that has too few points, and one too many. */
void chart_add_line(Chart *chart, const Ruling *ruling, const char *label);
void chart_free(Chart *chart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chart, chart_free)
/* Draws nothing for a chart without lines. */
void chart_draw(GString *out, const Chart *chart, bool standalone);
/* For the peak limit and the capacity: the first widens the plot to those that are near, and the second draws them. */
void chart_include_limits(Axes *axes, const Ruling *ruling);
void chart_add_limits(Axes *axes, const Ruling *ruling);

/* timeline.c. Whether the curve has a spike outside the ruling's stretch, which that stretch's chart cannot show. */
bool timeline_has_other_spike(const Ruling *ruling);
/* The whole of a curve with its stretches; NULL if the chart of the ruling's stretch shows as much. */
Chart *timeline_of(const Ruling *ruling, bool is_emulated);
void timeline_draw(GString *out, const Chart *chart, bool standalone);

/* gallery.c: a run's charts, one for each metric with its ranks overlaid, those that matter most first. */
GPtrArray *charts_of(const Results *results);

#endif
