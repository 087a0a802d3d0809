/* Which charts a run gets, and which of many ranks get a line of their own. */
#include <math.h>
#include <string.h>

#include "report/chart.h"
#include "report/summary.h"

/* With these, a page stays under 3 MB. */
enum { MAX_CHARTS = 24, MAX_FORECASTS = 2, MAX_ODD_RANKS = 4 };

static char *metric_label(const Finding *finding) {
    return finding->metric.device >= 0 && finding->metric.device == finding->own_device
               ? g_strconcat("deviceN.", metric_traits(finding->metric.role)->name, NULL)
               : g_strdup(finding->name);
}

static int worse_first(gconstpointer a, gconstpointer b) {
    const Finding *first = *(Finding *const *)a, *second = *(Finding *const *)b;
    return first->verdict != second->verdict ? (int)second->verdict - (int)first->verdict : first->rank - second->rank;
}

static double final_level(const Finding *finding) {
    return isnan(finding->crest) ? 0 : finding->crest;
}

static int lower_first(gconstpointer a, gconstpointer b) {
    double first = final_level(*(Finding *const *)a), second = final_level(*(Finding *const *)b);
    return (first > second) - (first < second);
}

static void add_rank(Chart *chart, const Finding *finding, const char *remark) {
    g_autofree char *label = g_strdup_printf("rank %d%s", finding->rank, remark);
    chart_add_line(chart, finding, label);
}

/* Odd ranks have a verdict of their own, or end far outside the middle half of the others. */
static void add_many(Chart *chart, GPtrArray *members) {
    g_ptr_array_sort(members, lower_first);
    const Finding *typical = members->pdata[members->len / 2];
    double usual = final_level(members->pdata[3 * members->len / 4]) - final_level(members->pdata[members->len / 4]);
    double far = 3 * usual + metric_traits(typical->metric.role)->floor;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    while (lines->len < MAX_ODD_RANKS) {
        guint oddest = members->len;
        double most = far;
        for (guint i = 0; i < members->len; i++) {
            const Finding *finding = members->pdata[i];
            double distance = fabs(final_level(finding) - final_level(typical));
            distance += finding->verdict == typical->verdict ? 0 : 1e15 * (1 + finding->verdict);
            oddest = distance > most ? i : oddest;
            most = MAX(most, distance);
        }
        if (oddest == members->len)
            break;
        g_ptr_array_add(lines, g_ptr_array_steal_index(members, oddest));
    }
    g_ptr_array_add(lines, (Finding *)typical);
    g_ptr_array_sort(lines, worse_first);
    for (guint i = 0; i < lines->len; i++)
        add_rank(chart, lines->pdata[i], lines->pdata[i] == typical ? " (typical)" : "");
    g_ptr_array_extend(chart->crowd, members, NULL, NULL);
}

static void add_chart(GPtrArray *charts, Chart *chart, const char *metric, const char *suffix) {
    g_autofree char *safe = g_strcanon(g_strndup(metric, 48), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    chart->name = g_strconcat(g_ascii_isalnum(*safe) ? "" : "m", safe, suffix, NULL);
    for (guint i = 0; i < charts->len; i++) {
        if (g_ascii_strcasecmp(((Chart *)charts->pdata[i])->name, chart->name) == 0) {
            g_autofree char *taken = chart->name;
            chart->name = g_strdup_printf("%s-%u", taken, charts->len);
        }
    }
    g_ptr_array_add(charts, chart);
}

static Chart *chart_of(const Results *results, const Finding *example, const char *metric) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < results->judgement->findings->len; i++) {
        Finding *finding = results->judgement->findings->pdata[i];
        g_autofree char *label = finding->metric.role == example->metric.role ? metric_label(finding) : NULL;
        if (label && !strcmp(label, metric) && finding->source == example->source && finding->axis == example->axis &&
            finding->sketch_count > 1)
            g_ptr_array_add(members, finding);
    }
    Chart *chart = chart_new(g_strdup_printf("%s%s: %s%s%s", members->len == 1 ? example->name : metric,
                                             results->emulated && example->metric.device >= 0 ? " (emulated)" : "",
                                             verdict_name(example->verdict), example->source ? ", " : "",
                                             example->source ? example->source : ""));
    chart->is_minor = !summary_is_worth_a_row(example);
    if (members->len > CHART_MAX_LINES)
        add_many(chart, members);
    g_ptr_array_sort(members, worse_first);
    for (guint i = 0; i < members->len && !chart->crowd->len; i++)
        add_rank(chart, members->pdata[i], "");
    return chart;
}

GPtrArray *charts_of(const Results *results) {
    GPtrArray *charts = g_ptr_array_new_with_free_func((GDestroyNotify)chart_free);
    g_autoptr(GPtrArray) folds = wording_fold(results->judgement);
    g_autoptr(GHashTable) drawn = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0, forecasts = 0; i < folds->len && charts->len < MAX_CHARTS; i++) {
        const Finding *finding = ((const Fold *)folds->pdata[i])->typical;
        g_autofree char *metric = metric_label(finding);
        if (finding->sketch_count < 2 ||
            !g_hash_table_add(drawn, g_strdup_printf("%p %d %s", (void *)finding->source, finding->axis, metric)))
            continue;
        add_chart(charts, chart_of(results, finding, metric), metric, "");
        g_autofree char *when = wording_forecast(finding);
        if (when && finding->verdict == VERDICT_FAIL && !finding->is_effect && forecasts++ < MAX_FORECASTS) {
            Chart *forecast = chart_new(g_strdup(when));
            forecast->is_forecast = true;
            chart_add_line(forecast, finding, "");
            add_chart(charts, forecast, metric, "-forecast");
        }
    }
    return charts;
}
