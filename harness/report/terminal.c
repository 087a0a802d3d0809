/* The report for a terminal: the findings, a short table if they settle nothing, and a last sentence. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/report.h"
#include "report/summary.h"

enum { MAX_COLUMNS = 12, SPARK_WIDTH = 12 };

void text_align(GString *out, const char *lines) {
    g_auto(GStrv) rows = g_strsplit(lines, "\n", -1);
    long widths[MAX_COLUMNS] = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (char **row = rows; *row && **row; row++) {
            g_auto(GStrv) cells = g_strsplit(*row, "\t", MAX_COLUMNS);
            for (int i = 0; cells[i]; i++) {
                long width = g_utf8_strlen(cells[i], -1);
                widths[i] = MAX(widths[i], width);
                if (pass)
                    g_string_append_printf(out, "  %s%*s", cells[i], (int)(widths[i] - width), "");
            }
            while (pass && out->str[out->len - 1] == ' ')
                g_string_truncate(out, out->len - 1);
            g_string_append(out, pass ? "\n" : "");
        }
    }
}

static const char *colour_of(Verdict verdict) {
    return verdict == VERDICT_FAIL ? "\033[1;31m" : verdict == VERDICT_PASS ? "\033[34m" : "\033[33m";
}

/* After start-up, and at least as high as the metric's floor, so that jitter stays flat. */
static void add_sparkline(GString *out, const Ruling *ruling) {
    int first = ruling->account->sketch.count / 10, count = ruling->account->sketch.count - first;
    double levels[SPARK_WIDTH] = {0}, low = INFINITY, high = -INFINITY;
    for (int i = 0; i < SPARK_WIDTH && count >= SPARK_WIDTH; i++) {
        for (int j = i * count / SPARK_WIDTH; j < (i + 1) * count / SPARK_WIDTH; j++)
            levels[i] = fmax(levels[i], ruling->account->sketch.points[first + j].mean);
        low = fmin(low, levels[i]);
        high = fmax(high, levels[i]);
    }
    double range = fmax(high - low, ruling->growing ? 1 : metric_traits(ruling->curve->metric.role)->floor);
    for (int i = 0; i < SPARK_WIDTH; i++)
        g_string_append_unichar(out, count >= SPARK_WIDTH && isfinite(range)
                                         ? 0x2581 + (gunichar)lround(7 * (levels[i] - low) / range)
                                         : ' ');
}

static void add_table(GString *out, const Summary *summary, Style style) {
    g_autoptr(GString) aligned = g_string_new(NULL);
    text_align(aligned, summary->table->str);
    g_auto(GStrv) rows = g_strsplit(aligned->str, "\n", -1);
    for (guint i = 0; rows[0] && *rows[i]; i++) {
        const Ruling *ruling = i ? ((const Fold *)summary->shown->pdata[i - 1])->typical : NULL;
        bool is_coloured = style != STYLE_PLAIN && ruling;
        g_string_append(out, is_coloured ? colour_of(ruling->verdict) : "");
        if (style == STYLE_GRAPHIC && ruling)
            add_sparkline(g_string_append(out, "  "), ruling);
        else if (style == STYLE_GRAPHIC)
            g_string_append_printf(out, "  %-*s", SPARK_WIDTH, "curve");
        g_string_append_printf(out, "%s%s%s\n", is_coloured && ruling->verdict == VERDICT_PASS ? "\033[0m" : "",
                               rows[i], is_coloured ? "\033[0m" : "");
    }
    if (summary->hidden_rows)
        g_string_append_printf(out, "  and %d more; --format csv gives them all\n", summary->hidden_rows);
}

void text_add_paragraph(GString *out, const Paragraph *paragraph, Style style) {
    bool is_coloured = style != STYLE_PLAIN;
    if (paragraph->label)
        g_string_append_printf(out, "%s%s%s ", is_coloured ? colour_of(paragraph->verdict) : "", paragraph->label,
                               is_coloured ? "\033[0m" : "");
    g_string_append_printf(out, "%s\n", paragraph->headline);
    long widths[2] = {0}; /* of the rows of evidence, and of those of sizes */
    for (const Clue *clue = paragraph->clues; clue < paragraph->clues + paragraph->clue_count; clue++)
        widths[clue->is_size] = MAX(widths[clue->is_size], clue->code ? g_utf8_strlen(clue->text, -1) : 0);
    for (const Clue *clue = paragraph->clues; clue < paragraph->clues + paragraph->clue_count; clue++) {
        g_string_append_printf(out, clue->is_size ? "     %8s  %s" : "     %-10s %s", clue->label, clue->text);
        if (clue->code)
            g_string_append_printf(out, "%*s  %s", (int)(widths[clue->is_size] - g_utf8_strlen(clue->text, -1)), "",
                                   clue->code);
        g_string_append_printf(out, "%s%s%s\n", clue->remark ? "  (" : "", clue->remark ? clue->remark : "",
                               clue->remark ? ")" : "");
    }
    const Ruling *lead = paragraph->finding ? paragraph->finding->lead.ruling : NULL;
    if (style == STYLE_GRAPHIC && lead && lead->verdict == VERDICT_FAIL &&
        lead->account->sketch.count >= 2 * SPARK_WIDTH) {
        g_string_append_printf(out, "     %-10s ", "curve");
        add_sparkline(out, lead);
        g_string_append_printf(out, "  %s, up to %s\n", shape_name(ruling_trend(lead)->shape),
                               wording_amount(lead, lead->curve->peak).text);
    }
    const char *const after[] = {paragraph->advice, paragraph->effects};
    for (size_t i = 0; i < G_N_ELEMENTS(after); i++)
        if (after[i])
            g_string_append_printf(out, "   %s\n", after[i]);
}

char *report_finding_text(const Finding *finding) {
    g_auto(Paragraph) paragraph = paragraph_of(finding, 0, NULL);
    GString *out = g_string_new(NULL);
    text_add_paragraph(out, &paragraph, STYLE_PLAIN);
    return g_string_free(out, FALSE);
}

static void end_paragraph(GString *out) {
    g_string_append(out, g_str_has_suffix(out->str, "\n\n") ? "" : "\n");
}

char *report_text(const Results *results, const char *folder, Style style) {
    g_auto(Summary) summary = summary_of(results);
    g_autofree char *place = folder ? text_printable(folder) : NULL;
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "memcurve: %s%s%s\n%s\n", summary.status, place ? "; results in " : "",
                           place ? place : "", results->emulated ? SUMMARY_EMULATED "\n" : "");
    for (guint i = 0; i < summary.paragraphs->len; i++) {
        text_add_paragraph(out, &g_array_index(summary.paragraphs, Paragraph, i), style);
        end_paragraph(out);
    }
    if (summary.hidden_findings)
        g_string_append_printf(out, "And %d more findings; --format json gives them all.\n\n", summary.hidden_findings);
    /* Of a log, the table also shows how its columns were understood. */
    bool is_settled = results->status == EXIT_EXCEEDED || results->status == EXIT_PASS || results->has_died;
    if (!is_settled || !results->manifest)
        add_table(out, &summary, style);
    end_paragraph(out);
    for (guint i = 0; i < summary.notes->len; i++)
        g_string_append_printf(out, "%s\n", (const char *)summary.notes->pdata[i]);
    end_paragraph(out);
    g_string_append_printf(out, style == STYLE_PLAIN ? "%s\n" : "\033[1m%s\033[0m\n", summary.conclusion);
    return g_string_free(out, FALSE);
}
