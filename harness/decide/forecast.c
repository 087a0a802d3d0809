/* Where the owners' sum meets the limit, each owner stopping at its bound. The ranks of a host share its memory, and
 * the ranks on a device share that. */
#include "decide/rules.h"

/* A limit is known to within this share of it: it also counts the kernel's memory, the job's code and the next
 * request. A host's is shared with the system, and is known to the second share. */
static const double CAPACITY_ERROR = 0.02, SHARED_CAPACITY_ERROR = 0.06;
/* No rate holds to better than this share of itself for many times as long as it was measured. */
static const double LEAST_RATE_ERROR = 0.03;
/* A full container replaces its items, and a leak beside it takes parts of the holes. In 16 such jobs malloc lost 1% to
 * 51% of the container's size, and 18% on average. */
static const double USUAL_WASTE = 0.18, MOST_WASTE = 0.6;
/* A curve is at its limit if this share of the run would take it there. The last readings before a kill are lost. */
static const double NEARLY_THERE = 0.1, NEARLY_FULL = 0.88;
/* A death is laid to growth that took this share of what there was. Less was a bystander to one large request. */
static const double LEAST_TAKEN = 0.02;

typedef struct {
    double rate, room;
} Filling;

/* What some ranks hold of one resource, and add to it per unit of a stretch's axis. */
typedef struct {
    double held, rate, rate_low, rate_high; /* the rates are of the owners without a bound */
    double acceleration, wait;
    double churned, full_after; /* the size of the heap's containers, and when the last of them is full */
    GArray *fillings;           /* Filling: the owners with one */
} Demand;

struct Demands {
    const Policy *policy;
    GHashTable *hosts;  /* to their RankLedgers */
    GHashTable *shared; /* from a description of what is shared to its Demand */
};

static void demand_free(gpointer demand) {
    g_array_unref(((Demand *)demand)->fillings);
    g_free(demand);
}

static gpointer host_of(const RankLedger *ledger) {
    g_autofree char *key = g_strdup_printf("%p %p", (void *)ledger->source, (void *)ledger->host);
    return GUINT_TO_POINTER(g_quark_from_string(key));
}

Demands *demands_new(const GPtrArray *ledgers, const Policy *policy) {
    Demands *demands = g_new(Demands, 1);
    *demands = (Demands){policy, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, demand_free)};
    for (guint i = 0; i < ledgers->len; i++) {
        gpointer host = host_of(ledgers->pdata[i]);
        if (!g_hash_table_contains(demands->hosts, host))
            g_hash_table_insert(demands->hosts, host, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(demands->hosts, host), ledgers->pdata[i]);
    }
    return demands;
}

void demands_free(Demands *demands) {
    g_hash_table_unref(demands->hosts);
    g_hash_table_unref(demands->shared);
    g_free(demands);
}

/* `is_given`: the capacity is the user's, and stands for a whole host or device. */
static bool counts_against(const CurveSummary *other, const CurveSummary *limited, bool is_given) {
    const RoleTraits *own = metric_traits(limited->metric.role), *others = metric_traits(other->metric.role);
    /* What does not fit into Ray's store goes to disk. */
    bool is_store = limited->metric.role == ROLE_OBJECT_STORE || other->metric.role == ROLE_OBJECT_STORE;
    if (!own->is_bytes || !others->is_bytes || !own->is_gated || is_store)
        return other->name == limited->name;
    if (!is_given && (limited->capacity_is_own || limited->metric.role == ROLE_SHARED) &&
        other->capacity_name != limited->capacity_name)
        return false;
    if (other->is_total && other->rank != limited->rank)
        return false;
    return others->is_gated && own->on_device == others->on_device && other->metric.device == limited->metric.device;
}

/* The curve's account of the same stretch; or else its last one before that, which says what it holds. */
static const Account *account_beside(const CurveSummary *curve, const Stretch *stretch) {
    const Account *found = NULL;
    for (const Account *account = curve->accounts; account < curve->accounts + curve->account_count; account++) {
        if (stretch_is_same(&account->stretch, stretch))
            return account;
        found =
            account->stretch.program == stretch->program && account->stretch.kind <= stretch->kind ? account : found;
    }
    return found;
}

/* An anonymous mapping that is shared is in both metrics, and its line shows that. */
static double rate_also_in(const Account *shared, const Owner *owner) {
    double rate = 0;
    for (int i = 0; shared && account_grows(shared) && i < shared->owner_count; i++)
        rate += owners_share_lines(owner, &shared->owners[i]) ? shared->owners[i].rate : 0;
    return MIN(rate, owner->rate);
}

