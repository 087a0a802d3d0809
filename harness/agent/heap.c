/* The malloc family: every call is passed on to the next allocator and counted at the block's usable size. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"

#define UNLIKELY(condition) __builtin_expect(condition, 0)

enum {
    LANE_SHARED = CHANNEL_LANES, /* lane 0 serves threads that have none of their own; `lane` then holds this */
    GLIBC_FLAG_BITS = 7,
    DLERROR_BYTES = 32,
};

static void *first_malloc(size_t bytes);

static struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    size_t (*malloc_usable_size)(void *);
    bool is_found, is_glibc;
    Range code;
} next = {.malloc = first_malloc};

static pthread_key_t lane_key;

static void close_bypass(void);

/* For a library that wraps dlsym and allocates there, while we are still looking for the allocator. */
static _Alignas(16) char bootstrap[4096];

static size_t bootstrap_used;

static void *bootstrap_take(size_t bytes) {
    if (bytes >= sizeof bootstrap - bootstrap_used)
        return NULL;
    void *block = bootstrap + bootstrap_used;
    bootstrap_used += (bytes + 16) & ~(size_t)15;
    return block;
}

static inline bool is_bootstrap(const void *block) {
    return (uintptr_t)block - (uintptr_t)bootstrap < sizeof bootstrap;
}

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

/* The first call comes before a second thread can exist, since making one allocates. */
static __attribute__((noinline, cold)) bool find_allocator(void) {
    static bool searching;
    if (searching)
        return false;
    searching = true;
    FIND_NEXT(free);
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(memalign);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(valloc);
    FIND_NEXT(pvalloc);
    FIND_NEXT(malloc_usable_size);
    FIND_NEXT(malloc);
    next.is_found = true;
    close_bypass(); /* this early, since another library's constructor may run before ours */
    return true;
}

static inline bool have_allocator(void) {
    return __builtin_expect(next.is_found, 1) || find_allocator();
}

static void *first_malloc(size_t bytes) {
    return find_allocator() ? next.malloc(bytes) : bootstrap_take(bytes);
}

/* glibc keeps the size before the block. Its own function also reads the next chunk, a cache miss that we spare. A
 * block that is a mapping of its own is counted one word too large, both when it comes and when it goes. */
static inline size_t glibc_usable_bytes(void *block) {
    size_t header = *(const size_t *)((uintptr_t)block - sizeof header);
    return (header & ~(size_t)GLIBC_FLAG_BITS) - sizeof header;
}

static inline size_t usable_bytes(void *block) {
    return next.is_glibc ? glibc_usable_bytes(block) : next.malloc_usable_size(block);
}

/* The word before the block is read only if it is on the same page, since the block may be somebody else's. */
size_t memcurve_agent_block_bytes(void *block, size_t bytes) {
    size_t page_bytes = (size_t)getpagesize();
    if (!next.is_glibc || (uintptr_t)block % page_bytes < sizeof(size_t) || (uintptr_t)block % sizeof(size_t))
        return 0;
    size_t usable = glibc_usable_bytes(block);
    return usable >= bytes && usable - bytes < 2 * page_bytes ? usable : 0;
}

bool heap_is_glibc(void) {
    return next.is_glibc;
}

bool heap_is_plain(void) {
    return next.is_glibc && !bootstrap_used;
}

static void leave_lane(void *unused) {
    uint32_t lane = thread_state.lane;
    thread_state.lane = LANE_SHARED;
    thread_state.lane_bytes = NULL;
    thread_state.tallies = NULL;
    if (lane != 0 && lane != LANE_SHARED)
        agent_unlock(&agent->lanes_taken[lane]);
}

