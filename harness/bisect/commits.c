/* Commits are checked out in a clone that borrows the repository's objects. Unlike `git worktree`, that writes nothing
 * into the user's repository, so not even a kill leaves anything behind there. */
#include <string.h>

#include "base/text.h"
#include "bisect/history.h"

typedef struct {
    History history;
    char *top, *clone, *folder; /* the user's checkout; ours; and the place in ours that matches the working folder */
    char *const *job;
    GStrv plain;                /* the environment, without what would point git to the user's repository */
    GStrv command, environment; /* of the job, at the commit that is checked out */
} Commits;

static char *git(const Commits *commits, const char *folder, const char *const *words, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "git");
    while (*words)
        g_strv_builder_add(builder, *words++);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    char *output = child_ask(&(Child){command, commits->plain, folder, NULL}, error);
    if (!output && !child_was_interrupted())
        error_within(error, "git");
    return output;
}

#define GIT(folder, error, ...) git(commits, folder, (const char *const[]){__VA_ARGS__, NULL}, error)

static bool succeeded(char *output) {
    g_free(output);
    return output != NULL;
}

static const char *find_commit(const Commits *commits, const char *name, GError **error) {
    g_autofree char *question = g_strconcat(name, "^{commit}", NULL);
    g_autofree char *id = *name == '-' ? NULL : GIT(NULL, NULL, "rev-parse", "--verify", "--quiet", question);
    if (!id)
        error_set(error, "this repository has no commit %s; a shallow clone needs `git fetch --unshallow` first", name);
    return g_intern_string(id);
}

static GPtrArray *between(History *history, const GPtrArray *early, const char *late, GError **error) {
    const Commits *commits = (Commits *)history;
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    const char *const start[] = {"rev-list", "--bisect-all", late, "--not"};
    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        g_ptr_array_add(words, (gpointer)start[i]);
    g_ptr_array_extend(words, (GPtrArray *)early, NULL, NULL);
    g_ptr_array_add(words, NULL);
    g_autofree char *listing = git(commits, NULL, (const char *const *)words->pdata, error);
    GPtrArray *found = listing ? g_ptr_array_new() : NULL;
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, " ")] = '\0';
        if (*line && strcmp(line, late) != 0)
            g_ptr_array_add(found, (gpointer)g_intern_string(line));
    }
    return found;
}

static const char *before(History *history, const char *version, GError **error) {
    g_autofree char *parent = g_strconcat(version, "^", NULL);
    return find_commit((Commits *)history, parent, error);
}

static const char *describe(History *history, const char *version) {
    const Commits *commits = (Commits *)history;
    g_autofree char *line =
        GIT(NULL, NULL, "show", "--no-patch", "--no-show-signature", "--format=%h (%<(60,trunc)%s", version);
    g_autofree char *printable = text_printable(line ? line : version),
                    *whole = g_strconcat(printable, line ? ")" : "", NULL);
    return g_intern_string(whole);
}

/* Submodules come from the user's own checkouts of them, where there are any. */
static bool check_out_submodules(const Commits *commits, GError **error) {
    g_autofree char *listing =
        GIT(commits->clone, NULL, "config", "--file", ".gitmodules", "--get-regexp", "^submodule\\..*\\.path$");
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        const char *end = strstr(line, ".path ");
        g_autofree char *key = end ? g_strdup_printf("%.*s.url", (int)(end - line), line) : NULL;
        g_autofree char *own = end ? g_build_filename(commits->top, end + strlen(".path "), ".git", NULL) : NULL;
        if (own && g_file_test(own, G_FILE_TEST_EXISTS) && !succeeded(GIT(commits->clone, error, "config", key, own)))
            return false;
    }
    return !listing || succeeded(GIT(commits->clone, error, "-c", "protocol.file.allow=always", "submodule", "update",
                                     "--init", "--force", "--recursive"));
}

/* A path into the user's checkout would run the same code at every commit. */
static char *in_clone(const Commits *commits, const char *path) {
    size_t length = strlen(commits->top);
    g_autofree char *moved = strncmp(path, commits->top, length) == 0 && (!path[length] || path[length] == '/')
                                 ? g_strconcat(commits->clone, path + length, NULL)
                                 : NULL;
    return moved && g_file_test(moved, G_FILE_TEST_EXISTS) ? g_steal_pointer(&moved) : g_strdup(path);
}

