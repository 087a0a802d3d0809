/* One-off jumps, such as the first validation. */
#include <math.h>

#include "base/statistics.h"
#include "detect/series.h"

typedef struct {
    size_t before, after; /* blocks */
    double size;
} BlockJump;

/* The largest change between neighbours not yet taken, with the blocks on either side that share in it. */
static BlockJump take_largest_jump(const Blocks *blocks, double *changes) {
    size_t largest = 0;
    for (size_t i = 1; i + 1 < blocks->count; i++)
        if (fabs(changes[i]) > fabs(changes[largest]))
            largest = i;
    double size = changes[largest];
    BlockJump jump = {largest, largest + 1, size};
    if (largest > 0 && changes[largest - 1] / size > JUMP_SPILL)
        jump.size += changes[--jump.before];
    if (largest + 2 < blocks->count && changes[largest + 1] / size > JUMP_SPILL)
        jump.size += changes[jump.after++];
    for (size_t i = jump.before; i < jump.after; i++)
        changes[i] = 0;
    return jump;
}

/* From the blocks on either side, up to the next jump: an error in a jump's size stays behind as a small jump, and
 * three of those can line up. Each side has its own line, so that what rises or bends there does not count. */
static double measure_jump(const Blocks *blocks, const BlockJump *jump, const BlockJump *jumps, int count,
                           double jitter) {
    size_t first = jump->before - MIN(jump->before, JUMP_LEVEL_BLOCKS - 1),
           end = MIN(jump->after + JUMP_LEVEL_BLOCKS, blocks->count);
    for (const BlockJump *other = jumps; other < jumps + count; other++) {
        first = other->before < jump->before ? MAX(first, MIN(other->after, jump->before)) : first;
        end = other->before > jump->before ? MIN(end, MAX(other->before, jump->after) + 1) : end;
    }
    double middle = (blocks->x[jump->before] + blocks->x[jump->after]) / 2, levels[2];
    for (int side = 0; side < 2; side++) {
        size_t from = side ? jump->after : first, length = side ? end - from : jump->before + 1 - from;
        const double *x = blocks->x + from, *y = blocks->y[VIEW_MEDIAN] + from;
        Line line = statistics_fit_line(x, y, length);
        levels[side] = fabs(line.slope) > JUMP_SLOPE_ERRORS * line.slope_error ? line.intercept + line.slope * middle
                                                                               : statistics_mean(y, length);
    }
    /* The nearest blocks decide where the wider view disagrees by more than noise, as it does across teeth. */
    return CLAMP(levels[1] - levels[0], jump->size - jitter, jump->size + jitter);
}

void series_remove_jump(Series *series, Jump jump) {
    size_t kept = series_before(series, jump.from);
    for (size_t i = kept; i < series->count; i++) {
        Reading reading = series->readings[i];
        if (reading.x >= jump.to)
            series->readings[kept++] =
                (Reading){reading.x, reading.mean - jump.size, reading.low - jump.size, reading.high - jump.size};
        else if (reading.x == jump.from)
            series->readings[kept++] = reading;
    }
    series->count = kept;
}

/* What the curve gained bit by bit before a fall, since the start or the fall before it. */
static double tooth_before(const Blocks *blocks, const double *changes, const BlockJump *fall, const BlockJump *jumps,
                           int count) {
    size_t first = 0;
    for (const BlockJump *other = jumps; other < jumps + count; other++)
        first = other->size < 0 && other->before < fall->before ? MAX(first, other->before) : first;
    double gain = 0, steps = 0;
    for (size_t i = first; i < fall->before; i++) {
        gain += changes[i];
        steps += changes[i] != 0 || blocks->y[VIEW_MEDIAN][i + 1] == blocks->y[VIEW_MEDIAN][i];
    }
    return steps ? gain / steps * (double)(fall->after - first) : 0;
}

Jumps series_remove_jumps(Series *series, const Noise *noise) {
    Jumps removed = {0};
    Blocks blocks;
    series_blocks(series, -INFINITY, FINE_BLOCKS, &blocks);
    if (blocks.count < BLOCKS / 2 || noise->is_sparse)
        return removed;
    const double *y = blocks.y[VIEW_MEDIAN];
    double changes[FINE_BLOCKS] = {0};
    for (size_t i = 0; i + 1 < blocks.count; i++)
        changes[i] = y[i + 1] - y[i];
    BlockJump jumps[MAX_ONE_OFF_JUMPS + 1];
    double rest[MAX_ONE_OFF_JUMPS + 1];
    for (int i = 0; i <= MAX_ONE_OFF_JUMPS; i++) {
        jumps[i] = take_largest_jump(&blocks, changes);
        rest[i] = fabs(jumps[i].size) / (double)(jumps[i].after - jumps[i].before);
    }
    int count = 0;
    while (count < MAX_ONE_OFF_JUMPS && fabs(jumps[count].size) > JUMP_DWARFS * rest[MAX_ONE_OFF_JUMPS] &&
           rest[count] > JUMP_DWARFS_PER_BLOCK * rest[MAX_ONE_OFF_JUMPS])
        count++;
    double sizes[FINE_BLOCKS];
    for (size_t i = 0; i + 1 < blocks.count; i++)
        sizes[i] = fabs(changes[i]);
    double jitter = JITTER_REACH * statistics_median(sizes, blocks.count - 1);
    for (int i = 0; i < count; i++) {
        if (jumps[i].size <= 0 &&
            -jumps[i].size <= JUMP_EXCEEDS_TOOTH * tooth_before(&blocks, changes, &jumps[i], jumps, count))
            continue;
        double size = measure_jump(&blocks, &jumps[i], jumps, count, jitter);
        removed.items[removed.count] = (Jump){blocks.x[jumps[i].before], blocks.x[jumps[i].after], size};
        series_remove_jump(series, removed.items[removed.count++]);
        TRACE(noise->trace,
              "one-off jump: %s near %.5g is taken out, being over %g times the usual largest change of %s",
              amount_text(noise, size).text, blocks.x[jumps[i].after], JUMP_DWARFS,
              amount_text(noise, rest[MAX_ONE_OFF_JUMPS]).text);
    }
    return removed;
}
