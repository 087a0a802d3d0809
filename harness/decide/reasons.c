/* Why an account, and each of its owners, passes or does not: against the user's limits, or else the defaults. */
#include "decide/rules.h"

/* Growth under this, per step or per second, takes four million of them to reach a GiB: a warning at most. */
static const double SLIGHT_RATE = 256;
/* A rise that is too brief to judge is large at so many times the least that ever is. */
static const double BRIEF_RISE_FACTOR = 2;
/* A job that was idle for more than this share of a stretch may be a server that loaded its data and got no request. */
static const double MOSTLY_IDLE = 0.6;
/* In a log, an attempt under this share of the longest may have ended in its warm-up. */
static const double SHORT_ATTEMPT = 0.25;
/* Rounded figures are too coarse if their last digit is more than a job wanders by, and this share of the level. */
static const double COARSE_SHARE = 0.05;
/* Advice on how much longer to run has this much to spare, and stays between these multiples of the run so far. */
static const double LONGER_SPARE = 1.2, LONGER_LEAST = 0.25, LONGER_MOST = 100;

static const RoleTraits *traits_of(const Account *account) {
    return metric_traits(account->curve->metric.role);
}

const Ruling *ruling_on(const RankCase *rank, const Account *account) {
    const Ruling *ruling = rank->rulings;
    while (ruling->account != account)
        ruling++;
    return ruling;
}

/* A limit per step is for the steps, if there are any, and leaves the other stretches to the defaults. */
static const Limit *limit_on(const RankCase *rank, const Account *account) {
    const Limit *limit = policy_limit(rank->policy, LIMIT_GROWTH, account->curve->name, account->curve->metric);
    if (!limit || account->stretch.kind == STRETCH_STEPS || !isnan(account->pace[limit->per]))
        return limit;
    for (size_t i = 0; i < rank->count; i++)
        if (rank->rulings[i].account->stretch.kind == STRETCH_STEPS)
            return NULL;
    return limit;
}

static Axis choose_unit(const Ruling *ruling, const Limit *limit) {
    const Account *account = ruling->account;
    bool has_limits_unit = limit && !isnan(account->pace[limit->per]);
    if (has_limits_unit && limit->per != AXIS_STEP)
        return limit->per;
    Shape shape = ruling_trend(ruling)->shape;
    bool between_steps = !(phase_kind(account->growth_phase) & (PHASE_UNNAMED | PHASE_TRAIN));
    bool by_epoch = ruling->growing && account->pace[AXIS_EPOCH] > 1 && shape != SHAPE_STEADY &&
                    (between_steps || shape == SHAPE_STAIRCASE);
    return by_epoch ? AXIS_EPOCH : has_limits_unit ? limit->per : account->stretch.axis;
}

/* The rate of the owners for which `is_counted` holds. */
static double rate_of(const Account *account, bool (*is_counted)(const Owner *)) {
    double rate = 0;
    for (const Owner *owner = account->owners; owner < account->owners + account->owner_count; owner++)
        rate += is_counted(owner) ? owner->rate : 0;
    return rate;
}

static bool is_open_ended(const Owner *owner) {
    return !owner->bound.kind;
}

static void express_rate(Ruling *ruling, const Limit *limit, double needed_strength) {
    const Account *account = ruling->account;
    const Trend *trend = ruling_trend(ruling);
    double excused = account->growth.is_brief ? 0 : rate_of(account, owner_is_excused);
    ruling->growing = trend->strength >= needed_strength && excused < trend->rate.value * (1 - 1e-9);
    if (trend_grows(trend) && needed_strength > 1)
        TRACE(ruling->trace, "strong enough for a lone rank: %s; its strength is %.2f (needs %.2f)",
              yes_no(trend->strength >= needed_strength), trend->strength, needed_strength);
    ruling->per = choose_unit(ruling, limit);
    double pace = account->pace[ruling->per], margin = (trend->rate.margin + SAMPLING_ERROR * excused) * pace;
    ruling->rate = (trend->rate.value - excused) * pace;
    ruling->rate_high = ruling->rate + margin;
    /* A slope without the evidence of growth may be drift, and cannot rule out none at all. */
    ruling->rate_low = ruling->growing || ruling->rate < margin || isnan(margin) ? ruling->rate - margin : 0;
    ruling->limits[LIMIT_GROWTH] = limit ? limit->value / account->pace[limit->per] * pace : NAN;
}

bool is_large_brief_rise(const Account *account) {
    double least = BRIEF_RISE_FACTOR * metric_least_large(account->curve->metric.role);
    return account->growth.is_brief && account->growth.gain >= MAX(account->held_before, least);
}

static double length_of(const Account *account) {
    return stretch_length(&account->stretch);
}

/* Stretches that are too short leave a pass standing if steps were judged, or else most of the time was. */
static bool is_mostly_judged(const CurveSummary *curve) {
    double balance = 0;
    for (const Account *account = curve->accounts; account < curve->accounts + curve->account_count; account++) {
        if (account->stretch.kind == STRETCH_STEPS && account_is_judged(account))
            return true;
        if (account->stretch.kind != STRETCH_START_UP)
            balance += (account_is_judged(account) ? 1 : -1) * length_of(account);
    }
    return balance > 0;
}