static bool has_file(const Commits *commits, const char *name) {
    g_autofree char *path = g_build_filename(commits->clone, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static void place_job(Commits *commits) {
    g_strfreev(commits->command);
    commits->command = g_strdupv((char **)commits->job);
    for (char **word = commits->command; *word; word++) {
        g_autofree char *given = *word, *there = g_build_filename(commits->folder, given, NULL);
        /* A program that git does not track, as .venv/bin/python, is the user's own. */
        bool is_untracked =
            word == commits->command && *given != '/' && strchr(given, '/') && !g_file_test(there, G_FILE_TEST_EXISTS);
        *word = is_untracked ? g_canonicalize_filename(given, NULL) : in_clone(commits, given);
    }
    const char *path = g_environ_getenv(commits->plain, "PYTHONPATH");
    g_auto(GStrv) entries = g_strsplit(path ? path : "", ":", -1);
    for (char **entry = entries; *entry; entry++) {
        g_autofree char *given = *entry;
        *entry = in_clone(commits, given);
    }
    g_autofree char *joined = g_strjoinv(":", entries),
                    *source = g_build_filename(commits->clone, has_file(commits, "src") ? "src" : NULL, NULL);
    g_strfreev(commits->environment);
    commits->environment = g_environ_setenv(g_strdupv(commits->plain), "PWD", commits->folder, TRUE);
    if (path)
        commits->environment = g_environ_setenv(commits->environment, "PYTHONPATH", joined, TRUE);
    /* A project that is installed with `pip install -e` would be imported from the user's checkout. */
    if (has_file(commits, "pyproject.toml") || has_file(commits, "setup.py"))
        commits->environment = workplace_add_to_path(commits->environment, source);
}

static bool prepare(History *history, const char *version, Child *job, GError **error) {
    Commits *commits = (Commits *)history;
    if (!succeeded(GIT(commits->clone, error, "checkout", "--quiet", "--force", "--detach", version)) ||
        !succeeded(GIT(commits->clone, error, "clean", "--quiet", "-ffdx")) || !check_out_submodules(commits, error))
        return false;
    if (!g_file_test(commits->folder, G_FILE_TEST_IS_DIR))
        return error_set(error, "it does not have the working folder");
    place_job(commits);
    *job = (Child){commits->command, commits->environment, commits->folder, NULL};
    return true;
}

static void commits_free(History *history) {
    Commits *commits = (Commits *)history;
    workplace_remove(commits->clone);
    g_free(commits->top);
    g_free(commits->clone);
    g_free(commits->folder);
    g_strfreev(commits->plain);
    g_strfreev(commits->command);
    g_strfreev(commits->environment);
    g_free(commits);
}

History *commits_open(const char *good, const char *bad, char *const *job, const char *workplace, GError **error) {
    static const char *const POINTING[] = {"GIT_DIR",        "GIT_WORK_TREE",        "GIT_INDEX_FILE",
                                           "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"};
    Commits *commits = g_new(Commits, 1);
    *commits = (Commits){
        {.between = between, .before = before, .prepare = prepare, .describe = describe, .free = commits_free},
        .clone = g_strdup(workplace),
        .job = job,
        .plain = g_get_environ()};
    g_autoptr(History) history = &commits->history;
    for (size_t i = 0; i < G_N_ELEMENTS(POINTING); i++)
        commits->plain = g_environ_unsetenv(commits->plain, POINTING[i]);
    commits->top = GIT(NULL, error, "rev-parse", "--show-toplevel");
    g_autofree char *inside = commits->top ? GIT(NULL, error, "rev-parse", "--show-prefix") : NULL;
    if (!inside || !(history->good = find_commit(commits, good, error)) ||
        !(history->bad = find_commit(commits, bad, error)))
        return NULL;
    commits->folder = g_canonicalize_filename(*inside ? inside : ".", workplace);
    history->is_bad_earlier = succeeded(GIT(NULL, NULL, "merge-base", "--is-ancestor", history->bad, history->good));
    workplace_remove(workplace);
    return succeeded(GIT(NULL, error, "clone", "--quiet", "--shared", "--no-checkout", "--", commits->top, workplace))
               ? g_steal_pointer(&history)
               : NULL;
}
