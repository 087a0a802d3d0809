/* Is this curve still growing? A slope cannot say: memory drifts, jumps and saws, and each of those has one.
 * The tests here ask instead for a rise that keeps repeating, up to the end. docs/verdicts.md explains them. */
#ifndef MEMCURVE_EVIDENCE_H
#define MEMCURVE_EVIDENCE_H

#include "judge/series.h"

typedef struct {
    bool is_exact;
    double floor, wander, quantum; /* as in RoleTraits */
    double warm_up;                /* the fraction of the series that is never judged */
} Noise;

typedef struct {
    double strength; /* 1 or more is growth, for a curve that is judged alone */
    bool seen[VIEW_COUNT];
    size_t peaks_group; /* blocks to a tooth, where the peaks were seen to rise */
    double latest_from; /* the growth shows from here on, if not later */
    double stairs_from; /* NaN unless nothing but a few stairs shows it, from here on */
    double stopped_at;  /* NaN unless a rise has come to an end */
    bool undecided;     /* too few stairs, too late a start, or a rise that is slowing down */
    bool slowing;
} Evidence;

/* `smooth` is `raw` without its one-off steps. */
Evidence evidence_weigh(const Series *raw, const Series *smooth, const Noise *noise);

/* From 0 for a gain at the noise floor, to 1 for one beyond all healthy drift. */
double evidence_leniency(double gain, const Noise *noise);

/* rivals.c. Up to three jumps between flat levels fit the window better than a line, and leave little rise. */
bool rival_few_steps(const Series *series, double from, const Noise *noise);
/* The last three tenths of the series rise at a small part of `slope`, if at all. */
bool rival_level_end(const Series *series, View view, double slope);

/* stairs.c */
typedef struct {
    int regular; /* how many of the last stairs keep one pace; 0 if the next one is overdue */
    double from, gain;
} Stairs;

Stairs stairs_find(const Blocks *fine, View view, double warm_up_end);

#endif
