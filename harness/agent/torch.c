/* PyTorch's allocators tell its profiler of every block, through a call from one part of PyTorch to another.
 * Standing in that call gives each tensor a stack, where the driver sees only the segments that they are cut from.
 *
 * CPU tensors come from malloc as a rule, and are the heap's business. But some builds, such as those for aarch64,
 * have an allocator of their own, and only there are they counted here. */
#include <errno.h>
#include <pthread.h>

#include "helper.h"
#include "marks.h"
#include "resources.h"

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
/* The same before PyTorch 2.0, with int64_t for size_t */
#define OLD_REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE"
/* c10::memoryProfilingEnabled(), without which the CPU's allocator reports nothing */
#define IS_PROFILING "_ZN3c1022memoryProfilingEnabledEv"
/* c10::alloc_cpu(size_t) and c10::free_cpu(void *) */
#define ALLOCATE "_ZN3c109alloc_cpuEm"
#define FREE "_ZN3c108free_cpuEPv"

/* Up to PyTorch 2.10 a build for ROCm reports its GPUs as HIP's. */
enum { DEVICE_TYPE_CPU = 0, DEVICE_TYPE_CUDA = 1, DEVICE_TYPE_HIP = 6 };
/* Under the size from which malloc maps a block, since freeing one of those would change its thresholds. */
enum { PROBE_BYTES = 32 << 10 };

/* `device` is a register that holds c10::Device: the type in its lowest byte, and the index in the next. */
typedef void Report(void *block, int64_t bytes, size_t allocated, size_t reserved, uint64_t device);
typedef bool IsProfiling(void);

typedef enum { SOURCE_UNKNOWN, SOURCE_MALLOC, SOURCE_POOL } Source;

static struct {
    Source source;
    int64_t inherited_bytes; /* a forked child counts only what it adds; negative until its first report */
} cpu;

static void *find_in_torch(void **known, const char *name, uintptr_t caller) {
    return resources_original(known, name, "libc10.so", caller);
}

static void forget_parents_tensors(void) {
    cpu.inherited_bytes = -1;
}

/* Takes one block, and sees whether this thread's share of the heap has grown by it. */
static __attribute__((noinline, cold)) Source find_source(uintptr_t caller) {
    static void *known_allocate, *known_free;
    void *(*allocate)(size_t) = (void *(*)(size_t))find_in_torch(&known_allocate, ALLOCATE, caller);
    void (*give_back)(void *) = (void (*)(void *))find_in_torch(&known_free, FREE, caller);
    AgentMemory *memory = LOAD(agent->counting);
    if (!memory || !allocate || !give_back)
        return SOURCE_MALLOC;
    give_back(allocate(PROBE_BYTES)); /* the thread has its lane after this, if it is to have one */
    const Lane *lane = &memory->shared.lanes[thread_state.lane % CHANNEL_LANES];
    int64_t before = LOAD(lane->bytes);
    void *block = allocate(PROBE_BYTES);
    bool is_mallocs = LOAD(lane->bytes) - before >= PROBE_BYTES;
    give_back(block);
    if (!is_mallocs)
        pthread_atfork(NULL, NULL, forget_parents_tensors);
    return is_mallocs ? SOURCE_MALLOC : SOURCE_POOL;
}

static inline bool cpu_has_pool(uintptr_t caller) {
    if (__builtin_expect(LOAD(cpu.source) == SOURCE_UNKNOWN, 0)) {
        int saved_errno = errno;
        STORE(cpu.source, find_source(caller));
        errno = saved_errno;
    }
    return LOAD(cpu.source) == SOURCE_POOL;
}

/* The block comes first, so that it is among the owners if the counter then sets a record. */
static void note_block(AgentMemory *memory, int counter, void *block, int64_t bytes) {
    if (bytes > 0)
        counters_add_block(memory, counter, block, bytes);
    else
        tracker_remove(memory, tracker_address(SITE_COUNTER, block));
}

