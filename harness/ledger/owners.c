/* Divides an account's growth among its owners. Those whose bytes are known to be harmless, or are judged elsewhere,
 * take theirs first. Their figures are estimates, so what they leave counts only if it is more than their error, or if
 * a line or a holder in it is seen to grow by itself. */
#include <string.h>

#include "ledger/draft.h"

/* A library that is busy filling its store uses up the time for stacks, which may then show only a fifth of it. */
static const double STORE_ERROR = 4;
/* For a line to be worth a look, as a share of its owner. */
static const double LEAST_ORIGIN = 0.02;
/* The share of their growth that two owners must allocate on the same lines. */
static const double LEAST_OVERLAP = 0.1;

double owners_overlap(const Owner *a, const Owner *b) {
    double overlap = 0;
    for (int i = 0; i < a->origin_count; i++)
        for (int j = 0; j < b->origin_count; j++)
            overlap += a->origins[i].site == b->origins[j].site ? MIN(a->origins[i].share, b->origins[j].share) : 0;
    /* A count that children inherit grows far faster than its line does. */
    bool same_top = a->origin_count && b->origin_count && a->origins[0].site == b->origins[0].site;
    return same_top ? MAX(overlap, LEAST_OVERLAP) : overlap;
}

bool owners_share_lines(const Owner *a, const Owner *b) {
    return owners_overlap(a, b) >= LEAST_OVERLAP;
}

Share *division_add(Division *division, Owner owner) {
    Share *share = g_new(Share, 1);
    *share = (Share){owner, g_array_new(FALSE, FALSE, sizeof(Origin)), 0};
    g_ptr_array_add(division->shares, share);
    return share;
}

static void share_free(gpointer share) {
    g_array_unref(((Share *)share)->origins);
    g_free(share);
}

void division_take(Division *division, Share *share, CodeLine *line, double rate) {
    share->owner.rate += rate;
    division->left -= rate;
    if (!line || !(rate > 0))
        return;
    line->left -= rate;
    origins_add(share->origins, line, rate);
}

double division_error(const Division *division) {
    double error = division->allowance;
    for (guint i = 0; i < division->shares->len; i++)
        error += ((const Share *)division->shares->pdata[i])->error;
    return error;
}

bool division_matters(const Division *division, double rate) {
    const Account *account = division->draft->account;
    double from = account->growth.is_brief ? growth_from(account) : account->growth.trend.start;
    return rate * (growth_to(account) - from) >= growth_noise(division->draft, NULL).floor;
}

static Owner owner_of_stacks(const CodeLine *line, Kind kind) {
    const LibraryStore *store = line->store;
    if (store)
        return (Owner){.kind = store->kind == STORE_CACHE ? KIND_SHAPE_CACHE : KIND_BOUNDED,
                       .store = store,
                       .bound = {BOUND_LIBRARY, store->usual_bytes, .room = NAN}};
    return (Owner){.kind = kind, .bound = {line->suppression ? BOUND_SUPPRESSION : BOUND_OBSERVER, NAN, .room = NAN}};
}

/* A bound excuses only bytes that nothing else keeps: the models in a container of the job's own are that container's,
 * although it cannot weigh them. */
static bool give_models_to_keeper(const Division *division, const GArray *claims, const LibraryStore *store) {
    double models = 0;
    CodeLine *line = NULL;
    for (guint i = 0; i < claims->len && store->kind == STORE_MODEL; i++) {
        Claim *claim = &g_array_index(claims, Claim, i);
        if (!(claim->items_rate > 0 && claim->holder->modules && strstr(claim->holder->modules, store->package)))
            continue;
        for (guint j = 0; (line = line_at(division->draft->lines, j)); j++) {
            models += line->store == store ? line->left : 0;
            line->store = line->store == store ? NULL : line->store;
        }
        claim->full *= MAX(models / claim->rate, 1);
        claim->left = MAX(claim->left, models);
        return true;
    }
    return false;
}

/* Suppressions, memcurve itself and libraries' stores are all known by their stacks. */
static void take_by_stacks(Division *division, const GArray *claims) {
    const GArray *lines = division->draft->lines;
    CodeLine *line = NULL, *like = NULL;
    for (guint i = 0; (like = line_at(lines, i)); i++) {
        if (!(like->left > 0 && division->left > 0) || !(like->suppression || like->store || like->is_observers) ||
            (like->store && give_models_to_keeper(division, claims, like->store)))
            continue;
        Share *share = division_add(division, owner_of_stacks(like, layers_rest(division->draft->account).kind));
        Owner *owner = &share->owner;
        for (guint j = 0; (line = line_at(lines, j)); j++) {
            if (!line->suppression != !like->suppression || line->store != like->store ||
                line->is_observers != like->is_observers)
                continue;
            owner->held += line->held;
            division_take(division, share, line, MIN(line->left, division->left));
            line->left = 0;
        }
        /* The buffers for generated code that a cache maps are mostly left untouched, so only its heap counts. */
        bool is_counted = division->draft->curve->metric.role != ROLE_MAPPED;
        if (owner->store && (isnan(owner->store->max_bytes) || (is_counted && owner->held > owner->store->max_bytes)))
            owner->bound = (Bound){.full = NAN, .room = NAN};
        else if (owner->store)
            owner->bound.room = is_counted ? fdim(owner->bound.full, owner->held) : 0;
        share->error = owner->rate * (like->suppression ? SAMPLING_ERROR : STORE_ERROR);
    }
}

