#include "record/site_log.h"

#include <math.h>
#include <string.h>

enum {
    READINGS_PER_LENGTH = 100, /* the interval is this share of the stretch so far */
    LONGEST_LOOK_INTERVAL_S = 1,
    LONGEST_WRITE_INTERVAL_S = 60,
    /* So many stretches are all read closely from their start. A job may have one for each of thousands of epochs. */
    CLOSELY_READ_STRETCHES = 16,
    STEPS_MISSED_IN_A_PAUSE = 4,

    LEAST_GROWTH_BYTES = 4 << 10,
    LARGE_GROWTH_BYTES = 128 << 10,
    /* Between steps, and without them, work in progress has to be told from growth by its brevity. */
    CLOCKED_RISES_FACTOR = 4,
    /* A site this large is worth naming though it never rises again: a data set, or an allocator's arena. */
    LARGE_SITE_BYTES = 8 << 20,
    MAX_LARGE_STACKS = 256,
    /* Past this many stacks, a new one has to have grown in proportion to their number. */
    EASY_STACKS = 128,
    MAX_STACKS = 4096,
    MAX_PEAK_STACKS = 4096,
    /* A stack is written out of turn when it passes its record by this much. That can happen only so often. */
    RECORD_SHARE = 32,
    RECORD_BYTES = 64 << 10,
    UNREADABLE = -1,
};

static const double SHORTEST_PAUSE_S = 0.25, STRETCH_SPACING = 1.25;

/* How often a site has passed its own record. A sample that stands for many blocks may be caught in passing, so a level
 * counts once it has been read twice. */
typedef struct {
    int64_t high, last;
    int rises;
} Climb;

typedef struct {
    int64_t baseline, bytes;
    Climb at_steps, by_clock;
    const char *process; /* the name that its stack was written under */
    int stack;           /* its number on disk; 0 for none yet */
    bool is_followed;    /* its bytes are written */
} Site;

struct SiteTrail {
    GArray *sites;
    bool has_stepped;
    double baseline_s;
};

typedef struct {
    int64_t bytes, record;
    int unit; /* the agent's weight of one byte or item; 0 for a stack that only peaks use */
} Written;

void site_trail_free(SiteTrail *trail) {
    g_array_unref(trail->sites);
    g_free(trail);
}

SiteLog *site_log_new(const char *folder, int rank) {
    SiteLog *log = g_new(SiteLog, 1);
    *log = (SiteLog){.folder = g_strdup(folder),
                     .rank = rank,
                     .stacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .written = g_array_new(FALSE, TRUE, sizeof(Written))};
    return log;
}

void site_log_free(SiteLog *log) {
    g_clear_pointer(&log->writer, stack_writer_free);
    g_hash_table_unref(log->stacks);
    g_array_unref(log->written);
    g_free(log->folder);
    g_free(log);
}

static bool has_grown(const SiteLog *log, Peer *peer, size_t index, const Site *site) {
    int64_t growth = site->bytes - site->baseline;
    int needed_rises = growth >= LARGE_GROWTH_BYTES ? 1 : 2;
    if (growth < LEAST_GROWTH_BYTES ||
        (site->at_steps.rises < needed_rises && site->by_clock.rises < needed_rises * CLOCKED_RISES_FACTOR))
        return false;
    /* A few descriptors or threads weigh little, and must not be crowded out by bytes. */
    return growth >= (int64_t)LEAST_GROWTH_BYTES * ((log->crowd - EASY_STACKS) / 4) || peer_site_unit(peer, index) > 1;
}

static void note(SiteLog *log, guint stack, const double at[AXIS_COUNT], int64_t bytes) {
    Written *written = &g_array_index(log->written, Written, stack - 1);
    written->bytes = bytes;
    written->record = MAX(written->record, bytes);
    stack_writer_note(log->writer, (int)stack, at, round((double)bytes / written->unit));
}

static char *hash_of(const char *metric, const char *process, const GArray *frames) {
    g_autoptr(GString) text = g_string_append(g_string_new(metric), process ? process : "");
    for (guint i = 0; i < frames->len; i++) {
        const Frame *frame = &g_array_index(frames, Frame, i);
        g_string_append_printf(text, "\n%s %" G_GUINT64_FORMAT " %s %d", frame->module, frame->offset, frame->file,
                               frame->line);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, text->str, -1);
}