/* `shared` is the account that counts some of the same bytes against the same limit, or NULL. */
static void add_owners(Demand *demand, const Account *account, const Account *shared) {
    bool takes_inner = !metric_traits(account->curve->metric.role)->is_gated;
    const Rate *rate = &account->growth.trend.rate;
    double open = 0;
    for (const Owner *owner = account->owners; owner < account->owners + account->owner_count; owner++) {
        bool is_untouched = owner->is_slack && account->curve->metric.role == ROLE_MAPPED;
        if ((owner->inner && !takes_inner) || (is_untouched && !account->curve->capacity_is_own))
            continue;
        if (owner->bound.kind)
            g_array_append_vals(demand->fillings, &(Filling){owner->rate, fmax(owner->bound.room, 0)}, 1);
        else
            open += owner->rate - rate_also_in(shared, owner);
        if (owner->bound.kind == BOUND_CONTAINER && account->curve->metric.role == ROLE_HEAP) {
            demand->churned += owner->bound.full;
            demand->full_after = MAX(demand->full_after, owner->bound.room / owner->rate);
        }
    }
    double margin = open > 0 ? MAX(rate->margin, LEAST_RATE_ERROR * open) : 0;
    demand->rate += open;
    demand->rate_low += fdim(open, margin) / (1 + account->crests.surge / 2);
    demand->rate_high += (open + margin) * (1 + account->crests.surge);
    demand->acceleration += account->crests.acceleration * open / rate->value;
    demand->wait = MAX(demand->wait, account->crests.wait);
}

/* A rank's metrics overlap, so it holds as much as the largest; only shared memory comes on top of the others. Their
 * owners do not overlap, once those that stand for an inner metric are left out. */
static void add_rank(Demand *demand, const RankLedger *ledger, const Account *limited, bool is_given) {
    double level[2] = {0}, above[2] = {0};
    unsigned grown = 0;
    for (const CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++) {
        const Account *account =
            counts_against(curve, limited->curve, is_given) ? account_beside(curve, &limited->stretch) : NULL;
        Role role = curve->metric.role;
        /* An allocator fails when live bytes and the waste between them fill the device, not when its cache does. */
        if (!account ||
            (limited->curve->metric.role == ROLE_ALLOCATED && role != ROLE_ALLOCATED && !account_grows(account)))
            continue;
        /* Address space that is reserved may be far more than is in use. A polled metric misses the peaks of an exact
         * one. */
        if (role != ROLE_MAPPED) {
            level[role == ROLE_SHARED] =
                fmax(level[role == ROLE_SHARED], account->crests.crest - account->crests.height);
            above[role == ROLE_SHARED] = fmax(above[role == ROLE_SHARED], account->crests.height);
        }
        if (!account_grows(account) || account->stretch.axis != limited->stretch.axis ||
            !stretch_is_same(&account->stretch, &limited->stretch) || grown & ROLE_BIT(role))
            continue;
        grown |= ROLE_BIT(role); /* a log may give one memory in several columns */
        const Account *shared = role == ROLE_MAPPED ? account_sibling(account, ROLE_SHARED) : NULL;
        add_owners(demand, account, shared && counts_against(shared->curve, limited->curve, is_given) ? shared : NULL);
    }
    demand->held += level[0] + level[1] + above[0] + above[1];
}

static const Demand *demand_on(Demands *demands, const Account *account, bool is_given) {
    const CurveSummary *curve = account->curve;
    const Stretch *stretch = &account->stretch;
    Resource resource = metric_resource(curve->metric);
    bool is_own = (curve->capacity_is_own && !is_given) || curve->is_total ||
                  (!metric_traits(curve->metric.role)->is_bytes && resource != RESOURCE_THREADS);
    g_autofree char *key = g_strdup_printf(
        "%p %p %d %d %d %d %p", is_own ? (void *)curve->ledger : host_of(curve->ledger), (void *)curve->name,
        stretch->kind, stretch->program, stretch->loop, stretch->axis, (void *)curve->capacity_name);
    Demand *demand = g_hash_table_lookup(demands->shared, key);
    if (demand)
        return demand;
    demand = g_memdup2(&(Demand){.fillings = g_array_new(FALSE, FALSE, sizeof(Filling))}, sizeof *demand);
    g_hash_table_insert(demands->shared, g_steal_pointer(&key), demand);
    const GPtrArray *sharers = g_hash_table_lookup(demands->hosts, host_of(curve->ledger));
    for (guint i = 0; i < (is_own ? 1 : sharers->len); i++)
        add_rank(demand, is_own ? curve->ledger : sharers->pdata[i], account, is_given);
    return demand;
}

/* How long it takes to gain `room`. Infinite if the owners stop before. */
static double time_to_gain(const Demand *demand, double room, double rate, double acceleration) {
    double low = 0, high = 1e15;
    for (int round = 0; round < 100 && room > 0; round++) {
        double time = round ? (low + high) / 2 : high, gain = (rate + acceleration * time / 2) * time;
        for (guint i = 0; i < demand->fillings->len; i++) {
            const Filling *filling = &g_array_index(demand->fillings, Filling, i);
            gain += MIN(filling->rate * time, filling->room);
        }
        if (round == 0 && gain < room)
            return INFINITY;
        *(gain < room ? &low : &high) = time;
    }
    return low;
}

