/* A run's figures, and one baseline from those of several runs. */
#ifndef MEMCURVE_FIGURES_H
#define MEMCURVE_FIGURES_H

#include "decide/decide.h"
#include "model/baseline.h"

/* From an array of Ruling, one for each curve, which must outlive it. It has the packages, and no facts. */
Baseline *figures_of(const GPtrArray *rulings);
/* Makes the first of these Baselines stand for all: its values are their means, and its tolerances cover their spread.
 */
void figures_pool(GPtrArray *baselines);
/* Drops each rank that the one before it can stand for. */
void figures_fold_ranks(Baseline *baseline);

#endif
