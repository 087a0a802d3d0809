/* What a decision has to say beside its findings. A pass is quiet, so each of these is something to act on. */
#include "base/text.h"
#include "report/wording.h"

enum { MAX_NAMED_STRETCHES = 4 };
/* A shorter program is only a shell. */
static const double LEAST_WORK_S = 0.5;

/* A tear-down in which nothing rose holds nothing to judge, and is not named. */
static bool is_worth_judging(const Account *account) {
    const RoleTraits *traits = metric_traits(account->curve->metric.role);
    bool rose = account->growth.gain > (traits->is_exact ? traits->wander : traits->floor);
    return traits->is_gated &&
           (rose || account->stretch.kind == STRETCH_STEPS ||
            (account->stretch.kind == STRETCH_WORK && stretch_length(&account->stretch) >= LEAST_WORK_S));
}

static void note_unjudged(const Decision *decision, GPtrArray *notices) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const Ruling *ruling = decision->rulings; ruling < decision->rulings + decision->count; ruling++)
        if (ruling->reason == REASON_SET_ASIDE && is_worth_judging(ruling->account) && names->len < MAX_NAMED_STRETCHES)
            text_note(names, "'%s'", ruling->account->stretch.name);
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    if (*list)
        text_note(notices, "too short to judge: the stretch%s %s", names->len > 2 ? "es" : "", list);
}

/* The innermost metric's, of those in a stretch in which nothing else is wrong. */
static void note_ended_rise(const Decision *decision, GPtrArray *notices) {
    g_autoptr(GHashTable) troubled = g_hash_table_new(NULL, NULL);
    const Ruling *end = decision->rulings + decision->count;
    for (const Ruling *ruling = decision->rulings; ruling < end; ruling++)
        if (ruling->verdict != VERDICT_PASS && !reason_is_too_short(ruling->reason) && ruling->reason != REASON_SLIGHT)
            g_hash_table_add(troubled, (gpointer)ruling->account->stretch.name);
    for (const Ruling *ruling = decision->rulings; ruling < end; ruling++) {
        const EndedRise *rise = &ruling->account->ended_rise;
        if (!rise->gain || g_hash_table_contains(troubled, ruling->account->stretch.name))
            continue;
        text_note(
            notices,
            "%s rose by %s from %s to %s and then stopped, as a leak does when its loop ends; it was allocated at %s",
            ruling->curve->name, quantity_bytes(rise->gain).text, quantity_seconds(rise->from).text,
            quantity_seconds(rise->to).text, rise->site);
        return;
    }
}

void notices_add(const Decision *decision, GPtrArray *notices) {
    note_ended_rise(decision, notices);
    note_unjudged(decision, notices);
    for (guint i = 0; i < decision->unused_limits->len; i++)
        text_note(notices, "%s: no such metric was measured", (const char *)decision->unused_limits->pdata[i]);
}
