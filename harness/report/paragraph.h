/* A finding in words, before it is laid out as text, Markdown or a page. */
#ifndef MEMCURVE_PARAGRAPH_H
#define MEMCURVE_PARAGRAPH_H

#include "report/sentence.h"

/* One line of evidence, such as "added at  train.py:12  kept.append(outputs)". */
typedef struct {
    char *label;  /* empty where it goes on from the one before */
    bool is_size; /* the label is that of an owner of a peak */
    char *text;
    char *code, *remark; /* each may be NULL */
    const Stack *stack;  /* or NULL */
} Clue;

enum { PARAGRAPH_MAX_ORIGINS = 3, PARAGRAPH_MAX_CLUES = 4 + PARAGRAPH_MAX_ORIGINS + HOLDINGS_MAX_OWNERS + 1 };

typedef struct {
    const Finding *finding; /* NULL for a regression */
    Verdict verdict;
    char *label;    /* "1.", "Warning:" */
    char *headline; /* what grows, and where that leads */
    Clue clues[PARAGRAPH_MAX_CLUES];
    int clue_count;
    char *advice, *effects; /* each may be NULL */
} Paragraph;

/* A failing finding is labelled with `number`. With 0 there is no label. What the finding `before` it, if any, has said
 * is not said again. */
Paragraph paragraph_of(const Finding *finding, int number, const Finding *before);
/* Takes over `text`. */
Clue *paragraph_add_clue(Paragraph *paragraph, const char *label, char *text);
/* A line of source as it is quoted; NULL for none. */
char *paragraph_code(const char *code);
void paragraph_clear(Paragraph *paragraph);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Paragraph, paragraph_clear)

#endif
