/* Two readings that explain resident memory which grows over a flat heap: the bytes that lie free inside malloc, and
 * the touched pages of each arena. Both are dear, so each is taken on a budget, and only if it may have changed.
 *
 * They are taken at marks. Where none come, they are taken on malloc's long way, at most once in a tick. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

enum {
    /* So many readings in the time that the process has run so far, within these shares of a core. */
    READINGS_PER_LIFE = 64,
    MOST_SHARE = 200,
    LEAST_SHARE = 2000,
    LEAST_INTERVAL_NS = 20000000,
    /* Without a page fault, less change than this is not worth a reading. */
    LEAST_CHANGE_BYTES = 64 << 10,
    PAGES_PER_CALL = 1 << 14,
    CALLS_PER_TURN = 64,
};

typedef struct {
    int64_t now_ns, faults, held_bytes;
} Moment;

/* The thread's own, so that a wait for the processor is not taken for cost. */
static int64_t processor_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static bool read_free_bytes(void) {
    STORE(agent->memory->shared.state.counts.heap_free, accounts_free_bytes());
    return true;
}

static int64_t resident_pages(uintptr_t start, size_t pages, size_t page_bytes) {
    static uint64_t flags[PAGES_PER_CALL / 8];
    flags[(pages - 1) / 8] = 0;
    if (syscall(SYS_mincore, start, pages * page_bytes, flags) != 0)
        return 0;
    int64_t count = 0;
    const uint64_t ones = 0x0101010101010101U;
    for (size_t i = 0; i < (pages + 7) / 8; i++)
        count += (int64_t)((flags[i] & ones) * ones >> 56);
    return count;
}

/* Goes on where the last turn stopped, so that no turn is long. Returns whether it has come to the end. */
static bool count_resident_pages(void) {
    SlowReadings *slow = &agent->slow_readings;
    size_t page_bytes = (size_t)getpagesize();
    for (int calls = 0; calls < CALLS_PER_TURN; calls++) {
        if (slow->next_page == slow->mapping.end) {
            slow->mapping = mappings_next_arena(slow->mapping.end);
            slow->next_page = slow->mapping.start;
            slow->resident_bytes = 0;
        }
        size_t pages = (slow->mapping.end - slow->next_page) / page_bytes;
        if (!pages) {
            slow->mapping = (Range){0, 0};
            slow->next_page = 0;
            return true;
        }
        pages = pages < PAGES_PER_CALL ? pages : PAGES_PER_CALL;
        slow->resident_bytes += resident_pages(slow->next_page, pages, page_bytes) * (int64_t)page_bytes;
        slow->next_page += pages * page_bytes;
        if (slow->next_page == slow->mapping.end)
            mappings_note_resident(slow->mapping, slow->resident_bytes);
    }
    return false;
}

/* A kernel that counts no faults is always asked. */
static bool may_have_changed(const SlowReading *reading, const Moment *moment) {
    return !moment->faults || moment->faults != reading->faults ||
           llabs(moment->held_bytes - reading->held_bytes) >= LEAST_CHANGE_BYTES;
}

static void run(SlowReading *reading, bool (*read)(void), const Moment *moment) {
    if (moment->now_ns < LOAD(reading->due_ns))
        return;
    int64_t interval_ns = LEAST_INTERVAL_NS;
    if (may_have_changed(reading, moment)) {
        int64_t began_ns = processor_ns();
        reading->faults = read() ? moment->faults : 0;
        reading->held_bytes = moment->held_bytes;
        int64_t cost_ns = processor_ns() - began_ns;
        int64_t wanted_ns = (moment->now_ns - agent->memory->shared.state.begun_ns) / READINGS_PER_LIFE;
        wanted_ns = wanted_ns < cost_ns * LEAST_SHARE ? wanted_ns : cost_ns * LEAST_SHARE;
        wanted_ns = wanted_ns > cost_ns * MOST_SHARE ? wanted_ns : cost_ns * MOST_SHARE;
        interval_ns = wanted_ns > interval_ns ? wanted_ns : interval_ns;
    }
    STORE(reading->due_ns, moment->now_ns + interval_ns);
}

static void take_readings(void *now_ns) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    Moment moment = {*(int64_t *)now_ns, usage.ru_minflt + usage.ru_majflt, heap_live_bytes()};
    run(&agent->slow_readings.free_bytes, read_free_bytes, &moment);
    run(&agent->slow_readings.resident_pages, count_resident_pages, &moment);
}

void slow_readings_at_mark(int64_t now_ns) {
    const SlowReadings *slow = &agent->slow_readings;
    bool is_due = now_ns >= LOAD(slow->free_bytes.due_ns) || now_ns >= LOAD(slow->resident_pages.due_ns);
    if (!is_due || !LOAD(agent->counting) || !agent_try_lock(&agent->unwind_lock))
        return;
    own_stack_run(take_readings, &now_ns);
    agent_unlock(&agent->unwind_lock);
}
