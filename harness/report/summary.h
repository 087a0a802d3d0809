/* What every report for people says of a run, before it is laid out as text, Markdown or a page. */
#ifndef MEMCURVE_SUMMARY_H
#define MEMCURVE_SUMMARY_H

#include "report/paragraph.h"

#define SUMMARY_EMULATED "Devices are emulated on the CPU: none of these figures is a GPU's."

typedef struct {
    GPtrArray *folds;
    char *status, *conclusion;
    GString *table;   /* lines of cells with tabs between, under a header; empty for none */
    GPtrArray *shown; /* the Fold of each of its rows */
    int hidden_rows;
    GArray *paragraphs; /* Paragraph: of the first findings */
    int hidden_findings;
    GPtrArray *notes; /* sentences: the peak, and what was not seen, was excused or went wrong */
} Summary;

Summary summary_of(const Results *results);
void summary_clear(Summary *summary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summary, summary_clear)

/* The sentence for the whole job, which is a report's last line. */
char *summary_conclusion(const Results *results);
/* Of what passes, only the metrics that people look for. */
bool summary_is_worth_a_row(const Ruling *ruling);

#endif
