#include "bisect/search.h"

#include <math.h>

/* Between these a run is repeated. */
static const double SURELY_GOOD = 0.35, SURELY_BAD = 0.65, MIDDLE = 0.5;
/* The ends are run twice, so that the search does not start on chance. The neighbours were picked for their first runs,
 * so they get two more. */
enum { END_RUNS = 2, NEIGHBOUR_RUNS = 3, MOST_RUNS = 3, SPARE_RUNS = 2 };

typedef struct {
    int tried, measured;
    double lowest, highest, sum;
    bool is_broken;
} Record;

typedef struct {
    History *history;
    Trier *trier;
    void *context;
    GHashTable *records; /* by version */
} Search;

/* Runs it until it has been measured so often, or will not be. NULL if the search has to stop. */
static const Record *measure(Search *search, const char *version, int times, GError **error) {
    Record *record = g_hash_table_lookup(search->records, version);
    if (!record)
        g_hash_table_insert(search->records, (gpointer)version,
                            record = g_memdup2(&(Record){.lowest = NAN, .highest = NAN}, sizeof *record));
    while (record->measured < times && record->tried < times + SPARE_RUNS && !record->is_broken) {
        double badness = NAN;
        Trial trial = search->trier(search->context, version, ++record->tried, &badness, error);
        if (trial == TRIAL_STOPPED)
            return NULL;
        record->is_broken = trial == TRIAL_BROKEN && !record->measured;
        if (trial != TRIAL_MEASURED)
            continue;
        record->measured++;
        record->sum += badness;
        record->lowest = fmin(record->lowest, badness);
        record->highest = fmax(record->highest, badness);
    }
    return record;
}

/* Whether all their runs fall on their own sides. Sets the gap between the two, or NaN if they do not. */
static bool confirm(Search *search, const Bisection *pair, int times, double *gap, GError **error) {
    const Record *good = measure(search, pair->good, times, error);
    const Record *bad = good ? measure(search, pair->bad, times, error) : NULL;
    if (!bad)
        return false;
    bool is_steady =
        good->measured >= times && bad->measured >= times && good->highest < MIDDLE && bad->lowest >= MIDDLE;
    *gap = is_steady ? bad->lowest - good->highest : NAN;
    return true;
}

/* What cannot run is often a whole stretch, so each failure in a row goes twice as far from the middle. */
static const char *choose(const Search *search, const GPtrArray *left, int failures) {
    const char *chosen = NULL;
    guint passed = (1U << MIN(failures, 16)) - 1 - (guint)MIN(failures, 16);
    for (guint i = 0; i < left->len; i++) {
        if (g_hash_table_contains(search->records, left->pdata[i]))
            continue;
        chosen = left->pdata[i];
        if (!passed--)
            break;
    }
    return chosen;
}

static bool narrow(Search *search, Bisection *found, GError **error) {
    History *history = search->history;
    const char **early = history->is_bad_earlier ? &found->bad : &found->good,
               **late = history->is_bad_earlier ? &found->good : &found->bad;
    g_autoptr(GPtrArray) all_early = g_ptr_array_new();
    g_ptr_array_add(all_early, (gpointer)*early);
    for (int failures = 0;;) {
        g_clear_pointer(&found->left, g_ptr_array_unref);
        if (!(found->left = history->between(history, all_early, *late, error)))
            return false;
        const char *version = choose(search, found->left, failures);
        if (!version)
            return found->left->len || (*early = history->before(history, *late, error));
        const Record *record = measure(search, version, 1, error);
        if (record && record->lowest > SURELY_GOOD && record->highest < SURELY_BAD)
            record = measure(search, version, MOST_RUNS, error);
        if (!record)
            return false;
        failures = record->measured ? 0 : failures + 1;
        bool is_early = (record->sum >= MIDDLE * record->measured) == history->is_bad_earlier;
        if (record->measured)
            *(is_early ? early : late) = version;
        if (record->measured && is_early)
            g_ptr_array_add(all_early, (gpointer)version);
    }
}

/* No version in between can be trusted, so the whole range is left. */
static bool give_up(History *history, SearchEnd end, Bisection *found, GError **error) {
    g_autoptr(GPtrArray) early = g_ptr_array_new();
    g_ptr_array_add(early, (gpointer)(history->is_bad_earlier ? history->bad : history->good));
    g_clear_pointer(&found->left, g_ptr_array_unref);
    *found =
        (Bisection){end, history->good, history->bad,
                    history->between(history, early, history->is_bad_earlier ? history->good : history->bad, error)};
    return found->left != NULL;
}

bool search_run(History *history, Trier *trier, void *context, double noise, Bisection *found, GError **error) {
    g_autoptr(GHashTable) records = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Search search = {history, trier, context, records};
    *found = (Bisection){SEARCH_FOUND, history->good, history->bad, NULL};
    double gap = NAN;
    if (!confirm(&search, found, END_RUNS, &gap, error))
        return false;
    if (isnan(gap))
        return give_up(history, SEARCH_UNSTEADY, found, error);
    if (!narrow(&search, found, error) || !confirm(&search, found, NEIGHBOUR_RUNS, &gap, error))
        return false;
    if (!(gap > noise))
        return give_up(history, isnan(gap) ? SEARCH_UNSTEADY : SEARCH_GRADUAL, found, error);
    found->end = found->left->len ? SEARCH_UNRUNNABLE : SEARCH_FOUND;
    return true;
}
