/* Results in each format. Every function returns a new string. */
#ifndef MEMCURVE_REPORT_H
#define MEMCURVE_REPORT_H

#include "report/paragraph.h"

typedef enum { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON } Format;

/* Plain; with colours; with colours and sparklines, which need UTF-8. */
typedef enum { STYLE_PLAIN, STYLE_COLOURED, STYLE_GRAPHIC } Style;

/* `folder` is named in the heading, if there is one. */
char *report_text(const Results *results, const char *folder, Style style);
/* One finding as the terminal shows it, in plain lines. */
char *report_finding_text(const Finding *finding);
char *report_findings_csv(const Results *results);
char *report_verdict_csv(const Results *results);
char *report_sites_csv(const Results *results);
char *report_peaks_csv(const Results *results);
char *report_peaks_folded(const Results *results);
char *report_json(const Results *results);
char *report_junit(const Results *results);
char *report_markdown(const Results *results);
/* `charts` are from charts_of(). */
char *report_html(const Results *results, GPtrArray *charts);

/* What --explain prints, for results that were loaded with it. */
char *report_explanation(const Results *results);

typedef struct {
    const Ruling *ruling;
    const Origin *line;
} SiteRow;

/* The rows of sites.csv, as an array of SiteRow. */
GArray *report_sites(const Results *results);

/* Writes findings.csv, verdict.csv, sites.csv, peaks.csv, peaks.folded, junit.xml, summary.md, report.html and the
 * charts. */
bool report_write_all(const Results *results, const char *folder, GError **error);
/* Each Chart as charts/NAME.svg, in place of any that were there. */
bool report_write_charts(GPtrArray *charts, const char *folder, GError **error);

/* Rows of fields under fixed names, as CSV or as the JSON text of any value. Both take over their argument. */
char *records_csv(json_t *rows, const char *header);
char *records_json(json_t *value);
/* null for NaN and the infinities. */
json_t *json_figure(double number);

/* A whole row of findings.csv from some of its values, and the file from its rows. Both take over their argument. */
json_t *records_finding(json_t *values);
char *records_findings_csv(json_t *rows);

/* A paragraph in each layout. */
void text_add_paragraph(GString *out, const Paragraph *paragraph, Style style);
void markdown_add_paragraph(GString *out, const Paragraph *paragraph);
void html_add_paragraph(GString *out, const Paragraph *paragraph);

/* Pads tab-separated lines into columns. */
void text_align(GString *out, const char *lines);

/* markdown.c. Text and cells stay text. */
GString *markdown_begin(const char *status, const char *sentence, bool emulated);
void markdown_add_text(GString *out, const char *text);
/* From tab-separated lines, the first of which is the header. */
void markdown_add_table(GString *out, const char *lines);

#endif
