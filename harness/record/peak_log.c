#include "record/peak_log.h"

#include <glib/gstdio.h>
#include <math.h>
#include <string.h>

#include "model/metric.h"
#include "store/rewriter.h"

enum { MAX_PEAKS = 512, MAX_OWNERS = 384, LEAST_OWNER_BYTES = 4 << 10 };

/* The largest owners are kept until they have this share of what all have. */
static const double KEPT_SHARE = 0.98;
/* Owners stay until the peak has risen by this share. */
static const double SAME_PEAK = 1.0 / 256;
/* Owners that have more than this share of a reading hold what it does not count, such as pages that were never
 * touched.
 */
static const double MOST_OWNED = 1.03;
/* A reading stands for a peak that it comes this near to, and for an inner one that came so long before. */
static const double NEAR_PEAK = 0.97, RECENT_S = 1;

typedef struct {
    Process *process; /* only until the owners are chosen */
    guint32 claim, site;
    int64_t bytes;
    int stack;
    const char *role, *process_name;
} Owner;

typedef struct {
    const char *metric, *phase;
    double bytes, written_bytes, at[AXIS_COUNT];
    double owned_at_bytes;      /* the level at which the owners were seen */
    bool is_exact;              /* an agent saw it */
    bool awaits_present_owners; /* it was read at a mark, when they could not be */
    GArray *owners;
} Peak;

/* What has been read of one process. */
typedef struct {
    PeakHead heads[CHANNEL_PEAKS];
    guint32 role_changes;
    Counts counts; /* at the update before */
    guint64 update;
} Seen;

struct PeakLog {
    SiteLog *sites;
    GArray *peaks;
    GHashTable *seen; /* by the agent's claim */
    guint64 updates;
    bool has_changed, has_crept; /* the second is too little to write the file for, until the end */
    Rewriter file;
    GError *error;
};

static void peak_clear(gpointer peak) {
    g_array_unref(((Peak *)peak)->owners);
}

