#include "record/rank_log.h"

#include <math.h>
#include <string.h>

#include "model/phase.h"
#include "record/naming.h"
#include "store/curves.h"

enum { MANY_STEPS = 1000, MAX_READINGS = 13 + 2 * CHANNEL_COUNTERS + 2 * GPU_MAX };

static const double CLOSEST_ROWS_S = 0.02, FARTHEST_ROWS_S = 0.6, ROWS_AMID_STEPS_S = 0.5;
/* Steps have stopped after so many times the longest, which is at least the second; or at the latest after the third.
 */
static const double OVERDUE_STEPS = 2, FIRST_STEP_S = 0.05, OVERDUE_S = 60;

/* All metrics at one moment. */
typedef struct {
    size_t count;
    struct {
        const char *metric;
        double value, high; /* `high` is the most that there has ever been, where the agent knows */
    } items[MAX_READINGS];
} Readings;

/* Takes over `path`. */
static RankLog *new_with_curves(char *path) {
    RankLog *log = g_new(RankLog, 1);
    *log = (RankLog){.rank = NO_RANK,
                     .curves = appender_new(path, CURVES_HEADER),
                     .milestones = milestones_new(),
                     .members = g_ptr_array_new(),
                     .objects = -1,
                     .last_rows_s = -INFINITY,
                     .written = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
    return log;
}

RankLog *rank_log_new(const char *folder, int rank) {
    RankLog *log = new_with_curves(g_strdup_printf("%s/curves/rank-%d.csv", folder, rank));
    log->rank = rank;
    log->sites = site_log_new(folder, rank);
    log->peaks = peak_log_new(log->sites);
    log->events = event_log_new(folder, rank);
    log->processes = process_log_new(folder, rank);
    return log;
}

RankLog *rank_log_new_for_daemons(const char *folder, int watcher) {
    return new_with_curves(g_strdup_printf("%s/curves/daemons-%d.csv", folder, watcher));
}

void rank_log_free(RankLog *log) {
    appender_free(log->curves);
    g_clear_pointer(&log->peaks, peak_log_free);
    g_clear_pointer(&log->sites, site_log_free);
    g_clear_pointer(&log->events, event_log_free);
    g_clear_pointer(&log->processes, process_log_free);
    milestones_free(log->milestones);
    g_ptr_array_unref(log->members);
    g_hash_table_unref(log->written);
    g_free(log);
}

void rank_log_become_launcher(RankLog *log, const char *folder, int watcher) {
    g_autofree char *written = NULL;
    if (log->curves->descriptor >= 0)
        g_file_get_contents(log->curves->path, &written, NULL, NULL);
    g_autofree char *all = g_strconcat(written ? written : "", log->curves->rows->str, NULL);
    Appender *moved = appender_new(g_strdup_printf("%s/curves/launcher-%d.csv", folder, watcher), CURVES_HEADER);
    for (char *rest = all, *line; (line = strsep(&rest, "\n"));)
        if (g_ascii_isdigit(*line) && strchr(line, ','))
            g_string_append_printf(moved->rows, "%s\n", strchr(line, ','));
    appender_flush(moved);
    appender_withdraw(log->curves);
    appender_free(log->curves);
    log->curves = moved;
    log->rank = NO_RANK;
    g_clear_pointer(&log->events, event_log_withdraw);
    g_clear_pointer(&log->peaks, peak_log_withdraw);
    g_clear_pointer(&log->processes, process_log_withdraw);
    const StackWriter *writer = log->sites->writer;
    if (writer) {
        appender_withdraw(writer->frames);
        appender_withdraw(writer->stacks);
        appender_withdraw(writer->bytes);
    }
    g_clear_pointer(&log->sites, site_log_free);
}

static void add(Readings *readings, Role role, bool known, double value, double high) {
    if (known)
        readings->items[readings->count++] =
            (__typeof__(*readings->items)){metric_name((Metric){role, -1}), value, high};
}

static void add_device(Readings *readings, int gpu, Role role, int64_t bytes) {
    readings->items[readings->count++] =
        (__typeof__(*readings->items)){metric_name((Metric){role, gpu}), (double)bytes, NAN};
}

static void add_others(Readings *readings, const char *metric, double value) {
    size_t i = 0;
    while (i < readings->count && readings->items[i].metric != metric)
        i++;
    if (i == readings->count)
        readings->items[readings->count++] = (__typeof__(*readings->items)){metric, 0, NAN};
    readings->items[i].value += value;
}

static void gather(const RankLog *log, const Totals *totals, const Process *main, Resident own, const Counts *counts,
                   int counters, Readings *readings) {
    double heap = MAX((double)counts->heap, 0), heap_high = (double)counts->heap_high, others = (double)totals->heap;
    /* A flat heap would excuse the growth of a process that the agent is not in. */
    bool heap_is_whole = process_counts_heap(main) && !totals->has_unseen_heap;
    readings->count = 0;
    add(readings, ROLE_RESIDENT, own.anon >= 0, (double)own.anon + (double)totals->anon, NAN);
    add(readings, ROLE_FILE, own.file >= 0, (double)own.file + (double)totals->file, NAN);
    add(readings, ROLE_SHARED, own.shared >= 0 && totals->processes, (double)totals->shared, NAN);
    add(readings, ROLE_OBJECT_STORE, log->objects >= 0, (double)log->objects, NAN);
    add(readings, ROLE_HEAP, heap_is_whole, heap + others, totals->has_workers ? heap_high : heap_high + others);
    add(readings, ROLE_MAPPED, heap_is_whole && !totals->has_lost_mappings,
        (double)counts->mapped + (double)totals->mapped, NAN);
    add(readings, ROLE_FREE, heap_is_whole && counts->heap_free != CHANNEL_ABSENT,
        MAX((double)counts->heap_free, 0) + (double)totals->heap_free, NAN);
    add(readings, ROLE_MAIN_HEAP, totals->has_workers && process_counts_heap(main), heap, NAN);
    add(readings, ROLE_WORKERS, totals->has_workers, (double)totals->anon, NAN);
    add(readings, ROLE_DESCRIPTORS, totals->descriptors >= 0 && totals->processes, (double)totals->descriptors, NAN);
    add(readings, ROLE_MOST_DESCRIPTORS, totals->most_descriptors > 0, (double)totals->most_descriptors, NAN);
    add(readings, ROLE_THREADS, own.threads >= 0, (double)own.threads + (double)totals->threads, NAN);
    add(readings, ROLE_PROCESSES, totals->processes > 0, (double)totals->processes, NAN);
    for (int gpu = 0; gpu < GPU_MAX; gpu++) {
        const DeviceUse *use = &log->devices[gpu];
        if (use->used > 0)
            add_device(readings, gpu, ROLE_USED, use->used);
        if (use->used > 0 && use->unattributed >= 0)
            add_device(readings, gpu, ROLE_UNATTRIBUTED, use->unattributed);
    }
    for (int i = 0; i < counters; i++) {
        const char *name = peer_counter_name(main->peer, (size_t)i);
        Metric metric = metric_from_name(name ? name : "");
        bool is_ours =
            metric.role != ROLE_COUNTER && metric.role != ROLE_PINNED && metric.role != ROLE_POOL && metric.device < 0;
        if (name && !is_ours && counts->counters[i] != CHANNEL_ABSENT && strcmp(name, CHANNEL_EMULATED_COUNTER) != 0)
            readings->items[readings->count++] =
                (__typeof__(*readings->items)){name, (double)counts->counters[i], (double)counts->counter_highs[i]};
    }
    for (int i = 0; i < totals->counter_count; i++)
        add_others(readings, totals->counters[i].metric, (double)totals->counters[i].value);
}

typedef struct {
    double peak, last;
} Written;

static Written *written_of(RankLog *log, const char *metric) {
    Written *written = g_hash_table_lookup(log->written, metric);
    if (!written)
        g_hash_table_insert(log->written, (char *)metric, written = g_memdup2(&(Written){0, NAN}, sizeof *written));
    return written;
}

/* A row has only its phase's name, so an event says when that name passes from memcurve to the job or back. */
static void note_namer(RankLog *log, double time_s, const char *phase) {
    PhaseKind kind = phase ? phase_kind(g_intern_string(phase)) & PHASES_SEEN : 0;
    bool is_jobs = kind && phase_kind(phase) != kind;
    if (!kind || !log->events || is_jobs == ((log->jobs_phases & kind) != 0))
        return;
    log->jobs_phases ^= kind;
    event_log_add(log->events, (double[]){fmax(log->step, 0), fmax(log->epoch, 0), time_s},
                  is_jobs ? EVENT_NAMED_PHASE : EVENT_SEEN_PHASE, phase);
}

static GString *row_start(RankLog *log, double time_s, const char *phase) {
    note_namer(log, time_s, phase);
    GString *start = g_string_new(NULL);
    csv_add_number(start, log->rank == NO_RANK ? NAN : (double)log->rank);
    csv_add_number(start, round(time_s * 1e4) / 1e4);
    csv_add_number(start, log->step);
    csv_add_number(start, log->epoch);
    csv_add_text(start, phase);
    return start;
}

static void write_row(RankLog *log, const GString *start, const char *metric, double value) {
    GString *rows = g_string_append(log->curves->rows, start->str);
    csv_add_text(rows, metric);
    csv_add_number(rows, value);
    csv_end_row(rows);
    Written *written = written_of(log, metric);
    *written = (Written){MAX(written->peak, value), value};
}

/* Peaks that came and went. `fresh` adds those of this very moment, when it gets no rows of its own. */
static void write_peaks(RankLog *log, const Readings *readings, double time_s, const char *phase, bool fresh) {
    g_autoptr(GString) start = NULL;
    for (size_t i = 0; i < readings->count; i++) {
        double value = readings->items[i].value, high = readings->items[i].high,
               written = written_of(log, readings->items[i].metric)->peak;
        double peak = high > value || (fresh && high >= value) ? high : fresh ? value : NAN;
        if (!(peak > written * (fresh ? 1.005 : 1)))
            continue;
        start = start ? start : row_start(log, time_s, phase);
        write_row(log, start, readings->items[i].metric, peak);
    }
}

/* No step has come for far longer than ever before, so what the job does now is a stretch of its own. */
static bool steps_have_stopped(const RankLog *log, double now_s) {
    return log->step > 0 && now_s - log->last_step_s > MIN(OVERDUE_STEPS * log->longest_step_s, OVERDUE_S);
}

/* A stretch without steps is looked at closely while it is young, so that a short one can be judged too. */
static double row_interval_s(const RankLog *log, double now_s) {
    if (!(log->step > 0))
        return CLAMP(now_s / 1000, CLOSEST_ROWS_S, FARTHEST_ROWS_S);
    return steps_have_stopped(log, now_s) ? CLAMP((now_s - log->last_step_s) / 100, CLOSEST_ROWS_S, FARTHEST_ROWS_S)
                                          : ROWS_AMID_STEPS_S;
}

static void write_all(RankLog *log, const Readings *readings, double time_s, const char *phase, bool at_mark) {
    g_autoptr(GString) start = row_start(log, time_s, phase);
    for (size_t i = 0; i < readings->count; i++) {
        /* A run of many steps is judged by its marks, and between those only news is worth a row. */
        if (at_mark || !(log->step >= MANY_STEPS) || steps_have_stopped(log, time_s) ||
            readings->items[i].value != written_of(log, readings->items[i].metric)->last)
            write_row(log, start, readings->items[i].metric, readings->items[i].value);
        if (at_mark || !(log->step > 0))
            log->latest[metric_from_name(readings->items[i].metric).role] = readings->items[i].value;
    }
    log->last_rows_s = time_s;
}

/* A small script that starts the job has phases too, and a helper that only evaluates has steps. */
static int standing_of(const RankLog *log, const Process *process, int64_t largest_anon, gint64 start_ns) {
    const SlotState *state = process->peer ? &process->peer->state : NULL;
    if (!state || !(state->mark_count || state->counter_count))
        return 0;
    if (!state->step && !state->counter_count && process->last_resident.anon < largest_anon / 2)
        return 0;
    if (!state->step && process->ray_part != RAY_NONE) /* a worker's imports are not the job's */
        return 0;
    /* A helper that outlives the steps is no next program, and its old marks say nothing of the present. */
    if (!state->step && log->step > 0 && ((double)state->begun_ns - (double)start_ns) / 1e9 < log->last_step_s)
        return 0;
    PhaseKind phase = phase_kind(peer_phase_name(process->peer, state->phase));
    bool trains = state->step > 0 && phase != PHASE_INFERENCE, holds_on = state->claim == log->marker_claim;
    return 1 + holds_on + 2 * (state->step > 0) + 2 * (trains && (holds_on || phase != PHASE_TEAR_DOWN));
}

/* Only one process's marks count at a time: the first to mark, unless another takes steps or trains and it does not. */
static Process *find_marker(RankLog *log, gint64 start_ns) {
    Process *best = NULL;
    int best_standing = 0;
    int64_t largest_anon = 0;
    for (guint i = 0; i < log->members->len; i++)
        largest_anon = MAX(largest_anon, ((const Process *)log->members->pdata[i])->resident.anon);
    for (guint i = 0; i < log->members->len; i++) {
        Process *process = log->members->pdata[i];
        int standing = standing_of(log, process, largest_anon, start_ns);
        if (standing > best_standing) {
            best = process;
            best_standing = standing;
        }
    }
    log->marker_claim = best ? best->peer->state.claim : 0;
    return best;
}

/* A mark goes with the totals before it, since those after may already show the job's tear-down. So may those that were
 * under way as the mark was made, and so its losses do not count yet. */
static Totals totals_for(RankLog *log, Process *marker, const Mark *mark) {
    totals_follow_mark(&log->totals, log->members, marker, mark);
    Totals totals = log->totals;
    if (mark->time_ns >= log->totals_ns) {
        totals.shared += totals_shared_gain(&totals, marker, mark);
        return totals;
    }
    if (totals.processes < log->totals_before.processes)
        return log->totals_before;
    totals.anon = MAX(totals.anon, log->totals_before.anon);
    totals.shared = MAX(totals.shared, log->totals_before.shared);
    return totals;
}

static void note_readings(RankLog *log, const Readings *readings, const RankMoment *moment, bool is_now) {
    for (size_t i = 0; log->peaks && i < readings->count; i++)
        peak_log_note(log->peaks, moment, readings->items[i].metric, readings->items[i].value, is_now);
}

/* The curve's high is the main process's alone. */
static void add_workers_peak(const RankLog *log, Readings *readings) {
    for (size_t i = 0; log->peaks && log->totals.has_workers && i < readings->count; i++)
        if (readings->items[i].metric == metric_name((Metric){ROLE_HEAP, -1}))
            readings->items[i].high =
                fmax(readings->items[i].high, peak_log_highest(log->peaks, readings->items[i].metric));
}

static void write_marks(RankLog *log, Process *marker, gint64 start_ns, double now_s) {
    Readings readings;
    for (Mark mark; peer_next_mark(marker->peer, &mark);) {
        double time_s = CLAMP(((double)mark.time_ns - (double)start_ns) / 1e9, MAX(log->last_rows_s, 0), now_s + 1);
        const char *phase = peer_phase_name(marker->peer, mark.phase);
        Totals totals = totals_for(log, marker, &mark);
        gather(log, &totals, marker, mark.resident.anon < 0 ? marker->last_resident : mark.resident, &mark.counts,
               mark.counter_count, &readings);
        write_peaks(log, &readings, time_s, phase, false);
        note_readings(log, &readings,
                      &(RankMoment){.phase = phase, .at = {fmax(log->step, 0), fmax(log->epoch, 0), time_s}}, false);
        if (mark.step > 0 && !(log->step > 0 && log->step <= (double)mark.step))
            log->work_begun_s = time_s;
        bool ends_step = (double)mark.step != log->step;
        if (ends_step) {
            log->longest_step_s = log->step > 0 && log->step < (double)mark.step
                                      ? MAX(log->longest_step_s, time_s - log->last_step_s)
                                      : FIRST_STEP_S;
            log->last_step_s = time_s;
        }
        log->step = (double)mark.step;
        log->epoch = (double)mark.epoch;
        write_all(log, &readings, time_s, phase, ends_step);
    }
}

void rank_log_update(RankLog *log, gint64 start_ns, double now_s, GPtrArray *notices) {
    Process *marker = find_marker(log, start_ns), *main = totals_main(log->members, marker);
    naming_within_rank(log->members, main, marker);
    if (log->events) { /* even with no process left, for a rank's last words */
        const double at[AXIS_COUNT] = {fmax(log->step, 0), fmax(log->epoch, 0), now_s};
        event_log_update(log->events, log->members, at, start_ns);
        milestones_update(log->milestones, log->members, at, log->events);
    }
    const char *present_phase = marker ? peer_phase_name(marker->peer, marker->peer->state.phase) : NULL;
    RankMoment moment = {log->members, main, marker, present_phase, {fmax(log->step, 0), fmax(log->epoch, 0), now_s},
                         start_ns};
    if (marker && marker->peer->state.step > 0) {
        moment.at[AXIS_STEP] = (double)marker->peer->state.step;
        moment.at[AXIS_EPOCH] = (double)MAX(marker->peer->state.epoch, 0);
    }
    if (log->peaks)
        peak_log_update(log->peaks, &moment);
    if (!main)
        return;
    bool is_readable = main->resident.anon >= 0;
    if (!marker && main->was_garbled && log->step > 0)
        log->step = log->epoch = NAN;
    bool has_totals = log->totals.processes > 0;
    if (marker && has_totals)
        write_marks(log, marker, start_ns, now_s);
    if (is_readable) {
        log->totals_before = log->totals;
        totals_take(&log->totals, log->members, main, now_s, now_s - log->work_begun_s, notices);
        log->totals_ns = g_get_monotonic_time() * 1000;
    }
    if (marker && !has_totals)
        write_marks(log, marker, start_ns, now_s);

    if (is_readable && (!main->peer || peer_is_settled(main->peer))) {
        static const SlotState NO_AGENT;
        const SlotState *state = main->peer ? &main->peer->state : &NO_AGENT;
        /* Among changes of phase that go unrecorded, the present one would be charged with the others' bytes. */
        const char *phase = marker && !state->skips_phases ? peer_phase_name(marker->peer, state->phase) : NULL;
        double interval_s = row_interval_s(log, now_s), time_s = MAX(now_s, log->last_rows_s);
        bool is_due = now_s - log->last_rows_s >= interval_s;
        Readings readings;
        gather(log, &log->totals, main, main->resident, &state->counts, (int)state->counter_count, &readings);
        add_workers_peak(log, &readings);
        write_peaks(log, &readings, time_s, phase, !is_due);
        note_readings(log, &readings, &moment, true);
        if (is_due)
            write_all(log, &readings, time_s, phase, false);
    }
    if (log->rank == NO_RANK)
        return;
    const double at[AXIS_COUNT] = {fmax(log->step, 0), fmax(log->epoch, 0), now_s};
    site_log_update(log->sites, log->members, marker, at, start_ns);
    process_log_update(log->processes, log->members, marker, at, log->work_begun_s);
}

const GError *rank_log_flush(RankLog *log) {
    appender_flush(log->curves);
    StackWriter *writer = log->sites ? log->sites->writer : NULL;
    const GError *unwritten = log->events ? event_log_flush(log->events) : NULL;
    unwritten = unwritten || !log->processes ? unwritten : process_log_flush(log->processes);
    if (log->curves->error || unwritten)
        return log->curves->error ? log->curves->error : unwritten;
    if (writer) {
        stack_writer_flush(writer);
        unwritten = writer->frames->error   ? writer->frames->error
                    : writer->stacks->error ? writer->stacks->error
                                            : writer->bytes->error;
    }
    return unwritten;
}
