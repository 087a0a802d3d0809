/* Which charts a run gets, and which of many ranks get a line of their own. */
#include <math.h>
#include <string.h>

#include "report/chart.h"
#include "report/summary.h"

/* With these, a page stays under 3 MB. */
enum { MAX_CHARTS = 24, MAX_FORECASTS = 2, MAX_TIMELINES = 2, MAX_ODD_RANKS = 4 };

static char *metric_label(const Ruling *ruling) {
    return ruling->curve->metric.device >= 0 && ruling->curve->metric.device == ruling->curve->own_device
               ? g_strdup(metric_name((Metric){ruling->curve->metric.role, METRIC_OWN_DEVICE}))
               : g_strdup(ruling->curve->name);
}

static int worse_first(gconstpointer a, gconstpointer b) {
    const Ruling *first = *(Ruling *const *)a, *second = *(Ruling *const *)b;
    return first->verdict != second->verdict ? (int)second->verdict - (int)first->verdict
                                             : first->curve->rank - second->curve->rank;
}

static double final_level(const Ruling *ruling) {
    return isnan(ruling->account->crests.crest) ? 0 : ruling->account->crests.crest;
}

static int lower_first(gconstpointer a, gconstpointer b) {
    double first = final_level(*(Ruling *const *)a), second = final_level(*(Ruling *const *)b);
    return (first > second) - (first < second);
}

static void add_rank(Chart *chart, const Ruling *ruling, const char *remark) {
    g_autofree char *label = g_strdup_printf("rank %d%s", ruling->curve->rank, remark);
    chart_add_line(chart, ruling, label);
}

/* Odd ranks have a verdict of their own, or end far outside the middle half of the others. */
static void add_many(Chart *chart, GPtrArray *members) {
    g_ptr_array_sort(members, lower_first);
    const Ruling *typical = members->pdata[members->len / 2];
    double usual = final_level(members->pdata[3 * members->len / 4]) - final_level(members->pdata[members->len / 4]);
    double far = 3 * usual + metric_traits(typical->curve->metric.role)->floor;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    while (lines->len < MAX_ODD_RANKS) {
        guint oddest = members->len;
        double most = far;
        for (guint i = 0; i < members->len; i++) {
            const Ruling *ruling = members->pdata[i];
            double distance = fabs(final_level(ruling) - final_level(typical));
            distance += ruling->verdict == typical->verdict ? 0 : 1e15 * (1 + ruling->verdict);
            oddest = distance > most ? i : oddest;
            most = MAX(most, distance);
        }
        if (oddest == members->len)
            break;
        g_ptr_array_add(lines, g_ptr_array_steal_index(members, oddest));
    }
    g_ptr_array_add(lines, (Ruling *)typical);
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

static Chart *chart_of(const Results *results, const Ruling *example, const char *metric) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < results->rulings->len; i++) {
        Ruling *ruling = results->rulings->pdata[i];
        g_autofree char *label =
            ruling->curve->metric.role == example->curve->metric.role ? metric_label(ruling) : NULL;
        if (label && !strcmp(label, metric) && ruling->curve->source == example->curve->source &&
            ruling->account->stretch.axis == example->account->stretch.axis &&
            stretch_is_same(&ruling->account->stretch, &example->account->stretch) && ruling->account->sketch.count > 1)
            g_ptr_array_add(members, ruling);
    }
    bool names_stretch = example->account->stretch.name && example->curve->account_count > 1;
    Chart *chart = chart_new(g_strdup_printf(
        "%s%s%s%s: %s%s%s", members->len == 1 ? example->curve->name : metric,
        results->emulated && example->curve->metric.device >= 0 ? " (emulated)" : "", names_stretch ? ", " : "",
        names_stretch ? example->account->stretch.name : "", verdict_name(example->verdict),
        example->curve->source ? ", " : "", example->curve->source ? example->curve->source : ""));
    chart->is_minor = !summary_is_worth_a_row(example);
    if (members->len > CHART_MAX_LINES)
        add_many(chart, members);
    g_ptr_array_sort(members, worse_first);
    for (guint i = 0; i < members->len && !chart->crowd->len; i++)
        add_rank(chart, members->pdata[i], "");
    return chart;
}

