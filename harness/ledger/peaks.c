/* A peak's stacks are summed by line, purpose and process, and fitted into its exact total. */
#include "ledger/peaks.h"

#include <string.h>

#include "ledger/draft.h"

/* Shares of a peak. A smaller owner goes to the rest, and a smaller stack is not kept. */
static const double LEAST_DETAIL = 0.001, LEAST_OWNER = 0.01;
/* An outer metric tells more only if its owners have so many times the bytes, since an inner one is exact. */
static const double CLEARLY = 1.25;
/* A job tells of its death after it has printed its traceback. */
static const double DYING_S = 2;

/* A recorded stack, with the owner that it goes to. */
typedef struct {
    PeakOwner owner;
    Stack *stack;
} Entry;

static int by_owner(const PeakOwner *a, const PeakOwner *b) {
    int order = a->site == b->site ? 0 : strcmp(a->site, b->site);
    order = order ? order : (int)a->purpose - (int)b->purpose;
    return order ? order : g_strcmp0(a->process, b->process);
}

static int larger_first(gconstpointer a, gconstpointer b) {
    double first = ((const PeakOwner *)a)->bytes, second = ((const PeakOwner *)b)->bytes;
    return (first < second) - (first > second);
}

static int by_owner_and_size(gconstpointer a, gconstpointer b) {
    int order = by_owner(&((const Entry *)a)->owner, &((const Entry *)b)->owner);
    return order ? order : larger_first(a, b); /* an Entry begins with its owner */
}

static GArray *entries_of(const RecordedPeak *peak, Purposes *purposes) {
    const RecordedStack *stacks = (const RecordedStack *)peak->stacks->data;
    double sum = 0;
    for (guint i = 0; i < peak->stacks->len; i++)
        sum += stacks[i].bytes;
    GArray *entries = g_array_sized_new(FALSE, FALSE, sizeof(Entry), peak->stacks->len);
    for (guint i = 0; i < peak->stacks->len; i++) {
        const RecordedStack *own = &stacks[i];
        if (!own->stack->count)
            continue;
        Entry entry = {{.site = stack_site(own->stack),
                        .process = own->process,
                        .purpose = own->purpose ? own->purpose : purposes_find(purposes, own->stack),
                        .bytes = sum > peak->bytes ? floor(own->bytes * (peak->bytes / sum)) : own->bytes},
                       own->stack};
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, by_owner_and_size);
    return entries;
}

static void keep_stacks(PeakOwner *owner, const Entry *entries, guint count, double least) {
    guint kept = 1;
    while (kept < count && entries[kept].owner.bytes >= least)
        kept++;
    owner->stack_count = (int)kept;
    owner->stacks = g_new(StackBytes, kept);
    for (guint i = 0; i < kept; i++)
        owner->stacks[i] = (StackBytes){stack_ref(entries[i].stack), entries[i].owner.bytes};
}

static Peak peak_of(const RecordedPeak *recorded, Purposes *purposes, bool is_detailed) {
    Peak peak = {.name = recorded->metric,
                 .metric = metric_from_name(recorded->metric),
                 .phase = recorded->phase,
                 .bytes = recorded->bytes,
                 .rest = recorded->bytes};
    memcpy(peak.at, recorded->at, sizeof peak.at);
    g_autoptr(GArray) sorted = entries_of(recorded, purposes), owners = g_array_new(FALSE, FALSE, sizeof(PeakOwner));
    const Entry *entries = (const Entry *)sorted->data;
    for (guint first = 0, end = 1; first < sorted->len; first = end++) {
        PeakOwner owner = entries[first].owner;
        for (; end < sorted->len && by_owner(&owner, &entries[end].owner) == 0; end++)
            owner.bytes += entries[end].owner.bytes;
        if (owner.bytes < fmax((is_detailed ? LEAST_DETAIL : LEAST_OWNER) * peak.bytes, 1))
            continue;
        keep_stacks(&owner, entries + first, end - first, is_detailed ? LEAST_DETAIL * peak.bytes : INFINITY);
        g_array_append_val(owners, owner);
        peak.rest -= owner.bytes;
    }
    g_array_sort(owners, larger_first);
    peak.owner_count = (int)owners->len;
    peak.owners = g_memdup2(owners->data, owners->len * sizeof(PeakOwner));
    return peak;
}

static void peak_clear(gpointer data) {
    Peak *peak = data;
    for (int i = 0; i < peak->owner_count; i++) {
        for (int j = 0; j < peak->owners[i].stack_count; j++)
            stack_unref(peak->owners[i].stacks[j].stack);
        g_free(peak->owners[i].stacks);
    }
    g_free(peak->owners);
}

static int by_metric_and_time(gconstpointer a, gconstpointer b) {
    const Peak *first = a, *second = b;
    int order = (int)first->metric.role - (int)second->metric.role;
    order = order ? order : first->metric.device - second->metric.device;
    order = order ? order : strcmp(first->name, second->name);
    return order ? order
                 : (first->at[AXIS_TIME] > second->at[AXIS_TIME]) - (first->at[AXIS_TIME] < second->at[AXIS_TIME]);
}

