#include "probe/machine.h"

#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "probe/proc.h"

static const char CGROUPS[] = "/sys/fs/cgroup";

/* A controller's folder: version 1's if there is one, or else version 2's. */
static char *cgroup_folder(pid_t pid, const char *controller) {
    char text[4096] = "\n";
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid), *label = g_strdup_printf(":%s:", controller);
    proc_read_file(path, text + 1, sizeof text - 1);
    const char *first = strstr(text, label), *second = strstr(text, "\n0::");
    const char *name = first ? first + strlen(label) : second ? second + strlen("\n0::") : "";
    return g_strdup_printf("%s/%s%.*s", CGROUPS, first ? controller : "", (int)strcspn(name, "\n"), name);
}

/* -1 for "max", as for a file that is not there. */
static int64_t read_figure(const char *folder, const char *name, const char *label) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char text[4096];
    return proc_read_file(path, text, sizeof text) && !g_str_has_prefix(text, "max") ? proc_field(text, label, 1) : -1;
}

/* Those above a cgroup bind it too, and a container sees only the top of the path that /proc gives. */
static bool go_up(char *folder) {
    *strrchr(folder, '/') = '\0';
    return strlen(folder) >= strlen(CGROUPS);
}

static int64_t least(int64_t so_far, int64_t value) {
    return value >= 0 && (so_far < 0 || value < so_far) ? value : so_far;
}

int64_t machine_ram_bytes(void) {
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

int64_t machine_memory_bytes(pid_t pid) {
    g_autofree char *folder = cgroup_folder(pid, "memory");
    int64_t bytes = machine_ram_bytes();
    do
        bytes = least(least(bytes, read_figure(folder, "memory.max", "")),
                      read_figure(folder, "memory.limit_in_bytes", ""));
    while (go_up(folder));
    return bytes;
}

int64_t machine_used_bytes(int64_t of_bytes) {
    if (of_bytes >= machine_ram_bytes()) {
        int64_t available = read_figure("/proc", "meminfo", "\nMemAvailable:");
        return available < 0 ? -1 : machine_ram_bytes() - 1024 * available;
    }
    bool is_unified = read_figure(CGROUPS, "memory.current", "") >= 0;
    const char *stat = is_unified ? "memory.stat" : "memory/memory.stat";
    int64_t used = read_figure(CGROUPS, is_unified ? "memory.current" : "memory/memory.usage_in_bytes", ""),
            active = read_figure(CGROUPS, stat, is_unified ? "\nactive_file " : "\ntotal_active_file "),
            inactive = read_figure(CGROUPS, stat, is_unified ? "\ninactive_file " : "\ntotal_inactive_file ");
    return used < 0 || active < 0 || inactive < 0 ? -1 : MAX(used - active - inactive, 0);
}

int64_t machine_tasks_left(pid_t pid) {
    g_autofree char *folder = cgroup_folder(pid, "pids");
    int64_t left = -1;
    do {
        int64_t most = read_figure(folder, "pids.max", ""),
                now = most < 0 ? -1 : read_figure(folder, "pids.current", "");
        left = least(left, now < 0 ? -1 : MAX(most - now, 0));
    } while (go_up(folder));
    return left;
}

int64_t machine_oom_kills(pid_t pid) {
    g_autofree char *folder = cgroup_folder(pid, "memory");
    int64_t kills = -1;
    do
        kills = least(read_figure(folder, "memory.events", "\noom_kill "),
                      read_figure(folder, "memory.oom_control", "\noom_kill "));
    while (kills < 0 && go_up(folder));
    return kills;
}

int64_t machine_all_oom_kills(void) {
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/vmstat", &text, NULL, NULL) ? proc_field(text, "\noom_kill ", 1) : -1;
}

MachineShm machine_shm(void) {
    struct statvfs disk;
    int64_t size = 0;
    /* gVisor gives a size that no number of bytes can hold. */
    if (statvfs("/dev/shm", &disk) != 0 || __builtin_mul_overflow(disk.f_blocks, disk.f_frsize, &size))
        return (MachineShm){-1, -1};
    return (MachineShm){size, (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize)};
}

int64_t machine_limit(pid_t pid, __rlimit_resource_t resource) {
    struct rlimit limit;
    if (prlimit(pid, resource, NULL, &limit) != 0 || limit.rlim_cur > INT64_MAX)
        return -1;
    if (resource != RLIMIT_NPROC)
        return (int64_t)limit.rlim_cur;
    char text[2048];
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    bool is_root = proc_read_file(path, text, sizeof text) && proc_field(text, "\nUid:", 1) == 0;
    return is_root ? -1 : (int64_t)limit.rlim_cur;
}

char *machine_processor(void) {
    char text[4096];
    const char *label = proc_read_file("/proc/cpuinfo", text, sizeof text) ? strstr(text, "model name") : NULL;
    const char *name = label && strchr(label, ':') ? strchr(label, ':') + 2 : "unknown";
    return g_strdup_printf("%u x %.*s", g_get_num_processors(), (int)strcspn(name, "\n"), name);
}
