/* memcurve compare BASE NEW */
#include "base/text.h"
#include "cli/commands.h"
#include "pipeline/baseline.h"
#include "store/baselines.h"
#include "store/suite.h"

static bool add_pair(Pairing *pairing, const Options *options, const Policy *rules, const char *name, GError **error) {
    g_autofree char *base_path = g_build_filename(options->operands->pdata[0], name, NULL),
                    *new_path = g_build_filename(options->operands->pdata[1], name, NULL);
    const LoadOptions by_itself = {.log = options->log, .ignores_baseline = true};
    bool is_file = baseline_is_at(base_path);
    g_autoptr(Results) base = is_file ? NULL : results_load((char *[]){base_path, NULL}, rules, &by_itself, error);
    g_autoptr(Baseline) baseline = is_file ? baselines_read(base_path, error) : base ? baseline_of_results(base) : NULL;
    if (baseline && baseline_is_at(new_path))
        return error_set(error, "%s is a baseline; it comes first, and the run second", new_path);
    g_autoptr(Results) new = baseline ? results_load((char *[]){new_path, NULL}, rules, &by_itself, error) : NULL;
    if (!new)
        return false;
    if (name && base && (base->status == EXIT_UNAVAILABLE || new->status == EXIT_UNAVAILABLE))
        text_note(pairing->notices, "%s could not run in the %s", name,
                  new->status == EXIT_UNAVAILABLE ? "new suite" : "baseline");
    else
        pairing_add(pairing, name, g_steal_pointer(&baseline), g_steal_pointer(&base), g_steal_pointer(&new));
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
    g_auto(Pairing) pairing = pairing_new();
    if (!options_policy(options, NULL, &rules, error) || !add_pairs(&pairing, options, &rules, error) ||
        (options->out && !(folder_for_reports(options->out, options->force, error) &&
                           report_write_comparison(&pairing, options->out, error))) ||
        !output_print(stdout, report_comparison(&pairing, options->format), error))
        return EXIT_USAGE;
    if (pairing.verdict == VERDICT_FAIL)
        return EXIT_EXCEEDED;
    for (guint i = 0; i < pairing.pairs->len; i++)
        if (g_array_index(pairing.pairs, Pair, i).new->status == EXIT_JOB_FAILED)
            return EXIT_JOB_FAILED;
    return pairing.verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE : EXIT_PASS;
}
