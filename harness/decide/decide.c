/* Each owner gets a reason, each reason has its verdict, and the worst verdict is the job's. */
#include <string.h>

#include "decide/rules.h"

/* Each further rank is a further chance of a false alarm, so a lone curve needs this much more strength for each
 * factor of e in their number, unless this share of them grow: noise does not agree across ranks, and leaks do. */
static const double LONE_EXTRA_STRENGTH = 0.25, RANKS_AGREE = 0.5;

static const struct {
    Verdict verdict;
    const char *text; /* for --explain */
} REASONS[REASON_COUNT] = {
    [REASON_NONE] = {VERDICT_PASS, "nothing speaks against it"},
    [REASON_EXCUSED] = {VERDICT_PASS, "it is excused"},
    [REASON_SET_ASIDE] = {VERDICT_PASS, "it is too short, and the other stretches say more"},
    [REASON_BOUNDED] = {VERDICT_WARN, "it stops within the memory that is left"},
    [REASON_SLACK] = {VERDICT_WARN, "no live block takes it, and no leak pins it"},
    [REASON_SLIGHT] = {VERDICT_WARN, "it is too slow to matter"},
    [REASON_ALONE] = {VERDICT_WARN, "the evidence is weak, and the other ranks do not agree"},
    [REASON_LAST_STRETCH] = {VERDICT_WARN, "it is modest, and follows healthy training"},
    [REASON_CAME_LATE] = {VERDICT_WARN, "it was watched too briefly, while other metrics were judged"},
    [REASON_TOO_SHORT] = {VERDICT_INCONCLUSIVE, "it was watched too briefly"},
    [REASON_UNDECIDED] = {VERDICT_INCONCLUSIVE, "it may be growing"},
    [REASON_STRADDLES] = {VERDICT_INCONCLUSIVE, "its interval holds the limit"},
    [REASON_NO_UNIT] = {VERDICT_INCONCLUSIVE, "the limit's unit was not marked"},
    [REASON_BRIEF_RISE] = {VERDICT_INCONCLUSIVE, "it rose much, too briefly to judge"},
    [REASON_THEN_IDLE] = {VERDICT_INCONCLUSIVE, "it grew until the job went idle"},
    [REASON_ROUNDED] = {VERDICT_INCONCLUSIVE, "its figures are too coarse"},
    [REASON_LEAK] = {VERDICT_FAIL, "it keeps growing"},
    [REASON_OVER_LIMIT] = {VERDICT_FAIL, "the metric grows faster than its limit"},
    [REASON_DOES_NOT_FIT] = {VERDICT_FAIL, "memory runs out before it stops"},
    [REASON_ENDED_JOB] = {VERDICT_FAIL, "the job died of it"},
    [REASON_EFFECT] = {VERDICT_FAIL, "it follows the metric inside it"},
};

const char *verdict_name(Verdict verdict) {
    static const char *const NAMES[] = {"pass", "warn", "inconclusive", "fail"};
    return NAMES[verdict];
}

double ruling_position(const Ruling *ruling, double x) {
    const Account *account = ruling->account;
    return ruling->per == account->stretch.axis
               ? x
               : account->end_at[ruling->per] + (x - ruling_trend(ruling)->end) / account->pace[ruling->per];
}

const char *ruling_phase(const Ruling *ruling) {
    if (ruling->ran_out)
        return ruling->curve->ledger->death.phase;
    if (ruling->growing && (ruling->exceeded[LIMIT_GROWTH] || ruling->verdict != VERDICT_FAIL))
        return ruling->growth_phase;
    /* A level that takes up most of the ceiling is the cause, whichever phase then went over. */
    if (ruling->exceeded[LIMIT_SKEW] || (ruling->exceeded[LIMIT_PEAK] && ruling->level > ruling->limits[LIMIT_PEAK]))
        return ruling->account->level_phase;
    return ruling->exceeded[LIMIT_PEAK] ? ruling->curve->peak_phase : NULL;
}

/* The accounts of one role in one stretch, over all ranks. */
typedef struct {
    int all, growing;
} Peers;

