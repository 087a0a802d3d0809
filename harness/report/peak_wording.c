#include "report/peak_wording.h"

#include "report/sentence.h"

/* A limit is named if the job came so close to it. Otherwise it met another, or others had used this one up. */
static const double AT_LIMIT = 0.8;
/* Sizes that differ by less than this share are the same to a reader. */
static const double ALIKE = 0.02;
/* Mapped files are named from so many bytes, and so large a share of the host's peak. Running code maps less. */
static const double LEAST_MAPPED_BYTES = 64 << 20, LEAST_MAPPED_SHARE = 0.2;

void peak_wording_add_moment(GString *text, const double at[AXIS_COUNT], const char *phase) {
    if (at[AXIS_STEP] >= 1)
        g_string_append_printf(text, " at step %s", wording_whole(floor(at[AXIS_STEP])).text);
    if (phase)
        g_string_append_printf(text, " in %s", phase);
}

void peak_wording_add_request(GString *text, const Death *death) {
    const char *site = death->site ? wording_place(death->site) : NULL;
    if (!isnan(death->asked))
        g_string_append_printf(text, ", when %s asked for %s", site ? site : "it", quantity_bytes(death->asked).text);
    else if (site)
        g_string_append_printf(text, ", at %s", site);
}

static void add_limit(GString *text, const Finding *finding, double held) {
    const CurveSummary *curve = finding->lead.ruling->curve;
    if (finding->lead.topic != TOPIC_DEATH || held + fmax(curve->ledger->death.asked, 0) < AT_LIMIT * curve->capacity ||
        !(held <= curve->capacity))
        return;
    g_string_append_printf(text, " of %s", quantity_bytes(curve->capacity).text);
    if (curve->capacity_name)
        g_string_append_printf(text, " (%s)", curve->capacity_name);
}

/* Says only what the sentence before has not: "It", "At step 170, rank 3", "At its peak in train, host heap". */
static void add_subject(GString *text, const Finding *finding, bool is_said) {
    const CurveSummary *curve = finding->lead.ruling->curve;
    const Peak *peak = finding->holdings.peak;
    const Death *death = finding_death(finding);
    g_autoptr(GString) subject = g_string_new(NULL);
    if (is_said && peak->at[AXIS_STEP] >= 1) {
        g_string_printf(subject, "at step %s, ", wording_whole(floor(peak->at[AXIS_STEP])).text);
    } else if (!is_said && !(death && peak_is_at(peak, death))) {
        peak_wording_add_moment(g_string_assign(subject, "at its peak"), peak->at, peak->phase);
        g_string_append(subject, ", ");
    }
    bool is_other_metric = peak->name != curve->name, names_rank = finding->ranks->len > 1;
    if (is_other_metric)
        g_string_append_printf(subject, "%s%s", metric_traits(peak->metric.role)->phrase, names_rank ? " on " : "");
    if (names_rank)
        g_string_append_printf(subject, "rank %d", curve->rank);
    else if (!is_other_metric)
        g_string_append(subject, death && death->unused > 0 ? "the job" : "it");
    g_string_append_printf(text, " %c%s", g_ascii_toupper(subject->str[0]), subject->str + 1);
}

void peak_wording_add_held(GString *text, const Finding *finding) {
    const Holdings *holdings = &finding->holdings;
    const Ruling *ruling = finding->lead.ruling;
    const Death *death = finding_death(finding);
    const Peak *peak = holdings->peak;
    if (death && death->unused > 0)
        g_string_append_printf(text, " The allocator had %s reserved but free.", quantity_bytes(death->unused).text);
    if (!holdings->count && finding->lead.topic == TOPIC_DEATH) {
        g_string_append_printf(text, " At its highest it held %s", quantity_bytes(ruling->curve->peak).text);
        add_limit(text, finding, ruling->curve->peak);
        g_string_append_c(text, '.');
    }
    if (!holdings->count)
        return;
    bool is_said = finding->lead.topic == TOPIC_LEVEL && !ruling->exceeded[LIMIT_SKEW] &&
                   fabs(peak->bytes - ruling->curve->peak) <= ALIKE * peak->bytes;
    add_subject(text, finding, is_said);
    g_string_append(text, " held");
    if (!is_said)
        g_string_append_printf(text, " %s", quantity_bytes(holdings->bytes).text);
    if (holdings->beside)
        g_string_append_printf(text, " that rank %d did not", holdings->beside->curve->rank);
    add_limit(text, finding, holdings->bytes);
    g_string_append_c(text, ':');
}