/* Workers of one name have the same stacks, and share their numbers. */
static int write_stack(SiteLog *log, const Process *process, size_t index, Site *site) {
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    const char *metric = peer_stack(process->peer, index, frames);
    site->process = process->name;
    if (!metric || !frames->len)
        return UNREADABLE;
    g_autofree char *hash = hash_of(metric, process->name, frames);
    int stack = GPOINTER_TO_INT(g_hash_table_lookup(log->stacks, hash));
    if (stack)
        return stack;
    log->writer = log->writer ? log->writer : stack_writer_new(log->folder, log->rank);
    stack = stack_writer_add(log->writer, metric, process->name, (const Frame *)frames->data, frames->len);
    g_hash_table_insert(log->stacks, g_steal_pointer(&hash), GINT_TO_POINTER(stack));
    g_array_set_size(log->written, (guint)stack);
    return stack;
}

static SiteTrail *trail_of(Process *process, size_t sites) {
    if (!process->trail) {
        process->trail = g_new(SiteTrail, 1);
        *process->trail = (SiteTrail){.sites = g_array_new(FALSE, TRUE, sizeof(Site))};
    }
    g_array_set_size(process->trail->sites, MAX(process->trail->sites->len, (guint)sites));
    return process->trail;
}

int site_log_stack(SiteLog *log, Process *process, size_t index) {
    Site *site = &g_array_index(trail_of(process, index + 1)->sites, Site, index);
    if (!site->stack && log->written->len - log->followed_stacks < MAX_PEAK_STACKS)
        site->stack = write_stack(log, process, index, site);
    return site->stack;
}

/* Only a stack that is new among those followed adds to `tally`. */
static void begin_to_follow(SiteLog *log, const Process *process, size_t index, Site *site, int *tally) {
    site->is_followed = true;
    site->stack = site->stack && site->process == process->name ? site->stack : write_stack(log, process, index, site);
    Written *written = site->stack > 0 ? &g_array_index(log->written, Written, site->stack - 1) : NULL;
    if (!written || written->unit)
        return;
    (*tally)++;
    log->followed_stacks++;
    written->unit = peer_site_unit(process->peer, index);
    note(log, (guint)site->stack, (double[AXIS_COUNT]){0}, 0);
    if (site->baseline) /* at step 0, so that it is no growth over the steps before the first reading */
        note(log, (guint)site->stack, (double[AXIS_COUNT]){[AXIS_TIME] = process->trail->baseline_s}, site->baseline);
}

static void follow(SiteLog *log, Process *process, const int64_t *bytes, size_t count, bool at_step, double time_s) {
    SiteTrail *trail = trail_of(process, count);
    bool is_first_step = at_step && !trail->has_stepped;
    if (is_first_step) {
        trail->has_stepped = true;
        trail->baseline_s = time_s;
        log->crowd = 0;
        /* Notes where its libraries lie now, for the job may be gone by the next look. */
        peer_is_mapped(process->peer, true);
    }
    for (size_t i = 1; i < count; i++) {
        Site *site = &g_array_index(trail->sites, Site, i);
        site->bytes = CLAMP(bytes[i], 0, (int64_t)1 << 48);
        if (is_first_step) {
            site->baseline = site->bytes;
            site->at_steps = site->by_clock = (Climb){site->bytes, site->bytes, 0};
        }
        Climb *climb = at_step ? &site->at_steps : &site->by_clock;
        int64_t lasting = MIN(climb->last, site->bytes);
        *climb = (Climb){MAX(climb->high, lasting), site->bytes, climb->rises + (lasting > climb->high)};
        if (site->is_followed || log->followed_stacks >= MAX_STACKS)
            continue;
        if (has_grown(log, process->peer, i, site))
            begin_to_follow(log, process, i, site, &log->crowd);
        else if (site->bytes >= LARGE_SITE_BYTES && log->large_stacks < MAX_LARGE_STACKS)
            begin_to_follow(log, process, i, site, &log->large_stacks);
    }
}

static void write_changes(SiteLog *log, GPtrArray *members, const double at[AXIS_COUNT], bool is_due) {
    g_autofree int64_t *sums = g_new0(int64_t, log->written->len + 1);
    for (guint i = 0; i < members->len; i++) {
        const SiteTrail *trail = ((const Process *)members->pdata[i])->trail;
        for (guint j = 0; trail && j < trail->sites->len; j++) {
            const Site *site = &g_array_index(trail->sites, Site, j);
            if (site->is_followed && site->stack > 0 && (guint)site->stack <= log->written->len)
                sums[site->stack - 1] += site->bytes;
        }
    }
    for (guint i = 0; i < log->written->len; i++) {
        const Written *written = &g_array_index(log->written, Written, i);
        if (is_due ? sums[i] != written->bytes
                   : sums[i] > written->record + written->record / RECORD_SHARE + RECORD_BYTES)
            note(log, i + 1, at, sums[i]);
    }
}

