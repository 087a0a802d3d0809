/* Turns a row into samples, once the sheet's layout is known. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "import/pattern.h"
#include "import/sheet_parts.h"

/* A stream has a place for each column, whether or not it has a value there. */
enum { MAX_PLACES = 1 << 22, MAX_PHASES = 1024 };

bool samples_read_count(const Sheet *sheet, const Row *row, Holds holds, double *number, GError **error) {
    const char *cell = cell_of(row, sheet->first[holds]), *rest = NULL;
    *number = NAN;
    if (cell_is_missing(cell))
        return true;
    return (cell_number(cell, sheet->decimal, number, &rest, error) &&
            (!*rest || *rest == '/' || error_set(error, "'%.40s' is no number", cell))) ||
           sheet_blame(sheet, row, sheet->first[holds], error);
}

typedef struct {
    double number; /* NaN for a blank */
    double unit;   /* the cell's own; 0 for none */
    double room;   /* in bytes, where the cell reads "USED / LIMIT"; else NaN */
} Size;

static bool read_suffix(const Sheet *sheet, const char *suffix, Size *size) {
    const char *slash = strchr(suffix, '/'), *rest = NULL;
    if (!slash)
        return (size->unit = quantity_unit(suffix)) > 0;
    g_autofree char *unit = g_strchomp(g_strndup(suffix, (size_t)(slash - suffix)));
    if (!cell_number(slash + 1 + strspn(slash + 1, " "), sheet->decimal, &size->room, &rest, NULL))
        return false;
    size->unit = quantity_unit(*unit ? unit : rest);
    size->room = quantity_unit(rest) ? size->room * quantity_unit(rest) : NAN;
    return size->unit || (!*unit && !*rest);
}

static bool read_size(const Sheet *sheet, const Row *row, const Column *column, Size *size, GError **error) {
    const char *cell = cell_of(row, column), *rest = NULL;
    *size = (Size){NAN, 0, NAN};
    if (!g_ascii_isdigit(*cell) && (cell_is_missing(cell) || g_str_has_prefix(cell, "-- /")))
        return true;
    if (!cell_number(cell, sheet->decimal, &size->number, &rest, error) ||
        (*rest && !read_suffix(sheet, rest, size) && !error_set(error, "'%.40s' is no size", cell)))
        return sheet_blame(sheet, row, column, error);
    if (!size->unit && sheet->first[HOLDS_UNIT])
        size->unit = quantity_unit(cell_of(row, sheet->first[HOLDS_UNIT]));
    if (size->unit && column->heading.is_binary)
        size->unit = exp2(10 * round(log2(size->unit) / 10));
    return true;
}

/* NaN if the cell is no size. */
static double bytes_in(const Sheet *sheet, const Row *row, const Column *column) {
    Size size;
    if (!column || !read_size(sheet, row, column, &size, NULL) || !(size.unit || column->unit))
        return NAN;
    return size.number * (size.unit ? size.unit : column->unit);
}

static Curve *make_curve(const Stream *stream, const Heading *heading) {
    Metric metric = heading->metric;
    const char *name = heading->name;
    if (stream->device >= 0) {
        if (metric_traits(metric.role)->on_device || !pattern_finds(HOST_WORDS, name))
            metric = (Metric){metric_traits(metric.role)->on_device ? metric.role : ROLE_USED, stream->device};
        const char *what = metric_split_device(name, &(int){0});
        name = metric_on_device(stream->device, what ? what : name);
    }
    Curve *curve = curve_new(name, metric);
    curve->is_maximum = heading->holds == HOLDS_HIGH_WATER;
    return curve;
}

/* NULL if there are too many. */
static Series *find_series(Sheet *sheet, Stream *stream, Column *column, guint index, GError **error) {
    if (index >= stream->series->len)
        g_ptr_array_set_size(stream->series, (gint)index + 1);
    if (stream->series->pdata[index])
        return stream->series->pdata[index];
    if (sheet->series->len == LOG_MAX_CURVES || (size_t)sheet->streams->len * index > MAX_PLACES) {
        error_set(error, "there are more than %d series; pick columns with --column, or rows with grep",
                  LOG_MAX_CURVES);
        return NULL;
    }
    g_ptr_array_add(sheet->series,
                    stream->series->pdata[index] = g_memdup2(&(Series){stream, .column = column}, sizeof(Series)));
    return stream->series->pdata[index];
}