typedef struct {
    const Results *results;
    GPtrArray *charts;
    GHashTable *drawn;
    int forecasts, timelines;
} Gallery;

/* Returns whether it was still missing. */
static bool add_curves(Gallery *gallery, const Ruling *ruling) {
    g_autofree char *metric = metric_label(ruling);
    if (ruling->account->sketch.count < 2 || gallery->charts->len >= MAX_CHARTS ||
        !g_hash_table_add(gallery->drawn,
                          g_strdup_printf("%p %d %s %s", (void *)ruling->curve->source, ruling->account->stretch.axis,
                                          ruling->account->stretch.name ? ruling->account->stretch.name : "", metric)))
        return false;
    add_chart(gallery->charts, chart_of(gallery->results, ruling, metric), metric, "");
    return true;
}

static void add_timeline(Gallery *gallery, const Ruling *ruling) {
    g_autofree char *metric = metric_label(ruling);
    bool is_wanted = gallery->timelines < MAX_TIMELINES || timeline_has_other_spike(ruling);
    if (!is_wanted || gallery->charts->len >= MAX_CHARTS ||
        !g_hash_table_add(gallery->drawn, g_strdup_printf("%p", (void *)ruling->curve)))
        return;
    Chart *chart = timeline_of(ruling, gallery->results->emulated);
    gallery->timelines += chart != NULL;
    if (chart)
        add_chart(gallery->charts, chart, metric, "-stretches");
}

static void add_forecast(Gallery *gallery, const Finding *finding) {
    g_autofree char *when = wording_forecast(finding->limited), *metric = metric_label(finding->limited);
    if (!when || finding->verdict != VERDICT_FAIL || finding->lead.topic != TOPIC_GROWTH || finding->fate ||
        gallery->forecasts++ >= MAX_FORECASTS)
        return;
    Chart *chart = chart_new(g_steal_pointer(&when));
    chart->kind = CHART_FORECAST;
    chart_add_line(chart, finding->limited, "");
    add_chart(gallery->charts, chart, metric, "-forecast");
}

/* Of the ranks with a spike that their stretch's chart leaves out, the one with the highest; or NULL. */
static const Ruling *highest_other_spike(const Fold *fold) {
    const Ruling *highest = NULL;
    for (guint i = 0; i < fold->members->len; i++) {
        const Ruling *ruling = fold->members->pdata[i];
        if ((!highest || ruling->curve->peak > highest->curve->peak) && timeline_has_other_spike(ruling))
            highest = ruling;
    }
    return highest;
}

GPtrArray *charts_of(const Results *results) {
    g_autoptr(GPtrArray) folds = wording_fold(results);
    g_autoptr(GHashTable) drawn = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Gallery gallery = {results, g_ptr_array_new_with_free_func((GDestroyNotify)chart_free), .drawn = drawn};
    for (guint i = 0; i < results->findings->len; i++) {
        const Finding *finding = results->findings->pdata[i];
        if (!add_curves(&gallery, finding->lead.ruling))
            continue;
        add_timeline(&gallery, finding->lead.ruling);
        add_forecast(&gallery, finding);
    }
    for (guint i = 0; i < folds->len; i++) {
        const Ruling *ruling = ((const Fold *)folds->pdata[i])->typical;
        const Ruling *spiked = highest_other_spike(folds->pdata[i]);
        bool is_new = add_curves(&gallery, ruling);
        if (summary_is_worth_a_row(ruling) && (spiked || (is_new && !gallery.timelines)))
            add_timeline(&gallery, spiked ? spiked : ruling);
    }
    return gallery.charts;
}