static Peers *peers_of(GHashTable *peers, const Account *account) {
    const Stretch *stretch = &account->stretch;
    gsize key = (((gsize)stretch->program * 256 + (guint8)stretch->loop) * STRETCH_KINDS + stretch->kind) * ROLE_COUNT +
                account->curve->metric.role;
    Peers *found = g_hash_table_lookup(peers, GSIZE_TO_POINTER(key));
    if (!found)
        g_hash_table_insert(peers, GSIZE_TO_POINTER(key), found = g_new0(Peers, 1));
    return found;
}

static double needed_strength(const Peers *peers) {
    return peers->growing >= MAX(2, RANKS_AGREE * peers->all) ? 1 : 1 + LONE_EXTRA_STRENGTH * log(peers->all);
}

/* The worst verdict; then an owner of this metric's own; then the faster. */
static bool speaks_rather(const Ruling *ruling, int index, int other) {
    const Owner *owners = ruling->account->owners;
    if (ruling->owners[index].verdict != ruling->owners[other].verdict)
        return ruling->owners[index].verdict > ruling->owners[other].verdict;
    if (!owners[index].inner != !owners[other].inner)
        return !owners[index].inner;
    return owners[index].rate > owners[other].rate;
}

static void rule_on_growth(const RankCase *rank, Ruling *ruling, double strength) {
    const Account *account = ruling->account;
    Reason total = reason_of_total(rank, ruling, strength);
    int worst = 0;
    for (int i = 0; i < account->owner_count; i++) {
        const Owner *owner = &account->owners[i];
        Reason reason = reason_of_owner(rank, ruling, owner, total);
        Verdict verdict = REASONS[reason].verdict;
        if (reason == REASON_EFFECT)
            verdict = MIN(REASONS[total].verdict, ruling_on(rank, owner->inner)->verdict);
        ruling->owners[i] = (OwnerRuling){verdict, reason, false};
        worst = speaks_rather(ruling, i, worst) ? i : worst;
        if (account->stretch.kind != STRETCH_START_UP && (owner->rate > 0 && (ruling->growing || reason)))
            TRACE(ruling->trace, "owner %d: %s, since %s", i + 1, verdict_name(verdict), REASONS[reason].text);
        else if (reason)
            TRACE(ruling->trace, "%s, since %s", verdict_name(verdict), REASONS[reason].text);
    }
    const Owner *owner = &account->owners[worst];
    const Ruling *inner = owner->inner ? ruling_on(rank, owner->inner) : NULL;
    ruling->verdict = ruling->owners[worst].verdict;
    ruling->reason = ruling->owners[worst].reason;
    ruling->is_effect = inner != NULL;
    ruling->exceeded[LIMIT_GROWTH] = ruling->verdict == VERDICT_FAIL;
    if (ruling->growing || ruling->reason == REASON_BRIEF_RISE || ruling->reason == REASON_BOUNDED)
        ruling->kind = inner ? inner->kind : owner->kind;
    /* An outer metric is polled, so the one that is read at the marks knows the phase better. */
    ruling->growth_phase = inner && inner->growing ? inner->growth_phase : account->growth_phase;
}

static void express_forecast(Ruling *ruling, Forecast on_axis) {
    ruling->forecast = on_axis;
    ruling->forecast.expected = ruling_position(ruling, on_axis.expected);
    ruling->forecast.earliest = ruling_position(ruling, on_axis.earliest);
    ruling->forecast.latest = ruling_position(ruling, on_axis.latest);
    ruling->forecast.rate *= ruling->account->pace[ruling->per];
}

