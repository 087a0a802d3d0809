/* Which Python containers hold an account's growth, and which lines fill them. A wrong holder is worse than none. */
#include "ledger/draft.h"

/* Sizes are estimates, most of all those of autograd nodes, so a holder need not account for every byte. */
static const double LEAST_SHARE = 0.08;   /* of the growth, to be one of its causes */
static const double LEAST_OF_PART = 0.35; /* of a part of the growth, to be named as its holder */
static const double MOST_OF_PART = 2.5;   /* where there are several to choose from */
static const double MOST_IF_ALONE = 10; /* a holder that outgrows the curve by more is something that comes and goes */
/* A bounded holder's lines may have this share more than it has counted. */
static const double COUNT_ERROR = 0.18;
/* Other lines may add this share to it, or so many bytes to each item: malloc rounds large blocks up to pages. */
static const double UNCOUNTED_SHARE = 0.05, UNCOUNTED_PER_ITEM = 4096;
/* It takes this share of a rate's window to see what follows a container that has filled. */
static const double LEAST_AFTER_FULL = 0.15;
/* A line that the only holder has no room for is a cause of its own, if it has this share of the growth. */
static const double LEAST_UNHELD = 0.25;

static Claim *claim_at(const GArray *claims, guint index) {
    return index < claims->len ? &g_array_index(claims, Claim, index) : NULL;
}

/* How much of the account's axis a sighting covers. A worker counts no steps, so its span comes from the time. */
static double span_on_axis(const Holder *holder, const Account *account) {
    double span = holder->span[account->stretch.axis];
    return span > 0 ? span : holder->span[AXIS_TIME] * account->pace[AXIS_TIME];
}

/* Whether most of the sighting lies where the curve grows. A list that was filled at start-up explains nothing, and
 * neither does one of another program, whose steps have the same numbers. */
static bool is_timely(const Holder *holder, const Account *account) {
    const Trend *trend = &account->growth.trend;
    const Stretch *stretch = &account->stretch;
    double span = span_on_axis(holder, account), end = holder->at[stretch->axis];
    double onset = isnan(trend->onset) ? trend->start : trend->onset;
    double overlap = MIN(end, trend->end) - MAX(end - span, onset);
    if (holder->at[AXIS_TIME] < stretch->from[AXIS_TIME] ||
        holder->at[AXIS_TIME] - holder->span[AXIS_TIME] > stretch->to[AXIS_TIME])
        return false;
    return span > 0 && overlap > 0 && overlap >= MIN(span, trend->end - onset) / 2;
}

/* Without steps a job's pace changes, so a gain over a sighting's span is scaled as the fastest line's is. */
static double change_of_pace(const Draft *draft, const Holder *holder, double span) {
    const CodeLine *line = line_at(draft->lines, 0);
    Axis axis = draft->piece.stretch.axis;
    if (!line || !line->grows || (axis != AXIS_TIME && holder->span[axis] > 0))
        return 1;
    double from = MAX(holder->at[axis] - span, draft->account->growth.trend.start);
    double to = MIN(holder->at[axis], draft->account->growth.trend.end), gain = line_gain(draft, line, from, to);
    return gain > 0 ? CLAMP(line->origin.rate * (to - from) / gain, 0.5, 2) : 1;
}

static Claim claim_of(const Draft *draft, const Holder *holder, const HolderAmount *amount) {
    const Account *account = draft->account;
    double span = span_on_axis(holder, account), per_unit = change_of_pace(draft, holder, span) / span;
    Claim claim = {
        holder,         amount->gained * per_unit, MAX(holder->items_gained, 0) * per_unit, amount->held, .full = NAN,
        .stops_at = NAN};
    claim.left = claim.rate;
    if (!(holder->bound >= holder->items && holder->items_gained > 0))
        return claim;
    double spans_left = (holder->bound - holder->items) / holder->items_gained;
    claim.full = amount->held + amount->gained * spans_left;
    claim.stops_at = holder->at[account->stretch.axis] + spans_left / per_unit;
    /* The slope of a line through a rise that stops at this share of the way. */
    double way = CLAMP((claim.stops_at - growth_from(account)) / (growth_to(account) - growth_from(account)), 0, 1);
    claim.left *= way * way * (3 - 2 * way);
    /* What the total still gains once the container is full is not the container's. */
    if (way < 1 - LEAST_AFTER_FULL && account_is_judged(account)) {
        Account since = *account;
        since.growth.trend.rate.from = MAX(claim.stops_at, growth_from(account));
        claim.left = MIN(claim.left, fdim(account_rate(account), growth_of_part(&since, &draft->series).slope));
    }
    return claim;
}

