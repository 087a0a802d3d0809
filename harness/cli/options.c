#include "cli/options.h"

#include <string.h>

#include "base/text.h"
#include "store/rules.h"

enum {
    STARTS = COMMAND_SCENARIO | COMMAND_JOB,
    LIVE = STARTS | COMMAND_WATCH,
    JUDGES = LIVE | COMMAND_CHECK | COMMAND_REPORT,
    READS = COMMAND_CHECK | COMMAND_COMPARE,
    ANY = ~0,
};

static const struct {
    Command command;
    const char *word, *usage, *purpose, *example;
    guint least, most; /* operands */
} COMMANDS[] = {
    {COMMAND_SCENARIO, NULL, "memcurve SCENARIO", "run a known bug or its fix",
     "mpirun -np 4 memcurve loss-accumulation --variant fixed", 0, 0},
    {COMMAND_JOB, NULL, "memcurve -- COMMAND...", "watch any job",
     "memcurve --max-growth host.heap=1KiB/step -- torchrun --nproc-per-node 2 train.py", 0, 0},
    {COMMAND_WATCH, "watch", "memcurve watch PID", "watch a running job from outside",
     "memcurve watch 4242 --timeout 10min", 1, 1},
    {COMMAND_CHECK, "check", "memcurve check PATH...", "judge run folders or other tools' logs",
     "memcurve check gpu.csv", 1, G_MAXUINT},
    {COMMAND_COMPARE, "compare", "memcurve compare BASE NEW", "hold a run against a baseline",
     "memcurve compare runs/main runs/branch", 2, 2},
    {COMMAND_REPORT, "report", "memcurve report DIR", "write a run folder's reports again", "memcurve report runs/main",
     1, 1},
    {COMMAND_LIST, "list", "memcurve list", "list the scenarios", "memcurve list", 0, 0},
    {COMMAND_DOCTOR, "doctor", "memcurve doctor", "say what can be measured on this machine", "memcurve doctor", 0, 0},
};

typedef struct Option {
    const char *name, *value; /* `value` is NULL for a switch */
    int commands;
    bool (*take)(const struct Option *, Options *, const char *text, GError **);
    size_t detail; /* for `take`: mostly the field's offset */
    const char *help;
} Option;

static void *field(const Option *option, Options *options) {
    return (char *)options + option->detail;
}

static bool take_switch(const Option *option, Options *options, const char *text, GError **error) {
    return *(bool *)field(option, options) = true;
}

static bool take_text(const Option *option, Options *options, const char *text, GError **error) {
    *(const char **)field(option, options) = text;
    return true;
}

static bool take_another(const Option *option, Options *options, const char *text, GError **error) {
    g_ptr_array_add(*(GPtrArray **)field(option, options), (char *)text);
    return true;
}

/* The choices are those that the help shows. */
static int choice_of(const Option *option, const char *text, GError **error) {
    g_auto(GStrv) choices = g_strsplit(option->value, "|", -1);
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0)
            return i;
    error_set(error, "choose one of %s", option->value);
    return -1;
}

static bool take_word(const Option *option, Options *options, const char *text, GError **error) {
    return choice_of(option, text, error) >= 0 && take_text(option, options, text, error);
}

static bool take_format(const Option *option, Options *options, const char *text, GError **error) {
    int choice = choice_of(option, text, error);
    options->format = (Format)MAX(choice, 0);
    return choice >= 0;
}

static bool take_decimal(const Option *option, Options *options, const char *text, GError **error) {
    options->log.decimal = (Decimal)(choice_of(option, text, error) + DECIMAL_POINT);
    return options->log.decimal != DECIMAL_UNKNOWN;
}

