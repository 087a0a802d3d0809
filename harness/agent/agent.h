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
    INDEX_ENTRIES = 1 << 16,
    INDEX_VALUE_BITS = 20,
    FRAME_RULE_PAIRS = 1 << 12,
    FRAME_BYTES_BITS = 30,
    KNOWN_KINDS = 1 << 13,
    READABLE_PAGES = 256,
    READABLE_PAGE_BYTES = 4096,
    MAPPINGS_MAX = 1 << 14,
    /* From these sizes a mapping, or a block from malloc, may be an arena whose pages are touched bit by bit. */
    ARENA_MAPPING_BYTES = 2 << 20,
    ARENA_BLOCK_BYTES = 32 << 20,
    /* From this size each block is held against the highest level so far, and is followed for certain if it passes it.
     */
    RECORD_BLOCK_BYTES = 64 << 10,
    GAUGE_WARM_UP_POLLS = 4,
    RISES_OWN_METRICS = 5,
    RISES_GAUGES = RISES_OWN_METRICS + CHANNEL_COUNTERS,
    SITE_METRICS = SITE_COUNTER + CHANNEL_COUNTERS,
};

/* More than any machine has, and few enough to add up. */
#define MAX_BLOCK_BYTES ((int64_t)1 << 46)

/* The classes in which blocks are sampled. The heap has one for each of malloc's small sizes, and then four for each
 * doubling. Every other metric has one for each doubling, and so have the heap's large blocks of a new kind. The last
 * class of each takes all that is larger. */
enum {
    SMALL_BLOCK_BITS = 10,
    SMALL_CLASS_BYTES = 16,
    SMALL_CLASSES = (1 << SMALL_BLOCK_BITS) / SMALL_CLASS_BYTES,
    HEAP_CLASSES = SMALL_CLASSES + 4 * 20,
    OTHER_CLASSES = 24,
    CLASS_COUNT = HEAP_CLASSES + SITE_METRICS * OTHER_CLASSES,
};

/* Nearly all of a job's blocks are small. One that is under a grain is a candidate for the sample with a chance in
 * proportion to its size, and then stands for a whole grain. Its address draws the lot, so that malloc and free can
 * pass the others by without a look at any table. */
enum { GRAIN_BITS = 12, GRAIN_BYTES = 1 << GRAIN_BITS, MOST_WIDENED_BLOCKS = 1024 };

static inline int heap_class(uint64_t bytes) {
    if (__builtin_expect(bytes >> SMALL_BLOCK_BITS == 0, 1))
        return (int)(bytes / SMALL_CLASS_BYTES);
    int bits = 63 - __builtin_clzll(bytes);
    int size_class = SMALL_CLASSES + 4 * (bits - SMALL_BLOCK_BITS) + (int)(bytes >> (bits - 2) & 3);
    return size_class < HEAP_CLASSES ? size_class : HEAP_CLASSES - 1;
}

static inline int other_class(int metric, uint64_t bytes) {
    int doublings = 63 - __builtin_clzll(bytes >> SMALL_BLOCK_BITS | 1);
    return HEAP_CLASSES + metric * OTHER_CLASSES + (doublings < OTHER_CLASSES ? doublings : OTHER_CLASSES - 1);
}

/* About the bytes that each of the class's candidates stands for. */
static inline int64_t class_bytes(int size_class) {
    if (size_class < heap_class(GRAIN_BYTES))
        return GRAIN_BYTES;
    if (size_class < HEAP_CLASSES)
        return (int64_t)(4 + size_class % 4) << (SMALL_BLOCK_BITS - 2 + (size_class - SMALL_CLASSES) / 4);
    return (int64_t)3 << (SMALL_BLOCK_BITS - 1 + (size_class - HEAP_CLASSES) % OTHER_CLASSES);
}

/* One class's blocks as they come and go, and the run that is under way. Counts wrap. See sampler.c. */
typedef struct {
    uint32_t taken, drawn, freed;
    uint32_t run_end, period, budget_version;
} Tally;

typedef struct {
    uint64_t site : 16;   /* 0 for a block of memcurve's own */
    uint64_t weight : 48; /* the bytes that it stands for */
} Origin;

typedef struct {
    uintptr_t address;
    Origin origin;
} Tracked;

typedef struct {
    uint64_t check : 64 - INDEX_VALUE_BITS;
    uint64_t value : INDEX_VALUE_BITS; /* 0 is free */
} IndexEntry;

