#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "compare/suspects.h"
#include "report/page.h"
#include "report/summary.h"
#include "store/writer.h"

static const char COLUMNS[] = "rank,metric,phase,measure,verdict,base,new,tolerance,per,case";
enum { MAX_ROWS = 24, MAX_CHARTS = 12 };

static const Pair *next_pair(const Pairing *pairing, const Pair *pair) {
    guint index = pair ? (guint)(pair - (const Pair *)pairing->pairs->data) + 1 : 0;
    return index < pairing->pairs->len ? &g_array_index(pairing->pairs, Pair, index) : NULL;
}

#define FOR_EACH_PAIR(pairing) for (const Pair *pair = next_pair(pairing, NULL); pair; pair = next_pair(pairing, pair))

static const Difference *difference_at(const Pair *pair, guint index) {
    return index < pair->comparison.differences->len ? &g_array_index(pair->comparison.differences, Difference, index)
                                                     : NULL;
}

static json_t *difference_rows(const Pairing *pairing) {
    json_t *rows = json_array();
    FOR_EACH_PAIR(pairing) {
        const Difference *difference = NULL;
        for (guint i = 0; (difference = difference_at(pair, i)); i++) {
            const Ruling *ruling = difference->ruling;
            json_array_append_new(
                rows, json_pack("{si so so ss ss so so so so so}", "rank", ruling->curve->rank, "metric",
                                json_text(ruling->curve->name), "phase", json_text(difference->phase), "measure",
                                measure_name(difference->measure), "verdict", verdict_name(difference->verdict), "base",
                                json_figure(difference->base), "new", json_figure(difference->value), "tolerance",
                                json_figure(difference->tolerance), "per",
                                json_text(difference->measure == MEASURE_RATE ? axis_name(ruling->account->stretch.axis)
                                                                              : NULL),
                                "case", json_text(pair->name)));
        }
    }
    return rows;
}

/* From each thing that differs to its two values. Two suites' commands differ in nothing that matters. */
static json_t *changed_circumstances(const Pairing *pairing) {
    json_t *changed = json_object(), *value = NULL;
    FOR_EACH_PAIR(pairing) {
        g_autoptr(json_t) before = manifest_circumstances(pair->base->manifest),
                          after = manifest_circumstances(pair->new->manifest), all = json_copy(before);
        json_object_update(all, after);
        const char *key = NULL;
        json_object_foreach(all, key, value) {
            if (pair->base->manifest && pair->new->manifest &&
                !json_equal(json_object_get(before, key), json_object_get(after, key)) &&
                !(pair->name && strcmp(key, "command") == 0))
                json_object_set_new(
                    changed, key,
                    json_pack("{sO? sO?}", "base", json_object_get(before, key), "new", json_object_get(after, key)));
        }
    }
    return changed;
}

/* Tab-separated; empty where nothing differs. */
static char *changes_table(const Pairing *pairing) {
    g_autoptr(json_t) changed = changed_circumstances(pairing);
    GString *lines = g_string_new(json_object_size(changed) ? "what differs\tbase\tnew\n" : "");
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach(changed, key, values) {
        const char *before = json_get_text(values, "base"), *after = json_get_text(values, "new");
        g_autofree char *name = text_printable(key);
        g_string_append_printf(lines, "%s\t%s\t%s\n", name, before ? before : "(none)", after ? after : "(none)");
    }
    return g_string_free(lines, FALSE);
}

static const Difference *worst_of(const Pair *pair) {
    const Difference *worst = NULL, *difference = NULL;
    for (guint i = 0; (difference = difference_at(pair, i)); i++)
        if (difference->verdict == VERDICT_FAIL &&
            (!worst || difference->ruling->curve->metric.role < worst->ruling->curve->metric.role))
            worst = difference;
    return worst;
}

/* For each pair, those behind its worst difference. */
static json_t *suspect_rows(const Pairing *pairing) {
    json_t *rows = json_array();
    FOR_EACH_PAIR(pairing) {
        const Difference *worst = worst_of(pair);
        if (!worst || !worst->counterpart)
            continue;
        g_autoptr(GArray) suspects = suspects_between(worst->counterpart->curve, worst->ruling->curve);
        for (guint i = 0; i < suspects->len; i++) {
            const Suspect *suspect = &g_array_index(suspects, Suspect, i);
            json_array_append_new(rows, json_pack("{si so so so so so so}", "rank", worst->ruling->curve->rank,
                                                  "metric", json_text(metric_name(suspect->metric)), "holder",
                                                  json_text(suspect->holder), "line", json_text(suspect->site), "base",
                                                  json_figure(round(suspect->base)), "new",
                                                  json_figure(round(suspect->value)), "case", json_text(pair->name)));
        }
    }
    return rows;
}

