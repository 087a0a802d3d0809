#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/markup.h"
#include "report/page.h"
#include "report/regression.h"
#include "report/summary.h"
#include "store/writer.h"

static const char COLUMNS[] = "rank,metric,phase,measure,verdict,base,new,tolerance,per,case";
enum { MAX_ROWS = 24, MAX_FINDINGS = 12, MAX_CHARTS = 12 };

static const Pair *next_pair(const Pairing *pairing, const Pair *pair) {
    guint index = pair ? (guint)(pair - (const Pair *)pairing->pairs->data) + 1 : 0;
    return index < pairing->pairs->len ? &g_array_index(pairing->pairs, Pair, index) : NULL;
}

#define FOR_EACH_PAIR(pairing) for (const Pair *pair = next_pair(pairing, NULL); pair; pair = next_pair(pairing, pair))

static json_t *difference_rows(const Pairing *pairing) {
    json_t *rows = json_array();
    FOR_EACH_PAIR(pairing) {
        const Difference *difference = NULL;
        for (guint i = 0; (difference = difference_at(pair->comparison, i)); i++) {
            const Ruling *ruling = difference->ruling;
            json_array_append_new(
                rows,
                json_pack("{si so so ss ss so so so so so}", "rank", ruling->curve->rank, "metric",
                          json_text(ruling->curve->name), "phase", json_text(difference->phase), "measure",
                          measure_name(difference->figure->measure), "verdict", verdict_name(difference->verdict),
                          "base", json_figure(difference->base), "new", json_figure(difference->value), "tolerance",
                          json_figure(difference->tolerance), "per",
                          json_text(difference->figure->measure == MEASURE_RATE ? axis_name(difference->per) : NULL),
                          "case", json_text(pair->name)));
        }
    }
    return rows;
}

static void add_change(json_t *changed, const char *key, json_t *before, json_t *after) {
    if (!json_equal(json_object_get(before, key), json_object_get(after, key)) && !json_object_get(changed, key))
        json_object_set_new(
            changed, key,
            json_pack("{sO? sO?}", "base", json_object_get(before, key), "new", json_object_get(after, key)));
}

