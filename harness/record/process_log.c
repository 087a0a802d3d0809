#include "record/process_log.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/phase.h"
#include "record/mappings.h"
#include "record/totals.h"
#include "store/processes.h"

enum {
    /* The interval is one such part of the stretch so far, and at least one of the second of the whole run. */
    READINGS_PER_STRETCH = 100,
    MOST_READINGS_PER_RUN = 1000,
    LONGEST_INTERVAL_S = 60,
    LONG_LIFE_PARTS = 16, /* a process is long-lived at one such part of the run */
    MAX_LIVING = 256,
    MAX_CURVES = 2048,
    MAX_GROUPS = 128,
    MAX_MAPPING_NAMES = 256,
    LISTED_RISE_BYTES = 1 << 20,
    LISTING_PARTS_OF_A_CORE = 400,
};
static const double SHORTEST_INTERVAL_S = 0.05, LEAST_LIFE_S = 0.5;
/* Steps have stopped after so many times the longest. */
static const double OVERDUE_STEPS = 2;

/* What a process that is not the rank's marker says of its own progress. */
typedef struct {
    guint32 claim;
    guint64 marks_read;
    Mark last, at_step;
    int64_t longest_step_ns;
    double kept[CHANNEL_PHASES]; /* of the heap, since its start-up */
} Progress;

/* One curve. */
typedef struct {
    int number; /* 0 for a group */
    const char *name;
    ProcessReading now, written;
    bool is_alive; /* as of this reading */
    Progress progress;
    Mappings *mappings;
    double listed_bytes, listed_s;
} Trail;

struct ProcessLog {
    Appender *file;
    GHashTable *own, *groups; /* Trail, by a process's id and by a name */
    GHashTable *mapping_names;
    int curves;
    bool has_rows;
    double next_s, next_listing_s;
};

static void trail_free(gpointer trail) {
    g_clear_pointer(&((Trail *)trail)->mappings, mappings_free);
    g_free(trail);
}

ProcessLog *process_log_new(const char *folder, int rank) {
    ProcessLog *log = g_new(ProcessLog, 1);
    *log = (ProcessLog){.file = processes_appender_new(folder, rank),
                        .own = g_hash_table_new_full(NULL, NULL, NULL, trail_free),
                        .groups = g_hash_table_new_full(NULL, NULL, NULL, trail_free),
                        .mapping_names = g_hash_table_new(g_str_hash, g_str_equal)};
    return log;
}

void process_log_free(ProcessLog *log) {
    appender_free(log->file);
    g_hash_table_unref(log->own);
    g_hash_table_unref(log->groups);
    g_hash_table_unref(log->mapping_names);
    g_free(log);
}

void process_log_withdraw(ProcessLog *log) {
    appender_withdraw(log->file);
    process_log_free(log);
}

static PhaseKind phase_of(const Process *process, int phase) {
    return phase_kind(process->peer ? peer_phase_name(process->peer, phase) : NULL);
}

/* The marks are read through a copy of the peer, so that they are all still there should it become the marker. */
static void follow_marks(Progress *progress, const Process *process) {
    const Peer *peer = process->peer;
    if (progress->claim != peer->state.claim)
        *progress = (Progress){.claim = peer->state.claim};
    if (progress->marks_read == peer->state.mark_count)
        return;
    Peer reader = *peer;
    reader.marks_read = progress->marks_read;
    for (Mark mark; peer_next_mark(&reader, &mark); progress->last = mark) {
        if (mark.step > 1 || (!mark.step && !(phase_of(process, mark.phase) & (PHASE_IMPORT | PHASE_SETUP))))
            progress->kept[(guint)mark.phase % CHANNEL_PHASES] +=
                progress->last.time_ns ? (double)mark.counts.heap - (double)progress->last.counts.heap : 0;
        if (mark.step == progress->last.step)
            continue;
        if (progress->at_step.step)
            progress->longest_step_ns = MAX(progress->longest_step_ns, mark.time_ns - progress->at_step.time_ns);
        progress->at_step = mark;
    }
    progress->marks_read = reader.marks_read;
}

