/* Works out from a sheet's first rows which columns to judge, in what unit, and how it writes numbers. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "import/pattern.h"
#include "import/sheet_parts.h"

enum { LISTED_COLUMNS = 24, PAGE_BYTES = 4096, LEAST_RAW_BYTES = 1 << 24 };

static void find_decimal_mark(Sheet *sheet) {
    int votes[DECIMAL_COMMA + 1] = {0};
    for (guint i = 0; i < sheet->sample->len; i++) {
        const Row *row = sheet->sample->pdata[i];
        for (size_t j = 0; j < row->count; j++)
            votes[cell_decimal_mark(row->cells[j])]++;
    }
    ReaderKind reader = sheet->log->format->reader;
    sheet->decimal = sheet->log->options->decimal                  ? sheet->log->options->decimal
                     : reader == READ_JSON                         ? DECIMAL_POINT
                     : votes[DECIMAL_POINT] > votes[DECIMAL_COMMA] ? DECIMAL_POINT
                     : votes[DECIMAL_COMMA] > votes[DECIMAL_POINT] ? DECIMAL_COMMA
                     : sheet->log->delimiter == ';'                ? DECIMAL_DOUBTFUL
                                                                   : DECIMAL_UNKNOWN;
}

/* What follows the column's first number that is not a bare 0; NULL if it has no number. */
static const char *first_suffix(const Sheet *sheet, const Column *column, const Row **row) {
    const char *found = NULL;
    for (guint i = 0; i < sheet->sample->len; i++) {
        double number = 0;
        const char *rest = NULL;
        if (!cell_number(cell_of(sheet->sample->pdata[i], column), DECIMAL_POINT, &number, &rest, NULL))
            continue;
        *row = sheet->sample->pdata[i];
        found = rest;
        if (number || *rest)
            break;
    }
    return found;
}

static bool has_unit_in_cells(const Sheet *sheet, const Column *column) {
    const Row *row = NULL;
    const char *suffix = first_suffix(sheet, column, &row);
    g_autofree char *unit = suffix ? g_strndup(suffix, strcspn(suffix, " /")) : NULL;
    return unit && (quantity_unit(unit) || *suffix == '/' || quantity_unit(cell_of(row, sheet->first[HOLDS_UNIT])));
}

/* A heading can promise what its cells do not keep. */
static void check_against_cells(Sheet *sheet, Column *column) {
    Heading *heading = &column->heading;
    const Row *row = NULL;
    const char *suffix = first_suffix(sheet, column, &row);
    if (heading->holds >= HOLDS_CAPACITY && suffix && *suffix == '%')
        heading->holds = HOLDS_SPARE;
    if ((heading->holds == HOLDS_STEP || heading->holds == HOLDS_RANK || heading->holds == HOLDS_LOCAL_RANK) && !suffix)
        heading->holds = heading->holds == HOLDS_STEP ? HOLDS_UNKNOWN : HOLDS_TAG;
    if (heading->holds == HOLDS_STEP && !g_ascii_strcasecmp(column->text, "batch")) {
        Moves moves = sheet_column_moves(sheet, column);
        heading->holds = moves.rises > 2 * moves.falls ? HOLDS_STEP : HOLDS_UNKNOWN;
    }
}

/* A "total" that keeps changing is a sum of memory in use, and no capacity. */
static void check_capacity(const Sheet *sheet, Column *column) {
    if (column->heading.holds != HOLDS_CAPACITY || sheet->log->format->signature)
        return;
    enum { MOST_LEVELS = 8 }; /* of unlike machines that no key has told apart yet */
    if (sheet_column_moves(sheet, column).rises > MOST_LEVELS && keys_count_cells(sheet, column) > MOST_LEVELS)
        column->heading.holds = HOLDS_MEMORY;
}

/* Dashboards export raw values and do not name their unit. Whole pages show that it is bytes. */
static void recognise_raw_bytes(const Sheet *sheet, Column *column) {
    g_autofree double *numbers = sheet_numbers(sheet, column);
    double largest = 0;
    for (guint i = 0; i < sheet->sample->len; i++) {
        if (fmod(numbers[i], PAGE_BYTES) > 0)
            return;
        largest = fmax(largest, numbers[i]);
    }
    if (largest < LEAST_RAW_BYTES)
        return;
    column->heading.unit = 1;
    if (column->heading.holds != HOLDS_CAPACITY)
        text_note(sheet->log->notes, "'%s' is read as bytes, since its values are whole pages", column->heading.name);
}

/* `free` does not say which unit it was asked for. Mostly only one gives a machine that exists. */
static double unit_by_total(const Sheet *sheet) {
    static const double SMALLEST_MACHINE = 900e6, LARGEST_MACHINE = 4e12;
    double total = sheet_column_moves(sheet, sheet->first[HOLDS_CAPACITY]).first;
    double found = 0;
    for (int power = 0; power <= 3; power++) {
        double unit = ldexp(1, 10 * power);
        if (total * unit < SMALLEST_MACHINE || !(total * unit <= LARGEST_MACHINE))
            continue;
        if (found)
            return 0;
        found = unit;
    }
    return found;
}

