/* The shared memory between the agents in a job and the harness: one sparse, sealed memfd with a slot per process.
 *
 * An agent never waits for the harness and never needs a descriptor after start-up, so the job runs on if the harness
 * dies. The harness copies what it reads and trusts none of it. Both sides come from one build: this is no interface.
 */
#ifndef MEMCURVE_PROTOCOL_H
#define MEMCURVE_PROTOCOL_H

#include <stdint.h>

/* "PID:FD:NAME": the memfd NAME is open as /proc/PID/fd/FD. */
#define CHANNEL_VARIABLE "MEMCURVE_CHANNEL"
/* A counter: shared memory that stands in for a device, and is no part of the host's metrics. */
#define CHANNEL_EMULATED_COUNTER "emulated.resident"
/* A counter: all pinned memory, as CUPTI sees it. It takes the place of the job's own "host.pinned". */
#define CHANNEL_PINNED_COUNTER "driver.pinned"
/* A counter: the host's pools that have allocators of their own. */
#define CHANNEL_POOL_COUNTER "host.pool"
/* The library that follows the CUDA driver, and its `const char *(void)` that finds libcupti's path, or gives NULL. */
#define CHANNEL_CUPTI_LIBRARY "libmemcurve-cupti.so"
#define CHANNEL_CUPTI_FINDER "memcurve_cupti_find"
/* Opens the name of a phase that the Python package saw begin, where the job could name another so. */
#define CHANNEL_SEEN_PHASE "@"
/* A counter's value once it can no longer be known. */
#define CHANNEL_ABSENT INT64_MIN
#define CHANNEL_SEAL 0x6576727563206D65U

enum {
    CHANNEL_SLOTS = 1024,
    CHANNEL_HEADER_BYTES = 1 << 16,
    CHANNEL_SLOT_BYTES = 16 << 20,
    CHANNEL_TICK_MS = 50,
    CHANNEL_LANES = 256,
    CHANNEL_COUNTERS = 32,
    CHANNEL_PHASES = 32,
    CHANNEL_FACTS = 48,
    CHANNEL_NAME_BYTES = 40,
    CHANNEL_MARKS = 4096,
    CHANNEL_EVENTS = 64,
    CHANNEL_EVENT_TEXT_BYTES = 2001,
    CHANNEL_SITES = 16384,
    CHANNEL_PEAKS = 64,
    CHANNEL_PEAK_OWNERS = 512,
    CHANNEL_ITEM_WEIGHT = 4096, /* what one descriptor, thread or process adds to its site's bytes */
    CHANNEL_STACK_BYTES = 4 << 20,
    CHANNEL_SOURCES = 64,
    CHANNEL_NATIVE_FRAMES = 40,
    CHANNEL_PYTHON_FRAMES = 64,
};

/* Beside those of memcurve.h, for the Python package: code that has no file, such as a notebook's cell. `name` is the
 * file name that it was compiled under, and `pointer` its label, a newline and its text. */
enum { CHANNEL_REQUEST_SOURCE = 9 };

/* Sets the part of the counter `name` that the Python package reads from pools such as CuPy's. It is added to the rest,
 * which PyTorch or the job reports. */
enum { CHANNEL_REQUEST_POOLS = 10 };

/* The block at `pointer` has been seen in the role `name`, and so have all that come from its stack. */
enum { CHANNEL_REQUEST_SEEN_ROLE = 12 };

/* By their numbers in a SiteRecord. */
static const char CHANNEL_ROLES[][12] = {"", "parameters", "gradients", "optimizer", "activations", "data", "code"};

enum { CHANNEL_ROLE_COUNT = sizeof CHANNEL_ROLES / sizeof *CHANNEL_ROLES };

typedef struct {
    uint32_t tick;                 /* advances every CHANNEL_TICK_MS: a clock that costs one load */
    uint32_t claims;               /* numbers the slots in the order of their claiming */
    uint32_t turned_away;          /* processes that found no free slot */
    int32_t owners[CHANNEL_SLOTS]; /* process ids; 0 is free */
} ChannelHeader;

/* Why a process's heap is not counted. */
typedef enum { ASIDE_NONE, ASIDE_SANITIZER, ASIDE_OWN_MALLOC, ASIDE_OWN_NEW, ASIDE_COUNT } Aside;

enum { LOST_MAPPINGS = 1, LOST_SITES = 2, LOST_NAMES = 4, LOST_PYTHON_FRAMES = 8 };

/* A site's metric: one of these, or SITE_COUNTER plus a counter's index. */
enum { SITE_HEAP, SITE_MAPPED, SITE_ANON, SITE_SHARED, SITE_DESCRIPTORS, SITE_THREADS, SITE_PROCESSES, SITE_COUNTER };

typedef struct {
    int64_t anon, file, shared; /* bytes; -1 where /proc cannot be read */
    int64_t threads;
} Resident;

/* What the agent counts. The highs are the most that there has ever been. */
typedef struct {
    int64_t heap, heap_high, mapped;
    int64_t heap_free; /* by malloc's own accounts; CHANNEL_ABSENT if unknown */
    int64_t counters[CHANNEL_COUNTERS], counter_highs[CHANNEL_COUNTERS];
} Counts;

