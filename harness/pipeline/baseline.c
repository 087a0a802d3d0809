#include "pipeline/baseline.h"

#include <string.h>

#include "base/text.h"
#include "report/regression.h"
#include "store/baselines.h"

Baseline *baseline_of_results(const Results *results) {
    Baseline *baseline = figures_of(results->rulings);
    g_autoptr(json_t) facts = manifest_facts(results->manifest);
    json_object_update(baseline->facts, facts);
    return baseline;
}

bool baseline_is_at(const char *path) {
    g_autoptr(Source) source = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? source_open(path, NULL) : NULL;
    return source && g_regex_match_simple("^\\W*kind\\W+rank\\W+metric\\W.*fingerprint", source->text,
                                          G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_CASELESS, 0);
}

static bool has_level(const Baseline *baseline) {
    const Figure *figure = NULL;
    for (guint i = 0; (figure = figure_at(baseline, i)); i++)
        if (figure->measure == MEASURE_LEVEL)
            return true;
    return false;
}

static bool are_of_one_job(const Baseline *first, const Baseline *other) {
    return json_equal(json_object_get(first->facts, "ranks"), json_object_get(other->facts, "ranks")) ||
           !json_object_get(first->facts, "ranks");
}

char *baseline_text_of_runs(char *const *paths, const Policy *rules, const LoadOptions *options, GError **error) {
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)results_free);
    g_autoptr(GPtrArray) baselines = g_ptr_array_new_with_free_func((GDestroyNotify)baseline_free);
    LoadOptions by_itself = *options;
    by_itself.ignores_baseline = true;
    for (; *paths; paths++) {
        Results *results = results_load((char *[]){*paths, NULL}, rules, &by_itself, error);
        if (!results)
            return NULL;
        Baseline *baseline = baseline_of_results(results);
        g_ptr_array_add(runs, results);
        g_ptr_array_add(baselines, baseline);
        const char *fault = results->troubles->len ? results->troubles->pdata[0]
                            : !has_level(baseline) ? "it is too short; run the job for at least 2 s, or 20 steps"
                            : !are_of_one_job(baselines->pdata[0], baseline)
                                ? "it has another number of ranks than the first run"
                                : NULL;
        if (fault && !error_set(error, "%s cannot be a baseline: %s", *paths, fault))
            return NULL;
    }
    figures_pool(baselines);
    figures_fold_ranks(baselines->pdata[0]);
    return baselines_text(baselines->pdata[0]);
}

char *baseline_text_at(const char *path, GError **error) {
    g_auto(Policy) stored_rules_only;
    policy_init(&stored_rules_only);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return baseline_text_of_runs((char *[]){(char *)path, NULL}, &stored_rules_only, &(LoadOptions){0}, error);
    g_autoptr(Baseline) baseline = baselines_read(path, error);
    return baseline ? baselines_exact_text(baseline) : NULL;
}

/* Growth that fails by itself has its finding, which says more. */
static bool is_told(const Regression *regression) {
    return regression->lead->figure->measure == MEASURE_RATE && regression->lead->ruling->verdict == VERDICT_FAIL;
}

bool baseline_apply(Results *results, const char *text, GError **error) {
    Baseline *base = baselines_parse(text, error);
    if (!base)
        return false;
    Comparison *comparison = results->comparison = compare(base, baseline_of_results(results));
    for (guint i = comparison->regressions->len; i-- > 0;)
        if (is_told(regression_at(comparison, i)))
            g_array_remove_index(comparison->regressions, i);
    regression_add_notices(comparison, results->notices);
    if (comparison->verdict == VERDICT_FAIL) {
        regression_note_packages(comparison, results->notices);
        results_raise_status(results, EXIT_EXCEEDED);
    }
    if (comparison->verdict == VERDICT_INCONCLUSIVE && results->status == EXIT_PASS) {
        text_note(results->troubles,
                  "the run and the baseline have no metric in common that is long enough to compare");
        results_raise_status(results, EXIT_INCONCLUSIVE);
    }
    return true;
}

static void pair_clear(gpointer data) {
    Pair *pair = data;
    comparison_free(pair->comparison);
    g_clear_pointer(&pair->base, results_free);
    results_free(pair->new);
    g_free(pair->name);
}

Pairing pairing_new(void) {
    Pairing pairing = {g_array_new(FALSE, FALSE, sizeof(Pair)), .notices = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(pairing.pairs, pair_clear);
    return pairing;
}

/* A scenario may be meant to die, and then has to do so in both. */
static bool ended_as_meant(const Results *results) {
    return !results || !results->troubles->len ||
           (json_object_get(json_object_get(results->manifest, "expected"), "fatal_epoch") &&
            results->status == EXIT_EXCEEDED);
}

void pairing_add(Pairing *pairing, const char *name, Baseline *baseline, Results *base, Results *new) {
    Pair pair = {g_strdup(name), base, new, compare(baseline, baseline_of_results(new))};
    /* A run that was cut short may never have reached its regression. */
    if (!ended_as_meant(base) || !ended_as_meant(new))
        pair.comparison->verdict = MAX(pair.comparison->verdict, VERDICT_INCONCLUSIVE);
    regression_add_notices(pair.comparison, pairing->notices);
    pairing->verdict = MAX(pairing->verdict, pair.comparison->verdict);
    pairing->emulated |= (base && base->emulated) || new->emulated;
    g_array_append_val(pairing->pairs, pair);
}

void pairing_clear(Pairing *pairing) {
    g_array_unref(pairing->pairs);
    g_ptr_array_unref(pairing->notices);
}
