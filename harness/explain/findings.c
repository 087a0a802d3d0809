/* Ranks run the same code, and stretches follow each other, so a cause that several of them have is one finding. */
#include <string.h>

#include "explain/causes.h"

void finding_free(Finding *finding) {
    g_array_unref(finding->ranks);
    g_ptr_array_unref(finding->rulings);
    g_array_unref(finding->effects);
    g_free(finding);
}

Kind finding_kind(const Finding *finding) {
    const Part *lead = &finding->lead;
    bool is_known =
        lead->ruling->growing || lead->reason == REASON_BRIEF_RISE || lead->owner->bound.kind || finding->fate;
    return lead->topic != TOPIC_GROWTH || !is_known ? KIND_NONE
           : lead->owner->inner                     ? lead->ruling->kind
                                                    : lead->owner->kind;
}

const Death *finding_death(const Finding *finding) {
    const Death *death = &finding->lead.ruling->curve->ledger->death;
    return finding->fate == FATE_ENDED_JOB && death->resource ? death : NULL;
}

const OwnerProcess *finding_process(const Finding *finding) {
    return finding->held.owner ? &finding->held.owner->process : &finding->lines->process;
}

const char *finding_phase(const Finding *finding) {
    const Ruling *ruling = finding->lead.ruling;
    const OwnerProcess *process = finding_process(finding);
    if (process->has_own_marks)
        return process->phase;
    if (process->name && phase_kind(ruling_phase(ruling)) & (PHASE_IMPORT | PHASE_SETUP) &&
        !part_is_about_level(&finding->lead))
        return NULL; /* it is the main process that is still there */
    if (finding->lead.topic == TOPIC_GROWTH && ruling->ran_out)
        return ruling->growth_phase;
    if (finding->lead.topic != TOPIC_LEVEL)
        return ruling_phase(ruling);
    /* Without owners, a level that is over the limit by itself is best told by the phase that put it there. */
    bool is_level =
        ruling->exceeded[LIMIT_SKEW] || (!finding->holdings.count && ruling->level > ruling->limits[LIMIT_PEAK]);
    return is_level ? ruling->account->level_phase : ruling->curve->peak_phase;
}

const Holding *finding_holding(const Finding *finding) {
    const Holdings *holdings = &finding->holdings;
    for (int i = 0; finding_origin(finding) && i < holdings->count; i++)
        if (holdings->owners[i].owner->site == finding_origin(finding)->site)
            return &holdings->owners[i];
    return finding_origin(finding) ? NULL : holdings_lead(holdings);
}

const char *finding_site(const Finding *finding) {
    const Holding *holding = finding_holding(finding);
    return finding_origin(finding) ? finding_origin(finding)->site : holding ? holding->owner->site : NULL;
}

/* What could not be judged is said only of the stretch that is shown. */
static void add_parts(const Ruling *ruling, bool is_shown, GArray *parts) {
    const Account *account = ruling->account;
    bool is_too_high = ruling->exceeded[LIMIT_PEAK] || ruling->exceeded[LIMIT_SKEW] || ruling->ran_out;
    bool is_unjudged =
        reason_is_too_short(ruling->reason) || ruling->reason == REASON_NO_UNIT || ruling->reason == REASON_ROUNDED;
    if (is_too_high && !ruling->exceeded[LIMIT_GROWTH])
        return; /* levels_join() tells of it */
    if (is_shown && is_unjudged) {
        g_array_append_vals(parts,
                            &(Part){ruling, &NO_OWNER, TOPIC_UNJUDGED, ruling->verdict, ruling->reason, FATE_NONE}, 1);
        return;
    }
    for (int i = 0; i < account->owner_count; i++) {
        const OwnerRuling *own = &ruling->owners[i];
        Part part = {ruling,
                     &account->owners[i],
                     TOPIC_GROWTH,
                     own->verdict,
                     own->reason,
                     own->reason == REASON_ENDED_JOB ? FATE_ENDED_JOB : own->is_at_limit ? FATE_AT_LIMIT : FATE_NONE};
        /* A doubt about a limit is about the whole metric. */
        bool is_repeated = own->reason == REASON_STRADDLES && i > 0;
        if (own->verdict != VERDICT_PASS && !is_repeated && !is_unjudged)
            g_array_append_val(parts, part);
    }
}

static const Part *lead_of(const Cause *cause) {
    return cause_part(cause, 0);
}

