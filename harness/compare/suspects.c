#include "compare/suspects.h"

#include <math.h>
#include <string.h>

enum { MAX_OF_EACH_KIND = 3 };
/* A suspect has gained this share of what it had, and of what the first suspect has gained. Stacks are sampled. */
static const double LEAST_GAIN = 0.25, LEAST_OF_FIRST = 0.05;

static GPtrArray *lines_of(const CurveSummary *side) {
    GPtrArray *lines = g_ptr_array_new();
    for (guint i = 0; i < side->ledger->largest_lines->len; i++) {
        LineAmount *line = &g_array_index(side->ledger->largest_lines, LineAmount, i);
        if (metric_resource(line->metric) == metric_resource(side->metric))
            g_ptr_array_add(lines, line);
    }
    return lines;
}

static const char *without_folders(const char *site) {
    return strrchr(site, '/') ? strrchr(site, '/') + 1 : site;
}

/* Two checkouts lie in different folders, and an edit moves the lines below it. So a line that the baseline lacks is
 * taken for one of the same function that the new run lacks, if they hold about as much. */
static bool is_same_line(const LineAmount *base, const LineAmount *new, bool may_have_moved) {
    const char *before = without_folders(base->site), *after = without_folders(new->site);
    if (base->metric.role != new->metric.role)
        return false;
    if (!may_have_moved)
        return strcmp(before, after) == 0;
    return base->function == new->function &&strncmp(before, after, strcspn(before, ":") + 1) == 0 &&
           fabs(new->amount - base->amount) <= LEAST_GAIN * base->amount;
}

static int by_gain(gconstpointer a, gconstpointer b) {
    double first = ((const Suspect *)a)->value - ((const Suspect *)a)->base,
           second = ((const Suspect *)b)->value - ((const Suspect *)b)->base;
    return (first < second) - (first > second);
}

/* A line stands once, under the metric in which it gained most. */
static void add_first(GArray *suspects, GArray *candidates) {
    g_array_sort(candidates, by_gain);
    const Suspect *all = (const Suspect *)candidates->data;
    for (guint i = 0, taken = 0; i < candidates->len && taken < MAX_OF_EACH_KIND; i++) {
        double gain = all[i].value - all[i].base;
        bool is_new = true;
        for (guint j = 0; j < i; j++)
            is_new &= all[j].site != all[i].site || all[j].holder != all[i].holder;
        if (!is_new || gain <= LEAST_GAIN * all[i].base || gain < LEAST_OF_FIRST * (all[0].value - all[0].base))
            continue;
        g_array_append_val(suspects, all[i]);
        taken++;
    }
}

static void add_lines(GArray *suspects, const CurveSummary *base, const CurveSummary *new) {
    g_autoptr(GPtrArray) before = lines_of(base), after = lines_of(new);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Suspect));
    for (int may_have_moved = 0; may_have_moved <= 1; may_have_moved++) {
        for (guint i = after->len; i-- > 0;) {
            const LineAmount *line = after->pdata[i];
            guint at = 0;
            while (at < before->len && !is_same_line(before->pdata[at], line, may_have_moved))
                at++;
            if (at == before->len && !may_have_moved)
                continue;
            double had = at < before->len ? ((LineAmount *)g_ptr_array_remove_index(before, at))->amount : 0;
            g_array_append_vals(candidates, &(Suspect){NULL, line->site, line->metric, had, line->amount}, 1);
            g_ptr_array_remove_index(after, i);
        }
    }
    add_first(suspects, candidates);
}

/* From the last sighting of each in each process. */
static void sum_holders(GArray *candidates, const CurveSummary *side, bool is_base) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = side->ledger->holders->len; i-- > 0;) {
        const Holder *holder = side->ledger->holders->pdata[i];
        const HolderAmount *amount = holder_amount(holder, side->metric);
        if (holder->kind == HOLDER_NONE || !amount || !g_hash_table_add(seen, (gpointer)holder->id))
            continue;
        guint at = 0;
        while (at < candidates->len && g_array_index(candidates, Suspect, at).holder != holder->path)
            at++;
        if (at == candidates->len)
            g_array_append_vals(candidates, &(Suspect){holder->path, holder->retained_at, amount->metric, 0, 0}, 1);
        Suspect *suspect = &g_array_index(candidates, Suspect, at);
        *(is_base ? &suspect->base : &suspect->value) += amount->held;
    }
}

GArray *suspects_between(const CurveSummary *base, const CurveSummary *new) {
    GArray *suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
    g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(Suspect));
    sum_holders(holders, new, false);
    sum_holders(holders, base, true);
    add_first(suspects, holders);
    add_lines(suspects, base, new);
    return suspects;
}