/* From each thing that differs to its two values. Two suites' commands differ in nothing that matters. */
static json_t *changed_circumstances(const Pairing *pairing) {
    json_t *changed = json_object(), *value = NULL;
    FOR_EACH_PAIR(pairing) {
        const Baseline *base = pair->comparison->base, *new = pair->comparison->new;
        g_autoptr(GPtrArray) packages = regression_packages(pair->comparison);
        for (guint i = 0; i < packages->len; i++)
            add_change(changed, packages->pdata[i], base->packages, new->packages);
        g_autoptr(json_t) before = pair->base ? manifest_circumstances(pair->base->manifest) : json_incref(base->facts),
                          after = pair->base ? manifest_circumstances(pair->new->manifest) : json_incref(new->facts),
                          all = json_copy(before);
        json_object_update(all, after);
        const char *key = NULL;
        json_object_foreach(all, key, value) {
            if (json_object_size(before) && json_object_size(after) && !(pair->name && strcmp(key, "command") == 0))
                add_change(changed, key, before, after);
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

#define FOR_EACH_REGRESSION(pairing)                                                                                   \
    FOR_EACH_PAIR(pairing)                                                                                             \
    for (const Regression *regression = regression_at(pair->comparison, 0); regression;                                \
         regression = regression_at(pair->comparison, (guint)(regression - regression_at(pair->comparison, 0)) + 1))

/* The owners that gained. Those of a rate are given with what they piled up in the run. */
static json_t *suspect_rows(const Pairing *pairing) {
    json_t *rows = json_array();
    FOR_EACH_REGRESSION(pairing) {
        const Difference *lead = regression->lead;
        double length = lead->figure->measure == MEASURE_RATE ? lead->ruling->account->end_at[lead->per] : 1;
        for (guint i = 0; i < regression->changes->len; i++) {
            const Change *change = &g_array_index(regression->changes, Change, i);
            if (change_gain(change) > 0)
                json_array_append_new(
                    rows,
                    json_pack("{si so so so so so so}", "rank", lead->figure->rank, "metric",
                              json_text(lead->ruling->curve->name), "holder", json_text(change->owner.holder), "line",
                              json_text(change->owner.site), "base", json_figure(round(change->base * length)), "new",
                              json_figure(round(change->value * length)), "case", json_text(pair->name)));
        }
    }
    return rows;
}

static json_t *finding_rows(const Pairing *pairing) {
    json_t *rows = json_array();
    FOR_EACH_REGRESSION(pairing) {
        json_t *row = records_finding(regression_row(regression, pair->comparison, pair->new));
        json_object_set_new(row, "source", json_text(pair->name));
        json_array_append_new(rows, row);
    }
    return rows;
}

/* An array of Paragraph, for the first few. */
static GArray *paragraphs_of(const Pairing *pairing, GPtrArray *notes) {
    GArray *paragraphs = g_array_new(FALSE, FALSE, sizeof(Paragraph));
    g_array_set_clear_func(paragraphs, (GDestroyNotify)paragraph_clear);
    int count = 0;
    FOR_EACH_REGRESSION(pairing) {
        if (++count > MAX_FINDINGS)
            continue;
        Paragraph paragraph = regression_paragraph(regression, pair->comparison, pair->new, count);
        g_autofree char *headline = paragraph.headline;
        paragraph.headline = pair->name ? g_strconcat(pair->name, ": ", headline, NULL) : g_strdup(headline);
        g_array_append_val(paragraphs, paragraph);
    }
    for (guint i = 0; i < pairing->notices->len; i++)
        text_note(notes, "Note: %s", (const char *)pairing->notices->pdata[i]);
    if (count > MAX_FINDINGS)
        text_note(notes, "And %d more regressions; --format json gives them all.", count - MAX_FINDINGS);
    return paragraphs;
}

static char *conclusion_of(const Pairing *pairing) {
    FOR_EACH_PAIR(pairing) {
        const Regression *first = regression_at(pair->comparison, 0);
        g_autofree char *sentence = first ? regression_sentence(first) : NULL;
        if (sentence)
            return pair->name ? g_strconcat(pair->name, ", ", sentence, NULL) : g_steal_pointer(&sentence);
    }
    FOR_EACH_PAIR(pairing) {
        const Results *troubled = pair->new->troubles->len || !pair->base ? pair->new : pair->base;
        if (troubled->troubles->len && pair->comparison->verdict == VERDICT_INCONCLUSIVE)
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
        for (guint i = 0; (difference = difference_at(pair->comparison, i)); i++) {
            const Ruling *ruling = difference->ruling;
            bool is_rate = difference->figure->measure == MEASURE_RATE;
            if (difference->verdict == VERDICT_PASS || ++rows > MAX_ROWS)
                continue;
            if (rows == 1)
                g_string_append_printf(lines, "%srank\tmetric\tphase\tmeasure\tverdict\tbase\tnew\tnoise\n",
                                       pair->name ? "case\t" : "");
            g_string_append_printf(
                lines, "%s%s%d\t%s\t%s\t%s%s%s\t%s\t%s\t%s\t%s\n", pair->name ? pair->name : "", pair->name ? "\t" : "",
                ruling->curve->rank, ruling->curve->name, difference->phase ? difference->phase : "",
                measure_name(difference->figure->measure), is_rate ? " per " : "",
                is_rate ? axis_name(difference->per) : "", verdict_name(difference->verdict),
                wording_amount(ruling, difference->base).text, wording_amount(ruling, difference->value).text,
                wording_amount(ruling, difference->tolerance).text);
        }
    }
    *hidden = MAX(rows - MAX_ROWS, 0);
    return g_string_free(lines, FALSE);
}

static char *text_of(const Pairing *pairing, const char *conclusion) {
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) paragraphs = paragraphs_of(pairing, notes);
    g_autofree char *changes = changes_table(pairing);
    GString *out = g_string_new(pairing->emulated ? SUMMARY_EMULATED "\n\n" : "");
    for (guint i = 0; i < paragraphs->len; i++) {
        text_add_paragraph(out, &g_array_index(paragraphs, Paragraph, i), STYLE_PLAIN);
        g_string_append_c(out, '\n');
    }
    g_string_append(out, *changes ? "What differs between the runs:\n" : "");
    g_auto(GStrv) rows = g_strsplit(changes, "\n", -1);
    for (int i = 1; *changes && *rows[i]; i++) {
        g_auto(GStrv) cells = g_strsplit(rows[i], "\t", 3);
        g_string_append_printf(out, "  %s: %s -> %s\n", cells[0], cells[1], cells[2]);
    }
    for (guint i = 0; i < notes->len; i++)
        g_string_append_printf(out, "%s\n", (const char *)notes->pdata[i]);
    g_string_append_printf(out, "%s%s\n", out->len && !g_str_has_suffix(out->str, "\n\n") ? "\n" : "", conclusion);
    return g_string_free(out, FALSE);
}

char *report_comparison(const Pairing *pairing, Format format) {
    if (format == FORMAT_CSV)
        return records_csv(difference_rows(pairing), COLUMNS);
    g_autofree char *conclusion = conclusion_of(pairing);
    if (format == FORMAT_TEXT)
        return text_of(pairing, conclusion);
    return records_json(json_pack("{ss so sb so so so so}", "result", verdict_name(pairing->verdict), "summary",
                                  json_text(conclusion), "emulated", pairing->emulated, "environment",
                                  changed_circumstances(pairing), "differences", difference_rows(pairing), "suspects",
                                  suspect_rows(pairing), "findings", finding_rows(pairing)));
}

/* One for each metric that differs, from the first rank that does; and for two plain runs, the usual ones too. */
static GPtrArray *charts_of_pairs(const Pairing *pairing) {
    GPtrArray *charts = g_ptr_array_new_with_free_func((GDestroyNotify)chart_free);
    g_autoptr(GHashTable) drawn = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int passing = 0; passing <= 1; passing++) {
        FOR_EACH_PAIR(pairing) {
            const Difference *difference = NULL;
            for (guint i = 0; (difference = difference_at(pair->comparison, i)) && charts->len < MAX_CHARTS; i++) {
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
                if (difference->counterpart && difference->counterpart->ruling)
                    chart_add_line(chart, difference->counterpart->ruling, "base");
                g_ptr_array_add(charts, chart);
            }
        }
    }
    return charts;
}

/* A bar for each owner, to the right for a gain. */
static void add_bars(GString *page, const Regression *regression) {
    const Change *changes = (const Change *)regression->changes->data;
    double most = fabs(regression->rest);
    for (guint i = 0; i < regression->changes->len; i++)
        most = fmax(most, fabs(change_gain(&changes[i])));
    if (!regression_line(regression))
        return;
    g_string_append(page, "<table class=\"bars\"><tr><th>owner</th><th>base</th><th>new</th><th>difference</th></tr>");
    for (guint i = 0; i <= regression->changes->len; i++) {
        const Change *change = i < regression->changes->len ? &changes[i] : NULL;
        double gain = change ? change_gain(change) : regression->rest, width = 50 * fabs(gain) / most;
        if (change && change->owner.holder)
            continue;
        markup_add(page,
                   "<tr><td>%s</td><td>%s</td><td>%s</td><td><div class=\"%s\" "
                   "style=\"margin-left:%.0f%%;width:%.0f%%\"></div></td></tr>",
                   change ? wording_place(change->owner.site) : "the rest",
                   change ? wording_amount(regression->lead->ruling, change->base).text : "",
                   change ? wording_amount(regression->lead->ruling, change->value).text : "",
                   gain < 0 ? "loss" : "gain", gain < 0 ? 50 - width : 50, width);
    }
    g_string_append(page, "</table>\n");
}

bool report_write_comparison(const Pairing *pairing, const char *folder, GError **error) {
    int hidden = 0;
    g_autofree char *conclusion = conclusion_of(pairing), *differences = differences_table(pairing, &hidden),
                    *changes = changes_table(pairing);
    g_autoptr(GPtrArray) charts = charts_of_pairs(pairing), notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) paragraphs = paragraphs_of(pairing, notes);
    if (pairing->emulated)
        text_note(notes, SUMMARY_EMULATED);
    GString *page = g_string_append(page_begin(verdict_name(pairing->verdict), conclusion), "</header>");
    GString *summary = markdown_begin(verdict_name(pairing->verdict), conclusion, pairing->emulated);
    guint shown = 0;
    FOR_EACH_REGRESSION(pairing) {
        if (shown == paragraphs->len)
            break;
        html_add_paragraph(page, &g_array_index(paragraphs, Paragraph, shown));
        add_bars(page, regression);
        markdown_add_paragraph(summary, &g_array_index(paragraphs, Paragraph, shown++));
    }
    page_add_notes(page, notes);
    page_add_charts(page, charts, false);
    if (*changes)
        page_add_table(g_string_append(page, "<h2>What differs between the runs</h2>"), changes, -1);
    if (*differences)
        page_add_table(g_string_append(page, "<h2>All that is higher than in the baseline</h2>"), differences, -1);
    if (hidden)
        markup_add(page, "<p class=\"note\">And %d more, in comparison.csv.</p>", hidden);
    markdown_add_table(summary, changes);
    for (guint i = 0; i < pairing->notices->len; i++) {
        markdown_add_text(g_string_append(summary, "- "), pairing->notices->pdata[i]);
        g_string_append_c(summary, '\n');
    }
    g_autofree char *html = page_end(page), *markdown = g_string_free(summary, FALSE),
                    *csv = report_comparison(pairing, FORMAT_CSV),
                    *findings = records_findings_csv(finding_rows(pairing));
    return writer_put(folder, "comparison.csv", csv, error) && writer_put(folder, "findings.csv", findings, error) &&
           writer_put(folder, "summary.md", markdown, error) && writer_put(folder, "report.html", html, error);
}
