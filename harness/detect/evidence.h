/* Is this curve still growing? A slope cannot say: memory drifts, jumps and saws, and each of those has one.
 * The rules here ask instead for a rise that keeps repeating, up to the end. docs/internals/judge.md explains them. */
#ifndef MEMCURVE_EVIDENCE_H
#define MEMCURVE_EVIDENCE_H

#include "detect/series.h"

typedef struct {
    double strength; /* 1 or more is growth, for a curve that is judged alone */
    bool seen[VIEW_COUNT];
    size_t peaks_group; /* blocks to a tooth, where the peaks were seen to rise */
    double latest_from; /* the growth shows from here on, if not later */
    double stairs_from; /* NaN unless nothing but a few stairs shows it, from here on */
    double stopped_at;  /* NaN unless a rise has come to an end */
    bool undecided;     /* too few stairs, too late a start, or a rise that is slowing down */
    bool slowing, is_young;
} Evidence;

/* `smooth` is `raw` without its one-off steps. */
Evidence evidence_weigh(const Series *raw, const Series *smooth, const Noise *noise);

/* From 0 for a gain at the noise floor, to 1 for one beyond all healthy drift. */
double evidence_leniency(double gain, const Noise *noise);

#endif