/* A point covers the samples up to the next one, which may be those of the peak. */
static double highest_before(const RankCurves *rank, const Peak *peak) {
    double highest = NAN;
    for (guint i = 0; i < rank->curves->len; i++) {
        const Curve *curve = rank->curves->pdata[i];
        for (int j = 0; curve->name == peak->name && j < curve->attempt_count; j++) {
            const Track *steps = &curve->attempts[j].marked, *head = &curve->attempts[j].head;
            size_t count = 0;
            for (; count + 1 < steps->count && steps->points[count + 1].at[AXIS_TIME] < peak->at[AXIS_TIME]; count++)
                highest = fmax(highest, steps->points[count].peak);
            /* Between marks a curve has only its records, so a higher start-up hides the steps' own peaks. */
            for (size_t k = 0; count && k < head->count; k++)
                highest = fmax(highest, head->points[k].peak);
        }
    }
    return highest;
}

GArray *peaks_make(const RankCurves *rank, const GArray *packages, const Policy *policy) {
    GArray *peaks = g_array_new(FALSE, FALSE, sizeof(Peak));
    g_array_set_clear_func(peaks, peak_clear);
    g_autoptr(Purposes) purposes = purposes_new(policy);
    for (guint i = 0; i < rank->peaks->len; i++) {
        Peak peak = peak_of(&g_array_index(rank->peaks, RecordedPeak, i), purposes, rank->rank < DETAILED_RANKS);
        for (PeakOwner *owner = peak.owners; owner != peak.owners + peak.owner_count; owner++)
            owner->package = package_text(packages_called(packages, owner->stacks->stack));
        peak.highest_before = highest_before(rank, &peak);
        g_array_append_val(peaks, peak);
    }
    g_array_sort(peaks, by_metric_and_time);
    return peaks;
}

const Peak *peaks_highest(const GArray *peaks, const char *name) {
    const Peak *highest = NULL, *peak = NULL;
    for (guint i = 0; (peak = peak_at(peaks, i)); i++)
        highest = peak->name == name && (!highest || peak->bytes > highest->bytes) ? peak : highest;
    return highest;
}

const Peak *peaks_in_phase(const GArray *peaks, const char *name, const char *phase) {
    const Peak *peak = NULL;
    for (guint i = 0; (peak = peak_at(peaks, i)); i++)
        if (peak->name == name && g_strcmp0(peak->phase, phase) == 0)
            break;
    return peak;
}

static bool tells_more(const Peak *peak, const Peak *other, const char *phase) {
    bool is_in_phase = g_strcmp0(peak->phase, phase) == 0;
    if (!other || is_in_phase != (g_strcmp0(other->phase, phase) == 0))
        return !other || is_in_phase;
    return peak_explained(peak) > (peak->metric.role == other->metric.role ? 1 : CLEARLY) * peak_explained(other);
}

/* Mappings may be mostly untouched. The lines that needed a device's segments are bystanders to the blocks in them, so
 * an outer metric of a device counts only if most of it lies outside the framework's allocator. */
static bool misleads(const GArray *peaks, const Peak *peak) {
    Role role = peak->metric.role;
    if (role == ROLE_MAPPED) {
        const Peak *resident = peaks_highest(peaks, metric_name((Metric){ROLE_RESIDENT, -1}));
        return resident && peak->bytes > CLEARLY * resident->bytes;
    }
    if (peak->metric.device < 0 || role == ROLE_ALLOCATED)
        return false;
    const Peak *blocks = peaks_highest(peaks, metric_name((Metric){ROLE_ALLOCATED, peak->metric.device})),
               *segments = peaks_highest(peaks, metric_name((Metric){ROLE_RESERVED, peak->metric.device}));
    double inside = fmax(blocks ? blocks->bytes : 0, segments ? segments->bytes : 0);
    return blocks && blocks->owner_count && peak->bytes - inside <= inside;
}

const Peak *peaks_most_telling(const GArray *peaks, Resource resource, const char *phase) {
    const Peak *best = NULL, *peak = NULL;
    for (guint i = 0; (peak = peak_at(peaks, i)); i++)
        if (metric_resource(peak->metric) == resource && peak->owner_count && !misleads(peaks, peak) &&
            tells_more(peak, best, phase))
            best = peak;
    return best;
}

double peak_held_for(const Peak *peak, Purpose purpose) {
    double held = 0;
    for (int i = 0; i < peak->owner_count; i++)
        held += peak->owners[i].purpose == purpose ? peak->owners[i].bytes : 0;
    return held;
}

bool peak_is_at(const Peak *peak, const Death *death) {
    if (g_strcmp0(peak->phase, death->phase) != 0)
        return false;
    return death->at[AXIS_STEP] >= 1 ? floor(peak->at[AXIS_STEP]) >= floor(death->at[AXIS_STEP])
                                     : death->at[AXIS_TIME] - peak->at[AXIS_TIME] <= DYING_S;
}
