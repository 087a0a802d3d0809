/* Results in each format. Every function returns a new string. */
#ifndef MEMCURVE_REPORT_H
#define MEMCURVE_REPORT_H

#include "judge/compare.h"
#include "report/wording.h"

typedef enum { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON } Format;

/* `folder` is named in the heading, if there is one. */
char *report_text(const Results *results, const char *folder);
char *report_verdict_csv(const Results *results);
char *report_sites_csv(const Results *results);
char *report_json(const Results *results);
char *report_junit(const Results *results);
char *report_html(const Results *results);
char *report_comparison(const Comparison *comparison, const Results *base, const Results *new, Format format);

/* Writes verdict.csv, sites.csv, junit.xml and report.html. */
bool report_write_all(const Results *results, const char *folder, GError **error);

/* Rows of fields under fixed names, as CSV or as the JSON text of any value. Both take over their argument. */
char *records_csv(json_t *rows, const char *header);
char *records_json(json_t *value);
/* null for NaN and the infinities. */
json_t *json_figure(double number);

/* Pads tab-separated lines into columns. */
void text_align(GString *out, const char *lines);

#endif
