/* The one budget for following blocks, and each class's period under it.
 *
 * A class's demand is what following all of its recent blocks would have cost. The budget is shared out evenly, so that
 * a quiet class is followed in full and a busy one cannot starve it. The counts of live blocks are exact, so they tell
 * which classes grow: those are favoured, and while the process grows the budget is larger.
 *
 * A peak needs the opposite, a fair picture of everything. So no sample may stand for more than a small part of the
 * highest level, and for far less during a close look, which lasts from a new peak to the end of the next step. */
#include <string.h>
#include <sys/resource.h>

#include "stacks.h"

enum {
    /* One part in so many of the time. */
    STEADY_SHARE = 500,
    GROWING_SHARE = 80,
    FAVOUR = 32,
    RECENT_NS = 1000000000,
    LEAST_ALLOWANCE_NS = 2000,
    /* What a sample costs beyond what is timed: its freeing, and the job's cache. Longer than the second, the thread
       was not running. */
    UNTIMED_NS = 300,
    MAX_CHARGE_NS = 50000,

    /* The bytes that one sample stands for. */
    MOST_WEIGHT_PARTS = 24,
    MOST_WEIGHT_BYTES = 4 << 20,
    CLOSE_WEIGHT_PARTS = 2048,
    CLOSE_WEIGHT_BYTES = 32 << 10,
    MAX_PERIOD = 1 << 26,
    /* No close look begins while they have spent so much more than the budget. Without steps one lasts so many ticks.
     */
    MOST_OVERDRAFT_NS = 10000000,
    CLOSE_TICKS = 2,

    /* Reviews at steps are this part of the time since the first step apart, up to a tick. */
    REVIEWS_IN_YOUTH = 32,
    RISE_BYTES = 48 << 10,
    RISE_BLOCKS = 2,
    /* What has risen twice is taken to grow for so many times the shorter of its last two gaps, within these bounds. */
    GROWING_GAPS = 4,
    LEAST_GROWING_MS = 500,
    MOST_GROWING_MS = 60000,
};

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static int metric_of(int size_class) {
    return size_class < HEAP_CLASSES ? SITE_HEAP : (size_class - HEAP_CLASSES) / OTHER_CLASSES;
}

/* Mappings, descriptors and the like cost a system call each, and are few. */
bool budget_favours(int size_class) {
    int metric = metric_of(size_class);
    if (metric != SITE_HEAP && metric < SITE_COUNTER)
        return true;
    int trend = metric != SITE_HEAP         ? TREND_OF_COUNTERS + metric - SITE_COUNTER
                : size_class < HEAP_CLASSES ? size_class
                                            : TREND_OF_PROCESS;
    return LOAD(agent->memory->trends[trend].is_growing);
}

static int64_t most_weight(int metric) {
    const Counts *counts = &agent->memory->shared.state.counts;
    int64_t high = metric >= SITE_COUNTER ? LOAD(counts->counter_highs[metric - SITE_COUNTER])
                   : metric == SITE_HEAP  ? LOAD(counts->heap_high)
                                          : 0;
    /* A small heap has too many blocks to be followed as fairly as a small device can be. */
    int64_t least_bytes = metric >= SITE_COUNTER ? CLOSE_WEIGHT_BYTES : MOST_WEIGHT_BYTES;
    return LOAD(agent->budget.is_close) ? clamp(high / CLOSE_WEIGHT_PARTS, CLOSE_WEIGHT_BYTES, INT64_MAX)
                                        : clamp(high / MOST_WEIGHT_PARTS, least_bytes, INT64_MAX);
}

uint32_t budget_period(int size_class) {
    bool is_favoured = budget_favours(size_class);
    int64_t bytes = class_bytes(size_class),
            allowance_ns = LOAD(agent->budget.allowance_ns) * (is_favoured ? FAVOUR : 1);
    int64_t weight =
        bytes * clamp(1 + LOAD(agent->memory->demands_ns[size_class]) / (allowance_ns + LEAST_ALLOWANCE_NS), 1,
                      MAX_PERIOD / (bytes > MOST_WEIGHT_BYTES ? 1024 : 1));
    weight = clamp(weight, 0, most_weight(metric_of(size_class)));
    return (uint32_t)clamp(clamp(weight, tracker_least_weight(), INT64_MAX) / bytes, 1, MAX_PERIOD);
}

static int64_t share(void) {
    return LOAD(agent->memory->trends[TREND_OF_PROCESS].is_growing) ? GROWING_SHARE : STEADY_SHARE;
}