static bool is_same_holder(const Holder *a, const Holder *b) {
    return a && a->path == b->path && a->file == b->file && a->in_worker == b->in_worker && a->process == b->process;
}

/* Each worker has its own copy of a holder, and they add up. */
static void add_claim(GArray *claims, Claim claim) {
    Claim *known = NULL;
    for (guint i = 0; (known = claim_at(claims, i)) && !is_same_holder(known->holder, claim.holder);)
        i++;
    if (!known) {
        g_array_append_val(claims, claim);
        return;
    }
    *known = (Claim){known->holder->retained_at ? known->holder : claim.holder,
                     known->rate + claim.rate,
                     known->items_rate + claim.items_rate,
                     known->held + claim.held,
                     known->left + claim.left,
                     known->full + claim.full,
                     isnan(claim.stops_at) ? NAN : MAX(claim.stops_at, known->stops_at)};
}

/* A holder counts all its host memory as one figure, of which the inner metrics have had their part. */
static double taken_before(const Account *account, const Holder *holder) {
    const HolderAmount *amount = holder_amount(holder, account->curve->metric);
    double taken = 0;
    for (Role role = 0; role < account->curve->metric.role && account->curve->metric.role != ROLE_MAIN_HEAP; role++) {
        const Account *other = role == ROLE_MAIN_HEAP ? NULL : account_sibling(account, role);
        for (int i = 0; other && holder_amount(holder, other->curve->metric) == amount && i < other->owner_count; i++)
            taken += is_same_holder(other->owners[i].holder, holder) ? other->owners[i].rate : 0;
    }
    return taken;
}

static int larger_first(gconstpointer a, gconstpointer b) {
    double first = ((const Claim *)a)->left, second = ((const Claim *)b)->left;
    return (first < second) - (first > second);
}

GArray *holders_claims(const Draft *draft) {
    const Account *account = draft->account;
    const GPtrArray *sightings = draft->rank->holders;
    GArray *claims = g_array_new(FALSE, FALSE, sizeof(Claim));
    const Growth *growth = &account->growth;
    if (!sightings->len || !(account_grows(account) || growth->trend.undecided || growth->is_brief))
        return claims;
    /* The last sighting of each counts. But one that finds it full does not tell since when, and the one before does.
     */
    g_autoptr(GHashTable) last = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < sightings->len; i++) {
        const Holder *holder = sightings->pdata[i], *before = g_hash_table_lookup(last, holder->id);
        bool has_filled = before && holder->items >= holder->bound && before->items < before->bound;
        if (!has_filled && is_timely(holder, account) && !sources_own_holder(draft->policy, holder))
            g_hash_table_insert(last, (gpointer)holder->id, (gpointer)holder);
    }
    for (guint i = 0; i < sightings->len; i++) {
        const Holder *holder = sightings->pdata[i];
        const HolderAmount *amount = holder_amount(holder, account->curve->metric);
        if (g_hash_table_lookup(last, holder->id) == holder && amount && amount->gained > 0)
            add_claim(claims, claim_of(draft, holder, amount));
    }
    Claim *claim = NULL;
    for (guint i = 0; (claim = claim_at(claims, i)); i++)
        claim->left = fdim(claim->left, taken_before(account, claim->holder));
    g_array_sort(claims, larger_first);
    return claims;
}

static Owner owner_of(const Division *division, const Claim *claim) {
    Owner owner = layers_rest(division->draft->account);
    owner.holder = claim->holder;
    owner.held = claim->held;
    owner.holder_rate = claim->rate;
    owner.items_rate = claim->items_rate;
    return owner;
}

static double unsited(const Division *division) {
    double rate = division->left;
    const CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++)
        rate -= line->left;
    return MAX(rate, 0);
}

