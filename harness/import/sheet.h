/* Turns rows of named cells into curves, whichever reader they come from. The first rows are held back until they
 * have shown which columns are memory, which tell series apart, and which is the clock. */
#ifndef MEMCURVE_SHEET_H
#define MEMCURVE_SHEET_H

#include "import/log_parts.h"

typedef struct Column {
    char *text; /* its heading, as written */
    Heading heading;
    int index;
    bool is_wanted; /* by --column */
    bool is_from_prose;
    char *carried; /* stands in for a cell that a record lacks */

    /* From the first rows. */
    bool is_judged, is_key, is_capacity;
    double unit;               /* of a cell that names none; 0 if unknown */
    const char *usual;         /* the one value that it had in all of them, or NULL */
    const struct Column *room; /* the capacity that goes with it, or NULL */

    /* From all rows. */
    guint curves;
    bool has_readings, has_mixed_units, splits; /* a key splits if it has had another value than its usual one */
    double used_unit;
} Column;

typedef struct Sheet Sheet;

Sheet *sheet_new(Log *log);
void sheet_free(Sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)

/* Adds a column even if its heading is taken. NULL if there are too many. */
Column *sheet_add_column(Sheet *sheet, const char *heading, GError **error);
/* Finds the column, or adds it. */
Column *sheet_column(Sheet *sheet, const char *heading, GError **error);
guint sheet_width(const Sheet *sheet);
/* Takes the unit from a row under the header, unless the format knows better. Returns whether `cell` is one. */
bool column_take_unit(Column *column, const char *cell);
/* Whether a record that has this cell is worth a row. */
bool sheet_may_judge(const Sheet *sheet, const Column *column);

/* A table's row, whose cells are in the order of the columns. */
bool sheet_add_row(Sheet *sheet, const Row *row, GError **error);
/* A record is put together cell by cell, and is dropped if it holds no memory. sheet_put returns false, and
 * does nothing, if it has a cell in that column already. */
bool sheet_put(Sheet *sheet, const Column *column, const char *cell);
void column_carry(Column *column, const char *cell);
bool sheet_end_record(Sheet *sheet, const Line *line, GError **error);
/* The header has come again, so the next row may be the first of a poll. */
void sheet_begin_poll(Sheet *sheet);

/* Hands the curves to the log, with notes on how they were read. */
bool sheet_finish(Sheet *sheet, GError **error);

#endif
