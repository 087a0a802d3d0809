#include "compare/figures.h"

#include <math.h>

/* Two runs' levels differ by up to so many floors of an exact metric, or so many times what a polled one wanders by;
 * and in a large job by these shares of the level. */
static const double EXACT_FLOORS = 4, POLLED_WANDERS = 1.25, EXACT_SHARE = 0.01, POLLED_SHARE = 0.05;
/* An exact peak differs by this share of itself. Where chance has a part in it, it differs by up to the second share of
 * its height above the level, and where it is polled by the third. */
static const double EXACT_PEAK_SHARE = 0.015, CHANCE_SHARE = 0.1, POLLED_PEAK_SHARE = 0.5;
/* Rates differ by this share beyond their intervals. */
static const double RATE_SHARE = 0.1;
/* A few runs show less than the whole spread. So do the last two records of one. */
static const double SPREADS = 2;
enum { FINGERPRINT_LETTERS = 6, WARMING_STEPS = 3 };

static const RoleTraits *traits_of(const Ruling *ruling) {
    return metric_traits(ruling->curve->metric.role);
}

static bool has_curve(const RankLedger *ledger, Role role) {
    for (int i = 0; i < ledger->curve_count; i++)
        if (ledger->curves[i].metric.role == role)
            return true;
    return false;
}

/* Which device a rank is given may change from run to run. */
static const char *metric_of(const CurveSummary *curve) {
    bool is_own = curve->metric.device >= 0 && curve->metric.device == curve->own_device;
    bool is_only = curve->metric.device >= 0 && curve->own_device < 0 && !curve->ledger->is_log;
    for (int i = 0; is_only && i < curve->ledger->curve_count; i++)
        is_only = curve->ledger->curves[i].metric.device < 0 ||
                  curve->ledger->curves[i].metric.device == curve->metric.device;
    return (is_own || is_only) && curve->metric.role != ROLE_COUNTER
               ? metric_name((Metric){curve->metric.role, METRIC_OWN_DEVICE})
               : curve->name;
}

static Figure *add(Baseline *baseline, const Ruling *ruling, Figure figure) {
    figure.rank = ruling->curve->rank;
    figure.metric = metric_of(ruling->curve);
    figure.ruling = ruling;
    return baseline_add(baseline, figure);
}

static const char *fingerprint_of(const char *code) {
    g_autofree char *sum = code ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, code, -1) : NULL;
    /* It begins with a letter, or a spreadsheet would take some for numbers. */
    g_autofree char *text = sum ? g_strdup_printf("x%.*s", FINGERPRINT_LETTERS, sum) : NULL;
    return g_intern_string(text);
}

static void add_line(Figure *figure, const Stack *stack, Purpose purpose, double amount) {
    const OwnedFrame *site = stack_site_frame(stack);
    if (!site)
        return;
    Portion portion = {stack_site(stack),
                       site->frame.function,
                       fingerprint_of(site->frame.source),
                       NULL,
                       purpose,
                       amount,
                       site->frame.source,
                       stack};
    g_array_append_val(figure->portions, portion);
}

/* Two runs of one job differ by what their allocators happened to keep. */
static double between_runs(const Ruling *ruling, double level) {
    const RoleTraits *traits = traits_of(ruling);
    double least = !traits->is_bytes ? traits->floor
                   : traits->is_exact
                       ? EXACT_FLOORS * traits->floor
                       : POLLED_WANDERS * MIN(traits->wander, metric_least_large(ruling->curve->metric.role));
    return MAX(least, (traits->is_exact ? EXACT_SHARE : POLLED_SHARE) * level);
}

/* A curve that grows has a wide spread, and that must not excuse it. */
static double unsteadiness(const Ruling *ruling) {
    return ruling->growing ? 0 : ruling_trend(ruling)->spread;
}

