#include "store/rules.h"

#include <string.h>

#include "base/cell.h"
#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"

enum { MAX_FIELDS = 12, ABSENT = -1 };
/* The first four follow LimitKind. */
static const char *const LIMIT_FIELDS[] = {"max_growth", "max_peak", "max_skew", "capacity",
                                           "metric",     "scenario", NULL};
enum { FIELD_METRIC = LIMIT_KINDS, FIELD_SCENARIO };
static const char *const SUPPRESSION_FIELDS[] = {"pattern", "max_bytes", "reason", NULL};
enum { FIELD_PATTERN, FIELD_MAX_BYTES, FIELD_REASON };

typedef struct Reader {
    const char *const *fields;
    int column[MAX_FIELDS];
    size_t width; /* 0 until the header */
    bool (*take)(struct Reader *, const Row *, GError **);
    const char *scenario;
    Policy *policy;
    FieldsReader *other; /* for a table that is no policy's */
    void *context;
} Reader;

struct Fields {
    const Reader *reader;
    const Row *row;
};

static int field_named(const Reader *reader, const char *cell) {
    g_autofree char *name = g_strdelimit(g_ascii_strdown(cell + strspn(cell, "-"), -1), "- ", '_');
    for (int field = 0; reader->fields[field]; field++)
        if (strcmp(name, reader->fields[field]) == 0)
            return field;
    return ABSENT;
}

static bool is_header(const Reader *reader, const Row *row) {
    int known = 0;
    for (size_t i = 0; i < row->count; i++)
        known += field_named(reader, row->cells[i]) != ABSENT;
    return known >= (reader->other ? MAX_FIELDS / 2 : reader->width ? 2 : 1);
}

