#include "store/baselines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "store/folder.h"
#include "store/rules.h"
#include "store/writer.h"

static const char *const FIELDS[] = {"kind",      "rank", "metric", "phase",    "name",        "value",
                                     "tolerance", "per",  "role",   "function", "fingerprint", NULL};
enum { KIND, RANK, METRIC, PHASE, NAME, VALUE, TOLERANCE, PER, ROLE, FUNCTION, FINGERPRINT, FIELD_COUNT };
/* An owner with less of its figure is left out. */
static const double LEAST_PORTION = 0.005;
enum { MAX_PORTIONS = 24 };

static void add_row(GString *rows, const char *const cells[FIELD_COUNT]) {
    for (int field = 0; field < FIELD_COUNT; field++)
        csv_add_text(rows, cells[field]);
    csv_end_row(rows);
}

/* Few digits keep a diff quiet. */
static ShortText amount_text(double amount, int digits, bool is_bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB"};
    int unit = is_bytes && amount >= 10 ? (int)fmin(log2(amount / 10) / 10, 3) : 0;
    double number = fmax(ldexp(amount, -10 * unit), 0), scale = pow(10, digits - 1 - floor(log10(fmax(number, 1e-6))));
    ShortText text = quantity_plain(round(number * scale) / scale);
    g_strlcat(text.text, is_bytes ? UNITS[unit] : "", sizeof text.text);
    return text;
}

/* From the working folder if it lies below that, and otherwise from its package or by its name alone. */
static const char *relative(const char *site) {
    g_autofree char *here = g_get_current_dir(), *prefix = g_strconcat(here, "/", NULL);
    const char *installed = g_strrstr(site, "-packages/");
    if (installed)
        return strchr(installed, '/') + 1;
    if (g_str_has_prefix(site, prefix))
        return site + strlen(prefix);
    return *site == '/' ? strrchr(site, '/') + 1 : site;
}

static int larger_first(gconstpointer a, gconstpointer b) {
    return (((const Portion *)a)->amount < ((const Portion *)b)->amount) -
           (((const Portion *)a)->amount > ((const Portion *)b)->amount);
}

static int by_name(gconstpointer a, gconstpointer b) {
    const Portion *first = a, *second = b;
    int order = g_strcmp0(second->holder, first->holder);
    order = order || first->holder ? order : strverscmp(relative(first->site), relative(second->site));
    return order ? order : (int)first->purpose - (int)second->purpose;
}

/* The highest peak's owners stand with its phase, if it has a row. */
static bool is_listed_elsewhere(const Baseline *baseline, const Figure *figure) {
    const Figure *end = figure_at(baseline, 0) + baseline->figures->len;
    for (const Figure *other = figure + 1; !figure->phase && other < end && other->phase; other++)
        if (other->value == figure->value)
            return true;
    return false;
}

static void add_figure(GString *rows, const Baseline *baseline, const Figure *figure, int more_digits) {
    const RoleTraits *traits = metric_traits(metric_from_name(figure->metric).role);
    bool is_bytes = traits->is_bytes || metric_from_name(figure->metric).role == ROLE_COUNTER;
    ShortText rank = quantity_plain(figure->rank), value = amount_text(figure->value, 4 + more_digits, is_bytes),
              tolerance = amount_text(figure->tolerance, 2 + more_digits, is_bytes),
              length = amount_text(figure->length, 4, false);
    const char *per = figure->measure == MEASURE_RATE ? axis_name(figure->per) : NULL;
    const char *cells[FIELD_COUNT] = {
        measure_name(figure->measure), rank.text, figure->metric, figure->phase, NULL, value.text, tolerance.text, per};
    add_row(rows, cells);
    cells[TOLERANCE] = NULL;
    if (figure->length > 0) {
        cells[KIND] = "length";
        cells[VALUE] = length.text;
        add_row(rows, cells);
    }
    g_autoptr(GArray) portions = g_array_copy(figure->portions);
    g_array_sort(portions, larger_first);
    guint count = is_listed_elsewhere(baseline, figure) ? 0 : MIN(portions->len, MAX_PORTIONS);
    while (count && g_array_index(portions, Portion, count - 1).amount < LEAST_PORTION * figure->value)
        count--;
    g_array_sort(g_array_set_size(portions, count), by_name);
    for (guint i = 0; i < count; i++) {
        const Portion *portion = &g_array_index(portions, Portion, i);
        value = amount_text(portion->amount, 3, is_bytes);
        cells[KIND] = portion->holder ? "holder" : "line";
        cells[NAME] = portion->holder ? portion->holder : relative(portion->site);
        cells[VALUE] = value.text;
        cells[ROLE] = portion->purpose ? purpose_name(portion->purpose) : NULL;
        cells[FUNCTION] = portion->function;
        cells[FINGERPRINT] = portion->fingerprint;
        add_row(rows, cells);
    }
}

