#include "report/summary.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/peak_wording.h"
#include "report/regression.h"

enum { MAX_ROWS = 24, MAX_RANKS_TEXT = 26, MAX_NOTES = 24, MAX_FINDINGS = 8 };

bool summary_is_worth_a_row(const Ruling *ruling) {
    Role role = ruling->curve->metric.role;
    return ruling->verdict != VERDICT_PASS || (ruling->curve->ledger->is_log && role != ROLE_FREE) ||
           !isnan(ruling->limits[LIMIT_GROWTH]) || role == ROLE_HEAP || role == ROLE_RESIDENT ||
           role == ROLE_ALLOCATED || role == ROLE_POOL || role == ROLE_USED || role == ROLE_UNATTRIBUTED ||
           role == ROLE_COUNTER;
}

/* A job that died has passed nothing, so only what is wrong with it has a row. */
static void add_table(Summary *summary, bool has_died) {
    GPtrArray *folds = summary->folds;
    bool several_sources = false;
    for (guint i = 1; i < folds->len; i++)
        several_sources |=
            ((Fold *)folds->pdata[i])->typical->curve->source != ((Fold *)folds->pdata[0])->typical->curve->source;
    /* The steps of a job's only program, or its work if it has none, go without saying. */
    bool names_stretches = false;
    for (guint i = 0; i < folds->len; i++) {
        const Ruling *ruling = ((const Fold *)folds->pdata[i])->typical;
        names_stretches |= summary_is_worth_a_row(ruling) &&
                           (ruling->account->stretch.program || (ruling->account->stretch.kind != STRETCH_STEPS &&
                                                                 ruling->account->stretch.kind != STRETCH_WORK));
    }
    GString *lines =
        g_string_append(summary->table, "ranks\tmetric\tverdict\tshape\tgrowth\t95% interval\tpeak\tphase");
    g_string_append(lines, names_stretches ? "\tstretch" : "");
    g_string_append(lines, several_sources ? "\tsource\n" : "\n");
    int rows = 0;
    for (guint i = 0; i < folds->len; i++) {
        const Fold *fold = folds->pdata[i];
        const Ruling *ruling = fold->typical;
        if (!summary_is_worth_a_row(ruling) || (has_died && ruling->verdict == VERDICT_PASS) || ++rows > MAX_ROWS)
            continue;
        const char *comma =
            strlen(fold->ranks) > MAX_RANKS_TEXT ? g_strrstr_len(fold->ranks, MAX_RANKS_TEXT - 3, ",") : NULL;
        int shown = (int)(comma ? (size_t)(comma - fold->ranks) : strlen(fold->ranks));
        g_ptr_array_add(summary->shown, (Fold *)fold);
        g_string_append_printf(lines, "%.*s%s\t%s\t%s\t%s\t", shown, fold->ranks, fold->ranks[shown] ? ",..." : "",
                               fold->metric, verdict_name(ruling->verdict), shape_name(ruling_trend(ruling)->shape));
        if (ruling_trend(ruling)->shape == SHAPE_TOO_SHORT)
            g_string_append(lines, "-\t-");
        else if (ruling->verdict == VERDICT_PASS && !ruling->growing)
            g_string_append_printf(lines, "none\tup to %s/%s", wording_amount(ruling, MAX(ruling->rate_high, 0)).text,
                                   axis_name(ruling->per));
        else
            g_string_append_printf(lines, "%s/%s\t%s to %s", wording_amount(ruling, ruling->rate).text,
                                   axis_name(ruling->per), wording_amount(ruling, ruling->rate_low).text,
                                   wording_amount(ruling, ruling->rate_high).text);
        g_string_append_printf(lines, "\t%s\t%s%s%s%s%s\n", wording_amount(ruling, fold->peak).text,
                               ruling_phase(ruling) ? ruling_phase(ruling) : "", names_stretches ? "\t" : "",
                               names_stretches && ruling->account->stretch.name ? ruling->account->stretch.name : "",
                               several_sources ? "\t" : "",
                               several_sources && ruling->curve->source ? ruling->curve->source : "");
    }
    summary->hidden_rows = MAX(rows - MAX_ROWS, 0);
    g_string_truncate(lines, rows ? lines->len : 0);
}

