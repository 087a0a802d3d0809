/* What the agent's files share. The agent lives in other people's processes, so it keeps to these rules:
 * it needs only the C library of glibc 2.28, starts no thread but the one of helper.c, keeps no descriptor, never calls
 * malloc on its own behalf, leaves errno as it found it, takes little of a thread's stack, and never waits for a lock
 * of the job's. */
#ifndef MEMCURVE_AGENT_H
#define MEMCURVE_AGENT_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#include "protocol.h"

#define EXPORT __attribute__((visibility("default")))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define ADD(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_RELAXED)
#define ACQUIRE(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define PUBLISH(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define CALLER ((uintptr_t)__builtin_return_address(0))

#pragma GCC visibility push(hidden)

enum {
    TRACKER_BUCKETS = 1 << 15,
    TRACKER_WAYS = 8,
    TRACKER_KEYS = 1 << 15,
    TRACKER_FAMILIES = 1 << 11,
    TRACKER_TURNS = 31,
    TRACKER_KEYS_WITH_TURNS = 64,
    TRACKER_GRAIN_BYTES = 4096,
    STACK_INDEX_SIZE = 2 * CHANNEL_SITES,
    MAPPINGS_MAX = 1 << 14,
    /* From these sizes a mapping, or a block from malloc, may be an arena whose pages are touched bit by bit. */
    ARENA_MAPPING_BYTES = 2 << 20,
    ARENA_BLOCK_BYTES = 32 << 20,
    PACE_LOWS = 4,
    RISES_OWN_METRICS = 5,
    RISES_GAUGES = RISES_OWN_METRICS + CHANNEL_COUNTERS,
};

/* A cheap guess at "the same call site", and what is known of the blocks from there. See tracker.c. */
typedef struct {
    uint32_t tag;
    int32_t live, record; /* tracked blocks now, and the most that ever outlasted a tick */
    uint32_t tick, record_tick, growing_until;
    uint32_t unwinds;
    uint16_t unwinds_in_tick;
    uint8_t sightings, generation;
} Key;

/* A busy key's live blocks, by their turn among its blocks of one tick. See turns.c. */
typedef struct {
    uint32_t owner, tick, trusted_until, last_turn;
    int32_t live[TRACKER_TURNS + 1];
} Turns;

typedef struct {
    uint64_t key : 15, generation : 8, site : 13, turn : 5; /* turn: 0 if it has none */
    uint64_t units : 18, doublings : 5;                     /* its weight, which is the site's bytes */
} Origin;

typedef struct {
    uintptr_t address;
    Origin origin;
} Tracked;

typedef struct {
    uint64_t hash;
    uint32_t value;
} IndexEntry;

typedef struct {
    uintptr_t start, end;
} Range;

typedef struct {
    Range range;
    int64_t resident_bytes; /* what `site` has been charged */
    uint16_t site;          /* of SITE_ANON, or 0 if its pages are not counted */
    bool is_counted;        /* in host.mapped */
    bool is_settled;        /* its pages have been counted before */
} Mapping;

/* All of the agent's sizeable memory is in its slot, so that the harness can tell it from the job's. */
typedef struct {
    Slot shared;
    uint64_t tags[TRACKER_BUCKETS];                 /* a byte for each way; 0 is free */
    Tracked tracked[TRACKER_WAYS][TRACKER_BUCKETS]; /* most buckets use their first way alone */
    _Alignas(128) Key keys[TRACKER_KEYS];
    uint32_t family_growing_until[TRACKER_FAMILIES]; /* of the keys that differ only in Python's depth */
    Turns turns[TRACKER_KEYS_WITH_TURNS];
    IndexEntry sites[STACK_INDEX_SIZE], names[STACK_INDEX_SIZE];
    bool site_is_held[CHANNEL_SITES]; /* its bytes are of the heap or of mappings */
    Mapping mappings[MAPPINGS_MAX];   /* sorted */
} AgentMemory;

_Static_assert(sizeof(AgentMemory) <= CHANNEL_SLOT_BYTES, "the agent's memory must fit its slot");

/* The last reading of the process's resident memory, and how things stood then. */
typedef struct {
    Resident resident;
    int64_t time_ns, faults, held_bytes;
    bool has_small_faults; /* those since the reading before brought single pages, not huge ones */
} Reading;