/* On a device the framework's blocks say most. On the host, polled resident memory misses what the heap counts. */
static bool is_higher(const CurveSummary *curve, const CurveSummary *other) {
    if (other && (curve->metric.role == ROLE_ALLOCATED) != (other->metric.role == ROLE_ALLOCATED))
        return curve->metric.role == ROLE_ALLOCATED;
    return curve->peak > (other ? other->peak : 0);
}

static const Ruling *highest_of(const Results *results, Resource resource) {
    const Ruling *highest = NULL;
    for (guint i = 0; i < results->rulings->len; i++) {
        const Ruling *ruling = results->rulings->pdata[i];
        const CurveSummary *curve = ruling->curve;
        if (!curve->ledger->is_log && metric_resource(curve->metric) == resource && curve->metric.role != ROLE_MAPPED &&
            metric_traits(curve->metric.role)->is_gated && is_higher(curve, highest ? highest->curve : NULL))
            highest = ruling;
    }
    return highest;
}

static void add_peak(GString *text, const Results *results, const Ruling *ruling) {
    const CurveSummary *curve = ruling->curve;
    g_autofree char *subject = sentence_subject(ruling, false, results->emulated);
    g_string_append_printf(text, "%s of %s", quantity_bytes(curve->peak).text, subject);
    Holdings holdings = holdings_at_highest(curve);
    /* What is read in the tear-down was taken before it. */
    if (!(phase_kind(curve->peak_phase) & PHASE_TEAR_DOWN))
        peak_wording_add_moment(text, holdings.peak ? holdings.peak->at : (double[AXIS_COUNT]){0}, curve->peak_phase);
    if (results->ledgers->len > 1)
        g_string_append_printf(text, ", on rank %d", curve->rank);
    if (curve->source)
        g_string_append_printf(text, " of %s", curve->source);
    const Holding *lead = holdings_lead(&holdings);
    if (lead && lead->bytes <= curve->peak)
        g_string_append_printf(text, ", with %s%s%s from %s", quantity_bytes(lead->bytes).text,
                               lead->owner->purpose == PURPOSE_OTHER ? "" : " of ",
                               lead->owner->purpose == PURPOSE_OTHER       ? ""
                               : lead->owner->purpose == PURPOSE_OPTIMIZER ? "optimizer state"
                                                                           : purpose_name(lead->owner->purpose),
                               wording_place(lead->owner->site));
}

/* Weights that were copied out of their file are among the owners, and the file no longer matters. */
static bool has_weights_in_files(const CurveSummary *host) {
    const RankLedger *ledger = host->ledger;
    const Peak *peak = NULL;
    double parameters = 0;
    for (guint i = 0; (peak = peak_at(ledger->peaks, i)); i++)
        parameters = fmax(parameters, peak_held_for(peak, PURPOSE_PARAMETERS));
    return ledger->mapped_files >= fmax(LEAST_MAPPED_BYTES, LEAST_MAPPED_SHARE * host->peak) &&
           parameters < ledger->mapped_files / 2;
}

char *peak_wording_line(const Results *results) {
    const Ruling *device = highest_of(results, RESOURCE_DEVICE_MEMORY),
                 *host = highest_of(results, RESOURCE_HOST_MEMORY);
    if (!device && !host)
        return NULL;
    GString *text = g_string_new("Peak: ");
    if (device)
        add_peak(text, results, device);
    if (host)
        add_peak(g_string_append(text, device ? "; " : ""), results, host);
    if (host && has_weights_in_files(host->curve))
        g_string_append_printf(text,
                               ". Mapped files hold another %s, which is where the weights are if they were loaded "
                               "with mmap or safetensors",
                               quantity_bytes(host->curve->ledger->mapped_files).text);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}
