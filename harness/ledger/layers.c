/* What other metrics know of an account's growth: the part that an inner metric counts too, the part that an allocator
 * keeps free, and the pages of blocks that were counted when they were taken. */
#include "ledger/draft.h"

/* An inner metric says something only if it was watched to within this share of the outer one's end. */
static const double COVER_SLACK = 0.15;
/* Mappings are untouched if resident memory rises by less than this share of them. */
static const double UNTOUCHED_SHARE = 0.1;

/* How much faster than what is inside it a metric may grow, as a share of that. The two are read at other moments and
 * with other noise. Beyond that, a framework's cache is cut into pieces, and a pool maps far ahead. */
static double overhead_of(Role role) {
    return role == ROLE_LIVE || role == ROLE_USED ? 0.5 : role == ROLE_RESERVED ? 2 : role == ROLE_MAPPED ? 15 : 1;
}

static const Draft *draft_of(const GArray *drafts, const Account *account) {
    for (guint i = 0; account && i < drafts->len; i++)
        if (g_array_index(drafts, Draft, i).account == account)
            return &g_array_index(drafts, Draft, i);
    return NULL;
}

/* The sibling, if it was watched for as long, so that its being flat says something. */
static const Account *covering(const Account *outer, Role role) {
    const Account *inner = account_sibling(outer, role);
    const Trend *trend = &outer->growth.trend;
    if (!inner || !account_is_judged(outer))
        return inner;
    bool is_long = inner->end_at[outer->stretch.axis] >= trend->end - COVER_SLACK * (trend->end - trend->start);
    return account_is_judged(inner) && is_long ? inner : NULL;
}

const Account *account_exact_view(const Account *account) {
    const CurveSummary *curve = account->curve;
    const RoleTraits *traits = metric_traits(curve->metric.role);
    if (curve->is_maximum)
        return account_sibling(account, curve->metric.role);
    const Account *view = traits->is_bytes ? covering(account, traits->on_device ? ROLE_ALLOCATED : ROLE_HEAP) : NULL;
    bool lacks_mappings =
        curve->metric.role == ROLE_RESIDENT && account_sibling(account, ROLE_MAPPED) && !covering(account, ROLE_MAPPED);
    return view == account || lacks_mappings ? NULL : view;
}

/* What `part` gains within the growth of `outer`. An inexact metric counts only if it grows, since a single large
 * mapping says nothing of the pages that are touched later. */
static double rate_within(const Account *outer, const Account *part, const GArray *drafts, bool only_if_growing) {
    if (!part)
        return 0;
    if (outer->growth.is_brief && part->growth.is_brief)
        return part->growth.gain / (growth_to(outer) - growth_from(outer));
    const Growth *growth = &part->growth;
    if (part->stretch.axis != outer->stretch.axis ||
        (only_if_growing && !account_grows(part) && !growth->trend.undecided))
        return 0;
    double fitted = growth_of_part(outer, &draft_of(drafts, part)->series).slope;
    return fmax(fmax(fitted, account_grows(part) ? growth->trend.rate.value : 0), 0);
}

/* Where a metric one level down is missing, those inside that one stand in for it. */
static unsigned measured_inner_roles(const Account *account, Role role) {
    unsigned roles = 0;
    for (Role inner = 0; inner < role; inner++) {
        const Account *sibling = metric_inner_roles(role) & ROLE_BIT(inner) ? account_sibling(account, inner) : NULL;
        if (sibling && (account_grows(sibling) || covering(account, inner)))
            roles |= ROLE_BIT(inner);
        else if (metric_inner_roles(role) & ROLE_BIT(inner))
            roles |= measured_inner_roles(account, inner);
    }
    return roles;
}

static void take_inner(Division *division, const Account *inner, double rate) {
    const Account *account = division->draft->account;
    if (!(rate > 0 && division->left > 0))
        return;
    Share *share = division_add(division, (Owner){.held = NAN, .inner = inner});
    division_take(division, share, NULL, MIN(rate, division->left));
    double margin = account_grows(inner) ? inner->growth.trend.rate.margin : 0;
    share->error = overhead_of(account->curve->metric.role) * (rate + margin) + margin;
    if (account_grows(inner) && division->shares->len == 1)
        share->error += fmax(account->growth.trend.rate.margin, 0);
}

/* The pages of a block that is counted as it is taken, and that piles up there. */
static bool grows_inside(const CodeLine *line, const Division *division) {
    for (guint i = 0; i < division->shares->len; i++) {
        const Account *inner = ((const Share *)division->shares->pdata[i])->owner.inner;
        for (int j = 0; account_grows(inner) && j < inner->line_count; j++)
            if (inner->lines[j].site == line->origin.site)
                return true;
    }
    return false;
}

