/* Notices that a Python process keeps growing. That only decides when the search for holders is worth its cost, and
 * until then none of it is loaded or run. */
#include <string.h>

#include "helper.h"
#include "marks.h"

enum {
    /* What counts as a rise. Readings at the same point of each step are far quieter than those at any moment. */
    RISE_AT_STEPS_BYTES = 48 << 10,
    RISE_BETWEEN_STEPS_BYTES = 192 << 10,
    RISES_TO_BEGIN = 2,
    /* Polls at steps are this far apart, but a young job gets more of them, so that a short one is searched too. */
    STEP_POLL_NS = 40000000,
    QUIET_STEP_POLL_NS = 1000000000,
    QUIET_AFTER_POLLS = 10,
    STEP_POLLS_IN_YOUTH = 24,
    /* Between steps they are a tick apart at first, and later so small a part of the time since the last step. */
    POLLS_IN_YOUTH = 60,
    LONGEST_GAP_TICKS = 1000 / CHANNEL_TICK_MS,
};

/* A least rise of 0 is the one for where the poll is made. A forked process gains resident memory by merely reading
 * what it has inherited. */
static const struct {
    const char *name;
    int64_t least_rise;
    bool is_inherited;
} METRICS[RISES_OWN_METRICS] = {
    {"host.heap", 0, false},
    {"host.mapped", 256 << 10, false},
    {"host.anon", 8 << 20, true},
    {"host.shared", 4 << 20, true},
    {"fds", 2, false},
};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static bool is_pool(const char *counter) {
    const char *dot = strchr(counter, '.');
    return dot && (strcmp(dot, ".allocated") == 0 || strcmp(dot, ".pool") == 0 || strcmp(dot, ".pinned") == 0);
}

/* Needs `marks_lock`. */
static uint32_t poll_gauges(Gauge gauges[RISES_GAUGES], int64_t least_rise) {
    const SlotState *state = &agent->memory->shared.state;
    uint32_t reasons = 0;
    agent->rises.quiet_polls++;
    for (uint32_t i = 0; i < RISES_OWN_METRICS + state->counter_count && i < RISES_GAUGES; i++) {
        bool is_own = i < RISES_OWN_METRICS;
        const char *name = is_own ? METRICS[i].name : state->counter_names[i - RISES_OWN_METRICS];
        if (is_own ? METRICS[i].is_inherited && agent->is_forked : !is_pool(name))
            continue;
        int64_t level = marks_read(state, name);
        if (level < 0)
            continue;
        level -= strcmp(name, "host.mapped") == 0 ? LOAD(agent->aside_bytes) : 0;
        if (gauge_has_risen(&gauges[i], level, is_own && METRICS[i].least_rise ? METRICS[i].least_rise : least_rise)) {
            agent->rises.quiet_polls = 0;
            reasons |= gauges[i].rises >= RISES_TO_BEGIN ? ASKED_AFTER_RISE : 0;
        }
    }
    return reasons;
}

/* It never waits, since it may be inside malloc. */
static bool lock(void) {
    thread_state.busy = true;
    if (agent_try_lock(&agent->marks_lock))
        return true;
    thread_state.busy = false;
    return false;
}

static void unlock(void) {
    agent_unlock(&agent->marks_lock);
    thread_state.busy = false;
}

void rises_start(void) {
    agent->rises.polled_ns = agent_now_ns();
    agent->rises.unmarked_from = LOAD(agent_channel->tick);
}

static void begin_unmarked_work(Rises *rises, uint32_t tick) {
    if (rises->polls_between_steps)
        memset(rises->between_steps, 0, sizeof rises->between_steps);
    rises->polls_between_steps = 0;
    rises->unmarked_from = tick;
}

uint32_t rises_at_step(void) {
    Rises *rises = &agent->rises;
    int64_t step = LOAD(agent->memory->shared.state.step);
    if (step < LOAD(rises->next_step) || !lock())
        return 0;
    int64_t now_ns = agent_now_ns(), stride = LOAD(rises->stride);
    int64_t step_ns = (now_ns - rises->polled_ns) / (step > rises->polled_step ? step - rises->polled_step : 1) + 1;
    int64_t gap_ns =
        rises->quiet_polls >= QUIET_AFTER_POLLS ? QUIET_STEP_POLL_NS : STEP_POLL_NS * (stride ? stride : 1);
    STORE(rises->next_step, step + least(gap_ns / step_ns, step / STEP_POLLS_IN_YOUTH));
    rises->polled_step = step;
    rises->polled_ns = now_ns;
    begin_unmarked_work(rises, LOAD(agent_channel->tick));
    uint32_t reasons = poll_gauges(rises->at_steps, RISE_AT_STEPS_BYTES);
    unlock();
    return reasons || stride ? reasons | ASKED_AT_STEP : 0;
}

/* Imports grow, but have no holder. */
static bool is_importing(void) {
    const SlotState *state = &agent->memory->shared.state;
    return strcmp(state->phase_names[(uint32_t)LOAD(state->phase) % CHANNEL_PHASES], CHANNEL_SEEN_PHASE "import") == 0;
}

uint32_t rises_between_steps(uint32_t tick) {
    Rises *rises = &agent->rises;
    if ((int32_t)(tick - LOAD(rises->next_tick)) < 0 || !lock())
        return 0;
    if (is_importing())
        begin_unmarked_work(rises, tick);
    STORE(rises->next_tick, tick + (uint32_t)least((tick - rises->unmarked_from) / POLLS_IN_YOUTH, LONGEST_GAP_TICKS));
    uint32_t reasons = is_importing() ? 0 : poll_gauges(rises->between_steps, RISE_BETWEEN_STEPS_BYTES);
    /* A step that is only late must not have the search look in its middle. */
    bool is_wanted = ++rises->polls_between_steps > GAUGE_WARM_UP_POLLS && LOAD(rises->stride);
    unlock();
    return reasons || is_wanted ? reasons | ASKED_BETWEEN_STEPS : 0;
}

uint32_t rises_at_turn(void) {
    return LOAD(agent->rises.stride) ? ASKED_AT_TURN : 0;
}
