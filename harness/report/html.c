/* report.html: one file that needs no network, with the summary, a chart for each metric, and the sites' stacks. */
#include <math.h>

#include "report/markup.h"
#include "report/report.h"

enum { WIDTH = 460, HEIGHT = 190, LEFT = 76, TOP = 10, BOTTOM = 24, MAX_CHARTS = 48, MAX_LINES = 16, MAX_SITES = 30 };

static const char STYLE[] =
    ":root{color-scheme:light dark}body{font:15px system-ui,sans-serif;max-width:64em;margin:2em auto;padding:0 1em}"
    "h1{font-size:1.4em}pre{overflow-x:auto}figure{display:inline-block;margin:0 1em 1em 0}"
    "svg{max-width:100%}text{fill:currentColor;font-size:12px}rect{fill:none;stroke:#888}"
    "polygon{fill:#0072b2;stroke:#0072b2;fill-opacity:.25}.fail polygon{fill:#d55e00;stroke:#d55e00}";

typedef struct {
    double left, right, bottom, top;
} Bounds;

static Bounds bounds_of(const Fold *fold) {
    Bounds bounds = {INFINITY, -INFINITY, INFINITY, -INFINITY};
    for (guint i = 0; i < fold->members->len; i++) {
        const Finding *finding = fold->members->pdata[i];
        for (int j = 0; j < finding->sketch_count; j++) {
            const float *point = finding->sketch[j];
            bounds = (Bounds){fmin(bounds.left, point[0]), fmax(bounds.right, point[0]), fmin(bounds.bottom, point[1]),
                              fmax(bounds.top, point[2])};
        }
    }
    /* Or a few bytes of jitter would fill the chart. */
    bounds.top = MAX(bounds.top, bounds.bottom + metric_traits(fold->typical->metric.role)->floor);
    return bounds;
}

/* A band from each stretch's lowest value to its highest: out along the top, and back along the bottom. */
static void add_band(GString *out, const Finding *finding, Bounds bounds) {
    g_string_append(out, "<polygon points=\"");
    for (int i = 0, count = finding->sketch_count; i < 2 * count; i++) {
        const float *point = finding->sketch[i < count ? i : 2 * count - 1 - i];
        g_string_append_printf(
            out, "%.0f,%.0f ", LEFT + (point[0] - bounds.left) / (bounds.right - bounds.left) * (WIDTH - LEFT - 1),
            TOP + (bounds.top - point[i < count ? 2 : 1]) / (bounds.top - bounds.bottom) * (HEIGHT - TOP - BOTTOM));
    }
    g_string_append(out, "\"/>");
}

static void add_chart(GString *out, const Fold *fold, bool emulated) {
    const Finding *finding = fold->typical;
    Bounds bounds = bounds_of(fold);
    if (!(bounds.right > bounds.left))
        return;
    markup_add(out, "<figure class=\"%s\"><figcaption><b>%s</b>%s, rank %.24s: %s</figcaption>",
               verdict_name(finding->verdict), fold->metric,
               emulated && finding->metric.device >= 0 ? " (emulated)" : "", fold->ranks,
               verdict_name(finding->verdict));
    markup_add(out, "<svg width=\"%d\" viewBox=\"0 0 %d %d\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>",
               WIDTH, WIDTH, HEIGHT, LEFT, TOP, WIDTH - LEFT - 1, HEIGHT - TOP - BOTTOM);
    guint count = fold->members->len, lines = MIN(count, MAX_LINES);
    for (guint i = 0; i < lines; i++)
        add_band(out, fold->members->pdata[lines > 1 ? i * (count - 1) / (lines - 1) : 0], bounds);
    markup_add(out, "<g text-anchor=\"end\"><text x=\"%d\" y=\"%d\">%s</text><text x=\"%d\" y=\"%d\">%s</text>",
               LEFT - 6, TOP + 8, wording_amount(finding, bounds.top).text, LEFT - 6, HEIGHT - BOTTOM,
               wording_amount(finding, bounds.bottom).text);
    markup_add(out, "<text x=\"%d\" y=\"%d\">%s %s</text></g><text x=\"%d\" y=\"%d\">%s</text></svg></figure>\n", WIDTH,
               HEIGHT - 6, finding->axis == AXIS_TIME ? "second" : axis_name(finding->axis),
               quantity_count(bounds.right).text, LEFT, HEIGHT - 6, quantity_count(bounds.left).text);
}

static void add_sites(GString *out, GPtrArray *sites) {
    g_string_append(out, sites->len ? "<h2>Growing call sites</h2>\n" : "");
    for (guint i = 0; i < MIN(sites->len, MAX_SITES); i++) {
        const SiteFinding *site = sites->pdata[i];
        g_auto(GStrv) frames = g_strsplit(site->stack, " < ", -1);
        g_autofree char *stack = g_strjoinv("\n", frames);
        markup_add(out,
                   "<details><summary>%s/%s of %s on rank %d: <code>%s</code>%s</summary><pre>%s</pre></details>\n",
                   wording_amount(site->finding, site->rate).text, axis_name(site->finding->axis), site->finding->name,
                   site->finding->rank, site->site, site->excuse ? " (excused)" : "", stack);
    }
}

char *report_html(const Results *results) {
    g_autoptr(GPtrArray) folds = wording_fold(results->judgement);
    g_autofree char *conclusion = wording_conclusion(results, folds), *summary = report_text(results, NULL);
    GString *out = g_string_new(NULL);
    g_string_append_printf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>memcurve: %s</title><style>%s</style>\n",
        wording_status(results->status), STYLE);
    markup_add(out, "<h1>%s</h1>\n<pre>%s</pre>\n<h2>Curves</h2>\n", conclusion, summary);
    for (guint i = 0; i < MIN(folds->len, MAX_CHARTS); i++)
        add_chart(out, folds->pdata[i], results->emulated);
    add_sites(out, results->judgement->sites);
    return g_string_free(g_string_append(out, "</html>\n"), FALSE);
}