static bool take_number(const Option *option, Options *options, const char *text, GError **error) {
    gint64 *number = field(option, options), least = number != &options->seed,
           most = number == &options->devices ? 64 : G_MAXINT32;
    most = number == &options->seed ? G_MAXINT64 : most;
    return g_ascii_string_to_signed(text, 10, least, most, number, NULL) ||
           error_set(error, "give a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, least, most);
}

static bool take_limit(const Option *option, Options *options, const char *text, GError **error) {
    return policy_add_limit(&options->rules, (LimitKind)option->detail, text, error);
}

static bool take_warm_up(const Option *option, Options *options, const char *text, GError **error) {
    return policy_set_warm_up(&options->rules, text, error);
}

static bool take_timeout(const Option *option, Options *options, const char *text, GError **error) {
    return quantity_duration(text, &options->timeout_s, error) &&
           (options->timeout_s > 0 || error_set(error, "give a time above 0"));
}

static bool take_device_memory(const Option *option, Options *options, const char *text, GError **error) {
    return quantity_size(text, &options->device_memory, error) &&
           ((options->device_memory >= 1 && options->device_memory < 1e18) ||
            error_set(error, "give a size such as 64MiB"));
}

static bool take_unit(const Option *option, Options *options, const char *text, GError **error) {
    options->log.unit = quantity_unit(text);
    return options->log.unit > 0 || error_set(error, "use B, KiB, MiB, GiB, kB, MB or GB");
}

#define AT(member) offsetof(Options, member)

static const Option OPTIONS[] = {
    {"variant", "leaky|fixed", COMMAND_SCENARIO, take_word, AT(variant), "the bug (the default) or its fix"},
    {"backend", "auto|cuda|cpu", COMMAND_SCENARIO, take_word, AT(backend), "auto takes the CPU where there is no GPU"},
    {"steps", "N", COMMAND_SCENARIO, take_number, AT(steps), "steps in all"},
    {"epochs", "N", COMMAND_SCENARIO, take_number, AT(epochs), "epochs, of 20 steps unless --steps is given too"},
    {"seed", "S", COMMAND_SCENARIO, take_number, AT(seed), "for the data and the weights"},
    {"devices", "N", COMMAND_SCENARIO, take_number, AT(devices), "use at most N devices on a host"},
    {"device-memory", "SIZE", COMMAND_SCENARIO, take_device_memory, 0, "run out of device memory at this size"},
    {"checkpoints", "DIR", COMMAND_SCENARIO, take_text, AT(checkpoints), "keep the scenario's checkpoints there"},
    {"max-growth", "[METRIC=]SIZE/UNIT", JUDGES, take_limit, LIMIT_GROWTH, "UNIT is step, epoch, s, min or h"},
    {"max-peak", "[METRIC=]SIZE", JUDGES, take_limit, LIMIT_PEAK, "a ceiling"},
    {"max-skew", "[METRIC=]SIZE", JUDGES, take_limit, LIMIT_SKEW, "imbalance between ranks or devices"},
    {"capacity", "[METRIC=]SIZE", JUDGES, take_limit, LIMIT_CAPACITY, "what the forecast counts down to"},
    {"limits", "FILE", JUDGES, take_another, AT(limits_files), "the same limits, from a CSV file"},
    {"suppressions", "FILE", JUDGES | COMMAND_COMPARE, take_another, AT(suppressions_files),
     "call sites to excuse, from a CSV file"},
    {"no-default-suppressions", NULL, STARTS, take_switch, AT(no_default_suppressions), "excuse only your own"},
    {"warmup", "N|N%|Ns", JUDGES | COMMAND_COMPARE, take_warm_up, 0, "instead of the warm-up that is found"},
    {"column", "NAME", READS, take_another, AT(log.columns), "the column to judge, by name or number"},
    {"unit", "U", READS, take_unit, 0, "the unit of its values, such as MiB"},
    {"decimal", "point|comma", READS, take_decimal, 0, "where the log does not show it"},
    {"out", "DIR", LIVE | COMMAND_CHECK, take_text, AT(out), "the folder for the results"},
    {"force", NULL, LIVE | COMMAND_CHECK, take_switch, AT(force), "replace the results that are in it"},
    {"format", "text|csv|json", JUDGES | COMMAND_COMPARE, take_format, 0, "csv and json go to standard output"},
    {"no-agent", NULL, LIVE, take_switch, AT(no_agent), "the outside view only"},
    {"no-cupti", NULL, STARTS, take_switch, AT(no_cupti), "leave CUPTI to a profiler that the job starts"},
    {"fail-fast", NULL, LIVE, take_switch, AT(fail_fast), "stop once failure is certain"},
    {"timeout", "TIME", LIVE, take_timeout, 0, "stop after this long, as in 90s or 5min"},
    {"help", NULL, ANY, take_switch, AT(help), "this text"},
    {"version", NULL, ANY, take_switch, AT(version), "the version"},
};

static const Option *find_option(const char *word, GError **error) {
    const char *names[G_N_ELEMENTS(OPTIONS) + 1] = {0};
    g_autofree char *name = strcmp(word, "-h") == 0
                                ? g_strdup("help")
                                : g_strndup(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "="));
    for (size_t i = 0; i < G_N_ELEMENTS(OPTIONS); i++) {
        names[i] = OPTIONS[i].name;
        if (strcmp(name, names[i]) == 0)
            return &OPTIONS[i];
    }
    g_autofree char *near = text_near(name, names);
    if (near)
        error_set(error, "unknown option %s; did you mean %s?", word, near);
    else
        error_set(error, "unknown option %s; a job's own options go after --, and --help lists ours", word);
    return NULL;
}

/* Takes the option at `**word` and its value, and leaves `*word` at the last word taken. */
static const Option *take_option(Options *options, char ***word, GError **error) {
    const Option *option = find_option(**word, error);
    if (!option)
        return NULL;
    const char *equals = strchr(**word, '='), *text = equals ? equals + 1 : NULL;
    if (option->value && !text && (*word)[1] && !g_str_has_prefix((*word)[1], "--"))
        text = *++*word;
    if (option->value ? !text || !*text : text != NULL)
        error_set(error, "--%s %s%s", option->name, option->value ? "needs a value: " : "takes no value",
                  option->value ? option->value : "");
    else if (option->take(option, options, text, error))
        return option;
    else
        error_within(error, "--%s %s", option->name, text);
    return NULL;
}

