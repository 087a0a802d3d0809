/* The table of the blocks that are followed. Each adds its weight to its site for as long as it lives. It takes no
 * lock. */
#include "agent.h"

enum {
    ESTIMATE_EVERY = 32, /* one block in so many updates the shared count */
    CAPACITY = TRACKER_BUCKETS * TRACKER_WAYS,
    UNCROWDED_BLOCKS = CAPACITY / 4,
    BLOCKS_PER_DOUBLING = CAPACITY / 64,
    FIRST_GRAIN_BYTES = 1024,
    MAX_GRAIN_DOUBLINGS = 20,
};

int64_t tracker_least_weight(void) {
    int excess = LOAD(agent->tracked_estimate) - UNCROWDED_BLOCKS, doublings = excess / BLOCKS_PER_DOUBLING;
    if (excess < 0)
        return 0;
    return (int64_t)FIRST_GRAIN_BYTES << (doublings < MAX_GRAIN_DOUBLINGS ? doublings : MAX_GRAIN_DOUBLINGS);
}

/* `change` is 1 for a block that comes, and -1 for one that goes. */
static inline void count_block(AgentMemory *memory, uintptr_t address, Origin origin, int change) {
    if (agent_mix(0, address) % ESTIMATE_EVERY == 0)
        ADD(agent->tracked_estimate, change * ESTIMATE_EVERY);
    if (origin.site)
        ADD(memory->shared.site_bytes[origin.site % CHANNEL_SITES], change * (int64_t)origin.weight);
}

bool tracker_add(AgentMemory *memory, uintptr_t address, Origin origin) {
    size_t bucket = tracker_bucket(address);
    uint64_t *tags = &memory->tags[bucket], seen = LOAD(*tags), vacant;
    while ((vacant = ~seen & 0x0101010101010101U)) {
        int way = __builtin_ctzll(vacant) / 8;
        if (!__atomic_compare_exchange_n(tags, &seen, seen | tracker_tag(address) << 8 * way, true, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        Tracked *entry = &memory->tracked[way][bucket];
        count_block(memory, address, origin, 1);
        entry->origin = origin;
        PUBLISH(entry->address, address);
        return true;
    }
    return false;
}

/* -1 if the block is not followed. */
static inline int way_of(AgentMemory *memory, uintptr_t address) {
    for (uint64_t candidates = tracker_candidates(memory, address); candidates; candidates &= candidates - 1) {
        int way = __builtin_ctzll(candidates) / 8;
        if (ACQUIRE(memory->tracked[way][tracker_bucket(address)].address) == address)
            return way;
    }
    return -1;
}

static inline bool take_out(AgentMemory *memory, uintptr_t address, Origin *origin) {
    int way = way_of(memory, address);
    if (way < 0)
        return false;
    size_t bucket = tracker_bucket(address);
    *origin = memory->tracked[way][bucket].origin;
    STORE(memory->tracked[way][bucket].address, 0);
    __atomic_and_fetch(&memory->tags[bucket], ~((uint64_t)0xFF << 8 * way), __ATOMIC_RELEASE);
    count_block(memory, address, *origin, -1);
    return true;
}

bool tracker_remove(AgentMemory *memory, uintptr_t address) {
    Origin origin;
    return take_out(memory, address, &origin) && !origin.site;
}

uint32_t tracker_site_of(AgentMemory *memory, uintptr_t address) {
    int way = way_of(memory, address);
    return way < 0 ? 0 : memory->tracked[way][tracker_bucket(address)].origin.site % CHANNEL_SITES;
}

void tracker_split(AgentMemory *memory, int metric, Range whole, const Range pieces[2]) {
    Origin origin;
    if (!take_out(memory, tracker_address(metric, (void *)whole.start), &origin))
        return;
    for (const Range *piece = pieces; piece < pieces + 2; piece++) {
        if (piece->start >= piece->end)
            continue;
        uint64_t weight = (unsigned __int128)origin.weight * (piece->end - piece->start) / (whole.end - whole.start);
        tracker_add(memory, tracker_address(metric, (void *)piece->start), (Origin){origin.site, weight});
    }
}