typedef struct {
    int64_t time_ns;     /* CLOCK_MONOTONIC */
    int64_t step, epoch; /* completed */
    int32_t phase;       /* the one that led up to this mark */
    int32_t counter_count;
    Resident resident;
    int64_t descriptors; /* -1 where they were not counted */
    Counts counts;
    uint64_t seal;
} Mark;

typedef struct {
    char key[CHANNEL_NAME_BYTES], value[216];
} Fact;

typedef struct {
    int64_t time_ns, step, epoch; /* the sender's own */
    char kind[CHANNEL_NAME_BYTES], text[CHANNEL_EVENT_TEXT_BYTES];
} SentEvent;

typedef struct {
    char file[256], text[8192 - 256];
} SentSource;

typedef struct {
    uint32_t native, python; /* in `stacks`: return addresses and PythonFrames, both innermost first */
    uint8_t native_count, python_count, metric, role;
} SiteRecord;

typedef struct {
    uint32_t names; /* in `stacks`: the file and the function, each ending in a NUL */
    int32_t line;
} PythonFrame;

/* What the harness reads at every tick. */
typedef struct {
    uint32_t claim;      /* not 0 once the slot is ready */
    uint64_t first_seal; /* both are CHANNEL_SEAL, unless the job has written over them */
    int64_t begun_ns;    /* CLOCK_MONOTONIC, at the fork or exec */
    uint32_t aside, lost;
    uint32_t skips_phases; /* the job changes phase more often than is recorded */
    uint32_t lane_count, counter_count, phase_count, fact_count, fact_changes, site_count;
    uint32_t peak_count, role_changes;
    int32_t phase; /* 0 is the nameless one */
    int64_t step, epoch;
    uint64_t mark_count, event_count, source_count;
    Counts counts; /* all but `heap`, which is the sum of the lanes */
    char counter_names[CHANNEL_COUNTERS][CHANNEL_NAME_BYTES];
    char phase_names[CHANNEL_PHASES][CHANNEL_NAME_BYTES];
    uint64_t last_seal;
} SlotState;

/* One thread's share of the live heap, on a cache line of its own. It may be negative; the sum counts. */
typedef struct {
    _Alignas(64) int64_t bytes;
} Lane;

typedef struct {
    int64_t time_ns, step, epoch;
    int64_t bytes[CHANNEL_SITES];
} SiteSnapshot;

/* The highest level of one metric in one phase. */
typedef struct {
    int64_t bytes;
    uint16_t metric, phase;
    uint32_t version; /* of its owners; 0 while it has none */
} PeakHead;

typedef struct {
    int64_t bytes;
    uint32_t site;
} PeakEntry;

typedef struct {
    int64_t time_ns, step, epoch;
    uint32_t count;
    PeakEntry items[CHANNEL_PEAK_OWNERS];
} PeakOwners;

typedef struct {
    SlotState state;
    Lane lanes[CHANNEL_LANES];
    Fact facts[CHANNEL_FACTS];
    int64_t site_bytes[CHANNEL_SITES]; /* live; site 0 is none */
    SiteRecord sites[CHANNEL_SITES];
    PeakHead peak_heads[CHANNEL_PEAKS];
    PeakOwners peak_owners[CHANNEL_PEAKS][2]; /* by the version's last bit, so that a kill leaves one whole */
    uint64_t snapshot_version;                /* odd while `snapshot` is being written */
    SiteSnapshot snapshot;                    /* of `site_bytes`, at a recent step mark */
    Mark marks[CHANNEL_MARKS];                /* a ring */
    SentEvent events[CHANNEL_EVENTS];         /* a ring */
    SentSource sources[CHANNEL_SOURCES];      /* a ring */
    _Alignas(8) char stacks[CHANNEL_STACK_BYTES];
} Slot;

static inline uint64_t channel_mark_seal(const Mark *mark) {
    return CHANNEL_SEAL ^ (uint64_t)mark->time_ns ^ (uint64_t)mark->step << 8 ^ (uint64_t)mark->epoch << 16 ^
           (uint64_t)mark->counts.heap << 4 ^ (uint64_t)mark->resident.anon;
}

typedef struct {
    char text[CHANNEL_NAME_BYTES];
} ChannelName;

/* "device3.WHAT", for a counter or a fact, by the process's own ordinal of up to three digits. */
static inline ChannelName channel_device_name(int ordinal, const char *what) {
    ChannelName name = {"device"};
    char *end = name.text + sizeof "device" - 1;
    for (int place = 100; place > 0; place /= 10)
        if (ordinal >= place || place == 1)
            *end++ = (char)('0' + ordinal / place % 10);
    for (*end++ = '.'; *what && end < name.text + sizeof name.text - 1;)
        *end++ = *what++;
    return name;
}

static inline int64_t channel_slot_offset(int slot) {
    return CHANNEL_HEADER_BYTES + (int64_t)slot * CHANNEL_SLOT_BYTES;
}

/* The agent's second entry point, for the Python package: this process's current "host.heap", "host.mapped",
 * "host.anon", "host.shared", "threads", "fds" or any counter. Negative if unknown. */
__attribute__((visibility("default"))) int64_t memcurve_agent_read(const char *metric);

#endif