static __attribute__((noinline, cold)) void count_without_lane(AgentMemory *memory, int64_t bytes) {
    ADD(memory->shared.lanes[0].bytes, bytes);
    if (thread_state.lane == LANE_SHARED || thread_state.is_aside)
        return;
    thread_state.lane = LANE_SHARED;
    for (uint32_t lane = 1; lane < CHANNEL_LANES; lane++) {
        if (!agent_try_lock(&agent->lanes_taken[lane]))
            continue;
        uint32_t *count = &memory->shared.state.lane_count, seen = LOAD(*count);
        while (seen <= lane &&
               !__atomic_compare_exchange_n(count, &seen, lane + 1, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            continue;
        thread_state.lane = (uint16_t)lane;
        thread_state.tallies = memory->tallies[lane];
        thread_state.lane_bytes = &memory->shared.lanes[lane].bytes;
        pthread_setspecific(lane_key, &lane_key);
        return;
    }
}

static inline void count_in_lane(int64_t *lane_bytes, int64_t bytes) {
    STORE(*lane_bytes, LOAD(*lane_bytes) + bytes);
}

static inline void count(AgentMemory *memory, int64_t bytes) {
    if (thread_state.lane_bytes)
        count_in_lane(thread_state.lane_bytes, bytes);
    else
        count_without_lane(memory, bytes);
}

/* Without its lane the thread goes the long way, where the flag is read. */
void heap_set_aside(bool is_aside) {
    AgentMemory *memory = LOAD(agent->counting);
    bool has_lane = memory && thread_state.lane != 0 && thread_state.lane != LANE_SHARED;
    thread_state.is_aside = is_aside;
    thread_state.lane_bytes = has_lane && !is_aside ? &memory->shared.lanes[thread_state.lane].bytes : NULL;
}

int64_t heap_live_bytes(void) {
    Slot *slot = &agent->memory->shared;
    int64_t sum = 0;
    for (uint32_t lane = 0, lanes = LOAD(slot->state.lane_count); lane < lanes && lane < CHANNEL_LANES; lane++)
        sum += LOAD(slot->lanes[lane].bytes);
    return sum;
}

/* Squaring keeps blocks that lie at even distances from falling in step with the lot. */
static inline bool is_candidate(const void *block, size_t bytes) {
    uint64_t address = (uintptr_t)block * 0x9E3779B97F4A7C15U;
    return UNLIKELY(address * address >> (64 - GRAIN_BITS) < bytes);
}

static void note_level(AgentMemory *memory, int64_t level) {
    if (level > LOAD(memory->shared.state.counts.heap_high))
        STORE(memory->shared.state.counts.heap_high, level);
    if (!thread_state.busy)
        peaks_note(memory, SITE_HEAP, level, 0);
}

static __attribute__((noinline)) void *taken_in_general(void *block) {
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory || !block)
        return block;
    size_t bytes = usable_bytes(block);
    if (thread_state.is_aside && !is_candidate(block, bytes))
        STORE(agent->tracks_only_candidates, false);
    if (thread_state.is_aside && tracker_add(memory, (uintptr_t)block, (Origin){0})) {
        ADD(agent->own_blocks, 1);
        return block;
    }
    uint32_t peak_writes = ACQUIRE(agent->peak_writes);
    count(memory, (int64_t)bytes);
    if (thread_state.is_aside || !is_candidate(block, bytes))
        return block;
    /* Adding up the lanes is too dear for every block. Small ones are held against the record when they are picked. */
    bool is_large = bytes >= RECORD_BLOCK_BYTES;
    int64_t level = is_large ? heap_live_bytes() : 0;
    bool is_certain = bytes >= ARENA_BLOCK_BYTES || (is_large && peaks_is_record(memory, SITE_HEAP, level));
    uint32_t site = sampler_offer(memory, &(Block){SITE_HEAP, (uintptr_t)block, bytes, is_certain});
    if (site && ACQUIRE(agent->peak_writes) != peak_writes)
        peaks_note_late(memory, SITE_HEAP, heap_live_bytes());
    if (is_large || site)
        note_level(memory, is_large ? level : heap_live_bytes());
    if (site && bytes >= ARENA_BLOCK_BYTES)
        mappings_note_block(block, bytes, sampler_offer(memory, &(Block){.metric = SITE_ANON, .is_certain = true}));
    return block;
}

/* free looks up only the candidates, as long as memcurve's own blocks are among them. So a few are widened to a grain.
 */
static __attribute__((noinline)) void *taken_movable(void *block) {
    bool is_widened = block && thread_state.is_aside && LOAD(agent->tracks_only_candidates) &&
                      LOAD(agent->own_blocks) < MOST_WIDENED_BLOCKS && !is_candidate(block, glibc_usable_bytes(block));
    void *wider = is_widened ? next.realloc(block, GRAIN_BYTES) : NULL;
    return taken_in_general(wider ? wider : block);
}

/* The short way: the usual case calls nothing, and so saves no registers. */
static inline __attribute__((always_inline)) void *taken(void *block, bool may_move) {
    int64_t *lane_bytes = thread_state.lane_bytes;
    if (UNLIKELY(!block) || UNLIKELY(!lane_bytes) || UNLIKELY(!LOAD(agent->plain)))
        return may_move ? taken_movable(block) : taken_in_general(block);
    size_t bytes = glibc_usable_bytes(block);
    if (is_candidate(block, bytes)) {
        Tally *tally = &thread_state.tallies[heap_class(bytes)];
        uint32_t number = LOAD(tally->taken);
        if (bytes >= RECORD_BLOCK_BYTES || UNLIKELY(number == LOAD(tally->drawn)))
            return taken_in_general(block);
        STORE(tally->taken, number + 1);
    }
    count_in_lane(lane_bytes, (int64_t)bytes);
    return block;
}

static inline void tally_free(Tally *tallies, const void *block, size_t bytes) {
    Tally *tally = &tallies[heap_class(bytes)];
    if (is_candidate(block, bytes))
        STORE(tally->freed, LOAD(tally->freed) + 1);
}

/* Before the block is really freed, or another thread could be given the same address first. */
static void leaving(void *block) {
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory)
        return;
    size_t bytes = usable_bytes(block);
    if (!tracker_candidates(memory, (uintptr_t)block) || !tracker_remove(memory, (uintptr_t)block)) {
        count(memory, -(int64_t)bytes);
        tally_free(thread_state.tallies ? thread_state.tallies : memory->shared_tallies, block, bytes);
    } else {
        ADD(agent->own_blocks, -1);
    }
    if (bytes >= ARENA_BLOCK_BYTES)
        mappings_note_block(block, bytes, 0);
}

