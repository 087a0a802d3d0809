/* junit.xml: a case for each metric of the ranks that agree, and one for the run as a whole. A finding fails the case
 * of its own metric, and those of its effects are skipped, so that one cause is one failure. */
#include <math.h>

#include "report/advice.h"
#include "report/markup.h"
#include "report/regression.h"
#include "report/report.h"
#include "report/summary.h"

typedef struct {
    GString *xml;
    int tests, failures, skipped;
} Cases;

static void begin_case(Cases *cases, const Results *results, const Fold *fold, int cause) {
    const Ruling *ruling = fold->typical;
    g_autofree char *further = cause > 1 ? g_strdup_printf(", cause %d", cause) : g_strdup("");
    markup_add(cases->xml, "    <testcase classname=\"%s\" name=\"%s%s, rank %s%s\" time=\"0\">",
               ruling->curve->source ? ruling->curve->source : "memcurve", fold->metric,
               results->emulated && ruling->curve->metric.device >= 0 ? " (emulated)" : "", fold->ranks, further);
    cases->tests++;
}

static void add_failure(Cases *cases, const Finding *finding) {
    g_autofree char *sentence = sentence_of_finding(finding), *text = report_finding_text(finding);
    markup_add(cases->xml, "<failure type=\"limit\" message=\"%s\">%s</failure>", sentence, text);
    cases->failures++;
}

static const Finding *finding_with(const Results *results, const Ruling *ruling) {
    for (guint i = 0; i < results->findings->len; i++)
        if (g_ptr_array_find(((Finding *)results->findings->pdata[i])->rulings, ruling, NULL))
            return results->findings->pdata[i];
    return NULL;
}

/* Whoever has set a limit on a metric looks for that metric's case. */
static bool is_only_an_effect(const Ruling *ruling, const Finding *finding) {
    return ruling->curve->metric.role != finding->lead.ruling->curve->metric.role &&
           isnan(ruling->limits[LIMIT_GROWTH]) && !ruling->exceeded[LIMIT_PEAK] && !ruling->exceeded[LIMIT_SKEW];
}

/* For a fold that leads no failing finding. */
static void add_outcome(Cases *cases, const Results *results, const Fold *fold) {
    const Ruling *ruling = fold->typical;
    const Finding *finding = ruling->verdict == VERDICT_FAIL ? finding_with(results, ruling) : NULL;
    g_autofree char *sentence = sentence_of_fold(fold, results->emulated);
    if (finding && is_only_an_effect(ruling, finding)) {
        markup_add(cases->xml, "<skipped message=\"%s; this is an effect of the failure of %s\"/>", sentence,
                   finding->metric);
        cases->skipped++;
    } else if (finding) {
        g_autofree char *advice = advice_for(finding);
        markup_add(cases->xml, "<failure type=\"limit\" message=\"%s\">%s</failure>", sentence, advice ? advice : "");
        cases->failures++;
    } else if (ruling->verdict != VERDICT_PASS) {
        markup_add(cases->xml, "<system-out>%s: %s</system-out>", verdict_name(ruling->verdict), sentence);
    }
}

static void add_fold(Cases *cases, const Results *results, const Fold *fold) {
    int causes = 0;
    for (guint i = 0; i < results->findings->len; i++) {
        const Finding *finding = results->findings->pdata[i];
        if (finding->verdict != VERDICT_FAIL || !fold_has(fold, finding->lead.ruling))
            continue;
        begin_case(cases, results, fold, ++causes);
        add_failure(cases, finding);
        g_string_append(cases->xml, "</testcase>\n");
    }
    if (causes)
        return;
    begin_case(cases, results, fold, 1);
    add_outcome(cases, results, fold);
    g_string_append(cases->xml, "</testcase>\n");
}

static void add_baseline(Cases *cases, const Results *results) {
    const Regression *regression = NULL;
    for (guint i = 0; (regression = regression_at(results->comparison, i)) || i == 0; i++) {
        g_autofree char *further = i ? g_strdup_printf(", cause %u", i + 1) : g_strdup("");
        markup_add(cases->xml, "    <testcase classname=\"memcurve\" name=\"the baseline%s\" time=\"0\">", further);
        cases->tests++;
        if (regression) {
            g_auto(Paragraph) paragraph = regression_paragraph(regression, results->comparison, results, 0);
            g_autoptr(GString) text = g_string_new(NULL);
            text_add_paragraph(text, &paragraph, STYLE_PLAIN);
            markup_add(cases->xml, "<failure type=\"regression\" message=\"%s\">%s</failure>", paragraph.headline,
                       text->str);
            cases->failures++;
        }
        g_string_append(cases->xml, "</testcase>\n");
    }
}

char *report_junit(const Results *results) {
    g_autoptr(GPtrArray) folds = wording_fold(results);
    g_autoptr(GString) xml = g_string_new(NULL);
    Cases cases = {.xml = xml};
    for (guint i = 0; i < folds->len; i++)
        add_fold(&cases, results, folds->pdata[i]);
    if (results->comparison)
        add_baseline(&cases, results);
    g_autofree char *conclusion = summary_conclusion(results);
    bool skipped = results->status == EXIT_UNAVAILABLE, erred = !skipped && results->status > EXIT_EXCEEDED;
    markup_add(xml, "    <testcase classname=\"memcurve\" name=\"the run can be judged\" time=\"0\">");
    if (skipped || erred)
        markup_add(xml, "<%s message=\"%s\"/>", skipped ? "skipped" : "error", conclusion);
    return g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"memcurve\" time=\"0\">\n  <testsuite "
        "name=\"memcurve\" tests=\"%d\" "
        "failures=\"%d\" errors=\"%d\" skipped=\"%d\" time=\"0\">\n%s</testcase>\n  </testsuite>\n</testsuites>\n",
        cases.tests + 1, cases.failures, erred, cases.skipped + skipped, xml->str);
}
