/* The difference of two figures, by owner. */
#ifndef MEMCURVE_CHANGES_H
#define MEMCURVE_CHANGES_H

#include "model/baseline.h"

typedef struct {
    Portion owner; /* as the new run has it, or else the baseline; its role is the one that changed most */
    double base, value;
} Change;

/* An array of Change: the holders and then the lines, each by how much they gained. The amounts of `new` are multiplied
 * by `scale`. */
GArray *changes_between(const Figure *base, const Figure *new, double scale);

static inline double change_gain(const Change *change) {
    return change->value - change->base;
}

#endif
