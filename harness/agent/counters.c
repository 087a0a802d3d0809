/* The metrics that the job or its allocators report, and their blocks. A device's allocator comes here for each tensor,
 * so only a new name takes a lock. */
#include <string.h>

#include "marks.h"

/* A block with this part of a small counter counts as large too. */
enum { LARGE_BLOCK_PARTS = 1024 };

int counters_find(const SlotState *state, const char *name) {
    for (uint32_t counter = 0, count = ACQUIRE(state->counter_count); counter < count && counter < CHANNEL_COUNTERS;
         counter++)
        if (strncmp(state->counter_names[counter], name, CHANNEL_NAME_BYTES - 1) == 0)
            return (int)counter;
    return -1;
}

int counters_open(AgentMemory *memory, const char *name) {
    SlotState *state = &memory->shared.state;
    int counter = counters_find(state, name);
    if (counter >= 0)
        return counter;
    thread_state.busy = true;
    agent_lock(&agent->marks_lock);
    if (state->counter_count < CHANNEL_COUNTERS) /* a new one may get call sites before it gets a value */
        STORE(state->counts.counters[state->counter_count], CHANNEL_ABSENT);
    counter = marks_intern(state->counter_names, CHANNEL_NAME_BYTES, &state->counter_count, CHANNEL_COUNTERS, name);
    agent_unlock(&agent->marks_lock);
    thread_state.busy = false;
    return counter;
}

/* A negative value, such as CHANNEL_ABSENT, is no amount and stands alone. */
void counters_set(AgentMemory *memory, int counter, CounterPart part, int64_t value) {
    if (counter < 0)
        return;
    Counts *counts = &memory->shared.state.counts;
    int64_t *parts = agent->counter_parts[counter];
    STORE(parts[part], value > 0 ? value : 0);
    for (CounterPart other = 0; other < PART_COUNT && value >= 0; other++)
        if (other != part && __builtin_add_overflow(value, LOAD(parts[other]), &value))
            value = INT64_MAX;
    bool has_risen = value > LOAD(counts->counters[counter]);
    STORE(counts->counters[counter], value);
    if (value > LOAD(counts->counter_highs[counter]))
        STORE(counts->counter_highs[counter], value);
    if (has_risen && LOAD(agent->counter_has_blocks[counter]) && value < MAX_BLOCK_BYTES)
        peaks_note(memory, SITE_COUNTER + counter, value, 0);
}

void counters_add_block(AgentMemory *memory, int counter, const void *start, int64_t bytes) {
    if (counter < 0 || bytes >= MAX_BLOCK_BYTES)
        return;
    int metric = SITE_COUNTER + counter;
    int64_t level = LOAD(memory->shared.state.counts.counters[counter]);
    level = level < 0 || level >= MAX_BLOCK_BYTES ? 0 : level;
    if (!LOAD(agent->counter_has_blocks[counter]))
        STORE(agent->counter_has_blocks[counter], true);
    /* The counter may be set before this call or after it. */
    bool is_large = bytes >= RECORD_BLOCK_BYTES || bytes >= level / LARGE_BLOCK_PARTS;
    bool sets_record = is_large && peaks_is_record(memory, metric, level + bytes);
    if (sampler_offer(memory, &(Block){metric, tracker_address(SITE_COUNTER, start), (uint64_t)bytes, sets_record}))
        peaks_note(memory, metric, level, bytes);
}
