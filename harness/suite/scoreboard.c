/* A suite's scoreboard, as a table, as CSV and as a page, and its plots. */
#include <math.h>
#include <string.h>

#include "report/page.h"
#include "report/summary.h"
#include "store/writer.h"
#include "suite/score.h"

static const char COLUMNS[] = "case,scenario,variant,twist,ranks,backend,emulated,score,expected,verdict,metric,"
                              "expected_rate,rate,per,expected_phase,phase,site,steps_needed,seconds,why,"
                              "expected_peak_bytes,peak_bytes,expected_role,role";

static const SuiteCase *case_at(GArray *cases, guint index) {
    return &g_array_index(cases, SuiteCase, index);
}

static json_t *rows_of(GArray *cases) {
    json_t *rows = json_array();
    for (guint i = 0; i < cases->len; i++)
        json_array_append_new(rows, score_row(case_at(cases, i)));
    return rows;
}

typedef struct {
    const char *status;
    char sentence[96];
    bool emulated;
} Tally;

static Tally tally_of(GArray *cases) {
    int counts[SCORE_SKIPPED + 1] = {0};
    Tally tally = {0};
    for (guint i = 0; i < cases->len; i++) {
        counts[score_case(case_at(cases, i), NULL)]++;
        tally.emulated |= case_at(cases, i)->results && case_at(cases, i)->results->emulated;
    }
    tally.status = counts[SCORE_WRONG] ? "fail" : counts[SCORE_RIGHT] ? "pass" : "skipped";
    snprintf(tally.sentence, sizeof tally.sentence,
             "%d of %u cases are as predicted; %d are not, and %d could not run here", counts[SCORE_RIGHT], cases->len,
             counts[SCORE_WRONG], counts[SCORE_SKIPPED]);
    return tally;
}

static void add_rate(GString *lines, const SuiteCase *run, const json_t *row, const char *key) {
    const json_t *rate = json_object_get(row, key);
    if (json_is_number(rate) && score_subject(run))
        g_string_append_printf(lines, "%s/%s", wording_amount(score_subject(run), json_number_value(rate)).text,
                               json_get_text(row, "per"));
    g_string_append_c(lines, '\t');
}

static void add_bytes(GString *lines, const json_t *row, const char *key) {
    const json_t *bytes = json_object_get(row, key);
    g_string_append_printf(lines, "%s\t", json_is_number(bytes) ? quantity_bytes(json_number_value(bytes)).text : "");
}

static const char *cell(const json_t *row, const char *key) {
    return json_get_text(row, key) ? json_get_text(row, key) : "";
}

/* Tab-separated, with what is wrong first. */
static char *table_of(GArray *cases) {
    GString *lines =
        g_string_new("case\tscore\tverdict\tmetric\tpredicted\tmeasured\tphase\tsteps\tsite, or what is wrong\n");
    for (int wrong = 1; wrong >= 0; wrong--) {
        for (guint i = 0; i < cases->len; i++) {
            const SuiteCase *run = case_at(cases, i);
            g_autoptr(json_t) row = score_row(run);
            if ((strcmp(cell(row, "score"), "wrong") == 0) != wrong)
                continue;
            g_string_append_printf(lines, "%s\t%s\t%s\t%s\t", run->name, cell(row, "score"), cell(row, "verdict"),
                                   cell(row, "metric"));
            if (*cell(row, "expected_role") && !json_is_number(json_object_get(row, "expected_rate"))) {
                add_bytes(lines, row, "expected_peak_bytes");
                add_bytes(lines, row, "peak_bytes");
            } else {
                add_rate(lines, run, row, "expected_rate");
                add_rate(lines, run, row, "rate");
            }
            g_string_append_printf(lines, "%s\t%s\t%s", cell(row, "phase"), quantity_plain(run->steps_needed).text,
                                   cell(row, *cell(row, "why") ? "why" : "site"));
            if (!*cell(row, "why") && *cell(row, "role"))
                g_string_append_printf(lines, " (%s)", cell(row, "role"));
            g_string_append_c(lines, '\n');
        }
    }
    return g_string_free(lines, FALSE);
}

