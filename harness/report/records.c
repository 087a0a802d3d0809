/* The reports for programs. CSV and JSON come from the same rows. */
#include <math.h>
#include <string.h>

#include "report/advice.h"
#include "report/regression.h"
#include "report/report.h"
#include "report/summary.h"
#include "store/writer.h"

static const char VERDICT_COLUMNS[] =
    "rank,metric,verdict,shape,rate,rate_low,rate_high,per,limit,peak,phase,exhausted_at,"
    "exhausted_low,exhausted_high,exceeded,kind,onset,level,skew,more_needed,emulated,source,stretch";
static const char FINDING_COLUMNS[] =
    "verdict,ranks,metric,kind,rate,per,phase,stretch,exhausted_at,capacity,ended_job,"
    "site,library,holder,retained_at,effects,advice,source,summary,role,process,asked,asked_at,package";
static const char SITE_COLUMNS[] = "rank,metric,rate,per,site,stack,share,excused,library";

json_t *json_figure(double number) {
    if (!isfinite(number))
        return json_null();
    return number == round(number) && fabs(number) < 1e18 ? json_integer((json_int_t)number) : json_real(number);
}

/* To six digits, and to whole numbers where those are more. */
static json_t *estimate(double number) {
    double scale = pow(10, CLAMP(5 - floor(log10(fabs(number) + 1e-9)), 0, 6));
    return json_figure(round(number * scale) / scale);
}

static json_t *exceeded_limits(const Ruling *ruling) {
    static const char *const NAMES[] = {"growth", "peak", "skew"};
    g_autoptr(GString) names = g_string_new(NULL);
    for (LimitKind kind = 0; kind < LIMIT_CAPACITY; kind++)
        if (ruling->exceeded[kind])
            g_string_append_printf(names, "%s%s", names->len ? " " : "", NAMES[kind]);
    if (ruling->ran_out)
        g_string_append(names, names->len ? " capacity" : "capacity");
    return json_text(names->len ? names->str : NULL);
}

/* The values are in the order of the header's names. */
static json_t *row_of(const char *header, json_t *const *values) {
    json_t *row = json_object();
    g_auto(GStrv) names = g_strsplit(header, ",", -1);
    for (size_t i = 0; names[i]; i++)
        json_object_set_new(row, names[i], values[i]);
    return row;
}

static json_t *verdict_rows(const Results *results) {
    json_t *rows = json_array();
    for (guint i = 0; i < results->rulings->len; i++) {
        const Ruling *ruling = results->rulings->pdata[i];
        bool needs_more = ruling->verdict == VERDICT_INCONCLUSIVE && ruling_needs_more(ruling, ruling->reason);
        json_t *const values[] = {
            json_integer(ruling->curve->rank),
            json_text(ruling->curve->name),
            json_text(verdict_name(ruling->verdict)),
            json_text(shape_name(ruling_trend(ruling)->shape)),
            estimate(ruling->rate),
            estimate(ruling->rate_low),
            estimate(ruling->rate_high),
            json_text(axis_name(ruling->per)),
            estimate(ruling->limits[LIMIT_GROWTH]),
            json_figure(round(ruling->curve->peak)),
            json_text(ruling_phase(ruling)),
            estimate(ruling->forecast.expected),
            estimate(ruling->forecast.earliest),
            estimate(ruling->forecast.latest),
            exceeded_limits(ruling),
            json_text(ruling->kind ? kind_name(ruling->kind) : NULL),
            json_figure(wording_onset(ruling)),
            json_figure(round(ruling->level)),
            json_figure(round(ruling->skew)),
            json_figure(needs_more ? ceil(ruling->still_needed / ruling->account->pace[ruling->per]) : NAN),
            json_boolean(results->emulated && ruling->curve->metric.device >= 0),
            json_text(ruling->curve->source),
            json_text(ruling->account->stretch.name)};
        json_array_append_new(rows, row_of(VERDICT_COLUMNS, values));
    }
    return rows;
}

static json_t *effect_names(const Finding *finding) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < finding->effects->len; i++) {
        const Ruling *ruling = g_array_index(finding->effects, Part, i).ruling;
        bool is_each = finding->metric != finding->lead.ruling->curve->name && ruling->curve->metric.device >= 0;
        g_string_append_printf(names, "%s%s", i ? " " : "",
                               is_each ? metric_name((Metric){ruling->curve->metric.role, METRIC_OWN_DEVICE})
                                       : ruling->curve->name);
    }
    return json_text(names->len ? names->str : NULL);
}

