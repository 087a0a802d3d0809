#include "probe/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/quantity.h"

static ShortText path_of(pid_t pid, const char *name) {
    ShortText path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

bool proc_read_file(const char *path, char *text, size_t room) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = descriptor < 0 ? -1 : read(descriptor, text, room - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[MAX(bytes, 0)] = '\0';
    return bytes > 0;
}

int64_t proc_field(const char *text, const char *label, int64_t unit) {
    const char *field = strstr(text, label);
    return field ? g_ascii_strtoll(field + strlen(label), NULL, 10) * unit : -1;
}

bool proc_resident_is_dear(void) {
    static gsize answer; /* the kernel's, and so the same for the life of the process */
    enum { CHEAP = 1, DEAR };
    if (g_once_init_enter(&answer)) {
        char text[8192];
        bool lacks_kinds = proc_read_file("/proc/self/status", text, sizeof text) && !strstr(text, "\nRssAnon:");
        g_once_init_leave(&answer, lacks_kinds ? DEAR : CHEAP);
    }
    return answer == DEAR;
}

/* gVisor shows no addresses in stat. What the loader was told differs from one program to the next as well. */
static guint64 image_from_loader(pid_t pid) {
    guint64 words[64] = {0}, image = 0;
    proc_read_file(path_of(pid, "auxv").text, (char *)words, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        image = image * 31 + words[i];
    return image;
}

bool proc_stat(pid_t pid, ProcStat *stat) {
    enum {
        STATE = 3,
        PARENT = 4,
        TERMINAL = 7,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER_TIME = 14,
        SYSTEM_TIME = 15,
        THREADS = 20,
        START_TIME = 22,
        START_CODE = 26,
        START_STACK = 28,
        ARGUMENTS_START = 48,
        ARGUMENTS_END = 49
    };
    char text[1024];
    /* The name may hold spaces and brackets of its own. */
    char *open = proc_read_file(path_of(pid, "stat").text, text, sizeof text) ? strchr(text, '(') : NULL;
    char *at = open ? strrchr(open, ')') : NULL;
    if (!at || strlen(at) < 4)
        return false;
    *stat = (ProcStat){0};
    g_strlcpy(stat->name, open + 1, MIN((size_t)(at - open), sizeof stat->name));
    char state = at[2];
    guint64 fields[ARGUMENTS_END + 1] = {0};
    at += 3;
    for (int field = STATE + 1; field <= ARGUMENTS_END; field++)
        fields[field] = strtoull(at, &at, 10);
    stat->parent = (pid_t)fields[PARENT];
    stat->processor_ticks = fields[USER_TIME] + fields[SYSTEM_TIME];
    stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    stat->has_terminal = fields[TERMINAL] != 0;
    stat->waits_for_disk = state == 'D';
    stat->start_ticks = fields[START_TIME];
    stat->arguments_start = fields[ARGUMENTS_START];
    stat->arguments_end = fields[ARGUMENTS_END];
    stat->image = fields[START_CODE] * 31 + fields[START_STACK];
    if (!stat->image && proc_resident_is_dear())
        stat->image = image_from_loader(pid);
    /* A process whose first thread has left shows as a zombie while the others run on. */
    stat->has_exited = (state == 'Z' || state == 'X') && fields[THREADS] <= 1;
    return true;
}

/* `heading` is a mapping's line, as in /proc/PID/maps. */
static ProcRegion region_of(char *heading, int64_t bytes, int64_t anonymous) {
    static const char DELETED[] = " (deleted)";
    ProcRegion region = {.start = strtoull(heading, &heading, 16), .name = ""};
    region.end = *heading ? strtoull(heading + 1, &heading, 16) : 0;
    if (strlen(heading) < sizeof " rwxp" - 1)
        return region;
    if (g_str_has_suffix(heading, DELETED))
        heading[strlen(heading) - strlen(DELETED)] = '\0';
    const char *name = region.name = heading + strcspn(heading, "/[");
    bool is_writable = heading[2] == 'w', is_shared = heading[4] == 's', has_path = *name == '/';
    bool is_in_memory = !has_path || g_str_has_prefix(name, "/dev/shm/") || g_str_has_prefix(name, "/dev/zero") ||
                        g_str_has_prefix(name, "/memfd:") || g_str_has_prefix(name, "/SYSV");
    region.resident.anon = is_shared ? 0 : !has_path ? bytes : is_writable ? MIN(anonymous, bytes) : 0;
    *(is_in_memory ? &region.resident.shared : &region.resident.file) = bytes - region.resident.anon;
    return region;
}

bool proc_regions(pid_t pid, const char *label, void (*visit)(void *context, const ProcRegion *region), void *context) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path_of(pid, "smaps").text, &text, NULL, NULL) || !*text)
        return false;
    int64_t bytes = 0;
    for (char *rest = text, *heading = text, *line; (line = strsep(&rest, "\n"));) {
        if (!g_ascii_isupper(*line)) {
            heading = line;
        } else if (g_str_has_prefix(line, label)) {
            bytes = proc_field(line, label, 1024);
        } else if (g_str_has_prefix(line, "Anonymous:")) {
            ProcRegion region = region_of(heading, bytes, proc_field(line, "Anonymous:", 1024));
            visit(context, &region);
        }
    }
    return true;
}