static void find_unit(Sheet *sheet, Column *column) {
    const Log *log = sheet->log;
    if (column->heading.unit || log->options->unit || has_unit_in_cells(sheet, column))
        return;
    if (!log->format->total_shows_unit) {
        recognise_raw_bytes(sheet, column);
    } else if ((column->heading.unit = unit_by_total(sheet))) {
        text_note(log->notes, "its unit is taken to be %s, as no other fits its total; --unit gives another",
                  quantity_unit_name(column->heading.unit));
    }
}

static void choose_unit(const Sheet *sheet, Column *column) {
    double given = sheet->log->options->unit;
    column->unit = given && (sheet->overrides_units || !column->heading.unit) ? given : column->heading.unit;
}

/* Which memory a total is of is plain beside a single one, and else only from its heading. */
static void find_room(Sheet *sheet, Column *column) {
    for (guint i = 0; i < sheet->columns->len && sheet->first[HOLDS_CAPACITY] && !column->room; i++) {
        Column *total = sheet->columns->pdata[i];
        Metric its = total->heading.metric, ours = column->heading.metric;
        bool alike = its.device == ours.device && (ours.device >= 0 || sheet->log->format->signature);
        if (total->heading.holds == HOLDS_CAPACITY && total != column && (sheet->values->len == 1 || alike)) {
            column->room = total;
            total->is_capacity = true;
        }
    }
}

bool layout_settle(Sheet *sheet, Column *column, GError **error) {
    Holds holds = column->heading.holds;
    bool is_named = column != sheet->columns->pdata[column->index];
    choose_unit(sheet, column);
    column->is_judged = sheet_may_judge(sheet, column) && (holds != HOLDS_VALUE || column->is_wanted);
    if (is_named)
        return true;
    column->is_judged &= !sheet->is_long;
    if (column->is_judged)
        g_ptr_array_add(sheet->values, column);
    if (holds == HOLDS_RANK || holds == HOLDS_DEVICE || holds == HOLDS_UNIT)
        sheet->first[holds] = sheet->first[holds] ? sheet->first[holds] : column;
    bool is_key = holds == HOLDS_LABEL || holds == HOLDS_TAG || holds == HOLDS_RANK || holds == HOLDS_DEVICE;
    return !is_key || streams_add_key(sheet, column, error);
}

static void pick_values(Sheet *sheet) {
    bool is_open = !sheet->first[HOLDS_MEMORY] && !sheet->first[HOLDS_HIGH_WATER] && !sheet->log->wanted;
    for (guint i = 0; i < sheet->columns->len; i++) {
        Column *column = sheet->columns->pdata[i];
        Holds holds = column->heading.holds;
        /* A dashboard names its series after pods and hosts, and only the cells show that they are sizes. */
        bool is_size = is_open && holds == HOLDS_UNKNOWN && !g_str_has_prefix(column->text, "column ") &&
                       !column->heading.unit && has_unit_in_cells(sheet, column);
        column->is_judged = sheet->is_long         ? column == sheet->first[HOLDS_VALUE]
                            : holds == HOLDS_VALUE ? is_open || column->is_wanted
                                                   : is_size || sheet_may_judge(sheet, column);
        if (column->is_judged)
            g_ptr_array_add(sheet->values, column);
    }
}

/* --unit is for the values that lack one. Only where none does can it be meant to correct the headings. */
static void settle_units(Sheet *sheet) {
    sheet->overrides_units = true;
    for (guint i = 0; i < sheet->columns->len; i++) {
        Column *column = sheet->columns->pdata[i];
        if (column->is_judged || column->heading.holds == HOLDS_CAPACITY)
            find_unit(sheet, column);
        sheet->overrides_units &=
            !column->is_judged || sheet->is_long || column->heading.unit || has_unit_in_cells(sheet, column);
    }
    for (guint i = 0; i < sheet->columns->len; i++)
        choose_unit(sheet, sheet->columns->pdata[i]);
}

