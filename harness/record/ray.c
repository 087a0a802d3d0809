#include "record/ray.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/machine.h"

static const char TITLE[] = "ray::", IDLE[] = "ray::IDLE", NODE_OPTION[] = "--node_id=";
/* What `ray stop` ends, but for the workers: by a program, a title, or one of the first words after Python's name. */
static const char DAEMONS[] = "(^|/)(gcs_server|ray-dashboard-.*|ray\\.util\\.client\\.server)$|"
                              "^ray::(DashboardAgent|RuntimeEnvAgent|(IDLE|SPILL|RESTORE|DELETE)_\\w+Worker)|"
                              "/ray/(_private/(log_monitor|ray_process_reaper|runtime_env/agent/main)|"
                              "dashboard/(dashboard|agent)|autoscaler/.*monitor)\\.py$";
static const char SPILLER[] = "^--worker-type=(SPILL|RESTORE)_WORKER$";
/* The raylet's log. A kill's message has a line for each victim, or in older releases is all one line. */
static const char THRESHOLD[] = "usage threshold at (\\d+) bytes.*total system memory bytes: (\\d+)";
static const char VICTIM[] = "^Selected to kill: .*\\bpid=(\\d+)|\\bpid=(\\d+).*exceeds the memory usage threshold";

enum {
    PROGRAM_WORDS = 3,
    LOG_PIECE_BYTES = 256 << 10,
    PARTS_OF_A_CORE = 500,  /* one of which may go on weighing the store */
    LEAST_NEW_THREADS = 4,  /* a process that connects to a cluster starts dozens */
    CONNECTING_UPDATES = 20 /* after which it has mapped the store too */
};

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

RayPart ray_part_of(const Process *process, char *const *words) {
    RayPart above = process->parent ? process->parent->ray_part : RAY_NONE;
    if (strcmp(process->stat.name, "raylet") == 0)
        return above == RAY_RAYLET ? RAY_DAEMON : RAY_RAYLET; /* the first is between fork and exec */
    for (int i = 0; words[i]; i++)
        if ((i < PROGRAM_WORDS && strstr(words[i], "ray") && matches(DAEMONS, words[i])) ||
            (above == RAY_RAYLET && g_str_has_prefix(words[i], "--worker-type") && matches(SPILLER, words[i])))
            return RAY_DAEMON;
    if (above == RAY_RAYLET || (above == RAY_NONE && words[0] && g_str_has_prefix(words[0], TITLE)))
        return RAY_WORKER;
    return above == RAY_WORKER ? RAY_WORKERS_CHILD : above;
}

/* An actor's is "ray::CLASS", and "ray::CLASS.METHOD" during a call. */
char *ray_work_in(const char *title) {
    if (!g_str_has_prefix(title, TITLE) || g_str_has_prefix(title, IDLE))
        return NULL;
    return g_strndup(title + strlen(TITLE), strcspn(title + strlen(TITLE), ".( "));
}

typedef struct {
    pid_t pid;
    int log; /* -1 until it is found */
    off_t log_read;
    char *store, *spilled; /* the paths of the store's file, in /proc, and of the folder that it spills to */
    int64_t objects, capacity;
    double next_look_s;
} Raylet;

static void raylet_free(gpointer data) {
    Raylet *raylet = data;
    if (raylet->log >= 0)
        close(raylet->log);
    g_free(raylet->store);
    g_free(raylet->spilled);
    g_free(raylet);
}

void ray_init(Ray *ray) {
    *ray = (Ray){g_ptr_array_new_with_free_func(raylet_free), NO_RANK, -1, -1, -1, -1, false};
}

void ray_clear(Ray *ray) {
    g_ptr_array_unref(ray->raylets);
}

/* Beside the folder of the logs. */
static char *spill_folder(pid_t pid, const char *log) {
    g_auto(GStrv) words = proc_arguments(pid);
    g_autofree char *logs = g_path_get_dirname(log);
    for (char **word = words; *word; word++)
        if (g_str_has_prefix(*word, NODE_OPTION))
            return g_strdup_printf("%s/../ray_spilled_objects_%s", logs, *word + strlen(NODE_OPTION));
    return NULL;
}

/* Its output may be a pipe, which must not be read, and is its parent's until it has opened its log. */
static void find_files(Raylet *raylet) {
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", raylet->pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL), *target = g_file_read_link(path, NULL);
        if (!target || *target != '/' || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        if (raylet->log < 0 && matches("/raylet[.0-9]*\\.out$", target)) {
            raylet->log = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
            raylet->spilled = raylet->spilled ? raylet->spilled : spill_folder(raylet->pid, target);
        } else if (!raylet->store && matches("/plasma\\w+( \\(deleted\\))?$", target)) {
            raylet->store = g_steal_pointer(&path);
        }
    }
}

