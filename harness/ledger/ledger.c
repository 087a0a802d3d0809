/* From a rank's curves to its ledger: each curve is cut and measured, and then its growth is divided, from the inner
 * metrics outward. */
#include "ledger/draft.h"

/* A last stretch's gain is large at what the metric held before: predictions are far smaller than the model, the
 * framework and the data together. A metric that held little is held to this share of the whole job. */
static const double LEAST_HELD_SHARE = 0.5;
/* Ranks past these are drawn as one spread, for which fewer points do, unless they grow. */
enum { FULLY_DRAWN_RANKS = 64, SPREAD_POINTS = SKETCH_POINTS / 8 };

const char *kind_name(Kind kind) {
    static const char *const NAMES[KIND_COUNT] = {
        [KIND_NONE] = "",
        [KIND_HEAP] = "live-heap",
        [KIND_MAPPINGS] = "mappings",
        [KIND_RETENTION] = "malloc-retention",
        [KIND_RESIDENT] = "resident",
        [KIND_COPY_ON_WRITE] = "copy-on-write",
        [KIND_SHARED] = "shared-memory",
        [KIND_PINNED] = "pinned",
        [KIND_TENSORS] = "device-tensors",
        [KIND_DEVICE_CACHE] = "device-cache",
        [KIND_OUTSIDE_FRAMEWORK] = "outside-framework",
        [KIND_DEVICE] = "device",
        [KIND_DESCRIPTORS] = "descriptors",
        [KIND_THREADS] = "threads",
        [KIND_PROCESSES] = "processes",
        [KIND_POOL] = "host-pool",
        [KIND_OUTSIDE_MALLOC] = "outside-malloc",
        [KIND_SHAPE_CACHE] = "shape-cache",
        [KIND_BOUNDED] = "bounded",
        [KIND_OBJECT_STORE] = "object-store",
    };
    return NAMES[kind];
}

double account_rate(const Account *account) {
    double length = growth_to(account) - growth_from(account);
    if (account->growth.is_brief)
        return length > 0 ? account->growth.gain / length : 0;
    return account->growth.trend.rate.value;
}

const Account *account_sibling(const Account *account, Role role) {
    const RankLedger *ledger = account->curve->ledger;
    for (const CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++) {
        if (curve->metric.role != role || curve->metric.device != account->curve->metric.device || curve->is_maximum)
            continue;
        for (int i = 0; i < curve->account_count; i++)
            if (stretch_is_same(&curve->accounts[i].stretch, &account->stretch))
                return &curve->accounts[i];
    }
    return NULL;
}

ShortText account_amount(const Account *account, double amount) {
    return metric_traits(account->curve->metric.role)->is_bytes ? quantity_bytes(amount) : quantity_count(amount);
}

/* On the host that is the rank's resident memory. A program that only begins here is held to the last steps of another.
 */
static double held_before(const Draft *draft) {
    const Piece *piece = &draft->piece;
    const RoleTraits *traits = metric_traits(draft->curve->metric.role);
    const Curve *anon = traits->is_bytes && !traits->on_device ? rank_curve_of(draft->rank, ROLE_RESIDENT) : NULL;
    double held = piece->track.points[0].mean;
    for (int i = 0; anon && i < anon->attempt_count; i++) {
        Track steps = anon->attempts[i].marked;
        if (piece->stretch.kind != STRETCH_WORK)
            steps = track_between(&steps, -INFINITY, nextafter(piece->stretch.from[AXIS_TIME], INFINITY));
        held = steps.count ? MAX(held, steps.points[steps.count - 1].mean) : held;
    }
    return held;
}

static void open_account(Draft *draft, const CurveSummary *summary) {
    const Stretch *stretch = &draft->piece.stretch;
    Account *account = draft->account;
    *account = (Account){.curve = summary,
                         .stretch = *stretch,
                         .growth = {.trend = TREND_NONE},
                         .held_before = held_before(draft),
                         .trace = draft->policy->explain ? g_string_new(NULL) : NULL};
    account->large_gain = MAX(MAX(draft->piece.track.points[0].mean, LEAST_HELD_SHARE * account->held_before),
                              metric_least_large(summary->metric.role));
    Track judged = stretch->kind == STRETCH_START_UP ? draft->piece.track : growth_measure(draft);
    describe_stretch(draft, &judged);
    account->sketch =
        describe_sketch(draft->curve, &draft->piece.track, stretch->axis,
                        summary->rank < FULLY_DRAWN_RANKS || account_grows(account) ? SKETCH_POINTS : SPREAD_POINTS);
    lines_measure(draft);
    if (metric_resource(summary->metric) == RESOURCE_DESCRIPTORS)
        account->targets =
            g_intern_string(events_descriptor_target(draft->rank->events, fmax(stretch->from[AXIS_TIME], 0)));
}