/* Where used and free make up the whole that the percentage is of, the caches are counted as used. */
static void find_caches(Sheet *sheet) {
    static const double ROUNDING_PERCENT = 0.06;
    const Format *format = sheet->log->format;
    if (!format->caches || sheet->values->len != 1 || sheet->values->pdata[0] != sheet->first[HOLDS_MEMORY])
        return;
    g_autofree double *used = sheet_numbers(sheet, sheet->values->pdata[0]);
    g_autofree double *unused = sheet_numbers(sheet, g_hash_table_lookup(sheet->by_heading, format->free));
    g_autofree double *share = sheet_numbers(sheet, g_hash_table_lookup(sheet->by_heading, format->share));
    guint last = sheet->sample->len - 1;
    if (!(fabs(100 * used[last] / (used[last] + unused[last]) - share[last]) < ROUNDING_PERCENT))
        return;
    g_auto(GStrv) headings = g_strsplit(format->caches, " ", -1);
    for (char **heading = headings; *heading; heading++)
        if (g_hash_table_contains(sheet->by_heading, *heading))
            g_ptr_array_add(sheet->caches, g_hash_table_lookup(sheet->by_heading, *heading));
    text_note(sheet->log->notes, "this version of %s counts the page cache as used, so that was taken off",
              format->name);
}

static void find_firsts(Sheet *sheet) {
    memset((void *)sheet->first, 0, sizeof sheet->first);
    for (guint i = sheet->columns->len; i-- > 0;) {
        const Column *column = sheet->columns->pdata[i], *later = sheet->first[column->heading.holds];
        /* Beside a "metric", a "name" is rather a pod's or a GPU's. Beside a step, a "batch" is rather a size. */
        if (!later || !pattern_finds("(?i)^(?:name|batch)$", column->text))
            sheet->first[column->heading.holds] = column;
    }
}

bool layout_find(Sheet *sheet, GError **error) {
    sheet->settled_columns = sheet->columns->len;
    find_decimal_mark(sheet);
    for (guint i = 0; i < sheet->columns->len; i++)
        check_against_cells(sheet, sheet->columns->pdata[i]);
    find_firsts(sheet);
    sheet->is_long = sheet->first[HOLDS_NAME] && sheet->first[HOLDS_VALUE];
    keys_find_named(sheet);
    for (guint i = 0; i < sheet->columns->len; i++)
        check_capacity(sheet, sheet->columns->pdata[i]);
    find_firsts(sheet);
    pick_values(sheet);
    if (!sheet->has_records && !layout_check(sheet, error))
        return false;
    settle_units(sheet);
    for (guint i = 0; i < sheet->values->len; i++)
        find_room(sheet, sheet->values->pdata[i]);
    find_caches(sheet);
    axes_find(sheet);
    return sheet->keys->len <= SHEET_MAX_KEYS ? keys_find_hidden(sheet, error)
                                              : error_set(error, "it has more than %d keys", SHEET_MAX_KEYS);
}

static char *list_columns(const Sheet *sheet) {
    GPtrArray *columns = sheet->is_long ? sheet->named : sheet->columns;
    if (columns->len && strcmp(((const Column *)columns->pdata[0])->text, "column 1") == 0)
        return g_strdup_printf("it has no header, so give the column's number, from 1 to %u", columns->len);
    GString *list = g_string_new(sheet->is_long ? "its series are" : "its columns are");
    for (guint i = 0; i < MIN(columns->len, LISTED_COLUMNS); i++)
        g_string_append_printf(list, "%s '%.60s'", i ? "," : "", ((const Column *)columns->pdata[i])->text);
    return g_string_free(g_string_append(list, columns->len > LISTED_COLUMNS ? " and more" : ""), FALSE);
}

static bool has_column(GPtrArray *columns, const char *wanted) {
    for (guint i = 0; i < columns->len; i++)
        if (log_names(wanted, ((const Column *)columns->pdata[i])->text))
            return true;
    return false;
}

bool layout_check(const Sheet *sheet, GError **error) {
    if (sheet->is_long && !sheet->laid_out)
        return true; /* its rows have yet to name their series */
    GPtrArray *wanted = sheet->log->wanted;
    g_autofree char *columns = list_columns(sheet);
    for (guint i = 0; wanted && i < wanted->len && sheet->columns->len; i++)
        if (!has_column(sheet->columns, wanted->pdata[i]) && !has_column(sheet->named, wanted->pdata[i]) &&
            !g_ascii_string_to_unsigned(wanted->pdata[i], 10, 1, sheet->columns->len, NULL, NULL))
            return error_set(error, "--column %s: there is no such column; %s", (char *)wanted->pdata[i], columns);
    /* In text, the columns are only what was picked out of it. */
    ReaderKind reader = sheet->log->format->reader;
    bool found = !sheet->columns->len || reader == READ_PROSE || reader == READ_PATTERNS;
    GPtrArray *candidates = sheet->is_long ? sheet->named : sheet->columns;
    for (guint i = 0; i < candidates->len; i++) {
        const Column *column = candidates->pdata[i];
        found |= column->is_judged || (!sheet->sample->len && sheet_may_judge(sheet, column));
    }
    const char *advice = sheet->log->format->advice;
    return found ||
           (advice && error_set(error, "%s. To judge another column, name it with --column (%s)", advice, columns)) ||
           error_set(error, "cannot tell which column is memory in use; name it with --column (%s)", columns);
}
