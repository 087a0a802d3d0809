#include "cli/options.h"

#include <string.h>

#include "base/text.h"
#include "cli/tables.h"
#include "store/rules.h"

static const Option *find_option(const char *word, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree char *name = strcmp(word, "-h") == 0
                                ? g_strdup("help")
                                : g_strndup(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "="));
    for (const Option *option = OPTIONS; option->name; option++) {
        g_ptr_array_add(names, (char *)option->name);
        if (strcmp(name, option->name) == 0)
            return option;
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *near = text_near(name, (const char *const *)names->pdata);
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
    for (size_t i = 0; COMMANDS[i].usage && options->name; i++)
        if (g_strcmp0(COMMANDS[i].word, options->name) == 0)
            *index = i;
    options->command = options->name || options->job ? COMMANDS[*index].command : 0;
    /* After a command that takes paths, "--" only ends the options. */
    for (; COMMANDS[*index].word && options->job && *options->job; options->job++)
        g_ptr_array_add(options->operands, *options->job);
    guint operands = options->operands->len;
    g_ptr_array_add(options->operands, NULL);
    if (options->help || options->version || options->man_page || options->bash_completion)
        return true;
    if (!options->command)
        return error_set(error, "name a scenario (`memcurve list`), or a command after --; --help says more");
    if (options->command == COMMAND_JOB && !(options->job && options->job[0]))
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
    for (guint i = 0; i < given->len && options->command && !options->help && !options->version; i++) {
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
