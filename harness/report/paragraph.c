#include "report/paragraph.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/advice.h"
#include "report/peak_wording.h"

enum { MAX_SOURCE_LETTERS = 100 };
/* Shares of a finding's growth: for a further line to be shown, and for a line to stand without its share. */
static const double LEAST_SHOWN = 0.1, NEARLY_ALL = 0.8;
/* Less of a peak than this is lost in the rounding of its other rows. */
static const double LEAST_REST = 0.0005;

char *paragraph_code(const char *code) {
    if (!code || !*code)
        return NULL;
    g_autofree char *line = g_strdup(code), *whole = text_printable(g_strstrip(line));
    if (g_utf8_strlen(whole, -1) <= MAX_SOURCE_LETTERS)
        return g_steal_pointer(&whole);
    g_autofree char *start = g_utf8_substring(whole, 0, MAX_SOURCE_LETTERS);
    return g_strconcat(start, "...", NULL);
}

Clue *paragraph_add_clue(Paragraph *paragraph, const char *label, char *text) {
    paragraph->clues[paragraph->clue_count] = (Clue){.label = g_strdup(label), .text = text};
    return &paragraph->clues[paragraph->clue_count++];
}

static Clue *add_line(Paragraph *paragraph, const char *label, const char *site, const char *code) {
    Clue *clue = paragraph_add_clue(paragraph, label, g_strdup(wording_place(site)));
    clue->code = paragraph_code(code);
    return clue;
}

/* Roles get a column only if one is known. */
static void add_holdings(Paragraph *paragraph) {
    const Holdings *holdings = &paragraph->finding->holdings;
    const Holding *end = holdings->owners + holdings->count;
    int width = 0;
    for (const Holding *holding = holdings->owners; holding < end; holding++)
        if (holding->owner->purpose != PURPOSE_OTHER)
            width = MAX(width, (int)MAX(strlen(purpose_name(holding->owner->purpose)), strlen("other")) + 2);
    for (const Holding *holding = holdings->owners; holding < end; holding++) {
        const PeakOwner *owner = holding->owner;
        const char *code = stack_site_frame(owner->stacks->stack)->frame.source;
        Clue *clue = paragraph_add_clue(
            paragraph, quantity_bytes(holding->bytes).text,
            g_strdup_printf("%-*s%s", width, width ? purpose_name(owner->purpose) : "", wording_place(owner->site)));
        clue->is_size = true;
        clue->code = paragraph_code(code);
        clue->stack = owner->stacks->stack;
        clue->remark = holding->process_count > 1 ? g_strdup_printf("in %d processes", holding->process_count)
                       : owner->process           ? g_strconcat("in ", owner->process, NULL)
                                                  : NULL;
    }
    if (holdings->count && holdings->rest >= LEAST_REST * holdings->bytes)
        paragraph_add_clue(paragraph, quantity_bytes(holdings->rest).text, g_strdup("the rest"))->is_size = true;
}

static void add_gain(GString *text, const Part *held) {
    const Ruling *ruling = held->ruling;
    const char *per = wording_unit(ruling->per);
    double pace = ruling->account->pace[ruling->per], items = held->owner->items_rate * pace;
    if (held->owner->holder->kind == HOLDER_CHAIN)
        g_string_append(text, " whose autograd graph keeps getting longer");
    else if (held->owner->holder->kind == HOLDER_ARRAY || !(items > 0))
        g_string_append_printf(text, " that gains %s per %s",
                               wording_amount(ruling, held->owner->holder_rate * pace).text, per);
    else if (items < 2.0 / 3)
        g_string_append_printf(text, " that gains 1 item every %s %ss", wording_whole(1 / items).text, per);
    else
        g_string_append_printf(text, " that gains %s item%s per %s", wording_whole(items).text, items < 1.5 ? "" : "s",
                               per);
}