void layers_take_inner(Division *division, const GArray *drafts) {
    const Account *account = division->draft->account;
    Role role = account->curve->metric.role;
    const Account *plain = account->curve->is_maximum ? account_sibling(account, role) : NULL;
    /* A logged maximum never falls, so beside the figure itself only its steady growth says anything. */
    if (plain && (account_grows(plain) || !account_grows(account) || account->growth.trend.shape == SHAPE_STAIRCASE))
        take_inner(division, plain, division->left);
    unsigned roles = measured_inner_roles(account, role);
    for (Role each = 0; each < role; each++) {
        const Account *inner = roles & ROLE_BIT(each) ? account_sibling(account, each) : NULL;
        /* A part of a whole grows by itself where the whole is too noisy to show it. */
        bool is_part = role == ROLE_MAIN_HEAP || role == ROLE_MOST_DESCRIPTORS;
        if (!inner || (is_part && account_grows(account) && !account_grows(inner)))
            continue;
        double rate = is_part ? division->left : rate_within(account, inner, drafts, !metric_traits(each)->is_exact);
        if (role == ROLE_WORKERS && each == ROLE_HEAP)
            rate -= rate_within(account, account_sibling(account, ROLE_MAIN_HEAP), drafts, false);
        take_inner(division, inner, rate);
    }
    CodeLine *line = NULL;
    for (guint i = 0; role == ROLE_RESIDENT && (line = line_at(division->draft->lines, i)); i++)
        line->left *= !grows_inside(line, division);
}

/* What the stacks of `role` held at the stretch's end: those of one site, or with NULL of any. */
static double held_by_stacks(const Draft *draft, Role role, const char *site) {
    const char *metric = metric_name((Metric){role, -1});
    g_autoptr(GPtrArray) stacks = g_ptr_array_new();
    for (guint i = 0; i < draft->rank->sites->len; i++) {
        SiteCurve *each = draft->rank->sites->pdata[i];
        if (each->metric == metric && (!site || each->site == site))
            g_ptr_array_add(stacks, each);
    }
    double to = growth_to(draft->account);
    return stacks_held_at(draft, stacks, to - (to - growth_from(draft->account)) / BLOCKS);
}

/* A block from malloc is in the heap while its pages are still being touched, so its size is their bound. A raw
 * mapping has none: when it is full, its allocator takes another. */
void layers_take_blocks(Division *division) {
    const Draft *draft = division->draft;
    const Account *account = draft->account, *heap = account_exact_view(account);
    if (draft->curve->metric.role != ROLE_RESIDENT || !heap || !(division->left > 0))
        return;
    Share *share = NULL;
    CodeLine *line = NULL;
    double unsited = division->left;
    for (guint i = 0; (line = line_at(draft->lines, i)); i++) {
        double size = line->left > 0 ? held_by_stacks(draft, ROLE_HEAP, line->origin.site) : 0;
        unsited -= line->left;
        if (size < line->held || size == 0)
            continue;
        share = share ? share : division_add(division, (Owner){.kind = KIND_BOUNDED, .bound = {.kind = BOUND_BLOCK}});
        share->owner.held += line->held;
        share->owner.bound.full += size;
        share->owner.bound.room += size - line->held;
        share->error += line->left * overhead_of(ROLE_RESIDENT);
        division_take(division, share, line, MIN(line->left, division->left));
        line->left = 0;
    }
    /* The pages of smaller blocks are not counted. But what the heap holds beyond resident memory is untouched. */
    const Account *mapped = account_sibling(account, ROLE_MAPPED);
    double arenas = mapped ? fdim(mapped->growth.trend.level, held_by_stacks(draft, ROLE_MAPPED, NULL)) : 0;
    double room =
        MIN(heap->growth.trend.level + arenas - account->crests.crest, held_by_stacks(draft, ROLE_HEAP, NULL));
    if (!share && unsited > division_error(division) && room > metric_traits(ROLE_RESIDENT)->floor)
        division_take(
            division,
            division_add(division,
                         (Owner){.kind = KIND_BOUNDED, .held = NAN, .bound = {BOUND_BLOCK, NAN, .room = room}}),
            NULL, unsited);
}

static void take_slack(Division *division, Kind kind, double rate) {
    Share *share = division_add(division, (Owner){.kind = kind, .held = NAN, .is_slack = true});
    division_take(division, share, NULL, MIN(rate, division->left));
    share->error = share->owner.rate * overhead_of(ROLE_RESIDENT);
}

/* A flat heap alone excuses nothing, since mappings and other allocators pass it by. It takes malloc's own accounts,
 * or a rise that is no more than a healthy job wanders by. */
