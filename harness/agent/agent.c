/* Start-up: finds the channel and claims a slot, in each new program and each forked child. */
#include "agent.h"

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
    madvise(memory, CHANNEL_SLOT_BYTES, MADV_DONTFORK);
    madvise(memory, CHANNEL_SLOT_BYTES, MADV_DONTDUMP);
    SlotState *state = &memory->shared.state;
    state->aside = aside;
    state->begun_ns = agent_now_ns();
    state->first_seal = state->last_seal = CHANNEL_SEAL;
    state->lane_count = state->phase_count = state->site_count = 1;
    agent->grain_bytes = TRACKER_GRAIN_BYTES;
    agent->small_mask = -1;
    PUBLISH(state->claim, ADD(agent_channel->claims, 1));
    PUBLISH(agent->memory, memory);
    PUBLISH(agent->counting, aside == ASIDE_NONE ? memory : NULL);
    PUBLISH(agent->plain, aside == ASIDE_NONE && heap_is_plain() ? memory : NULL);
}

/* A child counts only what it adds: the heap that it inherits is its parent's, and is counted there. */
static void restart_in_child(void) {
    int saved_errno = errno;
    memset(agent, 0, sizeof *agent);
    thread_state.lane = 0;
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

__attribute__((constructor)) static void agent_start(void) {
    int saved_errno = errno;
    aside = heap_start();
    mappings_start();
    Agent *page =
        parse_channel(getenv(CHANNEL_VARIABLE)) ? map(sizeof *page, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    /* Without the wipe, a child could reach for its parent's slot before our fork handler has run. */
    if (page && madvise(page, sizeof *page, MADV_WIPEONFORK) == 0) {
        python_start();
        agent = page;
        attach();
        pthread_atfork(NULL, NULL, restart_in_child);
    }
    errno = saved_errno;
}