/* Where the exact count of held bytes has been, look by look. See pace.c. */
typedef struct {
    int64_t looks, span_from, lows[PACE_LOWS], high; /* the extremes are those of the span under way */
    uint32_t span_tick;
    int64_t floor, sited_at_floor; /* the level that is believed, and the sites' bytes then */
    int64_t last_noise, last_top, ceiling;
    int64_t peak, peak_looks; /* the highest look since the first span, and when it last rose; 0 if it has not */
    int64_t off_from;
    int32_t spans_off; /* in a row that lay above that level, or below it if negative */
    int64_t quiet_from, quiet_needed, awake_until;
    bool has_floor, has_rested, may_rest;
} Course;

typedef struct {
    bool lock;
    bool has_stepped, is_by_steps;
    uint32_t step_tick, steps_due_tick; /* the channel's: at the last step, and by when the next should have come */
    Course by_steps, by_time;
    bool is_searching;                  /* memory grows, and the sites do not account for it */
    bool has_ended_search;              /* since the last quiet spell */
    uint8_t settled_spans;              /* in a row, in which memory grew and the sites did account for it */
    uint32_t changed_tick;              /* the tracker's, when a phase last began or an epoch ended */
    uint32_t search_tick, search_spans; /* records from before that tick of the tracker's are void */
    int64_t aside_bytes;                /* mapped for memcurve's own Python code, and so no growth of the job's */
} Pace;

/* Something that is read on a budget, and only if it may have changed. See slow_readings.c. */
typedef struct {
    int64_t due_ns, faults, held_bytes;
} SlowReading;

typedef struct {
    SlowReading free_bytes, resident_pages;
    Range mapping; /* the one whose pages are being counted, or that was counted last */
    uintptr_t next_page;
    int64_t resident_bytes;
} SlowReadings;

typedef enum { TASK_SEARCH, TASK_POOLS, TASK_COUNT } Task;

/* The Python package's tasks, and the thread that may run them. See helper.c. */
typedef struct {
    bool has_tasks;
    uint32_t seen_tick;
    void *tasks[TASK_COUNT]; /* Python's functions */
    int64_t pools_due_ns;
    uint32_t reasons, marks_served;
    bool job_has_threads, is_serving, is_call_pending;
    bool thread_lock, has_thread;
    pthread_t thread;
    pid_t thread_id;
} Helper;

/* Counts how often the floor of one metric has reached a new height. See rises.c. */
typedef struct {
    int64_t last[2], record, recent_record;
    uint32_t polls, rises;
} Gauge;

typedef struct {
    int64_t next_step, polled_step, polled_ns;
    uint32_t next_tick, unmarked_from, polls_between_steps, quiet_polls;
    uint32_t stride; /* the search's last answer */
    Gauge at_steps[RISES_GAUGES], between_steps[RISES_GAUGES];
} Rises;

/* A counter is the sum of what those who set it have last said. */
typedef enum { PART_JOB, PART_POOLS, PART_CPU_TENSORS, PART_COUNT } CounterPart;

/* On a page that the kernel zeroes in a forked child, however it was forked: the child starts with no slot and with
 * every lock open. */
typedef struct {
    AgentMemory *counting; /* `memory`, unless the agent has stepped aside */
    AgentMemory *memory;
    AgentMemory *plain;  /* `counting`, if heap_is_plain() */
    int64_t grain_bytes; /* smaller blocks are tracked one per so many bytes */
    int64_t trip_bytes;  /* a thread leaves the short way when its countdown falls below this: 0, or less at rest */
    uint32_t wakings;    /* how often the tracker has left its rest, plus one */
    uint32_t tick, channel_tick, seen_tick;
    Helper helper;
    bool is_forked;
    _Alignas(64) int32_t tracked_estimate;
    uint32_t size_growing_until[64]; /* of the keys of each size class: a first test, which stays in the cache */
    _Alignas(64) Pace pace;
    SlowReadings slow_readings;
    Rises rises;
    _Alignas(64) bool unwind_lock, marks_lock, mappings_lock;
    int64_t debt_ns, debt_time_ns;
    uint32_t stack_bytes, name_count, mapping_count;
    int64_t next_recorded_step, next_recorded_epoch, snapshot_time_ns;
    uint32_t phase_entries[CHANNEL_PHASES], phase_marks_in_step;
    int64_t counter_parts[CHANNEL_COUNTERS][PART_COUNT];
    bool skipped_phase; /* a change of phase has gone unrecorded since the last record */
    Reading reading;
    bool lanes_taken[CHANNEL_LANES];
} Agent;