static bool is_stray(const Cause *cause) {
    return part_is_stray(lead_of(cause));
}

static bool moves(const Cause *cause, const CurveSummary *like) {
    const Part *part = NULL;
    for (guint i = 0; (part = cause_part(cause, i)); i++)
        if (part_metric(part).role == like->metric.role &&
            (like->metric.device >= 0 || part->ruling->curve->name == like->name))
            return true;
    return false;
}

/* The owner that has the cause's lines. A device that is only counted has none, but its objects on the host do. */
static const Owner *owner_with_lines(const Cause *cause) {
    const Part *part = NULL;
    for (guint i = 0; !part_is_about_level(lead_of(cause)) && (part = cause_part(cause, i)); i++)
        if (part->owner->origin_count)
            return part->owner;
    return lead_of(cause)->owner;
}

/* An effect's holder is the cause's only if something ties them: it may be a list of losses beside a native leak. */
static Part part_with_holder(const Cause *cause) {
    const Owner *lead = lead_of(cause)->owner, *lines = owner_with_lines(cause);
    const Part *part = NULL;
    for (guint i = 0; !part_is_about_level(lead_of(cause)) && (part = cause_part(cause, i)); i++) {
        const Holder *holder = part->owner->holder;
        if (holder && (i == 0 || lead->is_slack || lead->inner || owners_share_lines(part->owner, lead) ||
                       (lines->origin_count && holder->retained_at == lines->origins[0].site)))
            return *part;
    }
    return (Part){0};
}

static bool are_same(const Cause *a, const Cause *b) {
    const Part *first = lead_of(a), *second = lead_of(b);
    if (first->ruling->curve->source != second->ruling->curve->source || first->topic != second->topic ||
        first->owner->store != second->owner->store)
        return false;
    if (part_is_about_level(first) && metric_resource(part_metric(first)) != RESOURCE_NONE)
        return metric_resource(part_metric(first)) == metric_resource(part_metric(second));
    if (first->topic == TOPIC_UNJUDGED || first->owner->store)
        return first->topic != TOPIC_UNJUDGED || first->reason == second->reason;
    Part held = part_with_holder(a), other_held = part_with_holder(b);
    if (held.owner && other_held.owner)
        return owners_share_holder(held.owner, other_held.owner);
    /* Stacks are sampled on each rank by itself, so ranks agree on a cause's lines only in part. */
    const Owner *lines = owner_with_lines(a), *other_lines = owner_with_lines(b);
    if (!lines->origin_count && !other_lines->origin_count && lines->process.name != other_lines->process.name)
        return false;
    return (moves(a, second->ruling->curve) || moves(b, first->ruling->curve)) &&
           (!lines->origin_count || !other_lines->origin_count || owners_share_lines(lines, other_lines));
}

/* The cause is told once, where it is worst; among equals where it killed the job, or else in the stretch shown. */
static bool is_told_better(const Cause *cause, const Cause *other, GHashTable *shown) {
    const Ruling *own = lead_of(cause)->ruling, *others = lead_of(other)->ruling;
    if (stretch_is_same(&own->account->stretch, &others->account->stretch) || !are_same(cause, other))
        return false;
    if (cause->verdict != other->verdict)
        return other->verdict > cause->verdict;
    if (cause->fate != other->fate)
        return other->fate > cause->fate;
    if (cause->is_effect != other->is_effect)
        return cause->is_effect;
    if (g_hash_table_contains(shown, own) != g_hash_table_contains(shown, others))
        return g_hash_table_contains(shown, others);
    return others < own;
}

static void add_causes_of_rank(const Ruling *rulings, size_t count, GHashTable *shown, GPtrArray *all) {
    g_autoptr(GPtrArray) causes = g_ptr_array_new();
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_autofree bool *is_taken = g_new0(bool, count);
    for (size_t first = 0; first < count; first++) {
        for (size_t i = first; i < count && (i > first || !is_taken[first]); i++) {
            if (!stretch_is_same(&rulings[i].account->stretch, &rulings[first].account->stretch))
                continue;
            is_taken[i] = true;
            if (rulings[i].verdict != VERDICT_PASS)
                add_parts(&rulings[i], g_hash_table_contains(shown, &rulings[i]), parts);
        }
        causes_join(parts, causes);
        g_array_set_size(parts, 0);
    }
    g_autoptr(GPtrArray) repeated = g_ptr_array_new_with_free_func((GDestroyNotify)cause_free);
    g_autoptr(GPtrArray) told = g_ptr_array_new();
    for (guint i = 0; i < causes->len; i++) {
        bool is_repeated = false;
        for (guint j = 0; j < causes->len; j++)
            is_repeated |= is_told_better(causes->pdata[i], causes->pdata[j], shown);
        g_ptr_array_add(is_repeated ? repeated : told, causes->pdata[i]);
    }
    levels_join(rulings, count, told);
    g_ptr_array_extend(all, told, NULL, NULL);
}

