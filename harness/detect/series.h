/* The stretch of a curve that is judged, on one axis, and its summary in blocks of equal width. */
#ifndef MEMCURVE_SERIES_H
#define MEMCURVE_SERIES_H

#include "detect/trace.h"
#include "detect/tuning.h"
#include "model/stretch.h"

typedef struct {
    double x, mean, low, high;
} Reading;

typedef struct {
    Reading *readings; /* owned; x never falls */
    size_t count;
} Series;

/* What is known of a metric's noise, and where the rules that go by it explain themselves. */
typedef struct {
    bool is_exact, is_bytes;
    bool is_sparse;                /* estimated from a few samples, so that it moves in jumps whatever the truth is */
    double floor, wander, quantum; /* as in RoleTraits */
    double warm_up;                /* the share of the series that is never judged */
    GString *trace;
} Noise;

static inline ShortText amount_text(const Noise *noise, double amount) {
    return noise->is_bytes ? quantity_bytes(amount) : quantity_count(amount);
}

/* How a block is summed up. */
typedef enum { VIEW_MEDIAN, VIEW_MEAN, VIEW_PEAKS, VIEW_FLOOR, VIEW_COUNT } View;

/* Blocks without a reading are left out. */
typedef struct {
    size_t count;
    double x[FINE_BLOCKS], y[VIEW_COUNT][FINE_BLOCKS];
    double found_at[VIEW_COUNT][FINE_BLOCKS]; /* where each y belongs: the middle, or the very peak or trough */
} Blocks;

Series series_from_track(const Track *track, Axis axis);
Series series_copy(const Series *series);
void series_clear(Series *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Series, series_clear)

static inline double series_end(const Series *series) {
    return series->readings[series->count - 1].x;
}

/* The position at this fraction of the way through. */
static inline double series_at(const Series *series, double fraction) {
    return series->readings[0].x + fraction * (series_end(series) - series->readings[0].x);
}

/* How many readings lie before `x`. */
size_t series_before(const Series *series, double x);
/* From its lowest reading to its highest. */
double series_range(const Series *series);
void series_drop_first(Series *series, size_t count);
void series_drop_before(Series *series, double x);
/* From `from` to the end, in at most `wanted` blocks. */
void series_blocks(const Series *series, double from, size_t wanted, Blocks *blocks);
/* Joins every `group` neighbours. */
void blocks_coarsen(const Blocks *blocks, size_t group, Blocks *coarse);

/* jumps.c. A single move of a curve, which lies between two positions. */
typedef struct {
    double from, to, size;
} Jump;

typedef struct {
    Jump items[MAX_ONE_OFF_JUMPS];
    int count;
} Jumps;

/* Takes out up to three jumps that dwarf all others, so that they neither pass for growth nor hide it. */
Jumps series_remove_jumps(Series *series, const Noise *noise);
/* Drops the readings within the jump, and lowers those after it by its size. */
void series_remove_jump(Series *series, Jump jump);

#endif
