/* Start-up: finds the channel and claims a slot, in each new program and each forked child. */
#include "agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static Agent dormant;
Agent *agent = &dormant;
ChannelHeader *agent_channel;
__thread ThreadState thread_state;

static char channel_path[64], channel_link[96];
static Aside aside;
static bool is_wiped_on_fork;

/* Past our own mmap, and anybody else's. */
static void *map(size_t bytes, int flags, int descriptor, int64_t offset) {
    long address = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);
    return address == -1 ? NULL : (void *)address;
}

/* On another host, or after the harness has gone, the same path may be some other process's file. */
static int open_channel(void) {
    char link[sizeof channel_link] = {0};
    if (readlink(channel_path, link, sizeof link - 1) < 0 || strcmp(link, channel_link) != 0)
        return -1;
    return open(channel_path, O_RDWR | O_CLOEXEC);
}

static AgentMemory *claim_slot(int descriptor) {
    for (int slot = 0; slot < CHANNEL_SLOTS; slot++) {
        int32_t nobody = 0;
        if (LOAD(agent_channel->owners[slot]) == 0 &&
            __atomic_compare_exchange_n(&agent_channel->owners[slot], &nobody, getpid(), false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED))
            return map(CHANNEL_SLOT_BYTES, MAP_SHARED, descriptor, channel_slot_offset(slot));
    }
    ADD(agent_channel->turned_away, 1);
    return NULL;
}

static void attach(void) {
    int descriptor = open_channel();
    if (descriptor < 0)
        return;
    if (!agent_channel)
        agent_channel = map(CHANNEL_HEADER_BYTES, MAP_SHARED, descriptor, 0);
    AgentMemory *memory = agent_channel ? claim_slot(descriptor) : NULL;
    close(descriptor);
    if (!memory)
        return;
    if (is_wiped_on_fork)
        madvise(memory, CHANNEL_SLOT_BYTES, MADV_DONTFORK);
    madvise(memory, CHANNEL_SLOT_BYTES, MADV_DONTDUMP);
    SlotState *state = &memory->shared.state;
    state->aside = aside;
    state->begun_ns = agent_now_ns();
    state->first_seal = state->last_seal = CHANNEL_SEAL;
    state->lane_count = state->phase_count = state->site_count = 1;
    state->counts.heap_free = CHANNEL_ABSENT;
    budget_start();
    PUBLISH(state->claim, ADD(agent_channel->claims, 1));
    PUBLISH(agent->memory, memory);
    PUBLISH(agent->counting, aside == ASIDE_NONE ? memory : NULL);
    PUBLISH(agent->plain, aside == ASIDE_NONE && heap_is_plain() ? memory : NULL);
    STORE(agent->tracks_only_candidates, agent->plain != NULL);
}

/* A child counts only what it adds: the heap that it inherits is its parent's, and is counted there. */
static void restart_in_child(void) {
    int saved_errno = errno;
    AgentMemory *parents = agent->memory;
    memset(agent, 0, sizeof *agent);
    if (parents)
        syscall(SYS_munmap, parents, CHANNEL_SLOT_BYTES);
    thread_state = (ThreadState){
        .busy = thread_state.busy, .random = thread_state.random + (uint64_t)getpid(), .role = thread_state.role};
    agent->is_forked = true;
    accounts_restart_in_child();
    attach();
    errno = saved_errno;
}

static bool parse_channel(const char *text) {
    const char *descriptor = text ? strchr(text, ':') : NULL, *name = descriptor ? strchr(descriptor + 1, ':') : NULL;
    if (!name)
        return false;
    snprintf(channel_path, sizeof channel_path, "/proc/%ld/fd/%ld", strtol(text, NULL, 10),
             strtol(descriptor + 1, NULL, 10));
    snprintf(channel_link, sizeof channel_link, "/memfd:%s (deleted)", name + 1);
    return true;
}

/* Without the wipe a child reaches for its parent's slot until our fork handler has run, and so the slot has to stay
 * mapped there. qemu-user accepts any advice and follows little; it is known by accepting what is none. */
static bool wipe_on_fork(Agent *page) {
    const int no_advice = -1;
    return madvise(page, sizeof *page, MADV_WIPEONFORK) == 0 && madvise(page, sizeof *page, no_advice) != 0;
}

__attribute__((constructor)) static void agent_start(void) {
    int saved_errno = errno;
    aside = heap_start();
    mappings_start();
    Agent *page =
        parse_channel(getenv(CHANNEL_VARIABLE)) ? map(sizeof *page, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    if (page) {
        is_wiped_on_fork = wipe_on_fork(page);
        objects_start();
        accounts_start();
        python_start();
        agent = page;
        attach();
        pthread_atfork(NULL, NULL, restart_in_child);
    }
    dlerror(); /* the job must not find our failed look-ups there */
    errno = saved_errno;
}
