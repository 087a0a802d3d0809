#include "report/regression.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/report.h"

enum { MAX_PACKAGES_NAMED = 6 };
/* Less of a gain than this is lost in the rounding of its other rows. */
static const double LEAST_REST = 0.005;

static bool is_rate(const Difference *difference) {
    return difference->figure->measure == MEASURE_RATE;
}

char *regression_sentence(const Regression *regression) {
    const Difference *lead = regression->lead;
    return g_strdup_printf("rank %d: the %s of %s is %s%s%s higher than in the baseline%s%s", lead->figure->rank,
                           measure_name(lead->figure->measure), lead->ruling->curve->name,
                           wording_amount(lead->ruling, difference_gain(lead)).text, is_rate(lead) ? "/" : "",
                           is_rate(lead) ? axis_name(lead->per) : "", lead->phase ? ", in " : "",
                           lead->phase ? lead->phase : "");
}

char *regression_headline(const Regression *regression, const char *there, bool is_emulated) {
    const Difference *lead = regression->lead;
    g_autofree char *subject = sentence_subject(lead->ruling, false, is_emulated),
                    *ranks = wording_rank_list(regression->ranks);
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "The %s of %s%s%s is %s",
                           is_rate(lead) ? "growth" : measure_name(lead->figure->measure), subject,
                           lead->phase ? " in " : "", lead->phase ? lead->phase : "",
                           wording_amount(lead->ruling, difference_gain(lead)).text);
    if (is_rate(lead))
        g_string_append_printf(text, " per %s", wording_unit(lead->per));
    g_string_append_printf(text, " higher than %s (%s to %s), on rank%s %s.", there,
                           lead->base > 0 ? wording_amount(lead->ruling, lead->base).text : "none",
                           wording_amount(lead->ruling, lead->value).text, regression->ranks->len > 1 ? "s" : "",
                           ranks);
    return g_string_free(text, FALSE);
}

static const Change *change_at(const Regression *regression, guint index) {
    return index < regression->changes->len ? &g_array_index(regression->changes, Change, index) : NULL;
}

static const char *version_in(const Baseline *side, const char *package) {
    return json_get_text(side->packages, package);
}

/* A side that knows of no packages at all is from an earlier release, or is no Python job. */
static bool differs(const Comparison *comparison, const char *package) {
    return json_object_size(comparison->base->packages) && json_object_size(comparison->new->packages) &&
           g_strcmp0(version_in(comparison->base, package), version_in(comparison->new, package)) != 0;
}

static void add_guilty(const Regression *regression, const Comparison *comparison, GPtrArray *names) {
    const Change *change = NULL;
    for (guint i = 0; (change = change_at(regression, i)); i++) {
        const Stack *stack = change_gain(change) > 0 ? change->owner.stack : NULL;
        for (size_t j = 0; stack && j < stack->count; j++) {
            const char *name =
                packages_of_frame(regression->lead->ruling->curve->ledger->packages, &stack->frames[j].frame).name;
            if (name && differs(comparison, name) && !g_ptr_array_find(names, name, NULL))
                g_ptr_array_add(names, (gpointer)name);
        }
    }
}

GPtrArray *regression_packages(const Comparison *comparison) {
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; regression_at(comparison, i); i++)
        add_guilty(regression_at(comparison, i), comparison, names);
    json_t *const sides[] = {comparison->new->packages, comparison->base->packages};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        for (void *at = json_object_iter(sides[i]); at; at = json_object_iter_next(sides[i], at)) {
            const char *name = g_intern_string(json_object_iter_key(at));
            if (differs(comparison, name) && !g_ptr_array_find(names, name, NULL))
                g_ptr_array_add(names, (gpointer)name);
        }
    }
    return names;
}

/* The innermost on its stacks that both sides have, in different versions. */
static const char *changed_package(const Regression *regression, const Comparison *comparison) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    add_guilty(regression, comparison, names);
    for (guint i = 0; i < names->len; i++)
        if (version_in(comparison->base, names->pdata[i]) && version_in(comparison->new, names->pdata[i]))
            return names->pdata[i];
    return NULL;
}

static char *advice_of(const Regression *regression, const Comparison *comparison) {
    const char *package = changed_package(regression, comparison);
    if (!package)
        return g_strdup(
            "If this is meant, make a new baseline. If not, `memcurve bisect` finds the commit that brought it.");
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "These lines call %s, which has gone from %s to %s.", package,
                           version_in(comparison->base, package), version_in(comparison->new, package));
    if (strcmp(package, PACKAGE_PYTHON) != 0)
        g_string_append_printf(text, " `memcurve bisect --package %s` shows whether a release brought this.", package);
    return g_string_free(text, FALSE);
}

static Clue *add_gain(Paragraph *paragraph, const Difference *lead, double gain, char *text) {
    g_autofree char *label = g_strconcat(gain < 0 ? "-" : "+", wording_amount(lead->ruling, fabs(gain)).text, NULL);
    Clue *clue = paragraph_add_clue(paragraph, label, text);
    clue->is_size = true;
    return clue;
}

