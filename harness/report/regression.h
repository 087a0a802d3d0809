/* Regressions against a baseline, in words. */
#ifndef MEMCURVE_REGRESSION_H
#define MEMCURVE_REGRESSION_H

#include "report/paragraph.h"

/* For a report's last line. */
char *regression_sentence(const Regression *regression);
/* `there` says where the figure was lower, as "in the baseline". */
char *regression_headline(const Regression *regression, const char *there, bool is_emulated);
/* `results` are the new run's. */
Paragraph regression_paragraph(const Regression *regression, const Comparison *comparison, const Results *results,
                               int number);
/* Its row of findings.csv, without the columns that are empty. */
json_t *regression_row(const Regression *regression, const Comparison *comparison, const Results *results);
/* The names of the packages that one side has in another version or not at all. Those that the regressions' stacks pass
 * through come first. */
GPtrArray *regression_packages(const Comparison *comparison);
/* What makes the baseline a doubtful measure, what could not be compared, and what has improved. */
void regression_add_notices(const Comparison *comparison, GPtrArray *notices);
/* The first few of regression_packages(), for a report that has no table of them. */
void regression_note_packages(const Comparison *comparison, GPtrArray *notices);

#endif
