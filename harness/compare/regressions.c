/* One cause raises several metrics, in several phases, on several ranks. Those differences are joined here. */
#include <math.h>

#include "compare/compare.h"

enum { MAX_LINES = 5, MAX_HOLDERS = 2 };
/* Shares of a difference: for an owner to be shown, and for a line to count as its cause. */
static const double LEAST_SHOWN = 0.05, LEAST_CAUSE = 0.3;
/* Two gains that differ by less than this factor may have one cause. */
static const double ALIKE = 2;

static Resource resource_of(const Difference *difference) {
    return metric_resource(difference->ruling->curve->metric);
}

/* A level has no owners, but the peak above it has, if that rose by about as much. */
static const Difference *with_owners(const Comparison *comparison, const Difference *own) {
    const Difference *best = NULL, *end = difference_at(comparison, 0) + comparison->differences->len;
    if (own->figure->measure != MEASURE_LEVEL)
        return own;
    for (const Difference *peak = own; peak < end && peak->ruling == own->ruling; peak++) {
        double ratio = difference_gain(peak) / difference_gain(own);
        if (peak->figure->measure == MEASURE_PEAK && ratio > 1 / ALIKE && ratio < ALIKE &&
            (!best || peak->value > best->value))
            best = peak;
    }
    return best;
}

/* A line's amount is an estimate, and what it gained must be beyond its error. Imports are sampled most thinly. */
static bool is_worth_showing(const Change *change, double whole, Measure measure) {
    bool is_rough = measure == MEASURE_RATE || change->owner.purpose == PURPOSE_CODE;
    double error = (is_rough ? SAMPLING_ERROR : LEAST_SHOWN) * fmin(change->base, change->value);
    return fabs(change_gain(change)) >= fmax(LEAST_SHOWN * whole, error);
}

static Regression regression_of(const Comparison *comparison, const Difference *lead) {
    Regression regression = {lead, g_array_new(FALSE, FALSE, sizeof(int)), g_ptr_array_new(),
                             g_array_new(FALSE, FALSE, sizeof(Change)), difference_gain(lead)};
    const Difference *owned = with_owners(comparison, lead);
    const Figure *base = owned ? owned->counterpart : NULL;
    if (!base || !owned->figure->portions->len || (!base->portions->len && base->value > 0))
        return regression;
    g_autoptr(GArray) all = changes_between(base, owned->figure, owned->value / owned->figure->value);
    const Change *changes = (const Change *)all->data;
    int counts[2] = {0};
    for (guint i = 0; i < all->len; i++) {
        bool is_holder = changes[i].owner.holder != NULL, is_loss = change_gain(&changes[i]) < 0;
        /* Of the lines that lost, only the last: the one that lost most. */
        if (!is_worth_showing(&changes[i], difference_gain(lead), base->measure) ||
            (is_loss ? is_holder || i + 1 < all->len : counts[is_holder]++ >= (is_holder ? MAX_HOLDERS : MAX_LINES)))
            continue;
        g_array_append_val(regression.changes, changes[i]);
        regression.rest -= is_holder ? 0 : change_gain(&changes[i]);
    }
    return regression;
}

const Change *regression_line(const Regression *regression) {
    for (guint i = 0; i < regression->changes->len; i++) {
        const Change *change = &g_array_index(regression->changes, Change, i);
        if (!change->owner.holder)
            return change_gain(change) >= LEAST_CAUSE * difference_gain(regression->lead) ? change : NULL;
    }
    return NULL;
}

static void regression_clear(gpointer data) {
    Regression *regression = data;
    g_array_unref(regression->ranks);
    g_ptr_array_unref(regression->effects);
    g_array_unref(regression->changes);
}

/* In bytes, or as a count. */
static double whole_gain(const Difference *difference) {
    double length =
        difference->figure->measure == MEASURE_RATE ? difference->ruling->account->end_at[difference->per] : 1;
    return difference_gain(difference) * length;
}

static bool explains(const Regression *cause, const Regression *other) {
    const Change *line = regression_line(other);
    const Difference *lead = cause->lead, *own = other->lead;
    bool is_same_memory = resource_of(lead) == resource_of(own);
    bool is_as_large = whole_gain(own) <= ALIKE * whole_gain(lead) + own->tolerance;
    for (guint i = 0; line && i < cause->changes->len; i++) {
        const Change *change = &g_array_index(cause->changes, Change, i);
        if (change->owner.site == line->owner.site && change_gain(change) > 0)
            return true;
    }
    /* An outer metric counts the same bytes again, and its lines are bystanders. */
    bool is_outer = metric_contains(own->ruling->curve->metric, lead->ruling->curve->metric) || own->ruling->is_effect;
    return is_same_memory && (!line || (is_outer && is_as_large)) &&
           (lead->figure->measure != MEASURE_RATE || own->figure->measure == MEASURE_RATE || is_as_large);
}

/* Causes come before their effects: devices before the host, growth before what it has piled up, inner metrics before
 * outer ones. Among equals the highest tells most, unless it is in an import. */
static int causes_first(gconstpointer a, gconstpointer b) {
    const Regression *both[] = {a, b};
    double marks[2][5];
    for (int i = 0; i < 2; i++) {
        const Difference *lead = both[i]->lead;
        marks[i][0] = resource_of(lead) ? resource_of(lead) : RESOURCE_COUNT;
        marks[i][1] = lead->figure->measure != MEASURE_RATE;
        marks[i][2] = lead->ruling->curve->metric.role;
        marks[i][3] = -(double)lead->figure->measure;
        marks[i][4] = phase_kind(lead->phase) == PHASE_IMPORT ? 0 : -lead->value;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(marks[0]); i++)
        if (marks[0][i] != marks[1][i])
            return marks[0][i] < marks[1][i] ? -1 : 1;
    return 0;
}

static int rising(gconstpointer a, gconstpointer b) {
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void join(Regression *cause, const Difference *difference) {
    const Figure *figure = difference->figure;
    if (!g_array_binary_search(cause->ranks, &figure->rank, rising, NULL))
        g_array_sort(g_array_append_val(cause->ranks, figure->rank), rising);
    if (figure->metric != cause->lead->figure->metric && !g_ptr_array_find(cause->effects, figure->metric, NULL))
        g_ptr_array_add(cause->effects, (gpointer)figure->metric);
}

GArray *regressions_find(const Comparison *comparison) {
    g_autoptr(GArray) each = g_array_new(FALSE, FALSE, sizeof(Regression));
    const Difference *difference = NULL;
    for (guint i = 0; (difference = difference_at(comparison, i)); i++)
        if (difference->verdict == VERDICT_FAIL)
            g_array_append_vals(each, (Regression[]){regression_of(comparison, difference)}, 1);
    g_array_sort(each, causes_first);
    GArray *causes = g_array_new(FALSE, FALSE, sizeof(Regression));
    g_array_set_clear_func(causes, regression_clear);
    for (guint i = 0; i < each->len; i++) {
        Regression *own = &g_array_index(each, Regression, i);
        guint at = 0;
        while (at < causes->len && !explains(&g_array_index(causes, Regression, at), own))
            at++;
        if (at == causes->len)
            g_array_append_val(causes, *own);
        else
            regression_clear(own);
        join(&g_array_index(causes, Regression, at), own->lead);
    }
    return causes;
}
