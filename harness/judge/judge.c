/* The whole job: corroboration between ranks, then each stage in turn. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "judge/stages.h"

static void site_curve_free(gpointer data) {
    SiteCurve *site = data;
    g_free(site->stack);
    g_array_unref(site->readings);
    g_free(site);
}

RankCurves *rank_curves_new(int rank) {
    RankCurves *curves = g_new(RankCurves, 1);
    *curves = (RankCurves){.rank = rank,
                           .device = -1,
                           .curves = g_ptr_array_new_with_free_func((GDestroyNotify)curve_free),
                           .sites = g_ptr_array_new_with_free_func(site_curve_free)};
    return curves;
}

void rank_curves_free(RankCurves *rank) {
    g_ptr_array_unref(rank->curves);
    g_ptr_array_unref(rank->sites);
    g_free(rank);
}

SiteCurve *rank_curves_add_site(RankCurves *rank, const char *metric, const char *site, const char *stack) {
    SiteCurve *curve = g_new(SiteCurve, 1);
    *curve = (SiteCurve){g_intern_string(metric), g_intern_string(site), NULL, g_strdup(stack),
                         g_array_new(FALSE, FALSE, sizeof(SiteReading))};
    g_ptr_array_add(rank->sites, curve);
    return curve;
}

static void finding_free(gpointer finding) {
    g_free(((Finding *)finding)->phases);
    g_free(((Finding *)finding)->sketch);
    g_free(finding);
}

static void site_finding_free(gpointer site) {
    g_free(((SiteFinding *)site)->stack);
    g_free(site);
}

Judgement *judgement_new(void) {
    Judgement *judgement = g_new(Judgement, 1);
    *judgement = (Judgement){.findings = g_ptr_array_new_with_free_func(finding_free),
                             .sites = g_ptr_array_new_with_free_func(site_finding_free),
                             .notices = g_ptr_array_new_with_free_func(g_free)};
    return judgement;
}

void judgement_free(Judgement *judgement) {
    g_ptr_array_unref(judgement->findings);
    g_ptr_array_unref(judgement->sites);
    g_ptr_array_unref(judgement->notices);
    g_free(judgement);
}

const char *verdict_name(Verdict verdict) {
    static const char *const NAMES[] = {"pass", "warn", "inconclusive", "fail"};
    return NAMES[verdict];
}

double finding_position(const Finding *finding, double x) {
    return finding->per == finding->axis
               ? x
               : finding->end_at[finding->per] + (x - finding->trend.end) / finding->pace[finding->per];
}

const char *finding_phase(const Finding *finding) {
    if (finding->growing && (finding->exceeded[LIMIT_GROWTH] || finding->verdict != VERDICT_FAIL))
        return finding->growth_phase;
    /* A level that takes up most of the ceiling is the cause, whichever phase then went over. */
    if (finding->exceeded[LIMIT_SKEW] ||
        (finding->exceeded[LIMIT_PEAK] && finding->trend.level > finding->limits[LIMIT_PEAK]))
        return finding->level_phase;
    return finding->exceeded[LIMIT_PEAK] ? finding->peak_phase : NULL;
}

/* Each further curve is a further chance of a false alarm. So among many, one needs stronger evidence, unless half of
 * its peers show growth too: noise does not agree across ranks, and leaks usually do. */
static void corroborate(GPtrArray *findings) {
    int peers[ROLE_COUNT] = {0}, growing[ROLE_COUNT] = {0};
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        peers[finding->metric.role]++;
        growing[finding->metric.role] += finding->trend.strength >= 1;
    }
    for (guint i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        Role role = finding->metric.role;
        bool agreed = growing[role] >= MAX(2, peers[role] / 2.0);
        finding->growing = finding->trend.strength >= (agreed ? 1 : 1 + 0.25 * log(peers[role]));
        if (!finding->growing && finding->trend.strength >= 1)
            finding->doubt = DOUBT_ALONE;
    }
}

/* A slip in a metric's name must not pass for a met limit. */
static void check_limits_apply(Judgement *judgement, const Policy *policy) {
    for (guint i = 0; i < policy->limits->len; i++) {
        const Limit *limit = &g_array_index(policy->limits, Limit, i);
        bool applies = !limit->metric;
        for (guint j = 0; j < judgement->findings->len && !applies; j++) {
            const Finding *finding = judgement->findings->pdata[j];
            applies = limit_covers(limit, finding->name, finding->metric);
        }
        if (applies)
            continue;
        text_note(judgement->notices, "--%s %s: no such metric was measured", limit_option(limit->kind), limit->text);
        if (!strpbrk(limit->metric, "*?") && limit->kind != LIMIT_CAPACITY)
            judgement->verdict = MAX(judgement->verdict, VERDICT_INCONCLUSIVE);
    }
}

/* The line that needed a new segment or page is only a bystander to the one that keeps the blocks in it. */
static int likelier_site(gconstpointer a, gconstpointer b) {
    const SiteFinding *first = *(SiteFinding *const *)a, *second = *(SiteFinding *const *)b;
    int order = (second->finding->growing && !second->finding->is_effect) -
                (first->finding->growing && !first->finding->is_effect);
    return order ? order : (first->rate < second->rate) - (first->rate > second->rate);
}

void judge_conclude(Judgement *judgement, const Policy *policy) {
    Finding **findings = (Finding **)judgement->findings->pdata;
    size_t count = judgement->findings->len;
    corroborate(judgement->findings);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && findings[end]->rank == findings[first]->rank &&
               findings[end]->source == findings[first]->source)
            verdict_decide(findings[end++], policy);
        kind_explain((RankFindings){findings + first, end - first}, policy);
    }
    skew_check(judgement->findings, policy);
    forecast_all(judgement->findings, policy);
    g_ptr_array_sort(judgement->sites, likelier_site);
    judgement->verdict = count ? VERDICT_PASS : VERDICT_INCONCLUSIVE;
    for (size_t i = 0; i < count; i++)
        judgement->verdict = MAX(judgement->verdict, findings[i]->verdict);
    check_limits_apply(judgement, policy);
}