static void add_level(Baseline *baseline, const Ruling *ruling, const char *phase, double level) {
    double usual = between_runs(ruling, level);
    if (!isnan(level))
        add(baseline, ruling,
            (Figure){.phase = phase,
                     .value = level,
                     .tolerance = usual + ruling_trend(ruling)->spread,
                     .noise = usual + unsteadiness(ruling)});
}

/* `peak` may be NULL. A polled peak may be missed, and one of several processes depends on how their work falls
 * together. Any other is the same in each run, unless the steps differ: that shows as a record long after the first of
 * them, and it is as unsure as the last records, or the steps' levels, lie apart. */
static void add_peak(Baseline *baseline, const Ruling *ruling, const char *phase, double bytes, const Peak *peak) {
    double usual = between_runs(ruling, bytes), height = fdim(bytes, ruling->level),
           spread = fmax(ruling_trend(ruling)->spread, 0);
    Figure figure = {.phase = phase, .measure = MEASURE_PEAK, .value = bytes};
    height = isnan(height) ? 0 : height;
    if (!traits_of(ruling)->is_exact) {
        figure.tolerance = usual + spread + POLLED_PEAK_SHARE * height;
        figure.noise = usual + POLLED_PEAK_SHARE * height;
    } else if (has_curve(ruling->curve->ledger, ROLE_MAIN_HEAP) && ruling->curve->metric.device < 0) {
        figure.tolerance = usual + spread + CHANCE_SHARE * height;
    } else {
        bool is_late = peak && peak->at[AXIS_STEP] > WARMING_STEPS &&
                       phase_kind(peak->phase) & (PHASE_UNNAMED | PHASE_TRAIN | PHASE_INFERENCE);
        double apart = is_late ? fmax(SPREADS * (bytes - peak->highest_before), fmax(unsteadiness(ruling), 0)) : 0;
        double chance = fmin(apart, CHANCE_SHARE * height);
        figure.tolerance = fmax(usual, EXACT_PEAK_SHARE * bytes) + chance +
                           (ruling->growing ? RATE_SHARE * ruling->account->growth.gain : 0);
    }
    Figure *added = add(baseline, ruling, figure);
    for (int i = 0; peak && i < peak->owner_count; i++)
        add_line(added, peak->owners[i].stacks->stack, peak->owners[i].purpose, peak->owners[i].bytes);
}

static void add_rate(Baseline *baseline, const Ruling *ruling) {
    const Account *account = ruling->account;
    double pace = account->pace[ruling->per], rate = ruling->rate / pace,
           margin = fmax(ruling->rate_high - ruling->rate, ruling->rate - ruling->rate_low) / pace;
    Figure *figure = add(baseline, ruling,
                         (Figure){.measure = MEASURE_RATE,
                                  .per = account->stretch.axis,
                                  .value = ruling->growing ? rate : 0,
                                  .tolerance = margin + (ruling->growing ? RATE_SHARE * rate : fmax(rate, 0)),
                                  .length = ruling->growing ? ruling_trend(ruling)->end : 0,
                                  .noise = margin});
    for (const Owner *owner = account->owners; ruling->growing && owner < account->owners + account->owner_count;
         owner++) {
        const Holder *holder = owner->holder;
        Portion held = {.holder = holder ? holder->path : NULL, .amount = owner->rate};
        if (!held.holder || owner_is_excused(owner))
            continue;
        held.site = holder->retained_at;
        held.code = holder->code;
        g_array_append_val(figure->portions, held);
    }
    for (const Origin *line = account->lines; ruling->growing && line < account->lines + account->line_count; line++)
        if (!line->excuse)
            add_line(figure, line->stack, PURPOSE_UNKNOWN, line->rate);
}

/* What an import takes stays for the next phase, and where it ends is chance. */
static bool is_compared(const char *phase) {
    return phase && !(phase_kind(phase) & (PHASE_IMPORT | PHASE_TEAR_DOWN));
}

