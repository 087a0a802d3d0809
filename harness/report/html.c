/* A run's report.html. */
#include <math.h>

#include "report/flame.h"
#include "report/markup.h"
#include "report/page.h"
#include "report/report.h"
#include "report/summary.h"

enum { MAX_SITES = 20, MAX_FRAMES = 60 };

static void add_stack(GString *out, const Stack *stack) {
    g_string_append(out, "<pre>");
    for (size_t frame = 0; frame < MIN(stack->count, MAX_FRAMES); frame++) {
        g_autofree char *text = frame_text(&stack->frames[frame].frame);
        markup_add(out, "%s\n", text);
    }
    g_string_append(out, "</pre>");
}

static void add_clue(GString *out, const Clue *clue) {
    markup_add(out, "<dt>%s</dt><dd>", clue->label);
    g_string_append(out, clue->stack ? "<details><summary>" : "");
    markup_add(out, "%s", clue->text);
    if (clue->code)
        markup_add(out, " <code>%s</code>", clue->code);
    if (clue->remark)
        markup_add(out, " <span class=\"note\">%s</span>", clue->remark);
    if (clue->stack)
        add_stack(g_string_append(out, "</summary>"), clue->stack);
    g_string_append(out, clue->stack ? "</details></dd>" : "</dd>");
}

void html_add_paragraph(GString *out, const Paragraph *paragraph) {
    markup_add(out, "<section class=\"finding %s\"><p><strong>%s</strong> <span>%s</span></p><dl>",
               verdict_name(paragraph->verdict), paragraph->label, paragraph->headline);
    for (int i = 0; i < paragraph->clue_count; i++)
        add_clue(out, &paragraph->clues[i]);
    g_string_append(out, "</dl>");
    if (paragraph->advice)
        markup_add(out, "<p class=\"advice\">%s</p>", paragraph->advice);
    if (paragraph->effects)
        markup_add(out, "<p class=\"note\">%s</p>", paragraph->effects);
    g_string_append(out, "</section>\n");
}

/* Ranks run the same code, so each line stands once, at its fastest. */
static void add_sites(GString *out, const Results *results) {
    g_autoptr(GArray) sites = report_sites(results);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) rows = g_string_new(NULL);
    for (guint i = 0; i < sites->len && g_hash_table_size(seen) < MAX_SITES; i++) {
        const Origin *site = g_array_index(sites, SiteRow, i).line;
        const Ruling *ruling = g_array_index(sites, SiteRow, i).ruling;
        if (!(ruling->growing || site->excuse) ||
            !g_hash_table_add(seen, g_strdup_printf("%d %s", ruling->curve->metric.role, site->site)))
            continue;
        g_autofree char *share = site->excuse ? g_strdup("excused") : g_strdup_printf("%.0f%%", 100 * site->share);
        markup_add(rows,
                   "<tr><td>%s</td><td>%d</td><td>%s/%s</td><td>%s</td><td><details><summary><code>%s</code>%s%s</"
                   "summary>",
                   ruling->curve->name, ruling->curve->rank,
                   wording_amount(ruling, site->rate * ruling->account->pace[ruling->per]).text, axis_name(ruling->per),
                   share, site->site, site->library ? " inside " : "", site->library ? site->library : "");
        add_stack(rows, site->stack);
        g_string_append(rows, "</details></td></tr>\n");
    }
    if (rows->len)
        g_string_append_printf(out,
                               "<h2>Growing call sites</h2><div class=\"scroll\"><table "
                               "class=\"sites\"><tr><th>metric</th><th>rank</th><th>growth</th><th>share</th><th>site, "
                               "which opens to its stack</th></tr>%s</table></div>\n",
                               rows->str);
}

char *report_html(const Results *results, GPtrArray *charts) {
    g_auto(Summary) summary = summary_of(results);
    GString *out = page_begin(summary.status, summary.conclusion);
    g_string_append(out, results->emulated ? "</header><p class=\"note\">" SUMMARY_EMULATED "</p>\n" : "</header>\n");
    for (guint i = 0; i < summary.paragraphs->len; i++)
        html_add_paragraph(out, &g_array_index(summary.paragraphs, Paragraph, i));
    if (summary.hidden_findings)
        markup_add(out, "<p class=\"note\">And %d more findings, in findings.csv.</p>", summary.hidden_findings);
    page_add_notes(out, summary.notes);
    const Finding *first = results->findings->len ? results->findings->pdata[0] : NULL;
    bool leads_with_peak = first && part_is_about_level(&first->lead);
    if (leads_with_peak)
        flame_add_section(out, results);
    if (summary.table->len) {
        g_string_append(out, "<h2>Verdicts</h2>");
        page_add_table(out, summary.table->str, -1);
    }
    if (summary.hidden_rows)
        markup_add(out, "<p class=\"note\">And %d more, in verdict.csv.</p>", summary.hidden_rows);
    page_add_charts(out, charts, false);
    page_add_charts(out, charts, true);
    if (!leads_with_peak)
        flame_add_section(out, results);
    add_sites(out, results);
    g_autoptr(json_t) circumstances = manifest_circumstances(results->manifest);
    page_add_facts(out, "The run", circumstances);
    return page_end(out);
}
