#include "store/suite.h"

#include <string.h>

bool suite_is_at(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "suite.json", NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

GStrv suite_cases(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "suite.json", NULL);
    if (!suite_is_at(folder)) {
        error_set(error, "%s is no suite's folder, and can only be compared with another run", folder);
        return NULL;
    }
    g_autoptr(json_t) suite = folder_read_json(path, error);
    if (!suite || !folder_check_format(suite, path, error))
        return NULL;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    const json_t *cases = json_object_get(suite, "cases");
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const char *name = json_string_value(json_array_get(cases, i));
        if (!name || !*name || name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-_")]) {
            error_set(error, "%s: case %zu has no proper name", path, i + 1);
            return NULL;
        }
        g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

bool suite_write(const char *folder, GPtrArray *cases, json_t *details, GError **error) {
    g_autofree char *path = g_build_filename(folder, "suite.json", NULL);
    g_autoptr(json_t) suite = json_pack("{si ss}", "format_version", FOLDER_FORMAT, "memcurve", MEMCURVE_VERSION);
    json_t *names = json_array();
    for (guint i = 0; i < cases->len; i++)
        json_array_append_new(names, json_text(cases->pdata[i]));
    json_object_update(suite, details);
    json_object_set_new(suite, "cases", names);
    return folder_write_json(path, suite, error);
}
