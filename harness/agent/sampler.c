/* Picks the blocks that are followed, for growth and for peaks alike, and gives each its site.
 *
 * Blocks are sorted into classes by their metric and size. Of each run of N blocks in a class, one is drawn by lot and
 * counts N times, so every site's sum is unbiased whatever N is. N is the class's period, and budget.c sets it. */
#include <errno.h>

#include "stacks.h"

/* Another thread's stack is waited for a little longer than it takes to touch the bytes at stake. */
enum { WAIT_NS_PER_BYTE = 1, LONGEST_WAIT_NS = 20000000, LEAST_WAIT_NS = 20000 };

static uint32_t draw_below(uint32_t bound) {
    thread_state.random += 0x9E3779B97F4A7C15U;
    uint64_t random = agent_mix(agent_mix(0, thread_state.random), (uintptr_t)&thread_state);
    return (uint32_t)((random & UINT32_MAX) * bound >> 32);
}

static void begin_run(Tally *tally, uint32_t first, uint32_t period) {
    STORE(tally->period, period);
    STORE(tally->drawn, first + draw_below(period));
    STORE(tally->run_end, first + period);
}

/* A long run must not outlast the need for it. */
static void shorten_run(Tally *tally, int size_class) {
    uint32_t running = LOAD(tally->period), period = running > 2 ? budget_period(size_class) : running;
    if (2 * period < running)
        begin_run(tally, LOAD(tally->taken), period);
}

void sampler_follow_budget(void) {
    uint32_t version = LOAD(agent->budget.version);
    if (thread_state.budget_version == version)
        return;
    thread_state.budget_version = version;
    for (int size_class = 0; thread_state.tallies && size_class < HEAP_CLASSES; size_class++)
        shorten_run(&thread_state.tallies[size_class], size_class);
}

/* How many blocks the next one stands for, or 0. Threads that share a tally may lose a count, which costs a sample. */
static uint32_t draw(Tally *tally, int size_class, bool is_certain) {
    if (!LOAD(tally->period))
        begin_run(tally, LOAD(tally->taken), budget_period(size_class));
    else if (LOAD(tally->budget_version) != thread_state.budget_version)
        shorten_run(tally, size_class);
    STORE(tally->budget_version, thread_state.budget_version);
    uint32_t number = LOAD(tally->taken), period = LOAD(tally->period);
    STORE(tally->taken, number + 1);
    if (is_certain) { /* it is no part of the run */
        STORE(tally->drawn, LOAD(tally->drawn) + 1);
        STORE(tally->run_end, LOAD(tally->run_end) + 1);
        return 1;
    }
    if ((int32_t)(number - LOAD(tally->drawn)) < 0)
        return 0;
    begin_run(tally, LOAD(tally->run_end), budget_period(size_class));
    return period;
}

/* A thread that has left a signal handler by longjmp may never give the lock back. */
bool sampler_lock(int64_t bytes_at_stake) {
    int64_t wait_ns = LEAST_WAIT_NS + bytes_at_stake * WAIT_NS_PER_BYTE, deadline_ns = 0;
    while (!agent_try_lock(&agent->unwind_lock)) {
        deadline_ns =
            deadline_ns ? deadline_ns : agent_now_ns() + (wait_ns < LONGEST_WAIT_NS ? wait_ns : LONGEST_WAIT_NS);
        if (LOAD(agent->vain_wait_ns) >= LONGEST_WAIT_NS)
            return false;
        if (agent_now_ns() >= deadline_ns) {
            ADD(agent->vain_wait_ns, wait_ns);
            return false;
        }
        sched_yield();
    }
    STORE(agent->vain_wait_ns, 0);
    return true;
}

static __attribute__((noinline)) uint32_t follow(AgentMemory *memory, const Block *block, int size_class,
                                                 uint32_t count) {
    int saved_errno = errno;
    uint64_t weight = (block->metric == SITE_HEAP && block->weight < GRAIN_BYTES ? GRAIN_BYTES : block->weight) * count;
    uint32_t site = 0;
    thread_state.busy = true;
    if (sampler_lock((int64_t)weight)) {
        int64_t began_ns = agent_now_ns();
        site = stacks_capture(block->metric, block->is_certain || budget_favours(size_class));
        if (site && weight)
            tracker_add(memory, block->address, (Origin){site, weight});
        budget_charge(size_class, count, began_ns);
        agent_unlock(&agent->unwind_lock);
    }
    thread_state.busy = false;
    errno = saved_errno;
    return site;
}

/* Whether no block of just this size was lately asked for at this depth of the stack. Threads may race for an entry. */
static bool is_of_new_kind(AgentMemory *memory, uint64_t bytes) {
    uint64_t hash = agent_mix(agent_mix(0, bytes), (uintptr_t)__builtin_frame_address(0));
    uint16_t *entry = &memory->known_kinds[hash % KNOWN_KINDS], check = (uint16_t)(hash / KNOWN_KINDS);
    bool is_new = LOAD(*entry) != check;
    STORE(*entry, check);
    return is_new;
}

uint32_t sampler_offer(AgentMemory *memory, const Block *block) {
    bool is_heap = block->metric == SITE_HEAP;
    if (!is_heap && (thread_state.busy || thread_state.is_aside))
        return 0;
    marks_note_work();
    sampler_follow_budget();
    int size_class = is_heap ? heap_class(block->weight) : other_class(block->metric, block->weight);
    Tally *tally =
        is_heap && thread_state.tallies ? &thread_state.tallies[size_class] : &memory->shared_tallies[size_class];
    /* A container's buffer is replaced by a larger one now and then, and would be lost among the tensors of its size.
     */
    if (is_heap && !block->is_certain && block->weight >= RECORD_BLOCK_BYTES && is_of_new_kind(memory, block->weight)) {
        draw(tally, size_class, true);
        size_class = other_class(SITE_HEAP, block->weight);
        tally = &memory->shared_tallies[size_class];
    }
    uint32_t count = draw(tally, size_class, block->is_certain);
    return count && !thread_state.busy ? follow(memory, block, size_class, count) : 0;
}