char *report_scoreboard(GArray *cases, Format format) {
    Tally tally = tally_of(cases);
    if (format == FORMAT_CSV)
        return records_csv(rows_of(cases), COLUMNS);
    if (format == FORMAT_JSON)
        return records_json(
            json_pack("{ss ss so}", "result", tally.status, "summary", tally.sentence, "cases", rows_of(cases)));
    g_autofree char *table = table_of(cases);
    GString *out = g_string_new(tally.emulated ? SUMMARY_EMULATED "\n\n" : "");
    text_align(out, table);
    g_string_append_printf(out, "\n%s\n", tally.sentence);
    return g_string_free(out, FALSE);
}

/* Each scenario's variants beside each other, on the most ranks. Its cases lie together. */
static GPtrArray *plots_of(GArray *cases) {
    GPtrArray *charts = g_ptr_array_new_with_free_func((GDestroyNotify)chart_free);
    int most = 0;
    for (guint i = 0; i < cases->len; i++)
        most = MAX(most, case_at(cases, i)->ranks);
    Chart *chart = NULL;
    for (guint i = 0; i < cases->len; i++) {
        const SuiteCase *run = case_at(cases, i);
        const Ruling *subject = score_subject(run);
        if (run->ranks != most || run->twist || !subject)
            continue;
        if (!chart || strcmp(chart->name, run->scenario->name) != 0) {
            chart = chart_new(g_strdup_printf(
                "%s: %s%s, rank 0 of %d", run->scenario->name, subject->curve->name,
                run->results->emulated && subject->curve->metric.device >= 0 ? " (emulated)" : "", most));
            chart->name = g_strdup(run->scenario->name);
            g_ptr_array_add(charts, chart);
        }
        chart_add_line(chart, subject, run->variant ? run->variant : "rank 0");
    }
    return charts;
}

static bool write_curves(const Chart *chart, const char *folder, GError **error) {
    g_autofree char *name = g_strconcat("charts/", chart->name, ".csv", NULL);
    g_autoptr(GString) rows = g_string_new("line,metric,step,value,peak\n");
    for (int i = 0; i < chart->line_count; i++) {
        const Ruling *ruling = chart->lines[i].ruling;
        for (const SketchPoint *point = ruling->account->sketch.points;
             point < ruling->account->sketch.points + ruling->account->sketch.count; point++) {
            csv_add_text(rows, chart->lines[i].label);
            csv_add_text(rows, ruling->curve->name);
            csv_add_number(rows, round((double)point->x));
            csv_add_number(rows, round((double)point->mean));
            csv_add_number(rows, round((double)point->high));
            csv_end_row(rows);
        }
    }
    return writer_put(folder, name, rows->str, error);
}

bool report_write_scoreboard(GArray *cases, json_t *machine, const char *folder, GError **error) {
    Tally tally = tally_of(cases);
    g_autofree char *table = table_of(cases), *csv = report_scoreboard(cases, FORMAT_CSV);
    g_autoptr(GPtrArray) charts = plots_of(cases);
    GString *page = page_begin(tally.status, tally.sentence),
            *summary = markdown_begin(tally.status, tally.sentence, tally.emulated);
    g_string_append(page, tally.emulated ? "</header><p class=\"note\">" SUMMARY_EMULATED "</p>" : "</header>");
    page_add_table(g_string_append(page, "<h2>Scoreboard</h2>"), table, 0);
    page_add_charts(page, charts, false);
    page_add_facts(page, "The machine", machine);
    markdown_add_table(summary, table);
    g_autofree char *html = page_end(page), *markdown = g_string_free(summary, FALSE);
    bool written = writer_put(folder, "scoreboard.csv", csv, error) &&
                   writer_put(folder, "summary.md", markdown, error) &&
                   writer_put(folder, "report.html", html, error) && report_write_charts(charts, folder, error);
    for (guint i = 0; i < charts->len && written; i++)
        written = write_curves(charts->pdata[i], folder, error);
    return written;
}
