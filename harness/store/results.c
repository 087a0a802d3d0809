#include "store/results.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "store/stacks.h"

typedef struct {
    Results *results;
    const Policy *rules;
    const LogOptions *options;
    bool several; /* paths */
    Symbols *symbols;
} Loader;

void results_free(Results *results) {
    judgement_free(results->judgement);
    json_decref(results->manifest);
    g_ptr_array_unref(results->troubles);
    g_free(results);
}

static void raise_status(Results *results, ExitStatus status) {
    static const ExitStatus WORST_FIRST[] = {EXIT_EXCEEDED, EXIT_UNAVAILABLE, EXIT_JOB_FAILED, EXIT_USAGE,
                                             EXIT_INCONCLUSIVE};
    for (size_t i = 0; i < G_N_ELEMENTS(WORST_FIRST) && results->status != WORST_FIRST[i]; i++)
        if (status == WORST_FIRST[i]) {
            results->status = status;
            return;
        }
}

static void move_all(GPtrArray *to, GPtrArray *from) {
    g_ptr_array_extend(to, from, NULL, NULL);
    g_ptr_array_set_free_func(from, NULL);
}

/* Each path is judged by itself, under its own rules, and then joins the others. */
static void conclude(Results *results, Judgement *part, const Policy *policy) {
    Judgement *all = results->judgement;
    judge_conclude(part, policy);
    all->verdict = MAX(all->verdict, part->verdict);
    move_all(all->findings, part->findings);
    move_all(all->sites, part->sites);
    for (guint i = 0; i < part->notices->len; i++)
        text_note(all->notices, "%s", (const char *)part->notices->pdata[i]);
    raise_status(results, part->verdict == VERDICT_FAIL           ? EXIT_EXCEEDED
                          : part->verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE
                                                                  : EXIT_PASS);
}

static bool load_log(Loader *loader, const char *path, GError **error) {
    g_autoptr(Judgement) part = judgement_new();
    g_autoptr(GPtrArray) ranks = log_read(path, loader->options, part->notices, error);
    if (!ranks)
        return false;
    for (guint i = 0; i < ranks->len; i++)
        judge_measure_rank(part, ranks->pdata[i], loader->rules);
    conclude(loader->results, part, loader->rules);
    return true;
}

static json_t *read_watchers(const char *folder, GError **error) {
    g_autoptr(GArray) numbers = folder_list(folder, "watchers", "", ".json");
    g_autoptr(json_t) watchers = json_array();
    for (guint i = 0; i < numbers->len; i++) {
        g_autofree char *path = folder_watcher_path(folder, g_array_index(numbers, int, i));
        json_t *watcher = folder_read_json(path, error);
        if (!watcher)
            return NULL;
        json_object_set_new(watcher, "watcher", json_integer(g_array_index(numbers, int, i)));
        json_array_append_new(watchers, watcher);
    }
    return g_steal_pointer(&watchers);
}

static void add_trouble(Results *results, ExitStatus status, const char *sentence) {
    text_note(results->troubles, "%s", sentence);
    raise_status(results, status);
}

static void note_missing_watchers(Results *results, const json_t *manifest, const json_t *watchers) {
    json_int_t expected = json_integer_value(json_object_get(manifest, "watchers")),
               present = (json_int_t)json_array_size(watchers), first = 0;
    while (first < present &&
           json_integer_value(json_object_get(json_array_get(watchers, (size_t)first), "watcher")) == first)
        first++;
    g_autofree char *others =
        expected - present > 1 ? g_strdup_printf(" and %lld more", expected - present - 1) : g_strdup("");
    g_autofree char *sentence =
        g_strdup_printf("rank %lld%s never reported; do all hosts see the run folder?", first, others);
    if (present < expected)
        add_trouble(results, EXIT_INCONCLUSIVE, sentence);
}

static void note_endings(Results *results, const json_t *manifest, const json_t *watchers, GPtrArray *notices) {
    const json_t *ended = json_object_get(manifest, "ended");
    const char *how = json_get_text(ended, "how"), *summary = json_get_text(ended, "summary");
    if (!how)
        add_trouble(results, EXIT_INCONCLUSIVE,
                    "the recording has no end: the job is still running, or memcurve was killed");
    else if (strcmp(how, "finished") != 0)
        add_trouble(results, strcmp(how, "unavailable") == 0 ? EXIT_UNAVAILABLE : EXIT_JOB_FAILED,
                    summary ? summary : how);
    note_missing_watchers(results, manifest, watchers);
    json_t *watcher = NULL, *notice = NULL;
    size_t i = 0, j = 0;
    json_array_foreach(watchers, i, watcher) {
        json_array_foreach(json_object_get(watcher, "notices"), j, notice) {
            text_note(notices, "%s", json_is_string(notice) ? json_string_value(notice) : "");
        }
        if (json_get_text(watcher, "lost"))
            add_trouble(results, EXIT_USAGE, json_get_text(watcher, "lost"));
    }
}