static void add_names(GString *rows, const char *kind, json_t *values) {
    g_autoptr(GList) names = NULL;
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
        names = g_list_insert_sorted(names, (gpointer)json_object_iter_key(at), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        const char *value = json_string_value(json_object_get(values, name->data));
        if (value && !strchr(value, '/'))
            add_row(rows, (const char *[FIELD_COUNT]){kind, [NAME] = name->data, value});
    }
}

static char *text_with(const Baseline *baseline, int more_digits) {
    GString *rows = g_string_new(NULL);
    add_row(rows, FIELDS);
    add_row(rows, (const char *[FIELD_COUNT]){"format", [VALUE] = quantity_plain(BASELINE_FORMAT).text});
    add_names(rows, "fact", baseline->facts);
    add_names(rows, "package", baseline->packages);
    const Figure *figure = NULL;
    for (guint i = 0; (figure = figure_at(baseline, i)); i++)
        add_figure(rows, baseline, figure, more_digits);
    /* It shows that the file is whole, since a figure that is lost would loosen the gate. */
    add_row(rows, (const char *[FIELD_COUNT]){"end"});
    return g_string_free(rows, FALSE);
}

char *baselines_text(const Baseline *baseline) {
    return text_with(baseline, 0);
}

char *baselines_exact_text(const Baseline *baseline) {
    return text_with(baseline, 6);
}

typedef struct {
    Baseline *baseline;
    GArray *details; /* Detail. People sort such files, so a row may come before its figure. */
    bool has_format, has_end;
} Reading;

typedef struct {
    Figure of;
    Portion portion; /* has neither a site nor a holder for a length */
} Detail;

static const char *text_of(const char *cell) {
    g_autofree char *printable = text_printable(cell + (cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1])));
    return *printable ? g_intern_string(printable) : NULL;
}

static bool read_amount(const Fields *fields, int field, double *amount, GError **error) {
    return rules_size(fields, field, amount, error) || rules_blame(fields, field, error);
}

static bool read_key(const Fields *fields, Figure *figure, GError **error) {
    gint64 rank = 0;
    if (!g_ascii_string_to_signed(rules_field(fields, RANK), 10, 0, G_MAXINT32, &rank, NULL))
        return error_set(error, "'%.40s' is no rank", rules_field(fields, RANK)) || rules_blame(fields, RANK, error);
    *figure = (Figure){(int)rank, text_of(rules_field(fields, METRIC)), .phase = text_of(rules_field(fields, PHASE))};
    const char *per = rules_field(fields, PER);
    figure->measure = *per ? MEASURE_RATE : MEASURE_PEAK;
    while (*per && figure->per < AXIS_COUNT && strcmp(per, axis_name(figure->per)) != 0)
        figure->per++;
    if (figure->per == AXIS_COUNT)
        return error_set(error, "'%.40s' is none of step, epoch and s", per) || rules_blame(fields, PER, error);
    return figure->metric || error_set(error, "the metric is missing") || rules_blame(fields, METRIC, error);
}

static bool read_figure(Reading *reading, const Fields *fields, Measure measure, GError **error) {
    Figure figure;
    if (!read_key(fields, &figure, error) || !read_amount(fields, VALUE, &figure.value, error) ||
        !read_amount(fields, TOLERANCE, &figure.tolerance, error))
        return false;
    if ((measure == MEASURE_RATE) != (figure.measure == MEASURE_RATE))
        return error_set(error, "a rate has a unit here, and nothing else has") || rules_blame(fields, PER, error);
    figure.measure = measure;
    baseline_add(reading->baseline, figure);
    return true;
}

