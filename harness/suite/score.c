#include "suite/score.h"

#include <math.h>
#include <string.h>

#include "report/summary.h"

static const double TOLERANCE = 0.1; /* of a rate, and of a line's bytes at a peak */

static const char *expected(const SuiteCase *run, const char *key) {
    return run->results ? json_get_text(json_object_get(run->results->manifest, "expected"), key) : NULL;
}

static bool expects(const SuiteCase *run, const char *key, const char *value) {
    return g_strcmp0(expected(run, key), value) == 0;
}

static double expected_number(const SuiteCase *run, const char *key) {
    double number = NAN;
    return expected(run, key) && quantity_number(expected(run, key), &number) ? number : NAN;
}

static bool is_subject(const SuiteCase *run, const Ruling *ruling) {
    const char *metric = expected(run, "metric");
    bool is_own = ruling->curve->metric.device >= 0 && ruling->curve->metric.device == ruling->curve->own_device;
    return g_strcmp0(metric, ruling->curve->name) == 0 ||
           (is_own && g_strcmp0(metric, metric_name((Metric){ruling->curve->metric.role, METRIC_OWN_DEVICE})) == 0);
}

/* A scenario counts devices as CUDA does, so its device 0 is whichever rank 0 has. */
static const Ruling *subject_on(const SuiteCase *run, int rank) {
    GPtrArray *rulings = run->results->rulings;
    for (guint i = 0; i < rulings->len; i++) {
        const Ruling *ruling = rulings->pdata[i], *first = rulings->pdata[0];
        bool is_on_device_0 = expects(run, "metric", metric_name((Metric){ROLE_ALLOCATED, 0})) &&
                              ruling->curve->metric.role == ROLE_ALLOCATED &&
                              ruling->curve->metric.device == first->curve->own_device;
        if (ruling->curve->rank == rank && (is_on_device_0 || is_subject(run, ruling)))
            return ruling;
    }
    return NULL;
}

const Ruling *score_subject(const SuiteCase *run) {
    return run->results ? subject_on(run, 0) : NULL;
}

static Axis expected_unit(const SuiteCase *run) {
    return expects(run, "per", "epoch") ? AXIS_EPOCH : expects(run, "per", "s") ? AXIS_TIME : AXIS_STEP;
}

static double rate_as_expected(const SuiteCase *run, const Ruling *ruling) {
    return ruling_trend(ruling)->rate.value * ruling->account->pace[expected_unit(run)];
}

static const char *without_folders(const char *site) {
    return strrchr(site, '/') ? strrchr(site, '/') + 1 : site;
}

static const char *top_site(const SuiteCase *run, int rank) {
    g_autoptr(GArray) sites = report_sites(run->results);
    for (guint i = 0; i < sites->len; i++) {
        const SiteRow *row = &g_array_index(sites, SiteRow, i);
        if (row->ruling->curve->rank == rank && row->ruling->growing)
            return without_folders(row->line->site);
    }
    return NULL;
}

/* NULL where the memory comes from no allocator. */
static char *guilty_line(const SuiteCase *run) {
    return expects(run, "site", "own") ? g_strdup_printf("%s.c:%.0f", run->scenario->name, expected_number(run, "line"))
                                       : NULL;
}

static bool is_about_peak(const SuiteCase *run) {
    return !isnan(expected_number(run, "peak_bytes"));
}

/* A scenario that predicts only a peak has no growth, and so no growing site. */
static bool is_about_growth(const SuiteCase *run) {
    return !is_about_peak(run) || expected(run, "rate");
}

static bool is_on_guilty_line(const SuiteCase *run, const PeakOwner *owner) {
    g_autofree char *line = guilty_line(run);
    return g_strcmp0(without_folders(owner->site), line) == 0;
}

