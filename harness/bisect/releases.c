/* Each release is installed into a folder of its own, which comes first on the job's PYTHONPATH. */
#include <stdio.h>
#include <string.h>

#include "bisect/history.h"
#include "model/package.h"
#include "store/manifest.h"

static const char LISTING[] = "Available versions: ";

typedef struct {
    History history;
    char *workplace, *python;
    const char *installed; /* the release that is there now */
    char *const *job;
    bool has_pip;
    GPtrArray *versions; /* the newest first */
    GStrv environment;
} Releases;

/* The job's own, where its command shows that. */
static char *python_of(const char *program) {
    g_autofree char *path = g_find_program_in_path(program), *name = g_path_get_basename(program);
    if (path && g_str_has_prefix(name, "python"))
        return g_steal_pointer(&path);
    char line[1024] = "";
    FILE *script = path ? fopen(path, "re") : NULL;
    bool has_line = script && fgets(line, sizeof line, script);
    if (script)
        fclose(script);
    return has_line && g_regex_match_simple("^#!/\\S*/python[.0-9]*\\s*$", line, G_REGEX_RAW, 0)
               ? g_strdup(g_strstrip(line) + 2)
               : g_strdup("python3");
}

/* An environment that uv made has no pip, so uv lends one. */
static char *pip(const Releases *releases, GPtrArray *words, GError **error) {
    const char *const own[] = {releases->python, "-m", "pip", NULL};
    const char *const lent[] = {"uv",       "tool",           "run", "--quiet", "--python", releases->python, "pip",
                                "--python", releases->python, NULL};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *word = releases->has_pip ? own : lent; *word; word++)
        g_strv_builder_add(builder, *word);
    for (guint i = 0; i < words->len; i++)
        g_strv_builder_add(builder, words->pdata[i]);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    GStrv environment = g_environ_setenv(g_get_environ(), "PIP_DISABLE_PIP_VERSION_CHECK", "1", TRUE);
    const char *index = g_getenv("UV_DEFAULT_INDEX") ? g_getenv("UV_DEFAULT_INDEX") : g_getenv("UV_INDEX_URL");
    if (index && !releases->has_pip)
        environment = g_environ_setenv(environment, "PIP_INDEX_URL", index, FALSE);
    char *output = child_ask(&(Child){command, .environment = environment}, error);
    g_strfreev(environment);
    if (!output && !child_was_interrupted())
        error_within(error, releases->has_pip ? "pip" : "%s has no pip, and uv", releases->python);
    return output;
}

static GPtrArray *words_of(const char *const *words) {
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    while (*words)
        g_ptr_array_add(list, g_strdup(*words++));
    return list;
}

#define WORDS(...) words_of((const char *const[]){__VA_ARGS__, NULL})

static guint place_of(const Releases *releases, const char *version) {
    guint place = 0;
    return g_ptr_array_find(releases->versions, version, &place) ? place : releases->versions->len;
}

static GPtrArray *between(History *history, const GPtrArray *early, const char *late, GError **error) {
    const Releases *releases = (Releases *)history;
    guint first = place_of(releases, late) + 1, end = releases->versions->len;
    for (guint i = 0; i < early->len; i++)
        end = MIN(end, place_of(releases, early->pdata[i]));
    GPtrArray *found = g_ptr_array_new();
    for (guint turn = 0, middle = (first + end) / 2; first < end && found->len < end - first; turn++)
        g_ptr_array_add(found, releases->versions->pdata[turn % 2 ? middle - (turn + 1) / 2 : middle + turn / 2]);
    return found;
}

static const char *before(History *history, const char *version, GError **error) {
    const Releases *releases = (Releases *)history;
    return releases->versions->pdata[place_of(releases, version) + 1];
}

static const char *describe(History *history, const char *version) {
    return package_text((Package){NULL, history->package, version});
}

/* Adds what the release needs and the job's environment lacks. Where pip cannot work that out, the job may run all the
 * same. */
static void add_needs(const Releases *releases, const char *wanted, GPtrArray *words) {
    g_autoptr(GPtrArray) question =
        WORDS("install", "--quiet", "--dry-run", "--prefer-binary", "--report", "-", wanted);
    g_autofree char *answer = pip(releases, question, NULL);
    g_autoptr(json_t) report = json_loads(answer ? answer : "", 0, NULL);
    json_t *item = NULL;
    size_t i = 0;
    json_array_foreach(json_object_get(report, "install"), i, item) {
        const char *name = json_get_text(json_object_get(item, "metadata"), "name"),
                   *version = json_get_text(json_object_get(item, "metadata"), "version");
        if (name && version && package_plain_name(name) != releases->history.package)
            g_ptr_array_add(words, g_strconcat(name, "==", version, NULL));
    }
}