/* The store's file has as many pages as have ever been in use at once. */
static void weigh_store(Raylet *raylet) {
    struct stat file;
    if (!raylet->store || stat(raylet->store, &file) != 0)
        return;
    raylet->capacity = file.st_size;
    raylet->objects = (int64_t)file.st_blocks * S_BLKSIZE;
    g_autoptr(GDir) listing = raylet->spilled ? g_dir_open(raylet->spilled, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(raylet->spilled, name, NULL);
        raylet->objects += lstat(path, &file) == 0 ? file.st_size : 0;
    }
}

static int64_t number_in(const GMatchInfo *match, int group) {
    g_autofree char *text = g_match_info_fetch(match, group);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static const Process *read_log(Ray *ray, Raylet *raylet, const Tree *tree) {
    struct stat file;
    if (raylet->log < 0 || fstat(raylet->log, &file) != 0 || file.st_size <= raylet->log_read)
        return NULL;
    /* Of what a raylet wrote before it was watched, only the beginning counts. */
    bool is_first = !raylet->log_read;
    g_autofree char *text = g_malloc0(LOG_PIECE_BYTES + 1);
    ssize_t length = pread(raylet->log, text, LOG_PIECE_BYTES, raylet->log_read);
    char *end = length > 0 ? strrchr(text, '\n') : NULL;
    raylet->log_read += end ? end + 1 - text : length == LOG_PIECE_BYTES ? length : 0;
    if (!end)
        return NULL;
    *end = '\0';
    raylet->log_read = is_first && length == LOG_PIECE_BYTES ? file.st_size : raylet->log_read;
    g_autoptr(GRegex) threshold = g_regex_new(THRESHOLD, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) victim = g_regex_new(VICTIM, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) figures = NULL, chosen = NULL;
    if (g_regex_match(threshold, text, 0, &figures)) {
        ray->threshold = number_in(figures, 1);
        ray->node_bytes = number_in(figures, 2);
    }
    const Process *largest = NULL;
    for (g_regex_match(victim, text, 0, &chosen); g_match_info_matches(chosen); g_match_info_next(chosen, NULL)) {
        int pid = (int)MAX(number_in(chosen, 1), number_in(chosen, 2));
        const Process *process = g_hash_table_lookup(tree->members, GINT_TO_POINTER(pid));
        if (process && (!largest || process->last_resident.anon > largest->last_resident.anon))
            largest = process;
    }
    return largest;
}

static Raylet *raylet_of(Ray *ray, const Process *process) {
    for (guint i = 0; i < ray->raylets->len; i++)
        if (((Raylet *)ray->raylets->pdata[i])->pid == process->pid)
            return ray->raylets->pdata[i];
    ray->rank = process->rank;
    g_ptr_array_add(ray->raylets, g_memdup2(&(Raylet){process->pid, -1, .objects = -1}, sizeof(Raylet)));
    return ray->raylets->pdata[ray->raylets->len - 1];
}

const Process *ray_update(Ray *ray, const Tree *tree, double now_s) {
    const Process *victim = NULL;
    int64_t capacity = 0;
    ray->objects = -1;
    for (guint i = 0; i < tree->processes->len; i++) {
        const Process *process = tree->processes->pdata[i];
        if (process->ray_part != RAY_RAYLET)
            continue;
        Raylet *raylet = raylet_of(ray, process);
        if (now_s >= raylet->next_look_s && !process->gone) {
            double began_s = proc_own_processor_s();
            if (raylet->log < 0 || !raylet->store)
                find_files(raylet);
            weigh_store(raylet);
            raylet->next_look_s = now_s + PARTS_OF_A_CORE * (proc_own_processor_s() - began_s);
        }
        const Process *chosen = read_log(ray, raylet, tree);
        victim = chosen ? chosen : victim;
        ray->objects = raylet->objects < 0 ? ray->objects : MAX(ray->objects, 0) + raylet->objects;
        capacity += raylet->capacity;
        if (process->gone)
            g_ptr_array_remove(ray->raylets, raylet);
    }
    ray->store_capacity = capacity > 0 ? capacity : ray->store_capacity;
    ray->has_killed |= victim != NULL;
    return victim;
}

int64_t ray_room(const Ray *ray) {
    int64_t used = ray->threshold > 0 && ray->raylets->len ? machine_used_bytes(ray->node_bytes) : -1;
    return used < 0 ? -1 : MAX(ray->threshold - used, 0);
}

static bool maps_a_store(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, "/_raylet.so") && strstr(text, "/plasma");
}

void ray_note_outside_cluster(const Ray *ray, Process *process, GPtrArray *notices) {
    if (ray->raylets->len || ray->store_capacity > 0 || process->ray_part != RAY_NONE)
        return;
    if (process->resident.threads >= process->threads_at_ray_look + LEAST_NEW_THREADS) {
        process->threads_at_ray_look = process->resident.threads;
        process->next_ray_look = process->age + CONNECTING_UPDATES;
    }
    if (process->is_ray_client || (process->age == process->next_ray_look && maps_a_store(process->pid)))
        text_note(notices,
                  "the job connects to a Ray cluster that it did not start, so Ray's workers were not watched; "
                  "run each node's `ray start --block` under memcurve");
}
