#include "probe/machine.h"

#include <sys/resource.h>
#include <unistd.h>

#include "agent/resident.h"
#include "probe/proc.h"

static const char CGROUPS[] = "/sys/fs/cgroup";

/* The folder of the memory controller: version 1's if there is one, or else version 2's. */
static char *cgroup_folder(pid_t pid) {
    char text[4096] = "\n";
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
    proc_read_file(path, text + 1, sizeof text - 1);
    const char *first = strstr(text, ":memory:"), *second = strstr(text, "\n0::");
    const char *name = first ? first + strlen(":memory:") : second ? second + strlen("\n0::") : "";
    return g_strdup_printf("%s%s%.*s", CGROUPS, first ? "/memory" : "", (int)strcspn(name, "\n"), name);
}

/* Reads `name` in `folder` and each one above it, or only up to the `nearest` that has it; a container sees only the
 * top of the path that /proc gives. */
static int64_t least_upward(pid_t pid, const char *name, const char *label, bool nearest) {
    g_autofree char *folder = cgroup_folder(pid);
    int64_t least = -1;
    for (; strlen(folder) >= strlen(CGROUPS) && !(nearest && least >= 0); *strrchr(folder, '/') = '\0') {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        char text[1024];
        int64_t value = proc_read_file(path, text, sizeof text) && !g_str_has_prefix(text, "max")
                            ? resident_field(text, label, 1)
                            : -1;
        least = value >= 0 && (least < 0 || value < least) ? value : least;
    }
    return least;
}

int64_t machine_memory_bytes(pid_t pid) {
    int64_t ram = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t limit =
        MAX(least_upward(pid, "memory.max", "", false), least_upward(pid, "memory.limit_in_bytes", "", false));
    return limit > 0 ? MIN(limit, ram) : ram;
}

int64_t machine_oom_kills(pid_t pid) {
    return MAX(least_upward(pid, "memory.events", "\noom_kill ", true),
               least_upward(pid, "memory.oom_control", "\noom_kill ", true));
}

int64_t machine_descriptor_limit(pid_t pid) {
    struct rlimit limit;
    return prlimit(pid, RLIMIT_NOFILE, NULL, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? (int64_t)limit.rlim_cur
                                                                                             : -1;
}

char *machine_processor(void) {
    char text[4096];
    const char *label = proc_read_file("/proc/cpuinfo", text, sizeof text) ? strstr(text, "model name") : NULL;
    const char *name = label && strchr(label, ':') ? strchr(label, ':') + 2 : "unknown";
    return g_strdup_printf("%u x %.*s", g_get_num_processors(), (int)strcspn(name, "\n"), name);
}
