/* What all pages share. Each is one file that needs no network. Text arguments are escaped. */
#ifndef MEMCURVE_PAGE_H
#define MEMCURVE_PAGE_H

#include "report/chart.h"

/* Opens the page, and its header with the verdict; `status` is a phrase whose last word gives the colour. */
GString *page_begin(const char *status, const char *sentence);
/* From lines of tab-separated cells under a header. With `link_column` of 0 or more, a cell there that names a run
 * folder beside the page leads to its report. */
void page_add_table(GString *out, const char *lines, int link_column);
void page_add_notes(GString *out, GPtrArray *notes);
/* Those whose `is_minor` is as given. */
void page_add_charts(GString *out, GPtrArray *charts, bool minor);
/* A table of an object's strings. */
void page_add_facts(GString *out, const char *heading, json_t *facts);
char *page_end(GString *out);

#endif
