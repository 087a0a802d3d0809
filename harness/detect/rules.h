/* The rules that weigh a window. Each adds a line with its figures and thresholds to the window's trace. */
#ifndef MEMCURVE_RULES_H
#define MEMCURVE_RULES_H

#include "detect/evidence.h"

/* The end of a series, from `from` on. */
typedef struct {
    const Series *series;
    const Noise *noise;
    const Blocks *whole; /* fine blocks of all the series */
    double from;
    Blocks blocks;
    Blocks fine; /* made when first needed */
    GString *trace;
} Window;

static inline double blocks_gain(const Blocks *blocks, View view) {
    return blocks->y[view][blocks->count - 1] - blocks->y[view][0];
}

/* rises.c: rules for growth. Each gives a strength, of which 1 is enough. `group` becomes the number of blocks that are
 * best taken together. */
double rule_regular_rise(const Window *window, View view, size_t *group);
double rule_uneven_rise(const Window *window);
/* stairs.c. This one looks at all of a series that still has its jumps, and adds to the evidence itself. */
void rule_stairs(const Series *raw, const Noise *noise, Evidence *evidence);

/* rivals.c: bounded explanations of a rise of `gain`. Each says whether it holds. */
bool rule_level_ceiling(const Window *window, double gain);
bool rule_refill(const Window *window, View view, double gain);
bool rule_stopped(Window *window, View view, double gain, double *stopped_at);
bool rule_level_end(const Window *window, View view, double slope);
/* This one looks at all of the series. `settled` says whether the warm-up is all but over. */
bool rule_slowing(const Series *series, const Noise *noise, bool *settled);
/* levels.c */
bool rule_few_jumps(const Window *window);

#endif
