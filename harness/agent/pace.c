/* Decides how closely the heap is followed. The count of held bytes is exact and costs little, so it can say when there
 * is nothing to look for. Then the tracker rests, and follows large blocks only. While the count grows, the
 * sum of the sites says whether the tracker has found the growth and may settle on it, or has to search more widely.
 *
 * The count is looked at at each step or, where no steps come, every few megabytes of allocation and every tick. Looks
 * are taken in spans. A leak lifts the lowest look of a span, its floor, however much comes and goes above it. */
#include <stdlib.h>

#include "agent.h"

enum {
    LEAST_RISE_BYTES = 6 << 10,
    /* A span is this share of the looks so far, within these bounds. */
    SPAN_SHARE = 8,
    MIN_SPAN_LOOKS = 16,
    MAX_SPAN_LOOKS = 256,
    QUIET_LOOKS = 32,
    /* The sites miss a rise if they have less than this share of it, and account for it if they have that share. */
    MISSED_PERCENT = 50,
    ACCOUNTED_PERCENT = 90,
    /* A floor that differs is believed after so many spans in a row. */
    SPANS_TO_BELIEVE = 3,
    /* If a rise ends a rest, the next quiet spell has to last so many times as long as that one to be believed. So a
       leak that comes every so many steps is soon followed. */
    DISTRUST = 4,
    /* A peak has risen if it has gained so large a part of its height above the floor. */
    PEAK_PARTS = 32,
    /* A step is overdue after so many times the length of the last, and so many ticks more. */
    OVERDUE_STEPS = 4,
    OVERDUE_TICKS = 2,
    FIRST_STEP_TICKS = 250 / CHANNEL_TICK_MS,
    /* Between steps a look falls at any point of the job's cycle and tells less. So the tracker rests there only if
       following would be dear, at so many looks to a tick. */
    WORK_PER_LOOK_BYTES = 2 << 20,
    DEAR_LOOKS_PER_TICK = 4,
};

static int64_t sited_bytes(void) {
    const Slot *slot = &agent->memory->shared;
    int64_t sum = 0;
    for (uint32_t site = 1, sites = ACQUIRE(slot->state.site_count); site < sites && site < CHANNEL_SITES; site++)
        sum += agent->memory->site_is_held[site] ? LOAD(slot->site_bytes[site]) : 0;
    return sum;
}

/* Old records are voided at the first span whose growth has no sites, and then at ever longer intervals. */
static void search(Pace *pace) {
    STORE(pace->is_searching, true);
    pace->search_spans++;
    if ((pace->search_spans & (pace->search_spans - 1)) == 0)
        STORE(pace->search_tick, LOAD(agent->tick));
}

static void start_afresh(Pace *pace) {
    STORE(pace->is_searching, false);
    STORE(pace->settled_spans, 0);
    pace->has_ended_search = false;
    pace->search_spans = 0;
}

/* A search that has found the sites is ended once, on trial. If they then fall behind again, they need it. */
static void weigh_sites(Pace *pace, int64_t rise, int64_t sited_rise) {
    bool is_accounted = sited_rise >= rise / 100 * ACCOUNTED_PERCENT;
    bool is_settled = is_accounted && !pace->is_searching;
    STORE(pace->settled_spans, is_settled ? pace->settled_spans + (pace->settled_spans < UINT8_MAX) : 0);
    if (sited_rise < rise / 100 * MISSED_PERCENT) {
        search(pace);
    } else if (is_accounted && pace->is_searching && !pace->has_ended_search) {
        STORE(pace->is_searching, false);
        pace->has_ended_search = true;
    }
}

static void believe_floor(Course *course, int64_t floor) {
    if (course->spans_off > 0) {
        if (course->has_rested)
            course->quiet_needed = DISTRUST * (course->off_from - course->quiet_from);
        course->quiet_from = course->looks;
        course->has_rested = false;
    }
    course->floor = floor;
    course->sited_at_floor = sited_bytes();
    course->spans_off = 0;
    course->has_floor = true;
}

/* Returns whether the span gives reason to stay awake.
 *
 * The gap among a span's lowest looks says how far its floor may be off by chance. It is 0 where the heap returns to
 * the same level again and again, and a steady leak lifts the floor by more than it widens the gap. Looks between steps
 * follow each other too closely for the gap to show it all, so there half of their range counts too. */
static bool weigh_floor(Course *course) {
    int64_t floor = course->lows[0], rise = course->has_floor ? floor - course->floor : 0;
    int64_t noise = course->lows[PACE_LOWS - 1] - floor;
    if (course == &agent->pace.by_time && noise < (course->high - floor) / 2)
        noise = (course->high - floor) / 2;
    int64_t chance = noise + course->last_noise;
    course->last_noise = noise;
    if (rise > LEAST_RISE_BYTES + chance)
        course->spans_off = course->spans_off > 0 ? course->spans_off + 1 : 1;
    else if (-rise > LEAST_RISE_BYTES + chance)
        course->spans_off = course->spans_off < 0 ? course->spans_off - 1 : -1;
    else
        course->spans_off = 0;
    if (course->spans_off == 1)
        course->off_from = course->span_from;
    bool is_rising = course->spans_off > 1 || rise > LEAST_RISE_BYTES + 2 * chance;
    if (is_rising)
        weigh_sites(&agent->pace, rise, sited_bytes() - course->sited_at_floor);
    else
        STORE(agent->pace.settled_spans, 0);
    if (!course->has_floor || abs(course->spans_off) == SPANS_TO_BELIEVE)
        believe_floor(course, floor);
    return is_rising;
}