static void add_curve(Baseline *baseline, const Ruling *ruling) {
    const CurveSummary *curve = ruling->curve;
    const RoleTraits *traits = traits_of(ruling);
    /* Beside a heap, the peaks of the host that are polled tell nothing more. */
    bool has_peaks = traits->is_bytes && curve->metric.role != ROLE_MAIN_HEAP &&
                     (traits->is_exact || traits->on_device || curve->metric.role == ROLE_MAPPED ||
                      !has_curve(curve->ledger, ROLE_HEAP));
    if (account_is_judged(ruling->account)) {
        add_rate(baseline, ruling);
        add_level(baseline, ruling, NULL, ruling->level);
        /* Memory is on its way up while a job sets up, so its level there depends on when the samples fall. */
        for (int i = 0; i < curve->phase_count && traits->is_bytes; i++)
            if (is_compared(curve->phases[i].name) && phase_kind(curve->phases[i].name) != PHASE_SETUP)
                add_level(baseline, ruling, curve->phases[i].name, curve->phases[i].level);
    }
    if (!has_peaks || !(account_is_judged(ruling->account) || traits->is_exact))
        return;
    add_peak(baseline, ruling, NULL, curve->peak, peaks_highest(curve->ledger->peaks, curve->name));
    const Peak *peak = NULL;
    for (guint i = 0; (peak = peak_at(curve->ledger->peaks, i)); i++)
        if (peak->name == curve->name && traits->is_exact && is_compared(peak->phase))
            add_peak(baseline, ruling, peak->phase, peak->bytes, peak);
}

Baseline *figures_of(const GPtrArray *rulings) {
    Baseline *baseline = baseline_new();
    const RankLedger *last = NULL;
    for (guint i = 0; i < rulings->len; i++) {
        const Ruling *ruling = rulings->pdata[i];
        if (traits_of(ruling)->is_gated)
            add_curve(baseline, ruling);
        const GArray *packages = ruling->curve->ledger->packages;
        for (guint j = 0; ruling->curve->ledger != last && j < packages->len; j++) {
            const Package *package = &g_array_index(packages, Package, j);
            json_object_set_new(baseline->packages, package->name, json_string(package->version));
        }
        last = ruling->curve->ledger;
    }
    baseline_sort(baseline);
    return baseline;
}

void figures_pool(GPtrArray *baselines) {
    Figure *figure = NULL;
    for (guint i = 0; (figure = figure_at(baselines->pdata[0], i)); i++) {
        double low = figure->value, high = low, sum = 0, count = 0;
        for (guint j = 0; j < baselines->len; j++) {
            const Figure *other = j ? baseline_find(baselines->pdata[j], figure) : figure;
            if (!other || other->per != figure->per)
                continue;
            low = fmin(low, other->value);
            high = fmax(high, other->value);
            sum += other->value;
            count++;
            figure->tolerance = fmax(figure->tolerance, other->tolerance);
            figure->length = fmax(figure->length, other->length);
        }
        figure->value = sum / count;
        figure->tolerance += SPREADS * (high - low);
    }
}

/* Whether the `count` figures of a rank are all near enough to those of another. */
static bool stands_for(const Figure *kept, const Figure *figures, guint count) {
    for (guint i = 0; i < count; i++)
        if (kept[i].metric != figures[i].metric || kept[i].measure != figures[i].measure ||
            g_strcmp0(kept[i].phase, figures[i].phase) != 0 || kept[i].per != figures[i].per ||
            fabs(kept[i].value - figures[i].value) > kept[i].tolerance / 2)
            return false;
    return true;
}

void figures_fold_ranks(Baseline *baseline) {
    guint kept = 0, kept_count = 0;
    for (guint first = 0; first < baseline->figures->len;) {
        guint count = 1;
        while (figure_at(baseline, first + count) &&
               figure_at(baseline, first + count)->rank == figure_at(baseline, first)->rank)
            count++;
        if (count != kept_count || !stands_for(figure_at(baseline, kept), figure_at(baseline, first), count)) {
            kept = first;
            kept_count = count;
            first += count;
            continue;
        }
        g_array_remove_range(baseline->figures, first, count);
    }
}
