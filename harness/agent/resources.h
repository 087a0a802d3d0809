/* Call sites for what a job can run out of besides its heap: descriptors, threads, processes and shared memory.
 * The harness counts these from outside. The agent only says which lines they came from, so a missed one does no harm.
 */
#ifndef MEMCURVE_RESOURCES_H
#define MEMCURVE_RESOURCES_H

#include <dlfcn.h>

#include "agent.h"

#pragma GCC visibility push(hidden)

/* The function that one of ours stands in front of. Each is found at start-up, so that the job's dlerror() is left
 * alone later; but another library's constructor may come before ours. */
#define NEXT(name) ((__typeof__(&(name)))resources_next(&next_##name, #name))
#define DECLARE_NEXT(name) static void *next_##name;
#define FIND_NEXT_NOW(name) next_##name = dlsym(RTLD_NEXT, #name);

static inline void *resources_next(void **known, const char *name) {
    if (__builtin_expect(!LOAD(*known), 0))
        STORE(*known, dlsym(RTLD_NEXT, name));
    return LOAD(*known);
}

/* The same for a function of a library that the job loads later, and that Python keeps out of the global scope. It is
 * looked for in `library` (optional) and in what the caller's library is linked with. NULL if there is none. */
void *resources_find_original(void **known, const char *name, const char *library, uintptr_t caller);

static inline void *resources_original(void **known, const char *name, const char *library, uintptr_t caller) {
    void *found = LOAD(*known);
    return __builtin_expect(found != NULL, 1) ? found : resources_find_original(known, name, library, caller);
}

/* `id` names a resource among those of its metric. Neither call waits or changes errno. */
void resources_add(int metric, uintptr_t id, size_t weight);
void resources_remove(int metric, uintptr_t id);
bool resources_may_hold(int metric, uintptr_t id);
/* A child of vfork runs in its parent's memory, where the agent's tables are, but has descriptors of its own. */
bool resources_in_vfork_child(void);

/* After an mmap with MAP_SHARED, and before any munmap. */
void resources_mapped_shared(void *start, size_t bytes, int descriptor, int flags);
void resources_unmapping(const void *start);

#pragma GCC visibility pop

#endif
