/* The job's own anonymous, writable mappings, such as Python's object arenas. malloc's are the heap's business. */
#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

/* NULL until start-up, since dlsym may allocate and an allocator may map: till then the kernel is called directly. */
static void *(*next_mmap)(void *, size_t, int, int, int, off_t);
static int (*next_munmap)(void *, size_t);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);
static size_t page_bytes;

void mappings_start(void) {
    page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    next_mmap = (__typeof__(next_mmap))dlsym(RTLD_NEXT, "mmap");
    next_munmap = (__typeof__(next_munmap))dlsym(RTLD_NEXT, "munmap");
    next_mremap = (__typeof__(next_mremap))dlsym(RTLD_NEXT, "mremap");
}

static Range pages(const void *start, size_t bytes) {
    return (Range){(uintptr_t)start, (uintptr_t)start + (bytes + page_bytes - 1) / page_bytes * page_bytes};
}

static uint32_t first_ending_after(const Range *mappings, uintptr_t address) {
    uint32_t low = 0, high = agent->mapping_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (mappings[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert(AgentMemory *memory, Range range) {
    if (range.start >= range.end)
        return;
    if (agent->mapping_count == MAPPINGS_MAX) {
        agent_lose(LOST_MAPPINGS);
        return;
    }
    uint32_t at = first_ending_after(memory->mappings, range.start);
    memmove(&memory->mappings[at + 1], &memory->mappings[at], (agent->mapping_count++ - at) * sizeof range);
    memory->mappings[at] = range;
    ADD(memory->shared.state.counts.mapped, (int64_t)(range.end - range.start));
}

static bool cut(AgentMemory *memory, Range hole) {
    for (bool any = false;; any = true) {
        uint32_t at = first_ending_after(memory->mappings, hole.start);
        if (at == agent->mapping_count || memory->mappings[at].start >= hole.end)
            return any;
        Range old = memory->mappings[at];
        memmove(&memory->mappings[at], &memory->mappings[at + 1], (--agent->mapping_count - at) * sizeof old);
        ADD(memory->shared.state.counts.mapped, -(int64_t)(old.end - old.start));
        if (old.start >= hole.start)
            tracker_remove(memory, tracker_address(SITE_MAPPED, (void *)old.start));
        insert(memory, (Range){old.start, hole.start});
        insert(memory, (Range){hole.end, old.end});
    }
}

/* Forgets what lay in these pages and, if `counted`, records them anew. Returns whether any were counted before. */
static bool replace(void *start, size_t bytes, bool counted, uintptr_t caller) {
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory || thread_state.busy || heap_is_allocator(caller) || !bytes || (uintptr_t)start % page_bytes)
        return false;
    Range range = pages(start, bytes);
    thread_state.busy = true;
    agent_lock(&agent->mappings_lock);
    bool was_counted = range.end > range.start && cut(memory, range);
    if (counted)
        insert(memory, range);
    agent_unlock(&agent->mappings_lock);
    thread_state.busy = false;
    if (counted)
        tracker_add(SITE_MAPPED, tracker_address(SITE_MAPPED, start), bytes, range.end - range.start, caller);
    return was_counted;
}

EXPORT void *mmap(void *hint, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
    void *start = next_mmap ? next_mmap(hint, bytes, protection, flags, descriptor, offset)
                            : (void *)syscall(SYS_mmap, hint, bytes, protection, flags, descriptor, offset);
    if (start != MAP_FAILED)
        replace(start, bytes, (flags & MAP_ANONYMOUS) && (protection & PROT_WRITE), CALLER);
    return start;
}

#ifndef mmap /* which a test renames */
EXPORT void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
#endif

EXPORT int munmap(void *start, size_t bytes) {
    replace(start, bytes, false, CALLER);
    return next_munmap ? next_munmap(start, bytes) : (int)syscall(SYS_munmap, start, bytes);
}

EXPORT void *mremap(void *start, size_t old_bytes, size_t bytes, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    bool counted = replace(start, old_bytes, false, CALLER);
    void *moved = next_mremap ? next_mremap(start, old_bytes, bytes, flags, target)
                              : (void *)syscall(SYS_mremap, start, old_bytes, bytes, flags, target);
    if (moved != MAP_FAILED)
        replace(moved, bytes, counted, CALLER);
    else if (counted)
        replace(start, old_bytes, true, CALLER);
    return moved;
}
