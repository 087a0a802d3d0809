/* What --explain prints: for each curve and stretch, how its growth was found, who owns it, and why it has its verdict.
 */
#include "report/report.h"

static void add_stretch(GString *out, const Ruling *ruling, bool is_deciding) {
    const Account *account = ruling->account;
    const Stretch *stretch = &account->stretch;
    Axis axis = stretch->axis;
    g_string_append_printf(out, "  Stretch '%s', ", stretch->name);
    if (axis == AXIS_TIME)
        g_string_append_printf(out, "from %s to %s", quantity_seconds(stretch->from[axis]).text,
                               quantity_seconds(stretch->to[axis]).text);
    else
        g_string_append_printf(out, "from %s %.0f to %.0f", axis_name(axis), stretch->from[axis], stretch->to[axis]);
    trace_line(out, ": %s%s.", wording_outcome(ruling), is_deciding ? ", which gives the verdict" : "");
    g_autoptr(GString) details = g_string_new(NULL);
    if (account_is_judged(account))
        trace_line(details, "  Positions are in %ss, and rates per %s.", wording_unit(axis), wording_unit(axis));
    trace_nest(details, account->trace);
    trace_nest(details, ruling->trace);
    trace_nest(out, details);
}

char *report_explanation(const Results *results) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < results->rulings->len; i++) {
        const Ruling *shown = results->rulings->pdata[i];
        const CurveSummary *curve = shown->curve;
        trace_line(out, "%s%s%s on rank %d: %s", curve->source ? curve->source : "", curve->source ? ": " : "",
                   curve->name, curve->rank, verdict_name(shown->verdict));
        for (const Ruling *ruling = shown->stretches; ruling < shown->stretches + curve->account_count; ruling++)
            add_stretch(out, ruling, ruling == shown && curve->account_count > 1);
        g_string_append_c(out, '\n');
    }
    return g_string_free(out, FALSE);
}
