/* Growth that comes in a few distinct stairs: once per epoch, or each time a container doubles. */
#include <math.h>

#include "base/statistics.h"
#include "detect/rules.h"

typedef struct {
    double from, x, size; /* its first and its last new high */
} Stair;

typedef struct {
    int regular; /* how many of the last stairs keep one pace; 0 if the next one is overdue */
    double from, gain;
} Stairs;

static bool are_alike(double a, double b, double tolerance) {
    return fabs(a - b) <= tolerance * MAX(a, b);
}

/* A stair is a run of blocks that each set a new high, by more than the noise. */
static size_t list_stairs(const Blocks *fine, View view, double least, Stair *stairs) {
    const double *y = fine->y[view];
    double high = y[0];
    size_t count = 0;
    bool climbing = false;
    for (size_t i = 1; i < fine->count; i++) {
        bool rose = y[i] - high > least;
        if (rose && !climbing)
            stairs[count++] = (Stair){.from = fine->x[i]};
        if (rose) {
            stairs[count - 1].x = fine->x[i];
            stairs[count - 1].size += y[i] - high;
        }
        climbing = rose;
        high = MAX(high, y[i]);
    }
    return count;
}

static Stairs find_stairs(const Blocks *fine, View view, double warm_up_end) {
    const double *y = fine->y[view];
    double settled = -INFINITY, top = -INFINITY, changes[FINE_BLOCKS];
    for (size_t i = 0; i < fine->count; i++) {
        top = MAX(top, y[i]);
        settled = i == 0 || fine->x[i] <= warm_up_end ? top : settled;
        changes[i] = i ? fabs(y[i] - y[i - 1]) : 0;
    }
    Stair stairs[FINE_BLOCKS];
    double least =
        MAX(STAIR_LEAST_SHARE * (top - settled), STAIR_OVER_JITTER * statistics_median(changes, fine->count));
    size_t count = list_stairs(fine, view, least, stairs);
    if (count < 2)
        return (Stairs){0};

    /* Equal stairs and doubling ones alike keep the ratio of their size to the wait before them. */
    size_t last = count - 1, first = last - 1;
    double wait = stairs[last].x - stairs[first].x, pace = stairs[last].size / wait;
    double stretch = stairs[last].size / stairs[first].size, gain = stairs[last].size;
    for (; first > 0; first--) {
        double size = stairs[first].size;
        if (!are_alike(size / (stairs[first].x - stairs[first - 1].x), pace, STAIR_TOLERANCE) ||
            !are_alike(stairs[first + 1].size / size, stretch, STAIR_TOLERANCE))
            break;
        gain += size;
    }
    /* The earliest stair only sets the clock for the next, unless its size fits too. */
    bool first_fits = first == last - 1
                          ? are_alike(stretch, 1, STAIR_PAIR_TOLERANCE)
                          : are_alike(stairs[first + 1].size / stairs[first].size, stretch, STAIR_TOLERANCE);
    int regular = (int)(last - first) + first_fits;
    /* A few long stairs may be one climb that the job broke off for a moment, and then only that moment is a wait. */
    double next_in = regular < STAIRS_FOR_GROWTH ? stairs[last].from - stairs[last - 1].x : wait;
    bool overdue = fine->x[fine->count - 1] - stairs[last].x > STAIR_OVERDUE * next_in * MAX(stretch, 1);
    if (overdue || stretch < STAIR_LEAST_RATIO || stretch > STAIR_MOST_RATIO)
        return (Stairs){0};
    return (Stairs){regular, stairs[first].x - (stairs[first + 1].x - stairs[first].x) / stretch, gain};
}

void rule_stairs(const Series *raw, const Noise *noise, Evidence *evidence) {
    Blocks fine;
    series_blocks(raw, -INFINITY, FINE_BLOCKS, &fine);
    for (View view = VIEW_MEDIAN; view <= VIEW_PEAKS && evidence->strength < 1; view += VIEW_PEAKS) {
        Stairs stairs = find_stairs(&fine, view, series_at(raw, noise->warm_up));
        int for_doubt = view == VIEW_PEAKS ? PEAK_STAIRS_FOR_DOUBT : STAIRS_FOR_DOUBT;
        bool grows = stairs.regular >= STAIRS_FOR_GROWTH && stairs.gain > noise->floor;
        bool may_grow = stairs.regular >= for_doubt && stairs.gain > noise->wander;
        TRACE(noise->trace,
              "stairs in the %s: %s; %d keep one pace and gain %s (needs %d over %s; %d over %s raise a doubt)",
              view == VIEW_PEAKS ? "peaks" : "medians",
              grows      ? "yes"
              : may_grow ? "perhaps"
                         : "no",
              stairs.regular, amount_text(noise, stairs.gain).text, STAIRS_FOR_GROWTH,
              amount_text(noise, noise->floor).text, for_doubt, amount_text(noise, noise->wander).text);
        evidence->undecided |= may_grow;
        if (!grows)
            continue;
        evidence->strength = (double)(stairs.regular - STAIRS_FOR_DOUBT) / (STAIRS_FOR_GROWTH - STAIRS_FOR_DOUBT);
        evidence->seen[view] = true;
        evidence->stairs_from = evidence->latest_from = MAX(stairs.from, raw->readings[0].x);
        evidence->peaks_group = (size_t)CLAMP(ceil((double)BLOCKS / stairs.regular), 1, BLOCKS / 3.0);
    }
}
