/* Decides which allocations are worth a stack.
 *
 * A stack costs as much as a thousand mallocs, and a training step frees nearly all that it allocates. So blocks are
 * first followed by a key that costs nothing: the caller's address, the depths of the native and Python stacks, the
 * phase and the size class. Only while a key's blocks pile up from one tick (a step) to the next are their stacks
 * taken, within a budget of time. A block counts for a site only through its own stack, never through its key, so
 * two lines that share a key cannot be confused.
 *
 * Keys can hide a leak: one whose stack is deeper at each step has a new key each time, and one that shares its key
 * with a pile that has since been freed sets no record. So while pace.c finds growth that the sites do not account
 * for, new keys of any size get stacks too, and old records are void. Once the sites do account for it, the keys that
 * do not grow are followed only now and then. */
#include "agent.h"

enum {
    KEY_WAYS = 4,
    WEIGHT_UNIT = 64,
    /* The first blocks of a new key get a stack at once if they are large: there may never be a third. */
    FIRST_SIGHTINGS = 2,
    ARENA_SIGHTINGS = 16,
    SIZEABLE_BYTES = 16 << 10,
    LARGE_BYTES = 32 << 10,
    HUGE_BYTES = 256 << 10,
    /* Unwinding may take 1/200 of the time, on top of an advance. */
    BUDGET_SHARE = 200,
    ADVANCE_NS = 30000000,
    MAX_CHARGE_NS = 200000, /* longer than that, the thread was not running */
    /* A key's stacks in one tick: after so many, they thin out by half with each so many more. */
    UNTHINNED_UNWINDS = 128,
    UNWINDS_PER_HALVING = 16,
    /* Over budget: the first so many stacks of a key hardly thin it, and a block of so many grains is favoured most. */
    GENTLENESS = 16,
    MOST_GRAINS = 16,
    MAX_HALVINGS = 20,
    /* One tracked block in so many updates the shared count. */
    ESTIMATE_EVERY = 32,
    /* Once settled, all keys are followed in one tick of so many, and after a few more spans in one of so many. */
    SETTLED_FULL_TICKS_IN = 8,
    LONG_SETTLED_SPANS = 4,
    LONG_SETTLED_FULL_TICKS_IN = 32,
    RESTING_GRAIN_BYTES = 128 << 10,
    MAX_GRAIN_DOUBLINGS = 16,
    MAX_WEIGHT_UNITS = (1 << 18) - 1,
    MAX_WEIGHT_DOUBLINGS = 20,
    OWN_BLOCK = 31, /* in place of the doublings */
    /* A sample of small blocks sets records by chance. One of up to so many is no sign once half of it has gone. */
    CHANCE_RECORD = 32,
    TICKS_PER_TICK_AMONG_STEPS = 1000 / CHANNEL_TICK_MS,
};

uint64_t tracker_random(void) {
    thread_state.random += 0x9E3779B97F4A7C15U;
    return agent_mix(agent_mix(0, thread_state.random), (uintptr_t)&thread_state);
}

/* Steps advance the tick. So does time, but only slowly within a step. */
static uint32_t current_tick(void) {
    uint32_t clock = LOAD(agent_channel->tick), passed = clock - LOAD(agent->channel_tick);
    if (passed && (passed >= TICKS_PER_TICK_AMONG_STEPS || !pace_has_steps(clock))) {
        STORE(agent->channel_tick, clock);
        ADD(agent->tick, 1);
    }
    return LOAD(agent->tick);
}

static Key *ways_of(AgentMemory *memory, uint64_t hash) {
    return &memory->keys[hash % (TRACKER_KEYS / KEY_WAYS) * KEY_WAYS];
}

/* Threads seldom share a key, as it holds a stack address. When they do, a lost update costs a sample at most. */
static Key *find_key(AgentMemory *memory, uint64_t hash, uint32_t tick) {
    Key *ways = ways_of(memory, hash), *victim = ways;
    uint32_t tag = (uint32_t)(hash >> 32) | 1;
    for (Key *key = ways; key < ways + KEY_WAYS; key++)
        if (LOAD(key->tag) == tag)
            return key;
    uint64_t idlest = 0;
    for (Key *key = ways; key < ways + KEY_WAYS; key++) {
        uint64_t idle =
            LOAD(key->tag) ? (uint64_t)(tick - LOAD(key->tick) + 1) << (LOAD(key->live) ? 0 : 8) : UINT64_MAX;
        if (idle > idlest) {
            idlest = idle;
            victim = key;
        }
    }
    STORE(victim->tag, tag);
    STORE(victim->generation, (uint8_t)(LOAD(victim->generation) + 1));
    STORE(victim->live, 0);
    STORE(victim->record, 0);
    STORE(victim->tick, tick);
    STORE(victim->record_tick, tick);
    STORE(victim->growing_until, 0);
    STORE(victim->unwinds, 0);
    STORE(victim->unwinds_in_tick, 0);
    STORE(victim->sightings, 0);
    return victim;
}