/* Returns whether a new stretch begins: the steps have begun or stopped, or are another process's. */
static bool keep_pace(Pace *pace, const Process *marker, double now_s) {
    const SlotState *state = marker ? &marker->peer->state : NULL;
    Pace before = *pace;
    if (!state || state->claim != pace->claim)
        *pace = (Pace){.claim = state ? state->claim : 0, .stepped_s = now_s};
    if (state && state->step > pace->step) {
        double length_s = (now_s - pace->stepped_s) / (double)(state->step - pace->step);
        /* One long wait is a pause, and a second shows that steps are that slow. */
        pace->step_length_s = pace->step ? MIN(length_s, MAX(2 * pace->step_length_s, SHORTEST_PAUSE_S)) : 0;
        pace->step = state->step;
        pace->stepped_s = now_s;
    }
    pace->is_stepping = pace->step > 0 &&
                        now_s - pace->stepped_s <= MAX(SHORTEST_PAUSE_S, STEPS_MISSED_IN_A_PAUSE * pace->step_length_s);
    pace->paused_at_step = pace->is_stepping ? pace->paused_at_step : pace->step;
    return pace->is_stepping != before.is_stepping || pace->claim != before.claim;
}

static void begin_stretch(SiteLog *log, double now_s) {
    log->next_look_s = now_s;
    if (log->stretches++ < CLOSELY_READ_STRETCHES || now_s > log->stretch_begun_s * STRETCH_SPACING)
        log->stretch_begun_s = log->next_write_s = now_s;
}

/* Sets `at` to the step mark at which the marker's sites were read. False if it was writing them just then, or has
 * not read them since a pause: late in a run it does so only every so many steps. */
static bool follow_marker(SiteLog *log, Process *marker, SiteSnapshot *snapshot, double at[AXIS_COUNT],
                          gint64 start_ns) {
    size_t count = peer_sites(marker->peer, true, snapshot);
    if (!count || (log->has_paused && snapshot->step <= log->pace.paused_at_step))
        return false;
    double time_s = ((double)snapshot->time_ns - (double)start_ns) / 1e9;
    at[AXIS_STEP] = (double)snapshot->step;
    at[AXIS_EPOCH] = (double)snapshot->epoch;
    at[AXIS_TIME] = MAX(MIN(time_s, at[AXIS_TIME] + 1), log->last_reading_s);
    follow(log, marker, snapshot->bytes, count, true, at[AXIS_TIME]);
    return true;
}

void site_log_update(SiteLog *log, GPtrArray *members, Process *marker, const double at[AXIS_COUNT], gint64 start_ns) {
    double now_s = at[AXIS_TIME];
    if (keep_pace(&log->pace, marker, now_s))
        begin_stretch(log, now_s);
    bool is_last_chance = marker && marker->gone;
    if (now_s < log->next_look_s && !is_last_chance)
        return;
    double interval_s = (now_s - log->stretch_begun_s) / READINGS_PER_LENGTH;
    log->next_look_s = now_s + MIN(interval_s, LONGEST_LOOK_INTERVAL_S);
    /* Readings by the clock must not stand for the steps that follow them. */
    bool is_due = now_s >= log->next_write_s || is_last_chance || (log->pace.is_stepping && log->has_paused);
    if (is_due)
        log->next_write_s = now_s + MIN(interval_s, LONGEST_WRITE_INTERVAL_S);

    g_autofree SiteSnapshot *snapshot = g_new(SiteSnapshot, 1);
    double taken_at[AXIS_COUNT] = {at[AXIS_STEP] > 0 ? at[AXIS_STEP] + SITE_BETWEEN_STEPS : 0, at[AXIS_EPOCH],
                                   MAX(now_s, log->last_reading_s)};
    if (log->pace.is_stepping && !follow_marker(log, marker, snapshot, taken_at, start_ns)) {
        log->next_look_s = now_s;
        return;
    }
    for (guint i = 0; i < members->len; i++) {
        Process *process = members->pdata[i];
        /* One that has gone has freed its memory on the way out, and keeps its last reading. */
        if (process->peer && !process->gone && !(process == marker && log->pace.is_stepping))
            follow(log, process, snapshot->bytes, peer_sites(process->peer, false, snapshot), false, now_s);
    }
    log->last_reading_s = taken_at[AXIS_TIME];
    log->has_paused = !log->pace.is_stepping && (log->has_paused || is_due);
    write_changes(log, members, taken_at, is_due);
}
