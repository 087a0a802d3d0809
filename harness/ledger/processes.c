/* Which of a rank's processes has an account's growth. A small one that leaks can drown among large ones in the total.
 */
#include "ledger/draft.h"

enum { SAMPLES = 96 };
/* A process is judged by itself if it works for this share of the stretch. A worker that lasts one epoch does not. */
static const double LEAST_LIFE = 0.6;
/* Many processes are tried, so each needs stronger evidence than a total does. */
static const double LONE_STRENGTH = 1.5;
/* Processes have an owner's growth if their own rate is at least this share of it. Others are told apart from them
 * from the second share on. */
static const double LEAST_OF_OWNER = 0.4, LEAST_APART = 0.08;

/* The readings of a process in which it is at work, from the end of its start-up to its last, within two positions. */
typedef struct {
    const ProcessReading *first, *end;
    double from, to;
} Life;

static Life life_of(const Draft *draft, const ProcessCurve *process, double from, double to) {
    const Stretch *stretch = &draft->piece.stretch;
    const ProcessReading *first = (const ProcessReading *)process->readings->data, *last = first;
    const ProcessReading *end = first + process->readings->len;
    while (last + 1 < end && !moment_is_after(last[1].at, stretch, to))
        last++;
    bool has_ended = !process->is_group && isnan(last->values[process_metric(ROLE_RESIDENT)]) && last > first;
    const double *ended_at = last->at; /* a row is written only for news, so the one before may be far earlier */
    last -= has_ended;
    while (first < last &&
           (!moment_is_after(first[1].at, stretch, from) || (first->own_step == 0 && last->own_step > 0)))
        first++;
    if (moment_is_after(first->at, stretch, to) || (has_ended && !moment_is_after(ended_at, stretch, from)))
        return (Life){first, first, from, from};
    return (Life){first, last + 1, moment_is_after(first->at, stretch, from) ? first->at[stretch->axis] : from,
                  has_ended ? ended_at[stretch->axis] : to};
}

/* The place of the draft's metric among a reading's values, or -1. */
static int place_of(const Draft *draft) {
    Role role = draft->curve->metric.role;
    return process_metric(role == ROLE_WORKERS            ? ROLE_RESIDENT
                          : role == ROLE_MOST_DESCRIPTORS ? ROLE_DESCRIPTORS
                                                          : role);
}

/* Empty if the process does not have the draft's metric. */
static Series series_of(const Draft *draft, const Life *life) {
    int place = place_of(draft);
    Series series = {g_new(Reading, SAMPLES), 0};
    const ProcessReading *reading = life->first;
    for (int i = 0; i < SAMPLES && place >= 0 && life->to > life->from; i++) {
        double x = life->from + (life->to - life->from) * i / SAMPLES;
        while (reading + 1 < life->end && !moment_is_after(reading[1].at, &draft->piece.stretch, x))
            reading++;
        double value = fmax(reading->values[place], 0);
        series.readings[series.count++] = (Reading){x, value, value, value};
    }
    return series;
}

static bool lasts(const ProcessCurve *process, const Life *life, double length) {
    return !process->is_group && life->to - life->from >= LEAST_LIFE * length;
}

double processes_leaving(const Draft *draft, double from_s) {
    int place = place_of(draft);
    double held = place < 0 || !draft->rank->processes->len ? INFINITY : 0;
    for (guint i = 0; i < draft->rank->processes->len && place >= 0; i++) {
        const ProcessCurve *process = draft->rank->processes->pdata[i];
        const ProcessReading *reading = (const ProcessReading *)process->readings->data;
        double most = 0;
        bool ends = process->is_group; /* of which it is not known who left */
        for (const ProcessReading *end = reading + process->readings->len; reading != end; reading++) {
            /* The next reading may be a hundredth of the run away. */
            if (reading->at[AXIS_TIME] > (from_s + EXIT_PAUSE_S + TEAR_DOWN_S) * (1 + 1.0 / SAMPLES))
                break;
            most = fmax(reading->at[AXIS_TIME] < from_s ? 0 : most, reading->values[place]);
            ends |= reading->at[AXIS_TIME] >= from_s && isnan(reading->values[process_metric(ROLE_RESIDENT)]);
        }
        held += ends ? most : 0;
    }
    return held;
}

int processes_floors(const Draft *draft, double from, double to) {
    Role role = draft->curve->metric.role;
    int count = 0;
    for (guint i = 0; i < draft->rank->processes->len; i++) {
        Life life = life_of(draft, draft->rank->processes->pdata[i], from, to);
        count += lasts(draft->rank->processes->pdata[i], &life, to - from);
    }
    return role == ROLE_MAPPED || role == ROLE_DESCRIPTORS || role == ROLE_THREADS ? MAX(count, 1) : 1;
}