static int classes_in_use(const AgentMemory *memory) {
    return HEAP_CLASSES +
           (SITE_COUNTER + LOAD(memory->shared.state.counter_count) % (CHANNEL_COUNTERS + 1)) * OTHER_CLASSES;
}

/* What the classes that want less leave over goes to the others. A few rounds come close enough. */
static int64_t find_allowance(const AgentMemory *memory) {
    const int rounds = 4, classes = classes_in_use(memory);
    int64_t total_ns = RECENT_NS / share(), allowance_ns = 0;
    for (int round = 0; round < rounds; round++) {
        int64_t left_ns = total_ns, claims = 0;
        for (int size_class = 0; size_class < classes; size_class++) {
            int64_t demand_ns = LOAD(memory->demands_ns[size_class]),
                    claim = demand_ns && budget_favours(size_class) ? FAVOUR : 1;
            if (demand_ns > allowance_ns * claim)
                claims += claim;
            else
                left_ns -= demand_ns;
        }
        allowance_ns = clamp(left_ns / (claims ? claims : 1), allowance_ns, total_ns);
    }
    return allowance_ns;
}

/* A thread that waits for a core, and not for its work, is not given that time to spend. */
static double running_share(int64_t now_ns) {
    struct rusage used = {0};
    getrusage(RUSAGE_THREAD, &used);
    int64_t processor_us =
        (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    Usage before = thread_state.usage, now = {now_ns, processor_us * 1000, used.ru_nvcsw, used.ru_nivcsw};
    thread_state.usage = now;
    int64_t passed_ns = now.time_ns - before.time_ns;
    bool is_starved =
        before.time_ns && passed_ns > 0 && now.preemptions - before.preemptions > now.sleeps - before.sleeps;
    return is_starved ? (double)clamp(now.processor_ns - before.processor_ns, 0, passed_ns) / (double)passed_ns : 1;
}

static void share_out(AgentMemory *memory, int64_t now_ns) {
    Budget *budget = &agent->budget;
    int64_t passed_ns = (int64_t)((double)(now_ns - budget->shared_out_ns) * running_share(now_ns)),
            classes = classes_in_use(memory);
    double kept = (double)RECENT_NS / (double)(RECENT_NS + passed_ns);
    for (int size_class = 0; size_class < classes; size_class++)
        if (LOAD(memory->demands_ns[size_class]))
            STORE(memory->demands_ns[size_class], (int64_t)((double)LOAD(memory->demands_ns[size_class]) * kept));
    budget->overdraft_ns = clamp(budget->overdraft_ns - passed_ns / share(), 0, INT64_MAX);
    budget->spent_ns = 0;
    budget->shared_out_ns = now_ns;
    STORE(budget->allowance_ns, find_allowance(memory));
    ADD(budget->version, 1);
    readable_forget();
}

void budget_start(void) {
    agent->budget = (Budget){.shared_out_ns = agent_now_ns(), .allowance_ns = RECENT_NS / STEADY_SHARE / FAVOUR};
}

void budget_charge(int size_class, uint32_t count, int64_t began_ns) {
    Budget *budget = &agent->budget;
    AgentMemory *memory = agent->memory;
    int64_t now_ns = agent_now_ns(), cost_ns = clamp(now_ns - began_ns, 0, MAX_CHARGE_NS) + UNTIMED_NS;
    STORE(memory->demands_ns[size_class], LOAD(memory->demands_ns[size_class]) + cost_ns * count);
    budget->spent_ns += cost_ns;
    budget->overdraft_ns += LOAD(budget->is_close) ? cost_ns : 0;
    if (budget->spent_ns > RECENT_NS / STEADY_SHARE) /* a burst cannot wait for the next review */
        share_out(memory, now_ns);
}

static void poll_trend(Trend *trend, bool at_step, int64_t level, int64_t least_rise, int64_t now_ms) {
    Gauge *gauge = at_step ? &trend->at_steps : &trend->between_steps;
    if (gauge_has_risen(gauge, level, least_rise)) {
        int64_t gap_ms = trend->risen_ms ? now_ms - trend->risen_ms : 0;
        int64_t lasting_ms = clamp(GROWING_GAPS * clamp(gap_ms, 0, trend->gap_ms), LEAST_GROWING_MS, MOST_GROWING_MS);
        if (gauge->rises > 1 && now_ms + lasting_ms > trend->growing_until_ms)
            trend->growing_until_ms = now_ms + lasting_ms;
        trend->risen_ms = now_ms;
        trend->gap_ms = gap_ms;
    }
    STORE(trend->is_growing, now_ms < trend->growing_until_ms);
}

static void poll_trends(AgentMemory *memory, bool at_step, int64_t now_ms) {
    static int32_t live_blocks[HEAP_CLASSES]; /* guarded by `unwind_lock` */
    const SlotState *state = &memory->shared.state;
    memset(live_blocks, 0, sizeof live_blocks);
    for (uint32_t lane = 0; lane < LOAD(state->lane_count) && lane < CHANNEL_LANES; lane++) {
        const Tally *tallies = lane ? memory->tallies[lane] : memory->shared_tallies;
        for (int size_class = 0; size_class < HEAP_CLASSES; size_class++)
            live_blocks[size_class] =
                (int32_t)(live_blocks[size_class] + LOAD(tallies[size_class].taken) - LOAD(tallies[size_class].freed));
    }
    for (int size_class = 0; size_class < HEAP_CLASSES; size_class++)
        if (live_blocks[size_class] || LOAD(memory->trends[size_class].is_growing))
            poll_trend(&memory->trends[size_class], at_step, live_blocks[size_class], RISE_BLOCKS, now_ms);
    Trend *process = &memory->trends[TREND_OF_PROCESS];
    poll_trend(process, at_step, heap_live_bytes(), RISE_BYTES, now_ms);
    for (uint32_t counter = 0; counter < LOAD(state->counter_count) && counter < CHANNEL_COUNTERS; counter++) {
        Trend *trend = &memory->trends[TREND_OF_COUNTERS + counter];
        poll_trend(trend, at_step, clamp(LOAD(state->counts.counters[counter]), 0, INT64_MAX / 2), RISE_BYTES, now_ms);
        if (LOAD(trend->is_growing))
            STORE(process->is_growing, true);
    }
}

/* Start-up always grows, and is no guide to the steps. */
static void forget_start_up(AgentMemory *memory, int64_t now_ns) {
    for (int size_class = 0, classes = classes_in_use(memory); size_class < classes; size_class++)
        STORE(memory->demands_ns[size_class], 0);
    for (int i = 0; i < TREND_COUNT; i++) {
        if (memory->trends[i].risen_ms) {
            memory->trends[i].risen_ms = memory->trends[i].gap_ms = memory->trends[i].growing_until_ms = 0;
            STORE(memory->trends[i].is_growing, false);
        }
    }
    agent->budget.overdraft_ns = agent->budget.spent_ns = 0;
    agent->budget.first_step_ns = now_ns;
}

void budget_review(bool at_step, int64_t now_ns) {
    Budget *budget = &agent->budget;
    AgentMemory *memory = agent->memory;
    int64_t step = LOAD(memory->shared.state.step);
    bool ends_close_look =
        LOAD(budget->is_close) && (at_step ? step >= LOAD(budget->close_until_step)
                                           : LOAD(agent_channel->tick) >= LOAD(budget->close_until_tick));
    if ((at_step && now_ns < LOAD(budget->review_due_ns) && !ends_close_look) || !agent_try_lock(&agent->unwind_lock))
        return;
    if (ends_close_look)
        STORE(budget->is_close, false);
    if (at_step && !budget->first_step_ns)
        forget_start_up(memory, now_ns);
    int64_t gap_ns = clamp((now_ns - budget->first_step_ns) / REVIEWS_IN_YOUTH, 0, CHANNEL_TICK_MS * 1000000LL);
    if (at_step)
        STORE(budget->review_due_ns, now_ns + gap_ns);
    poll_trends(memory, at_step, now_ns / 1000000);
    share_out(memory, now_ns);
    agent_unlock(&agent->unwind_lock);
}

void budget_look_closely(void) {
    Budget *budget = &agent->budget;
    if (budget->overdraft_ns > MOST_OVERDRAFT_NS || stacks_was_importing())
        return;
    int64_t step = LOAD(agent->memory->shared.state.step);
    STORE(budget->close_until_step, step + 2);
    STORE(budget->close_until_tick, LOAD(agent_channel->tick) + CLOSE_TICKS);
    if (LOAD(budget->is_close))
        return;
    STORE(budget->close_from_step, step + 1);
    STORE(budget->is_close, true);
    ADD(budget->version, 1);
}

bool budget_has_looked_closely(void) {
    return LOAD(agent->budget.is_close) &&
           LOAD(agent->memory->shared.state.step) >= LOAD(agent->budget.close_from_step);
}
