#include "store/curves.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"
#include "model/phase.h"
#include "store/migrate.h"

enum { COLUMN_RANK, COLUMN_TIME, COLUMN_STEP, COLUMN_EPOCH, COLUMN_PHASE, COLUMN_METRIC, COLUMN_VALUE, COLUMN_COUNT };
enum { MAX_METRICS = 16384, MAX_PHASES = 1024 };

typedef struct Target {
    Curve *curve; /* NULL for a metric that is not wanted */
    bool has_steps;
    const char *name; /* as the file has it */
    size_t name_length;
    struct Target *next; /* whose row came after this one's the last time */
} Target;

typedef struct {
    const CurveFilter *filter;
    RankCurves *rank;
    GPtrArray *ranks; /* outside a run folder, where the rows say whose they are; else NULL */
    GHashTable *targets_by_rank;
    size_t metrics;
    GStrv columns;
    bool has_header;
    GHashTable *targets; /* by the metric's name */
    GHashTable *phases;
    guint next_event;
    unsigned jobs_phases; /* PhaseKind flags: the names that the job gives itself by now */
    Sample sample;        /* of the row before, whose phase is mostly this row's too */
    Target *target;       /* likewise; NULL if that was no measurement */
} Reader;

static const char *interned(const char *text) {
    g_autofree char *printable = text_printable(text);
    return g_intern_string(printable);
}

static gboolean is_same_name(gconstpointer a, gconstpointer b) {
    return g_ascii_strcasecmp(a, b) == 0;
}

static Target *target_of(Reader *reader, const char *name, GError **error) {
    Target *target = g_hash_table_lookup(reader->targets, name);
    if (target)
        return target;
    if (reader->metrics++ == MAX_METRICS) {
        error_set(error, "there are more than %d metrics", MAX_METRICS);
        return NULL;
    }
    target = g_memdup2(&(Target){.name = g_strdup(name), .name_length = strlen(name)}, sizeof *target);
    g_hash_table_insert(reader->targets, (char *)target->name, target);
    GPtrArray *wanted = reader->filter->metrics;
    if (!wanted || !wanted->len || g_ptr_array_find_with_equal_func(wanted, name, is_same_name, NULL))
        g_ptr_array_add(reader->rank->curves, target->curve = curve_new(interned(name), metric_from_name(name)));
    return target;
}

/* NaN for an empty cell. */
static bool read_number(const Reader *reader, const Row *row, int column, double *number, GError **error) {
    const char *cell = row->cells[column];
    *number = NAN;
    return !*cell || quantity_number(cell, number) || error_set(error, "'%.40s' is no number", cell) ||
           row_blame(row, column, reader->columns[column], error);
}

static bool read_header(Reader *reader, const Row *row, GError **error) {
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (strcmp(row_cell(row, column), reader->columns[column]) != 0)
            return error_set(error, "its first line is not " CURVES_HEADER);
    return reader->has_header = true;
}