/* In the lead's unit. What stops by itself exhausts nothing. */
static double exhausted_at(const Finding *finding) {
    const Ruling *lead = finding->lead.ruling, *limited = finding->limited;
    if (finding->lead.topic != TOPIC_GROWTH || finding->lead.reason == REASON_BOUNDED)
        return NAN;
    double ahead = limited->forecast.expected - ruling_position(limited, ruling_trend(limited)->end);
    return limited->per == lead->per
               ? limited->forecast.expected
               : limited->account->end_at[lead->per] +
                     ahead * limited->account->pace[limited->per] / limited->account->pace[lead->per];
}

json_t *records_finding(json_t *values) {
    json_t *row = json_object();
    g_auto(GStrv) names = g_strsplit(FINDING_COLUMNS, ",", -1);
    for (char **name = names; *name; name++)
        json_object_set_new(row, *name, strcmp(*name, "ended_job") == 0 ? json_false() : json_null());
    json_object_update(row, values);
    json_decref(values);
    return row;
}

static json_t *finding_rows(const Results *results) {
    json_t *rows = json_array();
    for (guint i = 0; i < results->findings->len; i++) {
        const Finding *finding = results->findings->pdata[i];
        const Origin *origin = finding_origin(finding);
        const Holder *holder = finding_holder(finding);
        const Holding *holding = finding_holding(finding);
        const Death *death = finding_death(finding);
        g_autofree char *ranks = wording_ranks(finding), *advice = advice_for(finding),
                        *sentence = sentence_of_finding(finding);
        json_t *const values[] = {
            json_text(verdict_name(finding->verdict)),
            json_text(ranks),
            json_text(finding->metric),
            json_text(finding_kind(finding) ? kind_name(finding_kind(finding)) : NULL),
            estimate(finding->lead.topic == TOPIC_GROWTH && !finding->lead.ruling->account->growth.is_brief
                         ? part_rate(&finding->lead)
                         : NAN),
            json_text(axis_name(finding->lead.ruling->per)),
            json_text(finding_phase(finding)),
            json_text(finding->lead.ruling->account->stretch.name),
            estimate(exhausted_at(finding)),
            json_figure(round(finding->lead.topic == TOPIC_DEATH ? finding->limited->curve->capacity
                                                                 : finding->limited->forecast.capacity)),
            json_boolean(finding->fate == FATE_ENDED_JOB),
            json_text(finding_site(finding)),
            json_text(origin ? origin->library : NULL),
            json_text(holder ? holder->path : NULL),
            json_text(holder                  ? holder->retained_at
                      : finding->blame.keeper ? finding->blame.keeper->retained_at
                                              : NULL),
            effect_names(finding),
            json_text(advice),
            json_text(finding->lead.ruling->curve->source),
            json_text(sentence),
            json_text(holding ? purpose_name(holding->owner->purpose) : NULL),
            json_text(finding_process(finding)->name || !holding ? finding_process(finding)->name
                                                                 : holding->owner->process),
            json_figure(death ? round(death->asked) : NAN),
            json_text(death ? death->site : NULL),
            json_text(package_text(finding->blame.package))};
        json_array_append_new(rows, row_of(FINDING_COLUMNS, values));
    }
    const Regression *regression = NULL;
    for (guint i = 0; (regression = regression_at(results->comparison, i)); i++)
        json_array_insert_new(rows, results_failing_findings(results) + i,
                              records_finding(regression_row(regression, results->comparison, results)));
    return rows;
}

/* The line that needed a new segment or page is only a bystander to the one that keeps the blocks in it. Excused sites
 * come last, so that the first rows are always the suspects. */
static int likelier_first(gconstpointer a, gconstpointer b) {
    const SiteRow *first = a, *second = b;
    int order = !second->line->excuse - !first->line->excuse;
    order = order ? order
                  : (second->ruling->growing && !second->ruling->is_effect) -
                        (first->ruling->growing && !first->ruling->is_effect);
    return order ? order : (first->line->rate < second->line->rate) - (first->line->rate > second->line->rate);
}

GArray *report_sites(const Results *results) {
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(SiteRow));
    for (guint i = 0; i < results->rulings->len; i++) {
        const Ruling *ruling = results->rulings->pdata[i];
        for (int j = 0; (account_is_judged(ruling->account) || ruling->verdict >= VERDICT_INCONCLUSIVE) &&
                        j < ruling->account->line_count;
             j++)
            g_array_append_vals(sites, &(SiteRow){ruling, &ruling->account->lines[j]}, 1);
    }
    g_array_sort(sites, likelier_first);
    return sites;
}