/* Returns the curve of the memory that the rank suddenly ran out of, or NULL. */
static const CurveSummary *rule_on_rank(RankCase rank, Course course, Demands *demands, GHashTable *peers) {
    bool has_survived = (course == COURSE_FINISHED || course == COURSE_RUNNING) && !rank.ledger->death.victim;
    Resource resource = has_survived ? RESOURCE_NONE : rank.ledger->death.resource;
    bool has_died = resource || course == COURSE_FAILED;
    const Owner *last =
        has_died || course == COURSE_BROKEN_OFF ? forecast_culprit(demands, rank.ledger, resource) : NULL;
    rank.culprit = has_died ? last : NULL;
    for (Ruling *ruling = rank.rulings; ruling < rank.rulings + rank.count; ruling++) {
        const Account *account = ruling->account;
        ruling->forecast = forecast_of(demands, account);
        rule_on_growth(&rank, ruling, needed_strength(peers_of(peers, account)));
        bool counts = metric_traits(account->curve->metric.role)->is_gated || ruling->verdict != VERDICT_PASS;
        express_forecast(ruling, ruling->growing && counts ? ruling->forecast : FORECAST_NONE);
        for (int i = 0; i < account->owner_count; i++)
            ruling->owners[i].is_at_limit = !has_died && &account->owners[i] == last;
    }
    return resource ? death_find_sudden(&rank) : NULL;
}

/* The worst verdict; then the greater growth; and among those that pass, the main work. */
static bool shows_more(const Ruling *a, const Ruling *b) {
    const Stretch *first = &a->account->stretch, *second = &b->account->stretch;
    if (a->verdict != b->verdict)
        return a->verdict > b->verdict;
    if (reason_is_too_short(a->reason) != reason_is_too_short(b->reason))
        return reason_is_too_short(b->reason);
    if (account_is_judged(a->account) != account_is_judged(b->account) && a->verdict == VERDICT_PASS)
        return account_is_judged(a->account);
    if ((first->kind == STRETCH_START_UP) != (second->kind == STRETCH_START_UP))
        return second->kind == STRETCH_START_UP;
    bool is_lesser = first->kind == STRETCH_LOOP || first->follows_training;
    if (is_lesser != (second->kind == STRETCH_LOOP || second->follows_training))
        return !is_lesser;
    if (a->verdict == VERDICT_FAIL)
        return a->account->growth.gain > b->account->growth.gain;
    if ((first->kind == STRETCH_STEPS) != (second->kind == STRETCH_STEPS))
        return first->kind == STRETCH_STEPS;
    return stretch_length(first) > stretch_length(second);
}

static Ruling *choose_shown(Ruling *stretches) {
    Ruling *shown = stretches, *end = stretches + stretches->curve->account_count;
    for (Ruling *ruling = stretches; ruling < end; ruling++)
        shown = shows_more(ruling, shown) ? ruling : shown;
    /* Ranks and runs are compared by their levels, which only steps take at one and the same point of the work. */
    const Stretch *own = &shown->account->stretch;
    for (const Ruling *ruling = stretches; ruling < end && own->kind == STRETCH_AFTER_STEPS; ruling++)
        if (ruling->account->stretch.kind == STRETCH_STEPS && ruling->account->stretch.program == own->program)
            shown->level = ruling->level;
    return shown;
}

static void rule_on_level(Ruling *ruling, const Policy *policy) {
    const Limit *limit = policy_limit(policy, LIMIT_PEAK, ruling->curve->name, ruling->curve->metric);
    const double amounts[] = {[LIMIT_PEAK] = ruling->curve->peak, [LIMIT_SKEW] = ruling->skew};
    ruling->limits[LIMIT_PEAK] = limit ? limit->value : NAN;
    for (LimitKind kind = LIMIT_PEAK; kind <= LIMIT_SKEW; kind++) {
        ruling->exceeded[kind] = amounts[kind] > ruling->limits[kind];
        ruling->verdict = ruling->exceeded[kind] ? VERDICT_FAIL : ruling->verdict;
        if (!isnan(ruling->limits[kind]))
            TRACE(ruling->trace, "over --%s: %s; over the whole job it is %s, and the limit is %s", limit_option(kind),
                  yes_no(ruling->exceeded[kind]), account_amount(ruling->account, amounts[kind]).text,
                  account_amount(ruling->account, ruling->limits[kind]).text);
    }
}

