/* memcurve compare BASE NEW */
#include "base/text.h"
#include "cli/commands.h"
#include "report/comparison.h"
#include "store/suite.h"

static void pair_clear(gpointer data) {
    Pair *pair = data;
    comparison_clear(&pair->comparison);
    results_free(pair->base);
    results_free(pair->new);
    g_free(pair->name);
}

/* A scenario may be meant to die, and then has to do so in both. */
static bool ended_as_meant(const Results *results) {
    return !results->troubles->len || (json_object_get(json_object_get(results->manifest, "expected"), "fatal_epoch") &&
                                       results->status == EXIT_EXCEEDED);
}

static bool add_pair(Pairing *pairing, const Options *options, const Policy *rules, const char *name, GError **error) {
    g_autofree char *base_path = g_build_filename(options->operands->pdata[0], name, NULL),
                    *new_path = g_build_filename(options->operands->pdata[1], name, NULL);
    g_autoptr(Results) base =
        results_load((char *[]){base_path, NULL}, rules, &(LoadOptions){.log = options->log}, error);
    g_autoptr(Results) new =
        base ? results_load((char *[]){new_path, NULL}, rules, &(LoadOptions){.log = options->log}, error) : NULL;
    if (!new)
        return false;
    if (name && (base->status == EXIT_UNAVAILABLE || new->status == EXIT_UNAVAILABLE)) {
        text_note(pairing->notices, "%s could not run in the %s", name,
                  new->status == EXIT_UNAVAILABLE ? "new suite" : "baseline");
        return true;
    }
    Pair pair = {g_strdup(name), base, new, compare_runs(base->rulings, new->rulings)};
    /* A run that was cut short may never have reached its regression. */
    if (!ended_as_meant(base) || !ended_as_meant(new))
        pair.comparison.verdict = MAX(pair.comparison.verdict, VERDICT_INCONCLUSIVE);
    for (guint i = 0; i < pair.comparison.notices->len; i++)
        text_note(pairing->notices, "%s", (const char *)pair.comparison.notices->pdata[i]);
    pairing->verdict = MAX(pairing->verdict, pair.comparison.verdict);
    pairing->emulated |= base->emulated || new->emulated;
    g_array_append_val(pairing->pairs, pair);
    base = new = NULL;
    return true;
}

static bool add_pairs(Pairing *pairing, const Options *options, const Policy *rules, GError **error) {
    char **paths = (char **)options->operands->pdata;
    if (!suite_is_at(paths[0]) && !suite_is_at(paths[1]))
        return add_pair(pairing, options, rules, NULL, error);
    g_auto(GStrv) base = suite_cases(paths[0], error), new = base ? suite_cases(paths[1], error) : NULL;
    if (!new)
        return false;
    int apart = (int)(g_strv_length(base) + g_strv_length(new));
    for (char **name = new; *name; name++) {
        bool is_shared = g_strv_contains((const char *const *)base, *name);
        apart -= 2 * is_shared;
        if (is_shared && !add_pair(pairing, options, rules, *name, error))
            return false;
    }
    if (apart)
        text_note(pairing->notices, "%d cases are in only one of the suites", apart);
    pairing->verdict = pairing->pairs->len ? pairing->verdict : VERDICT_INCONCLUSIVE;
    return true;
}

ExitStatus command_compare(const Options *options, GError **error) {
    g_auto(Policy) rules;
    policy_init(&rules);
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(pairs, pair_clear);
    Pairing pairing = {pairs, .notices = notices};
    if (!options_policy(options, NULL, &rules, error) || !add_pairs(&pairing, options, &rules, error) ||
        (options->out && !(folder_for_reports(options->out, options->force, error) &&
                           report_write_comparison(&pairing, options->out, error))) ||
        !output_print(stdout, report_comparison(&pairing, options->format), error))
        return EXIT_USAGE;
    if (pairing.verdict == VERDICT_FAIL)
        return EXIT_EXCEEDED;
    for (guint i = 0; i < pairs->len; i++)
        if (g_array_index(pairs, Pair, i).new->status == EXIT_JOB_FAILED)
            return EXIT_JOB_FAILED;
    return pairing.verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE : EXIT_PASS;
}
