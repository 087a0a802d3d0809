/* When the tracker rests, on made-up counts and a made-up clock. pace.c is linked alone, with its neighbours faked. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "agent/agent.h"

enum { BASE_BYTES = 100 << 20, STEPS = 2000 };

static Agent page;
static AgentMemory memory;
Agent *agent = &page;
ChannelHeader *agent_channel = &(ChannelHeader){0};
__thread ThreadState thread_state;

static bool is_resting;
static int64_t step;

void tracker_set_resting(bool rests) {
    is_resting = rests;
}

int64_t heap_live_bytes(void) {
    return BASE_BYTES;
}

void slow_readings_at_mark(int64_t now_ns) {}

static void set_up(void) {
    page.memory = &memory;
    memory.shared.state.site_count = 2;
    memory.site_is_held[1] = true;
    srandom(1);
}

TestSuite(pace, .init = set_up);

/* Takes steps that keep `bytes` once in `every`, under up to `noise_bytes` that come and go. Returns how many rested.
 */
static int take_steps(int count, int64_t bytes, int every, int64_t noise_bytes, bool has_site) {
    static int64_t kept;
    int rested = 0;
    for (int i = 0; i < count; i++) {
        int64_t gain = ++step % every ? 0 : bytes;
        kept += gain;
        memory.shared.site_bytes[1] += has_site ? gain : 0;
        page.tick++;
        tracker_note_step(step, BASE_BYTES + kept + random() % (noise_bytes + 1));
        rested += is_resting;
    }
    return rested;
}

Test(pace, a_steady_heap_rests) {
    cr_assert_geq(take_steps(STEPS, 0, 1, 0, false), STEPS - 32);
}

Test(pace, a_restless_heap_with_a_level_floor_rests) {
    cr_assert_geq(take_steps(STEPS, 0, 1, 4 << 20, false), STEPS * 9 / 10);
}

Test(pace, a_leak_never_rests) {
    cr_assert_eq(take_steps(STEPS, 1000, 1, 0, true), 0);
}

Test(pace, a_tiny_leak_is_soon_followed_for_good) {
    take_steps(300, 64, 1, 0, true);
    cr_assert_eq(take_steps(STEPS, 64, 1, 0, true), 0);
}

Test(pace, a_leak_under_noise_is_followed) {
    cr_assert_leq(take_steps(STEPS, 4000, 1, 200000, true), STEPS / 20);
}

Test(pace, a_rare_leak_is_followed_from_its_second_time) {
    take_steps(399, 50000, 200, 0, true);
    cr_assert_eq(take_steps(STEPS, 50000, 200, 0, true), 0);
}

/* Epochs of 40 steps, each of which empties what the last has filled. Returns how many steps rested. */
static int take_epochs(int count, int64_t bytes, int64_t more_bytes) {
    int rested = 0;
    for (int i = 0; i < 40 * count; i++) {
        int64_t epoch = step / 40, filled = step++ % 40;
        tracker_note_step(step, BASE_BYTES + filled * (bytes + epoch * more_bytes));
        rested += is_resting;
    }
    return rested;
}

Test(pace, peaks_that_climb_over_a_level_floor_never_rest) {
    take_epochs(4, 5000, 5000);
    cr_assert_eq(take_epochs(100, 5000, 5000), 0);
}

Test(pace, level_peaks_rest) {
    take_epochs(20, 5000, 0);
    cr_assert_eq(take_epochs(100, 5000, 0), 40 * 100);
}

Test(pace, what_our_own_code_maps_ends_no_rest) {
    take_steps(STEPS, 0, 1, 0, false);
    page.pace.aside_bytes = 1 << 20;
    cr_assert_eq(take_steps(1, 1 << 20, 1, 0, false) + take_steps(STEPS, 0, 1, 0, false), 1 + STEPS);
}

Test(pace, a_late_leak_ends_the_rest_at_its_first_step) {
    take_steps(STEPS, 0, 1, 0, false);
    cr_assert(is_resting);
    cr_assert_eq(take_steps(STEPS / 10, 10000, 1, 0, true), 0);
}

Test(pace, a_change_of_phase_ends_the_rest) {
    take_steps(STEPS, 0, 1, 0, false);
    tracker_note_change();
    cr_assert_not(is_resting);
}

Test(pace, the_rest_ends_when_steps_are_overdue_and_goes_on_when_they_come_again) {
    take_steps(STEPS, 0, 1, 0, false);
    agent_channel->tick++;
    pace_note_work(1);
    cr_assert(is_resting);
    agent_channel->tick += 2;
    pace_note_work(1);
    cr_assert_not(is_resting);
    cr_assert_eq(take_steps(1, 0, 1, 0, false), 1);
}

Test(pace, without_steps_only_a_job_that_allocates_much_rests) {
    for (int i = 0; i < STEPS; i++) {
        agent_channel->tick++;
        pace_note_work(1 << 20);
        cr_assert_not(is_resting);
    }
    for (int i = 0; i < STEPS; i++)
        pace_note_work(1 << 20);
    cr_assert(is_resting);
}

Test(pace, growth_with_sites_settles_and_growth_without_starts_a_search) {
    take_steps(100, 10000, 1, 0, true);
    cr_assert(page.pace.settled_spans && !page.pace.is_searching);
    take_steps(100, 10000, 1, 0, false);
    cr_assert(!page.pace.settled_spans && page.pace.is_searching);
}