static Reason weigh_too_short(const RankCase *rank, const Account *account) {
    const Account *judged = NULL;
    bool is_rank_judged = false;
    for (const Ruling *other = rank->rulings; other < rank->rulings + rank->count; other++) {
        if (!traits_of(other->account)->is_gated || !traits_of(other->account)->is_bytes)
            continue;
        is_rank_judged |= other == other->stretches && is_mostly_judged(other->curve);
        if (stretch_is_same(&other->account->stretch, &account->stretch) && account_is_judged(other->account))
            judged = other->account;
    }
    if (is_mostly_judged(account->curve) || (is_rank_judged && !judged))
        return REASON_SET_ASIDE;
    const Limit *limit = limit_on(rank, account);
    if (!judged || (limit && limit->metric && account->curve->metric.role != ROLE_MAIN_HEAP))
        return is_rank_judged ? REASON_SET_ASIDE : REASON_TOO_SHORT;
    /* One that ceased to be measured early on, as when CUPTI is let go, has a notice of its own. */
    const Trend *trend = &judged->growth.trend;
    return account->stretch.to[judged->stretch.axis] < (trend->start + trend->end) / 2 ? REASON_NONE : REASON_CAME_LATE;
}

static Reason weigh_against_limit(const RankCase *rank, Ruling *ruling, const Limit *given) {
    const Account *account = ruling->account, *exact = account_exact_view(account);
    double limit = ruling->limits[LIMIT_GROWTH];
    TRACE(ruling->trace, "against the limit: the rate is %s to %s per %s, and the limit is %s",
          account_amount(account, ruling->rate_low).text, account_amount(account, ruling->rate_high).text,
          axis_name(ruling->per), account_amount(account, limit).text);
    if (isnan(limit))
        return REASON_NO_UNIT;
    if (ruling->rate_low > limit)
        return REASON_OVER_LIMIT;
    /* A coarse metric's doubt counts for nothing beside an exact one that has none, unless it was asked for by name. */
    bool is_named = given->metric && account->curve->metric.role != ROLE_MAIN_HEAP && !account->curve->is_maximum;
    if (ruling->rate_high <= limit ||
        (exact && !ruling->growing && !is_named && ruling_on(rank, exact)->verdict != VERDICT_INCONCLUSIVE))
        return REASON_NONE;
    /* An interval narrows with the run's length to the power 3/2. */
    double ratio = (ruling->rate_high - ruling->rate_low) / 2 / fabs(ruling->rate - limit);
    ruling->still_needed *= CLAMP(LONGER_SPARE * pow(ratio, 2.0 / 3) - 1, LONGER_LEAST, LONGER_MOST);
    return REASON_STRADDLES;
}

static Reason weigh_by_default(const Ruling *ruling, double needed_strength) {
    const Trend *trend = ruling_trend(ruling);
    const RoleTraits *traits = traits_of(ruling->account);
    if (trend_grows(trend))
        return trend->strength >= needed_strength ? REASON_LEAK : REASON_ALONE;
    if (trend->undecided)
        return REASON_UNDECIDED;
    return ruling->curve->resolution > MAX(traits->wander, COARSE_SHARE * trend->level) ? REASON_ROUNDED : REASON_NONE;
}

Reason reason_of_total(const RankCase *rank, Ruling *ruling, double needed_strength) {
    const Account *account = ruling->account;
    const Trend *trend = ruling_trend(ruling);
    const Limit *limit = limit_on(rank, account);
    express_rate(ruling, limit, needed_strength);
    ruling->still_needed = account_is_judged(account) ? trend->end - trend->start : account->growth.shortfall;
    if (account->stretch.kind == STRETCH_START_UP) {
        TRACE(ruling->trace, "memory is expected to grow here, so it is not judged");
        return REASON_NONE;
    }
    if (!traits_of(account)->is_gated &&
        !policy_limit(rank->policy, LIMIT_GROWTH, account->curve->name, account->curve->metric)) {
        TRACE(ruling->trace, "this metric counts only if a limit names it");
        return REASON_NONE;
    }
    if (account->growth.is_brief)
        TRACE(ruling->trace, "a large rise that is too brief to judge: %s; it gains %s, and the job held %s before",
              yes_no(is_large_brief_rise(account)), account_amount(account, account->growth.gain).text,
              account_amount(account, account->held_before).text);
    if (is_large_brief_rise(account))
        return REASON_BRIEF_RISE;
    if (!account_is_judged(account))
        return weigh_too_short(rank, account);
    return limit ? weigh_against_limit(rank, ruling, limit) : weigh_by_default(ruling, needed_strength);
}