/* Causes that one rank has kept apart stay apart, unless they are on different devices. */
static bool belongs_in(const Cause *cause, GPtrArray *group) {
    const CurveSummary *own = lead_of(cause)->ruling->curve;
    for (guint i = group->len; i-- > 0;) {
        const CurveSummary *other = lead_of(group->pdata[i])->ruling->curve;
        if (other->rank != own->rank)
            break;
        if (other->metric.role != own->metric.role || other->metric.device == own->metric.device)
            return false;
    }
    return ((const Cause *)group->pdata[0])->verdict == cause->verdict && are_same(group->pdata[0], cause);
}

/* How much a rank's cause says, in the order of what counts. Positive if `a` says more. */
static int compare_standing(const Cause *a, const Cause *b) {
    const Cause *causes[] = {a, b};
    int marks[2][6];
    for (int i = 0; i < 2; i++) {
        const Holder *holder = lead_of(causes[i])->owner->holder;
        const int own[] = {(int)causes[i]->fate,          is_stray(causes[i]),
                           !causes[i]->is_effect,         holder != NULL,
                           holder && holder->retained_at, owner_with_lines(causes[i])->origin_count > 0};
        memcpy(marks[i], own, sizeof own);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(marks[0]); i++)
        if (marks[0][i] != marks[1][i])
            return marks[0][i] - marks[1][i];
    return 0;
}

static double size_of(const Part *part) {
    if (!part_is_about_level(part))
        return part->owner->rate;
    return part->topic == TOPIC_LEVEL && part->ruling->exceeded[LIMIT_SKEW] ? part->ruling->skew
                                                                            : part->ruling->curve->peak;
}

static int best_last(gconstpointer a, gconstpointer b) {
    const Cause *first = *(Cause *const *)a, *second = *(Cause *const *)b;
    double difference = size_of(lead_of(first)) - size_of(lead_of(second));
    int order = compare_standing(first, second);
    return order ? order : (difference > 0) - (difference < 0);
}

/* Of the ranks that say most about it, the highest, or for growth the one in the middle by rate. */
static const Cause *choose_speaker(GPtrArray *group) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(group, NULL, NULL);
    g_ptr_array_sort(sorted, best_last);
    if (part_is_about_level(lead_of(group->pdata[0])))
        return sorted->pdata[sorted->len - 1];
    guint first = 0;
    while (compare_standing(sorted->pdata[first], sorted->pdata[sorted->len - 1]) < 0)
        first++;
    return sorted->pdata[(first + sorted->len) / 2];
}

static void add_effect(Finding *finding, const Part *part) {
    bool is_new = part->ruling != finding->lead.ruling;
    for (guint i = 0; i < finding->effects->len; i++)
        is_new &= g_array_index(finding->effects, Part, i).ruling != part->ruling;
    if (is_new)
        g_array_append_vals(finding->effects, part, 1);
    if (part->topic == TOPIC_GROWTH && part->ruling->account->targets)
        finding->targets = part->ruling->account->targets;
}

static void add_rank(Finding *finding, const Cause *cause, const Cause *speaker) {
    const Part *own = lead_of(cause), *part = NULL;
    Metric metric = part_metric(own), lead = part_metric(&finding->lead);
    for (guint i = 0; (part = cause_part(cause, i)); i++)
        g_ptr_array_add(finding->rulings, (gpointer)part->ruling);
    /* The owner of a device that others have put memory on is the victim. */
    if (is_stray(speaker) && !is_stray(cause))
        return;
    if (!finding->ranks->len || g_array_index(finding->ranks, int, finding->ranks->len - 1) != own->ruling->curve->rank)
        g_array_append_val(finding->ranks, own->ruling->curve->rank);
    if (metric.role != lead.role)
        return;
    if (metric.device != lead.device && lead.device >= 0)
        finding->metric = metric_name((Metric){lead.role, METRIC_OWN_DEVICE});
    double rate = own->owner->rate * own->ruling->account->pace[finding->lead.ruling->per];
    finding->slowest = fmin(finding->slowest, rate);
    finding->fastest = fmax(finding->fastest, rate);
}

