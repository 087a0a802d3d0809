/* Finds what tells a sheet's series apart. Merged, a series that leaks hides among those that do not. Some keys are
 * known by their headings. Any other shows in the rows: split by it, they come in order or their values stop jumping.
 */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/sheet_parts.h"

enum { TRIED_COLUMNS = 64, FEWEST_ROWS_A_SERIES = 3, MOST_GPUS_A_POLL = 16, FEW_ROWS = 16 };
static const double STEPS_AN_EPOCH = 1e9; /* more than any has */

static guint number_in(GHashTable *seen, gconstpointer key) {
    gpointer number = NULL;
    if (!g_hash_table_lookup_extended(seen, key, NULL, &number))
        g_hash_table_insert(seen, (gpointer)key, number = GUINT_TO_POINTER(g_hash_table_size(seen)));
    return GPOINTER_TO_UINT(number);
}

/* The series so far, each split by the cells of `column`, or else by `places`. */
static Parts split(const Sheet *sheet, const Column *column, const guint *places) {
    g_autoptr(GHashTable) cells = g_hash_table_new(g_str_hash, g_str_equal), seen = g_hash_table_new(NULL, NULL);
    Parts parts = {0};
    for (guint i = 0; i < sheet->sample->len; i++) {
        guint group = column ? number_in(cells, cell_of(sheet->sample->pdata[i], column)) : places[i];
        parts.of[i] = number_in(seen, GUINT_TO_POINTER(sheet->parts.of[i] * SHEET_SAMPLED_ROWS + group));
    }
    parts.count = g_hash_table_size(seen);
    return parts;
}

guint keys_count_cells(const Sheet *sheet, const Column *column) {
    g_autoptr(GHashTable) cells = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sheet->sample->len; i++)
        number_in(cells, cell_of(sheet->sample->pdata[i], column));
    return g_hash_table_size(cells);
}

static void add_key(Sheet *sheet, Column *column) {
    sheet->parts = split(sheet, column, NULL);
    column->is_key = true;
    g_ptr_array_add(sheet->keys, column);
}

void keys_find_named(Sheet *sheet) {
    guint rows = sheet->sample->len;
    bool has_identity = sheet->first[HOLDS_LABEL] || sheet->first[HOLDS_TAG];
    for (guint i = 0; i < sheet->columns->len && sheet->keys->len <= SHEET_MAX_KEYS; i++) {
        Column *column = sheet->columns->pdata[i];
        Holds *holds = &column->heading.holds;
        bool is_first = column == sheet->first[*holds];
        guint cells = keys_count_cells(sheet, column);
        column->usual = cells == 1 ? cell_of(sheet->sample->pdata[0], column) : NULL;
        if (*holds == HOLDS_LOCAL_RANK)
            *holds = sheet->first[HOLDS_RANK] ? HOLDS_TAG : HOLDS_RANK;
        else if ((*holds == HOLDS_NAME && !(sheet->is_long && is_first)) || (*holds == HOLDS_TITLE && !has_identity))
            *holds = HOLDS_TAG;
        bool may_be = *holds == HOLDS_TAG || *holds == HOLDS_DEVICE;
        if (may_be && rows > FEW_ROWS && cells == rows) /* an "index" or a "name" that numbers the rows */
            *holds = HOLDS_OTHER;
        else if (may_be || *holds == HOLDS_LABEL || *holds == HOLDS_RANK || *holds == HOLDS_NAME)
            add_key(sheet, column);
    }
}

double keys_position(const Sheet *sheet, const double at[AXIS_COUNT]) {
    double step = isnan(at[AXIS_STEP]) && !sheet->first[HOLDS_STEP] ? 0 : at[AXIS_STEP];
    double position = sheet->time.column       ? at[AXIS_TIME]
                      : !sheet_has_axis(sheet) ? NAN
                      : isnan(at[AXIS_EPOCH])
                          ? step
                          : floor(at[AXIS_EPOCH]) * STEPS_AN_EPOCH + (step ? step : fmod(at[AXIS_EPOCH], 1));
    return sheet->newest_first ? -position : position;
}

void turns_advance(Turns *turns, double position, bool begins_poll) {
    bool begins = turns->count       ? turns->rows % turns->count == 0
                  : turns->by_header ? begins_poll
                                     : !(fabs(position - turns->last_position) <= turns->gap);
    turns->place = begins || !turns->rows ? 0 : turns->place + 1;
    turns->rows++;
    turns->last_position = position;
}

typedef struct {
    double jumps;                /* the mean change from a series' value to its next, as a share of the two */
    guint drops;                 /* the backs at which the value falls */
    guint pairs, repeats, backs; /* readings that follow another; that stand where it did; and before it */
} Disorder;

