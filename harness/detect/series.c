#include "detect/series.h"

#include <math.h>
#include <string.h>

#include "base/statistics.h"

Series series_from_track(const Track *track, Axis axis) {
    Series series = {g_new(Reading, track->count + 1), 0};
    double x = -INFINITY;
    for (const Point *point = track->points; point != track_end(track); point++) {
        x = fmax(x, point->at[axis]);
        if (isfinite(x))
            series.readings[series.count++] = (Reading){x, point->mean, point->low, point->high};
    }
    return series;
}

Series series_copy(const Series *series) {
    return (Series){g_memdup2(series->readings, series->count * sizeof(Reading)), series->count};
}

void series_clear(Series *series) {
    g_free(series->readings);
    *series = (Series){0};
}

size_t series_before(const Series *series, double x) {
    size_t low = 0, high = series->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (series->readings[middle].x < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double series_range(const Series *series) {
    double low = INFINITY, high = -INFINITY;
    for (const Reading *reading = series->readings; reading < series->readings + series->count; reading++) {
        low = MIN(low, reading->low);
        high = MAX(high, reading->high);
    }
    return series->count ? high - low : 0;
}

void series_drop_first(Series *series, size_t count) {
    series->count -= count;
    memmove(series->readings, series->readings + count, series->count * sizeof(Reading));
}

void series_drop_before(Series *series, double x) {
    series_drop_first(series, series_before(series, x));
}

static void summarise(const Reading *readings, size_t count, double *scratch, Blocks *blocks) {
    const Reading *highest = readings, *lowest = readings;
    double x = 0;
    for (const Reading *reading = readings; reading < readings + count; reading++) {
        x += reading->x - readings->x;
        scratch[reading - readings] = reading->mean;
        highest = reading->high > highest->high ? reading : highest;
        lowest = reading->low < lowest->low ? reading : lowest;
    }
    size_t block = blocks->count++;
    blocks->x[block] = readings->x + x / (double)count;
    blocks->y[VIEW_MEAN][block] = statistics_mean(scratch, count);
    blocks->y[VIEW_MEDIAN][block] = highest->high == lowest->low ? lowest->low : statistics_median(scratch, count);
    blocks->y[VIEW_PEAKS][block] = highest->high;
    blocks->y[VIEW_FLOOR][block] = lowest->low;
    blocks->found_at[VIEW_MEAN][block] = blocks->found_at[VIEW_MEDIAN][block] = blocks->x[block];
    blocks->found_at[VIEW_PEAKS][block] = highest->x;
    blocks->found_at[VIEW_FLOOR][block] = lowest->x;
}

void series_blocks(const Series *series, double from, size_t wanted, Blocks *blocks) {
    size_t first = series_before(series, from);
    blocks->count = 0;
    if (first == series->count)
        return;
    g_autofree double *scratch = g_new(double, series->count - first);
    double start = series->readings[first].x, width = (series_end(series) - start) / (double)wanted;
    for (size_t block = 1, end = first; block <= wanted; block++) {
        while (end < series->count && (block == wanted || series->readings[end].x < start + width * (double)block))
            end++;
        if (end <= first)
            continue;
        summarise(series->readings + first, end - first, scratch, blocks);
        first = end;
    }
}

void blocks_coarsen(const Blocks *blocks, size_t group, Blocks *coarse) {
    coarse->count = blocks->count / group;
    for (size_t i = 0, first = blocks->count % group; i < coarse->count; i++, first += group) {
        coarse->x[i] = statistics_mean(blocks->x + first, group);
        for (View view = 0; view < VIEW_COUNT; view++) {
            const double *y = blocks->y[view] + first;
            size_t extreme = 0;
            for (size_t j = 1; j < group; j++)
                extreme = (view == VIEW_PEAKS ? y[j] > y[extreme] : y[j] < y[extreme]) ? j : extreme;
            bool is_extreme = view == VIEW_PEAKS || view == VIEW_FLOOR;
            coarse->y[view][i] = is_extreme ? y[extreme] : statistics_mean(y, group);
            coarse->found_at[view][i] = is_extreme ? blocks->found_at[view][first + extreme] : coarse->x[i];
        }
    }
}