typedef enum { FRAME_IS_LAST, FRAME_IS_UNUSUAL, FRAME_BY_STACK_POINTER, FRAME_BY_FRAME_POINTER } FrameKind;

/* The caller's stack pointer lies `frame_bytes` above this frame's pointer, and the places are counted from there. */
typedef struct {
    uintptr_t return_address;
    uint32_t frame_bytes : FRAME_BYTES_BITS, kind : 2;
    int16_t return_place, frame_pointer_place; /* the second is 0 where the frame leaves that register alone */
} FrameRule;

/* Counts how often the floor of one amount has reached a new height. See gauge.c. */
typedef struct {
    int64_t last[2], record, recent_record;
    uint32_t polls, rises;
} Gauge;

typedef struct {
    Gauge at_steps, between_steps;
    int64_t risen_ms, gap_ms, growing_until_ms;
    bool is_growing;
} Trend;

/* Each of the heap's classes has one, and then come these. */
enum { TREND_OF_PROCESS = HEAP_CLASSES, TREND_OF_COUNTERS, TREND_COUNT = TREND_OF_COUNTERS + CHANNEL_COUNTERS };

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
    _Alignas(64) Tally tallies[CHANNEL_LANES][HEAP_CLASSES];
    Tally shared_tallies[CLASS_COUNT]; /* for other metrics, and for threads without a lane */
    int64_t demands_ns[CLASS_COUNT];
    uint16_t known_kinds[KNOWN_KINDS];
    Trend trends[TREND_COUNT];
    uint8_t peak_numbers[CHANNEL_PHASES][SITE_METRICS]; /* from 1 */
    _Alignas(64) FrameRule frame_rules[FRAME_RULE_PAIRS][2];
    IndexEntry index[INDEX_ENTRIES];
    Mapping mappings[MAPPINGS_MAX]; /* sorted */
} AgentMemory;

_Static_assert(sizeof(AgentMemory) <= CHANNEL_SLOT_BYTES, "the agent's memory must fit its slot");

/* The last reading of the process's resident memory, and how things stood then. */
typedef struct {
    Resident resident;
    int64_t time_ns, faults, held_bytes;
    bool has_small_faults; /* those since the reading before brought single pages, not huge ones */
} Reading;

/* See budget.c. Changing it needs `unwind_lock`. */
typedef struct {
    uint32_t version;     /* changes whenever periods may have fallen */
    int64_t allowance_ns; /* of a size_class that is not favoured */
    bool is_close;
    uint32_t close_until_tick;
    int64_t close_from_step, close_until_step;
    int64_t spent_ns, overdraft_ns, shared_out_ns, first_step_ns, review_due_ns;
} Budget;

/* The moment at which a peak's owners were last written. */
typedef struct {
    int64_t level, unowned;
    bool is_close;
} PeakProgress;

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

typedef struct {
    int64_t next_step, polled_step, polled_ns;
    uint32_t next_tick, unmarked_from, polls_between_steps, quiet_polls;
    uint32_t stride; /* the search's last answer */
    Gauge at_steps[RISES_GAUGES], between_steps[RISES_GAUGES];
} Rises;

/* A counter is the sum of what those who set it have last said. */
typedef enum { PART_JOB, PART_POOLS, PART_CPU_TENSORS, PART_COUNT } CounterPart;

/* A device's counters, each by its index plus one; 0 until PyTorch first reports. */
typedef struct {
    uint8_t allocated, reserved;
} DeviceCounters;

/* On a page that the kernel zeroes in a forked child, however it was forked: the child starts with no slot and with
 * every lock open. */
typedef struct {
    AgentMemory *counting; /* `memory`, unless the agent has stepped aside */
    AgentMemory *memory;
    AgentMemory *plain;          /* `counting`, if heap_is_plain() */
    bool tracks_only_candidates; /* with `plain`, until memcurve has a block of its own that is none */
    int32_t own_blocks;
    uint32_t seen_tick;
    bool has_stepped;
    uint32_t step_tick, steps_due_tick; /* at the last step, and by when the next should have come */
    Helper helper;
    bool is_forked;
    _Alignas(64) int32_t tracked_estimate;
    int64_t aside_bytes; /* mapped for memcurve's own Python code, and so no growth of the job's */
    _Alignas(64) Budget budget;
    PeakProgress peaks[CHANNEL_PEAKS];
    uint32_t peak_writes;
    uintptr_t readable_pages[READABLE_PAGES]; /* their numbers, plus one */
    SlowReadings slow_readings;
    Rises rises;
    _Alignas(64) bool unwind_lock, marks_lock, mappings_lock;
    int64_t vain_wait_ns; /* for `unwind_lock`, since it was last had */
    uint32_t stack_bytes, index_entries, mapping_count;
    int64_t next_recorded_step, next_recorded_epoch, snapshot_time_ns;
    uint32_t phase_entries[CHANNEL_PHASES], phase_marks_in_step;
    int64_t counter_parts[CHANNEL_COUNTERS][PART_COUNT];
    bool counter_has_blocks[CHANNEL_COUNTERS];
    DeviceCounters device_counters[INT8_MAX + 1];
    bool skipped_phase; /* a change of phase has gone unrecorded since the last record */
    Reading reading;
    bool lanes_taken[CHANNEL_LANES];
} Agent;

