#include "model/baseline.h"

#include <string.h>

const char *measure_name(Measure measure) {
    static const char *const NAMES[] = {"level", "peak", "rate"};
    return NAMES[measure];
}

static void figure_clear(gpointer figure) {
    g_array_unref(((Figure *)figure)->portions);
}

Baseline *baseline_new(void) {
    Baseline *baseline = g_new(Baseline, 1);
    *baseline = (Baseline){g_array_new(FALSE, FALSE, sizeof(Figure)), json_object(), json_object()};
    g_array_set_clear_func(baseline->figures, figure_clear);
    return baseline;
}

void baseline_free(Baseline *baseline) {
    g_array_unref(baseline->figures);
    json_decref(baseline->facts);
    json_decref(baseline->packages);
    g_free(baseline);
}

Figure *baseline_add(Baseline *baseline, Figure figure) {
    figure.portions = g_array_new(FALSE, FALSE, sizeof(Portion));
    g_array_append_val(baseline->figures, figure);
    return figure_at(baseline, baseline->figures->len - 1);
}

static int by_kind(const Figure *a, const Figure *b) {
    int order = strcmp(a->metric, b->metric);
    order = order ? order : (int)a->measure - (int)b->measure;
    return order ? order : g_strcmp0(a->phase, b->phase);
}

static int by_rank_and_kind(gconstpointer a, gconstpointer b) {
    const Figure *first = a, *second = b;
    return first->rank != second->rank ? (first->rank > second->rank) - (first->rank < second->rank) : by_kind(a, b);
}

void baseline_sort(Baseline *baseline) {
    g_array_sort(baseline->figures, by_rank_and_kind);
}

Figure *baseline_find(const Baseline *baseline, const Figure *like) {
    Figure *all = (Figure *)baseline->figures->data;
    guint low = 0, high = baseline->figures->len;
    int rank = high ? MAX(like->rank, all[0].rank) : 0;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        *(all[middle].rank <= rank ? &low : &high) = middle + (all[middle].rank <= rank);
    }
    for (guint end = low; end > 0 && all[end - 1].rank == all[low - 1].rank; end--)
        if (by_kind(&all[end - 1], like) == 0)
            return &all[end - 1];
    return NULL;
}
