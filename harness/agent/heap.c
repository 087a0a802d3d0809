/* The malloc family: every call is passed on to the next allocator and counted at the block's usable size. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"

/* Lane 0 serves threads that have none of their own; `lane` then holds this. */
enum { LANE_SHARED = CHANNEL_LANES, HIGH_WATER_BLOCK_BYTES = 64 << 10 };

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
    bool is_glibc;
    Range code;
} next;

static pthread_key_t lane_key;

/* Before glibc 2.34 dlsym itself allocates, while we are still looking for the allocator. */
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
    return FIND_NEXT(malloc) != NULL;
}

static inline bool have_allocator(void) {
    return __builtin_expect(next.malloc != NULL, 1) || find_allocator();
}

/* glibc keeps the size before the block. Its own function also reads the next chunk, a cache miss that we spare. */
static inline size_t glibc_usable_bytes(void *block) {
    size_t header = *(const size_t *)((uintptr_t)block - sizeof header);
    return (header & ~(size_t)7) - sizeof header - (header & 2) * (sizeof header / 2); /* a mapped one has two words */
}

static inline size_t usable_bytes(void *block) {
    return next.is_glibc ? glibc_usable_bytes(block) : next.malloc_usable_size(block);
}

bool heap_is_plain(void) {
    return next.is_glibc && !bootstrap_used;
}

static void leave_lane(void *unused) {
    uint32_t lane = thread_state.lane;
    thread_state.lane = LANE_SHARED;
    if (lane != 0 && lane != LANE_SHARED)
        agent_unlock(&agent->lanes_taken[lane]);
}

static __attribute__((noinline, cold)) void count_without_lane(AgentMemory *memory, int64_t bytes) {
    ADD(memory->shared.lanes[0].bytes, bytes);
    if (thread_state.lane == LANE_SHARED)
        return;
    thread_state.lane = LANE_SHARED;
    for (uint32_t lane = 1; lane < CHANNEL_LANES; lane++) {
        if (!agent_try_lock(&agent->lanes_taken[lane]))
            continue;
        uint32_t *count = &memory->shared.state.lane_count, seen = LOAD(*count);
        while (seen <= lane &&
               !__atomic_compare_exchange_n(count, &seen, lane + 1, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            continue;
        thread_state.lane = lane;
        pthread_setspecific(lane_key, &lane_key);
        return;
    }
}

static inline bool has_lane(void) {
    return thread_state.lane - 1 < CHANNEL_LANES - 1;
}

static inline void count_in_lane(AgentMemory *memory, int64_t bytes) {
    Lane *lane = &memory->shared.lanes[thread_state.lane];
    STORE(lane->bytes, LOAD(lane->bytes) + bytes);
}

static inline void count(AgentMemory *memory, int64_t bytes) {
    (has_lane() ? count_in_lane : count_without_lane)(memory, bytes);
}

int64_t heap_live_bytes(void) {
    Slot *slot = &agent->memory->shared;
    int64_t sum = 0;
    for (uint32_t lane = 0, lanes = LOAD(slot->state.lane_count); lane < lanes && lane < CHANNEL_LANES; lane++)
        sum += LOAD(slot->lanes[lane].bytes);
    return sum;
}

/* Small blocks are picked one per grain of bytes, at uneven intervals so that no loop can fall in step with them. */
static void track(AgentMemory *memory, void *block, size_t bytes, uintptr_t caller) {
    size_t grain = LOAD(agent->grain_bytes), weight = thread_state.countdown_bytes < 0 ? 0 : bytes;
    for (; thread_state.countdown_bytes < 0; weight += grain)
        thread_state.countdown_bytes += (int64_t)(grain / 2 + (tracker_random() & (grain - 1)));
    if (bytes >= HIGH_WATER_BLOCK_BYTES) {
        int64_t live = heap_live_bytes();
        if (live > LOAD(memory->shared.state.counts.heap_high))
            STORE(memory->shared.state.counts.heap_high, live);
    }
    tracker_add(SITE_HEAP, (uintptr_t)block, bytes, weight, caller);
}

static __attribute__((noinline)) void *taken_in_general(void *block, uintptr_t caller) {
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory || !block)
        return block;
    size_t bytes = usable_bytes(block);
    count(memory, (int64_t)bytes);
    if (bytes >= LOAD(agent->grain_bytes) ||
        (thread_state.countdown_bytes -= (int64_t)bytes & LOAD(agent->small_mask)) < 0)
        track(memory, block, bytes, caller);
    return block;
}

/* The usual case calls nothing, and so saves no registers. */
static inline __attribute__((always_inline)) void *taken(void *block, uintptr_t caller) {
    AgentMemory *memory = LOAD(agent->plain);
    if (__builtin_expect(memory && block && has_lane(), 1)) {
        int64_t bytes = (int64_t)glibc_usable_bytes(block);
        int64_t countdown = thread_state.countdown_bytes - (bytes & LOAD(agent->small_mask));
        if (__builtin_expect(countdown >= 0 && (size_t)bytes < LOAD(agent->grain_bytes), 1)) {
            thread_state.countdown_bytes = countdown;
            count_in_lane(memory, bytes);
            return block;
        }
    }
    return taken_in_general(block, caller);
}

/* Before the block is really freed, or another thread could be given the same address first. */
static void leaving(void *block) {
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory)
        return;
    count(memory, -(int64_t)usable_bytes(block));
    tracker_remove(memory, (uintptr_t)block);
}

static __attribute__((noinline)) void free_in_general(void *block) {
    if (is_bootstrap(block) || !have_allocator())
        return;
    leaving(block);
    next.free(block);
}

EXPORT void *malloc(size_t bytes) {
    return have_allocator() ? taken(next.malloc(bytes), CALLER) : bootstrap_take(bytes);
}

EXPORT void free(void *block) {
    if (!block)
        return;
    AgentMemory *memory = LOAD(agent->plain);
    if (__builtin_expect(!memory || !has_lane() || tracker_candidates(memory, (uintptr_t)block), 0)) {
        free_in_general(block);
        return;
    }
    count_in_lane(memory, -(int64_t)glibc_usable_bytes(block));
    next.free(block);
}

EXPORT void *calloc(size_t items, size_t bytes) {
    return have_allocator() ? taken(next.calloc(items, bytes), CALLER) : bootstrap_take(items * bytes);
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
    taken(moved || bytes == 0 ? moved : block, CALLER); /* on failure the old block stays */
    return moved;
}

EXPORT void *memalign(size_t alignment, size_t bytes) {
    return have_allocator() ? taken(next.memalign(alignment, bytes), CALLER) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
    return have_allocator() ? taken(next.aligned_alloc(alignment, bytes), CALLER) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes) {
    int status = have_allocator() ? next.posix_memalign(block, alignment, bytes) : ENOMEM;
    if (status == 0)
        taken(*block, CALLER);
    return status;
}

EXPORT void *valloc(size_t bytes) {
    return have_allocator() ? taken(next.valloc(bytes), CALLER) : NULL;
}

EXPORT void *pvalloc(size_t bytes) {
    return have_allocator() ? taken(next.pvalloc(bytes), CALLER) : NULL;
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

static bool within(Range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

bool heap_is_allocator(uintptr_t address) {
    return within(next.code, address);
}

/* A program that is not position-independent has a stub of its own for any function whose address it takes. */
static bool is_overridden(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    return !within(code_around((uintptr_t)find_allocator), (uintptr_t)address) &&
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
    Aside aside = reason_to_step_aside();
    dlerror(); /* the job must not find our failed look-ups there */
    return aside;
}
