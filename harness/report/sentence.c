#include "report/sentence.h"

#include <math.h>
#include <string.h>

#include "report/peak_wording.h"

enum { MAX_RANKS_TEXT = 40 };
/* Ranks whose rates differ by less than this factor are given one rate. */
static const double ALIKE = 1.5;

/* What findings and folds have in common. */
typedef struct {
    const Ruling *ruling;
    Topic topic;
    Reason reason;
    const char *phase;
    const Owner *owner; /* NULL for a fold */
    OwnerProcess process;
    const char *ranks;
    guint rank_count;
    double rate, slowest, fastest, peak;
    bool is_each, is_emulated, is_whole_job;
} Claim;

static const LibraryStore *store_of(const Claim *claim) {
    return claim->owner ? claim->owner->store : NULL;
}

char *sentence_subject(const Ruling *ruling, bool is_each, bool is_emulated) {
    const RoleTraits *traits = metric_traits(ruling->curve->metric.role);
    const char *device = is_emulated ? "device" : "GPU";
    if (metric_from_name(ruling->curve->name).role == ROLE_COUNTER)
        return g_strdup(ruling->curve->name);
    if (!traits->on_device)
        return g_strdup(traits->phrase);
    return is_each ? g_strdup_printf("%s on each %s", traits->phrase, device)
                   : g_strdup_printf("%s on %s %d", traits->phrase, device, ruling->curve->metric.device);
}

static bool is_about_growth(const Claim *claim) {
    return claim->topic != TOPIC_LEVEL && claim->topic != TOPIC_DEATH;
}

/* Returns whether it is a plural. */
static bool add_subject(GString *text, const Claim *claim) {
    const Ruling *ruling = claim->ruling;
    if (store_of(claim) || claim->is_whole_job) {
        g_string_append(text, store_of(claim) ? store_of(claim)->name : "the job");
        return false;
    }
    if (metric_from_name(ruling->curve->name).role == ROLE_ALLOCATED && ruling->growing && is_about_growth(claim) &&
        claim->reason != REASON_STRADDLES && claim->reason != REASON_NO_UNIT) {
        g_string_append(text, claim->is_emulated ? "device" : "GPU");
        g_string_append_printf(text, claim->is_each ? " tensors" : " %d tensors", ruling->curve->metric.device);
        return true;
    }
    if (ruling->curve->metric.role == ROLE_MAIN_HEAP && claim->process.name) { /* it is main only by its size */
        g_string_append(text, metric_traits(ROLE_HEAP)->phrase);
        return false;
    }
    g_autofree char *subject = sentence_subject(ruling, claim->is_each, claim->is_emulated);
    g_string_append(text, subject);
    return false;
}

static void add_rate(GString *text, const Claim *claim) {
    const Ruling *ruling = claim->ruling;
    if (claim->fastest > ALIKE * claim->slowest && claim->slowest > 0)
        g_string_append_printf(text, "%s to ", wording_amount(ruling, claim->slowest).text);
    g_string_append_printf(
        text, "%s per %s",
        wording_amount(ruling, claim->fastest > ALIKE * claim->slowest ? claim->fastest : claim->rate).text,
        wording_unit(ruling->per));
}

static void add_growth(GString *text, const Claim *claim, bool is_plural) {
    const Ruling *ruling = claim->ruling;
    const char *per = wording_unit(ruling->per), *ending = is_plural ? "" : "s";
    if (claim->reason == REASON_STRADDLES) {
        g_string_append_printf(text, "changes by %s to %s per %s, and the limit is %s",
                               wording_amount(ruling, ruling->rate_low).text,
                               wording_amount(ruling, ruling->rate_high).text, per,
                               wording_amount(ruling, ruling->limits[LIMIT_GROWTH]).text);
        return;
    }
    if (claim->reason == REASON_BRIEF_RISE || ruling_trend(ruling)->shape == SHAPE_TOO_SHORT) {
        g_string_append_printf(text, "rose by %s", wording_amount(ruling, ruling->account->growth.gain).text);
        return;
    }
    if (claim->reason == REASON_THEN_IDLE)
        g_string_append(text, "grew ");
    else if (!ruling->growing)
        g_string_append(text, "may be growing by ");
    else
        g_string_append_printf(
            text, ruling_trend(ruling)->shape == SHAPE_RISING_PEAKS ? "peak%s higher by " : "grow%s ", ending);
    if (!metric_traits(ruling->curve->metric.role)->is_bytes && !g_str_has_suffix(text->str, "by "))
        g_string_append(text, "by ");
    add_rate(text, claim);
    if (claim->process.steps > 0)
        g_string_append_printf(
            text, " (%s per step of its own)",
            wording_amount(ruling, claim->owner->rate / claim->process.steps / MAX(claim->process.count, 1)).text);
    if (ruling->growing && ruling_trend(ruling)->shape == SHAPE_LATE_ONSET)
        g_string_append_printf(text, ruling->per == AXIS_TIME ? " from %s %.0f on" : " from %s %.0f", per,
                               wording_onset(ruling));
    Kind kind = claim->owner && !claim->owner->inner ? claim->owner->kind : ruling->kind;
    if (kind == KIND_RETENTION || kind == KIND_DEVICE_CACHE)
        g_string_append(text,
                        kind == KIND_RETENTION ? ", in blocks that malloc holds free" : ", in the allocator's cache");
}

