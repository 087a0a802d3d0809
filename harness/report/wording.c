#include "report/wording.h"

#include <math.h>
#include <string.h>

const char *wording_status(ExitStatus status) {
    switch (status) {
    case EXIT_PASS:
        return "pass";
    case EXIT_EXCEEDED:
        return "fail";
    case EXIT_INCONCLUSIVE:
        return "inconclusive";
    case EXIT_JOB_FAILED:
        return "job failed";
    case EXIT_UNAVAILABLE:
        return "cannot run here";
    default:
        return "error";
    }
}

const char *wording_place(const char *site) {
    g_autofree char *here = g_get_current_dir(), *prefix = g_strconcat(here, "/", NULL);
    return site + (g_str_has_prefix(site, prefix) ? strlen(prefix) : 0);
}

const char *wording_outcome(const Ruling *ruling) {
    return account_is_judged(ruling->account) || ruling->verdict != VERDICT_PASS ? verdict_name(ruling->verdict)
                                                                                 : "not judged";
}

static char *ranks_text(const int *ranks, size_t count) {
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || ranks[i] != ranks[i - 1] + 1)
            g_string_append_printf(text, "%s%d", i ? "," : "", ranks[i]);
        else if (i + 1 == count || ranks[i + 1] != ranks[i] + 1)
            g_string_append_printf(text, "-%d", ranks[i]);
    }
    return g_string_free(text, FALSE);
}

char *wording_rank_list(const GArray *ranks) {
    return ranks_text((const int *)ranks->data, ranks->len);
}

char *wording_ranks(const Finding *finding) {
    return wording_rank_list(finding->ranks);
}

ShortText wording_amount(const Ruling *ruling, double amount) {
    return metric_traits(ruling->curve->metric.role)->is_bytes ? quantity_bytes(amount)
           : fabs(amount) >= 1000 && fabs(amount) < 1e15       ? wording_whole(amount)
                                                               : quantity_count(amount);
}

double wording_onset(const Ruling *ruling) {
    return ruling->growing ? MAX(round(ruling_position(ruling, ruling_trend(ruling)->onset)), 0) : NAN;
}

static bool is_on_own_device(const Ruling *ruling) {
    return ruling->curve->metric.device >= 0 && ruling->curve->metric.device == ruling->curve->own_device;
}

static bool agree(const Ruling *a, const Ruling *b) {
    bool same_metric = is_on_own_device(a) && is_on_own_device(b)
                           ? a->curve->metric.role == b->curve->metric.role
                           : a->curve->name == b->curve->name && is_on_own_device(a) == is_on_own_device(b);
    bool same_rate = !a->growing || (a->per == b->per && fabs(a->rate - b->rate) <= 0.5 * MAX(a->rate, b->rate));
    return a->curve->source == b->curve->source && same_metric && a->verdict == b->verdict &&
           (a->reason == b->reason || a->verdict == VERDICT_PASS) && a->growing == b->growing &&
           a->ran_out == b->ran_out && same_rate && ruling_phase(a) == ruling_phase(b) &&
           memcmp(a->exceeded, b->exceeded, sizeof a->exceeded) == 0;
}

static void fold_free(gpointer data) {
    Fold *fold = data;
    g_ptr_array_unref(fold->members);
    g_free(fold->ranks);
    g_free(fold->metric);
    g_free(fold);
}

static int by_rate(gconstpointer a, gconstpointer b) {
    double first = (*(Ruling *const *)a)->rate, second = (*(Ruling *const *)b)->rate;
    return (first > second) - (first < second);
}

static void finish_fold(Fold *fold) {
    const Ruling *const *members = (const Ruling *const *)fold->members->pdata;
    g_autofree int *ranks = g_new(int, fold->members->len);
    bool one_name = true;
    for (guint i = 0; i < fold->members->len; i++) {
        ranks[i] = members[i]->curve->rank;
        one_name &= members[i]->curve->name == members[0]->curve->name;
        fold->peak = MAX(fold->peak, members[i]->curve->peak);
    }
    fold->ranks = ranks_text(ranks, fold->members->len);
    fold->metric = one_name ? g_strdup(members[0]->curve->name)
                            : g_strdup(metric_name((Metric){members[0]->curve->metric.role, METRIC_OWN_DEVICE}));
    g_ptr_array_sort(fold->members, by_rate);
    fold->typical = fold->members->pdata[fold->members->len / 2];
}

