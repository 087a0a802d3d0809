/* A rank's metrics, judged together: what kind of memory grows, and which growth is only the effect of another. */
#include <math.h>

#include "judge/stages.h"

static const Kind KINDS[ROLE_COUNT] = {
    [ROLE_HEAP] = KIND_HEAP,         [ROLE_MAIN_HEAP] = KIND_HEAP,      [ROLE_ALLOCATED] = KIND_TENSORS,
    [ROLE_PINNED] = KIND_PINNED,     [ROLE_MAPPED] = KIND_MAPPINGS,     [ROLE_WORKERS] = KIND_COPY_ON_WRITE,
    [ROLE_SHARED] = KIND_SHARED,     [ROLE_PROCESSES] = KIND_PROCESSES, [ROLE_DESCRIPTORS] = KIND_DESCRIPTORS,
    [ROLE_THREADS] = KIND_THREADS,   [ROLE_RESERVED] = KIND_DEVICE,     [ROLE_USED] = KIND_DEVICE,
    [ROLE_RESIDENT] = KIND_RESIDENT, [ROLE_LIVE] = KIND_DEVICE,
};

/* The roles whose growth would explain another's. */
#define BIT(role) (1U << (role))
static const unsigned CAUSES[ROLE_COUNT] = {
    [ROLE_MAIN_HEAP] = BIT(ROLE_HEAP),
    [ROLE_WORKERS] = BIT(ROLE_HEAP) | BIT(ROLE_MAPPED) | BIT(ROLE_PROCESSES),
    [ROLE_RESERVED] = BIT(ROLE_ALLOCATED),
    [ROLE_SHARED] = BIT(ROLE_PINNED), /* the driver maps it so */
    [ROLE_LIVE] = BIT(ROLE_ALLOCATED) | BIT(ROLE_RESERVED),
    [ROLE_USED] = BIT(ROLE_ALLOCATED) | BIT(ROLE_RESERVED) | BIT(ROLE_LIVE),
    [ROLE_RESIDENT] = BIT(ROLE_HEAP) | BIT(ROLE_MAIN_HEAP) | BIT(ROLE_MAPPED) | BIT(ROLE_WORKERS) | BIT(ROLE_PINNED) |
                      BIT(ROLE_PROCESSES) | BIT(ROLE_THREADS),
};

static bool is_the_drivers(Role role) {
    return role == ROLE_LIVE || role == ROLE_USED;
}

static Finding *sibling(RankFindings rank, const Finding *finding, Role role) {
    for (size_t i = 0; i < rank.count; i++)
        if (rank.items[i]->metric.role == role && rank.items[i]->metric.device == finding->metric.device)
            return rank.items[i];
    return NULL;
}

/* Whether `inner` was watched for as long as `outer`, so that its being flat says something. */
static bool covers(const Finding *inner, const Finding *outer) {
    if (!inner || inner->trend.shape == SHAPE_TOO_SHORT)
        return false;
    double length = outer->trend.end - outer->trend.start;
    return inner->end_at[outer->axis] >= outer->trend.end - 0.15 * length;
}

/* The growing cause with the worst verdict. */
static const Finding *find_cause(RankFindings rank, const Finding *finding) {
    const Finding *worst = NULL;
    for (Role role = 0; role < ROLE_COUNT; role++) {
        const Finding *cause = CAUSES[finding->metric.role] & BIT(role) ? sibling(rank, finding, role) : NULL;
        if (cause && cause->growing && (!worst || cause->exceeded[LIMIT_GROWTH] > worst->exceeded[LIMIT_GROWTH]))
            worst = cause;
    }
    return worst;
}

/* The exact count of what is in use inside this metric, if there is one. */
static const Finding *find_live_bytes(RankFindings rank, const Finding *finding) {
    Role role = finding->metric.role;
    const Finding *live = sibling(rank, finding, metric_traits(role)->on_device ? ROLE_ALLOCATED : ROLE_HEAP);
    const Finding *mapped = role == ROLE_RESIDENT ? sibling(rank, finding, ROLE_MAPPED) : NULL;
    return covers(live, finding) && (!mapped || covers(mapped, finding)) ? live : NULL;
}

static void set_growth_verdict(Finding *finding, Verdict verdict) {
    finding->exceeded[LIMIT_GROWTH] = false;
    finding->doubt = DOUBT_NONE;
    if (!finding->exceeded[LIMIT_PEAK])
        finding->verdict = verdict;
}

/* An allocator that holds on to freed memory is no leak: a warning, unless the user has set a limit. */
static void excuse_retention(Finding *finding, Kind kind, const Limit *limit) {
    finding->kind = kind;
    if (!limit && finding->exceeded[LIMIT_GROWTH])
        set_growth_verdict(finding, VERDICT_WARN);
}