static Trend trend_of(const Draft *draft, const ProcessCurve *process, double from, double to) {
    Role role = draft->curve->metric.role;
    Life life = life_of(draft, process, from, to);
    /* The main process's heap is a metric already. */
    if (!lasts(process, &life, to - from) || (role == ROLE_HEAP && !process->name))
        return TREND_NONE;
    Noise noise = growth_noise(draft, NULL);
    /* Where the heap is counted, a process's resident memory says nothing new until it has passed all wander. */
    if (role == ROLE_RESIDENT && !isnan(life.first->values[process_metric(ROLE_HEAP)]))
        noise.floor = noise.wander;
    g_auto(Series) own = series_of(draft, &life);
    Trend trend = trend_find(&own, &noise, false);
    trend.end = life.to;
    return trend.strength >= LONE_STRENGTH ? trend : TREND_NONE;
}

/* The other metrics are sums of pages that processes share, or are not kept for each. */
static bool is_sum_of_processes(Role role) {
    return process_metric(role) >= 0 && role != ROLE_SHARED && role != ROLE_FILE;
}

Trend processes_detect(const Draft *draft, const Trend *total, GString *trace) {
    const GPtrArray *processes = draft->rank->processes;
    Trend fastest = TREND_NONE;
    double rate = 0, margin = 0;
    int others = -1;
    for (guint i = 0; i < processes->len && is_sum_of_processes(draft->curve->metric.role); i++) {
        const ProcessCurve *process = processes->pdata[i];
        Trend trend = trend_of(draft, process, total->start, total->end);
        others += !process->is_group;
        if (!trend_grows(&trend))
            continue;
        rate += trend.rate.value;
        margin += trend.rate.margin;
        fastest = trend_grows(&fastest) && fastest.rate.value > trend.rate.value ? fastest : trend;
    }
    if (!trend_grows(&fastest) || others < 1)
        return TREND_NONE;
    /* Where the total is sharp enough to rule that growth out, the memory has only moved from another process. */
    bool has_room = 2 * (total->rate.value + total->rate.margin) >= rate || total->rate.margin >= rate / 2;
    TRACE(trace, "growth in a process: %s; processes grow by themselves at %s, and the total at %s, give or take %s",
          yes_no(has_room), account_amount(draft->account, rate).text,
          account_amount(draft->account, total->rate.value).text,
          account_amount(draft->account, total->rate.margin).text);
    fastest.rate.value = rate;
    fastest.rate.margin = margin;
    return has_room ? fastest : TREND_NONE;
}

/* The processes of one name. */
typedef struct {
    const char *name;
    double rate;
    int growing;  /* those that do so by themselves */
    Life fastest; /* its life within the account's growth */
    double fastest_rate;
} Kin;

static Kin *kin_named(const GArray *all, const char *name) {
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, Kin, i).name == name)
            return &g_array_index(all, Kin, i);
    return NULL;
}

/* Noise has a slope too, so a process that does not grow by itself counts only for what its slope is sure of. */
GArray *processes_gather(const Draft *draft) {
    const Account *account = draft->account;
    const Trend *total = &account->growth.trend;
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Kin));
    bool rises = account_grows(account) || total->undecided || account->growth.is_brief;
    for (guint i = 0; rises && i < draft->rank->processes->len; i++) {
        const ProcessCurve *process = draft->rank->processes->pdata[i];
        Life life = life_of(draft, process, growth_from(account), growth_to(account));
        g_auto(Series) own = series_of(draft, &life);
        if (!own.count || series_range(&own) == 0 || (draft->curve->metric.role == ROLE_WORKERS && !process->name))
            continue;
        Trend trend = account_grows(account) ? trend_of(draft, process, total->onset, total->end) : TREND_NONE;
        Line fit = growth_of_part(account, &own);
        double rate = trend_grows(&trend) ? trend.rate.value
                                          : fmax(fit.slope - 3 * fit.slope_error, 0) * (life.to - life.from) /
                                                (growth_to(account) - growth_from(account));
        if (!kin_named(all, process->name))
            g_array_append_vals(all, &(Kin){.name = process->name, .fastest = life}, 1);
        Kin *kin = kin_named(all, process->name);
        if (trend_grows(&trend) && !kin->growing++)
            kin->rate = kin->fastest_rate = 0;
        if (kin->growing && !trend_grows(&trend))
            continue;
        kin->rate += rate;
        kin->fastest = rate > kin->fastest_rate ? life : kin->fastest;
        kin->fastest_rate = MAX(kin->fastest_rate, rate);
    }
    return all;
}

