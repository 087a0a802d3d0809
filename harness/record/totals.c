#include "record/totals.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/metric.h"

/* Below this, the other processes are a shell or the like, and their shared pages are not worth sorting out. */
static const int64_t SMALL_BYTES = 8 << 20;
static const int64_t UNCOUNTED_BYTES = 256 << 10, STIR_PAGES = 32;

/* A new process may still be sharing all its parent's memory, between vfork and exec. */
static bool is_counted(const Process *process, const Process *main) {
    return process->resident.anon >= 0 && (process->age > 1 || process == main);
}

Process *totals_main(GPtrArray *members, Process *marker) {
    if (marker)
        return marker;
    int64_t largest = 0;
    for (guint i = 0; i < members->len; i++)
        largest = MAX(largest, ((Process *)members->pdata[i])->resident.anon);
    for (guint i = 0; i < members->len; i++)
        if (((Process *)members->pdata[i])->resident.anon >= largest / 2)
            return members->pdata[i];
    return NULL;
}

/* -1 if the process has no emulated device. */
static int64_t emulated_now(const Peer *peer) {
    for (guint32 i = 0; i < peer->state.counter_count; i++)
        if (strncmp(peer->state.counter_names[i], CHANNEL_EMULATED_COUNTER, CHANNEL_NAME_BYTES) == 0)
            return CLAMP(peer->state.counts.counters[i], 0, (int64_t)1 << 48);
    return -1;
}

/* The shared memory that is not the job's: the agent's own, and emulated devices. */
static int64_t foreign_shared_bytes(Process *process) {
    if (!process->peer)
        return 0;
    /* Counting the agent's pages is dear, so a little growth is put down to it until the next count. */
    int64_t since_count = process->resident.shared - process->agent_bytes_seen_at;
    if (since_count < 0 || since_count > UNCOUNTED_BYTES) {
        process->agent_bytes = peer_own_bytes(process->peer);
        process->agent_bytes_seen_at = process->resident.shared;
        since_count = 0;
    }
    /* The counter was read a moment after the kernel's figure, and may have fallen in between. */
    int64_t before = process->emulated_bytes;
    process->emulated_bytes = MAX(emulated_now(process->peer), 0);
    return process->agent_bytes + since_count + MAX(before, process->emulated_bytes);
}

/* Often enough for some dozens of readings in a short run, and in the long run at most 0.5% of a core.
 * Workers that take no page faults and give nothing back hardly need reading. */
static bool proportional_is_due(const Totals *totals, double now_s, double working_s) {
    double cost = totals->proportional_cost_s;
    bool has_stirred = llabs(totals->stir - totals->stir_at_reading) >= STIR_PAGES;
    return now_s - totals->proportional_s >= (has_stirred ? CLAMP(working_s / 32, 3 * cost, 200 * cost) : 400 * cost);
}

/* Less the main process's own anonymous memory, which moves too fast to be taken off a moment later. */
static Resident sum_proportional(GPtrArray *members, const Process *main, GPtrArray *notices) {
    Resident sum = {0};
    for (guint i = 0; i < members->len; i++) {
        const Process *process = members->pdata[i];
        if (!is_counted(process, main))
            continue;
        int64_t undivided = 0;
        Resident share = proc_proportional(process->pid, &undivided);
        if (share.anon < 0 && proc_resident(process->pid).anon >= 0) {
            text_note(notices, "smaps_rollup cannot be read for %s, so its shared pages count in full",
                      process->stat.name);
            share = process->resident;
            undivided = share.anon;
        }
        sum.anon += MAX(share.anon, 0) - (process == main ? MAX(undivided, 0) : 0);
        sum.file += MAX(share.file, 0);
        sum.shared += MAX(share.shared, 0);
    }
    return sum;
}

static void note_blind_spot(const Process *process, GPtrArray *notices) {
    static const char *const REASONS[ASIDE_COUNT] = {
        [ASIDE_SANITIZER] = "runs under a sanitizer",
        [ASIDE_OWN_MALLOC] = "has a malloc of its own",
        [ASIDE_OWN_NEW] = "has an allocator that replaces C++'s new (name it in LD_PRELOAD to have it counted)"};
    if (process->peer && process->peer->state.aside != ASIDE_NONE)
        text_note(notices, "%s %s: the agent stepped aside, and its heap is not counted", process->stat.name,
                  REASONS[process->peer->state.aside]);
}

static bool has_joined(const Process *process, int64_t time_ns) {
    return !process->is_in_totals && process->resident.anon >= 0 && process->peer &&
           process->peer->state.begun_ns <= time_ns;
}

/* An agent says when its process began, but none says when it ended. So those that have gone since the totals still
 * count, until others take their place. */