static void add_blame(Paragraph *paragraph) {
    const Finding *finding = paragraph->finding;
    const Holder *keeper = finding->blame.keeper;
    const char *package = package_text(finding->blame.package),
               *library = finding_origin(finding) ? finding_origin(finding)->library : NULL;
    if (keeper) {
        paragraph_add_clue(
            paragraph, "kept by",
            g_strdup_printf("%s, which takes a reference and never gives it back", package ? package : "a call"));
        add_line(paragraph, "called at", keeper->retained_at, keeper->code);
    } else if (package) {
        paragraph_add_clue(paragraph, "kept by", g_strdup(package));
    }
    if (keeper || !finding_is_native(finding))
        return;
    if (finding_kind(finding) == KIND_DESCRIPTORS)
        paragraph_add_clue(paragraph, "held by",
                           g_strdup("no file or socket object; a descriptor's bare number cannot be followed"));
    else if (library)
        paragraph_add_clue(
            paragraph, "held by",
            g_strconcat("no Python object that your variables lead to; the memory is taken in ", library, NULL));
    else
        paragraph_add_clue(paragraph, "held by", g_strdup("no Python object that your variables lead to"));
}

static void add_holder(Paragraph *paragraph) {
    const Finding *finding = paragraph->finding;
    const Holder *holder = finding_holder(finding);
    add_blame(paragraph);
    if (!holder)
        return;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s, %s %s", holder->path, *holder->type && strchr("aeiouAEIOU", *holder->type) ? "an" : "a",
                    holder->type);
    if (holder->function)
        g_string_append_printf(text, " in %s()", holder->function);
    if (holder->file)
        g_string_append_printf(text, " %s %s", holder->function ? "of" : "in", wording_place(holder->file));
    add_gain(text, &finding->held);
    g_string_append(text, holder->in_worker && !holder->process ? ", in the worker processes" : "");
    paragraph_add_clue(paragraph, "held by", g_string_free(text, FALSE));
    if (holder->retained_at)
        add_line(paragraph, "added at", holder->retained_at, holder->code);
}

static const char *origin_label(const Finding *finding) {
    Resource resource = metric_resource(finding->lead.ruling->curve->metric);
    return finding->lead.owner->store         ? "filled at"
           : resource == RESOURCE_DESCRIPTORS ? "opened at"
           : resource == RESOURCE_THREADS     ? "started at"
                                              : "allocated";
}

/* The holder's line stands once, though it allocates too. */
static Clue *clue_for(Paragraph *paragraph, const Origin *origin, bool *is_labelled, GString *remark) {
    const Holder *holder = finding_holder(paragraph->finding);
    if (holder && holder->retained_at == origin->site) {
        const char *verb = origin_label(paragraph->finding);
        g_string_printf(remark, "%.*s there too", (int)strcspn(verb, " "), verb);
        Clue *clue = paragraph->clues;
        while (strcmp(clue->label, "added at") != 0)
            clue++;
        return clue;
    }
    const OwnedFrame *frame = stack_site_frame(origin->stack);
    const char *label = *is_labelled ? "" : origin_label(paragraph->finding);
    *is_labelled = true;
    return add_line(paragraph, label, origin->site, frame ? frame->frame.source : NULL);
}

static void add_origins(Paragraph *paragraph) {
    const Finding *finding = paragraph->finding;
    int count = MIN(finding->lines->origin_count, finding->verdict == VERDICT_WARN ? 1 : PARAGRAPH_MAX_ORIGINS);
    bool is_labelled = false;
    for (int i = 0; i < count && (i == 0 || finding->lines->origins[i].share >= LEAST_SHOWN); i++) {
        const Origin *origin = &finding->lines->origins[i];
        g_autoptr(GString) remark = g_string_new(NULL);
        Clue *clue = clue_for(paragraph, origin, &is_labelled, remark);
        if (origin->share < NEARLY_ALL && finding->lines->origin_count > 1)
            g_string_append_printf(remark, "%s%.0f%%", remark->len ? ", " : "", 100 * origin->share);
        if (origin->library && !finding_holder(finding) && !finding_is_native(finding) && !finding->lead.owner->store)
            g_string_append_printf(remark, "%sinside %s", remark->len ? ", " : "", origin->library);
        clue->remark = remark->len ? g_strdup(remark->str) : NULL;
        clue->stack = origin->stack;
    }
    if (finding_process(finding)->mapping)
        paragraph_add_clue(paragraph, "grows in", g_strdup(wording_place(finding_process(finding)->mapping)));
    if (finding->targets)
        paragraph_add_clue(paragraph, "open on", g_strdup(wording_place(finding->targets)));
}

