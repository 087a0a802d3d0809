/* Whether growth or one moment's need ended a rank, and which metric shows the second best. */
#include "decide/rules.h"

/* Growth of less than this share of the request that failed was a bystander to it. */
static const double LEAST_OF_REQUEST = 0.25;

static bool measures(const CurveSummary *curve, Resource resource) {
    const RoleTraits *traits = metric_traits(curve->metric.role);
    return traits->is_bytes && traits->is_gated && metric_resource(curve->metric) == resource;
}

/* Where no owners are known. Mappings may be mostly untouched, and a device is filled by its framework's blocks. */
static bool shows_more(const CurveSummary *a, const CurveSummary *b) {
    if ((a->metric.role == ROLE_MAPPED) != (b->metric.role == ROLE_MAPPED))
        return b->metric.role == ROLE_MAPPED;
    if ((a->metric.role == ROLE_ALLOCATED) != (b->metric.role == ROLE_ALLOCATED))
        return a->metric.role == ROLE_ALLOCATED;
    return a->peak > b->peak;
}

static bool is_sudden(const RankCase *rank, const Peak *peak) {
    const Account *account = NULL;
    for (const Ruling *ruling = rank->rulings; ruling < rank->rulings + rank->count; ruling++)
        for (int i = 0; i < ruling->account->owner_count; i++)
            account = &ruling->account->owners[i] == rank->culprit ? ruling->account : account;
    if (!account || account->growth.gain < LEAST_OF_REQUEST * rank->ledger->death.asked)
        return true;
    /* A rise that was too brief to judge says less than the owners do, unless it has a holder. */
    return !account_grows(account) && !rank->culprit->holder && peak && peak->owner_count;
}

const CurveSummary *death_find_sudden(const RankCase *rank) {
    const RankLedger *ledger = rank->ledger;
    const Peak *peak = peaks_most_telling(ledger->peaks, ledger->death.resource, ledger->death.phase);
    if (!is_sudden(rank, peak))
        return NULL;
    const CurveSummary *best = NULL;
    for (const CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++) {
        if (peak && peak->name == curve->name)
            return curve;
        if (measures(curve, ledger->death.resource) && (!best || shows_more(curve, best)))
            best = curve;
    }
    return best;
}