static __attribute__((noinline)) void free_in_general(void *block) {
    if (is_bootstrap(block) || !have_allocator())
        return;
    leaving(block);
    next.free(block);
}

EXPORT void *malloc(size_t bytes) {
    return taken(next.malloc(bytes), true);
}

static __attribute__((noinline)) void free_candidate(void *block) {
    AgentMemory *memory = LOAD(agent->plain);
    int64_t *lane_bytes = thread_state.lane_bytes;
    if (UNLIKELY(!memory || !lane_bytes || tracker_candidates(memory, (uintptr_t)block))) {
        free_in_general(block);
        return;
    }
    size_t bytes = glibc_usable_bytes(block);
    count_in_lane(lane_bytes, -(int64_t)bytes);
    tally_free(thread_state.tallies, block, bytes);
    next.free(block);
}

EXPORT void free(void *block) {
    if (!block)
        return;
    int64_t *lane_bytes = thread_state.lane_bytes;
    if (UNLIKELY(!LOAD(agent->tracks_only_candidates)) || UNLIKELY(!lane_bytes) ||
        is_candidate(block, glibc_usable_bytes(block))) {
        free_candidate(block);
        return;
    }
    count_in_lane(lane_bytes, -(int64_t)glibc_usable_bytes(block));
    next.free(block);
}