typedef struct {
    int64_t time_ns, processor_ns, sleeps, preemptions;
} Usage;

typedef struct {
    int64_t *lane_bytes; /* in its own lane; NULL while it has none */
    Tally *tallies;      /* likewise */
    uint64_t random;
    Usage usage; /* when it last shared the budget out */
    uint32_t budget_version;
    int python_line; /* that it is on, while lines are watched */
    uint16_t lane;   /* 0: none yet */
    uint8_t role;
    bool is_aside; /* working for memcurve, not for the job */
    bool busy;     /* in the agent already: through a signal, or a library that it called */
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

void objects_start(void);
void python_start(void);
/* readable.c: for when pages may have been unmapped. */
void readable_forget(void);

bool gauge_has_risen(Gauge *gauge, int64_t level, int64_t least_rise);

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
/* Whether steps have been marked, and the next is not overdue at this tick. */
bool marks_are_coming(uint32_t tick);
void marks_note_tick(uint32_t tick);

/* For when the job has taken more of something. Where no marks come, their periodic work is done here. */
static inline void marks_note_work(void) {
    if (LOAD(agent->seen_tick) != LOAD(agent_channel->tick))
        marks_note_tick(LOAD(agent_channel->tick));
    helper_note_work();
}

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

/* sampler.c */
typedef struct {
    int metric;
    uintptr_t address; /* by which the tracker is to know it */
    uint64_t weight;   /* what it adds to its metric. With 0 it gets a site, and is not followed */
    bool is_certain;   /* to be followed, whatever the lot says */
} Block;

/* Every candidate is offered, but for those that malloc's short way has counted. Returns its site if it was picked, or
 * 0.
 */
uint32_t sampler_offer(AgentMemory *memory, const Block *block);
/* Brings the calling thread's periods up to date. */
void sampler_follow_budget(void);
/* Takes `unwind_lock`, unless that would take longer than the bytes are worth. The thread must be `busy`. */
bool sampler_lock(int64_t bytes_at_stake);

/* budget.c */
void budget_start(void);
uint32_t budget_period(int size_class);
bool budget_favours(int size_class);
/* At each step, and at each tick while no steps come. The thread must be `busy`. */
void budget_review(bool at_step, int64_t now_ns);
/* Whether the present step has been under a close look from its start. */
bool budget_has_looked_closely(void);
/* These two need `unwind_lock`. The first is for a sample that stands for `count` blocks. */
void budget_charge(int size_class, uint32_t count, int64_t began_ns);
void budget_look_closely(void);

/* peaks.c */
bool peaks_is_record(AgentMemory *memory, int metric, int64_t level);
/* For when a level may have risen. `block_bytes` is the size of a counter's block that has just been followed, or 0.
 * The thread must not have `unwind_lock`. */
void peaks_note(AgentMemory *memory, int metric, int64_t level, int64_t block_bytes);
/* For a block that got its site only after another thread had written the owners of a level that counts it. */
void peaks_note_late(AgentMemory *memory, int metric, int64_t level);
void peaks_note_all(AgentMemory *memory);

/* tracker.c. Adding fails if there is no room. */
bool tracker_add(AgentMemory *memory, uintptr_t address, Origin origin);
/* Returns whether the block was memcurve's own. */
bool tracker_remove(AgentMemory *memory, uintptr_t address);
uint32_t tracker_site_of(AgentMemory *memory, uintptr_t address);
/* For a block that is cut up: each piece that is left takes its share of the weight. An empty piece is none. */
void tracker_split(AgentMemory *memory, int metric, Range whole, const Range pieces[2]);
/* What a sample has to stand for, so that the table never fills. */
int64_t tracker_least_weight(void);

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

#pragma GCC visibility pop

#endif