/* What a holder has in Python's arenas or in a pool is no reason to give it a line of the heap. */
static double grows_elsewhere(const Account *account) {
    double rate = 0;
    for (Role role = ROLE_POOL; account->curve->metric.role == ROLE_HEAP && role <= ROLE_MAPPED; role++) {
        const Account *other = account_sibling(account, role);
        rate += other && account_grows(other) ? account_rate(other) : 0;
    }
    return rate;
}

/* In the order of the evidence that the bytes are the holder's. */
typedef enum { FROM_OWN_LINE, FROM_VISIBLE_LINES, FROM_NO_LINE, FROM_OTHER_LINES, FROM_COUNT } From;

static void fill(Division *division, Share *share, Claim *claim, From from) {
    double before = share->owner.rate;
    double spare = from == FROM_OTHER_LINES ? grows_elsewhere(division->draft->account) : 0;
    CodeLine *line = NULL;
    if (from == FROM_NO_LINE)
        division_take(division, share, NULL, MIN(claim->left, unsited(division)));
    for (guint i = 0; from != FROM_NO_LINE && (line = line_at(division->draft->lines, i)); i++) {
        double wanted = claim->left - (share->owner.rate - before) - spare;
        bool fits = from == FROM_OWN_LINE
                        ? line->origin.site == claim->holder->retained_at && line->is_visible
                        : line->is_visible == (from == FROM_VISIBLE_LINES) && wanted >= line->left / 2;
        if (fits && wanted > 0)
            division_take(division, share, line, MIN(MIN(wanted, line->left), division->left));
    }
    claim->left -= share->owner.rate - before;
}

void holders_take_bounded(Division *division, const GArray *claims) {
    const Account *account = division->draft->account;
    g_autofree Share **shares = g_new0(Share *, claims->len + 1);
    Claim *claim = NULL;
    for (guint i = 0; (claim = claim_at(claims, i)); i++) {
        if (isnan(claim->stops_at) ||
            (claim->stops_at < growth_to(account) && !division_matters(division, claim->left)))
            continue;
        shares[i] = division_add(division, owner_of(division, claim));
        shares[i]->owner.kind = KIND_BOUNDED;
        shares[i]->owner.is_slack = false;
        shares[i]->owner.bound = (Bound){BOUND_CONTAINER, claim->full, .stops_at = claim->stops_at};
        bool has_graphs = claim->holder->kind == HOLDER_GRAPHS;
        if (metric_resource(account->curve->metric) == RESOURCE_HOST_MEMORY)
            division->allowance += has_graphs ? claim->rate
                                              : MAX(UNCOUNTED_SHARE * claim->left,
                                                    MIN(UNCOUNTED_PER_ITEM * claim->items_rate, claim->rate));
    }
    for (From from = 0; from < FROM_COUNT; from++)
        for (guint i = 0; (claim = claim_at(claims, i)); i++)
            if (shares[i])
                fill(division, shares[i], claim, from);
    for (guint i = 0; i < claims->len; i++)
        if (shares[i])
            shares[i]->error = COUNT_ERROR * shares[i]->owner.rate;
}

static bool is_unbounded(const Claim *claim) {
    return claim->holder->kind != HOLDER_NONE && isnan(claim->stops_at);
}

/* A sighting may be old, or of a container that is emptied now and then. Its line tells, where it has one. */
static bool goes_on(const Division *division, const Claim *claim) {
    const Account *account = division->draft->account;
    const Trend *trend = &account->growth.trend;
    const CodeLine *line = NULL;
    bool has_line = false;
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++) {
        if (line->origin.site == claim->holder->retained_at && line->grows)
            return true;
        has_line |= line->origin.site == claim->holder->retained_at && !line->store;
    }
    return !has_line && claim->holder->at[account->stretch.axis] > (trend->start + trend->end) / 2 &&
           claim->held <= MOST_OF_PART * claim->rate * (trend->end - trend->start);
}

double holders_proven(const Division *division, const GArray *claims) {
    double rate = 0;
    const Claim *claim = NULL;
    for (guint i = 0; (claim = claim_at(claims, i)); i++)
        if (is_unbounded(claim) && claim->left <= MOST_OF_PART * division->left && goes_on(division, claim))
            rate += claim->left;
    return MIN(rate, fmax(division->left, 0));
}

