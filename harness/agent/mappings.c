/* The job's own anonymous, writable mappings, such as Python's object arenas. malloc's are the heap's business.
 *
 * The same table holds the arenas: large mappings and blocks that stay the same size while more and more of their pages
 * are touched. slow_readings.c counts those pages, and they are charged here to the stack that made the arena. */
#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"
#include "resources.h"

/* What a mapping is good for. */
enum { IS_COUNTED = 1, MAY_BE_ARENA = 2 };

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

static int64_t length(Range range) {
    return (int64_t)(range.end - range.start);
}

static uint32_t first_ending_after(const Mapping *mappings, uintptr_t address) {
    uint32_t low = 0, high = agent->mapping_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (mappings[middle].range.end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void charge(AgentMemory *memory, const Mapping *mapping, int sign) {
    if (mapping->is_counted)
        ADD(memory->shared.state.counts.mapped, sign * length(mapping->range));
    if (mapping->is_counted && thread_state.is_aside)
        ADD(agent->aside_bytes, sign * length(mapping->range));
    if (mapping->site)
        ADD(memory->shared.site_bytes[mapping->site % CHANNEL_SITES], sign * mapping->resident_bytes);
}

static void insert(AgentMemory *memory, const Mapping *mapping) {
    if (length(mapping->range) <= 0 || !(mapping->is_counted || mapping->site))
        return;
    if (agent->mapping_count == MAPPINGS_MAX) {
        agent_lose(mapping->is_counted ? LOST_MAPPINGS : 0);
        return;
    }
    uint32_t at = first_ending_after(memory->mappings, mapping->range.start);
    memmove(&memory->mappings[at + 1], &memory->mappings[at], (agent->mapping_count++ - at) * sizeof *mapping);
    memory->mappings[at] = *mapping;
    charge(memory, mapping, 1);
}

/* An allocator that wants an aligned arena maps too much and cuts both ends off. What is left keeps its sites. */
static void keep_pieces(AgentMemory *memory, Mapping old, Range hole) {
    const Range pieces[2] = {{old.range.start, hole.start}, {hole.end, old.range.end}};
    tracker_split(memory, SITE_MAPPED, old.range, pieces);
    int64_t resident_bytes = old.resident_bytes;
    for (const Range *piece = pieces; piece < pieces + 2; piece++) {
        if (length(*piece) <= 0)
            continue;
        old.range = *piece;
        old.resident_bytes = resident_bytes < length(*piece) ? resident_bytes : length(*piece);
        resident_bytes -= old.resident_bytes;
        insert(memory, &old);
    }
}

/* Returns what the mappings in the hole were good for. */
static int cut(AgentMemory *memory, Range hole) {
    int uses = 0;
    for (uint32_t left = agent->mapping_count; left > 0; left--) {
        uint32_t at = first_ending_after(memory->mappings, hole.start);
        if (at == agent->mapping_count || memory->mappings[at].range.start >= hole.end)
            break;
        Mapping old = memory->mappings[at];
        memmove(&memory->mappings[at], &memory->mappings[at + 1], (--agent->mapping_count - at) * sizeof old);
        charge(memory, &old, -1);
        keep_pieces(memory, old, hole);
        uses |= (old.is_counted ? IS_COUNTED : 0) | (old.site ? MAY_BE_ARENA : 0);
    }
    return uses;
}

/* Forgets what lay in the mapping's pages, and records it in their place. */
static int record(AgentMemory *memory, const Mapping *mapping) {
    thread_state.busy = true;
    agent_lock(&agent->mappings_lock);
    int uses = cut(memory, mapping->range);
    insert(memory, mapping);
    agent_unlock(&agent->mappings_lock);
    thread_state.busy = false;
    return uses;
}

static void give_site(AgentMemory *memory, Range range, uint32_t site) {
    thread_state.busy = true;
    agent_lock(&agent->mappings_lock);
    uint32_t at = first_ending_after(memory->mappings, range.start);
    if (at < agent->mapping_count && memory->mappings[at].range.start == range.start)
        memory->mappings[at].site = (uint16_t)site;
    else
        insert(memory, &(Mapping){.range = range, .site = (uint16_t)site});
    agent_unlock(&agent->mappings_lock);
    thread_state.busy = false;
}

/* Forgets what lay in these pages and records them anew, for `uses`. Returns the uses that they had before. */
static int replace(void *start, size_t bytes, int uses, uintptr_t caller) {
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory || thread_state.busy || heap_is_allocator(caller) || (uintptr_t)start % page_bytes)
        return 0;
    Mapping mapping = {.range = pages(start, bytes), .is_counted = uses & IS_COUNTED};
    if (length(mapping.range) <= 0)
        return 0;
    int old_uses = record(memory, &mapping);
    bool is_arena = uses & MAY_BE_ARENA && bytes >= ARENA_MAPPING_BYTES;
    if (mapping.is_counted) {
        int64_t level = LOAD(memory->shared.state.counts.mapped);
        bool sets_record = bytes >= RECORD_BLOCK_BYTES && peaks_is_record(memory, SITE_MAPPED, level);
        sampler_offer(memory, &(Block){SITE_MAPPED, tracker_address(SITE_MAPPED, start),
                                       (uint64_t)length(mapping.range), sets_record});
        peaks_note(memory, SITE_MAPPED, level, 0);
    }
    uint32_t site = is_arena ? sampler_offer(memory, &(Block){.metric = SITE_ANON, .is_certain = true}) : 0;
    if (site)
        give_site(memory, mapping.range, site);
    return old_uses;
}

void mappings_note_block(void *block, size_t bytes, uint32_t site) {
    uintptr_t start = (uintptr_t)block, mask = page_bytes - 1;
    Mapping inner_pages = {.range = {(start + mask) & ~mask, (start + bytes) & ~mask}, .site = (uint16_t)site};
    if (!thread_state.busy)
        record(agent->memory, &inner_pages);
}

/* Most large blocks last a step at most, so a mapping's pages are counted only when it is met a second time. */
Range mappings_next_arena(uintptr_t address) {
    Mapping *mappings = agent->memory->mappings;
    Range found = {0, 0};
    agent_lock(&agent->mappings_lock);
    for (uint32_t at = first_ending_after(mappings, address); at < agent->mapping_count && !found.end; at++) {
        if (mappings[at].site && mappings[at].is_settled && mappings[at].range.start >= address)
            found = mappings[at].range;
        mappings[at].is_settled = true;
    }
    agent_unlock(&agent->mappings_lock);
    return found;
}

void mappings_note_resident(Range range, int64_t bytes) {
    AgentMemory *memory = agent->memory;
    agent_lock(&agent->mappings_lock);
    uint32_t at = first_ending_after(memory->mappings, range.start);
    Mapping *mapping = &memory->mappings[at];
    if (at < agent->mapping_count && mapping->site && mapping->range.start == range.start &&
        mapping->range.end == range.end) {
        ADD(memory->shared.site_bytes[mapping->site % CHANNEL_SITES], bytes - mapping->resident_bytes);
        mapping->resident_bytes = bytes;
    }
    agent_unlock(&agent->mappings_lock);
}

/* A reservation without any rights is not yet memory, but mprotect may make it so. */
static int uses_of(int protection, int flags) {
    if (!(flags & MAP_ANONYMOUS))
        return 0;
    return (protection & PROT_WRITE ? IS_COUNTED : 0) | (flags & MAP_SHARED ? 0 : MAY_BE_ARENA);
}

EXPORT void *mmap(void *hint, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
    void *start = next_mmap ? next_mmap(hint, bytes, protection, flags, descriptor, offset)
                            : (void *)syscall(SYS_mmap, hint, bytes, protection, flags, descriptor, offset);
    if (start == MAP_FAILED)
        return start;
    replace(start, bytes, uses_of(protection, flags), CALLER);
    if (flags & MAP_SHARED)
        resources_mapped_shared(start, bytes, descriptor, flags);
    return start;
}

#ifndef mmap /* which a test renames */
EXPORT void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
#endif

EXPORT int munmap(void *start, size_t bytes) {
    readable_forget();
    resources_unmapping(start);
    replace(start, bytes, 0, CALLER);
    return next_munmap ? next_munmap(start, bytes) : (int)syscall(SYS_munmap, start, bytes);
}

EXPORT void *mremap(void *start, size_t old_bytes, size_t bytes, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    int uses = replace(start, old_bytes, 0, CALLER);
    void *moved = next_mremap ? next_mremap(start, old_bytes, bytes, flags, target)
                              : (void *)syscall(SYS_mremap, start, old_bytes, bytes, flags, target);
    if (moved != MAP_FAILED)
        replace(moved, bytes, uses, CALLER);
    else if (uses)
        replace(start, old_bytes, uses, CALLER);
    return moved;
}
