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
    /* Copying the sites takes the longer, the more there are. */
    SNAPSHOT_INTERVAL_NS = 2000000,
    SNAPSHOT_INTERVAL_NS_PER_SITE = 4000,
    /* A step is overdue after so many times the length of the last, and so many ticks more. */
    OVERDUE_STEPS = 4,
    OVERDUE_TICKS = 2,
    FIRST_STEP_TICKS = 250 / CHANNEL_TICK_MS,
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
    for (int i = 0; i < mark->counter_count && i < CHANNEL_COUNTERS; i++) {
        mark->counts.counters[i] = LOAD(state->counts.counters[i]);
        mark->counts.counter_highs[i] = LOAD(state->counts.counter_highs[i]);
    }
    peaks_note_all(agent->memory);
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

bool marks_are_coming(uint32_t tick) {
    return LOAD(agent->has_stepped) && (int32_t)(LOAD(agent->steps_due_tick) - tick) >= 0;
}

static void expect_next_step(void) {
    uint32_t tick = LOAD(agent_channel->tick);
    uint32_t step_ticks = LOAD(agent->has_stepped) ? tick - agent->step_tick : FIRST_STEP_TICKS;
    agent->step_tick = tick;
    STORE(agent->steps_due_tick, tick + OVERDUE_STEPS * step_ticks + OVERDUE_TICKS);
    STORE(agent->has_stepped, true);
}

void marks_note_tick(uint32_t tick) {
    STORE(agent->seen_tick, tick);
    if (thread_state.busy || marks_are_coming(tick))
        return;
    thread_state.busy = true;
    int64_t now_ns = agent_now_ns();
    budget_review(false, now_ns);
    slow_readings_at_mark(now_ns);
    thread_state.busy = false;
}

static void end_step(Slot *slot, int64_t count) {
    int64_t step = ADD(slot->state.step, count);
    agent->phase_marks_in_step = 0;
    expect_next_step();
    /* Where phases change within a step, the one that is due needs a known start, or its first phase is lost. */
    if (agent->skipped_phase && step + 1 == agent->next_recorded_step)
        record(slot, true);
    if (!is_due(step, &agent->next_recorded_step))
        return;
    const Mark *mark = record(slot, true);
    budget_review(true, mark->time_ns);
    sampler_follow_budget();
    int64_t interval_ns = SNAPSHOT_INTERVAL_NS + (int64_t)LOAD(slot->state.site_count) * SNAPSHOT_INTERVAL_NS_PER_SITE;
    if (mark->time_ns - agent->snapshot_time_ns >= interval_ns)
        snapshot_sites(slot, mark->time_ns);
}

static void end_epoch(Slot *slot) {
    if (is_due(ADD(slot->state.epoch, 1), &agent->next_recorded_epoch))
        record(slot, false);
}

static void copy_text(char *to, const char *from, size_t room) {
    size_t length = strnlen(from, room - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

int marks_intern(void *table, size_t stride, uint32_t *count, uint32_t capacity, const char *name) {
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
    int phase = marks_intern(state->phase_names, CHANNEL_NAME_BYTES, &state->phase_count, CHANNEL_PHASES, name);
    phase = phase < 0 ? 0 : phase;
    if (phase == state->phase)
        return;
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

static void describe(Slot *slot, const char *key, const char *value) {
    int fact = marks_intern(slot->facts, sizeof(Fact), &slot->state.fact_count, CHANNEL_FACTS, key);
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

static void serve_under_lock(Slot *slot, int request, const char *name, const void *pointer, int64_t value) {
    thread_state.busy = true;
    agent_lock(&agent->marks_lock);
    if (request == MEMCURVE_REQUEST_STEP)
        end_step(slot, value > 1 && value <= MAX_STEPS_IN_MARK ? value : 1);
    else if (request == MEMCURVE_REQUEST_EPOCH)
        end_epoch(slot);
    else if (request == MEMCURVE_REQUEST_PHASE)
        begin_phase(slot, name ? name : "");
    else if (request == MEMCURVE_REQUEST_DESCRIBE && name && pointer)
        describe(slot, name, pointer);
    else if (request == MEMCURVE_REQUEST_EVENT && name && pointer)
        send_event(slot, name, pointer);
    else if (request == CHANNEL_REQUEST_SOURCE && name && pointer)
        name_source(slot, name, pointer);
    agent_unlock(&agent->marks_lock);
    thread_state.busy = false;
}

static uint8_t role_named(const char *name) {
    for (uint8_t role = 1; name && role < CHANNEL_ROLE_COUNT; role++)
        if (strcmp(name, CHANNEL_ROLES[role]) == 0)
            return role;
    return 0;
}

/* What the job has named itself stays. */
static void note_seen_role(AgentMemory *memory, const void *block, uint8_t role) {
    uint32_t site = tracker_site_of(memory, tracker_address(SITE_COUNTER, block));
    site = site ? site : tracker_site_of(memory, (uintptr_t)block);
    if (!site || LOAD(memory->shared.sites[site].role))
        return;
    STORE(memory->shared.sites[site].role, role);
    ADD(memory->shared.state.role_changes, 1);
}

EXPORT void memcurve_agent_request(int request, const char *name, const void *pointer, int64_t value) {
    AgentMemory *memory = LOAD(agent->memory);
    if (!memory || thread_state.busy)
        return;
    int saved_errno = errno;
    if (request == MEMCURVE_REQUEST_RELEASED)
        tracker_remove(memory, tracker_address(SITE_COUNTER, pointer));
    else if (request == MEMCURVE_REQUEST_ALLOCATED && name && pointer && value > 0)
        counters_add_block(memory, counters_open(memory, name), pointer, value);
    else if ((request == MEMCURVE_REQUEST_COUNTER || request == CHANNEL_REQUEST_POOLS) && name)
        counters_set(memory, counters_open(memory, name), request == CHANNEL_REQUEST_POOLS ? PART_POOLS : PART_JOB,
                     value);
    else if (request == MEMCURVE_REQUEST_ROLE)
        thread_state.role = role_named(name);
    else if (request == CHANNEL_REQUEST_SEEN_ROLE && pointer)
        note_seen_role(memory, pointer, role_named(name));
    else
        serve_under_lock(&memory->shared, request, name, pointer, value);
    errno = saved_errno;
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
    int counter = counters_find(state, metric);
    return counter < 0 ? -1 : LOAD(state->counts.counters[counter]);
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
