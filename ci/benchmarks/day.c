/* Records a day of a job in some seconds, by giving the recorder's own code a clock that runs fast: day FOLDER STEPS
 *
 * The job is this process, with the agent's part played here. Every metric that can move does so at every look, and
 * at noon the heap has one brief peak of 7,777,777,777 bytes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/rank_log.h"

enum { DAY_S = 86400, LOOKS_PER_S = 10, UNTHINNED_STEPS = 2048 };

static void mark(Slot *slot, const Process *process, double now_s) {
    Mark *next = &slot->marks[slot->state.mark_count++ % CHANNEL_MARKS];
    *next = (Mark){(int64_t)(now_s * 1e9),
                   slot->state.step,
                   slot->state.step / 1000,
                   1,
                   3,
                   process->resident,
                   -1,
                   slot->state.counts,
                   0};
    next->seal = channel_mark_seal(next);
}

int main(int argc, char **argv) {
    Link *link = argc == 3 ? link_open(NULL) : NULL;
    if (!link)
        return 2;
    int64_t steps = strtol(argv[2], NULL, 10), next_recorded = 1;
    Slot *slot =
        mmap(NULL, CHANNEL_SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, link->descriptor, channel_slot_offset(0));
    slot->state = (SlotState){.claim = 1,
                              .first_seal = CHANNEL_SEAL,
                              .last_seal = CHANNEL_SEAL,
                              .phase = 1,
                              .counter_count = 3,
                              .counter_names = {"device0.allocated", "device0.reserved", "device0.live"},
                              .phase_names = {"", "train"},
                              .lane_count = 1};
    link->header->owners[0] = getpid();
    Process process = {.pid = getpid(), .age = 2, .descriptors = 40, .peer = link_accept(link, &(int){0})};
    g_autoptr(GPtrArray) notices = g_ptr_array_new();
    RankLog *log = rank_log_new(argv[1], 0);
    g_ptr_array_add(log->members, &process);
    for (int64_t look = 0; look < (int64_t)DAY_S * LOOKS_PER_S; look++) {
        int64_t jitter = look * 7919 % 1000 * 4096;
        double now_s = (double)look / LOOKS_PER_S;
        process.resident = (Resident){9000000000 + jitter, 900000000 + jitter, 90000000 + jitter, 20};
        slot->lanes[0].bytes = slot->state.counts.heap = slot->state.counts.mapped = 5000000000 + jitter;
        slot->state.counts.heap_high = look < DAY_S * LOOKS_PER_S / 2 ? 0 : 7777777777;
        for (int counter = 0; counter < 3; counter++)
            slot->state.counts.counters[counter] = 70000000000 + jitter;
        log->devices[0] = (DeviceUse){.used = 71000000000 + jitter, .unattributed = 900000000 + jitter};
        for (; slot->state.step < steps * look / DAY_S / LOOKS_PER_S;) {
            if (++slot->state.step < next_recorded)
                continue;
            next_recorded += next_recorded < UNTHINNED_STEPS
                                 ? 1
                                 : (2 * next_recorded / UNTHINNED_STEPS) | 1; /* as the agent thins */
            mark(slot, &process, now_s);
        }
        peer_refresh(process.peer);
        rank_log_update(log, 0, now_s, notices);
        if (look % 100 == 0 && rank_log_flush(log))
            return 1;
    }
    return rank_log_flush(log) || peak_log_finish(log->peaks);
}
