/* What `memcurve compare` prints. */
#include <math.h>

#include "base/text.h"
#include "report/report.h"

static const char COLUMNS[] = "rank,metric,phase,measure,verdict,base,new,tolerance,per";
enum { MAX_ROWS = 24 };

static json_t *difference_rows(const Comparison *comparison) {
    json_t *rows = json_array();
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        const Finding *finding = difference->finding;
        json_array_append_new(
            rows, json_pack("{si so so ss ss so so so so}", "rank", finding->rank, "metric", json_text(finding->name),
                            "phase", json_text(difference->phase), "measure", measure_name(difference->measure),
                            "verdict", verdict_name(difference->verdict), "base", json_figure(difference->base), "new",
                            json_figure(difference->value), "tolerance", json_figure(difference->tolerance), "per",
                            json_text(difference->measure == MEASURE_RATE ? axis_name(finding->axis) : NULL)));
    }
    return rows;
}

/* From each thing that differs to its two values. */
static json_t *changed_circumstances(const Results *base, const Results *new) {
    g_autoptr(json_t) before = manifest_circumstances(base->manifest), after = manifest_circumstances(new->manifest),
                      all = json_copy(before);
    json_object_update(all, after);
    json_t *changed = json_object(), *value = NULL;
    const char *key = NULL;
    json_object_foreach(all, key, value) {
        if (base->manifest && new->manifest && !json_equal(json_object_get(before, key), json_object_get(after, key)))
            json_object_set_new(
                changed, key,
                json_pack("{sO? sO?}", "base", json_object_get(before, key), "new", json_object_get(after, key)));
    }
    return changed;
}

static char *conclusion_of(const Comparison *comparison, const Results *base, const Results *new) {
    const Difference *worst = NULL;
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        if (difference->verdict == VERDICT_FAIL &&
            (!worst || difference->finding->metric.role < worst->finding->metric.role))
            worst = difference;
    }
    if (worst) {
        const Finding *finding = worst->finding;
        bool is_rate = worst->measure == MEASURE_RATE;
        return g_strdup_printf("rank %d: the %s of %s is %s%s%s higher than in the baseline%s%s", finding->rank,
                               measure_name(worst->measure), finding->name,
                               wording_amount(finding, worst->value - worst->base).text, is_rate ? "/" : "",
                               is_rate ? axis_name(finding->axis) : "", worst->phase ? ", in " : "",
                               worst->phase ? worst->phase : "");
    }
    if (new->troubles->len || base->troubles->len)
        return g_strdup_printf("in the %s, %s", new->troubles->len ? "new run" : "baseline",
                               (char *)(new->troubles->len ? new : base)->troubles->pdata[0]);
    return g_strdup(comparison->verdict == VERDICT_INCONCLUSIVE
                        ? "the runs have no metric in common that is long enough to compare"
                        : "no level, peak or rate is higher than in the baseline, beyond the noise");
}

static void add_table(GString *out, const Comparison *comparison) {
    g_autoptr(GString) lines = g_string_new("rank\tmetric\tphase\tmeasure\tverdict\tbase\tnew\tnoise\n");
    int rows = 0;
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        const Finding *finding = difference->finding;
        if (difference->verdict != VERDICT_PASS && ++rows <= MAX_ROWS)
            g_string_append_printf(lines, "%d\t%s\t%s\t%s%s%s\t%s\t%s\t%s\t%s\n", finding->rank, finding->name,
                                   difference->phase ? difference->phase : "", measure_name(difference->measure),
                                   difference->measure == MEASURE_RATE ? " per " : "",
                                   difference->measure == MEASURE_RATE ? axis_name(finding->axis) : "",
                                   verdict_name(difference->verdict), wording_amount(finding, difference->base).text,
                                   wording_amount(finding, difference->value).text,
                                   wording_amount(finding, difference->tolerance).text);
    }
    if (rows)
        text_align(out, lines->str);
    if (rows > MAX_ROWS)
        g_string_append_printf(out, "  and %d more; --format csv gives them all\n", rows - MAX_ROWS);
    g_string_append(out, rows ? "\n" : "");
}

char *report_comparison(const Comparison *comparison, const Results *base, const Results *new, Format format) {
    if (format == FORMAT_CSV)
        return records_csv(difference_rows(comparison), COLUMNS);
    g_autofree char *conclusion = conclusion_of(comparison, base, new);
    g_autoptr(json_t) changed = changed_circumstances(base, new);
    if (format == FORMAT_JSON)
        return records_json(json_pack("{ss so sb sO so}", "result", verdict_name(comparison->verdict), "summary",
                                      json_text(conclusion), "emulated", base->emulated || new->emulated, "environment",
                                      changed, "differences", difference_rows(comparison)));
    GString *out = g_string_new(base->emulated || new->emulated
                                    ? "Devices are emulated on the CPU: none of their figures is a GPU's.\n\n"
                                    : "");
    add_table(out, comparison);
    const char *key = NULL;
    json_t *pair = NULL;
    g_string_append(out, json_object_size(changed) ? "What differs between the runs:\n" : "");
    json_object_foreach(changed, key, pair) {
        const char *before = json_get_text(pair, "base"), *after = json_get_text(pair, "new");
        g_autofree char *name = text_printable(key);
        g_string_append_printf(out, "  %s: %s -> %s\n", name, before ? before : "(none)", after ? after : "(none)");
    }
    for (guint i = 0; i < comparison->notices->len; i++)
        g_string_append_printf(out, "Note: %s\n", (const char *)comparison->notices->pdata[i]);
    g_string_append_printf(out, "%s%s\n", out->len && !g_str_has_suffix(out->str, "\n\n") ? "\n" : "", conclusion);
    return g_string_free(out, FALSE);
}