/* A slip in a metric's name must not pass for a met limit. */
static Verdict find_unused_limits(Decision *decision, const Policy *policy) {
    Verdict verdict = decision->count ? VERDICT_PASS : VERDICT_INCONCLUSIVE;
    for (guint i = 0; i < policy->limits->len; i++) {
        const Limit *limit = &g_array_index(policy->limits, Limit, i);
        bool applies = !limit->metric;
        for (size_t j = 0; j < decision->count && !applies; j++)
            applies = limit_covers(limit, decision->rulings[j].curve->name, decision->rulings[j].curve->metric);
        if (applies)
            continue;
        g_ptr_array_add(decision->unused_limits, g_strdup_printf("--%s %s", limit_option(limit->kind), limit->text));
        verdict = !strpbrk(limit->metric, "*?") && limit->kind != LIMIT_CAPACITY ? VERDICT_INCONCLUSIVE : verdict;
    }
    return verdict;
}

static void add_blank_rulings(GArray *rulings, const RankLedger *ledger, GHashTable *peers) {
    for (const CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++) {
        for (const Account *account = curve->accounts; account < curve->accounts + curve->account_count; account++) {
            Ruling ruling = {.curve = curve,
                             .account = account,
                             .owners = g_new(OwnerRuling, (size_t)account->owner_count),
                             .limits = {NAN, NAN, NAN},
                             .level = account->growth.trend.level,
                             .skew = NAN,
                             .trace = account->trace ? g_string_new(NULL) : NULL};
            g_array_append_val(rulings, ruling);
            Peers *like = peers_of(peers, account);
            *like = (Peers){like->all + 1, like->growing + account_grows(account)};
        }
    }
}

Decision *decide(const GPtrArray *ledgers, const Policy *policy, Course course) {
    g_autoptr(GHashTable) peers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) ran_out = g_hash_table_new(NULL, NULL);
    g_autoptr(Demands) demands = demands_new(ledgers, policy);
    GArray *blanks = g_array_new(FALSE, FALSE, sizeof(Ruling));
    for (guint i = 0; i < ledgers->len; i++)
        add_blank_rulings(blanks, ledgers->pdata[i], peers);
    Decision *decision = g_new(Decision, 1);
    *decision = (Decision){
        .count = blanks->len, .shown = g_ptr_array_new(), .unused_limits = g_ptr_array_new_with_free_func(g_free)};
    Ruling *rulings = decision->rulings = (Ruling *)g_array_free(blanks, FALSE);
    for (size_t first = 0, end = 0; first < decision->count; first = end) {
        for (; end < decision->count && rulings[end].curve->ledger == rulings[first].curve->ledger; end++)
            rulings[end].stretches = &rulings[end] - (rulings[end].account - rulings[end].curve->accounts);
        const CurveSummary *fatal =
            rule_on_rank((RankCase){rulings[first].curve->ledger, rulings + first, end - first, policy, NULL}, course,
                         demands, peers);
        if (fatal)
            g_hash_table_add(ran_out, (gpointer)fatal);
    }
    for (size_t first = 0; first < decision->count; first += (size_t)rulings[first].curve->account_count)
        g_ptr_array_add(decision->shown, choose_shown(rulings + first));
    skew_measure(decision->shown, policy);
    decision->verdict = find_unused_limits(decision, policy);
    for (guint i = 0; i < decision->shown->len; i++) {
        Ruling *ruling = decision->shown->pdata[i];
        rule_on_level(ruling, policy);
        decision->verdict = MAX(decision->verdict, ruling->verdict);
        if (g_hash_table_contains(ran_out, ruling->curve)) {
            ruling->ran_out = true;
            ruling->verdict = VERDICT_FAIL;
            TRACE(ruling->trace, "fail, since the job ran out of this memory");
        }
    }
    return decision;
}

void decision_free(Decision *decision) {
    for (size_t i = 0; i < decision->count; i++) {
        g_free(decision->rulings[i].owners);
        if (decision->rulings[i].trace)
            g_string_free(decision->rulings[i].trace, TRUE);
    }
    g_free(decision->rulings);
    g_ptr_array_unref(decision->shown);
    g_ptr_array_unref(decision->unused_limits);
    g_free(decision);
}
