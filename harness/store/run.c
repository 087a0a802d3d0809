#include "store/run.h"

#include "store/capacity.h"
#include "store/deaths.h"
#include "store/events.h"
#include "store/holders.h"
#include "store/migrate.h"
#include "store/processes.h"
#include "store/stacks.h"

static const char *readable_path(const Run *run, const char *path) {
    const char *substitute = run->substitutes ? g_hash_table_lookup(run->substitutes, path) : NULL;
    return substitute ? substitute : path;
}

static GArray *list_part(const char *folder, const char *part, const char *prefix, const char *suffix, GError **error) {
    g_autoptr(GArray) numbers = folder_list(folder, part, prefix, suffix);
    return numbers->len <= FOLDER_MAX_RANKS || error_set(error, "%s has more than %d ranks", folder, FOLDER_MAX_RANKS)
               ? g_steal_pointer(&numbers)
               : NULL;
}

Run *run_open(const char *folder, GHashTable *substitutes, GError **error) {
    g_autoptr(Run) run = g_new(Run, 1);
    *run = (Run){g_ptr_array_new_with_free_func(g_free), manifest_read(folder, error), json_array(), substitutes,
                 folder_is_in_use(folder)};
    g_ptr_array_add(run->folders, g_strdup(folder));
    g_autoptr(GArray) numbers = run->manifest ? list_part(folder, "watchers", "", ".json", error) : NULL;
    for (guint i = 0; numbers && i < numbers->len; i++) {
        g_autofree char *path = folder_watcher_path(folder, g_array_index(numbers, int, i));
        json_t *watcher = folder_read_json(readable_path(run, path), error);
        if (!watcher)
            return NULL;
        json_object_set_new(watcher, "watcher", json_integer(g_array_index(numbers, int, i)));
        json_array_append_new(run->watchers, watcher);
    }
    return numbers ? g_steal_pointer(&run) : NULL;
}

void run_free(Run *run) {
    g_ptr_array_unref(run->folders);
    json_decref(run->manifest);
    json_decref(run->watchers);
    g_free(run);
}

bool run_merge(Run *run, const Run *other) {
    const char *job = json_get_text(run->manifest, "job");
    if (!job || g_strcmp0(job, json_get_text(other->manifest, "job")) != 0)
        return false;
    g_autoptr(json_t) merged = json_array();
    for (size_t i = 0, j = 0; i < json_array_size(run->watchers) || j < json_array_size(other->watchers);) {
        json_t *own = json_array_get(run->watchers, i), *theirs = json_array_get(other->watchers, j);
        if (own && theirs && watcher_number(own) == watcher_number(theirs))
            return false;
        bool takes_own = own && (!theirs || watcher_number(own) < watcher_number(theirs));
        json_array_append(merged, takes_own ? own : theirs);
        (*(takes_own ? &i : &j))++;
    }
    json_decref(run->watchers);
    run->watchers = g_steal_pointer(&merged);
    run->is_running |= other->is_running;
    g_ptr_array_add(run->folders, g_strdup(other->folders->pdata[0]));
    return true;
}

static void place_rank(RankCurves *rank, const json_t *watchers) {
    g_autofree char *key = g_strdup_printf("%d", rank->rank);
    const json_t *watcher = NULL, *facts = NULL;
    /* As a rule it is the watcher of the same number. */
    for (size_t i = 0, count = json_array_size(watchers); i < count && !facts; i++) {
        watcher = json_array_get(watchers, (i + (size_t)rank->rank) % count);
        facts = json_object_get(json_object_get(watcher, "ranks"), key);
    }
    rank->host = g_intern_string(json_get_text(watcher, "host"));
    double device = json_get_number(facts, "device");
    rank->device = device >= 0 && device <= G_MAXINT16 ? (int)device : -1;
    capacity_assign(rank, watcher);
    const json_t *ended = facts || json_array_size(watchers) == 1 ? json_object_get(watcher, "ended") : NULL;
    Resource killed_for = g_strcmp0(json_get_text(ended, "how"), "out-of-memory") == 0
                              ? RESOURCE_HOST_MEMORY
                              : resource_from_text(json_get_text(ended, "cause"));
    rank->death = deaths_read(rank, killed_for);
    if (!json_object_get(watcher, "limits")) /* which came with the events */
        migrate_program_ends(rank);
    for (guint i = 0; i < rank->curves->len; i++) {
        Curve *curve = rank->curves->pdata[i];
        const char *is_total = metric_on_device(curve->metric.device, "is_total");
        curve->is_total = curve->metric.role == ROLE_USED && json_is_true(json_object_get(facts, is_total));
    }
}

