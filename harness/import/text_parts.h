/* What the readers of lines of text share. */
#ifndef MEMCURVE_TEXT_PARTS_H
#define MEMCURVE_TEXT_PARTS_H

#include "import/sheet.h"

/* Where a line says when it was written. */
typedef struct {
    int start, end; /* both 0 if it does not */
    bool opens_line;
} LineStamp;

/* read_text.c */
LineStamp line_stamp(const Line *line);
/* Makes it the time of the lines that follow. */
bool line_carry_stamp(Sheet *sheet, const Line *line, LineStamp stamp, GError **error);

/* aligned.c. The first two fields are the caller's, and the rest starts as 0. */
typedef struct {
    Log *log;
    Sheet *sheet;
    char *header_line;        /* without its stamp */
    GArray *header, *phrases; /* the two ways to cut it; `phrases` is dropped at the first row */
    GArray *units;            /* the line under it, until the first row; or NULL */
    int known;                /* headings that we know in it */
    bool has_memory, has_rows;
} Aligned;
void aligned_clear(Aligned *aligned);
/* `is_taken` is set if the line is a row of a table. */
bool aligned_read(Aligned *aligned, const Line *line, bool *is_taken, GError **error);

/* prose.c */
bool prose_read(Log *log, Sheet *sheet, const Line *line, GError **error);

#endif