static void add_capacity(GString *text, const Ruling *ruling) {
    if (ruling->forecast.capacity == ruling->curve->capacity && ruling->curve->capacity_name)
        g_string_append_printf(text, " (%s)", ruling->curve->capacity_name);
}

static void add_fate(GString *text, const Finding *finding) {
    static const double AT_LIMIT = 0.8;
    const Ruling *ruling = finding->limited;
    if (finding_death(finding) && finding_death(finding)->victim)
        g_string_append_printf(text, " Ray's memory monitor killed %s for this ", finding_death(finding)->victim);
    else
        g_string_append(text, finding->fate == FATE_ENDED_JOB ? " The job died of this " : " The recording ends ");
    if (ruling->account->stretch.axis == AXIS_TIME)
        g_string_append_printf(text, "after %s", quantity_seconds(ruling_trend(ruling)->end).text);
    else
        g_string_append_printf(text, "at %s %s", axis_name(ruling->account->stretch.axis),
                               wording_whole(ruling_trend(ruling)->end).text);
    /* Otherwise it met a limit that we do not know of, or one that others had used up. */
    if (ruling->forecast.held >= AT_LIMIT * ruling->forecast.capacity) {
        g_string_append_printf(text, ", %sat its limit of %s", finding->fate == FATE_ENDED_JOB ? "" : "with the job ",
                               wording_amount(ruling, ruling->forecast.capacity).text);
        g_string_append(text, metric_resource(ruling->curve->metric) == RESOURCE_DESCRIPTORS ? " descriptors" : "");
        add_capacity(text, ruling);
    } else {
        g_string_append_printf(text, ", holding %s", wording_amount(ruling, ruling->curve->peak).text);
    }
    if (finding_death(finding))
        peak_wording_add_request(text, finding_death(finding));
    g_string_append_c(text, '.');
}

static void add_store_bound(GString *text, const Owner *owner) {
    const LibraryStore *store = owner->store;
    g_string_append(text, store->kind == STORE_CACHE ? " It fills with each new input shape"
                                                     : " It gains trees with each round");
    if (isnan(store->max_bytes))
        g_string_append_printf(text, *store->bound ? ", up to %s." : ", and has no bound.%s", store->bound);
    else if (!owner->bound.kind)
        g_string_append_printf(text, ", and holds %s, which is far more than its default bound allows.",
                               quantity_bytes(owner->held).text);
    else if (!(owner->held <= store->usual_bytes))
        g_string_append_printf(text, ", and stops by itself at %s.", store->bound);
    else
        g_string_append_printf(text, ", and stops by itself at %s, which as a rule take up to %s.", store->bound,
                               quantity_bytes(store->usual_bytes).text);
}

