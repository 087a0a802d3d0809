/* Imbalance: between ranks, between the devices of a host, and memory on a device that is another rank's. */
#include <math.h>

#include "judge/stages.h"

static bool are_comparable(const Finding *a, const Finding *b) {
    return a->source == b->source && a->metric.role == b->metric.role && (a->metric.device >= 0 || a->name == b->name);
}

static bool has_own_device(const Finding *finding) {
    return finding->metric.device >= 0 && finding->own_device >= 0;
}

static bool is_stray(const Finding *finding) {
    return has_own_device(finding) && finding->metric.device != finding->own_device;
}

/* What all ranks together hold on this finding's device. */
static double device_load(GPtrArray *findings, const Finding *finding, int *owners) {
    double load = 0;
    *owners = 0;
    for (guint i = 0; i < findings->len; i++) {
        const Finding *other = findings->pdata[i];
        if (are_comparable(other, finding) && other->host == finding->host &&
            other->metric.device == finding->metric.device) {
            load += other->trend.level;
            *owners += !is_stray(other);
        }
    }
    return load;
}

void skew_check(GPtrArray *findings, const Policy *policy) {
    /* A device that several ranks share by design is compared per rank. */
    g_autofree double *loads = g_new(double, findings->len + 1);
    for (guint i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        const Limit *limit =
            finding->is_total ? NULL : policy_limit(policy, LIMIT_SKEW, finding->name, finding->metric);
        finding->limits[LIMIT_SKEW] = limit ? limit->value : NAN;
        int owners = 0;
        loads[i] = limit && has_own_device(finding) ? device_load(findings, finding, &owners) : NAN;
        loads[i] = owners == 1 ? loads[i] : finding->trend.level;
    }
    for (guint i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        if (isnan(finding->limits[LIMIT_SKEW]))
            continue;
        double least = loads[i];
        for (guint j = 0; j < findings->len; j++)
            if (are_comparable(finding, findings->pdata[j]) && !is_stray(findings->pdata[j]))
                least = fmin(least, loads[j]);
        finding->is_stray = is_stray(finding);
        finding->skew = finding->is_stray ? finding->trend.level : loads[i] - least;
        finding->exceeded[LIMIT_SKEW] = finding->skew > finding->limits[LIMIT_SKEW];
        if (finding->exceeded[LIMIT_SKEW])
            finding->verdict = VERDICT_FAIL;
    }
}