static const char *keeping_phase(const Progress *progress, const Process *process) {
    const SlotState *state = &process->peer->state;
    double kept[CHANNEL_PHASES];
    memcpy(kept, progress->kept, sizeof kept);
    if (!state->step)
        kept[(guint)state->phase % CHANNEL_PHASES] += (double)state->counts.heap - (double)progress->last.counts.heap;
    int phase = phase_that_keeps(kept, CHANNEL_PHASES);
    return phase_of(process, phase) & (PHASE_IMPORT | PHASE_SETUP) ? NULL : peer_phase_name(process->peer, phase);
}

/* While its steps come, a process is read as it stood at the last of them: the same point of every step. */
static void add_values(Trail *trail, const Process *process) {
    const Mark *mark = &trail->progress.at_step;
    bool is_stepping = mark->step > 0 && (double)g_get_monotonic_time() * 1000 - (double)mark->time_ns <=
                                             fmax(OVERDUE_STEPS * (double)trail->progress.longest_step_ns, 1e9);
    const Resident *resident = is_stepping && mark->resident.anon >= 0 ? &mark->resident : &process->resident;
    const Counts *counts = !process_counts_heap(process) ? &(Counts){.heap = -1, .mapped = -1}
                           : is_stepping                 ? &mark->counts
                                                         : &process->peer->state.counts;
    const int64_t amounts[PROCESS_METRICS] = {counts->heap,   counts->mapped,       resident->anon,   resident->shared,
                                              resident->file, process->descriptors, resident->threads};
    for (int i = 0; i < PROCESS_METRICS; i++)
        if (amounts[i] >= 0)
            trail->now.values[i] = fmax(trail->now.values[i], 0) + (double)MIN(amounts[i], (int64_t)1 << 48);
    trail->is_alive = true;
}

static void blank(gpointer key, gpointer data, gpointer at) {
    Trail *trail = data;
    trail->is_alive = false;
    trail->now = (ProcessReading){.own_step = NAN};
    memcpy(trail->now.at, at, sizeof trail->now.at);
    for (int i = 0; i < PROCESS_METRICS; i++)
        trail->now.values[i] = NAN;
}

static Trail *add_trail(GHashTable *trails, gconstpointer key, int number, const double at[AXIS_COUNT]) {
    Trail *trail = g_new0(Trail, 1);
    trail->number = number;
    blank(NULL, trail, (gpointer)at);
    g_hash_table_insert(trails, (gpointer)key, trail);
    return trail;
}

/* NULL for a short-lived process of one name too many. */
static Trail *trail_for(ProcessLog *log, const Process *process, const double at[AXIS_COUNT]) {
    Trail *trail = g_hash_table_lookup(log->own, GINT_TO_POINTER(process->pid));
    double life_s = (double)(g_get_monotonic_time() - process->admitted_us) / G_USEC_PER_SEC;
    bool is_settled = life_s >= fmax(LEAST_LIFE_S, at[AXIS_TIME] / LONG_LIFE_PARTS) &&
                      !(process->peer && phase_of(process, process->peer->state.phase) == PHASE_IMPORT);
    if (!trail && is_settled && g_hash_table_size(log->own) < MAX_LIVING && log->curves < MAX_CURVES)
        trail = add_trail(log->own, GINT_TO_POINTER(process->pid), ++log->curves, at);
    trail = trail ? trail : g_hash_table_lookup(log->groups, process->name);
    if (!trail && g_hash_table_size(log->groups) < MAX_GROUPS)
        trail = add_trail(log->groups, process->name, 0, at);
    return trail;
}

static double resident_bytes(const Process *process) {
    return (double)process->resident.anon + (double)process->resident.shared + (double)process->resident.file;
}