static void add_bound(GString *text, const Part *lead) {
    const Ruling *ruling = lead->ruling;
    const Owner *owner = lead->owner;
    const Bound *bound = &owner->bound;
    double stops_at =
        bound->kind == BOUND_BLOCK ? ruling_trend(ruling)->end + bound->room / owner->rate : bound->stops_at;
    ShortText full = wording_amount(ruling, bound->full);
    if (bound->kind == BOUND_BLOCK && isnan(bound->full))
        g_string_append_printf(
            text, " These are the pages of blocks that were allocated before, of which about %s are still untouched.",
            wording_amount(ruling, bound->room).text);
    else if (bound->kind == BOUND_BLOCK)
        g_string_append_printf(text, " These are the pages of %s that were allocated before.", full.text);
    else if (lead->reason == REASON_DOES_NOT_FIT)
        g_string_append_printf(text, " Its bound of %s items would take %s.", wording_whole(owner->holder->bound).text,
                               full.text);
    if (lead->reason == REASON_DOES_NOT_FIT)
        return;
    g_string_append(text, " It stops");
    if (bound->kind == BOUND_CONTAINER)
        g_string_append_printf(text, " at %s items, about %s,", wording_whole(owner->holder->bound).text, full.text);
    g_string_append_printf(text, " %s%s %s.", ruling->per == AXIS_TIME ? "after" : "near ",
                           ruling->per == AXIS_TIME ? "" : axis_name(ruling->per),
                           wording_position(ruling, ruling_position(ruling, stops_at)).text);
}

/* The forecast is for all that counts against the limit. Where that is more than this finding, it gives its figures. */
static void add_forecast(GString *text, const Finding *finding, const char *when) {
    static const double ALIKE = 0.1;
    const Ruling *ruling = finding->limited;
    const Forecast *forecast = &ruling->forecast;
    const Bound *bound = &finding->lead.owner->bound;
    double rate = bound->kind ? 0 : part_rate(&finding->lead), bounded = bound->kind ? bound->room : 0;
    if (ruling == finding->lead.ruling && fabs(forecast->rate - rate) <= ALIKE * rate &&
        fabs(forecast->bounded - bounded) <= ALIKE * (forecast->capacity - forecast->held)) {
        g_string_append(text, " At this rate");
    } else {
        g_string_append(text, " In all, ");
        if (forecast->rate > 0)
            g_string_append_printf(text, "%s per %s%s", wording_amount(ruling, forecast->rate).text,
                                   wording_unit(ruling->per), forecast->bounded > 0 ? " and " : "");
        if (forecast->bounded > 0)
            g_string_append_printf(text, "a bounded %s",
                                   wording_amount(ruling, forecast->bounded + forecast->waste).text);
        g_string_append(text, " are added, so");
    }
    g_string_append_printf(text, " the job runs %s", when);
    add_capacity(text, ruling);
    g_string_append_printf(text, ", up from %s.", wording_amount(ruling, forecast->held).text);
}

/* Two causes that use up the same memory on the same ranks. */
static bool share_a_forecast(const Finding *a, const Finding *b) {
    g_autofree char *first = wording_ranks(a), *second = wording_ranks(b);
    return a->limited->curve->name == b->limited->curve->name &&
           a->limited->curve->source == b->limited->curve->source && !strcmp(first, second);
}

static char *headline_of(const Finding *finding, const Finding *before) {
    g_autofree char *sentence = sentence_in_full(finding), *forecast = wording_forecast(finding->limited);
    GString *text = g_string_new(sentence);
    const Part *lead = &finding->lead;
    if (lead->owner->store)
        add_store_bound(text, lead->owner);
    else if (finding_kind(finding) == KIND_BOUNDED && !lead->owner->inner)
        add_bound(text, lead);
    else if (lead->reason == REASON_LAST_STRETCH)
        g_string_append(text, " That is modest, and normal where a last evaluation gathers its results.");
    /* A death's first sentence says how it ended, and a shared forecast stands with the first of its causes. */
    if (finding->fate && lead->topic != TOPIC_DEATH)
        add_fate(text, finding);
    else if (forecast && lead->topic == TOPIC_GROWTH && finding->verdict == VERDICT_FAIL &&
             !(before && share_a_forecast(before, finding)))
        add_forecast(text, finding, forecast);
    peak_wording_add_held(text, finding);
    return g_string_free(text, FALSE);
}

