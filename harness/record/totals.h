/* Adds up a rank's processes. The main one can be read at any mark; the others' memory is carried from the last
 * totals. */
#ifndef MEMCURVE_TOTALS_H
#define MEMCURVE_TOTALS_H

#include "record/tree.h"

typedef struct {
    bool has_workers; /* has ever had other processes of any size */
    bool has_unseen_heap, has_lost_mappings;
    int64_t processes, descriptors, shared;    /* of all; -1 if unknown */
    int64_t most_descriptors;                  /* of any one; 0 while there has only ever been one */
    int64_t anon, file, threads, heap, mapped; /* what the others add to the main one's */
    int64_t heap_free;
    pid_t main_pid;
    int64_t main_shared; /* the kernel's figure for it, with the agent's own pages */
    int counter_count;
    struct {
        const char *metric;
        int64_t value;
    } counters[CHANNEL_COUNTERS]; /* the others' device, pinned and pooled bytes */

    int64_t stir, stir_at_reading;              /* moves with the other processes' pages */
    double proportional_s, proportional_cost_s; /* when the dear reading was last taken, and what it took */
} Totals;

/* The member that marks steps, or else the oldest large one. NULL if none can be read. */
Process *totals_main(GPtrArray *members, Process *marker);
/* `working_s` is the time since the job began its work, which paces the dear readings. */
void totals_take(Totals *totals, GPtrArray *members, const Process *main, double now_s, double working_s,
                 GPtrArray *notices);

/* Moves the counts of processes, threads and descriptors on to the time of a mark that `marker` made since the last
 * totals. */
void totals_follow_mark(Totals *totals, GPtrArray *members, Process *marker, const Mark *mark);

/* The shared memory that `marker` gained between the totals and a later mark, which a stalled watcher would else see as
 * a flat curve. It is 0 where the mark's figure may not be the job's: beside workers or an emulated device. */
int64_t totals_shared_gain(const Totals *totals, const Process *marker, const Mark *mark);

static inline bool process_counts_heap(const Process *process) {
    return process->peer && process->peer->state.aside == ASIDE_NONE;
}

#endif
