/* Finds the columns that show a sheet's progress, and reads its clock: stamps, or counts of some unit of time. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "import/pattern.h"
#include "import/sheet_parts.h"
#include "model/stretch.h"

enum { SEARCHED_COLUMNS = 64, TRIED_CELLS = 16 };
/* A spreadsheet's numbers for the years 2000 and 2100. */
static const double FIRST_SERIAL_DAY = 36526, LAST_SERIAL_DAY = 73050;

/* "90", "90 s" or "1m 30s" */
static bool read_elapsed(const char *cell, double unit, Decimal decimal, double *seconds, GError **error) {
    const char *rest = NULL;
    double number = 0;
    if (!cell_number(cell, decimal, &number, &rest, error))
        return false;
    /* A spreadsheet's count of days has too few digits for parts of a second. */
    *seconds = *rest ? 0 : unit == DAY_S ? round(number * unit) : number * unit;
    while (*rest) {
        g_autofree char *word = g_ascii_strdown(rest, (gssize)strcspn(rest, " 0123456789"));
        const char *next = rest + strlen(word) + strspn(rest + strlen(word), " ");
        unit = heading_time_unit(word);
        *seconds += number * unit;
        rest = next;
        if (!unit || (*next && (!cell_number(next, decimal, &number, &rest, NULL) || !*rest)))
            return error_set(error, "'%.40s' is no time", cell);
    }
    return true;
}

bool time_read(TimeColumn *time, Decimal decimal, const Row *row, double *seconds, GError **error) {
    const char *cell = cell_of(row, time->column), *date = cell_of(row, time->date);
    *seconds = NAN;
    if (cell_is_missing(cell))
        return true;
    if (time->is_stamp ? !clock_read(&time->clock, cell, seconds, error)
                       : !read_elapsed(cell, time->unit, decimal, seconds, error))
        return false;
    if (!time->date || *time->clock.date)
        return true;
    g_autofree char *midnight = g_strconcat(date, strchr(date, ':') ? "" : " 0:00", NULL);
    if (!cell_is_missing(date) && (time->date_is_serial ? !read_elapsed(date, DAY_S, decimal, &time->day_s, error)
                                                        : !clock_read(&time->calendar, midnight, &time->day_s, error)))
        return false;
    *seconds = floor(time->day_s / DAY_S) * DAY_S + (time->is_stamp ? time->clock.time_of_day : *seconds);
    return true;
}

double *time_sampled(const Sheet *sheet, const TimeColumn *time) {
    TimeColumn copy = *time;
    double *seconds = g_new(double, sheet->sample->len);
    for (guint i = 0; i < sheet->sample->len; i++)
        if (!time_read(&copy, sheet->decimal, sheet->sample->pdata[i], &seconds[i], NULL))
            seconds[i] = NAN;
    return seconds;
}

static bool holds_stamps(const Sheet *sheet, const Column *column) {
    guint cells = 0, stamps = 0;
    for (guint i = 0; i < sheet->sample->len && cells < TRIED_CELLS; i++) {
        const char *cell = cell_of(sheet->sample->pdata[i], column);
        cells += !cell_is_missing(cell);
        stamps += clock_is_stamp(cell);
    }
    return 2 * stamps > cells;
}

static bool is_serial_day(double number) {
    return number > FIRST_SERIAL_DAY && number < LAST_SERIAL_DAY;
}

/* Fractions that no one would write, but which come out as whole seconds of a day. */
static bool are_parts_of_days(const Sheet *sheet, const Column *column) {
    static const double SLACK_S = 0.05, ROUND_FRACTION = 1e-4, DIGIT_SLACK = 1e-9;
    g_autofree double *numbers = sheet_numbers(sheet, column);
    bool odd = false;
    for (guint i = 0; i < sheet->sample->len; i++) {
        if (fabs(remainder(numbers[i] * DAY_S, 1)) > SLACK_S)
            return false;
        odd |= fabs(remainder(numbers[i], ROUND_FRACTION)) > DIGIT_SLACK;
    }
    return odd;
}

/* A count from 1970 shows its unit in its size. A spreadsheet's count of days does too, and moves very slowly. */
static double unit_of_count(const Sheet *sheet, const TimeColumn *time) {
    static const double SLOW_DAYS_A_ROW = 0.05;
    Moves moves = sheet_column_moves(sheet, time->column);
    if (moves.first > 100 * LEAST_UNIX_S)
        return moves.first > 1e17 ? 1e-9 : moves.first > 1e14 ? 1e-6 : 1e-3;
    bool is_slow = moves.span < SLOW_DAYS_A_ROW * sheet->sample->len;
    bool is_day = is_serial_day(moves.first), is_within_a_day = moves.first < 1 && moves.span < 1;
    if (time->clock.is_elapsed || !(is_day || is_within_a_day))
        return 1;
    bool is_said = is_day ? is_slow || pattern_finds("(?i)date|day", time->column->text) : time->date != NULL;
    return is_said || are_parts_of_days(sheet, time->column) ? DAY_S : 1;
}