static void stay_awake(Course *course, int64_t looks) {
    if (course->awake_until < course->looks + looks)
        course->awake_until = course->looks + looks;
}

/* What each epoch empties lifts no floor, but may fill further each time. A second new peak is the sign of that. */
static void weigh_peak(Course *course) {
    if (course->span_from <= MIN_SPAN_LOOKS) {
        course->peak = course->high;
    } else if (course->high > course->peak + LEAST_RISE_BYTES + (course->high - course->lows[0]) / PEAK_PARTS) {
        if (course->peak_looks)
            stay_awake(course, DISTRUST * (course->looks - course->peak_looks));
        course->peak = course->high;
        course->peak_looks = course->looks;
    }
}

static void end_span(Course *course, bool is_worth_resting) {
    if (course == &agent->pace.by_steps)
        weigh_peak(course);
    int64_t top = course->high + LEAST_RISE_BYTES + (course->high - course->lows[0]) / 4;
    course->ceiling = top > course->last_top ? top : course->last_top;
    course->last_top = top;
    bool is_quiet = !weigh_floor(course) && course->looks - course->quiet_from >= course->quiet_needed + QUIET_LOOKS;
    if (is_quiet)
        start_afresh(&agent->pace);
    course->may_rest = is_quiet && is_worth_resting;
    course->has_rested |= course->may_rest;
    course->span_from = course->looks;
}

static void add_to_span(Course *course, int64_t held_bytes) {
    int64_t seen = course->looks++ - course->span_from;
    course->high = seen && course->high > held_bytes ? course->high : held_bytes;
    for (int i = 0; i < PACE_LOWS; i++) {
        int64_t displaced = i < seen ? course->lows[i] : INT64_MAX;
        course->lows[i] = held_bytes < displaced ? held_bytes : displaced;
        held_bytes = held_bytes < displaced ? displaced : held_bytes;
    }
}

static void look(Course *course, int64_t held_bytes, uint32_t tick) {
    held_bytes -= LOAD(agent->pace.aside_bytes);
    if (course->looks == course->span_from)
        course->span_tick = tick;
    add_to_span(course, held_bytes);
    if (held_bytes > course->ceiling) /* a leak that begins now cannot wait for the floor to show it */
        stay_awake(course, MIN_SPAN_LOOKS);
    int64_t looks = course->looks - course->span_from;
    if (looks >= MAX_SPAN_LOOKS || (looks >= MIN_SPAN_LOOKS && looks >= course->looks / SPAN_SHARE))
        end_span(course, course == &agent->pace.by_steps || (tick - course->span_tick) * DEAR_LOOKS_PER_TICK <= looks);
    tracker_set_resting(course->may_rest && course->looks >= course->awake_until);
}

bool pace_has_steps(uint32_t channel_tick) {
    return LOAD(agent->pace.has_stepped) && (int32_t)(LOAD(agent->pace.steps_due_tick) - channel_tick) >= 0;
}

void tracker_note_step(int64_t step, int64_t held_bytes) {
    Pace *pace = &agent->pace;
    uint32_t tick = LOAD(agent_channel->tick);
    uint32_t step_ticks = LOAD(pace->has_stepped) ? tick - pace->step_tick : FIRST_STEP_TICKS;
    pace->step_tick = tick;
    STORE(pace->steps_due_tick, tick + OVERDUE_STEPS * step_ticks + OVERDUE_TICKS);
    if (!agent_try_lock(&pace->lock))
        return;
    if (!LOAD(pace->has_stepped))
        start_afresh(pace); /* start-up always grows */
    STORE(pace->has_stepped, true);
    pace->is_by_steps = true;
    look(&pace->by_steps, held_bytes, tick);
    agent_unlock(&pace->lock);
}

/* Steady steps say nothing of a validation or a checkpoint. */
void tracker_note_change(void) {
    STORE(agent->pace.changed_tick, LOAD(agent->tick));
    tracker_set_resting(false);
}

static void look_between_steps(Pace *pace, uint32_t tick) {
    if (!agent_try_lock(&pace->lock))
        return;
    Course *course = &pace->by_time;
    if (pace->is_by_steps) {
        *course = (Course){0};
        STORE(pace->settled_spans, 0);
    }
    pace->is_by_steps = false;
    /* A job that has slowed down would take long to end its span. */
    if ((tick - course->span_tick) * DEAR_LOOKS_PER_TICK > course->looks - course->span_from + MIN_SPAN_LOOKS)
        course->may_rest = false;
    look(course, heap_live_bytes() + LOAD(agent->memory->shared.state.counts.mapped), tick);
    agent_unlock(&pace->lock);
}

static __attribute__((noinline)) void attend(uint32_t tick, bool is_new_tick) {
    thread_state.work_bytes = 0;
    if (is_new_tick)
        STORE(agent->seen_tick, tick);
    if (thread_state.busy || pace_has_steps(tick))
        return;
    thread_state.busy = true;
    look_between_steps(&agent->pace, tick);
    if (is_new_tick)
        slow_readings_at_mark(agent_now_ns());
    thread_state.busy = false;
}

void pace_note_work(int64_t bytes) {
    uint32_t tick = LOAD(agent_channel->tick);
    bool is_new_tick = tick != LOAD(agent->seen_tick);
    thread_state.work_bytes += (uint32_t)bytes;
    if (is_new_tick || thread_state.work_bytes >= WORK_PER_LOOK_BYTES)
        attend(tick, is_new_tick);
}