/* One block that outlasts its step is a loop variable; a second is a suspect, for four times as long as it took. */
static bool is_growing(Key *key, bool is_sampled, uint32_t tick) {
    if (LOAD(key->tick) != tick) {
        STORE(key->tick, tick);
        STORE(key->unwinds_in_tick, 0);
        int32_t live = LOAD(key->live);
        if (is_sampled && live <= LOAD(key->record) / 2 && LOAD(key->record) <= CHANCE_RECORD)
            STORE(key->growing_until, 0);
        if (live < LOAD(key->record) && LOAD(key->record_tick) < LOAD(agent->pace.search_tick)) {
            STORE(key->record, live);
            STORE(key->record_tick, tick);
        } else if (live > LOAD(key->record)) {
            uint32_t until = tick + 4 * (tick - LOAD(key->record_tick)) + 8;
            if (live >= 2 && until > LOAD(key->growing_until))
                STORE(key->growing_until, until);
            STORE(key->record, live);
            STORE(key->record_tick, tick);
        }
    }
    return tick < LOAD(key->growing_until);
}

/* The first blocks of a key, which there has been no time to see piling up. */
static bool is_novel(Key *key, size_t bytes) {
    if (LOAD(key->sightings) >= (bytes >= ARENA_MAPPING_BYTES ? ARENA_SIGHTINGS : FIRST_SIGHTINGS) ||
        (bytes < LARGE_BYTES && !LOAD(agent->pace.is_searching)) || (bytes < HUGE_BYTES && !stacks_have_room()))
        return false;
    ADD(key->sightings, 1);
    return true;
}

static int64_t debt_ns(int64_t now_ns) {
    int64_t debt = LOAD(agent->debt_ns) - (now_ns - LOAD(agent->debt_time_ns)) / BUDGET_SHARE;
    return debt > 0 ? debt : 0;
}

/* Takes one in so many, and multiplies `weight` by that, which keeps each site's sum unbiased. */
static bool is_chosen(uint64_t one_in, size_t *weight) {
    if (one_in > 1 && tracker_random() % one_in != 0)
        return false;
    *weight *= one_in;
    return true;
}

static uint64_t doubled(int64_t times) {
    return (uint64_t)1 << (times < 0 ? 0 : times < MAX_HALVINGS ? times : MAX_HALVINGS);
}

/* The budget does not hold for a key's first huge blocks. Nor does it for one sizeable block in each tick of a key that
 * has just set a record, so that a busy library cannot starve a plain leak: that costs less than the leak's own pages.
 */
static bool is_free_of_charge(const Key *key, size_t bytes, bool growing) {
    uint32_t first_unwinds = bytes >= ARENA_MAPPING_BYTES ? ARENA_SIGHTINGS : 2 * FIRST_SIGHTINGS;
    return (bytes >= HUGE_BYTES && LOAD(key->unwinds) < first_unwinds) ||
           (bytes >= SIZEABLE_BYTES && growing && LOAD(key->record_tick) == LOAD(key->tick) &&
            LOAD(key->unwinds_in_tick) == 0);
}

/* Returns the site, or 0. Over budget it takes fewer stacks, and fewest for small blocks and for the keys
 * that have had the most. */
static __attribute__((noinline)) uint32_t sample(int metric, Key *key, size_t bytes, bool growing, size_t *weight) {
    if (!is_chosen(doubled((LOAD(key->unwinds_in_tick) - UNTHINNED_UNWINDS) / UNWINDS_PER_HALVING), weight))
        return 0;
    int64_t start_ns = agent_now_ns(), debt = debt_ns(start_ns);
    bool free_of_charge = is_free_of_charge(key, bytes, growing);
    if (!free_of_charge && !growing && debt > ADVANCE_NS / 2)
        return 0;
    if (!free_of_charge && debt > ADVANCE_NS) {
        uint64_t pressure = doubled((debt - ADVANCE_NS) / 1000000) - 1;
        uint64_t grains = bytes > TRACKER_GRAIN_BYTES ? bytes / TRACKER_GRAIN_BYTES : 1;
        if (!is_chosen(1 + ((uint64_t)LOAD(key->unwinds) + 1) * pressure / GENTLENESS /
                               (grains < MOST_GRAINS ? grains : MOST_GRAINS),
                       weight))
            return 0;
    }
    if (!agent_try_lock(&agent->unwind_lock))
        return 0;
    uint32_t site = stacks_capture(metric);
    ADD(key->unwinds, 1);
    ADD(key->unwinds_in_tick, 1);
    int64_t cost_ns = free_of_charge ? 0 : agent_now_ns() - start_ns;
    STORE(agent->debt_ns, debt + (cost_ns < MAX_CHARGE_NS ? cost_ns : MAX_CHARGE_NS));
    STORE(agent->debt_time_ns, start_ns);
    agent_unlock(&agent->unwind_lock);
    return site;
}