/* Whether 12:30 is minutes and seconds. `is_guess` is set where neither the heading nor the cells settle it. */
static bool counts_minutes(const Sheet *sheet, const TimeColumn *time, bool *is_guess) {
    const char *heading = time->column->text, *first = NULL;
    bool has_long_cells = false, has_late_hours = false;
    for (guint i = 0; i < sheet->sample->len; i++) {
        const char *cell = cell_of(sheet->sample->pdata[i], time->column), *colon = strchr(cell, ':');
        bool is_short = colon && colon == strrchr(cell, ':') && !cell[strspn(cell, "0123456789:")];
        has_long_cells |= colon && !is_short;
        has_late_hours |= is_short && g_ascii_strtoll(cell, NULL, 10) >= DAY_S / HOUR_S;
        first = is_short && !first ? cell : first;
    }
    if (!first || time->date || pattern_finds("(?i)h:mm(?!:)", heading))
        return false;
    if (has_long_cells || has_late_hours || pattern_finds("(?i)m:ss|etime", heading) || sheet->log->format->signature)
        return true;
    *is_guess = true;
    return time->clock.is_elapsed || g_ascii_strtoll(first, NULL, 10) == 0; /* few logs begin just after midnight */
}

static TimeColumn time_column_of(const Sheet *sheet, const Column *column, bool *is_guess) {
    static const double LEAST_COMPACT_DATE = 20000101;
    const Column *date = sheet->first[HOLDS_DATE];
    double day = sheet_column_moves(sheet, date).first;
    TimeColumn time = {column, .is_stamp = holds_stamps(sheet, column), .date_is_serial = is_serial_day(day)};
    time.clock.is_elapsed = pattern_finds("(?i)elapsed|relative|(?:run|up)[ _]?time|^etime", column->text);
    bool is_of_day = !time.clock.is_elapsed && (time.is_stamp || sheet_column_moves(sheet, column).first < 1);
    if (is_of_day && date != column && (time.date_is_serial || day >= LEAST_COMPACT_DATE || holds_stamps(sheet, date)))
        time.date = date;
    if (time.is_stamp) {
        time.clock.counts_minutes = counts_minutes(sheet, &time, is_guess);
        return time;
    }
    bool has_unit = column->heading.holds == HOLDS_TIME && column->heading.unit;
    time.unit = has_unit ? column->heading.unit : unit_of_count(sheet, &time);
    time.date = time.unit == DAY_S ? time.date : NULL;
    return time;
}

static const Column *counter_of(const Sheet *sheet) {
    return sheet->first[sheet->first[HOLDS_STEP] ? HOLDS_STEP : HOLDS_EPOCH];
}

static bool goes_up_and_down(Moves moves) {
    enum { MOVES_PER_TURN = 5 };
    return MOVES_PER_TURN * MIN(moves.rises, moves.falls) > moves.rises + moves.falls;
}

/* A clock keeps one direction, but for restarts. How long each step took goes up and down. */
static bool is_clock(const Sheet *sheet, const TimeColumn *time) {
    g_autofree double *seconds = time_sampled(sheet, time);
    Moves by_time = sheet_moves(sheet, seconds), by_step = sheet_column_moves(sheet, counter_of(sheet));
    guint filled = 0;
    for (guint i = 0; i < sheet->sample->len; i++)
        filled += !cell_is_missing(cell_of(sheet->sample->pdata[i], time->column));
    if (!filled || (sheet->has_records && 2 * filled < sheet->sample->len))
        return false;
    /* "S" is as often a state as seconds. Under a plainer heading, a cell that is no time is an error. */
    if (isnan(by_time.first))
        return strlen(time->column->text) >= strlen("time") && !sheet->has_records;
    /* Durations that shrink as a job warms up would pass for a log that lists the newest row first, and those that
     * grow as it slows down for a clock that began long before the first step. */
    bool is_plain_count = !time->is_stamp && !time->clock.is_elapsed && time->unit != DAY_S && by_time.first < HOUR_S;
    if ((by_step.rises > by_step.falls && by_time.falls > by_time.rises) ||
        (is_plain_count && by_step.first <= 1 && by_step.rises >= TREND_MIN_READINGS && by_time.span < by_time.first))
        return false;
    if (!by_time.rises && !by_time.falls)
        return by_time.stays < TREND_MIN_READINGS;
    /* Rows of several series, with no key found yet, may be a little out of order. A date is no duration. */
    bool has_date = fabs(by_time.first) > LEAST_UNIX_S ||
                    (time->is_stamp && time->column->heading.holds != HOLDS_UNKNOWN &&
                     strlen(cell_of(sheet->sample->pdata[0], time->column)) > strlen("00:00:00.000000"));
    return has_date || !goes_up_and_down(by_time);
}

