/* The agent's concurrent parts, for ThreadSanitizer, whose own malloc leaves no room for a preloaded one. So the
 * agent's is compiled in under other names, and threads call that. Exits 1 if the counts do not return to zero. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "memcurve.h"

void *agent_malloc(size_t bytes);
void *agent_realloc(void *block, size_t bytes);
void agent_free(void *block);
void *agent_mmap(void *hint, size_t bytes, int protection, int flags, int descriptor, off_t offset);
int agent_munmap(void *start, size_t bytes);

enum { THREADS = 6, WAVES = 3, ROUNDS = 3000, SHARED_BLOCKS = 256 };

static Agent page;
Agent *agent = &page;
ChannelHeader *agent_channel = &(ChannelHeader){0};
__thread ThreadState thread_state;

/* Blocks change hands here, so that most are freed by another thread than took them. */
static void *shared[SHARED_BLOCKS];

static void *work(void *seed) {
    unsigned random = (unsigned)(uintptr_t)seed;
    for (int round = 0; round < ROUNDS; round++) {
        size_t bytes = (size_t)16 << rand_r(&random) % 14;
        void *block = agent_realloc(agent_malloc(bytes), bytes + 100);
        memcurve_agent_request(MEMCURVE_REQUEST_ALLOCATED, "device0.allocated", block, (int64_t)bytes);
        memcurve_agent_request(MEMCURVE_REQUEST_COUNTER, "device0.allocated", NULL, round);
        block = __atomic_exchange_n(&shared[rand_r(&random) % SHARED_BLOCKS], block, __ATOMIC_ACQ_REL);
        memcurve_agent_request(MEMCURVE_REQUEST_RELEASED, NULL, block, 0);
        agent_free(block);
        if (round % 16 != 0)
            continue;
        agent_munmap(agent_mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
        memcurve_agent_request(MEMCURVE_REQUEST_PHASE, round % 32 ? "train" : "validation", NULL, 0);
        memcurve_agent_request(MEMCURVE_REQUEST_STEP, NULL, NULL, 0);
    }
    return NULL;
}

int main(void) {
    static AgentMemory memory = {0};
    SlotState *state = &memory.shared.state;
    heap_start();
    mappings_start();
    state->lane_count = state->phase_count = state->site_count = 1;
    page = (Agent){.counting = &memory, .memory = &memory, .grain_bytes = TRACKER_GRAIN_BYTES};
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)(wave * THREADS + i));
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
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