static double number_under(const json_t *object, const char *key) {
    double number = NAN;
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value) && !quantity_number(json_string_value(value), &number))
        return NAN;
    return json_is_number(value) ? json_number_value(value) : number;
}

static void place_rank(RankCurves *rank, const json_t *watchers) {
    g_autofree char *key = g_strdup_printf("%d", rank->rank);
    const json_t *watcher = NULL, *facts = NULL;
    for (size_t i = 0; i < json_array_size(watchers) && !facts; i++) {
        watcher = json_array_get(watchers, i);
        facts = json_object_get(json_object_get(watcher, "ranks"), key);
    }
    rank->host = g_intern_string(json_get_text(watcher, "host"));
    double device = number_under(facts, "device");
    rank->device = device >= 0 && device <= G_MAXINT16 ? (int)device : -1;
    for (guint i = 0; i < rank->curves->len; i++) {
        Curve *curve = rank->curves->pdata[i];
        int gpu = curve->metric.device;
        g_autofree char *own_capacity = g_strdup_printf("device%d.capacity", gpu),
                        *is_total = g_strdup_printf("device%d.is_total", gpu);
        const char *resource = metric_traits(curve->metric.role)->is_bytes ? "host" : curve->name;
        curve->capacity =
            gpu >= 0 ? number_under(facts, own_capacity) : number_under(json_object_get(watcher, "capacity"), resource);
        if (gpu >= 0 && isnan(curve->capacity))
            curve->capacity = number_under(json_array_get(json_object_get(watcher, "gpus"), (size_t)gpu), "bytes");
        curve->is_total = curve->metric.role == ROLE_USED && json_is_true(json_object_get(facts, is_total));
    }
}

static bool load_ranks(Loader *loader, const char *folder, const json_t *watchers, const Policy *policy,
                       Judgement *part, GError **error) {
    g_autoptr(GArray) numbers = folder_list(folder, "curves", "rank-", ".csv");
    LogOptions options = {.columns = loader->options->columns,
                          .decimal = DECIMAL_POINT,
                          .last_step = loader->options->last_step,
                          .in_run_folder = true};
    g_autofree char *printable = text_printable(folder);
    for (guint i = 0; i < numbers->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/curves/rank-%d.csv", folder, g_array_index(numbers, int, i));
        g_autoptr(GPtrArray) ranks = log_read(path, &options, part->notices, error);
        if (!ranks)
            return false;
        for (guint j = 0; j < ranks->len; j++) {
            RankCurves *rank = ranks->pdata[j];
            place_rank(rank, watchers);
            if (!stacks_read(folder, rank, loader->symbols, error))
                return false;
            judge_measure_rank(part, rank, policy);
        }
    }
    for (guint i = 0; i < part->findings->len && loader->several; i++)
        ((Finding *)part->findings->pdata[i])->source = g_intern_string(printable);
    return true;
}

static bool load_folder(Loader *loader, const char *folder, GError **error) {
    Results *results = loader->results;
    g_autoptr(json_t) manifest = manifest_read(folder, error);
    g_autoptr(json_t) watchers = manifest ? read_watchers(folder, error) : NULL;
    g_autoptr(Judgement) part = judgement_new();
    g_auto(Policy) policy;
    policy_init(&policy);
    if (!watchers || (!manifest_policy(manifest, &policy, error) && !error_within(error, "%s", folder)))
        return false;
    policy_extend(&policy, loader->rules);
    if (!load_ranks(loader, folder, watchers, &policy, part, error))
        return false;
    manifest_complete(manifest, watchers);
    note_endings(results, manifest, watchers, part->notices);
    conclude(results, part, &policy);
    results->emulated |= g_strcmp0(json_get_text(manifest, "devices"), "emulated") == 0;
    if (!results->manifest)
        results->manifest = g_steal_pointer(&manifest);
    return true;
}

Results *results_load(char *const *paths, const Policy *rules, const LogOptions *options, GError **error) {
    g_autoptr(Results) results = g_new0(Results, 1);
    g_autoptr(Symbols) symbols = symbols_new();
    results->judgement = judgement_new();
    results->troubles = g_ptr_array_new_with_free_func(g_free);
    Loader loader = {results, rules, options, paths[0] && paths[1], symbols};
    for (; *paths; paths++)
        if (!(g_file_test(*paths, G_FILE_TEST_IS_DIR) ? load_folder : load_log)(&loader, *paths, error))
            return NULL;
    return g_steal_pointer(&results);
}