/* Tab-separated; empty where there are none. */
static char *suspects_table(const Pairing *pairing) {
    g_autoptr(json_t) rows = suspect_rows(pairing);
    GString *lines = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(rows), MAX_ROWS); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_get_text(row, "case"), *metric = json_get_text(row, "metric"),
                   *holder = json_get_text(row, "holder"), *site = json_get_text(row, "line");
        ShortText (*amount)(double) =
            metric_traits(metric_from_name(metric).role)->is_bytes ? quantity_bytes : quantity_count;
        if (i == 0)
            g_string_append_printf(lines, "%smetric\tbase\tnew\twhere\n", name ? "case\t" : "");
        g_string_append_printf(lines, "%s%s%s\t%s\t%s\t", name ? name : "", name ? "\t" : "", metric,
                               amount(json_number_value(json_object_get(row, "base"))).text,
                               amount(json_number_value(json_object_get(row, "new"))).text);
        if (holder)
            g_string_append_printf(lines, "held by %s%s", holder, site ? ", added at " : "");
        g_string_append_printf(lines, "%s%s\n", holder ? "" : "allocated at ", site ? wording_place(site) : "");
    }
    return g_string_free(lines, FALSE);
}

static char *conclusion_of(const Pairing *pairing) {
    FOR_EACH_PAIR(pairing) {
        const Difference *worst = worst_of(pair);
        if (!worst)
            continue;
        const Ruling *ruling = worst->ruling;
        bool is_rate = worst->measure == MEASURE_RATE;
        return g_strdup_printf("%s%srank %d: the %s of %s is %s%s%s higher than in the baseline%s%s",
                               pair->name ? pair->name : "", pair->name ? ", " : "", ruling->curve->rank,
                               measure_name(worst->measure), ruling->curve->name,
                               wording_amount(ruling, worst->value - worst->base).text, is_rate ? "/" : "",
                               is_rate ? axis_name(ruling->account->stretch.axis) : "", worst->phase ? ", in " : "",
                               worst->phase ? worst->phase : "");
    }
    FOR_EACH_PAIR(pairing) {
        const Results *troubled = pair->new->troubles->len ? pair->new : pair->base;
        if (troubled->troubles->len && pair->comparison.verdict == VERDICT_INCONCLUSIVE)
            return g_strdup_printf("in the %s%s%s, %s", troubled == pair->new ? "new run" : "baseline",
                                   pair->name ? " of " : "", pair->name ? pair->name : "",
                                   (char *)troubled->troubles->pdata[0]);
    }
    return g_strdup(pairing->verdict == VERDICT_INCONCLUSIVE
                        ? "the runs have no metric in common that is long enough to compare"
                        : "no level, peak or rate is higher than in the baseline, beyond the noise");
}

/* Tab-separated: what does not pass. */
static char *differences_table(const Pairing *pairing, int *hidden) {
    GString *lines = g_string_new(NULL);
    int rows = 0;
    FOR_EACH_PAIR(pairing) {
        const Difference *difference = NULL;
        for (guint i = 0; (difference = difference_at(pair, i)); i++) {
            const Ruling *ruling = difference->ruling;
            bool is_rate = difference->measure == MEASURE_RATE;
            if (difference->verdict == VERDICT_PASS || ++rows > MAX_ROWS)
                continue;
            if (rows == 1)
                g_string_append_printf(lines, "%srank\tmetric\tphase\tmeasure\tverdict\tbase\tnew\tnoise\n",
                                       pair->name ? "case\t" : "");
            g_string_append_printf(lines, "%s%s%d\t%s\t%s\t%s%s%s\t%s\t%s\t%s\t%s\n", pair->name ? pair->name : "",
                                   pair->name ? "\t" : "", ruling->curve->rank, ruling->curve->name,
                                   difference->phase ? difference->phase : "", measure_name(difference->measure),
                                   is_rate ? " per " : "", is_rate ? axis_name(ruling->account->stretch.axis) : "",
                                   verdict_name(difference->verdict), wording_amount(ruling, difference->base).text,
                                   wording_amount(ruling, difference->value).text,
                                   wording_amount(ruling, difference->tolerance).text);
        }
    }
    *hidden = MAX(rows - MAX_ROWS, 0);
    return g_string_free(lines, FALSE);
}