/* Those that grow by themselves come before those that may be noise, and then the rate that fits best. */
static const Kin *kin_at_rate(const GArray *all, double rate) {
    const Kin *best = NULL;
    for (const Kin *kin = (const Kin *)all->data, *end = kin + all->len; kin != end; kin++) {
        if (!(kin->rate > LEAST_OF_OWNER * rate) || (best && best->growing && !kin->growing))
            continue;
        if (!best || (kin->growing && !best->growing) || fabs(log(kin->rate / rate)) < fabs(log(best->rate / rate)))
            best = kin;
    }
    return best;
}

double processes_split(Division *division, const CodeLine *first, double rate) {
    const GArray *all = division->processes;
    const Kin *main = first ? kin_named(all, first->origin.process) : NULL;
    for (const Kin *kin = (const Kin *)all->data, *end = kin + all->len; kin != end && !first; kin++)
        main = kin->growing && (!main || kin->rate > main->rate) ? kin : main;
    double whole = rate;
    for (const Kin *kin = (const Kin *)all->data, *end = kin + all->len; kin != end && main && main->growing; kin++) {
        double own = kin->rate;
        for (guint i = 0; i < division->shares->len; i++) {
            const Owner *owner = &((const Share *)division->shares->pdata[i])->owner;
            own -= owner->inner || !owner->holder || owner->holder->process == kin->name ? owner->rate : 0;
        }
        if (kin == main || !kin->growing || own < MAX(LEAST_APART * whole, LEAST_OF_OWNER * kin->rate) ||
            rate - own < LEAST_OF_OWNER * main->rate || !division_matters(division, own))
            continue;
        Share *share = division_add(division, layers_rest(division->draft->account));
        share->owner.process.name = kin->name;
        CodeLine *line = NULL;
        for (guint i = 0; (line = line_at(division->draft->lines, i)); i++)
            if (line->origin.process == kin->name)
                division_take(division, share, line, MIN(line->left, own - share->owner.rate));
        division_take(division, share, NULL, own - share->owner.rate);
        rate -= own;
    }
    return whole - rate;
}

/* The kind that most of the listings have seen to gain, if there is one. */
static const char *usual_mapping(const Life *life, Role role) {
    const char *usual = NULL;
    int lead = 0, count = 0, all = 0;
    for (const ProcessReading *reading = life->first; reading != life->end; reading++) {
        if (!reading->mapping || reading->mapping_role != role)
            continue;
        usual = lead ? usual : reading->mapping;
        lead += reading->mapping == usual ? 1 : -1;
        all++;
    }
    for (const ProcessReading *reading = life->first; reading != life->end; reading++)
        count += reading->mapping == usual && reading->mapping_role == role;
    return 2 * count > all ? usual : NULL;
}

/* A holder knows its process. A line has the name that its process had when the line was first seen. */
void processes_describe(const Division *division, Owner *owner) {
    const GArray *all = division->processes;
    const char *name = owner->holder ? owner->holder->process : owner->process.name;
    const Kin *kin = kin_named(all, name);
    if (!owner->holder && !name) {
        name = owner->origin_count ? owner->origins[0].process : NULL;
        kin = owner->origin_count ? kin_named(all, name) : NULL;
        bool is_mains = owner->origin_count && !name;
        kin = kin || is_mains ? kin : kin_at_rate(all, owner->rate);
    }
    owner->process = (OwnerProcess){.name = kin ? kin->name : name};
    if (!kin)
        return;
    const ProcessReading *first = kin->fastest.first, *last = kin->fastest.end - 1;
    Axis axis = division->draft->piece.stretch.axis;
    Role role = division->draft->curve->metric.role;
    /* A copy takes the place of a page that was shared, and so adds nothing to a process's own figure. */
    if (owner->kind == KIND_COPY_ON_WRITE && kin->rate >= LEAST_OF_OWNER * owner->rate)
        owner->kind = isnan(last->values[process_metric(ROLE_HEAP)]) ? KIND_RESIDENT : KIND_OUTSIDE_MALLOC;
    owner->process.count = kin->growing;
    owner->process.has_own_marks = !isnan(last->own_step);
    owner->process.phase = last->phase;
    owner->process.steps = last->at[axis] > first->at[axis]
                               ? fmax(last->own_step - first->own_step, 0) / (last->at[axis] - first->at[axis])
                               : 0;
    owner->process.mapping = usual_mapping(&kin->fastest, role == ROLE_WORKERS ? ROLE_RESIDENT : role);
}
