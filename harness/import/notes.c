/* Closes a sheet: hands its curves to the log, and says how it was read and what was not judged. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "import/pattern.h"
#include "import/sheet_parts.h"
#include "model/stretch.h"

enum { LISTED_NAMES = 8, BRIEF_SHARE = 4, FEWEST_RISES = 4 };

typedef enum { OUT_SPARE, OUT_UNNAMED, OUT_UNWANTED, OUT_NO_UNIT, OUT_EMPTY, OUT_BRIEF, OUT_ZEROS, NOT_OUT } Reason;

static const char *const REASONS[NOT_OUT] = {
    [OUT_SPARE] = "not the bytes in use (--column judges any column)",
    [OUT_UNNAMED] = "not known to be memory (--column judges any column)",
    [OUT_UNWANTED] = "not named by --column",
    [OUT_NO_UNIT] = "without a unit, and not rising (--unit gives one)",
    [OUT_EMPTY] = "without any value above 0",
    [OUT_BRIEF] = "fewer than 20 readings are too few to judge; for their peaks, check those lines alone",
    [OUT_ZEROS] = "every reading is 0, so nothing was measured",
};
G_STATIC_ASSERT(TREND_MIN_READINGS == 20);

/* The first names for a sentence, and a count of the others. */
static char *list_names(GPtrArray *names) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, LISTED_NAMES); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)names->pdata[i]);
    if (names->len > LISTED_NAMES)
        g_string_append_printf(text, " and %u more", names->len - LISTED_NAMES);
    return g_string_free(text, FALSE);
}

/* A listing of processes shows many that live for a moment, and a log's text names sizes in passing. They could only
 * make the whole inconclusive. But a few readings that keep rising all through the log are no such thing. */
static bool is_brief(const Series *series, const Series *longest) {
    bool lasts = 2 * (series->last_line - series->first_line) >= longest->last_line - longest->first_line;
    bool keeps_rising = lasts && series->rises >= FEWEST_RISES && 4 * series->rises >= 3 * series->readings;
    return longest->readings >= TREND_MIN_READINGS && series->readings < TREND_MIN_READINGS &&
           BRIEF_SHARE * series->readings <= longest->readings && !keeps_rising;
}

/* A limit may be about the highest peak. So a brief process that holds it stays, and a stray reading that does leaves
 * it to the longest series, if that is of its column. */
static void leave_out_series(const Sheet *sheet) {
    const Series *longest = NULL;
    double highest = 0;
    for (guint i = 0; i < sheet->series->len; i++) {
        const Series *series = sheet->series->pdata[i];
        if (!series->curve || series->curve->peak <= 0)
            continue;
        longest = longest && longest->readings >= series->readings ? longest : series;
        highest = series->readings >= TREND_MIN_READINGS ? fmax(highest, series->curve->peak) : highest;
    }
    for (guint i = 0; longest && i < sheet->series->len; i++) {
        Series *series = sheet->series->pdata[i];
        bool is_stray = series->column->is_from_prose || (!series->stream->label && !series->stream->rank);
        series->is_brief = series->curve && is_brief(series, longest) && (is_stray || series->curve->peak <= highest);
        if (series->is_brief && series->column == longest->column)
            longest->curve->peak = fmax(longest->curve->peak, is_stray ? series->curve->peak : 0);
    }
}

static void hand_over(const Sheet *sheet, Series *series) {
    const char *own = series->stream->label, *run = series->column->heading.label;
    g_autofree char *label = own && run ? g_strconcat(own, ", ", run, NULL) : g_strdup(own ? own : run);
    if (sheet->newest_first) {
        curve_reverse(series->curve);
        curve_shift(series->curve, AXIS_TIME, sheet->last_time);
    }
    curve_finish(series->curve);
    series->column->curves++;
    log_add_curve(sheet->log, series->stream->rank, label, g_steal_pointer(&series->curve));
}

/* A pass must not rest on a rising series that was not judged. */
static bool check_doubt(const Sheet *sheet, const Series *series, GError **error) {
    static const double NOTICEABLE = 0.001, NOTICEABLE_BYTES = 1 << 20;
    const Column *column = series->column;
    bool has_curves = sheet->log->ranks->len > 0;
    bool always_rises = series->rises >= FEWEST_RISES && series->rises == series->readings;
    double gain =
        always_rises ? series->last - series->opening : series->sum / (double)series->readings - series->early_high;
    bool rises =
        gain > fmax(NOTICEABLE * series->early_high, column->heading.holds == HOLDS_SIZE ? NOTICEABLE_BYTES : 0);
    if (!series->is_in_doubt || (has_curves && !rises) || (column->is_from_prose && series->readings < FEWEST_RISES))
        return true;
    if (column->heading.holds == HOLDS_SIZE)
        return error_set(error,
                         "line %zu: nothing says whether '%s' is memory in use; name what to judge with --column",
                         series->first_line, column->heading.name);
    return error_set(error, "line %zu: nothing says what unit '%s' is in; add --unit, as in --unit MiB or --unit B%s",
                     series->first_line, column->heading.name,
                     has_curves ? ", or name the columns to judge with --column" : "");
}

