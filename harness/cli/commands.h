/* Each command returns its exit status. With an error set, main prints that. */
#ifndef MEMCURVE_COMMANDS_H
#define MEMCURVE_COMMANDS_H

#include "base/installation.h"
#include "cli/options.h"
#include "launch/watcher.h"
#include "pipeline/load.h"
#include "suite/catalogue.h"

ExitStatus command_scenario(const Options *options, const Identity *identity, GError **error);
ExitStatus command_job(const Options *options, const Identity *identity, GError **error);
ExitStatus command_watch(const Options *options, GError **error);
ExitStatus command_check(const Options *options, GError **error);
ExitStatus command_compare(const Options *options, GError **error);
ExitStatus command_baseline(const Options *options, GError **error);
ExitStatus command_bisect(const Options *options, const Identity *identity, GError **error);
ExitStatus command_report(const Options *options, GError **error);
ExitStatus command_list(GError **error);
ExitStatus command_doctor(GError **error);
ExitStatus command_suite(const Options *options, const Identity *identity, GError **error);

/* scenario.c. The error names the near ones. */
const Scenario *scenario_named(GPtrArray *scenarios, const char *name, GError **error);
/* Those options that a scenario's program takes too. */
void scenario_add_arguments(GStrvBuilder *command, const Options *options);

/* live.c: what the first three share. `details` are added to run.json; `policy` may already hold a scenario's limits.
 */
typedef struct {
    WatchPlan plan;
    const char *name, *scenario;
    json_t *details;
} LiveRun;

ExitStatus live_run(const Options *options, const Identity *identity, LiveRun *run, Policy *policy, GError **error);

/* review.c */
Reviewer review_so_far;

/* output.c. Takes over `text`, and fails if it cannot be written whole. */
bool output_print(FILE *stream, char *text, GError **error);
/* Whether it is a terminal that may be sent escape codes. */
bool output_is_styled(FILE *stream);
/* A live run's text goes to standard error, since standard output is the job's. */
bool output_results(const Results *results, const Options *options, const char *folder, bool live, GError **error);

#endif