typedef struct {
    int64_t countdown_bytes;
    int64_t *lane_bytes; /* in its own lane; NULL while it has none */
    uint64_t random;
    uint32_t wakings, work_bytes;
    int python_line; /* that it is on, while lines are watched */
    uint16_t lane;   /* 0: none yet */
    bool is_aside;   /* working for memcurve, not for the job */
    bool busy;       /* in the agent already: through a signal, or a library that it called */
} ThreadState;

extern Agent *agent;
extern ChannelHeader *agent_channel;
extern __thread ThreadState thread_state __attribute__((tls_model("initial-exec")));

static inline int64_t agent_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline uint64_t agent_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 32);
}

static inline bool agent_try_lock(bool *lock) {
    return !__atomic_test_and_set(lock, __ATOMIC_ACQUIRE);
}

static inline void agent_lock(bool *lock) {
    while (!agent_try_lock(lock))
        sched_yield();
}

static inline void agent_unlock(bool *lock) {
    __atomic_clear(lock, __ATOMIC_RELEASE);
}

static inline void agent_lose(uint32_t what) {
    __atomic_or_fetch(&agent->memory->shared.state.lost, what, __ATOMIC_RELAXED);
}

static inline bool range_holds(Range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

/* heap.c */
Aside heap_start(void);
/* What this thread takes while it is aside is memcurve's own: it is not counted, whoever frees it, and gets no sites.
 */
void heap_set_aside(bool is_aside);
/* For the Python package: the bytes that are counted for a live block of `bytes`; 0 if it does not look like malloc's.
 */
EXPORT size_t memcurve_agent_block_bytes(void *block, size_t bytes);
bool heap_is_glibc(void);
/* Whether every block is glibc's own, which allows the short way through malloc and free. */
bool heap_is_plain(void);
int64_t heap_live_bytes(void);
/* Whether this code address is the allocator's, whose mappings the heap already covers. */
bool heap_is_allocator(uintptr_t address);

/* bypass.c: from now on, whoever asks libc itself for one of these functions is given the agent's. */
typedef struct {
    uintptr_t original, replacement;
} Detour;

void bypass_close(const Detour *detours, size_t count);

/* accounts.c: what the allocator says of itself. */
void accounts_start(void);
void accounts_restart_in_child(void);
/* The bytes that it holds and has not handed out, or CHANNEL_ABSENT. Dear; needs `unwind_lock`. */
int64_t accounts_free_bytes(void);

/* slow_readings.c: brings `heap_free` and the sites of SITE_ANON up to date, if that is due. The thread must be `busy`.
 */
void slow_readings_at_mark(int64_t now_ns);

/* own_stack.c: runs `work` on the agent's stack, with signals held back. Needs `unwind_lock`. */
void own_stack_run(void (*work)(void *), void *argument);

/* objects.c */
typedef struct {
    Range code;
    const void *description; /* of how it keeps its frame, for the unwinder; NULL if there is none */
} Function;

void objects_start(void);
/* The function that holds this address. Needs `unwind_lock`. */
Function objects_function(uintptr_t address);

/* pace.c: decides how closely the heap is followed. */
/* Under `marks_lock`: at each recorded step, with all that the job holds; and when a phase begins or an epoch ends. */
void tracker_note_step(int64_t step, int64_t held_bytes);
void tracker_note_change(void);
/* From malloc's long way, with the bytes that the thread has taken since it last came. */
void pace_note_work(int64_t bytes);
/* Whether steps have been marked, and the next is not overdue at this tick of the channel's. */
bool pace_has_steps(uint32_t channel_tick);

/* helper.c */
/* For when the job has started a thread. */
void helper_note_thread(void);
void helper_consider(uint32_t tick);

/* For when the job has taken more of something. */
static inline void helper_note_work(void) {
    if (LOAD(agent->helper.has_tasks) && LOAD(agent->helper.seen_tick) != LOAD(agent_channel->tick))
        helper_consider(LOAD(agent_channel->tick));
}

/* marks.c */
EXPORT void memcurve_agent_request(int request, const char *name, const void *pointer, int64_t value);

/* self.c: what the kernel knows of this process. Both need `marks_lock`. */
Resident self_resident(int64_t now_ns, int64_t held_bytes, bool may_reuse);
int64_t self_descriptors(void);

/* mappings.c */
void mappings_start(void);
/* For a block from malloc of ARENA_BLOCK_BYTES or more. With a `site` of 0 it is forgotten. */
void mappings_note_block(void *block, size_t bytes, uint32_t site);
/* The first mapping from `address` on whose pages are to be counted; an empty range if there is none. */
Range mappings_next_arena(uintptr_t address);
void mappings_note_resident(Range mapping, int64_t bytes);

/* tracker.c: follows a sample of the live blocks. `weight` is the bytes that this one stands for. It never waits.
 * Returns the block's site, or 0 if it was given none. */
uint32_t tracker_add(int metric, uintptr_t address, size_t bytes, size_t weight, uintptr_t caller);
/* Remembers a block as memcurve's own, if there is room. */
bool tracker_add_own(AgentMemory *memory, uintptr_t address);
/* Returns whether it was one of those. */
bool tracker_remove(AgentMemory *memory, uintptr_t address);
/* For a block that is cut up: each piece that is left takes its share of the weight. An empty piece is none. */
void tracker_split(AgentMemory *memory, int metric, Range whole, const Range pieces[2]);
/* The calling thread's site under another metric, outside the budget; or 0. */
uint32_t tracker_site(int metric);
uint64_t tracker_random(void);
/* At rest, blocks from malloc are followed only if they are large. */
void tracker_set_resting(bool is_resting);

/* turns.c: gives a growing key's block its turn, if it can. Returns whether blocks at that turn are known not to stay.
 */
bool turns_take(AgentMemory *memory, Origin *origin, uint32_t tick);
void turns_count(AgentMemory *memory, Origin origin, int change);

/* Neighbours in the heap get neighbouring buckets, so the table is as warm in the cache as the heap itself. With a
 * plain hash, the one load in free took 1% of a training step. So an address is only scaled, to 1.236 buckets for each
 * 4 KiB: glibc's arenas lie 64 MiB apart, and that spreads their starts over the table by the golden ratio. */
static inline uint64_t tracker_place(uintptr_t address) {
    return address * 169883290471U;
}

static inline size_t tracker_bucket(uintptr_t address) {
    return tracker_place(address) >> 49;
}

_Static_assert(TRACKER_BUCKETS == 1 << (64 - 49), "a place's highest bits are its bucket");

/* The place within the bucket: below 128, and never 0. */
static inline uint64_t tracker_tag(uintptr_t address) {
    return (tracker_place(address) >> 42 & 0x7F) | 1;
}

/* Runs on every free: one load tells nearly all untracked blocks from tracked ones. A bit for each way that may match.
 */
static inline uint64_t tracker_candidates(AgentMemory *memory, uintptr_t address) {
    const uint64_t ones = 0x0101010101010101U;
    uint64_t differences = ACQUIRE(memory->tags[tracker_bucket(address)]) ^ tracker_tag(address) * ones;
    return (differences - ones) & ones << 7;
}

/* For what is not the heap's: apart from the heap's addresses, and spread out, since these may lie close together. */
static inline uintptr_t tracker_address(int metric, const void *pointer) {
    return agent_mix(metric == SITE_MAPPED, (uintptr_t)pointer * 2) | (uintptr_t)1 << 63;
}

/* stacks.c: the site of the calling thread's stack, or 0. Needs `unwind_lock`. */
uint32_t stacks_capture(int metric);
/* Whether there is room for stacks that are taken on the off chance. */
bool stacks_have_room(void);

/* python.c */
typedef struct {
    uintptr_t code, file, function;
    int32_t offset; /* of the instruction, in bytes */
    uint64_t code_hash;
} RawPythonFrame;

void python_start(void);
/* A number that differs between most Python call chains, for the price of one load. */
uint64_t python_depth(void);
/* The rest need `unwind_lock`. */
int python_frames(RawPythonFrame frames[CHANNEL_PYTHON_FRAMES]);
bool python_is_interpreter_loop(uintptr_t address);
int python_line(const RawPythonFrame *frame);
/* As UTF-8 with a NUL; returns the bytes written. */
size_t python_string(uintptr_t string, char *text, size_t room);

#pragma GCC visibility pop

#endif