static void note_cpu_tensor(AgentMemory *memory, void *block, int64_t bytes, int64_t allocated) {
    if (LOAD(cpu.inherited_bytes) < 0)
        STORE(cpu.inherited_bytes, allocated - bytes);
    int64_t own_bytes = allocated - LOAD(cpu.inherited_bytes);
    int counter = counters_open(memory, CHANNEL_POOL_COUNTER);
    note_block(memory, counter, block, bytes);
    counters_set(memory, counter, PART_CPU_TENSORS, own_bytes > 0 ? own_bytes : 0);
}

static int device_counter(AgentMemory *memory, uint8_t *known, int index, const char *what) {
    if (!LOAD(*known))
        STORE(*known, (uint8_t)(counters_open(memory, channel_device_name(index, what).text) + 1));
    return LOAD(*known) - 1;
}

static void note_cuda_tensor(AgentMemory *memory, void *block, int64_t bytes, int64_t allocated, int64_t reserved,
                             int index) {
    DeviceCounters *known = &agent->device_counters[index];
    counters_set(memory, device_counter(memory, &known->reserved, index, "reserved"), PART_JOB, reserved);
    int counter = device_counter(memory, &known->allocated, index, "allocated");
    note_block(memory, counter, block, bytes);
    counters_set(memory, counter, PART_JOB, allocated);
}

static inline void note_report(void *block, int64_t bytes, size_t allocated, size_t reserved, uint64_t device,
                               uintptr_t caller) {
    int type = (int)(device & 0xFF), index = (int)(device >> 8 & 0xFF);
    AgentMemory *memory = LOAD(agent->memory);
    if (!memory || thread_state.busy)
        return;
    if ((type == DEVICE_TYPE_CUDA || type == DEVICE_TYPE_HIP) && index <= INT8_MAX)
        note_cuda_tensor(memory, block, bytes, (int64_t)allocated, (int64_t)reserved, index);
    /* Tensors in shared memory are reported too, with no total. So is the freeing of the very last tensor. */
    else if (type == DEVICE_TYPE_CPU && allocated > 0 && cpu_has_pool(caller))
        note_cpu_tensor(memory, block, bytes, (int64_t)allocated);
    else if (type == DEVICE_TYPE_CPU && bytes < 0 && LOAD(cpu.source) == SOURCE_POOL)
        note_block(memory, -1, block, bytes);
}

#define DEFINE_REPORT(name, symbol)                                                                                    \
    EXPORT Report name __asm__(symbol);                                                                                \
    void name(void *block, int64_t bytes, size_t allocated, size_t reserved, uint64_t device) {                        \
        static void *known;                                                                                            \
        int saved_errno = errno;                                                                                       \
        Report *original = (Report *)find_in_torch(&known, symbol, CALLER);                                            \
        note_report(block, bytes, allocated, reserved, device, CALLER);                                                \
        errno = saved_errno;                                                                                           \
        if (original && original != (name))                                                                            \
            original(block, bytes, allocated, reserved, device);                                                       \
    }

DEFINE_REPORT(torch_report, REPORT)
DEFINE_REPORT(torch_old_report, OLD_REPORT)

int64_t memcurve_agent_hears_torch(void) {
    void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    bool has_report = library && (dlsym(library, REPORT) || dlsym(library, OLD_REPORT));
    if (library)
        dlclose(library);
    dlerror();
    return has_report;
}

EXPORT IsProfiling torch_is_profiling __asm__(IS_PROFILING);

/* The report that this calls for is passed on, and dropped there unless the job has a profiler. */
bool torch_is_profiling(void) {
    static void *known;
    if (cpu_has_pool(CALLER))
        return true;
    IsProfiling *original = (IsProfiling *)find_in_torch(&known, IS_PROFILING, CALLER);
    return original && original != torch_is_profiling && original();
}