static bool prepare(History *history, const char *version, Child *job, GError **error) {
    Releases *releases = (Releases *)history;
    *job = (Child){(char **)releases->job, .environment = releases->environment};
    if (releases->installed == version)
        return true;
    g_autofree char *wanted = g_strconcat(history->package, "==", version, NULL),
                    *folder = g_build_filename(releases->workplace, "site-packages", NULL);
    g_autoptr(GPtrArray) words =
        WORDS("install", "--quiet", "--no-deps", "--no-user", "--prefer-binary", "--target", folder, wanted);
    add_needs(releases, wanted, words);
    workplace_remove(releases->workplace);
    g_autofree char *output = pip(releases, words, error);
    releases->installed = output ? version : NULL;
    return output != NULL;
}

static void releases_free(History *history) {
    Releases *releases = (Releases *)history;
    workplace_remove(releases->workplace);
    g_free(releases->workplace);
    g_free(releases->python);
    g_ptr_array_unref(releases->versions);
    g_strfreev(releases->environment);
    g_free(releases);
}

/* pip lists no release that was yanked and no candidate, but installs one that is asked for by name. */
static const char *add_unlisted(Releases *releases, const char *given) {
    g_autofree char *wanted = g_strconcat(releases->history.package, "==", given, NULL);
    g_autoptr(GPtrArray) question = WORDS("install", "--quiet", "--dry-run", "--no-deps", "--ignore-installed", wanted);
    g_autofree char *answer =
        g_regex_match_simple("^\\d[\\w.]*$", given, G_REGEX_RAW, 0) ? pip(releases, question, NULL) : NULL;
    if (!answer)
        return NULL;
    size_t length = strspn(given, "0123456789.");
    g_autofree char *numbers = g_strndup(given, length - (given[length - 1] == '.'));
    guint place = 0;
    while (place < releases->versions->len && strverscmp(releases->versions->pdata[place], numbers) >= 0)
        place++;
    g_ptr_array_insert(releases->versions, (gint)place, (gpointer)g_intern_string(given));
    return g_intern_string(given);
}

/* 1.2 and 1.2.0 are one release. */
static const char *find_release(Releases *releases, const char *given, GError **error) {
    g_autoptr(GRegex) padding = g_regex_new("^v|(\\.0)+$", G_REGEX_RAW, 0, NULL);
    g_autofree char *wanted = g_regex_replace_literal(padding, given, -1, 0, "", 0, NULL);
    for (guint i = 0; i < releases->versions->len; i++) {
        g_autofree char *own = g_regex_replace_literal(padding, releases->versions->pdata[i], -1, 0, "", 0, NULL);
        if (strcmp(own, wanted) == 0)
            return releases->versions->pdata[i];
    }
    const char *unlisted = add_unlisted(releases, given + (*given == 'v'));
    if (!unlisted)
        error_set(
            error,
            "pip offers no release %s of %s for the job's Python; `pip index versions %s` lists those that it does",
            given, releases->history.package, releases->history.package);
    return unlisted;
}

History *releases_open(const char *package, const char *good, const char *bad, char *const *job, const char *workplace,
                       GError **error) {
    if (!g_regex_match_simple("^[[:alnum:]][\\w.-]*$", package, G_REGEX_RAW, 0) &&
        !error_set(error, "--package takes a distribution's name alone, as in scikit-learn"))
        return NULL;
    Releases *releases = g_new(Releases, 1);
    g_autofree char *folder = g_build_filename(workplace, "site-packages", NULL);
    *releases = (Releases){{package_plain_name(package), .between = between, .before = before, .prepare = prepare,
                            .describe = describe, .free = releases_free},
                           g_strdup(workplace),
                           python_of(*job),
                           .job = job,
                           .versions = g_ptr_array_new(),
                           .environment = workplace_add_to_path(g_get_environ(), folder)};
    g_autoptr(History) history = &releases->history;
    g_autofree char *pips_version =
        child_ask(&(Child){.command = (char *[]){releases->python, "-m", "pip", "--version", NULL}}, NULL);
    releases->has_pip = pips_version != NULL;
    g_autoptr(GPtrArray) question = WORDS("index", "versions", history->package);
    g_autofree char *answer = pip(releases, question, error);
    if (!answer)
        return NULL;
    char *line = strstr(answer, LISTING) ? strstr(answer, LISTING) + strlen(LISTING) : NULL;
    for (char *rest = strsep(&line, "\n"), *version; (version = strsep(&rest, ","));)
        g_ptr_array_add(releases->versions, (gpointer)g_intern_string(g_strstrip(version)));
    if (!(history->good = find_release(releases, good, error)) || !(history->bad = find_release(releases, bad, error)))
        return NULL;
    history->is_bad_earlier = place_of(releases, history->bad) > place_of(releases, history->good);
    return g_steal_pointer(&history);
}
