/* The agent's concurrent parts, for ThreadSanitizer, whose own malloc leaves no room for a preloaded one. So the
 * agent's is compiled in under other names, in front of glibc's, and threads call that.
 *
 * Waves of threads take the short way through malloc and the long way. Exits 1 if
 * a wave missed the way that it is meant for, or if the counts do not return to zero. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "agent/resources.h"
#include "memcurve.h"

void *agent_malloc(size_t bytes);
void *agent_realloc(void *block, size_t bytes);
void agent_free(void *block);
void *agent_mmap(void *hint, size_t bytes, int protection, int flags, int descriptor, off_t offset);
int agent_munmap(void *start, size_t bytes);
void *agent_dlsym(void *library, const char *name);

enum { THREADS = 6, ROUNDS = 2000, SHARED_BLOCKS = 256, SMALL_BYTES = 24, PAGE_BYTES = 4096 };

typedef struct {
    const char *name;
    bool is_plain, has_marks;
} Wave;

static const Wave WAVES[] = {
    {"the short way, with marks", true, true},
    {"the long way, with marks", false, true},
    {"the short way, without marks", true, false},
};

static Agent page;
static AgentMemory memory;
Agent *agent = &page;
ChannelHeader *agent_channel = &(ChannelHeader){0};
__thread ThreadState thread_state;

static const Wave *wave;

/* Blocks change hands here, so that most are freed by another thread than took them. */
static void *shared[SHARED_BLOCKS];

/* The agent's look-ups pass the sanitizer by, as its short way is for glibc's blocks alone. */
void *agent_dlsym(void *library, const char *name) {
    return dlsym(library == RTLD_NEXT ? dlopen("libc.so.6", RTLD_LAZY) : library, name);
}

void bypass_close(const Detour *detours, size_t count) {}

void resources_mapped_shared(void *start, size_t bytes, int descriptor, int flags) {}

void resources_unmapping(const void *start) {}

/* The long way does nothing without `counting`, so a block that is counted all the same took the short one. */
static bool takes_the_short_way(void) {
    agent_free(agent_malloc(SMALL_BYTES)); /* for a lane */
    page.counting = NULL;
    Tally *tally = &thread_state.tallies[heap_class(SMALL_BYTES)];
    tally->drawn = tally->run_end = tally->taken + 2;
    int64_t before = heap_live_bytes();
    void *block = agent_malloc(SMALL_BYTES);
    bool is_counted = heap_live_bytes() > before;
    agent_free(block);
    page.counting = &memory;
    return is_counted && heap_live_bytes() == before;
}

static void map_and_mark(int round) {
    size_t bytes = round % 256 ? 2 * PAGE_BYTES : ARENA_MAPPING_BYTES;
    char *pages = agent_mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ADD(agent_channel->tick, round % 128 == 0);
    if (wave->has_marks) {
        memcurve_agent_request(MEMCURVE_REQUEST_PHASE, round % 32 ? "train" : "validation", NULL, 0);
        memcurve_agent_request(MEMCURVE_REQUEST_STEP, NULL, NULL, 0);
    }
    agent_munmap(pages, PAGE_BYTES);
    agent_munmap(pages + PAGE_BYTES, bytes - PAGE_BYTES);
}

static void *work(void *seed) {
    unsigned random = (unsigned)(uintptr_t)seed;
    for (int round = 0; round < ROUNDS; round++) {
        size_t bytes = (size_t)16 << rand_r(&random) % 14;
        void *block = agent_malloc(bytes);
        block = round % 4 ? block : agent_realloc(block, bytes + 100);
        if (round % 8 == 0) {
            memcurve_agent_request(MEMCURVE_REQUEST_ALLOCATED, "device0.allocated", block, (int64_t)bytes);
            memcurve_agent_request(MEMCURVE_REQUEST_COUNTER, "device0.allocated", NULL, round);
        }
        block = __atomic_exchange_n(&shared[rand_r(&random) % SHARED_BLOCKS], block, __ATOMIC_ACQ_REL);
        memcurve_agent_request(MEMCURVE_REQUEST_RELEASED, NULL, block, 0);
        agent_free(block);
        if (round % 16 == 0)
            map_and_mark(round);
    }
    return NULL;
}

static bool run_wave(void) {
    page.plain = wave->is_plain && heap_is_plain() ? &memory : NULL;
    page.tracks_only_candidates = page.plain != NULL;
    if (takes_the_short_way() != wave->is_plain) {
        printf("the wave that is meant for %s takes the other\n", wave->name);
        return false;
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)((wave - WAVES) * THREADS + i));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return true;
}

int main(void) {
    SlotState *state = &memory.shared.state;
    heap_start();
    mappings_start();
    objects_start();
    accounts_start();
    state->lane_count = state->phase_count = state->site_count = 1;
    page = (Agent){.counting = &memory, .memory = &memory};
    budget_start();
    for (wave = WAVES; wave < WAVES + sizeof WAVES / sizeof *WAVES; wave++)
        if (!run_wave())
            return 1;
    int64_t held = heap_live_bytes(), left = 0;
    for (int i = 0; i < SHARED_BLOCKS; i++) {
        memcurve_agent_request(MEMCURVE_REQUEST_RELEASED, NULL, shared[i], 0);
        agent_free(shared[i]);
    }
    for (uint32_t site = 0; site < state->site_count; site++)
        left += llabs(memory.shared.site_bytes[site]);
    printf("%u sites; %lld bytes were held, and %lld are left in the heap and %lld in sites\n", state->site_count,
           (long long)held, (long long)heap_live_bytes(), (long long)left);
    return held <= 0 || state->site_count < 2 || heap_live_bytes() != 0 || left != 0 || state->counts.mapped != 0;
}