static void add_region(void *context, const ProcRegion *region) {
    Resident *sum = context;
    sum->anon += region->resident.anon;
    sum->shared += region->resident.shared;
    sum->file += region->resident.file;
}

static Resident sum_mappings(pid_t pid, const char *label) {
    Resident sum = {.threads = -1};
    return proc_regions(pid, label, add_region, &sum) ? sum : (Resident){-1, -1, -1, -1};
}

Resident proc_resident(pid_t pid) {
    char text[8192];
    bool is_there = proc_read_file(path_of(pid, "status").text, text, sizeof text);
    Resident resident = is_there && proc_resident_is_dear()
                            ? sum_mappings(pid, "Rss:")
                            : (Resident){proc_field(text, "\nRssAnon:", 1024), proc_field(text, "\nRssFile:", 1024),
                                         proc_field(text, "\nRssShmem:", 1024), -1};
    resident.threads = proc_field(text, "\nThreads:", 1);
    return resident;
}

Resident proc_proportional(pid_t pid, int64_t *undivided_anon) {
    char text[2048];
    bool has_rollup = proc_read_file(path_of(pid, "smaps_rollup").text, text, sizeof text);
    *undivided_anon = proc_field(text, "\nAnonymous:", 1024);
    if (has_rollup && !strstr(text, "\nPss_Anon:")) /* before Linux 5.3, as on RHEL 8 */
        return sum_mappings(pid, "Pss:");
    return (Resident){proc_field(text, "\nPss_Anon:", 1024), proc_field(text, "\nPss_File:", 1024),
                      proc_field(text, "\nPss_Shmem:", 1024), -1};
}

ProcExtent proc_extent(pid_t pid) {
    char text[8192];
    proc_read_file(path_of(pid, "status").text, text, sizeof text);
    return (ProcExtent){proc_field(text, "\nVmSize:", 1024), proc_field(text, "\nVmData:", 1024)};
}

int64_t proc_descriptors(pid_t pid) {
    ShortText path = path_of(pid, "fd");
    struct stat status;
    if (stat(path.text, &status) == 0 && status.st_size > 0) /* the count itself, from Linux 6.2 */
        return status.st_size;
    DIR *listing = opendir(path.text);
    if (!listing)
        return -1;
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

/* A file of strings that each end in a NUL. Empty ones are the padding of a title. */
static GStrv read_strings(pid_t pid, const char *name) {
    g_autofree char *block = NULL;
    gsize length = 0;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_file_get_contents(path_of(pid, name).text, &block, &length, NULL);
    for (gsize at = 0; block && at < length; at += strlen(block + at) + 1)
        if (block[at])
            g_strv_builder_add(builder, block + at);
    return g_strv_builder_end(builder);
}

GStrv proc_arguments(pid_t pid) {
    return read_strings(pid, "cmdline");
}

GStrv proc_environment(pid_t pid) {
    g_auto(GStrv) environment = read_strings(pid, "environ");
    return *environment ? g_steal_pointer(&environment) : NULL;
}

GArray *proc_mappings(pid_t pid) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path_of(pid, "maps").text, &text, NULL, NULL) || !*text)
        return NULL;
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(ProcMapping));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/');
        if (!path)
            continue;
        ProcMapping mapping = {.start = strtoull(line, &line, 16)};
        mapping.end = strtoull(line + 1, &line, 16);
        mapping.offset = strtoull(line + 5, NULL, 16);
        bool is_device = g_str_has_prefix(path, "/dev/") && !g_str_has_prefix(path, "/dev/shm/");
        /* An emulator such as qemu-user maps its guest's code as data that may only be read. */
        if (line[3] == 'x' || g_str_has_prefix(line, " r--p") || is_device ||
            g_str_has_prefix(path, "/memfd:memcurve-")) {
            mapping.path = g_intern_string(path);
            g_array_append_val(mappings, mapping);
        }
    }
    return mappings;
}

double proc_own_processor_s(void) {
    struct timespec spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return (double)spent.tv_sec + (double)spent.tv_nsec / 1e9;
}
