/* The other end of memcurve.h. At a mark the job's memory is read on the spot, the same point of every step. */
#include "marks.h"

#include <errno.h>
#include <string.h>

#include "memcurve.h"

enum {
    /* So many marks of a kind are all recorded. Later ones thin out, to about 700 for each doubling of the run. */
    UNTHINNED_MARKS = 2048,
    MAX_PHASE_MARKS_IN_STEP = 64,
    /* The Python adapter sees a few rounds of a loop before it trusts it, and then marks them all at once. */
    MAX_STEPS_IN_MARK = 1 << 20,
    SNAPSHOT_INTERVAL_NS = 2000000,
};

/* Steps are many, and their marks are kept cheap. The others are few, and decide which phase is blamed. */
static const Mark *record(Slot *slot, bool ends_step) {
    SlotState *state = &slot->state;
    Mark *mark = &slot->marks[state->mark_count % CHANNEL_MARKS];
    mark->time_ns = agent_now_ns();
    mark->step = state->step;
    mark->epoch = state->epoch;
    mark->phase = agent->skipped_phase ? 0 : state->phase; /* no one phase led up to it */
    agent->skipped_phase = false;
    mark->counts.heap = heap_live_bytes();
    mark->counts.heap_high = LOAD(state->counts.heap_high);
    mark->counts.mapped = LOAD(state->counts.mapped);
    slow_readings_at_mark(mark->time_ns);
    mark->counts.heap_free = LOAD(state->counts.heap_free);
    mark->resident = self_resident(mark->time_ns, mark->counts.heap + mark->counts.mapped, ends_step);
    mark->descriptors = ends_step ? -1 : self_descriptors();
    mark->counter_count = (int32_t)state->counter_count;
    memcpy(mark->counts.counters, state->counts.counters, sizeof mark->counts.counters);
    memcpy(mark->counts.counter_highs, state->counts.counter_highs, sizeof mark->counts.counter_highs);
    mark->seal = channel_mark_seal(mark);
    PUBLISH(state->mark_count, state->mark_count + 1);
    return mark;
}

/* The gap is odd, so that the recorded steps do not all fall on one side of a pattern of two. */
static bool is_due(int64_t number, int64_t *next) {
    if (number < *next)
        return false;
    *next = number + (number < UNTHINNED_MARKS ? 1 : (2 * number / UNTHINNED_MARKS) | 1);
    return true;
}

static void snapshot_sites(Slot *slot, int64_t now_ns) {
    agent->snapshot_time_ns = now_ns;
    __atomic_add_fetch(&slot->snapshot_version, 1, __ATOMIC_ACQ_REL);
    slot->snapshot.time_ns = now_ns;
    slot->snapshot.step = slot->state.step;
    slot->snapshot.epoch = slot->state.epoch;
    for (uint32_t site = 1, sites = ACQUIRE(slot->state.site_count); site < sites && site < CHANNEL_SITES; site++)
        slot->snapshot.bytes[site] = LOAD(slot->site_bytes[site]);
    __atomic_add_fetch(&slot->snapshot_version, 1, __ATOMIC_ACQ_REL);
}

static void end_step(Slot *slot, int64_t count) {
    int64_t step = ADD(slot->state.step, count);
    ADD(agent->tick, 1);
    STORE(agent->channel_tick, LOAD(agent_channel->tick));
    agent->phase_marks_in_step = 0;
    if (step == count)
        STORE(agent->debt_ns, 0); /* start-up has spent the advance, and now is when stacks matter */
    /* Where phases change within a step, the one that is due needs a known start, or its first phase is lost. */
    if (agent->skipped_phase && step + 1 == agent->next_recorded_step)
        record(slot, true);
    if (!is_due(step, &agent->next_recorded_step))
        return;
    const Mark *mark = record(slot, true);
    tracker_note_step(step, mark->counts.heap + mark->counts.mapped);
    if (mark->time_ns - agent->snapshot_time_ns >= SNAPSHOT_INTERVAL_NS)
        snapshot_sites(slot, mark->time_ns);
}

static void end_epoch(Slot *slot) {
    tracker_note_change();
    if (is_due(++slot->state.epoch, &agent->next_recorded_epoch))
        record(slot, false);
}