/* A few blocks that are kept can stop an allocator from using far more again. */
static bool is_pinned_by_a_leak(const RankCase *rank, const Account *account) {
    const Account *exact = account->curve->metric.role == ROLE_MAPPED ? NULL : account_exact_view(account);
    const Ruling *inner = exact ? ruling_on(rank, exact) : NULL;
    return inner && inner->verdict == VERDICT_FAIL;
}

/* Growth that has no bound, where the user has set no limit. */
static Reason weigh_leak(const Ruling *ruling, Reason total) {
    const Account *account = ruling->account;
    double rate = rate_of(account, is_open_ended);
    if (!traits_of(account)->is_bytes || total == REASON_BRIEF_RISE || total == REASON_ALONE)
        return total;
    if (total == REASON_LEAK)
        TRACE(ruling->trace, "fast enough to matter: %s; it grows %s per %s (needs %s)", yes_no(rate >= SLIGHT_RATE),
              quantity_bytes(rate).text, axis_name(account->stretch.axis), quantity_bytes(SLIGHT_RATE).text);
    return rate >= SLIGHT_RATE ? total : total == REASON_LEAK ? REASON_SLIGHT : REASON_NONE;
}

static Reason weigh_owner(const RankCase *rank, const Ruling *ruling, const Owner *owner, Reason total) {
    bool is_in_doubt = total == REASON_UNDECIDED || total == REASON_BRIEF_RISE;
    if (owner_is_excused(owner) && total != REASON_STRADDLES)
        return REASON_EXCUSED;
    if (total != REASON_LEAK && total != REASON_ALONE && !is_in_doubt)
        return total;
    if (owner->inner)
        return is_in_doubt ? REASON_NONE : REASON_EFFECT;
    if (owner->bound.kind) {
        const Forecast *forecast = &ruling->forecast;
        bool fits = !(forecast->bounded > forecast->capacity - forecast->held);
        return fits || total != REASON_LEAK ? REASON_BOUNDED : REASON_DOES_NOT_FIT;
    }
    if (owner->is_slack && !(total == REASON_LEAK && is_pinned_by_a_leak(rank, ruling->account)))
        return is_in_doubt ? REASON_NONE : REASON_SLACK;
    return weigh_leak(ruling, total);
}

/* A log does not say why its job began again, and a far shorter attempt may have ended in its warm-up. */
static bool is_short_attempt(const Account *account) {
    const CurveSummary *curve = account->curve;
    double longest = 0;
    for (int i = 0; i < curve->account_count; i++)
        longest = fmax(longest, length_of(&curve->accounts[i]));
    return curve->ledger->is_log && account->stretch.program && account->stretch.kind != STRETCH_AFTER_STEPS &&
           length_of(account) < SHORT_ATTEMPT * longest;
}

/* What the stretch makes of a reason. */
static Reason weigh_in_stretch(const Ruling *ruling, Reason reason) {
    const Account *account = ruling->account;
    bool is_doubt = reason >= REASON_UNDECIDED && reason < REASON_LEAK;
    if (reason <= REASON_SET_ASIDE || is_short_attempt(account))
        return reason <= REASON_SET_ASIDE ? reason : REASON_NONE;
    /* A loop is also judged as a part of all the steps. Only its own leak is news. */
    if (account->stretch.kind == STRETCH_LOOP && !account->stretch.follows_training && reason < REASON_LEAK)
        return REASON_NONE;
    /* After healthy training a job may well gather predictions, so only a large gain counts in full. */
    if (account->stretch.follows_training && reason != REASON_OVER_LIMIT && reason != REASON_EFFECT &&
        !reason_is_too_short(reason)) {
        double gain = account->growth.gain *
                      (reason == REASON_LEAK ? rate_of(account, is_open_ended) / account_rate(account) : 1);
        TRACE(ruling->trace, "large for a last stretch: %s; it gains %s (needs %s)",
              yes_no(gain >= account->large_gain), account_amount(account, gain).text,
              account_amount(account, account->large_gain).text);
        if (gain < account->large_gain && reason != REASON_DOES_NOT_FIT)
            return reason == REASON_LEAK                  ? REASON_LAST_STRETCH
                   : is_doubt || reason != REASON_BOUNDED ? REASON_NONE
                                                          : reason;
    }
    if ((reason == REASON_LEAK || reason == REASON_OVER_LIMIT) && account->growth.idle_share > 0) {
        TRACE(ruling->trace,
              "mostly idle: %s; the job did nothing for the last %.0f%% of the stretch (needs over %.0f%%)",
              yes_no(account->growth.idle_share > MOSTLY_IDLE), 100 * account->growth.idle_share, 100 * MOSTLY_IDLE);
        return account->growth.idle_share > MOSTLY_IDLE ? REASON_THEN_IDLE : reason;
    }
    return reason;
}

Reason reason_of_owner(const RankCase *rank, const Ruling *ruling, const Owner *owner, Reason total) {
    return owner == rank->culprit ? REASON_ENDED_JOB
                                  : weigh_in_stretch(ruling, weigh_owner(rank, ruling, owner, total));
}
