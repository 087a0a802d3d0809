/* memcurve suite [SCENARIO...] */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "launch/child.h"
#include "launch/job.h"
#include "probe/machine.h"
#include "store/suite.h"
#include "suite/score.h"

enum { MAX_RANKS = 4096, BAR_WIDTH = 24 };

static void case_clear(gpointer data) {
    SuiteCase *run = data;
    g_clear_pointer(&run->results, results_free);
    g_free(run->name);
    g_free(run->error);
}

static bool add_cases(GArray *cases, const Scenario *scenario, char **rank_counts, GError **error) {
    const struct {
        bool exists;
        const char *variant, *twist;
    } forms[] = {{!scenario->has_variants, NULL, NULL},
                 {scenario->has_variants, "leaky", NULL},
                 {scenario->has_variants, "fixed", NULL},
                 {scenario->twist != NULL, "leaky", scenario->twist}};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        for (char **text = rank_counts; *text && forms[i].exists; text++) {
            guint64 ranks = 0;
            if (!g_ascii_string_to_unsigned(*text, 10, 1, MAX_RANKS, &ranks, NULL) ||
                g_strv_contains((const char *const *)text + 1, *text))
                return error_set(error, "--ranks: give different numbers from 1 to %d with commas between, as in 1,2,4",
                                 MAX_RANKS);
            const char *form = forms[i].twist ? forms[i].twist : forms[i].variant;
            SuiteCase run = {
                scenario,
                forms[i].variant,
                forms[i].twist,
                (int)ranks,
                g_strdup_printf("%s%s%s_%d", scenario->name, form ? "_" : "", form ? form : "", (int)ranks),
                .steps_needed = NAN};
            g_array_append_val(cases, run);
        }
    }
    return true;
}

static bool plan(GArray *cases, GPtrArray *scenarios, const Options *options, GError **error) {
    const char *const *wanted = (const char *const *)options->operands->pdata;
    g_auto(GStrv) rank_counts = g_strsplit(options->ranks ? options->ranks : "1,2,4", ",", -1);
    for (const char *const *name = wanted; *name; name++)
        if (!scenario_named(scenarios, *name, error))
            return false;
    for (guint i = 0; i < scenarios->len; i++) {
        const Scenario *scenario = scenarios->pdata[i];
        if ((!*wanted || g_strv_contains(wanted, scenario->name)) && !add_cases(cases, scenario, rank_counts, error))
            return false;
    }
    return true;
}

static GStrv command_of(const SuiteCase *run, const Options *options, char **launcher, const char *folder) {
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    for (char **word = launcher; *word; word++)
        g_strv_builder_add(command, *word);
    g_strv_builder_add(command, quantity_plain(run->ranks).text);
    g_strv_builder_add(command, self);
    g_strv_builder_add(command, run->scenario->name);
    g_strv_builder_add(command, "--force");
    Options own = *options;
    own.variant = run->variant;
    own.twist = run->twist;
    scenario_add_arguments(command, &own);
    g_autofree char *out = g_strconcat("--out=", folder, NULL);
    g_strv_builder_add(command, out);
    return g_strv_builder_end(command);
}

/* The suite chose the ranks itself, so it lets Open MPI start them on fewer cores, and in a container as root.
 * Nor need it wait two seconds after each leak for ranks that have all ended. */