/* A peak counts only if its curve was read as far as that. */
static void filter_peaks(RankCurves *rank, const CurveFilter *filter) {
    for (guint i = rank->peaks->len; i-- > 0;) {
        const RecordedPeak *peak = &g_array_index(rank->peaks, RecordedPeak, i);
        bool has_curve = false;
        for (guint j = 0; j < rank->curves->len; j++)
            has_curve |= ((const Curve *)rank->curves->pdata[j])->name == peak->metric;
        if (!has_curve || (filter->last_step > 0 && peak->at[AXIS_STEP] > filter->last_step))
            g_array_remove_index(rank->peaks, i);
    }
}

typedef struct {
    int rank;
    const char *folder;
    void *made;
    GError *error;
} RankFile;

static int by_rank(gconstpointer a, gconstpointer b) {
    return (((const RankFile *)a)->rank > ((const RankFile *)b)->rank) -
           (((const RankFile *)a)->rank < ((const RankFile *)b)->rank);
}

typedef struct {
    const Run *run;
    const CurveFilter *filter;
    Symbols *symbols;
    RankReader *reader;
    void *context;
    GArray *files; /* RankFile */
    GHashTable *stacks;
    gint next;
    GMutex lock; /* for the symbols and the stacks, which all ranks share */
} Reading;

static void *read_ranks(void *shared) {
    Reading *reading = shared;
    for (guint i; (i = (guint)g_atomic_int_add(&reading->next, 1)) < reading->files->len;) {
        RankFile *file = &g_array_index(reading->files, RankFile, i);
        g_autofree char *path = g_strdup_printf("%s/curves/rank-%d.csv", file->folder, file->rank);
        g_autoptr(RankCurves) rank = rank_curves_new(file->rank);
        g_mutex_lock(&reading->lock);
        bool is_read = stacks_read(file->folder, rank, reading->symbols, reading->stacks, &file->error) &&
                       events_read(file->folder, rank, &file->error) &&
                       processes_read(file->folder, rank, &file->error);
        holders_read(rank, rank->holders);
        g_mutex_unlock(&reading->lock);
        is_read = is_read && curves_read(readable_path(reading->run, path), reading->filter, rank, &file->error);
        if (!is_read)
            break;
        filter_peaks(rank, reading->filter);
        place_rank(rank, reading->run->watchers);
        file->made = reading->reader(reading->context, rank);
    }
    return NULL;
}

bool run_read_ranks(const Run *run, const CurveFilter *filter, Symbols *symbols, RankReader *reader, void *context,
                    GPtrArray *made, GError **error) {
    enum { RANKS_PER_THREAD = 32, MAX_THREADS = 8 };
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(RankFile));
    for (guint i = 0; i < run->folders->len; i++) {
        g_autoptr(GArray) numbers = list_part(run->folders->pdata[i], "curves", "rank-", ".csv", error);
        if (!numbers)
            return false;
        for (guint j = 0; j < numbers->len; j++)
            g_array_append_vals(
                files, &(RankFile){.rank = g_array_index(numbers, int, j), .folder = run->folders->pdata[i]}, 1);
    }
    g_array_sort(files, by_rank);
    g_autoptr(GHashTable) stacks = stack_set_new();
    Reading reading = {run, filter, symbols, reader, context, .files = files, .stacks = stacks};
    GThread *threads[MAX_THREADS] = {0};
    guint count = MIN(MIN(files->len / RANKS_PER_THREAD, g_get_num_processors()), MAX_THREADS);
    for (guint i = 1; i < count; i++)
        threads[i] = g_thread_try_new("ranks", read_ranks, &reading, NULL);
    read_ranks(&reading);
    for (guint i = 1; i < count; i++)
        if (threads[i])
            g_thread_join(threads[i]);
    g_mutex_clear(&reading.lock);
    bool is_read = true;
    for (guint i = 0; i < files->len; i++) {
        RankFile *file = &g_array_index(files, RankFile, i);
        g_ptr_array_add(made, file->made);
        if (file->error)
            g_propagate_error(is_read ? error : NULL, file->error);
        is_read &= !file->error;
    }
    return is_read;
}
