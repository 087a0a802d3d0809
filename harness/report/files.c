/* The reports as files. */
#include "report/chart.h"
#include "report/report.h"
#include "store/writer.h"

bool report_write_charts(GPtrArray *charts, const char *folder, GError **error) {
    if (!folder_renew_charts(folder, error))
        return false;
    for (guint i = 0; i < charts->len; i++) {
        const Chart *chart = charts->pdata[i];
        g_autofree char *name = g_strconcat("charts/", chart->name, ".svg", NULL);
        g_autoptr(GString) drawing = g_string_new(NULL);
        chart_draw(drawing, chart, true);
        if (drawing->len && !writer_put(folder, name, drawing->str, error))
            return false;
    }
    return true;
}

/* The smallest and most needed come first, in case the disk is all but full. */
bool report_write_all(const Results *results, const char *folder, GError **error) {
    static const struct {
        const char *name;
        char *(*make)(const Results *);
    } FILES[] = {{"findings.csv", report_findings_csv}, {"verdict.csv", report_verdict_csv},
                 {"junit.xml", report_junit},           {"summary.md", report_markdown},
                 {"sites.csv", report_sites_csv},       {"peaks.csv", report_peaks_csv},
                 {"peaks.folded", report_peaks_folded}};
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autofree char *content = FILES[i].make(results);
        if (!writer_put(folder, FILES[i].name, content, error))
            return false;
    }
    g_autoptr(GPtrArray) charts = charts_of(results);
    g_autofree char *page = report_html(results, charts);
    return writer_put(folder, "report.html", page, error) && report_write_charts(charts, folder, error);
}
