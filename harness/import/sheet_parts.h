/* The inside of a sheet. */
#ifndef MEMCURVE_SHEET_PARTS_H
#define MEMCURVE_SHEET_PARTS_H

#include "import/clock.h"
#include "import/sheet.h"

enum { SHEET_MAX_KEYS = 64, SHEET_SAMPLED_ROWS = 4096 };
static const double LEAST_UNIX_S = 1e9; /* from 1970 to 2001 */

typedef struct {
    const Column *column, *date; /* either may be NULL */
    bool is_stamp, date_is_serial;
    double unit, day_s; /* seconds in one of a count; and the last date's */
    Clock clock, calendar;
} TimeColumn;

/* For each row of the sample, a number for its series, from 0 to count - 1. */
typedef struct {
    guint of[SHEET_SAMPLED_ROWS], count;
} Parts;

/* How rows are told apart that have no key, and come in turns. A poll is so many rows, or those under one header, or
 * else those that are no further apart than the gap. */
typedef struct {
    guint count;
    bool by_header;
    double gap;
    /* Of the rows so far. */
    guint rows, place;
    double last_position;
} Turns;

/* Where a row says that it stands. What it does not say is NaN. */
typedef struct {
    double at[AXIS_COUNT], epoch_length, round;
    const char *phase;
    guint run; /* of several that were appended */
} Place;

/* The rows that agree in all keys. */
typedef struct {
    char *key, *label;
    int rank, device;
    Column *named; /* in a long table, what its rows name */
    double last_position;
    GPtrArray *series; /* for each of the sheet's values, a Series or NULL */
} Stream;

/* One column of a stream. */
typedef struct {
    const Stream *stream;
    Column *column;
    Curve *curve;     /* made at the first value that can be judged */
    bool is_in_doubt; /* its values have no unit, or are not known to be memory */
    bool is_brief;
    size_t readings, rises, first_line, last_line;
    double last, sum, movement;
    double opening, early_high; /* the highest of its first readings, and of some more */
    double magnitude;           /* of the figures that gave the curve's resolution */
    Place place;                /* the last reading's */
    double offsets[AXIS_COUNT], strides[AXIS_COUNT];
} Series;

struct Sheet {
    Log *log;
    GPtrArray *columns, *named; /* Column: those of the file, and those that a long table's rows name */
    GHashTable *by_heading, *by_name;
    bool has_records, begins_poll;
    GPtrArray *record; /* its cells */
    GStringChunk *record_text;
    bool record_has_value;

    GPtrArray *sample;   /* Row: the first ones */
    GArray *poll_starts; /* bool, for each of them */
    size_t sample_bytes;
    Parts parts;

    /* The layout, as found from the sample. */
    bool laid_out, is_long, newest_first, overrides_units, has_unique_positions, has_turns;
    guint settled_columns;
    const Column *first[HOLDS_COUNT]; /* the one that is used for each, or NULL */
    GPtrArray *values, *keys;         /* Column */
    GPtrArray *dormant;               /* Column: constant so far, and keys if they change as the axis goes back */
    GPtrArray *caches;                /* Column: to be taken off each value */
    TimeColumn time;
    Turns turns;
    Decimal decimal;

    /* The rows so far. */
    GPtrArray *streams, *series;
    GHashTable *by_key, *phases;
    GPtrArray *devices; /* UUIDs and bus ids, in order of appearance */
    Stream *stream;
    GString *key, *phase_text;
    const char *phase;
    double origin, last_time;
    guint run;
    bool counts_on; /* past a counter that began anew */
};

static inline const char *cell_of(const Row *row, const Column *column) {
    return column ? row_cell(row, column->index) : "";
}

static inline bool sheet_has_axis(const Sheet *sheet) {
    return sheet->time.column || sheet->first[HOLDS_STEP] || sheet->first[HOLDS_EPOCH];
}

/* sheet.c. The column that a long table's row names; NULL if there are too many. */
Column *sheet_named(Sheet *sheet, const char *name, GError **error);
/* Says where the cell is, before the error's message. Returns false. */
bool sheet_blame(const Sheet *sheet, const Row *row, const Column *column, GError **error);
/* The numbers that the column's cells begin with, one for each row of the sample; NaN where there is none. */
double *sheet_numbers(const Sheet *sheet, const Column *column);
/* How often such numbers rise and fall from one row of a series to its next. */
typedef struct {
    guint rises, falls, stays;
    double first, span; /* the first number, or NaN; and how far they get from it */
} Moves;
Moves sheet_moves(const Sheet *sheet, const double *numbers);
Moves sheet_column_moves(const Sheet *sheet, const Column *column);

/* layout.c */
bool layout_find(Sheet *sheet, GError **error);
/* For a column that turns up after the sample, or that a long table names. */
bool layout_settle(Sheet *sheet, Column *column, GError **error);
/* Fails if --column named one that is not there, or if nothing is memory. */
bool layout_check(const Sheet *sheet, GError **error);

/* axes.c */
void axes_find(Sheet *sheet);
/* NaN if the row has no time. */
bool time_read(TimeColumn *time, Decimal decimal, const Row *row, double *seconds, GError **error);
/* One for each row of the sample. */
double *time_sampled(const Sheet *sheet, const TimeColumn *time);

/* keys.c */
guint keys_count_cells(const Sheet *sheet, const Column *column); /* the different ones in the sample */
void keys_find_named(Sheet *sheet);
bool keys_find_hidden(Sheet *sheet, GError **error);
/* One number for where a row stands, which rises through a series. */
double keys_position(const Sheet *sheet, const double at[AXIS_COUNT]);
void turns_advance(Turns *turns, double position, bool begins_poll);

/* streams.c */
void stream_free(Stream *stream);
/* The row's stream, which is new if its key is; NULL if there are too many. */
Stream *streams_find(Sheet *sheet, const Row *row, GError **error);
/* Makes a key of a column that has had its usual value, or none, in all rows so far. */
bool streams_add_key(Sheet *sheet, Column *column, GError **error);
/* Makes keys of the dormant columns that this row changes, and returns whether there are any. */
bool streams_wake_keys(Sheet *sheet, const Row *row);

/* samples.c */
/* NaN if there is no such column or the cell is blank. "50/1000" is 50. */
bool samples_read_count(const Sheet *sheet, const Row *row, Holds holds, double *number, GError **error);
bool samples_read(Sheet *sheet, const Row *row, bool begins_poll, GError **error);

/* series.c. Each reading is counted last, and is noted and added first if it can be judged. */
void series_free(Series *series);
void series_note_digits(Series *series, const char *cell, double number, double unit, int fewest_digits);
void series_add(Sheet *sheet, Series *series, const Place *place, double value);
void series_count(Series *series, double value, size_t line);

/* notes.c */
bool notes_close(Sheet *sheet, GError **error);

#endif