/* "a", "a and b", "a, b and c" */
static void add_list(GString *text, GPtrArray *items) {
    for (guint i = 0; i < items->len; i++)
        g_string_append_printf(text, "%s%s",
                               i == 0               ? ""
                               : i + 1 < items->len ? ", "
                                                    : " and ",
                               (char *)items->pdata[i]);
}

/* An effect on the same resource is the same memory seen again, and needs no figure. */
static char *effects_of(const Finding *finding) {
    g_autoptr(GPtrArray) same = g_ptr_array_new_with_free_func(g_free), others = g_ptr_array_new_with_free_func(g_free);
    unsigned given = 1U << metric_resource(finding->lead.ruling->curve->metric);
    for (guint i = 0; i < finding->effects->len; i++) {
        const Part *effect = &g_array_index(finding->effects, Part, i);
        const Ruling *ruling = effect->ruling;
        const RoleTraits *traits = metric_traits(ruling->curve->metric.role);
        unsigned resource = 1U << metric_resource(ruling->curve->metric);
        /* It goes without saying that the heap's growth shows in its main part, and in resident memory. */
        if (ruling->curve->metric.role == ROLE_MAIN_HEAP ||
            (ruling->curve->metric.role == ROLE_RESIDENT && given & resource && !ruling->curve->source))
            continue;
        const char *name =
            metric_from_name(ruling->curve->name).role == ROLE_COUNTER ? ruling->curve->name : traits->phrase;
        const char *owner = !traits->on_device || name == ruling->curve->name || (given & resource && same->len) ? ""
                            : finding->is_emulated ? "the device's "
                                                   : "the GPU's ";
        if (given & resource || !traits->is_bytes || !(part_rate(effect) > 0))
            g_ptr_array_add(same, g_strconcat(owner, name, NULL));
        else
            g_ptr_array_add(others, g_strdup_printf("%s per %s of %s%s", wording_amount(ruling, part_rate(effect)).text,
                                                    wording_unit(ruling->per), owner, name));
        given |= resource;
    }
    if (!same->len && !others->len)
        return NULL;
    GString *text = g_string_new(same->len ? "The same cause shows in " : "The same cause shows ");
    add_list(text, same);
    g_string_append(text, !others->len ? "" : same->len ? ", and as " : "as ");
    add_list(text, others);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

Paragraph paragraph_of(const Finding *finding, int number, const Finding *before) {
    Paragraph paragraph = {.finding = finding, .verdict = finding->verdict, .headline = headline_of(finding, before)};
    paragraph.label = !number                                    ? NULL
                      : finding->verdict == VERDICT_WARN         ? g_strdup("Warning:")
                      : finding->verdict == VERDICT_INCONCLUSIVE ? g_strdup("Inconclusive:")
                                                                 : g_strdup_printf("%d.", number);
    add_holdings(&paragraph);
    add_holder(&paragraph);
    add_origins(&paragraph);
    /* There is nothing to do yet about growth that is slight or in doubt. */
    bool is_settled = finding->lead.reason == REASON_BOUNDED || finding->lead.reason == REASON_SLACK;
    g_autofree char *advice = advice_for(finding), *earlier = before ? advice_for(before) : NULL;
    if ((finding->verdict == VERDICT_FAIL || is_settled) && g_strcmp0(advice, earlier) != 0)
        paragraph.advice = g_steal_pointer(&advice);
    if (finding->effects->len && finding->verdict == VERDICT_FAIL && finding->lead.topic != TOPIC_DEATH)
        paragraph.effects = effects_of(finding);
    return paragraph;
}

void paragraph_clear(Paragraph *paragraph) {
    for (Clue *clue = paragraph->clues; clue < paragraph->clues + paragraph->clue_count; clue++) {
        g_free(clue->label);
        g_free(clue->text);
        g_free(clue->code);
        g_free(clue->remark);
    }
    g_free(paragraph->label);
    g_free(paragraph->headline);
    g_free(paragraph->advice);
    g_free(paragraph->effects);
}