uint32_t tracker_site(int metric) {
    if (thread_state.busy)
        return 0;
    thread_state.busy = true;
    uint32_t site = 0;
    if (agent_try_lock(&agent->unwind_lock)) {
        site = stacks_capture(metric);
        agent_unlock(&agent->unwind_lock);
    }
    thread_state.busy = false;
    return site;
}

/* From a third full the grain doubles with each further 3%, so that the table never fills. */
static void choose_grain(void) {
    const int capacity = TRACKER_BUCKETS * TRACKER_WAYS;
    int doublings = (LOAD(agent->tracked_estimate) - capacity / 3) / (capacity / 32);
    doublings = doublings < 0 ? 0 : doublings < MAX_GRAIN_DOUBLINGS ? doublings : MAX_GRAIN_DOUBLINGS;
    int64_t grain = (int64_t)TRACKER_GRAIN_BYTES << doublings;
    if (LOAD(agent->trip_bytes) < 0 && grain < RESTING_GRAIN_BYTES)
        grain = RESTING_GRAIN_BYTES;
    if (grain != LOAD(agent->grain_bytes))
        STORE(agent->grain_bytes, grain);
}

static void count_tracked(uintptr_t address, int change) {
    if (agent_mix(0, address) % ESTIMATE_EVERY != 0)
        return;
    ADD(agent->tracked_estimate, change * ESTIMATE_EVERY);
    choose_grain();
}

void tracker_set_resting(bool is_resting) {
    if (is_resting == (LOAD(agent->trip_bytes) < 0))
        return;
    if (!is_resting)
        ADD(agent->wakings, 1);
    STORE(agent->trip_bytes, is_resting ? -RESTING_GRAIN_BYTES : 0);
    choose_grain();
}

