#include "launch/installation.h"

#include <string.h>

char *installation_path(const char *name) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *relative = g_build_filename(program ? program : ".", "../../lib/memcurve", name, NULL);
    return g_canonicalize_filename(relative, NULL);
}

GPtrArray *installation_scenarios(GError **error) {
    g_autofree char *path = installation_path("scenarios.tsv"), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    GPtrArray *scenarios = g_ptr_array_new_with_free_func(g_free);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) cells = g_strsplit(line, "\t", -1);
        if (g_strv_length(cells) != 5)
            continue;
        Scenario scenario = {g_intern_string(cells[0]), g_intern_string(cells[1]), *cells[2],
                             *cells[3] ? g_intern_string(cells[3]) : NULL, (int)g_ascii_strtoll(cells[4], NULL, 10)};
        g_ptr_array_add(scenarios, g_memdup2(&scenario, sizeof scenario));
    }
    return scenarios;
}
