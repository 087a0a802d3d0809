/* memcurve check PATH... and memcurve report DIR, which differ only in where the reports go. */
#include "cli/commands.h"
#include "pipeline/baseline.h"

static Results *load(const Options *options, GError **error) {
    g_auto(Policy) rules;
    policy_init(&rules);
    g_autofree char *baseline = options->baseline ? baseline_text_at(options->baseline, error) : NULL;
    return (baseline || !options->baseline) && options_policy(options, NULL, &rules, error)
               ? results_load((char **)options->operands->pdata, &rules,
                              &(LoadOptions){.log = options->log, .baseline = baseline}, error)
               : NULL;
}

static ExitStatus check(const Options *options, const char *reports, GError **error) {
    g_autoptr(Results) results = load(options, error);
    if (!results || (options->out && !folder_for_reports(options->out, options->force, error)) ||
        (reports && !report_write_all(results, reports, error)) ||
        !output_results(results, options, reports, false, error))
        return EXIT_USAGE;
    return results->status;
}

ExitStatus command_check(const Options *options, GError **error) {
    return check(options, options->out, error);
}

ExitStatus command_report(const Options *options, GError **error) {
    const char *folder = options->operands->pdata[0];
    g_autoptr(json_t) manifest = manifest_read(folder, error);
    bool was_running = folder_is_in_use(folder);
    ExitStatus status = manifest ? check(options, folder, error) : EXIT_USAGE;
    /* The job has ended meanwhile, and the answer so far may have replaced its last report. */
    if (status != EXIT_USAGE && was_running && !folder_is_in_use(folder)) {
        g_autoptr(Results) results = load(options, error);
        return results && report_write_all(results, folder, error) ? status : EXIT_USAGE;
    }
    return status;
}
