#include "bisect/trials.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "pipeline/baseline.h"
#include "report/regression.h"

static char *folder_of(const Trials *trials, const char *version, int number) {
    return g_strdup_printf("%s/%.*s-%d", trials->folder, trials->history->package ? 64 : 12, version, number);
}

static Results *load(const char *folder, GError **error) {
    g_auto(Policy) stored_rules_only;
    policy_init(&stored_rules_only);
    return results_load((char *[]){(char *)folder, NULL}, &stored_rules_only, &(LoadOptions){0}, error);
}

static bool has_ended(const char *folder) {
    g_autoptr(json_t) manifest = manifest_read(folder, NULL);
    const char *how = json_get_text(json_object_get(manifest, "ended"), "how");
    return how && strcmp(how, "interrupted") != 0;
}

static bool run(const Trials *trials, const Child *job, const char *folder, GError **error) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", error),
                    *log = g_build_filename(folder, "output.txt", NULL);
    if (!program || !folder_for_reports(folder, true, error))
        return false;
    folder_remove_run(folder);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *word = (const char *const[]){program, "--out", folder, "--force", NULL}; *word; word++)
        g_strv_builder_add(builder, *word);
    for (guint i = 0; i < trials->options->len; i++)
        g_strv_builder_add(builder, trials->options->pdata[i]);
    g_strv_builder_add(builder, "--");
    for (char **word = job->command; *word; word++)
        g_strv_builder_add(builder, *word);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_auto(ChildResult) result;
    if (child_run(&(Child){command, job->environment, job->folder, log}, &result, error))
        return true;
    folder_remove_run(folder); /* a job may take an interruption for a failure of its own */
    return false;
}

static bool ran_out(const Results *results) {
    for (guint i = 0; i < results->ledgers->len; i++)
        if (((const RankLedger *)results->ledgers->pdata[i])->death.resource)
            return true;
    return false;
}

/* As pip takes "1.1" for "1.1.0" and "1.1.0+cpu", and not for "1.10". */
static bool is_release(const char *imported, const char *version) {
    return g_str_has_prefix(imported, version) &&
           g_regex_match_simple("^(\\.0+)*(\\+.*)?$", imported + strlen(version), G_REGEX_RAW, 0);
}

/* A job that sets its own path may not import the release that was put before it. */
static char *why_not_counted(const Trials *trials, const char *version, const Results *results, const char *folder) {
    g_autofree char *place = text_printable(wording_place(folder));
    const char *package = trials->history->package;
    const char *imported =
        package && results ? json_get_text(json_object_get(results->manifest, "packages"), package) : NULL;
    if (!results || (results->troubles->len && !ran_out(results)))
        return g_strdup_printf("%s; see %s/output.txt",
                               results ? (char *)results->troubles->pdata[0] : "the job did not start", place);
    if (package && !(imported && is_release(imported, version)))
        return imported ? g_strdup_printf("the job imported %s %s, from elsewhere", package, imported)
                        : g_strdup_printf("the job did not import %s", package);
    return NULL;
}

Results *trials_results(const Trials *trials, const char *version, int number, char **why, GError **error) {
    g_autofree char *folder = folder_of(trials, version, number);
    g_autoptr(GError) trouble = NULL;
    Child job;
    if (!has_ended(folder)) {
        if (!trials->history->prepare(trials->history, version, &job, &trouble) && !child_was_interrupted()) {
            *why = text_printable(trouble->message);
            return NULL;
        }
        if (trouble ? !error_set(error, "interrupted") : !run(trials, &job, folder, error))
            return NULL;
    }
    g_autoptr(Results) results = load(folder, NULL);
    *why = why_not_counted(trials, version, results, folder);
    return *why ? NULL : g_steal_pointer(&results);
}

static Results *run_end(const Trials *trials, const char *version, const char *which, GError **error) {
    const char *name = trials->history->describe(trials->history, version);
    g_autofree char *why = NULL;
    fprintf(stderr, "memcurve: trying the %s end, %s\n", which, name);
    Results *results = trials_results(trials, version, 1, &why, error);
    if (why)
        error_set(
            error, "the %s end, %s, cannot run: %s%s", which, name, why,
            trials->history->package ? "" : ". It runs in a fresh checkout, without the files that git does not track");
    return results;
}

/* A rate goes with the job's speed, which may differ between versions. So a third of the bad end's is bad still. */
static double badness_of(const Trials *trials, double value) {
    double share = (value - trials->base) / trials->gain;
    return trials->figure.measure == MEASURE_RATE ? sqrt(fmax(share, 0)) : share;
}

bool trials_begin(Trials *trials, double *noise, GError **error) {
    g_autoptr(Results) good = run_end(trials, trials->history->good, "good", error);
    g_autoptr(Results) bad = good ? run_end(trials, trials->history->bad, "bad", error) : NULL;
    if (!bad)
        return false;
    g_autoptr(Comparison) comparison = compare(baseline_of_results(good), baseline_of_results(bad));
    const Regression *first = regression_at(comparison, 0);
    bool is_death = ran_out(bad) && !ran_out(good);
    *noise = is_death ? 0 : NAN;
    if (!first || is_death) {
        if (is_death)
            fputs("memcurve: looking for where the job begins to run out of memory\n", stderr);
        return true;
    }
    const Difference *lead = first->lead;
    *trials = (Trials){trials->history, trials->folder, trials->options,      g_steal_pointer(&comparison->base),
                       *lead->figure,   lead->base,     difference_gain(lead)};
    comparison->base = baseline_new();
    trials->figure.per = lead->per;
    *noise = lead->tolerance / trials->gain * (lead->figure->measure != MEASURE_RATE);
    g_autofree char *sentence = regression_headline(first, "at the good end", bad->emulated);
    fprintf(stderr, "memcurve: looking for this: %s\n", sentence);
    return true;
}

static Trial weigh(const Trials *trials, const Results *results, double *badness) {
    *badness = ran_out(results);
    if (!trials->good || ran_out(results))
        return TRIAL_MEASURED;
    g_autoptr(Baseline) figures = baseline_of_results(results);
    const Figure *figure = baseline_find(figures, &trials->figure);
    /* What the good end does not have at all, such as memory on another rank's device, is good to lack. */
    if (!figure)
        return results->status != EXIT_INCONCLUSIVE && !baseline_find(trials->good, &trials->figure) ? TRIAL_MEASURED
                                                                                                     : TRIAL_UNCLEAR;
    bool is_rate = figure->measure == MEASURE_RATE;
    *badness = badness_of(trials, figure->value * (is_rate ? figure->ruling->account->pace[trials->figure.per] : 1));
    return isnan(*badness) || (is_rate && figure->ruling->verdict == VERDICT_INCONCLUSIVE) ? TRIAL_UNCLEAR
                                                                                           : TRIAL_MEASURED;
}

Trial trials_try(void *context, const char *version, int number, double *badness, GError **error) {
    const Trials *trials = context;
    const char *name = trials->history->describe(trials->history, version);
    g_autofree char *why = NULL;
    g_autoptr(Results) results = trials_results(trials, version, number, &why, error);
    Trial trial = results ? weigh(trials, results, badness) : why ? TRIAL_BROKEN : TRIAL_STOPPED;
    if (trial != TRIAL_STOPPED)
        fprintf(stderr, "memcurve: %s, run %d: %s%s\n", name, number,
                why                      ? "skipped, since "
                : trial == TRIAL_UNCLEAR ? "cannot tell"
                : *badness >= 0.5        ? "bad"
                                         : "good",
                why ? why : "");
    return trial;
}