static json_t *site_rows(const Results *results) {
    json_t *rows = json_array();
    g_autoptr(GArray) sites = report_sites(results);
    for (guint i = 0; i < sites->len; i++) {
        const Ruling *ruling = g_array_index(sites, SiteRow, i).ruling;
        const Origin *line = g_array_index(sites, SiteRow, i).line;
        g_autofree char *stack = stack_text(line->stack);
        json_t *const values[] = {json_integer(ruling->curve->rank),
                                  json_text(ruling->curve->name),
                                  estimate(line->rate),
                                  json_text(axis_name(ruling->account->stretch.axis)),
                                  json_text(line->site),
                                  json_text(stack),
                                  json_figure(round(line->share * 1000) / 1000),
                                  json_text(line->excuse),
                                  json_text(line->library)};
        json_array_append_new(rows, row_of(SITE_COLUMNS, values));
    }
    return rows;
}

char *records_csv(json_t *rows, const char *header) {
    GString *csv = g_string_append_c(g_string_new(header), '\n');
    g_auto(GStrv) names = g_strsplit(header, ",", -1);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (char **name = names; *name; name++) {
            const json_t *value = json_object_get(json_array_get(rows, i), *name);
            if (json_is_number(value))
                csv_add_number(csv, json_number_value(value));
            else
                csv_add_text(csv, json_is_true(value) ? "yes" : json_string_value(value));
        }
        csv_end_row(csv);
    }
    json_decref(rows);
    return g_string_free(csv, FALSE);
}

char *records_json(json_t *value) {
    char *text = folder_json_text(value);
    json_decref(value);
    return text;
}

char *records_findings_csv(json_t *rows) {
    return records_csv(rows, FINDING_COLUMNS);
}

char *report_findings_csv(const Results *results) {
    return records_findings_csv(finding_rows(results));
}

char *report_verdict_csv(const Results *results) {
    return records_csv(verdict_rows(results), VERDICT_COLUMNS);
}

char *report_sites_csv(const Results *results) {
    return records_csv(site_rows(results), SITE_COLUMNS);
}

static void add_peak_row(GString *csv, int rank, const Peak *peak, const PeakOwner *owner) {
    csv_add_number(csv, rank);
    csv_add_text(csv, peak->name);
    csv_add_text(csv, peak->phase);
    csv_add_number(csv, floor(peak->at[AXIS_STEP]));
    csv_add_number(csv, peak->bytes);
    csv_add_number(csv, owner ? owner->bytes : peak->rest);
    csv_add_text(csv, owner ? owner->site : NULL);
    csv_add_text(csv, purpose_name(owner ? owner->purpose : PURPOSE_OTHER));
    csv_add_text(csv, owner ? owner->package : NULL);
    csv_add_text(csv, owner ? owner->process : NULL);
    csv_end_row(csv);
}

/* A large job has millions of these rows, so they go straight into the text. */
char *report_peaks_csv(const Results *results) {
    GString *csv = g_string_new("rank,metric,phase,step,peak,bytes,site,role,package,process\n");
    for (guint i = 0; i < results->ledgers->len; i++) {
        const RankLedger *ledger = results->ledgers->pdata[i];
        const Peak *peak = NULL;
        for (guint j = 0; (peak = peak_at(ledger->peaks, j)); j++) {
            for (int k = 0; k < peak->owner_count; k++)
                add_peak_row(csv, ledger->rank, peak, &peak->owners[k]);
            add_peak_row(csv, ledger->rank, peak, NULL);
        }
    }
    return g_string_free(csv, FALSE);
}

char *report_json(const Results *results) {
    g_autofree char *conclusion = summary_conclusion(results);
    json_t *notices = json_array();
    for (guint i = 0; i < results->troubles->len; i++)
        json_array_append_new(notices, json_text(results->troubles->pdata[i]));
    for (guint i = 0; i < results->notices->len; i++)
        json_array_append_new(notices, json_text(results->notices->pdata[i]));
    return records_json(json_pack("{ss si so so so so so}", "result", wording_status(results->status), "exit_status",
                                  results->status, "summary", json_text(conclusion), "notices", notices, "verdicts",
                                  verdict_rows(results), "sites", site_rows(results), "findings",
                                  finding_rows(results)));
}
