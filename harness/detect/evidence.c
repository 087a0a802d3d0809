/* Tries the rules on each window and view, and sums up what they say. */
#include "detect/evidence.h"

#include <math.h>

#include "detect/rules.h"

static const char *const VIEW_NAMES[VIEW_COUNT] = {"medians", "means", "peaks", "troughs"};

/* How one view of a window fared. Only the most telling is explained in full. */
typedef struct {
    double strength, rise; /* after the rules against growth, and before them */
    const char *outcome;
    size_t group;
    double from;
    View view;
    GString *trace;
} Trial;

static void trial_clear(Trial *trial) {
    if (trial->trace)
        g_string_free(g_steal_pointer(&trial->trace), TRUE);
}

/* Takes over `trial`. */
static void keep_more_telling(Trial *kept, Trial *trial) {
    if (!kept->outcome || trial->strength > kept->strength || (!kept->strength && trial->rise > kept->rise)) {
        trial_clear(kept);
        *kept = *trial;
    } else {
        trial_clear(trial);
    }
}

static Trial try_view(Window *window, View view, Evidence *evidence) {
    window->trace = window->noise->trace ? g_string_new(NULL) : NULL;
    Trial trial = {.outcome = "no rise", .group = 1, .from = window->from, .view = view, .trace = window->trace};
    trial.rise = rule_regular_rise(window, view, &trial.group);
    if (view == VIEW_MEDIAN)
        trial.rise = fmax(trial.rise, rule_uneven_rise(window));
    if (trial.rise < 1)
        return trial;
    Blocks coarse;
    blocks_coarsen(&window->blocks, trial.group, &coarse);
    double gain = blocks_gain(&coarse, view), stopped_at = NAN;
    if (rule_level_ceiling(window, gain)) {
        trial.outcome = "a rise under a level ceiling";
    } else if (rule_refill(window, view, gain)) {
        trial.outcome = "a rise that only refills";
    } else if (rule_stopped(window, view, gain, &stopped_at)) {
        trial.outcome = "a rise that has stopped";
        evidence->stopped_at = fmax(evidence->stopped_at, stopped_at);
    } else if (rule_level_end(window, view, gain / (coarse.x[coarse.count - 1] - coarse.x[0]))) {
        trial.outcome = "a rise with a level end";
    } else {
        trial.outcome = "growth";
        trial.strength = trial.rise;
    }
    return trial;
}

/* Returns the window's most telling trial, which has no outcome if the window holds too few readings. */
static Trial try_window(Window *window, double start, Evidence *evidence) {
    Trial trials[VIEW_COUNT], best = {0};
    window->from = series_at(window->series, start);
    window->fine.count = 0;
    series_blocks(window->series, window->from, BLOCKS, &window->blocks);
    if (window->blocks.count < MIN_BLOCKS)
        return best;
    bool any_grows = false;
    for (View view = 0; view < VIEW_COUNT; view++) {
        trials[view] = try_view(window, view, evidence);
        any_grows |= trials[view].strength > 0;
    }
    g_autoptr(GString) jumps_trace = window->trace = window->noise->trace ? g_string_new(NULL) : NULL;
    bool is_few_jumps = any_grows && !window->noise->is_sparse && rule_few_jumps(window);
    for (Trial *trial = trials; trial < trials + VIEW_COUNT; trial++) {
        if (trial->trace)
            g_string_append(trial->trace, jumps_trace->str);
        if (is_few_jumps && trial->strength) {
            trial->outcome = "a few jumps between flat levels";
            trial->strength = 0;
        }
        if (trial->strength) {
            if (trial->view == VIEW_PEAKS && !evidence->seen[VIEW_PEAKS])
                evidence->peaks_group = trial->group;
            evidence->seen[trial->view] = true;
            evidence->strength = MAX(evidence->strength, trial->strength);
            evidence->latest_from = window->from;
        }
        keep_more_telling(&best, trial);
    }
    TRACE(window->noise->trace, "window from %.5g: %s (strength %.2f)", window->from, best.outcome, best.rise);
    return best;
}

/* Growth that only the very last window shows is too young to call. */
static bool rule_young_rise(Window *window) {
    Evidence late = {.stopped_at = NAN};
    Trial trial = try_window(window, LATE_WINDOW_START, &late);
    trial_clear(&trial);
    bool holds = late.strength >= LATE_WINDOW_STRENGTH;
    TRACE(window->noise->trace, "young rise: %s; growth in the last %.0f%% has a strength of %.2f (needs %g)",
          yes_no(holds), 100 * (1 - LATE_WINDOW_START), late.strength, LATE_WINDOW_STRENGTH);
    return holds;
}

Evidence evidence_weigh(const Series *raw, const Series *smooth, const Noise *noise) {
    Evidence evidence = {.stairs_from = NAN, .stopped_at = NAN};
    /* A window's gain is drawn out to its edges, which adds less than half. */
    double range = MAX(series_range(raw), series_range(smooth));
    if (range <= noise->floor / 2) {
        TRACE(noise->trace, "rise: no; it stays within %s (needs over the floor of %s)", amount_text(noise, range).text,
              amount_text(noise, noise->floor).text);
        return evidence;
    }
    Blocks whole;
    series_blocks(smooth, -INFINITY, FINE_BLOCKS, &whole);
    Window window = {.series = smooth, .noise = noise, .whole = &whole};
    Trial best = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(WINDOW_STARTS); i++) {
        Trial trial = try_window(&window, MAX(WINDOW_STARTS[i], noise->warm_up), &evidence);
        keep_more_telling(&best, &trial);
    }
    if (best.outcome)
        TRACE(noise->trace,
              "A strength of 1 is a rise. The most telling window is from %.5g, seen by its %s:", best.from,
              VIEW_NAMES[best.view]);
    trace_nest(noise->trace, best.trace);
    trial_clear(&best);

    bool settled = false;
    if (evidence.strength >= 1 && rule_slowing(smooth, noise, &settled))
        evidence = (Evidence){.stairs_from = NAN, .stopped_at = NAN, .slowing = true, .undecided = !settled};
    if (evidence.strength < 1)
        rule_stairs(raw, noise, &evidence);
    if (evidence.strength < 1 && !evidence.slowing)
        evidence.undecided |= evidence.is_young = rule_young_rise(&window);
    evidence.undecided &= evidence.strength < 1;
    return evidence;
}