static bool read_detail(Reading *reading, const Fields *fields, const char *kind, GError **error) {
    const char *name = text_of(rules_field(fields, NAME));
    Detail detail = {.portion = {.site = strcmp(kind, "line") == 0 ? name : NULL,
                                 .holder = strcmp(kind, "holder") == 0 ? name : NULL,
                                 .function = g_intern_string(rules_field(fields, FUNCTION)),
                                 .fingerprint = text_of(rules_field(fields, FINGERPRINT)),
                                 .purpose = purpose_from_name(rules_field(fields, ROLE))}};
    if (!name && strcmp(kind, "length") != 0)
        return error_set(error, "a %s needs a name", kind) || rules_blame(fields, NAME, error);
    if (!read_key(fields, &detail.of, error) || !read_amount(fields, VALUE, &detail.portion.amount, error))
        return false;
    g_array_append_val(reading->details, detail);
    return true;
}

static bool read_row(void *context, const Fields *fields, GError **error) {
    Reading *reading = context;
    const char *kind = rules_field(fields, KIND), *name = text_of(rules_field(fields, NAME));
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (strcmp(kind, measure_name(measure)) == 0)
            return read_figure(reading, fields, measure, error);
    if (g_strv_contains((const char *[]){"line", "holder", "length", NULL}, kind))
        return read_detail(reading, fields, kind, error);
    double format = 0;
    if (name && (strcmp(kind, "fact") == 0 || strcmp(kind, "package") == 0))
        json_object_set_new(*kind == 'f' ? reading->baseline->facts : reading->baseline->packages, name,
                            json_text(text_of(rules_field(fields, VALUE))));
    else if (strcmp(kind, "end") == 0)
        reading->has_end = true;
    else if (strcmp(kind, "format") != 0)
        return error_set(error, "'%.40s' is no kind of row that a baseline has", kind) ||
               rules_blame(fields, KIND, error);
    else if (!(reading->has_format = read_amount(fields, VALUE, &format, error)))
        return false;
    return format <= BASELINE_FORMAT ||
           error_set(error, "it has format %g, and this memcurve reads up to %d; use a newer one", format,
                     BASELINE_FORMAT);
}

static void attach_details(Baseline *baseline, const GArray *details) {
    for (guint i = 0; i < details->len; i++) {
        const Detail *detail = &g_array_index(details, Detail, i);
        Figure *figure = baseline_find(baseline, &detail->of);
        if (figure && (detail->portion.site || detail->portion.holder))
            g_array_append_val(figure->portions, detail->portion);
        else if (figure)
            figure->length = detail->portion.amount;
    }
    Figure *figure = NULL, *whole = NULL;
    for (guint i = 0; (figure = figure_at(baseline, i)); i++) {
        whole = figure->phase ? whole : figure;
        if (whole && whole != figure && whole->value == figure->value && !whole->portions->len)
            g_array_append_vals(whole->portions, figure->portions->data, figure->portions->len);
    }
}

/* Two versions of the file have been joined, and either might be the one that is meant. */
static bool has_each_once(const Baseline *baseline, GError **error) {
    const Figure *figure = NULL;
    for (guint i = 0; (figure = figure_at(baseline, i)); i++) {
        const Figure *other = baseline_find(baseline, figure);
        if (other->value != figure->value || other->tolerance != figure->tolerance)
            return error_set(error, "the %s of %s%s%s on rank %d stands twice, with different figures",
                             measure_name(figure->measure), figure->metric, figure->phase ? " in " : "",
                             figure->phase ? figure->phase : "", figure->rank);
    }
    return true;
}

static Baseline *read_from(const char *path, const char *name, GError **error) {
    g_autoptr(Baseline) baseline = baseline_new();
    g_autoptr(GArray) details = g_array_new(FALSE, FALSE, sizeof(Detail));
    Reading reading = {baseline, details, false, false};
    if (!rules_read_table(path, FIELDS, read_row, &reading, error))
        return NULL;
    baseline_sort(baseline);
    attach_details(baseline, details);
    if (!reading.has_format || !baseline->figures->len)
        error_set(error, "%s is no baseline; `memcurve baseline RUN` prints one", name);
    else if (!reading.has_end)
        error_set(error, "%s is cut off: it lacks the row `end`", name);
    else if (has_each_once(baseline, error) || error_within(error, "%s", name))
        return g_steal_pointer(&baseline);
    return NULL;
}

Baseline *baselines_read(const char *path, GError **error) {
    return read_from(path, path, error);
}

Baseline *baselines_parse(const char *text, GError **error) {
    g_autofree char *path = writer_in_memory(NULL, text);
    return path || error_set(error, "there is no memory for the baseline") ? read_from(path, "the baseline", error)
                                                                           : NULL;
}
