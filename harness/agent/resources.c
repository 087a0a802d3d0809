/* What descriptors.c and tasks.c share, and the lines that map shared memory. */
#include "resources.h"

#include <errno.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/statfs.h>
#include <unistd.h>

DECLARE_NEXT(shmat)
DECLARE_NEXT(shmdt)

static pid_t own_pid;

static void note_own_pid(void) {
    own_pid = getpid();
}

__attribute__((constructor)) static void resources_start(void) {
    FIND_NEXT_NOW(shmat)
    FIND_NEXT_NOW(shmdt)
    note_own_pid();
    pthread_atfork(NULL, NULL, note_own_pid);
}

static void *find_in(const char *library, const char *name) {
    void *handle = library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? dlsym(handle, name) : NULL;
}

void *resources_find_original(void **known, const char *name, const char *library, uintptr_t caller) {
    int saved_errno = errno;
    Dl_info place;
    void *found = dlsym(RTLD_NEXT, name);
    found = found ? found : find_in(library, name);
    if (!found && dladdr((void *)caller, &place))
        found = find_in(place.dli_fname, name);
    dlerror();
    errno = saved_errno;
    STORE(*known, found);
    return found;
}

bool resources_in_vfork_child(void) {
    return getpid() != own_pid;
}

static uintptr_t address_of(int metric, uintptr_t id) {
    return agent_mix(agent_mix(0, (uint64_t)metric), id) | (uintptr_t)1 << 63;
}

bool resources_may_hold(int metric, uintptr_t id) {
    AgentMemory *memory = LOAD(agent->counting);
    return memory && tracker_candidates(memory, address_of(metric, id));
}

void resources_remove(int metric, uintptr_t id) {
    AgentMemory *memory = LOAD(agent->counting);
    if (memory)
        tracker_remove(memory, address_of(metric, id));
}

/* An id that is still there was given back in a way that we do not see, as by close_range. */
void resources_add(int metric, uintptr_t id, size_t weight) {
    if (!LOAD(agent->counting) || thread_state.busy)
        return;
    int saved_errno = errno;
    resources_remove(metric, id);
    sampler_offer(agent->memory, &(Block){metric, address_of(metric, id), weight, false});
    errno = saved_errno;
}

/* The kernel counts as shared memory what has no file, or a file in memory. A memfd is one of those. */
static __attribute__((noinline)) bool is_in_memory(int descriptor) {
    int saved_errno = errno;
    struct statfs system;
    bool found = fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC;
    errno = saved_errno;
    return found;
}

void resources_mapped_shared(void *start, size_t bytes, int descriptor, int flags) {
    if (LOAD(agent->counting) && (flags & MAP_ANONYMOUS || is_in_memory(descriptor)))
        resources_add(SITE_SHARED, (uintptr_t)start, bytes);
}

void resources_unmapping(const void *start) {
    resources_remove(SITE_SHARED, (uintptr_t)start);
}

EXPORT void *shmat(int segment, const void *hint, int flags) {
    void *start = NEXT(shmat)(segment, hint, flags);
    int saved_errno = errno;
    struct shmid_ds status;
    if (start != (void *)-1 && LOAD(agent->counting) && shmctl(segment, IPC_STAT, &status) == 0)
        resources_add(SITE_SHARED, (uintptr_t)start, status.shm_segsz);
    errno = saved_errno;
    return start;
}

EXPORT int shmdt(const void *start) {
    resources_unmapping(start);
    return NEXT(shmdt)(start);
}
