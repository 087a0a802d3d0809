/* Rows of cells from a delimited file, through libcsv. Every table that memcurve reads comes through here. */
#ifndef MEMCURVE_TABLE_H
#define MEMCURVE_TABLE_H

#include "base/source.h"

enum { TABLE_MAX_ROW_BYTES = 4 << 20, TABLE_MAX_COLUMNS = 16384 };

typedef struct {
    char **cells; /* trimmed */
    size_t count;
    size_t line; /* where the row begins, from 1 */
    char delimiter;
    bool unterminated; /* the file ends in this row, which may be cut off */
} Row;

static inline const char *row_cell(const Row *row, int column) {
    return column >= 0 && (size_t)column < row->count ? row->cells[column] : "";
}

/* A spreadsheet's #REF! or #DIV/0! is a bad cell, and no comment. */
static inline bool row_is_comment(const Row *row) {
    const char *first = row->cells[0];
    return *first == '#' && !(g_ascii_isupper(first[1]) && g_str_has_suffix(first, "!"));
}

/* Returns false, with the error set, to stop. */
typedef bool RowReader(void *context, const Row *row, GError **error);

/* Hands over every row that has any text. A `delimiter` of ' ' splits at white space. */
bool table_read(Source *source, char delimiter, RowReader *reader, void *context, GError **error);
/* A reader that knows its file's rows to repeat each other may take those that follow `row`, which it has just been
 * handed, straight from the text. That runs from `*next` to a NUL. It moves `*next` past the whole lines that it has
 * taken, and returns their number. */
typedef size_t RowFollower(void *context, const char *row, const char **next);
bool table_follow(Source *source, RowReader *reader, RowFollower *follower, void *context, GError **error);
/* table_read() from a path, which then opens any error's message. */
bool table_read_file(const char *path, char delimiter, RowReader *reader, void *context, GError **error);

Row *row_copy(const Row *row);
void row_free(Row *row);
/* "line L, column C (NAME): " goes before the error's message. Returns false. */
bool row_blame(const Row *row, int column, const char *name, GError **error);

#endif
