/* One finding against its limits, or against the defaults. */
#include <math.h>

#include "judge/stages.h"

/* Growth under this, per step or per second, takes four million of them to reach a GiB: a warning at most. */
static const double SLIGHT_RATE = 256;
/* Suppressed bytes are estimated from samples, and may be off by this share. */
static const double EXCUSE_ERROR = 0.35;

static Axis choose_unit(const Finding *finding, const Limit *limit) {
    if (limit && !isnan(finding->pace[limit->per]) && limit->per != AXIS_STEP)
        return limit->per;
    bool between_steps = finding->growth_phase && g_strcmp0(finding->growth_phase, "train") != 0;
    bool by_epoch = finding->growing && finding->pace[AXIS_EPOCH] > 1 && finding->trend.shape != SHAPE_STEADY &&
                    (between_steps || finding->trend.shape == SHAPE_STAIRCASE);
    return by_epoch ? AXIS_EPOCH : limit && !isnan(finding->pace[limit->per]) ? limit->per : finding->axis;
}

static void express_rate(Finding *finding) {
    const Rate *rate = &finding->trend.rate;
    double pace = finding->pace[finding->per], margin = rate->margin + EXCUSE_ERROR * finding->excused_rate;
    finding->rate = rate->value * pace;
    finding->rate_high = (rate->value + margin) * pace;
    finding->rate_low = (rate->value - margin) * pace;
    /* A slope without the evidence of growth may be drift, and cannot rule out none at all. */
    if (!finding->growing && finding->rate_low > 0)
        finding->rate_low = 0;
}

static void doubt(Finding *finding, Doubt why, Verdict verdict, double more_runs) {
    finding->doubt = why;
    finding->verdict = verdict;
    if (more_runs > 0)
        finding->still_needed = more_runs * (finding->trend.end - finding->trend.start);
}

static void decide_by_limit(Finding *finding) {
    double limit = finding->limits[LIMIT_GROWTH];
    if (isnan(limit)) {
        doubt(finding, DOUBT_NO_UNIT, VERDICT_INCONCLUSIVE, 0);
    } else if (finding->rate_low > limit) {
        finding->exceeded[LIMIT_GROWTH] = true;
    } else if (finding->rate_high > limit) {
        /* An interval narrows with the run's length to the power 3/2. */
        double ratio = (finding->rate_high - finding->rate_low) / 2 / fabs(finding->rate - limit);
        doubt(finding, DOUBT_STRADDLES, VERDICT_INCONCLUSIVE,
              CLAMP(1.2 * pow(MIN(ratio, 1e6), 2.0 / 3) - 1, 0.25, 100));
    }
}

static void decide_by_default(Finding *finding) {
    bool slight = metric_traits(finding->metric.role)->is_bytes && finding->trend.rate.value < SLIGHT_RATE;
    if (finding->growing && slight)
        doubt(finding, DOUBT_SLIGHT, VERDICT_WARN, 0);
    else if (finding->growing)
        finding->exceeded[LIMIT_GROWTH] = true;
    else if (finding->doubt == DOUBT_ALONE)
        doubt(finding, DOUBT_ALONE, VERDICT_WARN, 1);
    else if (finding->trend.undecided && !slight)
        doubt(finding, DOUBT_UNDECIDED, VERDICT_INCONCLUSIVE, 1);
}

void verdict_decide(Finding *finding, const Policy *policy) {
    const Limit *growth = policy_limit(policy, LIMIT_GROWTH, finding->name, finding->metric);
    const Limit *peak = policy_limit(policy, LIMIT_PEAK, finding->name, finding->metric);
    finding->growing &= finding->trend.rate.value > EXCUSE_ERROR * finding->excused_rate;
    finding->per = choose_unit(finding, growth);
    express_rate(finding);
    finding->limits[LIMIT_GROWTH] =
        growth ? growth->value / finding->pace[growth->per] * finding->pace[finding->per] : NAN;
    finding->limits[LIMIT_PEAK] = peak ? peak->value : NAN;
    finding->limits[LIMIT_SKEW] = NAN;

    if (!growth && !metric_traits(finding->metric.role)->is_gated)
        finding->doubt = DOUBT_NONE;
    else if (finding->trend.shape == SHAPE_TOO_SHORT)
        doubt(finding, DOUBT_TOO_SHORT, VERDICT_INCONCLUSIVE, 0);
    else if (growth)
        decide_by_limit(finding);
    else
        decide_by_default(finding);
    finding->exceeded[LIMIT_PEAK] = finding->peak > finding->limits[LIMIT_PEAK];
    if (finding->exceeded[LIMIT_GROWTH] || finding->exceeded[LIMIT_PEAK])
        finding->verdict = VERDICT_FAIL;
}