/* The worst verdict first; then causes before effects, growth before levels, and a stray before its victim. */
static int by_importance(gconstpointer a, gconstpointer b) {
    const Ruling *first = (*(Fold *const *)a)->typical, *second = (*(Fold *const *)b)->typical;
    const int orders[] = {(int)second->verdict - (int)first->verdict,
                          (first->is_effect && first->growing) - (second->is_effect && second->growing),
                          second->exceeded[LIMIT_GROWTH] - first->exceeded[LIMIT_GROWTH],
                          (second->is_stray && second->exceeded[LIMIT_SKEW]) -
                              (first->is_stray && first->exceeded[LIMIT_SKEW]),
                          reason_is_too_short(first->reason) - reason_is_too_short(second->reason)};
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        if (orders[i])
            return orders[i];
    return (int)first->curve->metric.role - (int)second->curve->metric.role;
}

bool fold_has(const Fold *fold, const Ruling *ruling) {
    for (guint i = 0; i < fold->members->len; i++)
        if (((const Ruling *)fold->members->pdata[i])->curve == ruling->curve)
            return true;
    return false;
}

/* A finding's own metric comes before all else of its verdict, in the findings' order. */
static void put_leads_first(GPtrArray *folds, const GPtrArray *findings) {
    for (guint i = findings->len; i-- > 0;) {
        guint at = 0, first = 0;
        while (!fold_has(folds->pdata[at], ((const Finding *)findings->pdata[i])->lead.ruling))
            at++;
        while (((Fold *)folds->pdata[first])->typical->verdict != ((Fold *)folds->pdata[at])->typical->verdict)
            first++;
        g_ptr_array_insert(folds, (gint)first, g_ptr_array_steal_index(folds, at));
    }
}

GPtrArray *wording_fold(const Results *results) {
    GPtrArray *folds = g_ptr_array_new_with_free_func(fold_free);
    for (guint i = 0; i < results->rulings->len; i++) {
        Ruling *ruling = results->rulings->pdata[i];
        guint at = 0;
        while (at < folds->len && !agree(((Fold *)folds->pdata[at])->members->pdata[0], ruling))
            at++;
        if (at == folds->len)
            g_ptr_array_add(folds, g_memdup2(&(Fold){.members = g_ptr_array_new()}, sizeof(Fold)));
        g_ptr_array_add(((Fold *)folds->pdata[at])->members, ruling);
    }
    for (guint i = 0; i < folds->len; i++)
        finish_fold(folds->pdata[i]);
    g_ptr_array_sort(folds, by_importance);
    put_leads_first(folds, results->findings);
    return folds;
}

ShortText wording_whole(double number) {
    ShortText whole = quantity_plain(round(number));
    g_autoptr(GString) text = g_string_new(whole.text);
    for (gssize at = (gssize)text->len - 3; at > (number < 0); at -= 3)
        g_string_insert_c(text, at, ',');
    g_strlcpy(whole.text, text->str, sizeof whole.text);
    return whole;
}

const char *wording_unit(Axis axis) {
    return axis == AXIS_TIME ? "second" : axis_name(axis);
}

/* Far off, a forecast has no business with more than three digits. */
ShortText wording_position(const Ruling *ruling, double position) {
    if (ruling->per == AXIS_TIME)
        return quantity_seconds(position);
    double grain = pow(10, MAX(floor(log10(MAX(position, 1))) - 2, 0));
    return wording_whole(ceil(position / grain) * grain);
}

static const char *what_runs_out(const Ruling *ruling) {
    static const char *const NAMES[RESOURCE_COUNT] = {[RESOURCE_DEVICE_MEMORY] = "device memory",
                                                      [RESOURCE_HOST_MEMORY] = "memory",
                                                      [RESOURCE_SHARED_MEMORY] = "shared memory",
                                                      [RESOURCE_DESCRIPTORS] = "descriptors",
                                                      [RESOURCE_THREADS] = "threads and processes"};
    const char *name =
        ruling->curve->metric.role == ROLE_OBJECT_STORE ? "room there" : NAMES[metric_resource(ruling->curve->metric)];
    return name ? name : ruling->curve->name;
}

char *wording_forecast(const Ruling *ruling) {
    const Forecast *forecast = &ruling->forecast;
    if (isnan(forecast->expected))
        return NULL;
    ShortText earliest = wording_position(ruling, forecast->earliest),
              latest = isinf(forecast->latest) ? (ShortText){"never"} : wording_position(ruling, forecast->latest);
    GString *text = g_string_new(NULL);
    g_string_printf(
        text, "out of %s %s%s %s", what_runs_out(ruling), ruling->per == AXIS_TIME ? "after about" : "near ",
        ruling->per == AXIS_TIME ? "" : axis_name(ruling->per), wording_position(ruling, forecast->expected).text);
    if (strcmp(earliest.text, latest.text) != 0)
        g_string_append_printf(text, " (%s to %s)", earliest.text, latest.text);
    g_string_append_printf(text, ", at %s", wording_amount(ruling, forecast->capacity).text);
    return g_string_free(text, FALSE);
}
