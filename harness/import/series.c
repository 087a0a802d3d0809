/* Takes a series' readings into its curve, and follows how finely they are printed and where its job began again. */
#include <math.h>
#include <string.h>

#include "import/sheet_parts.h"

enum { OPENING_READINGS = 3, EARLY_READINGS = 10 };

void series_free(Series *series) {
    g_clear_pointer(&series->curve, curve_free);
    g_free(series);
}

void series_count(Series *series, double value, size_t line) {
    series->column->has_readings = true;
    if (!series->readings++)
        series->first_line = line;
    else
        series->movement += fabs(value - series->last);
    if (series->readings <= EARLY_READINGS)
        series->early_high = fmax(series->early_high, value);
    if (series->readings <= OPENING_READINGS)
        series->opening = series->early_high;
    series->rises += value > series->last;
    series->sum += value;
    series->last = value;
    series->last_line = line;
}

/* A tool may drop trailing zeros, so the finest last digit counts, among the latest figures of one magnitude. */
void series_note_digits(Series *series, const char *cell, double number, double unit, int fewest_digits) {
    enum { ALWAYS_NOTED = 1024, THEN_ONE_IN = 64 };
    bool is_due = series->readings < ALWAYS_NOTED || series->readings % THEN_ONE_IN == 0;
    bool is_tear_down = 2 * number * unit * (double)series->readings < series->sum;
    if (!is_due || is_tear_down || number <= 0)
        return;
    double figures = 0, magnitude = unit * pow(10, floor(log10(number)));
    for (; *cell && *cell != '/' && !g_ascii_isalpha(*cell); cell++)
        figures = g_ascii_isdigit(*cell) ? 10 * figures + (*cell - '0') : figures;
    double digit = fmin(number * unit / figures, fewest_digits ? magnitude / pow(10, fewest_digits - 1) : INFINITY);
    if (magnitude != series->magnitude || digit < series->curve->resolution)
        series->curve->resolution = digit < 2 ? 0 : digit;
    series->magnitude = magnitude;
}

/* A job that begins again loses its memory: it falls by more than it usually moves, to about where it first stood. */
static bool has_lost_its_memory(const Series *series, double value) {
    static const double USUAL_MOVES = 4, NEAR_THE_OPENING = 0.1;
    return series->last - value > USUAL_MOVES * series->movement / (double)series->readings &&
           value - series->opening <= NEAR_THE_OPENING * fmax(series->last - series->opening, 0);
}

static bool began_again(const Sheet *sheet, const Series *series, const Place *place, double value) {
    const Place *last = &series->place;
    double epochs = place->at[AXIS_EPOCH] - last->at[AXIS_EPOCH];
    bool tells_date = (sheet->time.is_stamp && !sheet->time.clock.is_elapsed) || sheet->origin >= LEAST_UNIX_S;
    if (tells_date && place->at[AXIS_TIME] < last->at[AXIS_TIME] - CURVE_MAX_CLOCK_SLIP_S)
        return true;
    if (epochs > 0 || place->round > last->round || (epochs == 0 && place->phase != last->phase))
        return false;
    return sheet->newest_first || has_lost_its_memory(series, value);
}

/* Counters that go back while the job lives on are counted on from where they stood. */
static void count_on(Sheet *sheet, Series *series, const Place *place, const bool goes_back[AXIS_COUNT]) {
    double epochs = place->at[AXIS_EPOCH] - series->place.at[AXIS_EPOCH];
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        double fall = series->place.at[axis] - place->at[axis];
        if (goes_back[axis] && axis == AXIS_STEP && epochs >= 1 && place->epoch_length > fall)
            series->offsets[axis] += epochs * place->epoch_length;
        else if (goes_back[axis])
            series->offsets[axis] += fall + (series->strides[axis] ? series->strides[axis] : 1);
    }
    sheet->counts_on = true;
}

void series_add(Sheet *sheet, Series *series, const Place *place, double value) {
    Place *last = &series->place;
    const double *at = place->at;
    bool is_new_epoch = at[AXIS_EPOCH] > last->at[AXIS_EPOCH];
    bool goes_back[AXIS_COUNT] = {[AXIS_STEP] = at[AXIS_STEP] < last->at[AXIS_STEP] ||
                                                (is_new_epoch && at[AXIS_STEP] == last->at[AXIS_STEP]),
                                  [AXIS_EPOCH] = at[AXIS_EPOCH] < last->at[AXIS_EPOCH],
                                  [AXIS_TIME] = at[AXIS_TIME] < last->at[AXIS_TIME] - CURVE_MAX_CLOCK_SLIP_S};
    bool is_appended = place->run != last->run;
    if (!series->readings) {
        *last = *place;
    } else if (is_appended || goes_back[AXIS_STEP] || goes_back[AXIS_EPOCH] || goes_back[AXIS_TIME]) {
        if (is_appended || began_again(sheet, series, place, value)) {
            curve_restart(series->curve);
            memset(series->offsets, 0, sizeof series->offsets);
            series->offsets[AXIS_TIME] = is_appended ? -at[AXIS_TIME] : 0;
        } else {
            count_on(sheet, series, place, goes_back);
        }
    }
    Sample sample = {.phase = place->phase, .value = value};
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        series->strides[axis] = at[axis] > last->at[axis] ? at[axis] - last->at[axis] : series->strides[axis];
        last->at[axis] = isnan(at[axis]) ? last->at[axis] : at[axis];
        sample.at[axis] = at[axis] + series->offsets[axis];
    }
    last->round = place->round;
    last->phase = place->phase;
    last->run = place->run;
    curve_add(series->curve, &sample);
}