static char *text_of(const Pairing *pairing, const char *conclusion) {
    int hidden = 0;
    g_autofree char *differences = differences_table(pairing, &hidden), *changes = changes_table(pairing);
    GString *out = g_string_new(pairing->emulated ? SUMMARY_EMULATED "\n\n" : "");
    text_align(out, differences);
    if (hidden)
        g_string_append_printf(out, "  and %d more; --format csv gives them all\n", hidden);
    g_autofree char *suspects = suspects_table(pairing);
    g_string_append(out, *suspects ? "\nThe holders and lines that differ most:\n" : "");
    text_align(out, suspects);
    g_string_append_printf(out, "%s%s", *differences ? "\n" : "", *changes ? "What differs between the runs:\n" : "");
    g_auto(GStrv) rows = g_strsplit(changes, "\n", -1);
    for (int i = 1; *changes && *rows[i]; i++) {
        g_auto(GStrv) cells = g_strsplit(rows[i], "\t", 3);
        g_string_append_printf(out, "  %s: %s -> %s\n", cells[0], cells[1], cells[2]);
    }
    for (guint i = 0; i < pairing->notices->len; i++)
        g_string_append_printf(out, "Note: %s\n", (const char *)pairing->notices->pdata[i]);
    g_string_append_printf(out, "%s%s\n", out->len && !g_str_has_suffix(out->str, "\n\n") ? "\n" : "", conclusion);
    return g_string_free(out, FALSE);
}

char *report_comparison(const Pairing *pairing, Format format) {
    if (format == FORMAT_CSV)
        return records_csv(difference_rows(pairing), COLUMNS);
    g_autofree char *conclusion = conclusion_of(pairing);
    if (format == FORMAT_TEXT)
        return text_of(pairing, conclusion);
    return records_json(json_pack("{ss so sb so so so}", "result", verdict_name(pairing->verdict), "summary",
                                  json_text(conclusion), "emulated", pairing->emulated, "environment",
                                  changed_circumstances(pairing), "differences", difference_rows(pairing), "suspects",
                                  suspect_rows(pairing)));
}

/* One for each metric that differs, from the first rank that does; and for two plain runs, the usual ones too. */
static GPtrArray *charts_of_pairs(const Pairing *pairing) {
    GPtrArray *charts = g_ptr_array_new_with_free_func((GDestroyNotify)chart_free);
    g_autoptr(GHashTable) drawn = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int passing = 0; passing <= 1; passing++) {
        FOR_EACH_PAIR(pairing) {
            const Difference *difference = NULL;
            for (guint i = 0; (difference = difference_at(pair, i)) && charts->len < MAX_CHARTS; i++) {
                const Ruling *ruling = difference->ruling;
                if ((difference->verdict == VERDICT_PASS) != passing ||
                    (passing && (pair->name || !summary_is_worth_a_row(ruling))) ||
                    !g_hash_table_add(drawn, g_strdup_printf("%p %d", (void *)pair, ruling->curve->metric.role)))
                    continue;
                Chart *chart = chart_new(g_strdup_printf(
                    "%s%s%s%s, rank %d: %s", pair->name ? pair->name : "", pair->name ? ": " : "", ruling->curve->name,
                    pairing->emulated && ruling->curve->metric.device >= 0 ? " (emulated)" : "", ruling->curve->rank,
                    verdict_name(difference->verdict)));
                chart->is_alarming = !passing;
                chart_add_line(chart, ruling, "new");
                chart_add_line(chart, difference->counterpart, "base");
                g_ptr_array_add(charts, chart);
            }
        }
    }
    return charts;
}

bool report_write_comparison(const Pairing *pairing, const char *folder, GError **error) {
    int hidden = 0;
    g_autofree char *conclusion = conclusion_of(pairing), *differences = differences_table(pairing, &hidden),
                    *changes = changes_table(pairing), *suspects = suspects_table(pairing);
    g_autoptr(GPtrArray) charts = charts_of_pairs(pairing), notes = g_ptr_array_copy(pairing->notices, NULL, NULL);
    g_autofree char *more = g_strdup_printf("%d more differences are in comparison.csv.", hidden);
    g_ptr_array_set_free_func(notes, NULL);
    if (hidden)
        g_ptr_array_add(notes, more);
    if (pairing->emulated)
        g_ptr_array_add(notes, SUMMARY_EMULATED);

    GString *page = g_string_append(page_begin(verdict_name(pairing->verdict), conclusion), "</header>");
    GString *summary = markdown_begin(verdict_name(pairing->verdict), conclusion, pairing->emulated);
    page_add_notes(page, notes);
    const char *const tables[][2] = {{"Higher than in the baseline", differences},
                                     {"The holders and lines that differ most", suspects},
                                     {"What differs between the runs", changes}};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!*tables[i][1])
            continue;
        page_add_table(g_string_append(g_string_append(g_string_append(page, "<h2>"), tables[i][0]), "</h2>"),
                       tables[i][1], -1);
        markdown_add_table(summary, tables[i][1]);
    }
    page_add_charts(page, charts, false);
    g_autofree char *html = page_end(page), *markdown = g_string_free(summary, FALSE),
                    *csv = report_comparison(pairing, FORMAT_CSV);
    return writer_put(folder, "comparison.csv", csv, error) && writer_put(folder, "summary.md", markdown, error) &&
           writer_put(folder, "report.html", html, error);
}
