#include "store/deaths.h"

#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "model/phase.h"
#include "symbols/ownership.h"

/* Ends `text` before the field, and returns the field's value; or NULL. */
static char *cut_field(char *text, const char *key) {
    char *field = strstr(text, key);
    if (field)
        *field = '\0';
    return field ? field + strlen(key) : NULL;
}

static double size_in(const char *text, const char *key) {
    const char *field = strstr(text, key);
    double bytes = NAN;
    return field && quantity_scan(field + strlen(key), &bytes) && bytes >= 0 ? bytes : NAN;
}

static const char *site_among(const char *places) {
    g_auto(GStrv) each = g_strsplit(places, " < ", -1);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(OwnedFrame));
    for (char **place = each; *place; place++) {
        char *colon = strrchr(*place, ':');
        long line = colon ? strtol(colon + 1, NULL, 10) : 0;
        if (line <= 0 || line > G_MAXINT)
            continue;
        *colon = '\0';
        Frame frame = {.module = "", .file = *place, .function = "", .line = (int)line};
        g_array_append_vals(frames, &(OwnedFrame){frame, ownership_of(&frame)}, 1);
    }
    g_autoptr(Stack) stack = stack_new((const OwnedFrame *)frames->data, frames->len);
    return stack->count ? stack_site(stack) : NULL;
}

static void read_event(const Event *event, Death *death) {
    g_autofree char *text = g_strdup(event->text);
    const char *places = cut_field(text, " at="), *phase = cut_field(text, " phase=");
    death->resource = resource_from_text(text);
    memcpy(death->at, event->at, sizeof death->at);
    death->phase = phase && *phase ? g_intern_string(phase) : death->phase;
    death->site = places ? site_among(places) : NULL;
    death->asked = size_in(text, " asked=");
    death->unused = size_in(text, " free=");
}

static void read_kill(const Event *event, Death *death) {
    *death = DEATH_NONE;
    death->resource = RESOURCE_HOST_MEMORY;
    death->victim = g_intern_string(event->text);
    memcpy(death->at, event->at, sizeof death->at);
}

static void take_if_later(Death *death, const double at[AXIS_COUNT], const char *phase) {
    if (isnan(at[AXIS_TIME]) || at[AXIS_TIME] < death->at[AXIS_TIME])
        return;
    memcpy(death->at, at, sizeof death->at);
    death->phase = phase_kind(phase) == PHASE_TEAR_DOWN ? NULL : phase;
}

/* Unless the job says otherwise, it died where it was last seen. A phase that it died in at once has only its peak. */
static void take_last_reading(const RankCurves *rank, Death *death) {
    for (guint i = 0; i < rank->curves->len; i++) {
        const Sample *last = &((const Curve *)rank->curves->pdata[i])->previous;
        take_if_later(death, last->at, last->phase);
    }
    for (guint i = 0; i < rank->peaks->len; i++) {
        const RecordedPeak *peak = &g_array_index(rank->peaks, RecordedPeak, i);
        take_if_later(death, peak->at, peak->phase);
    }
}

Death deaths_read(const RankCurves *rank, Resource killed_for) {
    Death death = DEATH_NONE;
    death.resource = killed_for;
    death.was_killed = killed_for != RESOURCE_NONE;
    take_last_reading(rank, &death);
    for (guint i = 0; i < rank->events->len && !death.resource; i++) {
        const Event *event = &g_array_index(rank->events, Event, i);
        if (strcmp(event->kind, EVENT_DEATH) == 0)
            read_event(event, &death);
        else if (strcmp(event->kind, EVENT_KILL) == 0)
            read_kill(event, &death);
    }
    return death.resource ? death : DEATH_NONE;
}