/* The guilty line's largest part of the metric's peak in the predicted phase, in whichever role; or NULL. */
static const PeakOwner *guilty_owner(const SuiteCase *run, const Ruling *ruling) {
    const Peak *peak = peaks_in_phase(ruling->curve->ledger->peaks, ruling->curve->name, expected(run, "phase"));
    for (int i = 0; peak && i < peak->owner_count; i++)
        if (is_on_guilty_line(run, &peak->owners[i]))
            return &peak->owners[i];
    return NULL;
}

static char *fault_of_peak(const SuiteCase *run, const Ruling *ruling) {
    const PeakOwner *owner = guilty_owner(run, ruling);
    double bytes = expected_number(run, "peak_bytes");
    if (!owner)
        return g_strdup_printf("rank %d: the guilty line holds nothing at the peak", ruling->curve->rank);
    if (expects(run, "role", purpose_name(owner->purpose)) && fabs(owner->bytes - bytes) <= TOLERANCE * bytes)
        return NULL;
    return g_strdup_printf("rank %d: the guilty line holds %s as %s", ruling->curve->rank,
                           quantity_bytes(owner->bytes).text, purpose_name(owner->purpose));
}

static bool lists_guilty_owner(const SuiteCase *run, const Holdings *holdings) {
    for (int i = 0; i < holdings->count; i++) {
        const PeakOwner *owner = holdings->owners[i].owner;
        if (is_on_guilty_line(run, owner) && expects(run, "role", purpose_name(owner->purpose)))
            return true;
    }
    return false;
}

/* Each scenario plants one cause, and the user should read of no other. */
static char *fault_of_findings(const SuiteCase *run) {
    GPtrArray *findings = run->results->findings;
    const Finding *first = findings->pdata[0], *second = findings->len > 1 ? findings->pdata[1] : NULL;
    if (second && second->verdict == VERDICT_FAIL) {
        g_autofree char *sentence = sentence_of_finding(second);
        return g_strdup_printf("a second finding fails: %s", sentence);
    }
    if (first->lead.ruling != subject_on(run, first->lead.ruling->curve->rank))
        return g_strdup_printf("the finding is about %s", first->metric);
    if (!isnan(expected_number(run, "fatal_epoch")) && first->fate != FATE_ENDED_JOB)
        return g_strdup("the finding does not say that it ended the job");
    bool tells_holdings = is_about_peak(run) && (!is_about_growth(run) || first->fate == FATE_ENDED_JOB);
    if (tells_holdings && !lists_guilty_owner(run, &first->holdings))
        return g_strdup_printf("the finding does not list the guilty line as %s", expected(run, "role"));
    g_autofree char *line = expects(run, "owner", "any") ? NULL : guilty_line(run);
    const char *site = finding_site(first) ? without_folders(finding_site(first)) : "missing";
    return line && strcmp(site, line) != 0 ? g_strdup_printf("the finding's site is %s", site) : NULL;
}

static char *fault_on(const SuiteCase *run, int rank) {
    const Ruling *ruling = subject_on(run, rank);
    bool should_fail = rank == 0 || expects(run, "ranks", "all");
    if (!ruling || (ruling->verdict == VERDICT_FAIL) != should_fail)
        return g_strdup_printf("rank %d: %s %s", rank, expected(run, "metric"),
                               !ruling       ? "was not measured"
                               : should_fail ? "does not fail"
                                             : "fails");
    if (!should_fail)
        return NULL;
    double rate = expected_number(run, "rate");
    if (!isnan(rate) && !(fabs(rate_as_expected(run, ruling) - rate) <= TOLERANCE * rate))
        return g_strdup_printf("rank %d: the rate is %s", rank,
                               wording_amount(ruling, rate_as_expected(run, ruling)).text);
    if (expected(run, "phase") && !expects(run, "phase", ruling_phase(ruling)))
        return g_strdup_printf("rank %d: the phase is %s", rank,
                               ruling_phase(ruling) ? ruling_phase(ruling) : "not named");
    if (expected(run, "stretch") && !expects(run, "stretch", ruling->account->stretch.name))
        return g_strdup_printf("rank %d: the stretch is %s", rank, ruling->account->stretch.name);
    g_autofree char *line = guilty_line(run);
    if (line && is_about_growth(run) && g_strcmp0(top_site(run, rank), line) != 0)
        return g_strdup_printf("rank %d: the top site is %s", rank,
                               top_site(run, rank) ? top_site(run, rank) : "missing");
    return is_about_peak(run) ? fault_of_peak(run, ruling) : NULL;
}