static void copy_text(char *to, const char *from, size_t room) {
    size_t length = strnlen(from, room - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

/* The name's index in a table of `stride`-byte entries, added if new; -1 if the table is full. */
static int intern(void *table, size_t stride, uint32_t *count, uint32_t capacity, const char *name) {
    uint32_t index = 0;
    for (; index < *count && index < capacity; index++)
        if (strncmp((char *)table + index * stride, name, CHANNEL_NAME_BYTES - 1) == 0)
            return (int)index;
    if (index >= capacity) {
        agent_lose(LOST_NAMES);
        return -1;
    }
    copy_text((char *)table + index * stride, name, CHANNEL_NAME_BYTES);
    PUBLISH(*count, index + 1);
    return (int)index;
}

static void begin_phase(Slot *slot, const char *name) {
    SlotState *state = &slot->state;
    int phase = intern(state->phase_names, CHANNEL_NAME_BYTES, &state->phase_count, CHANNEL_PHASES, name);
    phase = phase < 0 ? 0 : phase;
    if (phase == state->phase)
        return;
    tracker_note_change();
    uint32_t *entries = agent->phase_entries;
    entries[phase] += entries[phase] <= UNTHINNED_MARKS;
    bool rare =
        entries[phase] <= UNTHINNED_MARKS || entries[(uint32_t)state->phase % CHANNEL_PHASES] <= UNTHINNED_MARKS;
    if (rare ||
        (state->step + 1 >= agent->next_recorded_step && agent->phase_marks_in_step < MAX_PHASE_MARKS_IN_STEP)) {
        agent->phase_marks_in_step++;
        record(slot, false);
    } else {
        agent->skipped_phase = true;
        STORE(state->skips_phases, 1);
    }
    STORE(state->phase, phase);
}

static int find_counter(SlotState *state, const char *name) {
    if (state->counter_count < CHANNEL_COUNTERS) /* a new one may get call sites before it gets a value */
        STORE(state->counts.counters[state->counter_count], CHANNEL_ABSENT);
    return intern(state->counter_names, CHANNEL_NAME_BYTES, &state->counter_count, CHANNEL_COUNTERS, name);
}

/* A negative value, such as CHANNEL_ABSENT, is no amount and stands alone. */
static void set_counter(SlotState *state, const char *name, CounterPart part, int64_t value) {
    int counter = find_counter(state, name);
    if (counter < 0)
        return;
    int64_t *parts = agent->counter_parts[counter];
    parts[part] = value > 0 ? value : 0;
    for (CounterPart other = 0; other < PART_COUNT && value >= 0; other++)
        if (other != part && __builtin_add_overflow(value, parts[other], &value))
            value = INT64_MAX;
    state->counts.counters[counter] = value;
    if (value > state->counts.counter_highs[counter])
        state->counts.counter_highs[counter] = value;
}

static void describe(Slot *slot, const char *key, const char *value) {
    int fact = intern(slot->facts, sizeof(Fact), &slot->state.fact_count, CHANNEL_FACTS, key);
    if (fact < 0)
        return;
    copy_text(slot->facts[fact].value, value, sizeof slot->facts[fact].value);
    PUBLISH(slot->state.fact_changes, slot->state.fact_changes + 1);
}

static void send_event(Slot *slot, const char *kind, const char *text) {
    SlotState *state = &slot->state;
    SentEvent *event = &slot->events[state->event_count % CHANNEL_EVENTS];
    event->time_ns = agent_now_ns();
    event->step = state->step;
    event->epoch = state->epoch;
    copy_text(event->kind, kind, sizeof event->kind);
    copy_text(event->text, text, sizeof event->text);
    PUBLISH(state->event_count, state->event_count + 1);
}

static void name_source(Slot *slot, const char *file, const char *text) {
    SentSource *source = &slot->sources[slot->state.source_count % CHANNEL_SOURCES];
    copy_text(source->file, file, sizeof source->file);
    copy_text(source->text, text, sizeof source->text);
    PUBLISH(slot->state.source_count, slot->state.source_count + 1);
}

/* Returns the counter that a block was allocated for, or -1. */
static int serve(Slot *slot, int request, const char *name, const void *pointer, int64_t value) {
    if (request == MEMCURVE_REQUEST_STEP)
        end_step(slot, value > 1 && value <= MAX_STEPS_IN_MARK ? value : 1);
    else if (request == MEMCURVE_REQUEST_EPOCH)
        end_epoch(slot);
    else if (request == MEMCURVE_REQUEST_PHASE)
        begin_phase(slot, name ? name : "");
    else if (request == MEMCURVE_REQUEST_COUNTER && name)
        set_counter(&slot->state, name, PART_JOB, value);
    else if (request == CHANNEL_REQUEST_POOLS && name)
        set_counter(&slot->state, name, PART_POOLS, value);
    else if (request == MEMCURVE_REQUEST_DESCRIBE && name && pointer)
        describe(slot, name, pointer);
    else if (request == MEMCURVE_REQUEST_EVENT && name && pointer)
        send_event(slot, name, pointer);
    else if (request == CHANNEL_REQUEST_SOURCE && name && pointer)
        name_source(slot, name, pointer);
    else if (request == MEMCURVE_REQUEST_ALLOCATED && name && pointer && value > 0)
        return find_counter(&slot->state, name);
    return -1;
}

EXPORT void memcurve_agent_request(int request, const char *name, const void *pointer, int64_t value) {
    AgentMemory *memory = LOAD(agent->memory);
    if (!memory || thread_state.busy)
        return;
    if (request == MEMCURVE_REQUEST_RELEASED) {
        tracker_remove(memory, tracker_address(SITE_COUNTER, pointer));
        return;
    }
    int saved_errno = errno;
    thread_state.busy = true;
    agent_lock(&agent->marks_lock);
    int counter = serve(&memory->shared, request, name, pointer, value);
    agent_unlock(&agent->marks_lock);
    thread_state.busy = false;
    if (counter >= 0)
        tracker_add(SITE_COUNTER + counter, tracker_address(SITE_COUNTER, pointer), (size_t)value, (size_t)value,
                    CALLER);
    errno = saved_errno;
}

void marks_set_tensor_pool(int64_t bytes) {
    AgentMemory *memory = LOAD(agent->memory);
    if (!memory || thread_state.busy)
        return;
    thread_state.busy = true;
    agent_lock(&agent->marks_lock);
    set_counter(&memory->shared.state, CHANNEL_POOL_COUNTER, PART_CPU_TENSORS, bytes);
    agent_unlock(&agent->marks_lock);
    thread_state.busy = false;
}

int64_t marks_read(const SlotState *state, const char *metric) {
    bool counts_heap = LOAD(agent->counting) != NULL;
    if (strcmp(metric, "host.heap") == 0) {
        int64_t bytes = heap_live_bytes(); /* below 0 in a child that frees what it inherited */
        return !counts_heap ? -1 : bytes > 0 ? bytes : 0;
    }
    if (strcmp(metric, "host.mapped") == 0)
        return counts_heap ? LOAD(state->counts.mapped) : -1;
    if (strcmp(metric, "host.anon") == 0)
        return self_resident(agent_now_ns(), heap_live_bytes() + LOAD(state->counts.mapped), true).anon;
    if (strcmp(metric, "host.shared") == 0) /* with the agent's own pages */
        return self_resident(agent_now_ns(), heap_live_bytes() + LOAD(state->counts.mapped), true).shared;
    if (strcmp(metric, "threads") == 0)
        return self_resident(agent_now_ns(), heap_live_bytes() + LOAD(state->counts.mapped), false).threads;
    if (strcmp(metric, "fds") == 0)
        return self_descriptors();
    for (uint32_t counter = 0; counter < state->counter_count && counter < CHANNEL_COUNTERS; counter++)
        if (strncmp(state->counter_names[counter], metric, CHANNEL_NAME_BYTES - 1) == 0)
            return LOAD(state->counts.counters[counter]);
    return -1;
}

int64_t memcurve_agent_read(const char *metric) {
    AgentMemory *memory = LOAD(agent->memory);
    if (!memory || !metric || thread_state.busy)
        return -1;
    int saved_errno = errno;
    thread_state.busy = true;
    agent_lock(&agent->marks_lock);
    int64_t value = marks_read(&memory->shared.state, metric);
    agent_unlock(&agent->marks_lock);
    thread_state.busy = false;
    errno = saved_errno;
    return value;
}
