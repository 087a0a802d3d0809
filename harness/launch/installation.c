#include "launch/installation.h"

#include <string.h>

char *installation_path(const char *name) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *relative = g_build_filename(program ? program : ".", "../../lib/memcurve", name, NULL);
    return g_canonicalize_filename(relative, NULL);
}

GStrv installation_scenarios(GStrv *summaries, GError **error) {
    g_autofree char *path = installation_path("scenarios.tsv"), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && strchr(line, '\t');) {
        g_strv_builder_add(names, strsep(&line, "\t"));
        g_strv_builder_add(lines, line);
    }
    if (summaries)
        *summaries = g_strv_builder_end(lines);
    return g_strv_builder_end(names);
}
