#include "model/rank.h"

static void site_curve_free(gpointer data) {
    SiteCurve *site = data;
    stack_unref(site->stack);
    g_array_unref(site->readings);
    g_free(site);
}

static void process_curve_free(gpointer process) {
    g_array_unref(((ProcessCurve *)process)->readings);
    g_free(process);
}

RankCurves *rank_curves_new(int rank) {
    RankCurves *curves = g_new(RankCurves, 1);
    *curves = (RankCurves){.rank = rank,
                           .device = -1,
                           .death = DEATH_NONE,
                           .curves = g_ptr_array_new_with_free_func((GDestroyNotify)curve_free),
                           .sites = g_ptr_array_new_with_free_func(site_curve_free),
                           .processes = g_ptr_array_new_with_free_func(process_curve_free),
                           .peaks = recorded_peaks_new(),
                           .events = events_new(),
                           .holders = g_ptr_array_new_with_free_func(g_free)};
    return curves;
}

void rank_curves_free(RankCurves *rank) {
    g_ptr_array_unref(rank->curves);
    g_ptr_array_unref(rank->sites);
    g_ptr_array_unref(rank->processes);
    g_array_unref(rank->peaks);
    g_array_unref(rank->events);
    g_ptr_array_unref(rank->holders);
    g_free(rank);
}

const Curve *rank_curve_of(const RankCurves *rank, Role role) {
    for (guint i = 0; i < rank->curves->len; i++)
        if (((const Curve *)rank->curves->pdata[i])->metric.role == role)
            return rank->curves->pdata[i];
    return NULL;
}

SiteCurve *rank_curves_add_site(RankCurves *rank, const char *metric, Stack *stack) {
    SiteCurve *curve = g_new(SiteCurve, 1);
    *curve = (SiteCurve){g_intern_string(metric), stack_site(stack),
                         stack_library(stack),    NULL,
                         stack_ref(stack),        g_array_new(FALSE, FALSE, sizeof(SiteReading))};
    g_ptr_array_add(rank->sites, curve);
    return curve;
}

ProcessCurve *rank_curves_add_process(RankCurves *rank, bool is_group) {
    ProcessCurve *process = g_new(ProcessCurve, 1);
    *process = (ProcessCurve){NULL, is_group, g_array_new(FALSE, FALSE, sizeof(ProcessReading))};
    g_ptr_array_add(rank->processes, process);
    return process;
}
