/* The answer so far, which a live run works out in a child process now and then. */
#include <math.h>

#include "cli/commands.h"

/* NaN where the clock is not known. */
static double growth_lasted_s(const Ruling *ruling) {
    const Trend *trend = ruling_trend(ruling);
    return (trend->end - (isnan(trend->onset) ? trend->start : trend->onset)) / ruling->account->pace[AXIS_TIME];
}

static bool is_starting_up(const Ruling *ruling) {
    return ruling->account->stretch.axis == AXIS_TIME &&
           phase_kind(ruling->growth_phase) & (PHASE_IMPORT | PHASE_SETUP);
}

static Outlook outlook_of(const Results *results) {
    bool growing = false;
    for (guint i = 0; i < results->rulings->len; i++) {
        const Ruling *ruling = results->rulings->pdata[i];
        if (ruling->exceeded[LIMIT_PEAK])
            return OUTLOOK_OVER_CEILING;
        growing |= ruling->verdict == VERDICT_FAIL && !is_starting_up(ruling);
    }
    return growing ? OUTLOOK_GROWING : OUTLOOK_HEALTHY;
}

/* The same for one cause in each review, whichever of its metrics leads by then. */
static char *key_of(const Finding *finding) {
    const Part *lead = &finding->lead;
    if (lead->owner->store || finding_origin(finding))
        return g_strdup(lead->owner->store ? lead->owner->store->name : finding_origin(finding)->site);
    return g_strdup_printf("%d %d", lead->topic, metric_resource(lead->ruling->curve->metric));
}

static void raise_alarm(Review *review, const Finding *finding) {
    const Ruling *lead = finding->lead.ruling;
    bool is_certain = lead->exceeded[LIMIT_PEAK];
    bool goes_on = finding->lead.topic == TOPIC_GROWTH && !is_starting_up(lead);
    if (finding->verdict != VERDICT_FAIL || !(is_certain || goes_on))
        return;
    g_autofree char *key = key_of(finding), *text = report_finding_text(finding);
    review_add_alarm(review,
                     is_certain                                 ? ALARM_CERTAIN
                     : lead->account->stretch.axis == AXIS_TIME ? ALARM_BY_CLOCK
                                                                : ALARM_IN_STEPS,
                     key, growth_lasted_s(lead), text);
}

void review_so_far(const char *folder, Review *review) {
    g_auto(Policy) stored_rules_only;
    policy_init(&stored_rules_only);
    g_autoptr(Results) results =
        results_load((char *[]){(char *)folder, NULL}, &stored_rules_only, &(LoadOptions){.for_own_host = true}, NULL);
    if (!results)
        return;
    review_set_outlook(review, outlook_of(results));
    for (guint i = 0; i < results->findings->len; i++)
        raise_alarm(review, results->findings->pdata[i]);
    if (review_may_write(review))
        report_write_all(results, folder, NULL); /* a disk that is full is reported at the end */
}