char *summary_conclusion(const Results *results) {
    Finding *const *findings = (Finding *const *)results->findings->pdata;
    Verdict verdict = results->findings->len ? findings[0]->verdict : VERDICT_PASS;
    if (results->troubles->len && results->status != EXIT_EXCEEDED)
        return g_strdup(results->troubles->pdata[0]);
    if (verdict != VERDICT_FAIL && regression_at(results->comparison, 0))
        return regression_sentence(regression_at(results->comparison, 0));
    if (!results->rulings->len)
        return g_strdup("the job was too brief to be measured; run it for at least 2 s, or 20 steps");
    if (results->status == EXIT_INCONCLUSIVE && verdict != VERDICT_INCONCLUSIVE)
        return g_strdup("a limit names a metric that was not measured");
    if (verdict >= VERDICT_INCONCLUSIVE)
        return sentence_of_finding(findings[0]);
    g_autofree char *growth = NULL;
    for (guint i = 0; i < results->findings->len && !growth; i++) {
        const Finding *finding = results->findings->pdata[i];
        growth = finding->lead.ruling->growing ? sentence_of_finding(finding) : NULL;
    }
    g_autoptr(GPtrArray) folds = wording_fold(results);
    for (guint i = 0; i < folds->len && !growth; i++) {
        const Fold *fold = folds->pdata[i];
        if (fold->typical->growing && !isnan(fold->typical->limits[LIMIT_GROWTH]))
            growth = sentence_of_fold(fold, results->emulated);
    }
    return growth
               ? g_strconcat("no limit is exceeded; ", growth, NULL)
               : g_strdup(
                     results->comparison
                         ? "no memory keeps growing, no limit is exceeded, and nothing is higher than in the baseline"
                         : "no memory keeps growing, and no limit is exceeded");
}

static void add_notes(Summary *summary, const Results *results) {
    GPtrArray *notices = results->notices;
    const Finding *first = results->findings->len ? results->findings->pdata[0] : NULL;
    char *peak = results->status == EXIT_PASS || (results->has_died && !(first && first->fate))
                     ? peak_wording_line(results)
                     : NULL;
    if (peak)
        g_ptr_array_add(summary->notes, peak);
    for (guint i = 0; i < MIN(notices->len, MAX_NOTES); i++)
        text_note(summary->notes, "Note: %s", (const char *)notices->pdata[i]);
    if (notices->len > MAX_NOTES)
        text_note(summary->notes, "And %u more notes; --format json gives them all.", notices->len - MAX_NOTES);
    for (guint i = 0; i < MIN(results->troubles->len, MAX_NOTES); i++)
        if (strcmp(results->troubles->pdata[i], summary->conclusion) != 0)
            text_note(summary->notes, "Also: %s", (const char *)results->troubles->pdata[i]);
}

Summary summary_of(const Results *results) {
    bool warns = results->status == EXIT_PASS && results->verdict == VERDICT_WARN;
    Summary summary = {.folds = wording_fold(results),
                       .status = g_strconcat(wording_status(results->status), warns ? ", with warnings" : "", NULL),
                       .table = g_string_new(NULL),
                       .shown = g_ptr_array_new(),
                       .paragraphs = g_array_new(FALSE, FALSE, sizeof(Paragraph)),
                       .notes = g_ptr_array_new_with_free_func(g_free)};
    summary.conclusion = summary_conclusion(results);
    g_array_set_clear_func(summary.paragraphs, (GDestroyNotify)paragraph_clear);
    /* Of a job that was too brief, the last line says all that there is to say. */
    bool is_blank = results->status == EXIT_UNAVAILABLE ||
                    (results->findings->len == 1 && finding_is_whole_job(results->findings->pdata[0]));
    guint findings = is_blank ? 0 : results->findings->len;
    if (!is_blank)
        add_table(&summary, results->has_died);
    for (guint i = 0; i < MIN(findings, MAX_FINDINGS); i++) {
        Paragraph paragraph =
            paragraph_of(results->findings->pdata[i], (int)i + 1, i ? results->findings->pdata[i - 1] : NULL);
        g_array_append_val(summary.paragraphs, paragraph);
    }
    summary.hidden_findings = (int)(findings - summary.paragraphs->len);
    const Regression *regression = NULL;
    for (guint i = 0, at = MIN(results_failing_findings(results), summary.paragraphs->len);
         (regression = regression_at(results->comparison, i)); i++, at++) {
        summary.hidden_findings += at >= MAX_FINDINGS;
        if (at < MAX_FINDINGS)
            g_array_insert_vals(
                summary.paragraphs, at,
                (Paragraph[]){regression_paragraph(regression, results->comparison, results, (int)at + 1)}, 1);
    }
    add_notes(&summary, results);
    return summary;
}

void summary_clear(Summary *summary) {
    g_array_unref(summary->paragraphs);
    g_ptr_array_unref(summary->folds);
    g_ptr_array_unref(summary->shown);
    g_ptr_array_unref(summary->notes);
    g_string_free(summary->table, TRUE);
    g_free(summary->status);
    g_free(summary->conclusion);
}