Forecast forecast_of(Demands *demands, const Account *account) {
    const CurveSummary *curve = account->curve;
    Forecast forecast = FORECAST_NONE;
    const Limit *limit =
        account_grows(account) ? policy_limit(demands->policy, LIMIT_CAPACITY, curve->name, curve->metric) : NULL;
    forecast.capacity = limit ? limit->value : account_grows(account) ? curve->capacity : NAN;
    if (isnan(forecast.capacity))
        return forecast;
    /* Descriptors are limited for each process, so of a tree's it is the fullest one's that run out. */
    const Account *fullest =
        curve->metric.role == ROLE_DESCRIPTORS ? account_sibling(account, ROLE_MOST_DESCRIPTORS) : NULL;
    const Demand *demand = demand_on(demands, fullest && account_grows(fullest) ? fullest : account, limit != NULL);
    bool is_systems = !limit && !curve->capacity_is_own && metric_resource(curve->metric) == RESOURCE_HOST_MEMORY;
    double room = forecast.capacity - demand->held, end = account->growth.trend.end;
    double error = !metric_traits(curve->metric.role)->is_bytes ? 0 : forecast.capacity * CAPACITY_ERROR;
    forecast.held = demand->held;
    forecast.rate = demand->rate;
    for (guint i = 0; i < demand->fillings->len; i++)
        forecast.bounded += g_array_index(demand->fillings, Filling, i).room;
    double left = time_to_gain(demand, room, demand->rate, 0);
    if (isinf(left))
        return forecast;
    /* The waste comes no faster than the leak that causes it. */
    double wasting = demand->rate * fdim(left, demand->full_after) / 2;
    double least_room = room - (is_systems ? forecast.capacity * SHARED_CAPACITY_ERROR : error) -
                        MIN(MOST_WASTE * demand->churned, wasting);
    forecast.waste = MIN(USUAL_WASTE * demand->churned, wasting);
    forecast.expected = end + time_to_gain(demand, room - forecast.waste, demand->rate, 0);
    forecast.earliest = end + time_to_gain(demand, least_room, demand->rate_high, demand->acceleration);
    forecast.latest = end + time_to_gain(demand, room + error, demand->rate_low, 0) + demand->wait;
    return forecast;
}

/* In runs of this length; NaN without a forecast. */
static double runs_left(const Account *account, const Forecast *forecast) {
    const Trend *trend = &account->growth.trend;
    return (forecast->expected - trend->end) / (trend->end - trend->start);
}

/* A host's or a cgroup's limit also counts the kernel's memory and the pages of the job's code. */
static bool is_at_limit(const Account *account, const Forecast *forecast) {
    bool has_unseen_share = metric_resource(account->curve->metric) == RESOURCE_HOST_MEMORY;
    return runs_left(account, forecast) <= NEARLY_THERE || (has_unseen_share && runs_left(account, forecast) <= 1 &&
                                                            forecast->held >= NEARLY_FULL * forecast->capacity);
}

static bool could_use_up(const Account *account, const Forecast *forecast, Resource resource) {
    const CurveSummary *curve = account->curve;
    Resource own = metric_resource(curve->metric);
    bool rises = account_grows(account) || account->growth.trend.undecided || is_large_brief_rise(account);
    if (!rises || !metric_traits(curve->metric.role)->is_gated ||
        account->stretch.program != curve->accounts[curve->account_count - 1].stretch.program)
        return false;
    /* Shared memory counts against the host's, and against a cgroup's. */
    return resource ? own == resource || (resource == RESOURCE_HOST_MEMORY && own == RESOURCE_SHARED_MEMORY)
                    : is_at_limit(account, forecast);
}

const Owner *forecast_culprit(Demands *demands, const RankLedger *ledger, Resource resource) {
    const Owner *culprit = NULL;
    double most = 0;
    for (const CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++) {
        for (const Account *account = curve->accounts; account < curve->accounts + curve->account_count; account++) {
            Forecast forecast = forecast_of(demands, account);
            for (int i = 0; i < account->owner_count && could_use_up(account, &forecast, resource); i++) {
                const Owner *owner = &account->owners[i];
                double gain = owner_gain(owner, account);
                if (owner->inner || owner_is_excused(owner) || !(gain > most) ||
                    !(gain >= LEAST_TAKEN * curve->peak || runs_left(account, &forecast) <= 1))
                    continue;
                culprit = owner;
                most = gain;
            }
        }
    }
    return culprit;
}