/* Of the processes that have risen since their last listing, the one that has waited longest has its turn. */
static void list_mappings(ProcessLog *log, GPtrArray *members, double now_s) {
    const Process *chosen = NULL;
    Trail *turn = NULL;
    for (guint i = 0; i < members->len && now_s >= log->next_listing_s; i++) {
        const Process *process = members->pdata[i];
        Trail *trail = g_hash_table_lookup(log->own, GINT_TO_POINTER(process->pid));
        if (!trail || !trail->is_alive || process_counts_heap(process))
            continue;
        if (resident_bytes(process) >= trail->listed_bytes + LISTED_RISE_BYTES &&
            (!turn || trail->listed_s < turn->listed_s)) {
            chosen = process;
            turn = trail;
        }
    }
    if (!turn)
        return;
    double began_s = proc_own_processor_s();
    turn->mappings = turn->mappings ? turn->mappings : mappings_new();
    g_autofree char *name = mappings_update(turn->mappings, chosen->pid, &turn->now.mapping_role);
    turn->now.mapping = name ? text_intern_among(log->mapping_names, MAX_MAPPING_NAMES, name) : NULL;
    turn->listed_bytes = resident_bytes(chosen);
    turn->listed_s = now_s;
    /* A short watch needs some listings too, however dear they are. */
    double cost_s = proc_own_processor_s() - began_s;
    log->next_listing_s = now_s + CLAMP(now_s / LONG_LIFE_PARTS, 10 * cost_s, LISTING_PARTS_OF_A_CORE * cost_s);
}

static bool is_news(const ProcessReading *now, const ProcessReading *written) {
    for (int i = 0; i < PROCESS_METRICS; i++)
        if (now->values[i] != written->values[i] && !(isnan(now->values[i]) && isnan(written->values[i])))
            return true;
    return now->mapping || now->own_step > written->own_step;
}

/* Returns whether the curve has ended. */
static gboolean write_trail(gpointer key, gpointer data, gpointer context) {
    Trail *trail = data;
    ProcessLog *log = context;
    if (is_news(&trail->now, &trail->written)) {
        processes_append(log->file, trail->number, trail->name, &trail->now);
        trail->written = trail->now;
        log->has_rows = true;
    }
    return !trail->is_alive;
}

static void read_process(ProcessLog *log, const Process *process, bool is_marker, const double at[AXIS_COUNT]) {
    bool is_leaving = process->peer && phase_of(process, process->peer->state.phase) == PHASE_TEAR_DOWN;
    Trail *trail = process->is_in_totals && !process->gone && !is_leaving ? trail_for(log, process, at) : NULL;
    if (!trail)
        return;
    trail->name = process->name;
    if (is_marker)
        trail->progress = (Progress){0};
    else if (trail->number && process->peer && process->peer->state.mark_count) {
        follow_marks(&trail->progress, process);
        trail->now.own_step = (double)MAX(trail->progress.at_step.step, 0);
        trail->now.phase = keeping_phase(&trail->progress, process);
    }
    add_values(trail, process);
}

void process_log_update(ProcessLog *log, GPtrArray *members, const Process *marker, const double at[AXIS_COUNT],
                        double begun_s) {
    double now_s = at[AXIS_TIME];
    /* The rank's own curves say all that there is to say of a lone process with the agent in it. */
    bool is_lone = members->len == 1 && process_counts_heap(members->pdata[0]);
    if (now_s < log->next_s || (is_lone && !g_hash_table_size(log->own) && !g_hash_table_size(log->groups)))
        return;
    double interval_s = fmax((now_s - begun_s) / READINGS_PER_STRETCH, now_s / MOST_READINGS_PER_RUN);
    log->next_s = now_s + CLAMP(interval_s, SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S);
    g_hash_table_foreach(log->own, blank, (gpointer)at);
    g_hash_table_foreach(log->groups, blank, (gpointer)at);
    for (guint i = 0; i < members->len; i++)
        read_process(log, members->pdata[i], members->pdata[i] == marker, at);
    list_mappings(log, members, now_s);
    g_hash_table_foreach_remove(log->own, write_trail, log);
    g_hash_table_foreach_remove(log->groups, write_trail, log);
}

const GError *process_log_flush(ProcessLog *log) {
    if (log->has_rows)
        appender_flush(log->file);
    return log->file->error;
}
