/* --help, the man page, the manual's reference and bash completion, all from the tables that the command line is parsed
 * by. */
#include <string.h>

#include "cli/tables.h"

static const char QUESTION[] = "Will this training job's memory keep growing?";
static const char STATUSES[] =
    "0 pass, 1 a limit is exceeded, 2 wrong usage or input, 3 inconclusive,\n4 the job failed, 77 cannot run here.";

char *options_help(Command command) {
    GString *help = g_string_append(g_string_new(QUESTION), "\n\n");
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GString) examples = g_string_new(NULL);
    for (const CommandForm *form = COMMANDS; form->usage; form++) {
        if (command && command != form->command)
            continue;
        g_string_append_printf(lines, "%s\t%s\n", form->usage, form->purpose);
        g_string_append_printf(examples, "  %s\n", form->example);
    }
    text_align(help, lines->str);
    g_string_truncate(lines, 0);
    for (const Option *option = OPTIONS; option->name; option++)
        if (option->help && (!command || option->commands & (int)command))
            g_string_append_printf(lines, "--%s %s\t%s\n", option->name, option->value ? option->value : "",
                                   option->help);
    text_align(g_string_append(help, "\nOptions:\n"), lines->str);
    g_string_append_printf(help, "\nExamples:\n%s\nExit status: %s\n", examples->str, STATUSES);
    return g_string_free(help, FALSE);
}

char *options_man_page(void) {
    GString *page = g_string_new(".TH MEMCURVE 1 \"\" \"memcurve " MEMCURVE_VERSION
                                 "\"\n.SH NAME\nmemcurve - fail on memory growth in training jobs\n.SH SYNOPSIS\n");
    for (const CommandForm *form = COMMANDS; form->usage; form++)
        g_string_append_printf(page, ".TP\n\\fB%s\\fR\n%s\n", form->usage, form->purpose);
    g_string_append_printf(page,
                           ".SH DESCRIPTION\n%s When it will, memcurve says on which rank, in which memory, in which "
                           "phase, from which line, how fast, and when the job will die.\n.SH OPTIONS\n",
                           QUESTION);
    for (const Option *option = OPTIONS; option->name; option++)
        if (option->help)
            g_string_append_printf(page, ".TP\n\\fB--%s\\fR \\fI%s\\fR\n%s\n", option->name,
                                   option->value ? option->value : "", option->help);
    g_string_append_printf(page, ".SH EXIT STATUS\n%s\n.SH EXAMPLES\n.nf\n", STATUSES);
    for (const CommandForm *form = COMMANDS; form->usage; form++)
        g_string_append_printf(page, "%s\n", form->example);
    g_string_append(page, ".fi\n.SH SEE ALSO\nThe manual, in share/doc/memcurve.\n");
    g_string_replace(page, "-", "\\-", 0);
    return g_string_free(page, FALSE);
}

/* A bar would end a cell of Markdown's, even inside code. */
static void add_markdown_row(GString *table, const char *code, const char *meaning) {
    g_autoptr(GString) cell = g_string_new(code);
    g_string_replace(cell, "|", "\\|", 0);
    g_string_append_printf(table, "| `%s` | %s |\n", cell->str, meaning);
}

char *options_reference(void) {
    GString *page = g_string_new("| Command | Use it to |\n|---|---|\n");
    for (const CommandForm *form = COMMANDS; form->usage; form++)
        add_markdown_row(page, form->usage, form->purpose);
    g_string_append(page, "\n| Option | Meaning |\n|---|---|\n");
    for (const Option *option = OPTIONS; option->name; option++) {
        g_autofree char *form = g_strjoin(" ", option->name, option->value, NULL),
                        *code = g_strconcat("--", form, NULL);
        if (option->help)
            add_markdown_row(page, code, option->help);
    }
    return g_string_free(page, FALSE);
}

static void add_option_names(GString *script, const char *pattern, int commands) {
    g_string_append_printf(script, "    %s) options='", pattern);
    for (const Option *option = OPTIONS; option->name; option++)
        if (option->help && option->commands & commands)
            g_string_append_printf(script, " --%s", option->name);
    g_string_append(script, "' ;;\n");
}

char *options_bash_completion(void) {
    GString *script =
        g_string_new("_memcurve() {\n    local word=${COMP_WORDS[COMP_CWORD]} i options commands=\n"
                     "    for ((i = 1; i < COMP_CWORD; i++)); do\n        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
                     "        if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi\n        "
                     "return\n    done\n"
                     "    case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    for (const Option *option = OPTIONS; option->name; option++) {
        g_autofree char *choices =
            option->value && g_ascii_islower(*option->value) ? g_strdelimit(g_strdup(option->value), "|", ' ') : NULL;
        if (choices)
            g_string_append_printf(script,
                                   "    --%s) mapfile -t COMPREPLY < <(compgen -W '%s' -- \"$word\"); return ;;\n",
                                   option->name, choices);
        else if (option->value)
            g_string_append_printf(script, "    --%s) return ;;\n", option->name);
    }
    g_string_append(script, "    esac\n    case ${COMP_WORDS[1]} in\n");
    g_autoptr(GString) words = g_string_new(NULL);
    for (const CommandForm *form = COMMANDS; form->usage; form++) {
        if (!form->word)
            continue;
        add_option_names(script, form->word, (int)form->command);
        g_string_append_printf(words, "%s ", form->word);
    }
    add_option_names(script, "*", COMMAND_SCENARIO | COMMAND_JOB);
    g_string_append_printf(script,
                           "    esac\n    ((COMP_CWORD > 1)) || commands='%s'\n"
                           "    if [[ $word != -* ]]; then\n        options=\n"
                           "        [[ $commands || ${COMP_WORDS[1]} == suite ]] && options=\"$commands "
                           "$(\"${COMP_WORDS[0]}\" list 2>/dev/null | cut -d' ' -f1)\"\n    fi\n"
                           "    mapfile -t COMPREPLY < <(compgen -W \"$options\" -- \"$word\")\n}\ncomplete -o default "
                           "-F _memcurve memcurve harness\n",
                           words->str);
    return g_string_free(script, FALSE);
}
