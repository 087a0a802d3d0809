/* GLib reads ISO 8601, and strptime every other spelling. What is ours is what they would take from the locale, which
 * says nothing of a log from elsewhere: whether the day or the month comes first. */
#include "import/clock.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "import/pattern.h"

/* Years that no log has, for the dates that have none. */
enum { LEAP_YEAR = 1904, COMMON_YEAR = 1905, FIRST_YEAR = 1970, TM_FIRST_YEAR = 1900, YEAR_S = 365 * DAY_S };

#define CLEAR_DATES "%Y %m %d", "%Y %m %d %H %M %S", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d", "%d %b"
static const char *const DATES[DATE_ORDERS][12] = {{CLEAR_DATES, "%d %m %Y", "%d %m %y", "%y %m %d", "%d %m"},
                                                   {CLEAR_DATES, "%m %d %Y", "%m %d %y", "%m %d"}};
static const char *const TIMES[] = {"%T %z", "%R %z", "%I:%M:%S %p %z", "%I:%M %p %z", NULL};

typedef struct {
    char date[CLOCK_MAX_BYTES]; /* empty for none */
    double time_of_day, zone_s;
    bool is_minutes;
} Stamp;

/* Seconds from 1970, by the first of `spellings` that takes all of the text; NaN if none does. */
static double read_as(const char *const *spellings, const char *text, int missing_year) {
    for (; *spellings; spellings++) {
        struct tm parts = {.tm_year = missing_year - TM_FIRST_YEAR, .tm_mday = 1};
        const char *end = strptime(text, *spellings, &parts);
        int year = parts.tm_year + TM_FIRST_YEAR;
        double zone_s = (double)parts.tm_gmtoff;
        if (end && !*end && (year >= FIRST_YEAR || year == missing_year) &&
            g_date_valid_dmy((GDateDay)parts.tm_mday, parts.tm_mon + 1, (GDateYear)year))
            return (double)timegm(&parts) - zone_s;
    }
    return NAN;
}

/* Only its numbers and its month count, and not its weekday, zone or punctuation. Dots put the day first. */
static double read_date(const char *date, DateOrder order, int missing_year) {
    g_autofree char *plain = pattern_replace("(?i)\\b" CLOCK_MONTH "\\b(*SKIP)(*FAIL)|\\D", date, " ");
    return read_as(DATES[pattern_finds("\\d\\.\\d", date) ? DAY_FIRST : order], g_strstrip(plain), missing_year);
}

static double seconds_between(const char *from, const char *to, DateOrder order) {
    for (int year = COMMON_YEAR; year >= LEAP_YEAR; year--) {
        double start = read_date(from, order, year), end = read_date(to, order, year);
        if (!isnan(end - start))
            return start < 0 || end < 0 ? remainder(end - start, YEAR_S) : end - start; /* over New Year */
    }
    return NAN;
}

static bool parse_iso(const char *cell, Stamp *stamp) {
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(cell, utc);
    if (!moment)
        return false;
    g_strlcpy(stamp->date, cell, strcspn(cell, "Tt ") + 1);
    stamp->time_of_day = g_date_time_get_hour(moment) * HOUR_S + g_date_time_get_minute(moment) * MINUTE_S +
                         g_date_time_get_seconds(moment);
    stamp->zone_s = (double)g_date_time_get_utc_offset(moment) / G_TIME_SPAN_SECOND;
    return true;
}

static double number_at(const GMatchInfo *match, int group) {
    g_autofree char *text = g_match_info_fetch(match, group);
    return text ? g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL) : 0;
}

/* "12:30", "100:00:05.5", "1-02:00:00" or "2 days, 0:00:05". A spreadsheet shows a fraction only after minutes. */
static bool parse_duration(const char *cell, const Clock *clock, Stamp *stamp) {
    g_autoptr(GMatchInfo) match =
        pattern_match("^(?:(\\d{1,4})(?:-| days?,? ))?(?:(\\d{1,5}):)?(\\d{1,5}):([0-6]?\\d(?:[.,]\\d+)?)$", cell);
    if (!match)
        return false;
    bool is_short = strchr(cell, ':') == strrchr(cell, ':');
    double last_two = number_at(match, 3) * MINUTE_S + number_at(match, 4);
    stamp->is_minutes = is_short && (clock->counts_minutes || strpbrk(strchr(cell, ':'), ".,"));
    stamp->time_of_day = number_at(match, 1) * DAY_S + number_at(match, 2) * HOUR_S +
                         (is_short && !stamp->is_minutes ? MINUTE_S * last_two : last_two);
    return true;
}