EXPORT void *calloc(size_t items, size_t bytes) {
    if (have_allocator())
        return taken(next.calloc(items, bytes), true);
    /* Before glibc 2.34 dlsym itself asks for room for an error, and does without. That keeps the short way open. */
    return items == 1 && bytes == DLERROR_BYTES ? NULL : bootstrap_take(items * bytes);
}

EXPORT void *realloc(void *block, size_t bytes) {
    if (is_bootstrap(block) || !have_allocator()) {
        void *moved = malloc(bytes);
        size_t left = block ? (size_t)(bootstrap + sizeof bootstrap - (char *)block) : 0;
        return moved && block ? memmove(moved, block, bytes < left ? bytes : left) : moved;
    }
    if (block)
        leaving(block);
    void *moved = next.realloc(block, bytes);
    if (!moved && bytes)
        taken(block, false); /* on failure the old block stays */
    return taken(moved, true);
}

EXPORT void *memalign(size_t alignment, size_t bytes) {
    return have_allocator() ? taken(next.memalign(alignment, bytes), false) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
    return have_allocator() ? taken(next.aligned_alloc(alignment, bytes), false) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes) {
    int status = have_allocator() ? next.posix_memalign(block, alignment, bytes) : ENOMEM;
    if (status == 0)
        taken(*block, false);
    return status;
}

EXPORT void *valloc(size_t bytes) {
    return have_allocator() ? taken(next.valloc(bytes), false) : NULL;
}

EXPORT void *pvalloc(size_t bytes) {
    return have_allocator() ? taken(next.pvalloc(bytes), false) : NULL;
}

/* Our own definitions, whatever else in the process has the same names. */
#define QUOTE(name) #name
#define OWN(name) static __typeof__(name) own_##name __attribute__((alias(QUOTE(name))))
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif
OWN(malloc);
OWN(free);
OWN(calloc);
OWN(realloc);
OWN(memalign);
OWN(aligned_alloc);
OWN(posix_memalign);
OWN(valloc);
OWN(pvalloc);
#pragma GCC diagnostic pop

#define DETOUR(name)                                                                                                   \
    { (uintptr_t) next.name, (uintptr_t)own_##name }

static void close_bypass(void) {
    const Detour detours[] = {DETOUR(malloc),         DETOUR(free),     DETOUR(calloc),
                              DETOUR(realloc),        DETOUR(memalign), DETOUR(aligned_alloc),
                              DETOUR(posix_memalign), DETOUR(valloc),   DETOUR(pvalloc)};
    bypass_close(detours, sizeof detours / sizeof *detours);
}

static int find_code_range(struct dl_phdr_info *object, size_t size, void *data) {
    Range *range = data;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && range->start - start < segment->p_memsz) {
            *range = (Range){start, start + segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

static Range code_around(uintptr_t address) {
    Range range = {address, address};
    dl_iterate_phdr(find_code_range, &range);
    return range;
}

bool heap_is_allocator(uintptr_t address) {
    return range_holds(next.code, address);
}

/* A program that is not position-independent has a stub of its own for any function whose address it takes. */
static bool is_overridden(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    return !range_holds(code_around((uintptr_t)find_allocator), (uintptr_t)address) &&
           !(dladdr1(address, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx == SHN_UNDEF);
}

static Aside reason_to_step_aside(void) {
    if (dlsym(RTLD_DEFAULT, "__sanitizer_get_heap_size"))
        return ASIDE_SANITIZER;
    if (is_overridden("malloc") || !heap_is_allocator((uintptr_t)next.malloc_usable_size))
        return ASIDE_OWN_MALLOC;
    return heap_is_allocator((uintptr_t)dlsym(RTLD_DEFAULT, "_Znwm")) ? ASIDE_OWN_NEW : ASIDE_NONE;
}

Aside heap_start(void) {
    have_allocator();
    next.code = code_around((uintptr_t)next.malloc);
    next.is_glibc = heap_is_allocator((uintptr_t)gnu_get_libc_version);
    pthread_key_create(&lane_key, leave_lane);
    return reason_to_step_aside();
}
