#include <criterion/criterion.h>

#include "record/totals.h"

enum { BORN_NS = 1000 };

static Process counted(int64_t descriptors, bool gone) {
    return (Process){.is_in_totals = true, .known_descriptors = descriptors, .known_threads = 1, .gone = gone};
}

/* The counts at a mark of `job`, whose `worker` was in the last totals and whose helper was born since. */
static Totals at_mark(int64_t time_ns, Process job, Process worker) {
    Peer peer = {.state.begun_ns = BORN_NS};
    Process helper = {.peer = &peer, .descriptors = 3, .resident.threads = 1};
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    g_ptr_array_add(members, &job);
    g_ptr_array_add(members, &worker);
    g_ptr_array_add(members, &helper);
    Totals totals = {0};
    totals_follow_mark(&totals, members, &job, &(Mark){.time_ns = time_ns, .descriptors = -1});
    return totals;
}

Test(totals, a_helper_counts_from_its_birth) {
    cr_expect_eq(at_mark(BORN_NS - 1, counted(50, false), counted(10, false)).descriptors, 60);
    cr_expect_eq(at_mark(BORN_NS, counted(50, false), counted(10, false)).descriptors, 63);
}

Test(totals, a_worker_that_has_gone_counts_until_another_takes_its_place) {
    cr_expect_eq(at_mark(BORN_NS - 1, counted(50, false), counted(10, true)).descriptors, 60);
    cr_expect_eq(at_mark(BORN_NS, counted(50, false), counted(10, true)).descriptors, 53);
}

Test(totals, a_job_counts_at_its_own_last_marks_though_a_helper_outlives_it) {
    Totals totals = at_mark(BORN_NS, counted(50, true), counted(10, false));
    cr_expect_eq(totals.processes, 3);
    cr_expect_eq(totals.descriptors, 63);
}