typedef struct {
    Sheet *sheet;
    guint rows;
    double positions[SHEET_SAMPLED_ROWS], *steps;
    double moment;     /* half of the mean way from one row to the next */
    GPtrArray *values; /* the numbers of each column of memory */
    Disorder disorder; /* of the series so far */
} Search;

static Disorder disorder_of(const Search *search, const Parts *parts) {
    static const double CLEARLY_LESS = 0.99;
    Disorder disorder = {0};
    for (guint v = 0; v < search->values->len; v++) {
        g_autofree guint *after_last = g_new0(guint, parts->count);
        const double *values = search->values->pdata[v], *positions = search->positions;
        for (guint i = 0; i < search->rows; i++) {
            guint before = after_last[parts->of[i]];
            after_last[parts->of[i]] = isnan(values[i]) ? before : i + 1;
            if (isnan(values[i]) || !before--)
                continue;
            disorder.pairs++;
            disorder.jumps += fabs(values[i] - values[before]) / fmax(fabs(values[i]) + fabs(values[before]), 1);
            bool is_one_step = search->steps[i] == search->steps[before];
            disorder.repeats += fabs(positions[i] - positions[before]) <= (is_one_step ? search->moment : 0);
            disorder.backs += positions[i] < positions[before];
            disorder.drops += positions[i] < positions[before] && values[i] < CLEARLY_LESS * values[before];
        }
    }
    disorder.jumps /= MAX(disorder.pairs, 1);
    return disorder;
}

/* Values that hardly jump are no evidence: a few odd readings could end up in series of their own. */
static bool smooths(const Search *search, Disorder after, double factor) {
    static const double LEAST_JUMPS = 1e-3;
    return search->disorder.jumps > LEAST_JUMPS && factor * after.jumps < search->disorder.jumps;
}

static bool makes_series(const Search *search, const Parts *parts) {
    return parts->count > search->sheet->parts.count && FEWEST_ROWS_A_SERIES * parts->count <= search->rows;
}

/* A number that only goes with memory, such as a batch's length, also makes the values stop jumping. So a column of
 * numbers has to come in turns, or to put the rows in order. */
static bool is_hidden_key(const Search *search, const Column *column, bool is_text, bool may_follow) {
    const Parts *old = &search->sheet->parts, parts = split(search->sheet, column, NULL);
    if (!makes_series(search, &parts))
        return false;
    g_autofree guint *last = g_new0(guint, old->count), *next = g_new0(guint, parts.count + 1);
    guint changes = 0, regular = 0, added = parts.count - old->count;
    for (guint i = 0; i < search->rows; i++) {
        guint from = last[old->of[i]], to = last[old->of[i]] = parts.of[i] + 1;
        changes += from && from != to;
        regular += from != to && next[from] == to;
        next[from] = to;
    }
    bool comes_back = changes >= 2 * added + 1, goes_round = 5 * (regular + 2 * parts.count) >= 4 * search->rows;
    Disorder before = search->disorder, after = disorder_of(search, &parts);
    double rows_a_place = (double)before.pairs / MAX(before.pairs - before.repeats, 1);
    bool orders = before.backs >= added && 10 * after.backs <= before.backs;
    bool ends_repeats = 4 * before.repeats >= before.pairs && 20 * after.repeats < before.repeats &&
                        parts.count <= 2 * rows_a_place * old->count;
    bool is_smoother = smooths(search, after, 2) && (is_text || goes_round);
    /* Where only the steps begin anew and the memory stays, it is one job that goes on to other data. */
    may_follow &= search->sheet->time.column || before.drops;
    return comes_back ? orders || ends_repeats || is_smoother : orders && may_follow;
}

static bool holds_text(const Sheet *sheet, const Column *column) {
    for (guint i = 0; i < sheet->sample->len; i++) {
        const char *cell = cell_of(sheet->sample->pdata[i], column);
        if (cell[strspn(cell, "0123456789.,eE+-")] && !cell_is_missing(cell) && !log_is_value(cell))
            return true;
    }
    return false;
}

static bool find_one_key(Search *search) {
    Sheet *sheet = search->sheet;
    g_ptr_array_set_size(sheet->dormant, 0);
    for (guint i = 0, tried = 0; i < sheet->columns->len && tried < TRIED_COLUMNS; i++) {
        Column *column = sheet->columns->pdata[i];
        Holds holds = column->heading.holds;
        if ((holds != HOLDS_UNKNOWN && holds != HOLDS_ROUND) || column->is_key || column->is_judged ||
            column == sheet->time.column)
            continue;
        tried++;
        /* Series may follow one another. But where only the steps begin anew, a number counts folds or the like. */
        bool is_text = holds_text(sheet, column), may_follow = sheet->time.column || (is_text && holds != HOLDS_ROUND);
        if (column->usual && may_follow) {
            g_ptr_array_add(sheet->dormant, column);
        } else if (is_hidden_key(search, column, is_text, may_follow)) {
            add_key(sheet, column);
            search->disorder = disorder_of(search, &sheet->parts);
            return true;
        }
    }
    return false;
}

