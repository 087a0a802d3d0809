#include "cli/options.h"

#include <string.h>

#include "base/text.h"
#include "cli/tables.h"
#include "store/rules.h"

typedef struct {
    Options *options;
    GPtrArray *given; /* Option */
} Parsing;

static bool looks_like_option(const char *word) {
    return word[0] == '-' && word[1];
}

/* For a word such as "--out", "--out=DIR" or "-out". */
static const Option *find_option(const char *word, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *bare = strcmp(word, "-h") == 0 ? "help" : word + strspn(word, "-");
    g_autofree char *name = g_strndup(bare, strcspn(bare, "="));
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

/* GOption wants two dashes where we allow one. It would also take `--force=no` for `--force`, and the next option for a
 * value that was forgotten. So it gets the words respelt and checked. */
static GStrv respell(char *const *words, size_t count, GError **error) {
    g_autoptr(GStrvBuilder) respelt = g_strv_builder_new();
    g_strv_builder_add(respelt, "memcurve");
    for (size_t i = 0; i < count; i++) {
        if (!looks_like_option(words[i])) {
            g_strv_builder_add(respelt, words[i]);
            continue;
        }
        const Option *option = find_option(words[i], error);
        const char *attached = strchr(words[i], '=');
        if (!option || (attached && !option->value && !error_set(error, "--%s takes no value", option->name)))
            return NULL;
        g_autofree char *word = g_strconcat("--", option->name, attached, NULL);
        g_strv_builder_add(respelt, word);
        if (option->value && !attached)
            g_strv_builder_add(respelt, i + 1 < count && !g_str_has_prefix(words[i + 1], "--") ? words[++i] : "");
    }
    return g_strv_builder_end(respelt);
}

static gboolean take_option(const char *word, const char *value, gpointer data, GError **error) {
    Parsing *reading = data;
    const Option *option = find_option(word, error);
    if (!option)
        return false;
    g_ptr_array_add(reading->given, (Option *)option);
    if (option->value && !(value && *value))
        return error_set(error, "--%s needs a value: %s", option->name, option->value);
    if (option->commands & COMMAND_BISECT && option->commands & COMMAND_JOB && !(option->commands & COMMAND_SUITE)) {
        /* Each run has another working folder. */
        g_autofree char *whole =
            g_strcmp0(option->value, "FILE") == 0 ? g_canonicalize_filename(value, NULL) : g_strdup(value);
        g_ptr_array_add(reading->options->passed_on, g_strconcat("--", option->name, whole ? "=" : NULL, whole, NULL));
    }
    return option->take(option, reading->options, g_intern_string(value), error) ||
           error_within(error, "--%s %s", option->name, value);
}

/* Takes the options out of `words`. */
static bool read_options(Parsing *reading, GStrv *words, GError **error) {
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, reading, NULL);
    for (const Option *option = OPTIONS; option->name; option++) {
        /* As a file's name, a value keeps its bytes whatever the locale. */
        GOptionEntry entries[2] = {{.long_name = option->name,
                                    .flags = option->value ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
                                    .arg = G_OPTION_ARG_CALLBACK,
                                    .arg_data = G_GNUC_EXTENSION(gpointer) take_option}};
        g_option_group_add_entries(group, entries);
    }
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, FALSE); /* ours depends on the command, and only one rank prints it */
    return g_option_context_parse_strv(context, words, error);
}

static bool find_command(Options *options, size_t *index, GError **error) {
    *index = options->name ? 0 : 1;
    for (size_t i = 0; COMMANDS[i].usage && options->name; i++)
        if (g_strcmp0(COMMANDS[i].word, options->name) == 0)
            *index = i;
    options->command = options->name || options->job ? COMMANDS[*index].command : 0;
    /* After a command that takes paths, "--" only ends the options. */
    for (; COMMANDS[*index].word && options->command != COMMAND_BISECT && options->job && *options->job; options->job++)
        g_ptr_array_add(options->operands, *options->job);
    guint operands = options->operands->len;
    g_ptr_array_add(options->operands, NULL);
    if (options->help || options->version || options->man_page || options->reference || options->bash_completion)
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
                         .passed_on = g_ptr_array_new_with_free_func(g_free),
                         .log.columns = g_ptr_array_new(),
                         .variant = "leaky",
                         .backend = "auto"};
    policy_init(&options->rules);
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    char **own = argv + (argc > 0);
    size_t count = 0;
    while (own[count] && strcmp(own[count], "--") != 0)
        count++;
    options->job = own[count] ? own + count + 1 : NULL;
    g_auto(GStrv) words = respell(own, count, error);
    if (!words || !read_options(&(Parsing){options, given}, &words, error))
        return false;
    options->name = g_intern_string(words[1]);
    for (char **word = words + 2; options->name && *word; word++)
        g_ptr_array_add(options->operands, (char *)g_intern_string(*word));
    size_t index = 0;
    if (!find_command(options, &index, error))
        return false;
    for (guint i = 0; i < given->len && options->command && !options->help && !options->version; i++) {
        const Option *option = given->pdata[i];
        if (!(option->commands & (int)options->command))
            return error_set(error, "--%s does not go with `%s`", option->name, COMMANDS[index].usage);
    }
    if (options->duration.length && options->duration.axis != AXIS_TIME &&
        (options->no_agent || options->command == COMMAND_WATCH))
        return error_set(error, "steps and epochs cannot be seen from outside; give --duration as a time, as in 90s");
    return !options->steps || options->epochs <= options->steps ||
           error_set(error, "--epochs cannot be more than --steps");
}

void options_clear(Options *options) {
    g_ptr_array_unref(options->operands);
    g_ptr_array_unref(options->limits_files);
    g_ptr_array_unref(options->suppressions_files);
    g_ptr_array_unref(options->log.columns);
    g_ptr_array_unref(options->passed_on);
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