static Tracked *claim_entry(AgentMemory *memory, uintptr_t address) {
    size_t bucket = tracker_bucket(address);
    uint64_t *tags = &memory->tags[bucket], seen = LOAD(*tags), vacant;
    while ((vacant = ~seen & 0x0101010101010101U)) {
        int way = __builtin_ctzll(vacant) / 8;
        if (__atomic_compare_exchange_n(tags, &seen, seen | tracker_tag(address) << 8 * way, true, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
            count_tracked(address, 1);
            return &memory->tracked[way][bucket];
        }
    }
    return NULL;
}

/* All of a key but the depth of Python's stack, which takes calls into the interpreter. */
static uint64_t family_hash(const SlotState *state, int metric, size_t bytes, uintptr_t caller, uintptr_t stack) {
    uint64_t kind = (uint64_t)__builtin_clzll(bytes | 1) | (uint64_t)LOAD(state->phase) << 6 | (uint64_t)metric << 12;
    return agent_mix(caller ^ kind << 46, stack);
}

/* The ticks in which all is followed are drawn by lot, so that no pattern of steps can avoid them. */
static bool follows_only_growth(uint32_t tick) {
    uint8_t spans = LOAD(agent->pace.settled_spans);
    uint64_t lot = agent_mix(0, tick);
    return spans && tick != LOAD(agent->pace.changed_tick) &&
           (spans < LONG_SETTLED_SPANS ? lot % SETTLED_FULL_TICKS_IN : lot % LONG_SETTLED_FULL_TICKS_IN) != 0;
}

static void prolong(uint32_t *growing_until, const Key *key) {
    if (LOAD(key->growing_until) > LOAD(*growing_until))
        STORE(*growing_until, LOAD(key->growing_until));
}

static int64_t weight_of(Origin origin) {
    return ((int64_t)origin.units << origin.doublings) * WEIGHT_UNIT;
}

static Origin weighed(Origin origin, uint64_t bytes) {
    uint64_t units = (bytes + WEIGHT_UNIT / 2) / WEIGHT_UNIT;
    for (origin.doublings = 0; units > MAX_WEIGHT_UNITS && origin.doublings < MAX_WEIGHT_DOUBLINGS; origin.doublings++)
        units = (units + 1) / 2;
    origin.units = units < MAX_WEIGHT_UNITS ? units : MAX_WEIGHT_UNITS;
    return origin;
}

/* `change` is 1 for a block that comes, and -1 for one that goes. */
static inline void count_block(AgentMemory *memory, Origin origin, int change) {
    Key *key = &memory->keys[origin.key];
    if (LOAD(key->generation) == origin.generation)
        ADD(key->live, change);
    if (origin.turn)
        turns_count(memory, origin, change);
    if (origin.site)
        ADD(memory->shared.site_bytes[origin.site], change * weight_of(origin));
}

static void fill_entry(AgentMemory *memory, Tracked *entry, uintptr_t address, Origin origin) {
    count_block(memory, origin, 1);
    entry->origin = origin;
    PUBLISH(entry->address, address);
}

uint32_t tracker_add(int metric, uintptr_t address, size_t bytes, size_t weight, uintptr_t caller) {
    if (metric != SITE_HEAP)
        helper_note_work();
    uint32_t *size_growing_until = &agent->size_growing_until[__builtin_clzll(bytes | 1)], tick = current_tick();
    bool must_grow = metric == SITE_HEAP && bytes < HUGE_BYTES && follows_only_growth(tick);
    if (thread_state.busy || thread_state.is_aside || (must_grow && tick >= LOAD(*size_growing_until)))
        return 0;
    AgentMemory *memory = LOAD(agent->memory);
    uint64_t family = family_hash(&memory->shared.state, metric, bytes, caller, (uintptr_t)__builtin_frame_address(0));
    uint32_t *family_growing_until = &memory->family_growing_until[family % TRACKER_FAMILIES];
    if (must_grow && tick >= LOAD(*family_growing_until))
        return 0;
    thread_state.busy = true;
    uint64_t hash = agent_mix(family, python_depth());
    __builtin_prefetch(ways_of(memory, hash), 1); /* its cache miss then overlaps the bucket's */
    Tracked *entry = claim_entry(memory, address);
    uint32_t site = 0;
    if (entry) {
        Key *key = find_key(memory, hash, tick);
        bool growing = is_growing(key, metric == SITE_HEAP && bytes < TRACKER_GRAIN_BYTES, tick);
        if (growing) {
            prolong(family_growing_until, key);
            prolong(size_growing_until, key);
        }
        Origin origin = {.key = key - memory->keys, .generation = LOAD(key->generation)};
        bool is_fleeting = growing && bytes < HUGE_BYTES && turns_take(memory, &origin, tick);
        if (is_novel(key, bytes) || (growing && !is_fleeting))
            origin.site = site = sample(metric, key, bytes, growing, &weight);
        fill_entry(memory, entry, address, weighed(origin, weight));
    }
    thread_state.busy = false;
    return site;
}

static inline bool take_out(AgentMemory *memory, uintptr_t address, Origin *origin) {
    size_t bucket = tracker_bucket(address);
    for (uint64_t candidates = tracker_candidates(memory, address); candidates; candidates &= candidates - 1) {
        int way = __builtin_ctzll(candidates) / 8;
        Tracked *entry = &memory->tracked[way][bucket];
        if (ACQUIRE(entry->address) != address)
            continue;
        *origin = entry->origin;
        STORE(entry->address, 0);
        __atomic_and_fetch(&memory->tags[bucket], ~((uint64_t)0xFF << 8 * way), __ATOMIC_RELEASE);
        if (origin->doublings != OWN_BLOCK)
            count_block(memory, *origin, -1);
        count_tracked(address, -1);
        return true;
    }
    return false;
}

bool tracker_add_own(AgentMemory *memory, uintptr_t address) {
    Tracked *entry = claim_entry(memory, address);
    if (entry) {
        entry->origin = (Origin){.doublings = OWN_BLOCK};
        PUBLISH(entry->address, address);
    }
    return entry != NULL;
}

bool tracker_remove(AgentMemory *memory, uintptr_t address) {
    Origin origin;
    return take_out(memory, address, &origin) && origin.doublings == OWN_BLOCK;
}

void tracker_split(AgentMemory *memory, int metric, Range whole, const Range pieces[2]) {
    Origin origin;
    if (!take_out(memory, tracker_address(metric, (void *)whole.start), &origin))
        return;
    for (const Range *piece = pieces; piece < pieces + 2; piece++) {
        uintptr_t address = tracker_address(metric, (void *)piece->start);
        Tracked *entry = piece->start < piece->end ? claim_entry(memory, address) : NULL;
        if (!entry)
            continue;
        uint64_t bytes = (unsigned __int128)weight_of(origin) * (piece->end - piece->start) / (whole.end - whole.start);
        fill_entry(memory, entry, address, weighed(origin, bytes));
    }
}