static GStrv launch_environment(void) {
    static const char *const DEFAULTS[][2] = {{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                                              {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                                              {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                                              {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
                                              {"OMPI_MCA_odls_base_sigkill_timeout", "0"}};
    GStrv environment = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(DEFAULTS); i++)
        environment = g_environ_setenv(environment, DEFAULTS[i][0], DEFAULTS[i][1], FALSE);
    return environment;
}

static Results *judge(const char *folder, double last_step, GError **error) {
    g_auto(Policy) stored_rules_only;
    policy_init(&stored_rules_only);
    return results_load((char *[]){(char *)folder, NULL}, &stored_rules_only, &(LoadOptions){.last_step = last_step},
                        error);
}

/* The run is judged again as if it had ended a fifth sooner each time, until the verdict is another. */
static double steps_needed(const SuiteCase *run, const char *folder) {
    const Ruling *subject = score_subject(run);
    /* A run that is cut at a step loses all that came after its steps. */
    double enough = subject && !json_object_get(json_object_get(run->results->manifest, "expected"), "stretch")
                        ? ceil(subject->account->end_at[AXIS_STEP])
                        : NAN;
    while (enough > TREND_MIN_READINGS) {
        double fewer = MAX(floor(0.08 * enough) * 10, TREND_MIN_READINGS);
        g_autoptr(Results) results = judge(folder, fewer, NULL);
        if (!results || (results->verdict == VERDICT_FAIL) != (run->results->status == EXIT_EXCEEDED) ||
            results->verdict == VERDICT_INCONCLUSIVE)
            break;
        enough = fewer;
    }
    return enough;
}

static bool run_case(SuiteCase *run, const Options *options, char **launcher, const char *suite, GError **error) {
    g_autofree char *folder = g_build_filename(suite, run->name, NULL),
                    *log = g_build_filename(folder, "output.txt", NULL);
    g_auto(GStrv) command = command_of(run, options, launcher, folder), environment = launch_environment();
    if (!folder_for_reports(folder, true, error))
        return false;
    folder_remove_run(folder); /* or a launch that fails would be scored by an earlier suite's results */
    gint64 began = g_get_monotonic_time();
    g_auto(ChildResult) result;
    g_autoptr(GError) unrun = NULL;
    if (!child_run(&(Child){command, environment, NULL, log}, &result, &unrun))
        return child_was_interrupted() ? error_set(error, "the suite was interrupted in %s", run->name)
                                       : error_set(error, "--launcher: %s", unrun->message);
    run->seconds = (double)(g_get_monotonic_time() - began) / G_USEC_PER_SEC;
    run->results = judge(folder, 0, NULL);
    run->error = run->results ? NULL : g_strdup_printf("it left no results; see %s/output.txt", run->name);
    if (run->results && score_case(run, NULL) == SCORE_RIGHT)
        run->steps_needed = steps_needed(run, folder);
    return true;
}

static void show_progress(GArray *cases, guint done) {
    const char *name = done < cases->len ? g_array_index(cases, SuiteCase, done).name : NULL;
    int filled = (int)(BAR_WIDTH * done / MAX(cases->len, 1));
    if (!output_is_styled(stderr) && name)
        fprintf(stderr, "[%u/%u] %s\n", done + 1, cases->len, name);
    else if (name)
        fprintf(stderr, "\r\033[K[%.*s%*s] %u/%u %.40s", filled, "########################", BAR_WIDTH - filled, "",
                done, cases->len, name);
    else if (output_is_styled(stderr))
        fputs("\r\033[K", stderr);
}

static json_t *machine_of(GArray *cases) {
    g_autofree char *processor = machine_processor();
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%F");
    json_t *machine = json_pack("{ss so}", "date", date, "processor", json_text(processor));
    for (guint i = 0; i < cases->len; i++) {
        const Results *results = g_array_index(cases, SuiteCase, i).results;
        json_object_update(machine, results ? json_object_get(results->manifest, "versions") : NULL);
    }
    return machine;
}

static ExitStatus conclude(GArray *cases, const Options *options, const char *folder, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    int counts[SCORE_SKIPPED + 1] = {0};
    for (guint i = 0; i < cases->len; i++) {
        const SuiteCase *run = &g_array_index(cases, SuiteCase, i);
        counts[score_case(run, NULL)]++;
        if (run->results)
            g_ptr_array_add(names, run->name);
    }
    g_autoptr(json_t) machine = machine_of(cases), details = json_pack("{sO}", "machine", machine);
    g_autofree char *place = text_printable(folder);
    if (!suite_write(folder, names, details, error) || !report_write_scoreboard(cases, machine, folder, error) ||
        !output_print(stdout, report_scoreboard(cases, options->format), error))
        return EXIT_USAGE;
    fprintf(stderr, "memcurve: results in %s\n", place);
    return counts[SCORE_WRONG] ? EXIT_EXCEEDED : counts[SCORE_RIGHT] ? EXIT_PASS : EXIT_UNAVAILABLE;
}

ExitStatus command_suite(const Options *options, const Identity *identity, GError **error) {
    g_autoptr(GPtrArray) scenarios = catalogue_read(error);
    g_autoptr(GArray) cases = g_array_new(FALSE, FALSE, sizeof(SuiteCase));
    g_auto(GStrv) launcher = NULL;
    g_auto(Folder) folder = {0};
    g_array_set_clear_func(cases, case_clear);
    if (!scenarios ||
        (identity->watchers > 1 && !error_set(error, "the suite starts its own ranks; run it without a launcher")) ||
        !plan(cases, scenarios, options, error) ||
        (!g_shell_parse_argv(options->launcher ? options->launcher : "mpirun -np", NULL, &launcher, error) &&
         !error_within(error, "--launcher")) ||
        (!job_check(launcher, error) && !error_within(error, "--launcher")) ||
        !folder_claim(&folder, &(FolderRequest){options->out, "suite", identity->token, 0, 1, options->force}, NULL,
                      error))
        return EXIT_USAGE;
    child_catch_signals();
    g_autoptr(GError) stopped = NULL;
    guint done = 0;
    for (; done < cases->len; done++) {
        show_progress(cases, done);
        if (!run_case(&g_array_index(cases, SuiteCase, done), options, launcher, folder.path, &stopped))
            break;
    }
    show_progress(cases, cases->len);
    g_array_set_size(cases, done);
    ExitStatus status = done ? conclude(cases, options, folder.path, error) : EXIT_USAGE;
    if (stopped && !*error)
        g_propagate_error(error, g_steal_pointer(&stopped));
    return *error && status != EXIT_USAGE ? EXIT_JOB_FAILED : status;
}