static Reason reason_for_series(const Series *series) {
    if (series->is_in_doubt)
        return series->column->heading.holds == HOLDS_SIZE ? OUT_UNNAMED : OUT_NO_UNIT;
    return !series->curve ? NOT_OUT : series->curve->peak <= 0 ? OUT_ZEROS : series->is_brief ? OUT_BRIEF : NOT_OUT;
}

static Reason reason_for_column(const Sheet *sheet, const Column *column) {
    Holds holds = column->heading.holds;
    if (column->is_judged)
        return column->has_readings || sheet->has_records ? NOT_OUT : OUT_EMPTY;
    if (column->is_key || column->is_capacity || (!sheet->laid_out && heading_is_memory(&column->heading)))
        return NOT_OUT;
    if (heading_is_memory(&column->heading))
        return sheet->is_long && !sheet->log->wanted ? OUT_UNNAMED : OUT_UNWANTED;
    if (holds == HOLDS_SPARE || holds == HOLDS_CAPACITY ||
        (holds == HOLDS_OTHER && pattern_finds(MEMORY_WORDS, column->text)))
        return OUT_SPARE;
    bool may_be = holds == HOLDS_UNKNOWN && (column->heading.unit || pattern_finds(MEMORY_WORDS, column->text));
    return holds == HOLDS_VALUE || holds == HOLDS_SIZE || may_be ? OUT_UNNAMED : NOT_OUT;
}

static void note_left_out(const Sheet *sheet, GPtrArray *columns, Reason reason) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < columns->len; i++)
        if (reason_for_column(sheet, columns->pdata[i]) == reason)
            g_ptr_array_add(names, g_strdup_printf("'%.80s'", ((const Column *)columns->pdata[i])->text));
    for (guint i = 0; i < sheet->series->len; i++) {
        const Series *series = sheet->series->pdata[i];
        const char *label = series->column->is_from_prose ? NULL : series->stream->label;
        if (reason_for_series(series) == reason)
            text_note(names, "'%.80s'", !series->curve ? series->column->text : label ? label : series->curve->name);
    }
    g_autofree char *list = list_names(names);
    if (names->len)
        text_note(sheet->log->notes, "left out %s: %s", list, REASONS[reason]);
}

static void describe_axis(const Sheet *sheet, GString *text) {
    const TimeColumn *time = &sheet->time;
    const Column *count = sheet->first[sheet->first[HOLDS_STEP] || time->column ? HOLDS_STEP : HOLDS_EPOCH];
    if (!sheet_has_axis(sheet))
        g_string_append(text, "; it has no time or step, so each reading counts as a step");
    if (count)
        g_string_append_printf(text, "; against '%s'", count->heading.name);
    if (time->column)
        g_string_append_printf(text, "%s '%s'%s%s", count ? " and" : "; against", time->column->heading.name,
                               time->is_stamp ? "" : " in ", heading_time_unit_name(time->unit));
    if (sheet->newest_first)
        g_string_append(text, ", newest first");
    if (sheet->counts_on && count)
        g_string_append(text, ", counted on where it begins anew");
}

static void describe(const Sheet *sheet, GPtrArray *columns) {
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free), keys = g_ptr_array_new_with_free_func(g_free);
    guint series = 0;
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = columns->pdata[i];
        series += column->curves;
        if (column->curves)
            text_note(values, "'%.80s'%s in %s", column->text + strspn(column->text, "# "),
                      column->heading.holds == HOLDS_HIGH_WATER ? " (a peak)" : "",
                      column->has_mixed_units ? "the units that it gives" : quantity_unit_name(column->used_unit));
    }
    for (guint i = 0; i < sheet->keys->len; i++) {
        const Column *key = sheet->keys->pdata[i];
        if (key->heading.holds != HOLDS_NAME && key->splits)
            text_note(keys, "'%.80s'", key->heading.name);
    }
    if (sheet->has_turns)
        text_note(keys, "their place in each poll");
    g_autofree char *value_list = list_names(values), *key_list = list_names(keys);
    g_string_printf(sheet->log->reading, "%u series of %s%s%s", series, value_list, keys->len ? "; told apart by " : "",
                    key_list);
    describe_axis(sheet, sheet->log->reading);
}

bool notes_close(Sheet *sheet, GError **error) {
    GPtrArray *columns = sheet->is_long ? sheet->named : sheet->columns;
    leave_out_series(sheet);
    for (Reason reason = 0; reason < NOT_OUT; reason++)
        note_left_out(sheet, columns, reason);
    for (guint i = 0; i < sheet->series->len; i++)
        if (((Series *)sheet->series->pdata[i])->curve && reason_for_series(sheet->series->pdata[i]) == NOT_OUT)
            hand_over(sheet, sheet->series->pdata[i]);
    for (guint i = 0; i < sheet->series->len; i++)
        if (!check_doubt(sheet, sheet->series->pdata[i], error))
            return false;
    describe(sheet, columns);
    return true;
}