static bool has_inner_owner(const Division *division) {
    return division->shares->len && ((const Share *)division->shares->pdata[0])->owner.inner;
}

/* What the lines that nobody has taken from are seen to gain. Of an outer metric only resident memory has lines of its
 * own: those of the others take the room for what is inside them. */
static double proven_by_lines(const Division *division, bool keep_only_those) {
    double visible = 0, others = 0;
    CodeLine *line = NULL;
    if (has_inner_owner(division) && division->draft->curve->metric.role != ROLE_RESIDENT)
        return 0;
    for (guint i = 0; (line = line_at(division->draft->lines, i)); i++) {
        bool counts = line->grows && line->left == line->origin.rate;
        *(line->is_visible ? &visible : &others) += counts ? line->left : 0;
        line->left *= counts || !keep_only_those;
    }
    return others + (visible > division->allowance ? visible : 0);
}

/* How much of what is left is the job's own growth. */
static double weigh_rest(const Division *division, const GArray *claims) {
    const Account *account = division->draft->account;
    double error = division_error(division), left = division->left;
    if (!division->shares->len)
        return left;
    bool exceeds = left > error && division_matters(division, left);
    double lines = proven_by_lines(division, false);
    double holders = has_inner_owner(division) ? 0 : holders_proven(division, claims);
    double proven = division_matters(division, MAX(lines, holders)) ? MAX(lines, holders) : 0;
    TRACE(account->trace,
          "the rest counts: %s; it is %s (needs over the others' error of %s), its lines grow by themselves at %s, and "
          "its holders at %s",
          yes_no(exceeds || proven > 0), account_amount(account, left).text, account_amount(account, error).text,
          account_amount(account, lines).text, account_amount(account, holders).text);
    if (!exceeds && proven > 0 && proven == lines)
        proven_by_lines(division, true);
    return exceeds ? left : proven;
}

static void trace_owner(const Account *account, const Owner *owner) {
    static const char *const BOUNDS[] = {
        "no bound",      "its container's bound", "the size of its blocks", "its library's bound",
        "a suppression", "being memcurve's own"};
    const char *name = owner->inner        ? owner->inner->curve->name
                       : owner->holder     ? owner->holder->path
                       : owner->store      ? owner->store->name
                       : owner->is_slack   ? "what no live block takes"
                       : owner->bound.kind ? "some lines"
                                           : "the rest";
    trace_line(account->trace, "owner %d: %s, at %s%s%s; %s%s", (int)(owner - account->owners) + 1, name,
               account_amount(account, owner->rate).text, owner->origin_count ? ", from " : "",
               owner->origin_count ? owner->origins[0].site : "", owner->inner ? "it is judged there" : "it has ",
               owner->inner ? "" : BOUNDS[owner->bound.kind]);
}

static void write_owners(const Division *division) {
    Account *account = division->draft->account;
    account->owners = g_new(Owner, division->shares->len);
    for (guint i = 0; i < division->shares->len; i++) {
        const Share *share = division->shares->pdata[i];
        if (!(share->owner.rate > 0) && (account->owner_count || i + 1 < division->shares->len))
            continue;
        Owner *owner = &account->owners[account->owner_count++];
        *owner = share->owner;
        if (owner->bound.kind == BOUND_CONTAINER)
            owner->bound.room = owner->rate * fdim(owner->bound.stops_at, growth_to(account));
        origins_sort(share->origins);
        for (guint j = 0; j < MIN(share->origins->len, OWNER_MAX_ORIGINS); j++) {
            Origin origin = g_array_index(share->origins, Origin, j);
            origin.share = MIN(origin.rate / owner->rate, 1);
            if (origin.share < LEAST_ORIGIN)
                break;
            stack_ref(origin.stack);
            owner->origins[owner->origin_count++] = origin;
        }
        processes_describe(division, owner);
        if (account->trace && owner->rate > 0)
            trace_owner(account, owner);
    }
}

void owners_find(const Draft *draft, const GArray *drafts) {
    g_autoptr(GPtrArray) shares = g_ptr_array_new_with_free_func(share_free);
    g_autoptr(GArray) processes = processes_gather(draft);
    Division division = {draft, shares, account_rate(draft->account), 0, processes};
    g_autoptr(GArray) claims = holders_claims(draft);
    if (division.left > 0) {
        layers_take_inner(&division, drafts);
        take_by_stacks(&division, claims);
        layers_take_blocks(&division);
        holders_take_bounded(&division, claims);
        layers_take_slack(&division, drafts);
    }
    guint estimates = shares->len;
    double rest = weigh_rest(&division, claims);
    if (!estimates || rest > 0)
        holders_take_rest(&division, claims, rest);
    /* What is left now is the estimates' error, and goes to the largest of them. */
    guint largest = 0;
    for (guint i = 1; i < estimates; i++)
        if (((Share *)shares->pdata[i])->owner.rate > ((Share *)shares->pdata[largest])->owner.rate)
            largest = i;
    if (estimates)
        division_take(&division, shares->pdata[largest], NULL, division.left);
    write_owners(&division);
}