/* `is_likely` lets polls that all have the same number of rows be evidence enough. */
static bool try_turns(const Search *search, Turns turns, bool is_likely) {
    Sheet *sheet = search->sheet;
    Turns running = turns;
    g_autofree guint *places = g_new(guint, search->rows);
    guint polls = 0, widest = 0;
    for (guint i = 0; i < search->rows; i++) {
        turns_advance(&running, search->positions[i], g_array_index(sheet->poll_starts, bool, i));
        places[i] = running.place;
        polls += !running.place;
        widest = MAX(widest, running.place + 1);
    }
    Parts parts = split(sheet, NULL, places);
    bool is_even = is_likely && (polls - 1) * widest < search->rows;
    sheet->has_turns = 3 * polls <= 2 * search->rows && widest > sheet->parts.count && makes_series(search, &parts) &&
                       (is_even || smooths(search, disorder_of(search, &parts), 4));
    sheet->turns = turns;
    return sheet->has_turns;
}

/* With no key at all, a row's place in its poll is one. nvidia-smi without an index prints its GPUs a moment apart. */
static bool find_turns(const Search *search) {
    static const double WITHIN_A_POLL = 0.2; /* of the time between two */
    const Sheet *sheet = search->sheet;
    const Column *first = sheet->values->len ? sheet->values->pdata[0] : NULL;
    bool of_gpus = first && first->heading.name == metric_name((Metric){ROLE_USED, 0}) && !sheet->first[HOLDS_DEVICE];
    double longest = 0;
    for (guint i = 1; i < search->rows; i++)
        longest = fmax(longest, search->positions[i] - search->positions[i - 1]);
    /* Stamps that are a minute apart may have lost their seconds. */
    bool is_likely = of_gpus && sheet->time.column && sheet->parts.count == 1 && longest != MINUTE_S;
    bool found = try_turns(search, (Turns){.gap = sheet->time.column ? WITHIN_A_POLL * longest : 0}, is_likely) ||
                 (sheet->log->format->reader != READ_PROSE && try_turns(search, (Turns){.by_header = true}, false));
    for (guint count = 2; !found && (of_gpus || !sheet_has_axis(sheet)) && count <= MOST_GPUS_A_POLL; count++)
        found = try_turns(search, (Turns){.count = count}, false);
    return found;
}

bool keys_find_hidden(Sheet *sheet, GError **error) {
    static const double WIDE_JUMPS = 0.02;
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    Search search = {sheet, sheet->sample->len, .values = values};
    g_autofree double *times = time_sampled(sheet, &sheet->time);
    g_autofree double *steps = search.steps = sheet_numbers(sheet, sheet->first[HOLDS_STEP]);
    g_autofree double *epochs = sheet_numbers(sheet, sheet->first[HOLDS_EPOCH]);
    for (guint i = 0; i < search.rows; i++)
        search.positions[i] =
            keys_position(sheet, (double[]){[AXIS_STEP] = steps[i], [AXIS_EPOCH] = epochs[i], [AXIS_TIME] = times[i]});
    for (guint i = 0; i < sheet->values->len && values->len < TRIED_COLUMNS; i++)
        if (sheet->log->wanted || ((Column *)sheet->values->pdata[i])->heading.holds != HOLDS_SIZE)
            g_ptr_array_add(values, sheet_numbers(sheet, sheet->values->pdata[i]));
    search.moment = sheet->time.column ? sheet_moves(sheet, times).span / search.rows / 2 : 0;
    search.disorder = disorder_of(&search, &sheet->parts);
    const Format *format = sheet->log->format;
    bool has_its_keys = format->signature && format->reader == READ_ALIGNED && sheet->keys->len;
    while (!has_its_keys && sheet->keys->len < SHEET_MAX_KEYS && find_one_key(&search))
        continue;
    sheet->has_unique_positions = !search.disorder.repeats && !sheet->has_records;
    /* Rows that name their phases are one process's. */
    bool has_phases = sheet->first[HOLDS_PHASE] && holds_text(sheet, sheet->first[HOLDS_PHASE]);
    if (has_phases || find_turns(&search) || 4 * search.disorder.repeats < search.disorder.pairs ||
        search.disorder.jumps <= WIDE_JUMPS)
        return true;
    if (sheet->first[HOLDS_STEP])
        return error_set(error, "readings of one step differ widely, and nothing says whose they are; name the column "
                                "that does 'rank' or 'pid', or give --pattern a group of that name");
    text_note(sheet->log->notes,
              "rows with one time or epoch differ widely, and were judged as one series; if they are "
              "of several processes, name the column that says which 'pid' or 'rank'");
    return true;
}
