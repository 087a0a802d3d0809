/* Each stage in turn: read, make the ledger, decide, explain. */
#include "pipeline/load.h"

#include <string.h>

#include "base/text.h"
#include "pipeline/baseline.h"
#include "store/libraries.h"
#include "store/purposes.h"

/* One run or log on its way into the results. */
typedef struct {
    Results *results;
    const Policy *policy;
    const char *source;
    GPtrArray *ledgers; /* the results own them */
} Input;

void results_free(Results *results) {
    g_clear_pointer(&results->comparison, comparison_free);
    g_ptr_array_unref(results->rulings);
    g_ptr_array_unref(results->findings);
    g_ptr_array_unref(results->notices);
    g_ptr_array_unref(results->troubles);
    g_ptr_array_unref(results->decisions);
    g_ptr_array_unref(results->ledgers);
    g_clear_pointer(&results->stores, g_array_unref);
    g_clear_pointer(&results->purposes, g_array_unref);
    json_decref(results->manifest);
    g_free(results);
}

static void *make_ledger(void *context, const RankCurves *rank) {
    const Input *input = context;
    return ledger_make(rank, rank->source ? rank->source : input->source, input->policy);
}

static const Decision *conclude(const Input *input, Course course, bool is_emulated) {
    Results *results = input->results;
    Decision *decision = decide(input->ledgers, input->policy, course);
    g_ptr_array_add(results->decisions, decision);
    g_ptr_array_extend(results->rulings, decision->shown, NULL, NULL);
    findings_explain(decision, is_emulated, results->findings);
    notices_add(decision, results->notices);
    results->emulated |= is_emulated;
    results->verdict = MAX(results->verdict, decision->verdict);
    results_raise_status(results, decision->verdict == VERDICT_FAIL           ? EXIT_EXCEEDED
                                  : decision->verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE
                                                                              : EXIT_PASS);
    return decision;
}

static bool load_log(Results *results, const char *path, const Policy *rules, const LogOptions *log, GError **error) {
    g_autoptr(Source) source = source_open(path, error);
    if (!source)
        return error_within(error, "%s", path);
    g_autoptr(GPtrArray) ranks = curves_are_ours(source)
                                     ? curves_read_alone(source, path, &(CurveFilter){.metrics = log->columns}, error)
                                     : log_read_source(source, path, log, results->notices, error);
    if (!ranks)
        return false;
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    Input input = {results, rules, NULL, ledgers};
    for (guint i = 0; i < ranks->len; i++)
        g_ptr_array_add(ledgers, make_ledger(&input, ranks->pdata[i]));
    g_ptr_array_extend(results->ledgers, ledgers, NULL, NULL);
    conclude(&input, COURSE_FINISHED, false);
    return true;
}

static Course course_of(const Run *run) {
    const char *how = json_get_text(json_object_get(run->manifest, "ended"), "how");
    if (!how)
        return run->is_running ? COURSE_RUNNING : COURSE_BROKEN_OFF;
    if (strcmp(how, "finished") == 0)
        return COURSE_FINISHED;
    return strcmp(how, "failed") == 0 || strcmp(how, "out-of-memory") == 0 ? COURSE_FAILED : COURSE_STOPPED;
}

static void note_packages(json_t *manifest, const GPtrArray *ledgers) {
    json_t *versions = json_object();
    for (guint i = 0; i < ledgers->len; i++) {
        const GArray *packages = ((const RankLedger *)ledgers->pdata[i])->packages;
        for (const Package *package = (const Package *)packages->data, *end = package + packages->len; package != end;
             package++)
            if (!json_object_get(versions, package->name))
                json_object_set_new(versions, package->name, json_text(package->version));
    }
    json_object_set_new(manifest, "packages", versions);
}

/* With `is_named` the folder is one of several, and its name goes with its rulings. */
static bool load_run(Results *results, const Run *run, const Policy *rules, const LoadOptions *options,
                     Symbols *symbols, bool is_named, GError **error) {
    g_autofree char *source = text_printable(run->folders->pdata[0]);
    g_auto(Policy) policy;
    policy_init(&policy);
    if (!manifest_policy(run->manifest, &policy, error))
        return error_within(error, "%s", source);
    policy_extend(&policy, rules);
    g_autoptr(GError) unread = NULL;
    if (!results->stores && !(results->stores = libraries_read_shipped(&unread)))
        text_note(results->notices, "%s", unread->message);
    g_clear_error(&unread);
    if (!results->purposes && !(results->purposes = purposes_read_shipped(&unread)))
        text_note(results->notices, "%s", unread->message);
    policy.stores = results->stores;
    policy.purposes = results->purposes;
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    Input input = {results, &policy, is_named ? g_intern_string(source) : NULL, ledgers};
    CurveFilter filter = {options->log.columns, options->last_step};
    bool is_read = run_read_ranks(run, &filter, symbols, make_ledger, &input, ledgers, error);
    g_ptr_array_extend(results->ledgers, ledgers, NULL, NULL);
    if (!is_read)
        return false;
    manifest_complete(run->manifest, run->watchers);
    note_packages(run->manifest, ledgers);
    troubles_add(results, run, ledgers, options->for_own_host);
    const Decision *decision =
        conclude(&input, course_of(run), g_strcmp0(json_get_text(run->manifest, "devices"), "emulated") == 0);
    if (!options->log.columns || !options->log.columns->len)
        troubles_add_unseen(results, run, decision);
    if (!results->manifest)
        results->manifest = json_incref(run->manifest);
    return true;
}

static bool add_run(GPtrArray *runs, const char *folder, const LoadOptions *options, GError **error) {
    g_autoptr(Run) run = run_open(folder, options->substitutes, error);
    if (!run)
        return false;
    for (guint i = 0; i < runs->len; i++)
        if (run_merge(runs->pdata[i], run))
            return true;
    g_ptr_array_add(runs, g_steal_pointer(&run));
    return true;
}

Results *results_load(char *const *paths, const Policy *rules, const LoadOptions *options, GError **error) {
    g_autoptr(Results) results = g_new(Results, 1);
    *results = (Results){.rulings = g_ptr_array_new(),
                         .findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free),
                         .notices = g_ptr_array_new_with_free_func(g_free),
                         .troubles = g_ptr_array_new_with_free_func(g_free),
                         .ledgers = g_ptr_array_new_with_free_func((GDestroyNotify)ledger_free),
                         .decisions = g_ptr_array_new_with_free_func((GDestroyNotify)decision_free)};
    g_autoptr(Symbols) symbols = symbols_new();
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free), logs = g_ptr_array_new();
    for (; *paths; paths++) {
        if (!g_file_test(*paths, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(logs, *paths);
        else if (!add_run(runs, *paths, options, error))
            return NULL;
    }
    for (guint i = 0; i < runs->len; i++)
        if (!load_run(results, runs->pdata[i], rules, options, symbols, runs->len + logs->len > 1, error))
            return NULL;
    for (guint i = 0; i < logs->len; i++)
        if (!load_log(results, logs->pdata[i], rules, &options->log, error))
            return NULL;
    findings_sort(results->findings);
    /* A job that is still running has yet to reach its level. */
    const char *stored = json_is_object(json_object_get(results->manifest, "ended"))
                             ? json_get_text(results->manifest, "baseline")
                             : NULL;
    const char *baseline = options->baseline ? options->baseline : options->ignores_baseline ? NULL : stored;
    if (baseline && runs->len + logs->len > 1 && !error_set(error, "a baseline is held against one run at a time"))
        return NULL;
    if (baseline && !baseline_apply(results, baseline, error))
        return NULL;
    return g_steal_pointer(&results);
}