static void add_death(GString *text, const Claim *claim) {
    const CurveSummary *curve = claim->ruling->curve;
    const Death *death = &curve->ledger->death;
    const char *device = claim->is_emulated ? "device" : "GPU";
    if (death->victim)
        g_string_append_printf(text, "Ray's memory monitor killed %s", death->victim);
    else if (curve->metric.device < 0)
        g_string_append_printf(text, "the job %s %s memory",
                               death->was_killed ? "was killed for lack of" : "ran out of",
                               death->resource == RESOURCE_SHARED_MEMORY ? "shared" : "host");
    else if (claim->is_each)
        g_string_append_printf(text, "each %s ran out of memory", device);
    else
        g_string_append_printf(text, "%s %d ran out of memory", device, curve->metric.device);
    peak_wording_add_moment(text, death->at, NULL);
}

static void add_statement(GString *text, const Claim *claim) {
    const Ruling *ruling = claim->ruling;
    if (claim->topic == TOPIC_DEATH) {
        add_death(text, claim);
        return;
    }
    bool is_plural = add_subject(text, claim);
    g_string_append_c(text, ' ');
    if (ruling->exceeded[LIMIT_SKEW] && !is_about_growth(claim))
        g_string_append_printf(
            text, ruling->is_stray ? "holds %s, though that device is another rank's" : "is %s above the lowest",
            wording_amount(ruling, ruling->skew).text);
    else if (!is_about_growth(claim))
        g_string_append_printf(text, "peaks at %s, over the limit of %s", wording_amount(ruling, claim->peak).text,
                               wording_amount(ruling, ruling->limits[LIMIT_PEAK]).text);
    else if (reason_is_too_short(claim->reason))
        g_string_append(text, "was watched too briefly to judge");
    else if (claim->reason == REASON_NO_UNIT)
        g_string_append(text, "has no steps or epochs to hold its limit against; mark them, or give the limit per s");
    else if (claim->reason == REASON_ROUNDED)
        g_string_append_printf(text, "is logged to the nearest %s, which could hide a leak; log it in a smaller unit",
                               wording_amount(ruling, ruling->curve->resolution).text);
    else if (ruling->growing || ruling->verdict != VERDICT_PASS)
        add_growth(text, claim, is_plural);
    else
        g_string_append(text, "is not growing");
}

/* The steps of a job's only program, or its work if it has none, go without saying. */
static void add_place(GString *text, const Claim *claim, const char *before_phase) {
    const Stretch *stretch = &claim->ruling->account->stretch;
    if (claim->phase)
        g_string_append_printf(text, "%s in %s", before_phase, claim->phase);
    if (claim->process.name && claim->process.count > 1)
        g_string_append_printf(text, ", in %d processes named %s", claim->process.count, claim->process.name);
    else if (claim->process.name)
        g_string_append_printf(text, ", in the process %s", claim->process.name);
    if (!stretch->name || !is_about_growth(claim))
        return;
    if (stretch->kind == STRETCH_AFTER_STEPS)
        g_string_append_printf(text, ", %s", stretch->name);
    else if (stretch->kind == STRETCH_LOOP || stretch->kind == STRETCH_START_UP)
        g_string_append_printf(text, ", during %s", stretch->name);
    else if (stretch->program)
        g_string_append_printf(text, ", during the %s", stretch->name);
}

static void add_doubt(GString *text, const Claim *claim) {
    const Ruling *ruling = claim->ruling;
    if (!is_about_growth(claim))
        return;
    if (claim->reason == REASON_BRIEF_RISE)
        g_string_append(text, ", too briefly to judge");
    else if (claim->reason == REASON_THEN_IDLE)
        g_string_append(text, ", until the job went idle");
    if (!ruling_needs_more(ruling, claim->reason))
        return;
    if (ruling->account->stretch.axis == AXIS_TIME)
        g_string_append_printf(text, "; run about %s longer", quantity_seconds(ceil(ruling->still_needed)).text);
    else
        g_string_append_printf(text, "; run about %.0f more %ss", ceil(ruling->still_needed),
                               axis_name(ruling->account->stretch.axis));
}

