/* memcurve baseline RUN... */
#include "pipeline/baseline.h"
#include "cli/commands.h"

ExitStatus command_baseline(const Options *options, GError **error) {
    g_auto(Policy) rules;
    policy_init(&rules);
    char *text = options_policy(options, NULL, &rules, error)
                     ? baseline_text_of_runs((char **)options->operands->pdata, &rules,
                                             &(LoadOptions){.log = options->log}, error)
                     : NULL;
    return text && output_print(stdout, text, error) ? EXIT_PASS : EXIT_USAGE;
}
