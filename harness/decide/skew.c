/* Imbalance: between ranks, between the devices of a host, and memory on a device that is another rank's. */
#include "decide/rules.h"

/* What all ranks together hold on one device; or the least that a rank or a device holds. */
typedef struct {
    double amount;
    int owners;
    const Ruling *lowest;
} Load;

static bool has_own_device(const CurveSummary *curve) {
    return curve->metric.device >= 0 && curve->own_device >= 0;
}

static bool is_stray(const CurveSummary *curve) {
    return has_own_device(curve) && curve->metric.device != curve->own_device;
}

/* A rank that ended in its first moments was still setting up, and how far it had come is chance. */
static bool has_level(const Ruling *ruling) {
    return ruling->curve->ledger->is_log || account_is_judged(ruling->account) ||
           ruling->account->stretch.axis != AXIS_TIME;
}

/* With `on_device` it is that of one device of one host, and otherwise that of all curves that can be compared. */
static Load *load_of(GHashTable *loads, const CurveSummary *curve, bool on_device) {
    char *key = g_strdup_printf("%p %d %p %p %d", (void *)curve->source, curve->metric.role,
                                curve->metric.device >= 0 ? NULL : (void *)curve->name,
                                on_device ? (void *)curve->ledger->host : NULL, on_device ? curve->metric.device : -1);
    Load *load = g_hash_table_lookup(loads, key);
    if (load)
        g_free(key);
    else
        g_hash_table_insert(loads, key, load = g_memdup2(&(Load){on_device ? 0 : INFINITY, 0, NULL}, sizeof *load));
    return load;
}

/* A device that several ranks share by design is compared per rank. */
static double amount_of(GHashTable *loads, const Ruling *ruling) {
    const Load *device = has_own_device(ruling->curve) ? load_of(loads, ruling->curve, true) : NULL;
    return device && device->owners == 1 ? device->amount : ruling->level;
}

void skew_measure(const GPtrArray *shown, const Policy *policy) {
    g_autoptr(GHashTable) loads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) limited = g_ptr_array_new();
    for (guint i = 0; i < shown->len; i++) {
        Ruling *ruling = shown->pdata[i];
        const CurveSummary *curve = ruling->curve;
        const Limit *limit = curve->is_total ? NULL : policy_limit(policy, LIMIT_SKEW, curve->name, curve->metric);
        if (!limit)
            continue;
        ruling->limits[LIMIT_SKEW] = limit->value;
        g_ptr_array_add(limited, ruling);
        Load *device = has_own_device(curve) ? load_of(loads, curve, true) : &(Load){0};
        *device = (Load){device->amount + ruling->level, device->owners + !is_stray(curve), NULL};
    }
    for (guint i = 0; i < limited->len; i++) {
        const Ruling *ruling = limited->pdata[i];
        Load *least = load_of(loads, ruling->curve, false);
        if (!is_stray(ruling->curve) && has_level(ruling) && amount_of(loads, ruling) < least->amount)
            *least = (Load){.amount = amount_of(loads, ruling), .lowest = ruling};
    }
    for (guint i = 0; i < limited->len; i++) {
        Ruling *ruling = limited->pdata[i];
        ruling->is_stray = is_stray(ruling->curve);
        ruling->lowest = load_of(loads, ruling->curve, false)->lowest;
        ruling->skew = ruling->is_stray ? ruling->level
                                        : fdim(amount_of(loads, ruling), load_of(loads, ruling->curve, false)->amount);
    }
}