static bool find_command(Options *options, size_t *index, GError **error) {
    *index = options->name ? 0 : 1;
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS) && options->name; i++)
        if (g_strcmp0(COMMANDS[i].word, options->name) == 0)
            *index = i;
    options->command = options->name || options->job ? COMMANDS[*index].command : 0;
    /* After a command that takes paths, "--" only ends the options. */
    for (; COMMANDS[*index].word && options->job && *options->job; options->job++)
        g_ptr_array_add(options->operands, *options->job);
    guint operands = options->operands->len;
    g_ptr_array_add(options->operands, NULL);
    if (options->help || options->version)
        return true;
    if (!options->command)
        return error_set(error, "name a scenario (`memcurve list`), or a command after --; --help says more");
    if (options->command == COMMAND_JOB && !options->job[0])
        return error_set(error, "the command is missing after --, as in: memcurve -- python train.py");
    if (options->command == COMMAND_SCENARIO && options->job)
        return error_set(error, "give either a scenario (%s) or a command after --, not both", options->name);
    /* A scenario's name is checked first, since it may be a command with a slip in it. */
    if (options->command != COMMAND_SCENARIO && (operands < COMMANDS[*index].least || operands > COMMANDS[*index].most))
        return error_set(error, "usage: %s", COMMANDS[*index].usage);
    return true;
}

bool options_parse(Options *options, int argc, char **argv, GError **error) {
    *options = (Options){.operands = g_ptr_array_new(),
                         .limits_files = g_ptr_array_new(),
                         .suppressions_files = g_ptr_array_new(),
                         .log.columns = g_ptr_array_new(),
                         .variant = "leaky",
                         .backend = "auto"};
    policy_init(&options->rules);
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    for (char **word = argv + (argc > 0); *word && !options->job; word++) {
        if (strcmp(*word, "--") == 0) {
            options->job = word + 1;
        } else if (**word == '-' && (*word)[1]) {
            const Option *option = take_option(options, &word, error);
            if (!option)
                return false;
            g_ptr_array_add(given, (Option *)option);
        } else if (options->name) {
            g_ptr_array_add(options->operands, *word);
        } else {
            options->name = *word;
        }
    }
    size_t index = 0;
    if (!find_command(options, &index, error))
        return false;
    for (guint i = 0; i < given->len && !options->help && !options->version; i++) {
        const Option *option = given->pdata[i];
        if (!(option->commands & (int)options->command))
            return error_set(error, "--%s does not go with `%s`", option->name, COMMANDS[index].usage);
    }
    return !options->steps || options->epochs <= options->steps ||
           error_set(error, "--epochs cannot be more than --steps");
}

void options_clear(Options *options) {
    g_ptr_array_unref(options->operands);
    g_ptr_array_unref(options->limits_files);
    g_ptr_array_unref(options->suppressions_files);
    g_ptr_array_unref(options->log.columns);
    policy_clear(&options->rules);
}

bool options_policy(const Options *options, const char *scenario, Policy *policy, GError **error) {
    for (guint i = 0; i < options->limits_files->len; i++)
        if (!rules_read_limits(options->limits_files->pdata[i], scenario, policy, error))
            return false;
    for (guint i = 0; i < options->suppressions_files->len; i++)
        if (!rules_read_suppressions(options->suppressions_files->pdata[i], policy, error))
            return false;
    policy_extend(policy, &options->rules);
    return true;
}

char *options_help(Command command) {
    GString *help = g_string_new("Will this training job's memory keep growing?\n\n");
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GString) examples = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        if (command && command != COMMANDS[i].command)
            continue;
        g_string_append_printf(lines, "%s\t%s\n", COMMANDS[i].usage, COMMANDS[i].purpose);
        g_string_append_printf(examples, "  %s\n", COMMANDS[i].example);
    }
    text_align(help, lines->str);
    g_string_truncate(lines, 0);
    for (const Option *option = OPTIONS; option < OPTIONS + G_N_ELEMENTS(OPTIONS); option++)
        if (!command || option->commands & (int)command)
            g_string_append_printf(lines, "--%s %s\t%s\n", option->name, option->value ? option->value : "",
                                   option->help);
    text_align(g_string_append(help, "\nOptions:\n"), lines->str);
    g_string_append_printf(
        help,
        "\nExamples:\n%s\nExit status: 0 pass, 1 a limit is exceeded, 2 wrong usage or input, 3 inconclusive,\n"
        "4 the job failed, 77 cannot run here.\n",
        examples->str);
    return g_string_free(help, FALSE);
}
