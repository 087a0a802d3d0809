/* Keeps the highest level of each metric in each phase, and what the sites held at that moment.
 *
 * The owners are written as the level rises, before the job goes on, so they are there however briefly it lasts and
 * however the job ends. They are written anew only for a rise of a certain part, so that happens ever more seldom. */
#include "agent.h"

enum {
    RISE_PARTS = 512,
    LEAST_RISE_BYTES = 16 << 10,
    LEAST_OWNER_PARTS = 8192,
};

/* The place of the metric's peak in the present phase, or -1. */
static int find_peak(AgentMemory *memory, int metric) {
    uint8_t number = ACQUIRE(memory->peak_numbers[(uint32_t)LOAD(memory->shared.state.phase) % CHANNEL_PHASES][metric]);
    return number ? (number - 1) % CHANNEL_PEAKS : -1;
}

static int add_peak(AgentMemory *memory, int metric) {
    SlotState *state = &memory->shared.state;
    uint32_t count = LOAD(state->peak_count), phase = (uint32_t)LOAD(state->phase) % CHANNEL_PHASES;
    if (count >= CHANNEL_PEAKS)
        return -1;
    memory->shared.peak_heads[count] = (PeakHead){.metric = (uint16_t)metric, .phase = (uint16_t)phase};
    PUBLISH(memory->peak_numbers[phase][metric], (uint8_t)(count + 1));
    PUBLISH(state->peak_count, count + 1);
    return (int)count;
}

/* Returns what they hold together, or -1 if they are too many. */
static int64_t list_owners(const Slot *slot, int metric, int64_t least_bytes, PeakOwners *owners) {
    int64_t sum = 0;
    owners->count = 0;
    for (uint32_t site = 1, sites = LOAD(slot->state.site_count); site < sites && site < CHANNEL_SITES; site++) {
        int64_t bytes = LOAD(slot->site_bytes[site]);
        if (bytes < least_bytes || slot->sites[site].metric != metric)
            continue;
        if (owners->count == CHANNEL_PEAK_OWNERS)
            return -1;
        owners->items[owners->count++] = (PeakEntry){bytes, site};
        sum += bytes;
    }
    return sum;
}

static void write_owners(AgentMemory *memory, int index, int64_t level) {
    Slot *slot = &memory->shared;
    PeakHead *head = &slot->peak_heads[index];
    PeakProgress *progress = &agent->peaks[index];
    PeakOwners *owners = &slot->peak_owners[index][(head->version + 1) % 2];
    owners->time_ns = agent_now_ns();
    owners->step = LOAD(slot->state.step);
    owners->epoch = LOAD(slot->state.epoch);
    int64_t owned = -1;
    for (int64_t least_bytes = level / LEAST_OWNER_PARTS + 1; owned < 0 && least_bytes < INT64_MAX / 2;
         least_bytes *= 2)
        owned = list_owners(slot, head->metric, least_bytes, owners);
    PUBLISH(head->version, head->version + 1);
    ADD(agent->peak_writes, 1);
    STORE(progress->level, level);
    STORE(progress->unowned, level - owned);
    STORE(progress->is_close, budget_has_looked_closely());
}

static int64_t margin_of(int64_t level) {
    return level / RISE_PARTS + LEAST_RISE_BYTES;
}

/* A counter may be set before its block is announced. And a step repeats its peak, which a close look sees better. */
static bool needs_owners(const PeakProgress *progress, int64_t level, int64_t block_bytes) {
    int64_t written = LOAD(progress->level), margin = margin_of(written);
    bool is_late_block = level == written && block_bytes >= margin && block_bytes <= 2 * LOAD(progress->unowned);
    return level > written + (written ? margin : 0) || is_late_block ||
           (level >= written - margin && !LOAD(progress->is_close) && budget_has_looked_closely());
}

bool peaks_is_record(AgentMemory *memory, int metric, int64_t level) {
    int index = find_peak(memory, metric);
    return index < 0 || level > LOAD(memory->shared.peak_heads[index].bytes);
}

static __attribute__((noinline)) void renew(AgentMemory *memory, int metric, int64_t level) {
    bool was_busy = thread_state.busy;
    thread_state.busy = true;
    if (sampler_lock(level)) {
        int index = find_peak(memory, metric);
        if (index >= 0 || (index = add_peak(memory, metric)) >= 0) {
            bool is_higher = level > LOAD(memory->shared.peak_heads[index].bytes);
            if (is_higher)
                STORE(memory->shared.peak_heads[index].bytes, level);
            write_owners(memory, index, level);
            if (is_higher && !LOAD(agent->peaks[index].is_close))
                budget_look_closely();
        }
        agent_unlock(&agent->unwind_lock);
    }
    thread_state.busy = was_busy;
}

void peaks_note(AgentMemory *memory, int metric, int64_t level, int64_t block_bytes) {
    int index = find_peak(memory, metric);
    if (level <= 0 || (index < 0 && LOAD(memory->shared.state.peak_count) >= CHANNEL_PEAKS))
        return;
    if (index < 0 || needs_owners(&agent->peaks[index], level, block_bytes))
        renew(memory, metric, level);
    else if (level > LOAD(memory->shared.peak_heads[index].bytes))
        STORE(memory->shared.peak_heads[index].bytes, level);
}

void peaks_note_late(AgentMemory *memory, int metric, int64_t level) {
    if (peaks_is_record(memory, metric, level + margin_of(level)))
        renew(memory, metric, level);
}

void peaks_note_all(AgentMemory *memory) {
    const SlotState *state = &memory->shared.state;
    if (LOAD(agent->counting)) {
        peaks_note(memory, SITE_HEAP, heap_live_bytes(), 0);
        peaks_note(memory, SITE_MAPPED, LOAD(state->counts.mapped), 0);
    }
    for (uint32_t counter = 0; counter < LOAD(state->counter_count) && counter < CHANNEL_COUNTERS; counter++)
        if (LOAD(agent->counter_has_blocks[counter]))
            peaks_note(memory, SITE_COUNTER + (int)counter, LOAD(state->counts.counters[counter]), 0);
}
