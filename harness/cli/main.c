#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"

/* mpirun ends the other ranks a second or two after the first has exited. */
enum { TURN_TO_COMPLAIN_S = 6 };

static ExitStatus dispatch(const Options *options, const Identity *identity, GError **error) {
    char *text = options->help              ? options_help(options->command)
                 : options->version         ? g_strdup("memcurve " MEMCURVE_VERSION "\n")
                 : options->man_page        ? options_man_page()
                 : options->reference       ? options_reference()
                 : options->bash_completion ? options_bash_completion()
                                            : NULL;
    if (text)
        return output_print(stdout, text, error) ? EXIT_PASS : EXIT_USAGE;
    switch (options->command) {
    case COMMAND_SCENARIO:
        return command_scenario(options, identity, error);
    case COMMAND_JOB:
        return command_job(options, identity, error);
    case COMMAND_WATCH:
        return command_watch(options, error);
    case COMMAND_CHECK:
        return command_check(options, error);
    case COMMAND_COMPARE:
        return command_compare(options, error);
    case COMMAND_BASELINE:
        return command_baseline(options, error);
    case COMMAND_BISECT:
        return command_bisect(options, identity, error);
    case COMMAND_REPORT:
        return command_report(options, error);
    case COMMAND_SUITE:
        return command_suite(options, identity, error);
    case COMMAND_DOCTOR:
        return command_doctor(error);
    default:
        return command_list(error);
    }
}

int main(int argc, char **argv) {
    Identity identity = identity_of_self();
    g_autoptr(GError) error = NULL;
    g_auto(Options) options;
    ExitStatus status = EXIT_USAGE;
    if (options_parse(&options, argc, argv, &error)) {
        bool same_on_all_ranks = options.help || options.version || options.command == COMMAND_LIST;
        status = same_on_all_ranks && identity.watcher > 0 ? EXIT_PASS : dispatch(&options, &identity, &error);
    }
    if (error) {
        /* Nearly every error is the same on all ranks, and the first speaks for them. Another's turn comes only if the
         * launcher has not ended it by then, which means that the error was its own. */
        if (identity.watcher > 0)
            sleep(TURN_TO_COMPLAIN_S);
        g_autofree char *message = text_printable(error->message);
        fprintf(stderr, "memcurve: %s\n", message);
    }
    return (int)status;
}