static bool is_over_a_ceiling(const Cause *cause) {
    const Part *part = NULL;
    for (guint i = 0; (part = cause_part(cause, i)); i++)
        if (part->ruling->exceeded[LIMIT_PEAK])
            return true;
    return false;
}

static Finding *finding_of(GPtrArray *group, bool is_emulated) {
    const Cause *speaker = choose_speaker(group);
    const Part *lead = lead_of(speaker), *part = NULL;
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){.lead = *lead,
                         .verdict = speaker->verdict,
                         .fate = speaker->fate,
                         .metric = lead->ruling->curve->name,
                         .ranks = g_array_new(FALSE, FALSE, sizeof(int)),
                         .rulings = g_ptr_array_new(),
                         .effects = g_array_new(FALSE, FALSE, sizeof(Part)),
                         .slowest = part_rate(lead),
                         .fastest = part_rate(lead),
                         .limited = speaker->limited,
                         .lines = owner_with_lines(speaker),
                         .held = part_with_holder(speaker),
                         .is_emulated = is_emulated};
    if (part_is_about_level(lead))
        finding->holdings = holdings_of_ruling(lead->ruling);
    else if (speaker->fate || is_over_a_ceiling(speaker))
        finding->holdings = holdings_at_end(speaker->limited);
    if (lead->topic == TOPIC_GROWTH)
        finding->blame =
            blame_find(lead->ruling->curve->ledger, lead->owner, finding_origin(finding), finding_holder(finding));
    for (guint i = 0; (part = cause_part(speaker, i)); i++)
        add_effect(finding, part);
    for (guint i = 0; i < group->len; i++)
        add_rank(finding, group->pdata[i], speaker);
    return finding;
}

void findings_explain(const Decision *decision, bool is_emulated, GPtrArray *findings) {
    g_autoptr(GPtrArray) causes = g_ptr_array_new_with_free_func((GDestroyNotify)cause_free);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < decision->shown->len; i++)
        g_hash_table_add(shown, decision->shown->pdata[i]);
    const Ruling *rulings = decision->rulings;
    for (size_t first = 0, end = 0; first < decision->count; first = end) {
        while (end < decision->count && rulings[end].curve->ledger == rulings[first].curve->ledger)
            end++;
        add_causes_of_rank(rulings + first, end - first, shown, causes);
    }
    for (guint i = 0; i < causes->len; i++) {
        guint at = 0;
        while (at < groups->len && !belongs_in(causes->pdata[i], groups->pdata[at]))
            at++;
        if (at == groups->len)
            g_ptr_array_add(groups, g_ptr_array_new());
        g_ptr_array_add(groups->pdata[at], causes->pdata[i]);
    }
    for (guint i = 0; i < groups->len; i++)
        g_ptr_array_add(findings, finding_of(groups->pdata[i], is_emulated));
}

/* By its own rate: two causes that use up one memory have the same forecast. */
static double time_alone(const Finding *finding) {
    const Part *limited = &finding->lead;
    for (guint i = 0; i < finding->effects->len; i++)
        limited = g_array_index(finding->effects, Part, i).ruling == finding->limited
                      ? &g_array_index(finding->effects, Part, i)
                      : limited;
    return part_time_left(limited);
}

static int by_urgency(gconstpointer a, gconstpointer b) {
    const Finding *first = *(Finding *const *)a, *second = *(Finding *const *)b;
    if (first->fate != second->fate)
        return (int)second->fate - (int)first->fate;
    if (first->verdict != second->verdict)
        return (int)second->verdict - (int)first->verdict;
    if (first->lead.topic != second->lead.topic)
        return (int)first->lead.topic - (int)second->lead.topic;
    if (time_alone(first) != time_alone(second))
        return time_alone(first) < time_alone(second) ? -1 : 1;
    double bytes[2];
    for (int i = 0; i < 2; i++) {
        const Part *lead = &(i ? second : first)->lead;
        bytes[i] = metric_traits(part_metric(lead).role)->is_bytes ? fmax(lead->owner->rate, 0) : 0;
    }
    return (bytes[0] < bytes[1]) - (bytes[0] > bytes[1]);
}

void findings_sort(GPtrArray *findings) {
    g_ptr_array_sort(findings, by_urgency);
}