static void count_heads(Totals *totals, GPtrArray *members, const Process *main, int64_t time_ns) {
    bool any_joined = false;
    for (guint i = 0; i < members->len; i++)
        any_joined |= has_joined(members->pdata[i], time_ns);
    int64_t most = 0;
    totals->processes = totals->descriptors = totals->threads = 0;
    for (guint i = 0; i < members->len; i++) {
        const Process *process = members->pdata[i];
        if (process->is_in_totals ? process != main && process->gone && any_joined : !has_joined(process, time_ns))
            continue;
        int64_t descriptors = process->is_in_totals ? process->known_descriptors : process->descriptors;
        totals->processes++;
        if (process != main)
            totals->threads += process->is_in_totals ? process->known_threads : process->resident.threads;
        totals->descriptors = descriptors < 0 || totals->descriptors < 0 ? -1 : totals->descriptors + descriptors;
        most = MAX(most, descriptors);
    }
    totals->most_descriptors = totals->processes > 1 || totals->most_descriptors ? most : 0;
}

void totals_follow_mark(Totals *totals, GPtrArray *members, Process *marker, const Mark *mark) {
    if (mark->descriptors >= 0 && marker->known_descriptors >= 0)
        marker->known_descriptors = MIN(mark->descriptors, G_MAXINT32);
    if (marker->is_in_totals)
        count_heads(totals, members, marker, mark->time_ns);
}

int64_t totals_shared_gain(const Totals *totals, const Process *marker, const Mark *mark) {
    if (totals->has_workers || marker->pid != totals->main_pid || emulated_now(marker->peer) >= 0)
        return 0;
    int64_t gain = CLAMP(mark->resident.shared, 0, (int64_t)1 << 48) - totals->main_shared;
    return gain > UNCOUNTED_BYTES ? gain : 0;
}

/* Bytes add up over processes. What a job's own counter means is not known, so only the main process's counts. */
static void add_counters(Totals *totals, const Peer *peer) {
    for (size_t i = 0; i < peer->state.counter_count; i++) {
        const char *name = peer_counter_name(peer, i);
        Metric metric = metric_from_name(name ? name : "");
        int64_t value = peer->state.counts.counters[i];
        if (value == CHANNEL_ABSENT || !(metric.device >= 0 || metric.role == ROLE_PINNED || metric.role == ROLE_POOL))
            continue;
        int place = 0;
        while (place < totals->counter_count && totals->counters[place].metric != name)
            place++;
        if (place == CHANNEL_COUNTERS)
            continue;
        if (place == totals->counter_count)
            totals->counters[totals->counter_count++] = (__typeof__(*totals->counters)){name, 0};
        totals->counters[place].value += CLAMP(value, 0, (int64_t)1 << 48);
    }
}

void totals_take(Totals *totals, GPtrArray *members, const Process *main, double now_s, double working_s,
                 GPtrArray *notices) {
    Resident others = {0};
    int64_t foreign = 0, unseen_anon = 0;
    totals->heap = totals->heap_free = totals->mapped = totals->counter_count = 0;
    totals->has_lost_mappings = false;
    totals->main_pid = main->pid;
    totals->main_shared = main->resident.shared;
    totals->stir = main->resident.shared / 4096;
    for (guint i = 0; i < members->len; i++) {
        Process *process = members->pdata[i];
        process->is_in_totals = is_counted(process, main) || (process->peer && process->resident.anon >= 0);
        process->known_descriptors = process->descriptors;
        process->known_threads = process->resident.threads;
        if (!is_counted(process, main))
            continue;
        totals->has_lost_mappings |= process->peer && process->peer->state.lost & LOST_MAPPINGS;
        foreign += foreign_shared_bytes(process);
        note_blind_spot(process, notices);
        if (process == main)
            continue;
        totals->stir +=
            STIR_PAGES + 2 * (int64_t)process->stat.faults + (process->resident.anon + process->resident.shared) / 4096;
        others.anon += process->resident.anon;
        others.shared += process->resident.shared;
        if (process->peer)
            add_counters(totals, process->peer);
        if (process_counts_heap(process)) {
            totals->heap_free += CLAMP(process->peer->state.counts.heap_free, 0, (int64_t)1 << 48);
            totals->heap += CLAMP(process->peer->state.counts.heap, 0, (int64_t)1 << 48);
            totals->mapped += CLAMP(process->peer->state.counts.mapped, 0, (int64_t)1 << 48);
        } else {
            unseen_anon += process->resident.anon;
        }
    }
    count_heads(totals, members, main, INT64_MIN);
    totals->has_unseen_heap = unseen_anon > SMALL_BYTES;

    if (others.anon < SMALL_BYTES) {
        totals->anon = others.anon;
        totals->file = 0;
        totals->shared = MAX(main->resident.shared + others.shared - foreign, 0);
    } else if (!totals->has_workers || proportional_is_due(totals, now_s, working_s)) {
        double began_s = proc_own_processor_s();
        Resident sum = sum_proportional(members, main, notices), own = proc_resident(main->pid);
        totals->proportional_cost_s = proc_own_processor_s() - began_s;
        totals->proportional_s = now_s;
        totals->has_workers = true;
        totals->stir_at_reading = totals->stir;
        totals->anon = own.anon < 0 ? totals->anon : MAX(sum.anon, 0);
        totals->file = own.anon < 0 ? totals->file : MAX(sum.file - own.file, 0);
        totals->shared = MAX(sum.shared - foreign, 0);
    }
}
