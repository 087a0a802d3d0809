#include "explain/holdings.h"

/* Shares of the whole: for an owner to be shown, and to lead in place of imports. */
static const double LEAST_SHOWN = 0.02, LEAST_LEADING = 0.05;
/* A metric's own peak is shown if its owners have this share of it. */
static const double WELL_EXPLAINED = 0.5;

static Holding *holding_like(GArray *all, const PeakOwner *owner) {
    for (guint i = 0; i < all->len; i++) {
        Holding *holding = &g_array_index(all, Holding, i);
        if (holding->owner->site == owner->site && holding->owner->purpose == owner->purpose)
            return holding;
    }
    return NULL;
}

static int larger_first(gconstpointer a, gconstpointer b) {
    double first = ((const Holding *)a)->bytes, second = ((const Holding *)b)->bytes;
    return (first < second) - (first > second);
}

/* What `peak` has and `lower`, which may be NULL, does not. */
static Holdings difference(const Peak *peak, const Peak *lower) {
    if (!peak)
        return (Holdings){0};
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Holding));
    for (int i = 0; i < peak->owner_count; i++) {
        const PeakOwner *owner = &peak->owners[i];
        Holding *known = holding_like(all, owner);
        if (known)
            *known = (Holding){known->owner, known->bytes + owner->bytes, known->process_count + 1};
        else
            g_array_append_vals(all, &(Holding){owner, owner->bytes, 1}, 1);
    }
    for (int i = 0; lower && i < lower->owner_count; i++) {
        Holding *known = holding_like(all, &lower->owners[i]);
        if (known)
            known->bytes -= lower->owners[i].bytes;
    }
    g_array_sort(all, larger_first);
    Holdings holdings = {.peak = peak, .bytes = fdim(peak->bytes, lower ? lower->bytes : 0)};
    double shown = 0;
    for (guint i = 0; i < MIN(all->len, HOLDINGS_MAX_OWNERS); i++) {
        Holding holding = g_array_index(all, Holding, i);
        if (!(holding.bytes > LEAST_SHOWN * fmax(holdings.bytes, shown)))
            break;
        shown += holding.bytes;
        holdings.owners[holdings.count++] = holding;
    }
    /* The lower rank may have owners of its own, which take nothing away from these. */
    holdings.bytes = fmax(holdings.bytes, shown);
    holdings.rest = holdings.bytes - shown;
    return holdings;
}

static Holdings holdings_of_peak(const Peak *peak) {
    return difference(peak, NULL);
}

/* A polled metric may have missed the moment, or know no owners. Then one that counts the same memory stands in. */
static const Peak *peak_for(const CurveSummary *curve, const Peak *own, const char *phase) {
    if (own && peak_explained(own) >= WELL_EXPLAINED * own->bytes)
        return own;
    const Peak *best = own, *peak = NULL;
    for (guint i = 0; (peak = peak_at(curve->ledger->peaks, i)); i++) {
        bool is_inside = metric_contains(curve->metric, peak->metric) && g_strcmp0(peak->phase, phase) == 0;
        bool is_untouched = peak->metric.role == ROLE_MAPPED && peak->bytes > curve->peak;
        if (is_inside && !is_untouched && peak_explained(peak) > (best ? peak_explained(best) : 0))
            best = peak;
    }
    return best;
}

Holdings holdings_at_highest(const CurveSummary *curve) {
    const Peak *own = peaks_in_phase(curve->ledger->peaks, curve->name, curve->peak_phase);
    return holdings_of_peak(peak_for(curve, own, curve->peak_phase));
}

/* A skew is one of levels, and owners are known only at peaks. Ranks run the same code, so two peaks of one phase
 * differ by what the levels do; the pair that comes closest to that is taken. */
static Holdings above_lowest(const Ruling *ruling) {
    const CurveSummary *curve = ruling->curve,
                       *lowest = ruling->is_stray || !ruling->lowest ? NULL : ruling->lowest->curve;
    Holdings best = {0};
    double least_miss = INFINITY;
    for (int i = 0; i < curve->phase_count; i++) {
        const char *phase = curve->phases[i].name;
        const Peak *peak = peak_for(curve, peaks_in_phase(curve->ledger->peaks, curve->name, phase), phase);
        if (!peak || !peak->owner_count)
            continue;
        const Peak *lower = lowest
                                ? peaks_in_phase(lowest->ledger->peaks,
                                                 metric_name((Metric){peak->metric.role, lowest->metric.device}), phase)
                                : NULL;
        double miss = fabs(peak->bytes - (lower ? lower->bytes : 0) - ruling->skew);
        if ((lower || !lowest) && miss <= least_miss) {
            best = difference(peak, lower);
            best.beside = lower ? ruling->lowest : NULL;
            least_miss = miss;
        }
    }
    return best;
}

Holdings holdings_of_ruling(const Ruling *ruling) {
    const RankLedger *ledger = ruling->curve->ledger;
    if (ruling->ran_out)
        return holdings_of_peak(peaks_most_telling(ledger->peaks, ledger->death.resource, ledger->death.phase));
    return ruling->exceeded[LIMIT_SKEW] ? above_lowest(ruling) : holdings_at_highest(ruling->curve);
}

Holdings holdings_at_end(const Ruling *ruling) {
    const CurveSummary *curve = ruling->curve;
    const char *phase = curve->ledger->death.phase;
    const Peak *own = peaks_in_phase(curve->ledger->peaks, curve->name, phase);
    return phase && own ? holdings_of_peak(peak_for(curve, own, phase)) : holdings_at_highest(curve);
}

const Holding *holdings_lead(const Holdings *holdings) {
    for (const Holding *holding = holdings->owners; holding < holdings->owners + holdings->count; holding++)
        if (holding->owner->purpose != PURPOSE_CODE && holding->bytes >= LEAST_LEADING * holdings->bytes)
            return holding;
    return holdings->count ? holdings->owners : NULL;
}
