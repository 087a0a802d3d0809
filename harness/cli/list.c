/* memcurve list */
#include "cli/commands.h"
#include "launch/installation.h"

ExitStatus command_list(GError **error) {
    g_auto(GStrv) summaries = NULL;
    g_auto(GStrv) names = installation_scenarios(&summaries, error);
    if (!names)
        return EXIT_USAGE;
    GString *list = g_string_new(NULL);
    for (size_t i = 0; names[i]; i++)
        g_string_append_printf(list, "%-22s %s\n", names[i], summaries[i]);
    return output_print(stdout, g_string_free(list, FALSE), error) ? EXIT_PASS : EXIT_USAGE;
}