static void take_mallocs_slack(Division *division, const GArray *drafts) {
    const Account *account = division->draft->account, *accounts = account_sibling(account, ROLE_FREE);
    double gain = division->left * (growth_to(account) - growth_from(account));
    bool is_small = gain <= metric_traits(ROLE_RESIDENT)->wander;
    double freed = rate_within(account, accounts, drafts, false);
    TRACE(account->trace, "what malloc holds free grows at %s",
          accounts ? account_amount(account, freed).text : "an unknown rate");
    /* Free blocks that were given back to the kernel become resident again as they are used. */
    if (accounts && is_small && accounts->growth.trend.level >= gain)
        take_slack(division, KIND_RETENTION, division->left);
    else if (division_matters(division, freed))
        take_slack(division, KIND_RETENTION, freed);
    else if (!accounts && (is_small || !account_grows(account)))
        take_slack(division, KIND_RESIDENT, division->left);
}

/* Another tool's log may give one process's resident memory beside that of its whole tree. */
static bool grows_in_other_processes(const Account *tree) {
    const RankLedger *ledger = tree->curve->ledger;
    for (const CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++)
        for (const Account *part = curve->accounts; part < curve->accounts + curve->account_count; part++)
            if (curve->metric.role == ROLE_RESIDENT && stretch_is_same(&part->stretch, &tree->stretch) &&
                account_is_judged(part) && !account_grows(part) &&
                tree->growth.trend.level - part->growth.trend.level > metric_traits(ROLE_RESIDENT)->wander)
                return true;
    return false;
}

void layers_take_slack(Division *division, const GArray *drafts) {
    const Account *account = division->draft->account;
    Role role = account->curve->metric.role;
    if (!(division->left > division_error(division)) || !account_exact_view(account) || account->curve->is_maximum)
        return;
    if (role == ROLE_RESIDENT && !(account_grows(account) && grows_in_other_processes(account)))
        take_mallocs_slack(division, drafts);
    else if (role == ROLE_RESERVED)
        take_slack(division, KIND_DEVICE_CACHE, division->left);
    else if (role == ROLE_WORKERS && !account_grows(account)) /* their free bytes are not known apart */
        take_slack(division, KIND_RESIDENT, division->left);
}

/* Address space that is never touched costs nothing. */
static bool is_untouched(const Account *mapped) {
    const Account *resident = account_sibling(mapped, ROLE_RESIDENT), *heap = account_sibling(mapped, ROLE_HEAP);
    const Account *shared = account_sibling(mapped, ROLE_SHARED);
    if (!resident || !account_grows(mapped))
        return false;
    double touched = resident->growth.trend.rate.value + resident->growth.trend.rate.margin;
    touched += shared && account_grows(shared) ? account_rate(shared) : 0;
    /* The heap's pages say nothing of them, unless so few are left that the heap's error could hide them. */
    if (heap && account_grows(heap) && account_rate(heap) < account_rate(mapped))
        touched -= account_rate(heap);
    return touched < UNTOUCHED_SHARE * account_rate(mapped) &&
           (!account_grows(resident) || (heap && account_grows(heap)));
}

Owner layers_rest(const Account *account) {
    static const Kind KINDS[ROLE_COUNT] = {
        [ROLE_HEAP] = KIND_HEAP,
        [ROLE_MAIN_HEAP] = KIND_HEAP,
        [ROLE_ALLOCATED] = KIND_TENSORS,
        [ROLE_PINNED] = KIND_PINNED,
        [ROLE_MAPPED] = KIND_MAPPINGS,
        [ROLE_WORKERS] = KIND_COPY_ON_WRITE,
        [ROLE_SHARED] = KIND_SHARED,
        [ROLE_PROCESSES] = KIND_PROCESSES,
        [ROLE_DESCRIPTORS] = KIND_DESCRIPTORS,
        [ROLE_THREADS] = KIND_THREADS,
        [ROLE_RESERVED] = KIND_DEVICE,
        [ROLE_USED] = KIND_DEVICE,
        [ROLE_RESIDENT] = KIND_RESIDENT,
        [ROLE_LIVE] = KIND_DEVICE,
        [ROLE_POOL] = KIND_POOL,
        [ROLE_OBJECT_STORE] = KIND_OBJECT_STORE,
    };
    Role role = account->curve->metric.role;
    Owner rest = {.kind = KINDS[role], .held = NAN, .is_slack = role == ROLE_MAPPED && is_untouched(account)};
    if (role == ROLE_RESIDENT && !account->curve->is_maximum && account_exact_view(account))
        rest.kind = grows_in_other_processes(account) ? KIND_COPY_ON_WRITE : KIND_OUTSIDE_MALLOC;
    else if ((role == ROLE_LIVE || role == ROLE_USED) && covering(account, ROLE_RESERVED))
        rest.kind = KIND_OUTSIDE_FRAMEWORK;
    return rest;
}