PeakLog *peak_log_new(SiteLog *sites) {
    PeakLog *log = g_new(PeakLog, 1);
    *log = (PeakLog){.sites = sites,
                     .peaks = g_array_new(FALSE, FALSE, sizeof(Peak)),
                     .seen = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_array_set_clear_func(log->peaks, peak_clear);
    return log;
}

void peak_log_free(PeakLog *log) {
    rewriter_finish(&log->file, NULL);
    g_array_unref(log->peaks);
    g_hash_table_unref(log->seen);
    g_clear_error(&log->error);
    g_free(log);
}

static Peak *find_peak(const PeakLog *log, const char *metric, const char *phase) {
    for (Peak *peak = (Peak *)log->peaks->data, *end = peak + log->peaks->len; peak != end; peak++)
        if (peak->metric == metric && peak->phase == phase)
            return peak;
    return NULL;
}

/* NULL if there are too many. */
static Peak *peak_of(PeakLog *log, const char *metric, const char *phase) {
    Peak *found = find_peak(log, metric, phase);
    if (found || log->peaks->len == MAX_PEAKS)
        return found;
    Peak added = {.metric = metric, .phase = phase, .owners = g_array_new(FALSE, FALSE, sizeof(Owner))};
    g_array_append_val(log->peaks, added);
    return &g_array_index(log->peaks, Peak, log->peaks->len - 1);
}

static Seen *seen_of(const PeakLog *log, const Process *process) {
    return process->peer ? g_hash_table_lookup(log->seen, GUINT_TO_POINTER(process->peer->state.claim)) : NULL;
}

/* What a process has held of the metric both at the last update and now. Memory that passes from one process to another
 * in between must not count twice. */
static int64_t lasting_bytes(const PeakLog *log, const Process *process, const char *metric) {
    const Seen *seen = seen_of(log, process);
    int number = seen && !process->gone ? peer_site_metric(process->peer, metric) : -1;
    if (number < 0)
        return 0;
    return MIN(counts_amount(&seen->counts, number), counts_amount(&process->peer->state.counts, number));
}

static void add_present_owners(GArray *owners, Process *process, const char *metric) {
    int number = process->peer && !process->gone ? peer_site_metric(process->peer, metric) : -1;
    if (number < 0)
        return;
    g_autofree SiteSnapshot *snapshot = g_new(SiteSnapshot, 1);
    size_t count = peer_sites(process->peer, false, snapshot);
    g_autofree SiteRecord *records = peer_site_records(process->peer, count);
    for (guint32 site = 1; site < count; site++) {
        int64_t bytes = CLAMP(snapshot->bytes[site], 0, (int64_t)1 << 48);
        if (records[site].metric == number && bytes)
            g_array_append_vals(owners, &(Owner){.process = process, .site = site, .bytes = bytes}, 1);
    }
}

static int larger_first(gconstpointer a, gconstpointer b) {
    const Owner *first = a, *second = b;
    return (first->bytes < second->bytes) - (first->bytes > second->bytes);
}

/* Gives a new owner its stack. */
static void describe_owner(PeakLog *log, Owner *owner) {
    Process *process = g_steal_pointer(&owner->process);
    owner->stack = site_log_stack(log->sites, process, owner->site);
    owner->process_name = process->name;
    owner->claim = process->peer->state.claim;
    owner->role = peer_site_role(process->peer, owner->site);
}

static double sum_from(const GArray *owners, guint first) {
    double sum = 0;
    for (guint i = first; i < owners->len; i++)
        sum += (double)g_array_index(owners, Owner, i).bytes;
    return sum;
}

static void set_owners(PeakLog *log, Peak *peak, GArray *candidates) {
    g_array_sort(candidates, larger_first);
    double wanted = KEPT_SHARE * sum_from(candidates, 0);
    g_array_set_size(peak->owners, 0);
    for (guint i = 0; i < MIN(candidates->len, MAX_OWNERS) && wanted > 0; i++) {
        Owner *owner = &g_array_index(candidates, Owner, i);
        if (owner->process && owner->bytes >= LEAST_OWNER_BYTES)
            describe_owner(log, owner);
        if (owner->stack > 0) {
            g_array_append_val(peak->owners, *owner);
            wanted -= (double)owner->bytes;
        }
    }
    log->has_changed = true;
}

static void raise_peak(PeakLog *log, Peak *peak, double bytes) {
    peak->bytes = MAX(peak->bytes, bytes);
    log->has_crept |= peak->bytes > peak->written_bytes;
    log->has_changed |= peak->bytes > peak->written_bytes * (1 + SAME_PEAK);
}

/* Returns false if the agent was writing it just then. */
static bool take_record(PeakLog *log, const RankMoment *moment, Process *process, size_t index, const PeakHead *head,
                        bool has_new_owners) {
    const char *metric = peer_metric_name(process->peer, head->metric);
    const Process *leader = moment->marker ? moment->marker : moment->main;
    bool leads = process == leader || !leader;
    Peak *peak =
        metric ? peak_of(log, metric, leads ? peer_phase_name(process->peer, head->phase) : moment->phase) : NULL;
    if (!peak)
        return true;
    double bytes = (double)CLAMP(head->bytes, 0, (int64_t)1 << 48);
    for (guint i = 0; i < moment->members->len; i++)
        bytes +=
            moment->members->pdata[i] == process ? 0 : (double)lasting_bytes(log, moment->members->pdata[i], metric);
    raise_peak(log, peak, bytes);
    if (has_new_owners ? bytes < peak->bytes * (1 - SAME_PEAK) : bytes <= peak->owned_at_bytes * (1 + SAME_PEAK))
        return true;
    g_autofree PeakOwners *listed = g_new(PeakOwners, 1);
    if (!peer_peak_owners(process->peer, index, head->version, listed))
        return false;
    g_autoptr(GArray) owners = g_array_new(FALSE, FALSE, sizeof(Owner));
    for (const PeakEntry *item = listed->items; item < listed->items + listed->count; item++)
        g_array_append_vals(owners, &(Owner){.process = process, .site = item->site, .bytes = item->bytes}, 1);
    for (guint i = 0; i < moment->members->len; i++) {
        Process *other = moment->members->pdata[i];
        double lasting = other == process ? 0 : (double)lasting_bytes(log, other, metric);
        guint before = owners->len;
        if (lasting > 0)
            add_present_owners(owners, other, metric);
        if (sum_from(owners, before) > lasting + (MOST_OWNED - 1) * bytes)
            g_array_set_size(owners, before); /* much of that has come since */
    }
    set_owners(log, peak, owners);
    peak->owned_at_bytes = bytes;
    peak->is_exact = true;
    peak->awaits_present_owners = false;
    peak->at[AXIS_STEP] = leads ? (double)MAX(listed->step, 0) : moment->at[AXIS_STEP];
    peak->at[AXIS_EPOCH] = leads ? (double)MAX(listed->epoch, 0) : moment->at[AXIS_EPOCH];
    peak->at[AXIS_TIME] =
        CLAMP(((double)listed->time_ns - (double)moment->start_ns) / 1e9, 0, moment->at[AXIS_TIME] + 1);
    return true;
}

/* A parameter is known for one only at its optimizer's first step, long after it was made. */
static void update_roles(PeakLog *log, const Peer *peer) {
    for (Peak *peak = (Peak *)log->peaks->data, *end = peak + log->peaks->len; peak != end; peak++) {
        for (guint i = 0; i < peak->owners->len; i++) {
            Owner *owner = &g_array_index(peak->owners, Owner, i);
            if (owner->claim == peer->state.claim && !owner->role)
                log->has_changed |= (owner->role = peer_site_role(peer, owner->site)) != NULL;
        }
    }
}

static void read_process(PeakLog *log, const RankMoment *moment, Process *process, Seen *seen) {
    PeakHead heads[CHANNEL_PEAKS];
    size_t count = peer_peak_heads(process->peer, heads);
    for (size_t i = 0; i < count; i++) {
        bool has_new_owners = heads[i].version != seen->heads[i].version;
        if (heads[i].version && (has_new_owners || heads[i].bytes != seen->heads[i].bytes) &&
            take_record(log, moment, process, i, &heads[i], has_new_owners))
            seen->heads[i] = heads[i];
    }
    if (seen->role_changes != process->peer->state.role_changes)
        update_roles(log, process->peer);
    seen->role_changes = process->peer->state.role_changes;
}

static gboolean is_stale(gpointer claim, gpointer seen, gpointer log) {
    return ((const Seen *)seen)->update != ((const PeakLog *)log)->updates;
}

void peak_log_update(PeakLog *log, const RankMoment *moment) {
    Process **members = (Process **)moment->members->pdata;
    log->updates++;
    for (guint i = 0; i < moment->members->len; i++) {
        if (!members[i]->peer)
            continue;
        if (!seen_of(log, members[i]))
            g_hash_table_insert(log->seen, GUINT_TO_POINTER(members[i]->peer->state.claim), g_new0(Seen, 1));
        read_process(log, moment, members[i], seen_of(log, members[i]));
    }
    for (guint i = 0; i < moment->members->len; i++) {
        Seen *seen = seen_of(log, members[i]);
        if (seen) {
            seen->counts = members[i]->peer->state.counts;
            seen->update = log->updates;
        }
    }
    g_hash_table_foreach_remove(log->seen, is_stale, log);
}

static int exact_first(gconstpointer a, gconstpointer b) {
    return (int)metric_from_name(*(const char *const *)a).role - (int)metric_from_name(*(const char *const *)b).role;
}

/* Its own, if it has sites. Or else those with sites that it counts, and that count no other such. */
static GPtrArray *owned_metrics(const PeakLog *log, const char *outer) {
    g_autoptr(GPtrArray) sited = g_ptr_array_new();
    for (const Peak *peak = (Peak *)log->peaks->data, *end = peak + log->peaks->len; peak != end; peak++)
        if (peak->is_exact && !g_ptr_array_find(sited, peak->metric, NULL))
            g_ptr_array_add(sited, (gpointer)peak->metric);
    GPtrArray *found = g_ptr_array_new();
    bool has_sites = g_ptr_array_find(sited, outer, NULL);
    g_ptr_array_sort(sited, exact_first);
    for (guint i = 0; i < sited->len; i++) {
        Metric metric = metric_from_name(sited->pdata[i]);
        bool has_inner = false;
        for (guint j = 0; j < sited->len; j++)
            has_inner |= metric_contains(metric, metric_from_name(sited->pdata[j]));
        if (has_sites ? sited->pdata[i] == outer : !has_inner && metric_contains(metric_from_name(outer), metric))
            g_ptr_array_add(found, sited->pdata[i]);
    }
    return found;
}

static bool has_peaks(const char *metric) {
    Role role = metric_from_name(metric).role;
    return role == ROLE_HEAP || role == ROLE_MAPPED || role == ROLE_POOL || role == ROLE_PINNED ||
           role == ROLE_RESIDENT || role == ROLE_ALLOCATED || role == ROLE_RESERVED || role == ROLE_LIVE ||
           role == ROLE_USED;
}

/* What has lifted resident memory or a driver's figure may be gone again when that is read. So the inner metric's own
 * peak comes first, if it was in the same step, and then its present owners. Neither is taken unless it fits. */
static void add_inner_owners(const PeakLog *log, const RankMoment *moment, const Peak *outer, const char *metric,
                             bool is_now, GArray *owners) {
    const Peak *inner = find_peak(log, metric, outer->phase);
    guint before = owners->len;
    double room = MOST_OWNED * outer->bytes - sum_from(owners, 0);
    bool is_recent = inner && inner != outer && outer->at[AXIS_STEP] - inner->at[AXIS_STEP] <= 1 &&
                     outer->at[AXIS_TIME] - inner->at[AXIS_TIME] <= RECENT_S;
    if (is_recent && sum_from(inner->owners, 0) <= room)
        g_array_append_vals(owners, inner->owners->data, inner->owners->len);
    for (guint i = 0, found = owners->len - before; is_now && !found && i < moment->members->len; i++)
        add_present_owners(owners, moment->members->pdata[i], metric);
    if (sum_from(owners, before) > room)
        g_array_set_size(owners, before);
}

void peak_log_note(PeakLog *log, const RankMoment *moment, const char *metric, double value, bool is_now) {
    Peak *peak = value > 0 && has_peaks(metric) ? peak_of(log, metric, moment->phase) : NULL;
    if (!peak)
        return;
    bool is_higher = value * NEAR_PEAK > peak->owned_at_bytes && value > peak->bytes;
    bool can_improve = is_now && peak->awaits_present_owners && value >= peak->bytes * NEAR_PEAK;
    raise_peak(log, peak, value);
    if (!is_higher && !can_improve)
        return;
    if (is_higher)
        memcpy(peak->at, moment->at, sizeof peak->at);
    g_autoptr(GArray) owners = g_array_new(FALSE, FALSE, sizeof(Owner));
    g_autoptr(GPtrArray) inner = owned_metrics(log, metric);
    for (guint i = 0; i < inner->len; i++)
        add_inner_owners(log, moment, peak, inner->pdata[i], is_now, owners);
    if (is_higher || sum_from(owners, 0) > sum_from(peak->owners, 0))
        set_owners(log, peak, owners);
    peak->owned_at_bytes = value;
    peak->awaits_present_owners = !is_now;
}

double peak_log_highest(const PeakLog *log, const char *metric) {
    double highest = 0;
    for (const Peak *peak = (Peak *)log->peaks->data, *end = peak + log->peaks->len; peak != end; peak++)
        highest = peak->metric == metric ? MAX(highest, peak->bytes) : highest;
    return highest;
}

static void add_row(GString *rows, const Peak *peak, const Owner *owner) {
    csv_add_text(rows, peak->metric);
    csv_add_text(rows, peak->phase);
    csv_add_number(rows, peak->at[AXIS_STEP]);
    csv_add_number(rows, peak->at[AXIS_EPOCH]);
    csv_add_number(rows, round(peak->at[AXIS_TIME] * 1e4) / 1e4);
    csv_add_number(rows, peak->bytes);
    csv_add_number(rows, owner ? (double)owner->stack : NAN);
    csv_add_text(rows, owner ? owner->role : NULL);
    csv_add_text(rows, owner ? owner->process_name : NULL);
    csv_add_number(rows, owner ? (double)owner->bytes : NAN);
    csv_end_row(rows);
}

static char *path_of(const PeakLog *log) {
    return g_strdup_printf("%s/stacks/rank-%d-peaks.csv", log->sites->folder, log->sites->rank);
}

void peak_log_rewrite(PeakLog *log) {
    log->has_changed |= !rewriter_finish(&log->file, NULL);
    if (!log->has_changed)
        return;
    g_autoptr(GString) rows = g_string_new("metric,phase,step,epoch,time_s,peak,stack,role,process,bytes\n");
    for (Peak *peak = (Peak *)log->peaks->data, *end = peak + log->peaks->len; peak != end; peak++) {
        peak->written_bytes = peak->bytes;
        if (peak->bytes > 0)
            add_row(rows, peak, NULL);
        for (guint i = 0; i < peak->owners->len; i++)
            add_row(rows, peak, &g_array_index(peak->owners, Owner, i));
    }
    log->has_changed = log->has_crept = false;
    rewriter_begin(&log->file, writer_refresh, path_of(log), g_string_free(g_steal_pointer(&rows), FALSE));
}

bool peak_log_is_writing(const PeakLog *log) {
    return rewriter_is_busy(&log->file);
}

const GError *peak_log_finish(PeakLog *log) {
    log->has_changed |= !rewriter_finish(&log->file, NULL) || log->has_crept;
    peak_log_rewrite(log);
    rewriter_finish(&log->file, &log->error);
    return log->error;
}

void peak_log_withdraw(PeakLog *log) {
    g_autofree char *path = path_of(log);
    peak_log_free(log);
    g_unlink(path);
}
