/* An installed distribution has a folder NAME-VERSION.dist-info, whose file RECORD lists all that it installed. One
 * that setuptools or Debian installed has NAME-VERSION.egg-info, with its modules in top_level.txt. */
#include "record/imports.h"

#include <string.h>

#include "model/package.h"

typedef struct {
    char *path, *version;
    const char *name;
    GHashTable *folders; /* NULL until they are needed */
} Distribution;

static void distribution_clear(gpointer data) {
    Distribution *distribution = data;
    g_free(distribution->path);
    g_free(distribution->version);
    g_clear_pointer(&distribution->folders, g_hash_table_unref);
}

static GArray *list_distributions(const char *folder) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Distribution));
    g_array_set_clear_func(all, distribution_clear);
    g_autoptr(GRegex) form =
        g_regex_new("^([\\w.]+)-([\\w.+!]+?)(-py[0-9.]+)?\\.(dist|egg)-info$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(form, entry, 0, &match))
            continue;
        g_autofree char *name = g_match_info_fetch(match, 1);
        Distribution one = {g_build_filename(folder, entry, NULL), g_match_info_fetch(match, 2),
                            package_plain_name(name), NULL};
        g_array_append_val(all, one);
    }
    return all;
}

/* The first name of each path, and its first two. */
static GHashTable *folders_of(Distribution *distribution) {
    if (distribution->folders)
        return distribution->folders;
    distribution->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool has_record = g_str_has_suffix(distribution->path, ".dist-info");
    g_autofree char *path = g_build_filename(distribution->path, has_record ? "RECORD" : "top_level.txt", NULL),
                    *text = NULL;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        size_t first = strcspn(line, "/., "), second = line[first] == '/' ? strcspn(line + first + 1, "/., ") : 0;
        g_hash_table_add(distribution->folders, g_strndup(line, first));
        if (second && line[first + 1 + second] == '/' && line[first + 1] != '_')
            g_hash_table_add(distribution->folders, g_strndup(line, first + 1 + second));
    }
    return distribution->folders;
}

static void add_package(GPtrArray *texts, const char *folder, const Distribution *distribution) {
    g_ptr_array_add(texts, g_strjoin(" ", folder, distribution->name, distribution->version, NULL));
}

/* Several may share a module, as those of `google` do. Each then has folders of its own inside it. */
static void add_sharers(GPtrArray *texts, const char *module, const GPtrArray *sharers) {
    g_autofree char *prefix = g_strconcat(module, "/", NULL);
    for (guint i = 0; i < sharers->len; i++) {
        g_autoptr(GList) folders = g_hash_table_get_keys(folders_of(sharers->pdata[i]));
        for (const GList *folder = folders; folder; folder = folder->next)
            if (g_str_has_prefix(folder->data, prefix))
                add_package(texts, folder->data, sharers->pdata[i]);
    }
}

static void resolve(GArray *all, const char *module, GPtrArray *texts) {
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    const char *plain = package_plain_name(module);
    for (guint i = 0; i < all->len && !found->len; i++)
        if (g_array_index(all, Distribution, i).name == plain)
            g_ptr_array_add(found, &g_array_index(all, Distribution, i));
    for (guint i = 0, is_named_so = found->len; i < all->len && !is_named_so; i++)
        if (g_hash_table_contains(folders_of(&g_array_index(all, Distribution, i)), module))
            g_ptr_array_add(found, &g_array_index(all, Distribution, i));
    if (found->len == 1)
        add_package(texts, module, found->pdata[0]);
    else
        add_sharers(texts, module, found);
}

GPtrArray *imports_resolve(const char *sent) {
    static GHashTable *installed; /* by folder; all the ranks and workers of a host ask for the same */
    installed = installed ? installed : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    const char *folder = strchr(sent, '/');
    if (!folder)
        return texts;
    if (!g_hash_table_contains(installed, folder))
        g_hash_table_insert(installed, g_strdup(folder), list_distributions(folder));
    g_autofree char *names = g_strndup(sent, (size_t)(folder - sent));
    for (char *rest = names, *module; (module = strsep(&rest, " "));)
        if (*module)
            resolve(g_hash_table_lookup(installed, folder), module, texts);
    return texts;
}