/* A crash must never pass for a caught leak, so a job has to end as it was meant to. */
static char *fault_of(const SuiteCase *run) {
    const Results *results = run->results;
    double fatal_epoch = expected_number(run, "fatal_epoch");
    if (!results)
        return g_strdup(run->error);
    if (results->troubles->len && isnan(fatal_epoch))
        return g_strdup(results->troubles->pdata[0]);
    if (!expects(run, "verdict", wording_status(results->status)))
        return summary_conclusion(results);
    const Ruling *subject = score_subject(run);
    if (!isnan(fatal_epoch) && !(results->troubles->len && subject &&
                                 floor(subject->account->end_at[AXIS_EPOCH] + 1e-6) ==
                                     fatal_epoch - 1 + (subject->account->end_at[AXIS_EPOCH] >= fatal_epoch - 1e-6)))
        return g_strdup_printf("the job did not die in epoch %.0f", fatal_epoch);
    char *fault = NULL;
    for (int rank = 0; rank < run->ranks && !fault && results->status == EXIT_EXCEEDED; rank++)
        fault = fault_on(run, rank);
    return fault || results->status != EXIT_EXCEEDED ? fault : fault_of_findings(run);
}

Score score_case(const SuiteCase *run, char **why) {
    g_autofree char *fault = fault_of(run);
    Score score = !fault                                                     ? SCORE_RIGHT
                  : run->results && run->results->status == EXIT_UNAVAILABLE ? SCORE_SKIPPED
                                                                             : SCORE_WRONG;
    if (why)
        *why = g_steal_pointer(&fault);
    return score;
}

json_t *score_row(const SuiteCase *run) {
    static const char *const SCORES[] = {"right", "wrong", "skipped"};
    g_autofree char *why = NULL;
    Score score = score_case(run, &why);
    const Ruling *subject = score_subject(run);
    const json_t *manifest = run->results ? run->results->manifest : NULL;
    bool fails = run->results && run->results->status == EXIT_EXCEEDED;
    const PeakOwner *owner = subject && is_about_peak(run) ? guilty_owner(run, subject) : NULL;
    const char *site = owner                                  ? without_folders(owner->site)
                       : fails && expects(run, "site", "own") ? top_site(run, 0)
                                                              : NULL;
    return json_pack(
        "{so so so so si so so ss so so so so so so so so so so so so so so so so}", "case", json_text(run->name),
        "scenario", json_text(run->scenario->name), "variant", json_text(run->variant), "twist", json_text(run->twist),
        "ranks", run->ranks, "backend", json_text(json_get_text(manifest, "backend")), "emulated",
        json_boolean(run->results && run->results->emulated), "score", SCORES[score], "expected",
        json_text(expected(run, "verdict")), "verdict",
        json_text(run->results ? wording_status(run->results->status) : NULL), "metric",
        json_text(expected(run, "metric")), "expected_rate", json_figure(expected_number(run, "rate")), "rate",
        json_figure(subject ? round(100 * rate_as_expected(run, subject)) / 100 : NAN), "per",
        json_text(subject ? axis_name(expected_unit(run)) : NULL), "expected_phase", json_text(expected(run, "phase")),
        "phase", json_text(subject && fails ? ruling_phase(subject) : NULL), "site", json_text(site),
        "expected_peak_bytes", json_figure(expected_number(run, "peak_bytes")), "peak_bytes",
        json_figure(owner ? owner->bytes : NAN), "expected_role", json_text(expected(run, "role")), "role",
        json_text(owner ? purpose_name(owner->purpose) : NULL), "steps_needed", json_figure(run->steps_needed),
        "seconds", json_figure(round(10 * run->seconds) / 10), "why", json_text(why));
}
