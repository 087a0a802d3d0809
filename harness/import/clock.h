/* A column of dates and times of day, in any common spelling, as seconds from its first day. */
#ifndef MEMCURVE_CLOCK_H
#define MEMCURVE_CLOCK_H

#include "base/error.h"

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400, CLOCK_MAX_BYTES = 64 };

/* A stamp, as a pattern that finds one in a line of text: a time of day, with or without a date. */
#define CLOCK_MONTH "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
#define CLOCK_DATE                                                                                                     \
    "(?:(?:\\d{1,4}[-/.]\\d\\d?[-/.]\\d{1,4}|\\d\\d[-/]\\d\\d)[T _]|20\\d{6} {1,4}|(?:[A-Z][a-z]{2},? )?"              \
    "(?:" CLOCK_MONTH " {1,2}\\d\\d?,?|\\d\\d?[ -]" CLOCK_MONTH ")(?:[ -]\\d{4})? )"
#define CLOCK_TIME "\\d\\d?:\\d\\d:\\d\\d(?:[.,]\\d{1,9})?(?: [AP]M\\b)?(?:Z\\b| ?[+-]\\d\\d:?\\d\\d\\b)?"
#define CLOCK_STAMP                                                                                                    \
    "(?:[A-Z][a-z]{2} " CLOCK_MONTH " {1,2}\\d\\d? " CLOCK_TIME "(?: [A-Z]{3,5}| [+-]\\d\\d)? \\d{4}\\b|" CLOCK_DATE   \
    "?" CLOCK_TIME "(?: (?:UTC|GMT|[A-Z]{1,2}[SDE]T)\\b)?)"

typedef enum { DAY_FIRST, MONTH_FIRST, DATE_ORDERS } DateOrder;

/* The first two fields are the caller's, and the rest starts as 0. */
typedef struct {
    bool counts_minutes; /* 12:30 is minutes and seconds */
    bool is_elapsed;     /* it knows no midnight */
    bool has_time, is_ruled_out[DATE_ORDERS];
    char date[CLOCK_MAX_BYTES]; /* the last one, as written */
    double day_s, time_of_day;
} Clock;

bool clock_is_stamp(const char *cell);
/* Only differences matter, so 01/02/2024 needs no reading until the date changes; the change then shows which it is. */
bool clock_read(Clock *clock, const char *cell, double *seconds, GError **error);

#endif