/* People add columns of remarks. But one that looks like a limit with a slip in its name must not be passed over. */
static bool looks_like_a_field(const Reader *reader, const char *cell) {
    g_autofree char *near = text_near(cell, reader->fields);
    return near || g_regex_match_simple("max|limit|growth|peak|skew", cell, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool read_header(Reader *reader, const Row *row, GError **error) {
    reader->width = row->count;
    for (int field = 0; field < MAX_FIELDS; field++)
        reader->column[field] = ABSENT;
    for (size_t i = 0; i < row->count; i++) {
        int field = field_named(reader, row->cells[i]);
        g_autofree char *known = g_strjoinv(", ", (char **)reader->fields);
        if (field == ABSENT && *row->cells[i] && looks_like_a_field(reader, row->cells[i]))
            return error_set(error, "'%.40s' is none of %s", row->cells[i], known) ||
                   row_blame(row, (int)i, NULL, error);
        if (field != ABSENT && reader->column[field] != ABSENT)
            return error_set(error, "'%s' stands twice", row->cells[i]) || row_blame(row, (int)i, NULL, error);
        if (field != ABSENT)
            reader->column[field] = (int)i;
    }
    return true;
}

static bool read_row(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    if (row_is_comment(row))
        return true;
    if (is_header(reader, row))
        return read_header(reader, row, error);
    for (size_t i = reader->width; reader->width && i < row->count; i++)
        if (*row->cells[i])
            return error_set(error, "there are only %zu columns; does a cell hold an unquoted '%c'?", reader->width,
                             row->delimiter) ||
                   row_blame(row, (int)i, NULL, error);
    /* Dropping a rule would loosen the gate, so a cut-off one is an error here and not in a log. */
    if (reader->width && row->unterminated && row->count < reader->width)
        return error_set(error, "line %zu is cut off", row->line);
    return !reader->width || reader->take(reader, row, error);
}

static const char *field_of(const Reader *reader, const Row *row, int field) {
    const char *cell = row_cell(row, reader->column[field]);
    return cell_is_missing(cell) ? "" : cell;
}

/* The cell with its number written as the command line takes it. */
static char *plain_size(const char *cell, const Row *row, GError **error) {
    double number = 0;
    const char *rest = NULL;
    g_autoptr(GError) unclear = NULL;
    if (cell_number(cell, row->delimiter == ';' ? DECIMAL_DOUBTFUL : DECIMAL_UNKNOWN, &number, &rest, &unclear))
        return g_strconcat(quantity_plain(number).text, rest, NULL);
    error_set(error,
              g_ascii_isdigit(*cell) ? "'%.40s' may hold a decimal mark or digit groups; write it without groups"
                                     : "'%.40s' is no size; write it as in 512, 64KiB or 1.5GB",
              cell);
    return NULL;
}

static bool take_limits(Reader *reader, const Row *row, GError **error) {
    const char *scenario = field_of(reader, row, FIELD_SCENARIO), *metric = field_of(reader, row, FIELD_METRIC);
    bool applies = !*scenario || (reader->scenario && !g_ascii_strcasecmp(scenario, reader->scenario));
    g_auto(Policy) unused;
    policy_init(&unused);
    for (int kind = 0; kind < LIMIT_KINDS; kind++) {
        const char *cell = field_of(reader, row, kind);
        if (!*cell)
            continue;
        g_autofree char *size = plain_size(cell, row, error);
        g_autofree char *text = size ? g_strconcat(metric, *metric ? "=" : "", size, NULL) : NULL;
        if (!text || !policy_add_limit(applies ? reader->policy : &unused, kind, text, error))
            return row_blame(row, reader->column[kind], LIMIT_FIELDS[kind], error);
    }
    return true;
}

static bool take_suppression(Reader *reader, const Row *row, GError **error) {
    for (int field = 0; SUPPRESSION_FIELDS[field]; field++)
        if (!*field_of(reader, row, field))
            return error_set(error, "line %zu: a suppression needs a %s", row->line, SUPPRESSION_FIELDS[field]);
    g_autofree char *size = plain_size(field_of(reader, row, FIELD_MAX_BYTES), row, error);
    g_autofree char *pattern = text_printable(field_of(reader, row, FIELD_PATTERN));
    g_autofree char *reason = text_printable(field_of(reader, row, FIELD_REASON));
    Suppression suppression = {.pattern = g_intern_string(pattern), .reason = g_intern_string(reason)};
    if (!size || !quantity_size(size, &suppression.max_bytes, error))
        return row_blame(row, reader->column[FIELD_MAX_BYTES], SUPPRESSION_FIELDS[FIELD_MAX_BYTES], error);
    g_array_append_val(reader->policy->suppressions, suppression);
    return true;
}

/* The header shows the delimiter: it is what stands beside the name of a column. */
static char header_delimiter(const Reader *reader, const char *text) {
    g_autofree char *names = g_strdelimit(g_strjoinv("|", (char **)reader->fields), "_", '.');
    g_autofree char *pattern = g_strdup_printf("^(?!#)(?|[ \"-]*(?:%s)[ \"]*([,;|\t])|"
                                               ".*?([,;|\t])[ \"-]{0,16}(?:%s)[ \"]*(?:\\1|$)|(?:%s)( ) *(?:%s))",
                                               names, names, names, names);
    g_autoptr(GRegex) header =
        g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW | G_REGEX_NEWLINE_ANYCRLF, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int place = 0;
    bool found = g_regex_match(header, text, 0, &match) && g_match_info_fetch_pos(match, 1, &place, NULL);
    return (char)(found ? text[place] : ',');
}

static bool read_rules(const char *path, Reader *reader, GError **error) {
    g_autofree char *known = g_strjoinv(",", (char **)reader->fields);
    g_autoptr(Source) source = source_open(path, error);
    if (!source || !table_read(source, header_delimiter(reader, source->text), read_row, reader, error))
        return error_within(error, "%s", path);
    return reader->width || error_set(error, "%s has no header; its columns may be %s", path, known);
}

bool rules_read_limits(const char *path, const char *scenario, Policy *policy, GError **error) {
    return read_rules(
        path, &(Reader){.fields = LIMIT_FIELDS, .take = take_limits, .scenario = scenario, .policy = policy}, error);
}

bool rules_read_suppressions(const char *path, Policy *policy, GError **error) {
    return read_rules(path, &(Reader){.fields = SUPPRESSION_FIELDS, .take = take_suppression, .policy = policy}, error);
}

const char *rules_field(const Fields *fields, int field) {
    return row_cell(fields->row, fields->reader->column[field]);
}

bool rules_size(const Fields *fields, int field, double *bytes, GError **error) {
    g_autofree char *size = plain_size(rules_field(fields, field), fields->row, error);
    return size && quantity_size(size, bytes, error);
}

bool rules_blame(const Fields *fields, int field, GError **error) {
    return row_blame(fields->row, fields->reader->column[field], fields->reader->fields[field], error);
}

static bool take_other(Reader *reader, const Row *row, GError **error) {
    return reader->other(reader->context, &(Fields){reader, row}, error);
}

bool rules_read_table(const char *path, const char *const *names, FieldsReader *reader, void *context, GError **error) {
    return read_rules(path, &(Reader){.fields = names, .take = take_other, .other = reader, .context = context}, error);
}
