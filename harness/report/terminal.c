/* The report for a terminal: one short table, the lines to look at, and a last sentence. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/report.h"

enum { MAX_COLUMNS = 12, MAX_ROWS = 24, TOP_SITES = 3, MAX_SOURCE_BYTES = 100 };

void text_align(GString *out, const char *lines) {
    g_auto(GStrv) rows = g_strsplit(lines, "\n", -1);
    long widths[MAX_COLUMNS] = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (char **row = rows; *row && **row; row++) {
            g_auto(GStrv) cells = g_strsplit(*row, "\t", MAX_COLUMNS);
            for (int i = 0; cells[i]; i++) {
                long width = g_utf8_strlen(cells[i], -1);
                widths[i] = MAX(widths[i], width);
                if (pass)
                    g_string_append_printf(out, "  %s%*s", cells[i], (int)(widths[i] - width), "");
            }
            while (pass && out->str[out->len - 1] == ' ')
                g_string_truncate(out, out->len - 1);
            g_string_append(out, pass ? "\n" : "");
        }
    }
}

/* Of what passes, only the metrics that people look for. */
static bool is_worth_a_row(const Finding *finding) {
    Role role = finding->metric.role;
    return finding->verdict != VERDICT_PASS || finding->source || !isnan(finding->limits[LIMIT_GROWTH]) ||
           role == ROLE_HEAP || role == ROLE_RESIDENT || role == ROLE_ALLOCATED || role == ROLE_USED ||
           role == ROLE_UNATTRIBUTED || role == ROLE_COUNTER;
}

static void add_table(GString *out, GPtrArray *folds) {
    bool several_sources = false;
    for (guint i = 1; i < folds->len; i++)
        several_sources |= ((Fold *)folds->pdata[i])->typical->source != ((Fold *)folds->pdata[0])->typical->source;
    g_autoptr(GString) lines = g_string_new("ranks\tmetric\tverdict\tshape\tgrowth\t95% interval\tpeak\tphase");
    g_string_append(lines, several_sources ? "\tsource\n" : "\n");
    int rows = 0;
    for (guint i = 0; i < folds->len; i++) {
        const Fold *fold = folds->pdata[i];
        const Finding *finding = fold->typical;
        if (!is_worth_a_row(finding) || ++rows > MAX_ROWS)
            continue;
        g_string_append_printf(lines, "%.24s\t%s\t%s\t%s\t", fold->ranks, fold->metric, verdict_name(finding->verdict),
                               shape_name(finding->trend.shape));
        if (finding->trend.shape == SHAPE_TOO_SHORT)
            g_string_append(lines, "-\t-");
        else
            g_string_append_printf(lines, "%s/%s\t%s to %s", wording_amount(finding, finding->rate).text,
                                   axis_name(finding->per), wording_amount(finding, finding->rate_low).text,
                                   wording_amount(finding, finding->rate_high).text);
        g_string_append_printf(lines, "\t%s\t%s\t%s\n", wording_amount(finding, fold->peak).text,
                               finding_phase(finding) ? finding_phase(finding) : "",
                               several_sources && finding->source ? finding->source : "");
    }
    if (rows)
        text_align(out, lines->str);
    if (rows > MAX_ROWS)
        g_string_append_printf(out, "  and %d more; --format csv gives them all\n", rows - MAX_ROWS);
}

/* The text at "FILE:LINE", or NULL. */
static char *source_line(const char *site) {
    const char *colon = strrchr(site, ':');
    g_autofree char *path = colon ? g_strndup(site, (size_t)(colon - site)) : NULL;
    FILE *file = path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    char *line = NULL;
    size_t room = 0;
    long left = strtol(colon + 1, NULL, 10);
    while (left > 0 && getline(&line, &room, file) >= 0)
        left--;
    g_autofree char *start = left == 0 && line ? g_strndup(g_strstrip(line), MAX_SOURCE_BYTES) : NULL;
    free(line);
    fclose(file);
    return start ? text_printable(start) : NULL;
}

