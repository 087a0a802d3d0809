/* The causes of one rank that are about how much it held: limits on the peak or the skew, and a sudden death. They are
 * about the whole job, so they are joined after each stretch's growth has been. */
#include "explain/causes.h"

/* Growth explains a peak if the limit would have held without it, or if it took this share of the peak. */
static const double MOSTLY_GROWTH = 0.25;
/* An outer metric leads only if its owners have so many times the bytes, so that the lead is the same in each run. */
static const double CLEARLY = 1.25;

static Resource resource_of(const Part *part) {
    return metric_resource(part_metric(part));
}

static bool is_same_memory(const Part *a, const Part *b) {
    return a->ruling == b->ruling || (resource_of(a) == resource_of(b) && resource_of(a) != RESOURCE_NONE);
}

static bool explains(const Part *growth, const Part *level) {
    const Ruling *ruling = level->ruling;
    double peak = ruling->curve->peak, gain = growth->ruling->account->growth.gain;
    if (growth->topic != TOPIC_GROWTH || growth->verdict != VERDICT_FAIL || !is_same_memory(growth, level))
        return false;
    if (ruling->exceeded[LIMIT_SKEW])
        return !growth->owner->store || growth->ruling == ruling;
    return gain >= fmin(peak - ruling->limits[LIMIT_PEAK], MOSTLY_GROWTH * peak);
}

static bool joins(const Part *level, const Cause *cause) {
    const Part *other = NULL;
    for (guint i = 0; (other = cause_part(cause, i)); i++)
        if (part_is_about_level(other) ? is_same_memory(other, level) && part_is_about_level(cause_part(cause, 0))
                                       : level->topic == TOPIC_LEVEL && explains(other, level))
            return true;
    return false;
}

static double explained(const Part *part) {
    Holdings holdings = holdings_of_ruling(part->ruling);
    return holdings.peak && holdings.peak->name == part->ruling->curve->name ? holdings.bytes - holdings.rest : 0;
}

static bool leads_rather(const Part *part, const Part *lead) {
    if (lead->topic != TOPIC_LEVEL)
        return false;
    if (part_is_stray(part) != part_is_stray(lead))
        return part_is_stray(part);
    /* The lines that needed a device's segments are bystanders to the blocks in them. */
    if (part_metric(part).device >= 0 && metric_contains(part_metric(part), part_metric(lead)) && explained(lead) > 0)
        return false;
    /* Mappings may be mostly untouched, and are then no reason for anything else to be high. */
    const Part *mapped = part_metric(part).role == ROLE_MAPPED ? part : lead, *other = mapped == part ? lead : part;
    if (part_metric(mapped).role == ROLE_MAPPED && part_metric(other).role == ROLE_RESIDENT &&
        mapped->ruling->curve->peak > CLEARLY * other->ruling->curve->peak)
        return other == part;
    return explained(part) > CLEARLY * explained(lead);
}

static void add_part(GPtrArray *causes, Part part) {
    Cause *cause = NULL;
    for (guint i = 0; i < causes->len; i++) {
        Cause *other = causes->pdata[i];
        cause = joins(&part, other) && (!cause || other->fate > cause->fate) ? other : cause;
    }
    if (!cause) {
        cause = cause_new();
        *cause = (Cause){cause->parts, VERDICT_FAIL, part.fate, part.ruling, false};
        g_ptr_array_add(causes, cause);
    }
    if (cause->parts->len && leads_rather(&part, cause_part(cause, 0))) {
        g_array_prepend_val(cause->parts, part);
        cause->limited = part.ruling;
    } else {
        g_array_append_val(cause->parts, part);
    }
}

/* A rise that was too brief to judge is the way up to the peak. That a job which died was short is no news. */
static bool is_told_by(const Cause *cause, const Cause *level) {
    const Part *lead = cause_part(cause, 0), *own = cause_part(level, 0);
    if (lead->topic == TOPIC_UNJUDGED)
        return own->topic == TOPIC_DEATH && reason_is_too_short(lead->reason);
    bool is_brief =
        lead->reason == REASON_BRIEF_RISE || (own->topic == TOPIC_DEATH && cause->fate && !lead->ruling->growing);
    return lead->topic == TOPIC_GROWTH && is_brief && is_same_memory(lead, own);
}

static void take_in(Cause *level, GPtrArray *causes) {
    for (guint i = causes->len; i-- > 0;) {
        Cause *cause = causes->pdata[i];
        if (!is_told_by(cause, level)) {
            /* Growth that went on beside a sudden death did not bring it about. */
            cause->fate = level->fate && cause != level ? FATE_NONE : cause->fate;
            continue;
        }
        if (cause_part(cause, 0)->topic == TOPIC_GROWTH)
            g_array_append_vals(level->parts, cause->parts->data, cause->parts->len);
        cause_free(g_ptr_array_steal_index(causes, i));
    }
}

void levels_join(const Ruling *rulings, size_t count, GPtrArray *causes) {
    for (const Ruling *ruling = rulings; ruling < rulings + count; ruling++)
        if (ruling->ran_out)
            add_part(causes, (Part){ruling, &NO_OWNER, TOPIC_DEATH, VERDICT_FAIL, REASON_NONE, FATE_ENDED_JOB});
    for (const Ruling *ruling = rulings; ruling < rulings + count; ruling++)
        if (ruling->exceeded[LIMIT_PEAK] || ruling->exceeded[LIMIT_SKEW])
            add_part(causes, (Part){ruling, &NO_OWNER, TOPIC_LEVEL, VERDICT_FAIL, REASON_NONE, FATE_NONE});
    g_autoptr(GPtrArray) levels = g_ptr_array_new();
    for (guint i = 0; i < causes->len; i++)
        if (part_is_about_level(cause_part(causes->pdata[i], 0)))
            g_ptr_array_add(levels, causes->pdata[i]);
    for (guint i = 0; i < levels->len; i++)
        take_in(levels->pdata[i], causes);
}
