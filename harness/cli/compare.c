/* memcurve compare BASE NEW */
#include "cli/commands.h"

ExitStatus command_compare(const Options *options, GError **error) {
    g_auto(Policy) rules;
    policy_init(&rules);
    if (!options_policy(options, NULL, &rules, error))
        return EXIT_USAGE;
    char **paths = (char **)options->operands->pdata;
    g_autoptr(Results) base = results_load((char *[]){paths[0], NULL}, &rules, &options->log, error);
    g_autoptr(Results) new = base ? results_load((char *[]){paths[1], NULL}, &rules, &options->log, error) : NULL;
    if (!new)
        return EXIT_USAGE;
    g_auto(Comparison) comparison = compare_runs(base->judgement, new->judgement);
    /* A run that was cut short may never have reached its regression. */
    if (base->troubles->len || new->troubles->len)
        comparison.verdict = MAX(comparison.verdict, VERDICT_INCONCLUSIVE);
    if (!output_print(stdout, report_comparison(&comparison, base, new, options->format), error))
        return EXIT_USAGE;
    if (comparison.verdict == VERDICT_FAIL)
        return EXIT_EXCEEDED;
    return new->status == EXIT_JOB_FAILED               ? EXIT_JOB_FAILED
           : comparison.verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE
                                                        : EXIT_PASS;
}
