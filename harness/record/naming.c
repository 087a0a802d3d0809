#include "record/naming.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "record/ray.h"
#include "store/secrets.h"

static const char LOADERS_WORKER[] = "pt_data_worker", SEPARATOR[] = ", ";
enum {
    SHELL_BYTES = 3 << 20, /* any Python is larger */
    MAX_TITLES = 1024,     /* a job can make up any number */
    MAX_TITLE_BYTES = 64,
    KERNELS_TITLE_BYTES = 15,
    MAX_TASKS = 3,
};

/* Titles are read back from CSV, so they must not need the mark that keeps a spreadsheet from running them. */
static const char *intern(GHashTable *titles, const char *title) {
    g_autofree char *masked = secrets_mask(title + strspn(title, "=+-@ "));
    g_autofree char *bounded = g_strndup(masked, (gsize)MAX_TASKS * MAX_TITLE_BYTES);
    const char *interned = *bounded ? text_intern_among(titles, MAX_TITLES, bounded) : NULL;
    return interned ? interned : g_intern_static_string("other processes");
}

/* Of its arguments only the script's or the module's name is taken, since the others may hold secrets. */
static char *pythons_title(char *const *words) {
    for (int i = 1; words[0] && words[i]; i++) {
        if (strcmp(words[i], "-c") == 0)
            return g_strdup(words[i + 1] && strstr(words[i + 1], "multiprocessing.") ? "multiprocessing worker"
                                                                                     : "python -c");
        if (strcmp(words[i], "-m") == 0 && words[i + 1])
            return g_strconcat("python -m ", words[i + 1], NULL);
        g_autofree char *script = g_str_has_suffix(words[i], ".py") ? g_path_get_basename(words[i]) : NULL;
        if (script)
            return g_strconcat("python ", script, NULL);
    }
    return g_strdup("python");
}

/* The kernel cuts a long name short, and the command line may have the rest. */
static char *shown_title(const char *name, char *const *words) {
    const char *first = words[0] ? strstr(words[0], name) : NULL;
    if (strcmp(name, LOADERS_WORKER) == 0)
        return g_strdup("DataLoader worker");
    if (g_str_has_prefix(name, "python"))
        return pythons_title(words);
    if (strlen(name) < KERNELS_TITLE_BYTES || !first)
        return g_strdup(name);
    return g_strndup(first, MIN(KERNELS_TITLE_BYTES + strcspn(first + KERNELS_TITLE_BYTES, " /"), MAX_TITLE_BYTES));
}

static int alphabetically(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A worker runs one task after another, and any of them may be the one that keeps memory. */
static char *with_task(const char *tasks, const char *task) {
    g_autofree char *all = g_strconcat(tasks, SEPARATOR, task, NULL);
    g_auto(GStrv) known = g_strsplit(tasks, SEPARATOR, -1), each = g_strsplit(all, SEPARATOR, -1);
    if (g_strv_contains((const char *const *)known, task) || g_strv_length(known) > MAX_TASKS)
        return g_strdup(tasks);
    if (g_strv_length(known) == MAX_TASKS)
        return g_strconcat(tasks, SEPARATOR, "...", NULL);
    qsort(each, g_strv_length(each), sizeof *each, alphabetically);
    return g_strjoinv(SEPARATOR, each);
}

static char *workers_title(Process *process, const char *shown) {
    g_autofree char *work = ray_work_in(shown);
    if (!work)
        return g_strdup(process->has_own_title ? process->title : "Ray worker");
    char *title = process->has_own_title ? with_task(process->title, work) : g_steal_pointer(&work);
    process->has_own_title = true;
    return title;
}

void naming_update(Process *process, GHashTable *titles) {
    guint64 key = process->stat.image * 31 + g_str_hash(process->stat.name);
    if (process->title && (key == process->titled_for || process->gone))
        return;
    process->titled_for = key;
    g_auto(GStrv) words = proc_arguments(process->pid);
    const Process *parent = process->parent;
    if (!words[0] && process->title) /* it is on its way out */
        return;
    process->ray_part = ray_part_of(process, words);
    bool is_fork =
        parent && parent->stat.image == process->stat.image && !strcmp(parent->stat.name, process->stat.name);
    if (process->ray_part != RAY_WORKER && process->has_own_title)
        return;
    g_autofree char *title = process->ray_part == RAY_WORKER ? workers_title(process, words[0] ? words[0] : "")
                             : is_fork && parent->title
                                 ? g_strconcat(parent->title, parent->is_fork ? "" : " (forked)", NULL)
                                 : shown_title(process->stat.name, words);
    process->is_fork = is_fork;
    process->title = intern(titles, title);
}

void naming_hear(Process *process, const char *name, GHashTable *titles) {
    /* One that has told the kernel a name of its own is known by that. */
    if (process->ray_part == RAY_WORKER || !(process->is_fork || g_str_has_prefix(process->stat.name, "python")))
        return;
    process->title = intern(titles, name);
    process->has_own_title = true;
}

static bool is_large(const Process *process) {
    return process->last_resident.anon > SHELL_BYTES;
}

static bool has_large_ancestor(const Process *process) {
    for (const Process *above = process->parent; above && above->rank == process->rank; above = above->parent)
        if (is_large(above))
            return true;
    return false;
}

/* The one that takes the steps, or else the only one that is more than a shell and has started all others that are. */
static const Process *find_leader(GPtrArray *members, const Process *main) {
    const Process *leader = NULL;
    for (guint i = 0; i < members->len; i++) {
        const Process *process = members->pdata[i];
        if (process->gone || !is_large(process) || has_large_ancestor(process))
            continue;
        if (leader)
            return NULL;
        leader = process;
    }
    return leader ? leader : main;
}

void naming_within_rank(GPtrArray *members, const Process *main, const Process *marker) {
    bool has_steps = marker && marker->peer->state.step > 0;
    const Process *leader = has_steps ? marker : find_leader(members, main);
    for (guint i = 0; i < members->len; i++) {
        Process *process = members->pdata[i];
        if (process->gone && process->age > 1)
            continue;
        /* One that has worked beside others keeps its name when they end. */
        process->is_one_of_several = process != leader ? process->is_one_of_several || is_large(process)
                                                       : process->is_one_of_several && !has_steps;
        bool is_the_job = process == leader && !process->is_one_of_several && process->ray_part != RAY_WORKER;
        process->name = is_the_job ? NULL : process->title;
        process->is_main = process == main;
    }
}
