/* A live run: claim the folder, watch the job, meet the other ranks, and report. */
#include "cli/commands.h"
#include "launch/meeting.h"
#include "pipeline/baseline.h"
#include "store/libraries.h"

static ExitStatus report(const Options *options, const char *folder, GHashTable *unwritten, GError **error) {
    g_auto(Policy) stored_rules_only;
    policy_init(&stored_rules_only);
    stored_rules_only.explain = options->rules.explain;
    g_autoptr(Results) results = results_load((char *[]){(char *)folder, NULL}, &stored_rules_only,
                                              &(LoadOptions){.substitutes = unwritten, .for_own_host = true}, error);
    if (!results)
        return EXIT_USAGE;
    g_autofree char *path = g_build_filename(folder, "run.json", NULL);
    bool written = report_write_all(results, folder, error) && folder_write_json(path, results->manifest, error);
    written &= output_results(results, options, folder, true, error);
    return written || results->status == EXIT_EXCEEDED ? results->status : EXIT_USAGE;
}

ExitStatus live_run(const Options *options, const Identity *identity, LiveRun *run, Policy *policy, GError **error) {
    WatchPlan *plan = &run->plan;
    plan->use_agent = plan->command && !options->no_agent;
    plan->use_cupti = plan->use_agent && !options->no_cupti;
    plan->has_ticker = identity->watcher == 0 && output_is_styled(stderr);
    plan->reviewer = review_so_far;
    plan->fails_fast = options->fail_fast;
    plan->timeout_s = options->timeout_s;
    plan->duration = options->duration;
    if (options->no_holders)
        g_setenv("MEMCURVE_NO_HOLDERS", "1", TRUE);
    if (identity->watchers > FOLDER_MAX_RANKS && !error_set(error, "a job may have at most %d ranks", FOLDER_MAX_RANKS))
        return EXIT_USAGE;
    if ((plan->use_agent && !options->no_default_suppressions && !libraries_suppress_rings(policy, error)) ||
        !options_policy(options, run->scenario, policy, error))
        return EXIT_USAGE;
    g_autofree char *baseline = options->baseline ? baseline_text_at(options->baseline, error) : NULL;
    if (options->baseline && !baseline)
        return EXIT_USAGE;

    g_autoptr(json_t) manifest =
        manifest_new(plan->command ? plan->command : (char *[]){NULL}, policy, identity->watchers);
    json_object_update(manifest, run->details);
    json_object_set_new(manifest, "agent", json_boolean(plan->use_agent));
    json_object_set_new(manifest, "job", json_string(identity->token));
    if (baseline)
        json_object_set_new(manifest, "baseline", json_string(baseline));
    FolderRequest request = {options->out,       run->name,
                             identity->token,    identity->lacks_number ? FOLDER_ANY_WATCHER : identity->watcher,
                             identity->watchers, options->force};
    g_auto(Folder) folder = {0};
    if (!(identity->is_node || identity->is_open ? folder_claim_anew : folder_claim)(&folder, &request, manifest,
                                                                                     error))
        return EXIT_USAGE;
    Identity numbered = *identity;
    numbered.watcher = folder.watcher;
    Outcome outcome = {0};
    if (!watcher_run(plan, &numbered, &folder, &outcome, error))
        return EXIT_USAGE;

    g_autoptr(GHashTable) unwritten = outcome.unwritten;
    Meeting meeting = {folder.path, &numbered, &outcome, options->rank_wait_s};
    int status = 0;
    if (!meeting_attend(&meeting, &status))
        return (ExitStatus)status;
    /* Only this watcher knows of such an error, and it has to be out before the others exit. */
    g_autoptr(GError) unreported = NULL;
    status = (int)report(options, folder.path, unwritten, &unreported);
    if (unreported)
        g_printerr("memcurve: %s\n", unreported->message);
    meeting_announce(&meeting, status);
    return (ExitStatus)status;
}