static GHashTable *new_targets(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* A rank's curves and the targets that lead to them, in a file that may hold several ranks. */
typedef struct {
    RankCurves *rank;
    GHashTable *targets;
} RankTargets;

static void rank_targets_free(gpointer data) {
    g_hash_table_unref(((RankTargets *)data)->targets);
    g_free(data);
}

static bool turn_to_rank(Reader *reader, const Row *row, GError **error) {
    double number = 0;
    if (!read_number(reader, row, COLUMN_RANK, &number, error))
        return false;
    int rank = number >= 0 && number < G_MAXINT ? (int)number : 0;
    if (reader->rank && reader->rank->rank == rank)
        return true;
    RankTargets *found = g_hash_table_lookup(reader->targets_by_rank, GINT_TO_POINTER(rank));
    if (!found) {
        found = g_memdup2(&(RankTargets){rank_curves_new(rank), new_targets()}, sizeof *found);
        g_hash_table_insert(reader->targets_by_rank, GINT_TO_POINTER(rank), found);
        g_ptr_array_add(reader->ranks, found->rank);
    }
    reader->rank = found->rank;
    reader->targets = found->targets;
    return true;
}

static void read_phase(Reader *reader, const char *name) {
    Sample *sample = &reader->sample;
    const GArray *events = reader->rank->events;
    unsigned before = reader->jobs_phases;
    for (; reader->next_event < events->len; reader->next_event++) {
        const Event *event = &g_array_index(events, Event, reader->next_event);
        bool is_named = strcmp(event->kind, EVENT_NAMED_PHASE) == 0;
        if (!is_named && strcmp(event->kind, EVENT_SEEN_PHASE) != 0)
            continue;
        if (!(event->at[AXIS_TIME] <= sample->at[AXIS_TIME]))
            break;
        reader->jobs_phases =
            is_named ? reader->jobs_phases | phase_kind(event->text) : reader->jobs_phases & ~phase_kind(event->text);
    }
    if (reader->jobs_phases == before && strcmp(name, sample->phase ? sample->phase : "") == 0)
        return;
    sample->phase = *name ? text_intern_among(reader->phases, MAX_PHASES, name) : NULL;
    if (phase_kind(sample->phase) & reader->jobs_phases)
        sample->phase = phase_named_by_job(sample->phase);
}

static void add_sample(const Reader *reader, Target *target, Sample sample) {
    double step = sample.at[AXIS_STEP], last_step = reader->filter->last_step;
    if (!target->curve || isnan(sample.value) || (last_step > 0 && step > last_step))
        return;
    /* Rows lose their step when the job's marks can no longer be read, and are then judged by the clock. */
    if (target->has_steps && isnan(step))
        curve_restart(target->curve);
    target->has_steps = step > 0;
    sample.at[AXIS_STEP] = step == 0 ? NAN : step; /* no step has ended yet */
    curve_add(target->curve, &sample);
}

static bool read_row(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    Target *before = g_steal_pointer(&reader->target);
    const RankCurves *rank = reader->rank;
    if (row->unterminated)
        return true;
    if (!reader->has_header || (reader->ranks && row->cells[0][0] == CURVES_HEADER[0]))
        return read_header(reader, row, error);
    if (row->count != COLUMN_COUNT)
        return error_set(error, "line %zu has %zu cells, and should have %d", row->line, row->count, COLUMN_COUNT);
    if (reader->ranks && !turn_to_rank(reader, row, error))
        return false;
    Sample *sample = &reader->sample;
    Target *target = reader->target = target_of(reader, row->cells[COLUMN_METRIC], error);
    if (!target || !read_number(reader, row, COLUMN_TIME, &sample->at[AXIS_TIME], error) ||
        !read_number(reader, row, COLUMN_STEP, &sample->at[AXIS_STEP], error) ||
        !read_number(reader, row, COLUMN_EPOCH, &sample->at[AXIS_EPOCH], error) ||
        !read_number(reader, row, COLUMN_VALUE, &sample->value, error))
        return false;
    read_phase(reader, row->cells[COLUMN_PHASE]);
    if (before && rank == reader->rank)
        before->next = strpbrk(target->name, ",\"\r\n") ? NULL : target;
    add_sample(reader, target, *sample);
    return true;
}

/* The rows of one moment differ only in their metric and value, and the metrics mostly come in the same order. */
static size_t follow_rows(void *context, const char *row, const char **next) {
    Reader *reader = context;
    const char *last_comma = reader->target ? memrchr(row, ',', (size_t)(*next - row)) : NULL;
    const char *comma = last_comma ? memrchr(row, ',', (size_t)(last_comma - row)) : NULL;
    if (!comma || (size_t)(last_comma - comma - 1) != reader->target->name_length)
        return 0;
    size_t start = (size_t)(comma + 1 - row), count = 0;
    for (Target *target; (target = reader->target->next); count++) {
        const char *name = *next + start, *value = name + target->name_length + 1, *end = NULL;
        if (strncmp(*next, row, start) != 0 || strncmp(name, target->name, target->name_length) != 0 ||
            value[-1] != ',' || !(end = quantity_scan(value, &reader->sample.value)) || *end != '\n')
            break;
        add_sample(reader, reader->target = target, reader->sample);
        *next = end + 1;
    }
    return count;
}

bool curves_read(const char *path, const CurveFilter *filter, RankCurves *rank, GError **error) {
    g_auto(GStrv) columns = g_strsplit(CURVES_HEADER, ",", -1);
    g_autoptr(GHashTable) targets = new_targets();
    g_autoptr(GHashTable) phases = g_hash_table_new(g_str_hash, g_str_equal);
    Reader reader = {.filter = filter, .phases = phases, .rank = rank, .columns = columns, .targets = targets};
    g_autoptr(Source) source = source_open(path, error);
    if (!source || !table_follow(source, read_row, follow_rows, &reader, error))
        return error_within(error, "%s", path);
    for (guint i = 0; i < rank->curves->len; i++)
        curve_finish(rank->curves->pdata[i]);
    return true;
}

bool curves_are_ours(const Source *source) {
    return g_str_has_prefix(source->text, CURVES_HEADER "\n") || g_str_has_prefix(source->text, CURVES_HEADER "\r");
}

GPtrArray *curves_read_alone(Source *source, const char *path, const CurveFilter *filter, GError **error) {
    g_auto(GStrv) columns = g_strsplit(CURVES_HEADER, ",", -1);
    g_autoptr(GPtrArray) ranks = g_ptr_array_new_with_free_func((GDestroyNotify)rank_curves_free);
    g_autoptr(GHashTable) targets_by_rank = g_hash_table_new_full(NULL, NULL, NULL, rank_targets_free);
    g_autoptr(GHashTable) phases = g_hash_table_new(g_str_hash, g_str_equal);
    Reader reader = {
        .filter = filter, .phases = phases, .ranks = ranks, .targets_by_rank = targets_by_rank, .columns = columns};
    bool read = table_follow(source, read_row, follow_rows, &reader, error);
    guint curves = 0;
    for (guint i = 0; read && i < ranks->len; i++) {
        RankCurves *rank = ranks->pdata[i];
        rank->source = interned(path);
        for (guint j = 0; j < rank->curves->len; j++, curves++)
            curve_finish(rank->curves->pdata[j]);
        migrate_program_ends(rank);
    }
    if (curves)
        return g_steal_pointer(&ranks);
    error_set(error, ranks->len ? "it holds no metric of the name that --column gives" : "it holds no measurements");
    error_within(error, "%s", path);
    return NULL;
}