Paragraph regression_paragraph(const Regression *regression, const Comparison *comparison, const Results *results,
                               int number) {
    Paragraph paragraph = {.verdict = VERDICT_FAIL,
                           .label = number ? g_strdup_printf("%d.", number) : NULL,
                           .headline = regression_headline(regression, "in the baseline", results->emulated),
                           .advice = advice_of(regression, comparison)};
    const Change *change = NULL;
    int width = 0, lines = 0;
    for (guint i = 0; (change = change_at(regression, i)); i++)
        if (change->owner.purpose && change->owner.purpose != PURPOSE_OTHER)
            width = MAX(width, (int)MAX(strlen(purpose_name(change->owner.purpose)), strlen("other")) + 2);
    for (guint i = 0; (change = change_at(regression, i)); i++) {
        const Portion *owner = &change->owner;
        if (owner->holder)
            paragraph_add_clue(&paragraph, "held by",
                               g_strconcat(owner->holder, owner->site ? ", added at " : NULL,
                                           owner->site ? wording_place(owner->site) : NULL, NULL));
        if (owner->holder)
            continue;
        Clue *clue = add_gain(
            &paragraph, regression->lead, change_gain(change),
            g_strdup_printf("%-*s%s", width, width ? purpose_name(owner->purpose) : "", wording_place(owner->site)));
        clue->code = paragraph_code(owner->code);
        clue->stack = owner->stack;
        clue->remark = change->value > 0 ? NULL : g_strdup("in the baseline");
        lines++;
    }
    if (lines && fabs(regression->rest) >= LEAST_REST * difference_gain(regression->lead))
        add_gain(&paragraph, regression->lead, regression->rest, g_strdup("the rest"));
    return paragraph;
}

json_t *regression_row(const Regression *regression, const Comparison *comparison, const Results *results) {
    const Difference *lead = regression->lead;
    const Change *line = regression_line(regression), *first = change_at(regression, 0);
    const Portion *holder = first && first->owner.holder ? &first->owner : NULL;
    const char *package = changed_package(regression, comparison);
    g_autoptr(GString) effects = g_string_new(NULL);
    for (guint i = 0; i < regression->effects->len; i++)
        g_string_append_printf(effects, "%s%s", i ? " " : "", (const char *)regression->effects->pdata[i]);
    g_autofree char *ranks = wording_rank_list(regression->ranks), *advice = advice_of(regression, comparison),
                    *sentence = regression_sentence(regression);
    return json_pack(
        "{ss so so ss so so so so so so so so so so so so}", "verdict", verdict_name(VERDICT_FAIL), "ranks",
        json_text(ranks), "metric", json_text(lead->ruling->curve->name), "kind", "regression", "rate",
        json_figure(is_rate(lead) ? round(lead->value) : NAN), "per",
        json_text(is_rate(lead) ? axis_name(lead->per) : NULL), "phase", json_text(lead->phase), "site",
        json_text(line ? line->owner.site : NULL), "library",
        json_text(line && line->owner.stack ? stack_library(line->owner.stack) : NULL), "holder",
        json_text(holder ? holder->holder : NULL), "retained_at", json_text(holder ? holder->site : NULL), "effects",
        json_text(effects->len ? effects->str : NULL), "advice", json_text(advice), "summary", json_text(sentence),
        "role", json_text(line && !is_rate(lead) ? purpose_name(line->owner.purpose) : NULL), "package",
        json_text(package_text((Package){NULL, package, package ? version_in(comparison->new, package) : NULL})));
}

static void note_circumstances(const Comparison *comparison, GPtrArray *notices) {
    static const char *const TELLING[][2] = {{"gpu", "another device"},
                                             {"devices", "another kind of device"},
                                             {"ranks", "another number of ranks"},
                                             {"torch", "another version of PyTorch"}};
    for (size_t i = 0; i < G_N_ELEMENTS(TELLING); i++) {
        const char *before = json_get_text(comparison->base->facts, TELLING[i][0]),
                   *after = json_get_text(comparison->new->facts, TELLING[i][0]);
        if (g_strcmp0(before, after) != 0 && json_object_size(comparison->base->facts) &&
            json_object_size(comparison->new->facts))
            text_note(notices, "the baseline is from %s: %s there, and %s here", TELLING[i][1],
                      before ? before : "none", after ? after : "none");
    }
}

void regression_add_notices(const Comparison *comparison, GPtrArray *notices) {
    note_circumstances(comparison, notices);
    for (guint i = 0; i < comparison->missing->len; i++)
        text_note(notices, "%s is not in the baseline, or was too short there to compare",
                  (const char *)comparison->missing->pdata[i]);
    for (guint i = 0; i < comparison->gone->len; i++)
        text_note(notices, "%s is only in the baseline, or is too short here to compare",
                  (const char *)comparison->gone->pdata[i]);
    const Difference *improved = comparison->verdict == VERDICT_PASS ? comparison->improved : NULL;
    if (improved)
        text_note(notices,
                  "the %s of %s has fallen from %s to %s, so the baseline can be tightened; `memcurve baseline RUN` "
                  "prints a new one",
                  measure_name(improved->figure->measure), improved->ruling->curve->name,
                  wording_amount(improved->ruling, improved->base).text,
                  wording_amount(improved->ruling, improved->value).text);
}

void regression_note_packages(const Comparison *comparison, GPtrArray *notices) {
    g_autoptr(GPtrArray) names = regression_packages(comparison);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, MAX_PACKAGES_NAMED); i++) {
        const char *before = version_in(comparison->base, names->pdata[i]),
                   *after = version_in(comparison->new, names->pdata[i]);
        g_string_append_printf(text, "%s%s %s -> %s", i ? ", " : "", (const char *)names->pdata[i],
                               before ? before : "(none)", after ? after : "(none)");
    }
    if (names->len > MAX_PACKAGES_NAMED)
        g_string_append_printf(text, ", and %u more", names->len - MAX_PACKAGES_NAMED);
    if (names->len)
        text_note(notices, "these packages differ from the baseline's: %s", text->str);
}
