/* Rates and their intervals. Blocks take out the short-range autocorrelation, and the interval allows for the rest. */
#include <math.h>

#include "base/statistics.h"
#include "detect/trend.h"

Rate rate_fit(const Series *series, double from, View view, size_t group, double quantum) {
    Blocks fine, blocks;
    series_blocks(series, from, BLOCKS, &fine);
    blocks_coarsen(&fine, CLAMP(group, 1, MAX(fine.count / 3, 1)), &blocks);
    if (blocks.count < 3)
        return (Rate){.margin = INFINITY, .from = from};
    Line line = statistics_fit_line(blocks.found_at[view], blocks.y[view], blocks.count);
    double count = (double)blocks.count;
    /* Residuals from a fitted line understate their own autocorrelation, by about this much. */
    double carried = CLAMP(line.autocorrelation + (2 + 4 * line.autocorrelation) / count, 0, RATE_MOST_CARRIED);
    double independent = (1 - carried) / (1 + carried);
    double freedom = CLAMP(count * independent - 2, MIN(3, count - 2), count - 2);
    double margin = statistics_t_quantile(RATE_TAIL, freedom) * line.slope_error / sqrt(independent);
    /* A curve that moves a page at a time can hide a page of growth. */
    return (Rate){line.slope, margin + RATE_LEAST_MARGIN * fabs(line.slope) + quantum / (series_end(series) - from),
                  from, line.intercept};
}

static double misfit(const double *x, const double *y, size_t count, double *slope) {
    Line line = statistics_fit_line(x, y, count);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(y[i] - line.intercept - line.slope * x[i], 2);
    *slope = line.slope;
    return squares;
}

/* Where two lines fit far better than one and differ in slope, a little after their bend; or else `from`. */
static double after_bend(const Series *series, double from, double latest_from) {
    Blocks blocks;
    series_blocks(series, from, 2 * (size_t)BLOCKS, &blocks);
    const double *x = blocks.x, *y = blocks.y[VIEW_MEAN];
    double before = 0, after = 0, best = BEND_MISFIT * misfit(x, y, blocks.count, &before), bend = from;
    for (size_t split = 3; split + 3 <= blocks.count; split++) {
        double squares = misfit(x, y, split, &before) + misfit(x + split, y + split, blocks.count - split, &after);
        if (squares >= best)
            continue;
        best = squares;
        bool differ = fabs(after - before) > BEND_SLOPES_DIFFER * MAX(fabs(before), fabs(after));
        bend = differ ? x[split] + BEND_CLEARANCE * (series_end(series) - x[split]) : from;
    }
    return MAX(MIN(bend, latest_from), from);
}

double rate_window(const Series *series, double earliest_from, double latest_from) {
    double from = after_bend(series, earliest_from, latest_from);
    return from > earliest_from ? after_bend(series, from, latest_from) : from;
}