/* A log that has one rank has no ranks to speak of. */
static bool names_ranks(const Claim *claim) {
    return !claim->ruling->curve->ledger->is_log || strcmp(claim->ranks, "0") != 0;
}

static void add_ranks(GString *text, const Claim *claim) {
    const char *comma =
        strlen(claim->ranks) > MAX_RANKS_TEXT ? g_strrstr_len(claim->ranks, MAX_RANKS_TEXT / 2, ",") : NULL;
    if (comma)
        g_string_append_printf(text, "%u ranks (%.*s,...)", claim->rank_count, (int)(comma - claim->ranks),
                               claim->ranks);
    else
        g_string_append_printf(text, "rank%s %s", claim->rank_count > 1 ? "s" : "", claim->ranks);
}

static char *short_form(const Claim *claim) {
    GString *text = g_string_new(NULL);
    if (claim->ruling->curve->source)
        g_string_append_printf(text, "%s: ", claim->ruling->curve->source);
    if (names_ranks(claim)) {
        add_ranks(text, claim);
        g_string_append(text, ": ");
    }
    add_statement(text, claim);
    add_place(text, claim, ",");
    add_doubt(text, claim);
    return g_string_free(text, FALSE);
}

static Claim claim_of(const Finding *finding, const char *ranks) {
    Claim claim = {.ruling = finding->lead.ruling,
                   .topic = finding->lead.topic,
                   .reason = finding->lead.reason,
                   .phase = finding_phase(finding),
                   .owner = finding->lead.owner,
                   .process = *finding_process(finding),
                   .ranks = ranks,
                   .rank_count = finding->ranks->len,
                   .rate = part_rate(&finding->lead),
                   .slowest = finding->slowest,
                   .fastest = finding->fastest,
                   .is_each = finding->metric != finding->lead.ruling->curve->name,
                   .is_emulated = finding->is_emulated,
                   .is_whole_job = finding_is_whole_job(finding)};
    for (guint i = 0; i < finding->rulings->len; i++) {
        const Ruling *ruling = finding->rulings->pdata[i];
        claim.peak = ruling->curve->metric.role == claim.ruling->curve->metric.role
                         ? MAX(claim.peak, ruling->curve->peak)
                         : claim.peak;
    }
    return claim;
}

char *sentence_of_finding(const Finding *finding) {
    g_autofree char *ranks = wording_ranks(finding);
    Claim claim = claim_of(finding, ranks);
    return short_form(&claim);
}

char *sentence_of_fold(const Fold *fold, bool is_emulated) {
    const Ruling *ruling = fold->typical;
    bool is_too_high =
        !ruling->exceeded[LIMIT_GROWTH] && (ruling->exceeded[LIMIT_SKEW] || ruling->exceeded[LIMIT_PEAK]);
    return short_form(&(Claim){.ruling = ruling,
                               .topic = ruling->ran_out ? TOPIC_DEATH
                                        : is_too_high   ? TOPIC_LEVEL
                                                        : TOPIC_GROWTH,
                               .phase = ruling_phase(ruling),
                               .reason = ruling->reason,
                               .ranks = fold->ranks,
                               .rank_count = fold->members->len,
                               .rate = ruling->rate,
                               .peak = fold->peak,
                               .is_each = strcmp(fold->metric, ruling->curve->name) != 0,
                               .is_emulated = is_emulated});
}

char *sentence_in_full(const Finding *finding) {
    g_autofree char *ranks = wording_ranks(finding);
    Claim claim = claim_of(finding, ranks);
    const Ruling *ruling = claim.ruling;
    GString *text = g_string_new(NULL);
    add_statement(text, &claim);
    /* Names keep their letters. */
    if (!store_of(&claim) && metric_from_name(ruling->curve->name).role != ROLE_COUNTER)
        text->str[0] = g_ascii_toupper(text->str[0]);
    add_place(text, &claim, strstr(text->str, ", ") ? "," : "");
    if (names_ranks(&claim))
        add_ranks(g_string_append(text, ", on "), &claim);
    if (ruling->curve->source)
        g_string_append_printf(text, names_ranks(&claim) ? " of %s" : ", in %s", ruling->curve->source);
    add_doubt(text, &claim);
    if (claim.topic == TOPIC_DEATH)
        peak_wording_add_request(text, finding_death(finding));
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}
