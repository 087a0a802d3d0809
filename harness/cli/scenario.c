/* memcurve SCENARIO */
#include "base/text.h"
#include "cli/commands.h"
#include "launch/installation.h"
#include "store/rules.h"

static bool check_name(const Options *options, GError **error) {
    static const char *const COMMANDS[] = {"watch", "check", "compare", "report", "list", "doctor", "suite", NULL};
    const char *name = options->name, *extra = options->operands->pdata[0];
    g_auto(GStrv) scenarios = installation_scenarios(NULL, error);
    if (!scenarios)
        return false;
    if (g_strv_contains((const char *const *)scenarios, name))
        return !extra || error_set(error, "a scenario takes only options, and '%s' is none", extra);
    g_autofree char *program = g_find_program_in_path(name), *all = g_strjoinv(", ", scenarios);
    g_autofree char *near = text_near(name, (const char *const *)scenarios), *command = text_near(name, COMMANDS);
    if (near || (command && !program))
        return error_set(error, "unknown scenario '%s'; did you mean %s?", name, near ? near : command);
    if (program)
        return error_set(error, "unknown scenario '%s'; to watch a command, put -- before it", name);
    return error_set(error, "unknown scenario '%s'; there are %s", name, all);
}

static void add_argument(GStrvBuilder *command, const char *name, const char *value) {
    g_autofree char *argument = g_strconcat("--", name, "=", value, NULL);
    if (value)
        g_strv_builder_add(command, argument);
}

static void add_number(GStrvBuilder *command, const char *name, gint64 number) {
    g_autofree char *text = number ? g_strdup_printf("%" G_GINT64_FORMAT, number) : NULL;
    add_argument(command, name, text);
}

static GStrv scenario_command(const Options *options) {
    g_autofree char *relative = g_build_filename("scenarios", options->name, NULL),
                    *program = installation_path(relative);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add(command, program);
    add_argument(command, "variant", options->variant);
    add_argument(command, "backend", options->backend);
    add_argument(command, "checkpoints", options->checkpoints);
    add_number(command, "steps", options->steps);
    add_number(command, "epochs", options->epochs);
    add_number(command, "seed", options->seed);
    add_number(command, "devices", options->devices);
    add_number(command, "device-memory", (gint64)options->device_memory);
    return g_strv_builder_end(command);
}

/* A limit that the user sets for all metrics is meant to hold for those that the shipped file names, too. */
static bool read_shipped_limits(const Options *options, Policy *policy, GError **error) {
    g_autofree char *path = installation_path("limits.csv");
    if (options->limits_files->len)
        return true;
    if (!rules_read_limits(path, options->name, policy, error))
        return false;
    for (guint i = 0; i < options->rules.limits->len; i++) {
        const Limit *own = &g_array_index(options->rules.limits, Limit, i);
        for (guint j = policy->limits->len; !own->metric && j-- > 0;)
            if (g_array_index(policy->limits, Limit, j).kind == own->kind)
                g_array_remove_index(policy->limits, j);
    }
    return true;
}

ExitStatus command_scenario(const Options *options, const Identity *identity, GError **error) {
    g_auto(Policy) policy;
    policy_init(&policy);
    if (!check_name(options, error) || (!options->no_agent && !read_shipped_limits(options, &policy, error)))
        return EXIT_USAGE;
    g_auto(GStrv) command = scenario_command(options);
    g_autoptr(json_t) details = json_pack("{ss ss sI}", "scenario", options->name, "variant", options->variant, "seed",
                                          (json_int_t)options->seed);
    LiveRun run = {{.command = command, .is_scenario = true}, options->name, options->name, details};
    return live_run(options, identity, &run, &policy, error);
}