/* The holder behind so much growth, which `site` allocates unless it is NULL. */
static const Claim *pick(const GPtrArray *candidates, double rate, const char *site) {
    const Claim *best = NULL;
    for (guint i = 0; i < candidates->len; i++) {
        const Claim *claim = candidates->pdata[i];
        if (site && claim->holder->retained_at == site)
            return claim;
        if (claim->left < LEAST_OF_PART * rate ||
            claim->left > (candidates->len > 1 ? MOST_OF_PART : MOST_IF_ALONE) * rate)
            continue;
        if (!best || fabs(log(claim->left / rate)) < fabs(log(best->left / rate)))
            best = claim;
    }
    return best;
}

/* Makes the lines that pick `claim` an owner of their own, if they are worth a finding. Returns their rate. */
static double split_off(Division *division, const GPtrArray *candidates, const Claim *claim, double whole) {
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    double rate = 0;
    CodeLine *line = NULL;
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++) {
        if (line->left > 0 && pick(candidates, line->left, line->origin.site) == claim) {
            g_ptr_array_add(own, line);
            rate += line->left;
        }
    }
    if (rate < LEAST_SHARE * whole || rate >= whole || !division_matters(division, rate))
        return 0;
    Share *share = division_add(division, owner_of(division, claim));
    for (guint i = 0; i < own->len; i++)
        division_take(division, share, own->pdata[i], ((CodeLine *)own->pdata[i])->left);
    return rate;
}

/* A line that allocates just what the holder lacks is a leak beside it. Sizes leave out a little for each item, and
 * much for an autograd graph. */
static CodeLine *unheld_line(const Division *division, const Claim *claim, double whole) {
    double lacking = whole - claim->left, least = LEAST_OF_PART * lacking;
    if (claim->holder->kind == HOLDER_GRAPHS || claim->holder->kind == HOLDER_CHAIN || lacking < LEAST_UNHELD * whole ||
        lacking < UNCOUNTED_PER_ITEM * claim->items_rate || !division_matters(division, lacking))
        return NULL;
    CodeLine *nearest = NULL, *line = NULL;
    int count = 0;
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++) {
        count += line->left > LEAST_SHARE * whole;
        if (line->origin.site != claim->holder->retained_at && fabs(line->left - lacking) <= least) {
            nearest = line;
            least = fabs(line->left - lacking);
        }
    }
    return count > 1 ? nearest : NULL;
}

void holders_take_rest(Division *division, const GArray *claims, double rate) {
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    const Claim *claim = NULL;
    const Holder *none = NULL;
    double unheld = 0;
    for (guint i = 0; (claim = claim_at(claims, i)); i++) {
        unheld += claim->holder->kind == HOLDER_NONE ? claim->rate : 0;
        none = claim->holder->kind == HOLDER_NONE && !(none && none->retained_at) ? claim->holder : none;
        if (is_unbounded(claim) && claim->left >= LEAST_SHARE * rate)
            g_ptr_array_add(candidates, (gpointer)claim);
    }
    CodeLine *line = NULL, *first = NULL;
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++)
        first = line->left > (first ? first->left : 0) ? line : first;
    /* Two holders are two causes only if different lines allocate for them. Otherwise they may hold the same objects.
     */
    const char *site = first ? first->origin.site : NULL;
    const Claim *main = first && candidates->len > 1 ? pick(candidates, first->left, site) : NULL;
    double whole = rate;
    for (guint i = 0; main && i < candidates->len; i++)
        rate -= candidates->pdata[i] == main ? 0 : split_off(division, candidates, candidates->pdata[i], whole);
    rate -= processes_split(division, first, rate);
    main = rate < whole && main ? main : pick(candidates, rate, site);
    Owner rest = layers_rest(division->draft->account);
    if (main && candidates->len == 1 && (line = unheld_line(division, main, rate))) {
        rate -= line->left;
        division_take(division, division_add(division, rest), line, line->left);
    }
    rest.unheld = !candidates->len && unheld >= LEAST_OF_PART * rate && rate > 0 ? none : NULL;
    Share *share = division_add(division, main ? owner_of(division, main) : rest);
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++)
        division_take(division, share, line, MIN(line->left, fdim(rate, share->owner.rate)));
    division_take(division, share, NULL, rate - share->owner.rate);
}