/* Address space that is never touched costs nothing. */
static bool is_untouched(RankFindings rank, const Finding *mapped) {
    const Finding *resident = sibling(rank, mapped, ROLE_RESIDENT), *shared = sibling(rank, mapped, ROLE_SHARED);
    double touched = resident ? resident->trend.rate.value + resident->trend.rate.margin : INFINITY;
    touched += shared && shared->growing ? shared->trend.rate.value : 0;
    return touched < 0.1 * mapped->trend.rate.value && !resident->growing;
}

/* Another tool's log may give one process's resident memory beside that of its whole tree. */
static bool grows_in_other_processes(RankFindings rank, const Finding *tree) {
    for (size_t i = 0; i < rank.count; i++) {
        const Finding *part = rank.items[i];
        if (part->metric.role == ROLE_RESIDENT && !part->growing && covers(part, tree) &&
            tree->trend.level - part->trend.level > metric_traits(ROLE_RESIDENT)->wander)
            return true;
    }
    return false;
}

static void explain_growth(RankFindings rank, Finding *finding, const Limit *limit) {
    Role role = finding->metric.role;
    const Finding *cause = find_cause(rank, finding), *live = find_live_bytes(rank, finding);
    const Finding *reserved = is_the_drivers(role) ? sibling(rank, finding, ROLE_RESERVED) : NULL;
    finding->kind = KINDS[role];
    if (covers(reserved, finding) &&
        finding->trend.rate.value - finding->trend.rate.margin >
            (reserved->growing ? 1.5 * (reserved->trend.rate.value + reserved->trend.rate.margin) : 0)) {
        finding->kind = KIND_OUTSIDE_FRAMEWORK;
        /* The driver's count is polled, so the one that is taken at the marks knows the phase better. */
        const Finding *counted = role == ROLE_USED ? sibling(rank, finding, ROLE_LIVE) : NULL;
        finding->is_effect = counted && counted->growing && counted->verdict >= finding->verdict;
        finding->growth_phase = finding->is_effect ? counted->growth_phase : finding->growth_phase;
    } else if (role == ROLE_RESERVED && cause && cause->exceeded[LIMIT_GROWTH] &&
               finding->trend.rate.value - finding->trend.rate.margin >
                   3 * (cause->trend.rate.value + cause->trend.rate.margin)) {
        finding->kind = KIND_DEVICE_CACHE; /* the blocks that are kept pin far more than their own size */
    } else if (cause && (cause->exceeded[LIMIT_GROWTH] || reserved || role == ROLE_MAIN_HEAP)) {
        finding->kind = cause->kind;
        finding->growth_phase = cause->growth_phase;
        if (!cause->exceeded[LIMIT_GROWTH] && role != ROLE_MAIN_HEAP)
            excuse_retention(finding, cause->kind, limit);
        finding->is_effect = cause->verdict >= finding->verdict;
    } else if (live && role == ROLE_RESIDENT && grows_in_other_processes(rank, finding)) {
        finding->kind = KIND_COPY_ON_WRITE;
    } else if (live && (role == ROLE_RESIDENT || role == ROLE_RESERVED)) {
        excuse_retention(finding, role == ROLE_RESIDENT ? KIND_RETENTION : KIND_DEVICE_CACHE, limit);
    } else if (role == ROLE_MAPPED && is_untouched(rank, finding)) {
        excuse_retention(finding, KIND_MAPPINGS, limit);
    }
}

/* A coarse metric's doubts count for nothing beside an exact one that passes, unless it was asked for by name. */
static void settle_doubt(RankFindings rank, Finding *finding, const Limit *limit, bool others_judged) {
    const RoleTraits *traits = metric_traits(finding->metric.role);
    const Finding *live = find_live_bytes(rank, finding);
    if (finding->verdict == VERDICT_FAIL || (limit && limit->metric && finding->metric.role != ROLE_MAIN_HEAP))
        return;
    bool inside_live =
        CAUSES[finding->metric.role] & (BIT(ROLE_HEAP) | BIT(ROLE_ALLOCATED)) && !is_the_drivers(finding->metric.role);
    if (finding->doubt == DOUBT_TOO_SHORT && others_judged)
        finding->verdict = VERDICT_WARN;
    else if (live && live != finding && live->verdict != VERDICT_INCONCLUSIVE && traits->is_bytes &&
             !finding->growing &&
             (finding->doubt == DOUBT_STRADDLES || (inside_live && finding->doubt != DOUBT_TOO_SHORT)))
        set_growth_verdict(finding, VERDICT_PASS);
}

void kind_explain(RankFindings rank, const Policy *policy) {
    bool any_judged = false;
    for (size_t i = 0; i < rank.count; i++) {
        const RoleTraits *traits = metric_traits(rank.items[i]->metric.role);
        any_judged |= traits->is_gated && traits->is_bytes && rank.items[i]->trend.shape != SHAPE_TOO_SHORT;
    }
    for (size_t i = 0; i < rank.count; i++) {
        Finding *finding = rank.items[i];
        const Limit *limit = policy_limit(policy, LIMIT_GROWTH, finding->name, finding->metric);
        if (finding->growing)
            explain_growth(rank, finding, limit);
        settle_doubt(rank, finding, limit, any_judged);
    }
}
