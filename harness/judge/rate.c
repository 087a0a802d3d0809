/* Rates and their intervals. Blocks take out the short-range autocorrelation, and the interval allows for the rest. */
#include <math.h>

#include "judge/statistics.h"
#include "judge/trend.h"

enum { STARTS = 14 };

Rate rate_fit(const Series *series, double from, View view, size_t group, double quantum) {
    Blocks fine, blocks;
    series_blocks(series, from, BLOCKS, &fine);
    blocks_coarsen(&fine, CLAMP(group, 1, MAX(fine.count / 3, 1)), &blocks);
    if (blocks.count < 3)
        return (Rate){.margin = INFINITY, .from = from};
    Line line = statistics_fit_line(blocks.x, blocks.y[view], blocks.count);
    double count = (double)blocks.count;
    /* Residuals from a fitted line understate their own autocorrelation, by about this much. */
    double carried = CLAMP(line.autocorrelation + (2 + 4 * line.autocorrelation) / count, 0, 0.9);
    double independent = (1 - carried) / (1 + carried);
    double freedom = CLAMP(count * independent - 2, MIN(3, count - 2), count - 2);
    double margin = statistics_t_quantile(0.025, freedom) * line.slope_error / sqrt(independent);
    /* A curve that moves a page at a time can hide a page of growth. */
    return (Rate){line.slope, margin + quantum / (series_end(series) - from), from, line.intercept};
}

Rate rate_current(const Series *series, double earliest_from, double latest_from, View view, size_t group,
                  double quantum) {
    double end = series_end(series);
    Rate rates[STARTS];
    for (int i = 0; i < STARTS; i++) {
        double from = earliest_from + MAX(latest_from - earliest_from, 0) * i / (STARTS - 1);
        /* A shorter window has narrower blocks, and needs more of them to hold a tooth. */
        size_t needed = group == 1 ? 1 : (size_t)ceil((double)group * (end - earliest_from) / (end - from));
        rates[i] = rate_fit(series, from, view, needed, quantum);
    }
    for (int i = 0; i < STARTS - 1; i++) {
        bool agrees = true;
        for (int later = i + 1; later < STARTS; later++)
            agrees &= fabs(rates[i].value - rates[later].value) <= 1.5 * rates[later].margin;
        /* The first window that agrees may still hold a little of what came before, hidden in the noise. */
        if (agrees)
            return rates[i == 0 ? 0 : MIN(i + 2, STARTS - 1)];
    }
    return rates[STARTS - 1];
}