static bool parse(const char *cell, const Clock *clock, Stamp *stamp) {
    *stamp = (Stamp){0};
    if (strlen(cell) >= CLOCK_MAX_BYTES)
        return false;
    if (parse_iso(cell, stamp) || parse_duration(cell, clock, stamp))
        return true;
    g_autoptr(GMatchInfo) match =
        pattern_match("(?i)^(.*?)(?<![\\d:])(\\d\\d?:\\d\\d(?::\\d\\d)?)([.,]\\d+)?( ?[AP]M\\b)?"
                      "(?: ?(?:UTC|GMT)?([+-]\\d\\d?(?::?\\d\\d)?))?(.*)",
                      cell);
    if (!match) { /* a date alone, or a stamp without colons */
        g_strlcpy(stamp->date, cell, sizeof stamp->date);
        return pattern_finds("^(?:\\w+[-/., ]+){2}\\w|^20\\d{6}[-_]?\\d{6}$", cell);
    }
    enum { BEFORE = 1, TIME, FRACTION, HALF, ZONE, AFTER };
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    g_autofree char *zone =
        pattern_replace("(?<=[+-])(?=\\d(?::|$))", *parts[ZONE] ? parts[ZONE] : "Z", "0"); /* GMT+1 */
    g_autofree char *time = g_strconcat(parts[TIME], parts[HALF], " ", zone, NULL);
    stamp->time_of_day = read_as(TIMES, time, FIRST_YEAR) + number_at(match, FRACTION);
    if (strpbrk(parts[BEFORE], "0123456789") || strpbrk(parts[AFTER], "0123456789"))
        g_snprintf(stamp->date, sizeof stamp->date, "%s %s", parts[BEFORE], parts[AFTER]);
    return !isnan(stamp->time_of_day);
}

static bool change_date(Clock *clock, const char *date, const char *cell, GError **error) {
    double gaps[DATE_ORDERS];
    for (DateOrder order = 0; order < DATE_ORDERS; order++)
        gaps[order] =
            clock->is_ruled_out[order] ? NAN : seconds_between(*clock->date ? clock->date : date, date, order);
    if (fabs(gaps[DAY_FIRST] - gaps[MONTH_FIRST]) > 0) {
        if (fabs(gaps[DAY_FIRST]) != DAY_S && fabs(gaps[MONTH_FIRST]) != DAY_S)
            return error_set(error, "'%.40s' may have the day or the month first; write dates as YYYY-MM-DD", cell);
        gaps[fabs(gaps[DAY_FIRST]) == DAY_S ? MONTH_FIRST : DAY_FIRST] = NAN;
    }
    double gap = fmax(gaps[DAY_FIRST], gaps[MONTH_FIRST]);
    if (isnan(gap))
        return error_set(error, "'%.40s' is no date%s", cell, *clock->date ? " like those before it" : "");
    for (DateOrder order = 0; order < DATE_ORDERS; order++)
        clock->is_ruled_out[order] = isnan(gaps[order]);
    clock->day_s += gap;
    g_strlcpy(clock->date, date, sizeof clock->date);
    return true;
}

/* Times of day alone pass midnight, or the hour where they are minutes and seconds. */
static void pass_midnight(Clock *clock, const Stamp *stamp) {
    static const double ALMOST_ROUND = 0.95; /* so long a gap is rather a short one backwards */
    bool hourly = stamp->is_minutes && clock->time_of_day < HOUR_S && !(clock->is_elapsed && clock->counts_minutes);
    double turn = hourly ? HOUR_S : DAY_S, gap = stamp->time_of_day - clock->time_of_day;
    if (clock->has_time && (hourly || !clock->is_elapsed) && fabs(gap) < turn)
        clock->day_s += gap < -turn / 2 ? turn : gap > ALMOST_ROUND * turn ? -turn : 0;
}

bool clock_read(Clock *clock, const char *cell, double *seconds, GError **error) {
    Stamp stamp;
    if (!parse(cell, clock, &stamp))
        return error_set(error, "'%.40s' is no date or time", cell);
    if (!*stamp.date)
        pass_midnight(clock, &stamp);
    else if (strcmp(stamp.date, clock->date) != 0 && !change_date(clock, stamp.date, cell, error))
        return false;
    clock->has_time = true;
    clock->time_of_day = stamp.time_of_day;
    *seconds = clock->day_s + stamp.time_of_day - stamp.zone_s;
    return true;
}

bool clock_is_stamp(const char *cell) {
    return clock_read(&(Clock){0}, cell, &(double){0}, NULL);
}