static bool try_column(Sheet *sheet, const Column *column) {
    bool is_guess = false;
    TimeColumn time = time_column_of(sheet, column, &is_guess);
    if (!is_clock(sheet, &time))
        return false;
    sheet->time = time;
    if (is_guess)
        text_note(sheet->log->notes, "'%s' is read as %s; if it is not, put (%s) after its heading",
                  column->heading.name, time.clock.counts_minutes ? "minutes and seconds" : "hours and minutes",
                  time.clock.counts_minutes ? "hh:mm" : "mm:ss");
    return true;
}

/* Under "start time" or "eta" a stamp is no clock, and stands still or runs backwards. */
static bool may_hide_clock(const Sheet *sheet, const Column *column) {
    Holds holds = column->heading.holds;
    bool is_open = holds == HOLDS_UNKNOWN || (holds == HOLDS_OTHER && !sheet->log->format->signature &&
                                              !pattern_finds("(?i)eta|remain|cpu", column->text));
    bool is_unix =
        !column->index && pattern_finds("^[12]\\d{9}(?:\\d{3})?\\b", cell_of(sheet->sample->pdata[0], column));
    return is_open && !column->is_judged && (is_unix || holds_stamps(sheet, column));
}

static void find_clock(Sheet *sheet) {
    const Column *epoch = sheet->first[HOLDS_EPOCH], *durations = NULL;
    bool is_unix_epoch = sheet_column_moves(sheet, epoch).first >= LEAST_UNIX_S;
    sheet->first[HOLDS_EPOCH] = is_unix_epoch ? NULL : epoch;
    for (guint i = 0, tried = 0; i < sheet->columns->len && tried < SEARCHED_COLUMNS; i++) {
        const Column *column = sheet->columns->pdata[i];
        if (column->heading.holds != HOLDS_TIME)
            continue;
        if (try_column(sheet, column))
            return;
        tried++;
        durations = durations || strlen(column->text) < strlen("time") ? durations : column;
    }
    if ((is_unix_epoch && try_column(sheet, epoch)) ||
        (sheet->first[HOLDS_DATE] && try_column(sheet, sheet->first[HOLDS_DATE])))
        return;
    for (guint i = 0; i < MIN(sheet->columns->len, SEARCHED_COLUMNS); i++)
        if (may_hide_clock(sheet, sheet->columns->pdata[i]) && try_column(sheet, sheet->columns->pdata[i]))
            return;
    if (durations && !sheet->first[HOLDS_STEP])
        text_note(sheet->log->notes, "'%s' is not used: it does not rise as a clock does, and may hold durations",
                  durations->heading.name);
}

/* A step that never changes is a logger's default. A few counts with many readings each are too few to judge by. */
static void drop_idle_counters(Sheet *sheet) {
    for (Holds holds = HOLDS_STEP; holds <= HOLDS_EPOCH; holds++) {
        Moves moves = sheet_column_moves(sheet, sheet->first[holds]);
        guint moving = moves.rises + moves.falls;
        bool is_coarse = sheet->has_records && moving < TREND_MIN_READINGS && moves.stays > moving;
        bool is_alone = !sheet->first[HOLDS_STEP] && !sheet->time.column;
        if (moves.stays >= TREND_MIN_READINGS && (holds == HOLDS_STEP ? !moving || is_coarse : is_alone && is_coarse))
            sheet->first[holds] = NULL;
    }
}

void axes_find(Sheet *sheet) {
    enum { MOST_JOB_STEPS = 64 };
    find_clock(sheet);
    drop_idle_counters(sheet);
    /* Beside a clock, a "step" that goes back and forth among a few numbers is a step of Slurm's, and so a key. */
    Moves steps = sheet_column_moves(sheet, sheet->first[HOLDS_STEP]);
    if (sheet->time.column && !sheet->first[HOLDS_EPOCH] && goes_up_and_down(steps) &&
        steps.first + steps.span <= MOST_JOB_STEPS) {
        ((Column *)sheet->columns->pdata[sheet->first[HOLDS_STEP]->index])->heading.holds = HOLDS_UNKNOWN;
        sheet->first[HOLDS_STEP] = NULL;
    }
    g_autofree double *positions =
        sheet->time.column ? time_sampled(sheet, &sheet->time) : sheet_numbers(sheet, counter_of(sheet));
    Moves moves = sheet_moves(sheet, positions);
    sheet->newest_first = moves.falls > moves.rises;
}