static bool shows_sites_of(const Finding *finding, const Finding *typical) {
    return finding->rank == typical->rank && finding->source == typical->source &&
           (finding == typical || (typical->metric.role == ROLE_MAIN_HEAP && finding->metric.role == ROLE_HEAP));
}

static void add_sites(GString *out, const Results *results, const Fold *fold) {
    g_autofree char *here = g_get_current_dir(), *prefix = g_strconcat(here, "/", NULL);
    const Finding *finding = fold->typical;
    for (guint i = 0, shown = 0; i < results->judgement->sites->len && shown < TOP_SITES; i++) {
        const SiteFinding *site = results->judgement->sites->pdata[i];
        if (!shows_sites_of(site->finding, finding) || site->excuse || site->share < 0.01)
            continue;
        if (!shown++)
            g_string_append_printf(out, "\nWhere the growth of %s is allocated, on rank %d:\n", finding->name,
                                   finding->rank);
        g_autofree char *source = source_line(site->site);
        g_string_append_printf(out, "  %3.0f%%  %s\n", 100 * site->share,
                               site->site + (g_str_has_prefix(site->site, prefix) ? strlen(prefix) : 0));
        if (source)
            g_string_append_printf(out, "        %s\n", source);
    }
}

static void add_notes(GString *out, const Results *results, GPtrArray *folds, const char *conclusion) {
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < results->judgement->notices->len; i++)
        text_note(notes, "Note: %s", (const char *)results->judgement->notices->pdata[i]);
    for (guint i = 0; i < results->judgement->sites->len; i++) {
        const SiteFinding *site = results->judgement->sites->pdata[i];
        if (site->excuse)
            text_note(notes, "Excused: %s", site->excuse);
    }
    bool has_forecast = false;
    for (guint i = 0; i < folds->len; i++) {
        const Finding *finding = ((const Fold *)folds->pdata[i])->typical;
        if (!finding->growing || finding->is_effect || finding->verdict == VERDICT_PASS ||
            finding->doubt == DOUBT_SLIGHT)
            continue;
        g_autofree char *forecast = has_forecast ? NULL : wording_forecast(finding);
        if (wording_cure(finding->kind))
            text_note(notes, "%s", wording_cure(finding->kind));
        if (forecast)
            text_note(notes, "At this rate: %s.", forecast);
        has_forecast |= forecast != NULL;
    }
    for (guint i = 0; i < results->troubles->len; i++)
        if (strcmp(results->troubles->pdata[i], conclusion) != 0)
            text_note(notes, "Also: %s", (const char *)results->troubles->pdata[i]);
    for (guint i = 0; i < notes->len; i++)
        g_string_append_printf(out, "%s%s\n", i ? "" : "\n", (const char *)notes->pdata[i]);
}

char *report_text(const Results *results, const char *folder) {
    g_autoptr(GPtrArray) folds = wording_fold(results->judgement);
    g_autofree char *conclusion = wording_conclusion(results, folds), *place = folder ? text_printable(folder) : NULL;
    GString *out = g_string_new(NULL);
    bool warns = results->status == EXIT_PASS && results->judgement->verdict == VERDICT_WARN;
    g_string_append_printf(out, "memcurve: %s%s", wording_status(results->status), warns ? ", with warnings" : "");
    if (place)
        g_string_append_printf(out, "; results in %s", place);
    g_string_append(out, results->emulated ? "\nDevices are emulated on the CPU: none of these figures is a GPU's.\n\n"
                                           : "\n\n");
    if (results->status != EXIT_UNAVAILABLE)
        add_table(out, folds);
    for (guint i = 0, causes = 0; i < folds->len && causes < TOP_SITES; i++) {
        const Fold *fold = folds->pdata[i];
        if (fold->typical->exceeded[LIMIT_GROWTH] && !fold->typical->is_effect && ++causes)
            add_sites(out, results, fold);
    }
    add_notes(out, results, folds, conclusion);
    g_string_append_printf(out, "%s%s\n", g_str_has_suffix(out->str, "\n\n") ? "" : "\n", conclusion);
    return g_string_free(out, FALSE);
}
