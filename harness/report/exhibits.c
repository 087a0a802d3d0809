#include "report/exhibits.h"

enum { MAX_EXHIBITS = 24, MAX_OF_FINDINGS = 4 };

/* The ranks' own devices count as one. */
static int device_of(const Exhibit *exhibit) {
    int device = exhibit->peak->metric.device;
    bool is_own = device >= 0 && exhibit->ledger->curve_count && device == exhibit->ledger->curves->own_device;
    return is_own ? METRIC_OWN_DEVICE : device;
}

static bool is_same_metric(const Exhibit *first, const Exhibit *second) {
    return first->ledger->source == second->ledger->source && first->peak->metric.role == second->peak->metric.role &&
           device_of(first) == device_of(second) &&
           (first->peak->metric.device >= 0 || first->peak->name == second->peak->name);
}

static guint phase_hash(gconstpointer data) {
    const Peak *peak = ((const Exhibit *)data)->peak;
    return g_direct_hash(peak->phase) + peak->metric.role;
}

static gboolean is_same_phase(gconstpointer a, gconstpointer b) {
    const Exhibit *first = a, *second = b;
    return first->peak->phase == second->peak->phase && is_same_metric(first, second);
}

/* The highest of each metric and phase, in the order in which they are first met. */
static GPtrArray *highest_of(const Results *results) {
    GPtrArray *highest = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) met = g_hash_table_new(phase_hash, is_same_phase);
    for (guint i = 0; i < results->ledgers->len; i++) {
        Exhibit own = {.ledger = results->ledgers->pdata[i]};
        for (guint j = 0; (own.peak = peak_at(own.ledger->peaks, j)); j++) {
            if (!own.peak->owner_count)
                continue;
            Exhibit *known = g_hash_table_lookup(met, &own);
            if (!known) {
                g_ptr_array_add(highest, known = g_memdup2(&own, sizeof own));
                g_hash_table_add(met, known);
            } else if (own.peak->bytes > known->peak->bytes) {
                *known = own;
            }
        }
    }
    return highest;
}

/* Tensors on a device come first, since a device is the first to be full. */
static int place_of(const Exhibit *exhibit) {
    Role role = exhibit->peak->metric.role;
    return role == ROLE_ALLOCATED ? -1 : (int)role;
}

static int by_metric_and_height(gconstpointer a, gconstpointer b) {
    const Exhibit *first = *(Exhibit *const *)a, *second = *(Exhibit *const *)b;
    int order = place_of(first) - place_of(second);
    order = order ? order : device_of(first) - device_of(second);
    return order ? order : (first->peak->bytes < second->peak->bytes) - (first->peak->bytes > second->peak->bytes);
}

static bool has_peak(const GArray *exhibits, const Peak *peak) {
    for (guint i = 0; i < exhibits->len; i++)
        if (g_array_index(exhibits, Exhibit, i).peak == peak)
            return true;
    return false;
}

GArray *exhibits_of(const Results *results, int *left_out) {
    GArray *exhibits = g_array_new(FALSE, FALSE, sizeof(Exhibit));
    for (guint i = 0; i < results->findings->len && exhibits->len < MAX_OF_FINDINGS; i++) {
        const Finding *finding = results->findings->pdata[i];
        Exhibit exhibit = {finding->lead.ruling->curve->ledger, finding->holdings.peak, true};
        if (exhibit.peak && exhibit.peak->owner_count && !has_peak(exhibits, exhibit.peak))
            g_array_append_val(exhibits, exhibit);
    }
    bool findings_have_peaks = exhibits->len > 0;
    g_autoptr(GPtrArray) highest = highest_of(results);
    g_ptr_array_sort(highest, by_metric_and_height);
    int too_many = 0;
    for (guint i = 0; i < highest->len; i++) {
        Exhibit *exhibit = highest->pdata[i];
        Role role = exhibit->peak->metric.role;
        exhibit->is_main = !findings_have_peaks && (role == ROLE_HEAP || role == ROLE_ALLOCATED) &&
                           (i == 0 || !is_same_metric(highest->pdata[i - 1], exhibit));
        if (has_peak(exhibits, exhibit->peak))
            continue;
        if (exhibits->len < MAX_EXHIBITS)
            g_array_append_val(exhibits, *exhibit);
        else
            too_many++;
    }
    if (left_out)
        *left_out = too_many;
    return exhibits;
}

char *exhibit_name(const Exhibit *exhibit, bool is_emulated) {
    const Peak *peak = exhibit->peak;
    const char *source = exhibit->ledger->source;
    return g_strdup_printf("%s%s%s%s, rank %d%s%s", peak->name,
                           is_emulated && peak->metric.device >= 0 ? " (emulated)" : "", peak->phase ? " in " : "",
                           peak->phase ? peak->phase : "", exhibit->ledger->rank, source ? " of " : "",
                           source ? source : "");
}