static bool add_value(Sheet *sheet, const Row *row, Stream *stream, guint index, Place *place, GError **error) {
    Column *column = stream->named ? stream->named : sheet->values->pdata[index];
    Size size = {.room = NAN};
    /* Most cells of a long table are plain numbers in their column's unit. */
    const char *cell = cell_of(row, column), *end = quantity_scan(cell, &size.number);
    bool is_plain = end && !*end && sheet->decimal <= DECIMAL_POINT && !sheet->first[HOLDS_UNIT];
    if (!is_plain && !read_size(sheet, row, column, &size, error))
        return false;
    if (isnan(size.number))
        return true;
    Series *series = find_series(sheet, stream, column, index, error);
    double unit = size.unit ? size.unit : column->unit, value = size.number * unit;
    if (!series || (!unit && !size.number && !series->curve))
        return series != NULL;
    if (!unit && size.number && (column->is_wanted || (series->curve && !column->is_from_prose)))
        return error_set(error, "nothing says what unit '%.40s' is in; add --unit, as in --unit MiB or --unit B",
                         cell) ||
               sheet_blame(sheet, row, column, error);
    if (!unit && size.number && series->curve) {
        log_leave_out(sheet->log, row->line, "its value has no unit");
        return true;
    }
    /* Whether what cannot be judged matters, and so whether to ask about it, shows only at the end of the file. */
    series->is_in_doubt = (!unit && size.number) || (column->heading.holds == HOLDS_SIZE && !column->is_wanted);
    if (series->is_in_doubt) {
        series_count(series, unit ? value : size.number, row->line);
        return true;
    }
    column->has_mixed_units |= unit && column->used_unit && unit != column->used_unit;
    column->used_unit = unit ? unit : column->used_unit;
    for (guint i = 0; i < sheet->caches->len; i++)
        value -= fmax(bytes_in(sheet, row, sheet->caches->pdata[i]), 0);
    if (!series->curve) {
        if (series->readings)
            log_leave_out(sheet->log, series->first_line, "its value has no unit");
        *series = (Series){stream, column, .curve = make_curve(stream, &column->heading)};
        double room = isnan(size.room) ? bytes_in(sheet, row, column->room) : size.room;
        series->curve->capacity = room > 0 ? room : NAN;
    }
    if (!sheet_has_axis(sheet))
        place->at[AXIS_STEP] = (double)(series->readings + 1);
    else if (isnan(place->at[AXIS_TIME]) && isnan(place->at[AXIS_STEP]) && isnan(place->at[AXIS_EPOCH]))
        log_leave_out(sheet->log, row->line, "it has no time or step, and counts only towards the peak");
    series_note_digits(series, cell, size.number, unit, column->heading.digits);
    series_add(sheet, series, place, value);
    series_count(series, value, row->line);
    return true;
}

static const char *read_phase(Sheet *sheet, const Row *row) {
    const char *cell = cell_of(row, sheet->first[HOLDS_PHASE]);
    if (strcmp(cell, sheet->phase_text->str) != 0) {
        g_string_assign(sheet->phase_text, cell);
        sheet->phase = *cell ? text_intern_among(sheet->phases, MAX_PHASES, cell) : NULL;
    }
    return sheet->phase;
}

/* A number that is cut off still reads as one, but it is far smaller than the one before it. */
static bool is_whole(const Sheet *sheet, const Row *row, const Stream *stream, double position) {
    for (guint i = 0; i < stream->series->len; i++) {
        const Series *series = stream->series->pdata[i];
        if (series && series->curve && !cell_is_missing(cell_of(row, series->column)) &&
            !(2 * bytes_in(sheet, row, series->column) >= series->last))
            return false;
    }
    return !(position < stream->last_position);
}

static bool read_row(Sheet *sheet, const Row *row, bool begins_poll, GError **error) {
    sheet->run += begins_poll && sheet->log->format->restart;
    Place place = {{NAN, NAN, NAN}, NAN, NAN, sheet->first[HOLDS_PHASE] ? read_phase(sheet, row) : NULL, sheet->run};
    double *at = place.at;
    if (sheet->first[HOLDS_ROUND]) {
        const char *cell = cell_of(row, sheet->first[HOLDS_ROUND]);
        quantity_scan(cell + strcspn(cell, "0123456789"), &place.round);
    }
    if (!time_read(&sheet->time, sheet->decimal, row, &at[AXIS_TIME], error))
        return sheet_blame(sheet, row, sheet->time.column, error);
    if (!samples_read_count(sheet, row, HOLDS_STEP, &at[AXIS_STEP], error) ||
        (sheet->first[HOLDS_EPOCH] &&
         (!samples_read_count(sheet, row, HOLDS_EPOCH, &at[AXIS_EPOCH], error) ||
          !samples_read_count(sheet, row, HOLDS_EPOCH_LENGTH, &place.epoch_length, error))))
        return false;
    double position = keys_position(sheet, at);
    if (sheet->has_turns)
        turns_advance(&sheet->turns, position, begins_poll);
    Stream *stream = streams_find(sheet, row, error);
    if (stream && row->unterminated && !is_whole(sheet, row, stream, position))
        return false;
    if (stream &&
        (position < stream->last_position || (position == stream->last_position && sheet->has_unique_positions)) &&
        streams_wake_keys(sheet, row))
        stream = streams_find(sheet, row, error);
    if (!stream || (stream->named && !stream->named->is_judged))
        return stream != NULL;
    stream->last_position = position;
    sheet->origin = isnan(sheet->origin) ? at[AXIS_TIME] : sheet->origin;
    at[AXIS_TIME] -= sheet->origin;
    sheet->last_time = isnan(at[AXIS_TIME]) ? sheet->last_time : at[AXIS_TIME];
    for (Axis axis = 0; sheet->newest_first && axis < AXIS_COUNT; axis++)
        at[axis] = -at[axis];
    for (guint i = 0; i < sheet->values->len; i++)
        if (!add_value(sheet, row, stream, i, &place, error))
            return false;
    return true;
}

bool samples_read(Sheet *sheet, const Row *row, bool begins_poll, GError **error) {
    if (!row->unterminated)
        return read_row(sheet, row, begins_poll, error);
    if (!read_row(sheet, row, begins_poll, NULL))
        log_leave_out(sheet->log, row->line, CUT_OFF);
    return true;
}