static void add_curve(RankLedger *ledger, Draft blank, const char *source, const GArray *program_ends, GArray *drafts) {
    const Curve *curve = blank.curve;
    g_autoptr(GArray) pieces = stretches_cut(blank.rank, curve, program_ends);
    if (!pieces->len)
        return;
    CurveSummary *summary = &ledger->curves[ledger->curve_count++];
    *summary = (CurveSummary){
        .ledger = ledger,
        .rank = ledger->rank,
        .own_device = blank.rank->device,
        .source = source,
        .name = curve->name,
        .metric = curve->metric,
        .is_total = curve->is_total,
        .is_maximum = curve->is_maximum,
        .capacity_is_own = curve->capacity_is_own,
        .capacity = curve->capacity,
        .resolution = curve->resolution,
        .peak = curve->peak,
        .capacity_name = curve->capacity_name,
        .peak_phase = curve->peak_phase,
        .phases = g_memdup2(curve->phases, (size_t)curve->phase_count * sizeof(PhaseSummary)),
        .phase_count = curve->phase_count,
        .overview = describe_overview(curve, ledger->rank < FULLY_DRAWN_RANKS ? SKETCH_POINTS : SKETCH_POINTS / 4),
        .accounts = g_new(Account, pieces->len),
        .account_count = (int)pieces->len};
    /* The curve may lack a peak that a kill came right after. */
    const Peak *highest = peaks_highest(ledger->peaks, curve->name);
    if (highest && highest->bytes > summary->peak) {
        summary->peak = highest->bytes;
        summary->peak_phase = highest->phase;
    }
    for (guint i = 0; i < pieces->len; i++) {
        Draft draft = blank;
        draft.piece = g_array_index(pieces, Piece, i);
        draft.account = &summary->accounts[i];
        open_account(&draft, summary);
        g_array_append_val(drafts, draft);
    }
}

static void draft_clear(gpointer data) {
    Draft *draft = data;
    series_clear(&draft->series);
    g_clear_pointer(&draft->lines, g_array_unref);
}

RankLedger *ledger_make(const RankCurves *rank, const char *source, const Policy *policy) {
    const Curve *files = rank_curve_of(rank, ROLE_FILE);
    GArray *packages = packages_from_events(rank->events);
    RankLedger *ledger = g_new(RankLedger, 1);
    *ledger = (RankLedger){.rank = rank->rank,
                           .source = source,
                           .host = rank->host,
                           .is_log = rank->source != NULL,
                           .curves = g_new(CurveSummary, rank->curves->len + 1),
                           .peaks = peaks_make(rank, packages, policy),
                           .holders = g_ptr_array_ref(rank->holders),
                           .packages = packages,
                           .mapped_files = files ? files->most_own_gain : 0,
                           .death = rank->death};
    g_autoptr(GArray) program_ends = programs_find(rank), drafts = g_array_new(FALSE, FALSE, sizeof(Draft));
    g_array_set_clear_func(drafts, draft_clear);
    /* A logged maximum comes after the figure that it is the maximum of. */
    for (int place = 0; place < 2 * ROLE_COUNT; place++) {
        for (guint i = 0; i < rank->curves->len; i++) {
            const Curve *curve = rank->curves->pdata[i];
            if ((int)curve->metric.role == place / 2 && curve->is_maximum == place % 2 && !isnan(curve->peak))
                add_curve(ledger, (Draft){.rank = rank, .policy = policy, .curve = curve}, source, program_ends,
                          drafts);
        }
    }
    for (guint i = 0; i < drafts->len; i++)
        owners_find(&g_array_index(drafts, Draft, i), drafts);
    return ledger;
}

static void account_clear(Account *account) {
    for (const Owner *owner = account->owners; owner < account->owners + account->owner_count; owner++)
        for (int i = 0; i < owner->origin_count; i++)
            stack_unref(owner->origins[i].stack);
    for (int i = 0; i < account->line_count; i++)
        stack_unref(account->lines[i].stack);
    g_free(account->owners);
    g_free(account->lines);
    g_free(account->sketch.points);
    if (account->trace)
        g_string_free(account->trace, TRUE);
}

void ledger_free(RankLedger *ledger) {
    if (!ledger)
        return;
    for (CurveSummary *curve = ledger->curves; curve < ledger->curves + ledger->curve_count; curve++) {
        for (int i = 0; i < curve->account_count; i++)
            account_clear(&curve->accounts[i]);
        g_free(curve->accounts);
        g_free(curve->phases);
        g_free(curve->overview.points);
    }
    g_free(ledger->curves);
    g_array_unref(ledger->peaks);
    g_ptr_array_unref(ledger->holders);
    g_array_unref(ledger->packages);
    g_free(ledger);
}
