/* Cuts a curve into the stretches that are judged, by its marks and phases and by where its rank's programs ended. */
#ifndef MEMCURVE_STRETCHES_H
#define MEMCURVE_STRETCHES_H

#include "detect/series.h"
#include "model/phase.h"
#include "model/policy.h"
#include "model/rank.h"
#include "model/stretch.h"

/* By the clock, start-up looks like a leak for a second or two. */
static const double MIN_SECONDS = 2;
/* What follows the last program for less than this is only its shell. */
static const double LEAST_PROGRAM_S = 0.5;
/* A program takes a moment to notice that it is done, in which memory stays level. It then takes up to the second
 * figure to free it and exit. */
static const double EXIT_PAUSE_S = 1, TEAR_DOWN_S = 3;

/* A stretch with its points, which stay the curve's. */
typedef struct {
    Stretch stretch;
    Track track;
    double min_seconds; /* that it needs to be judged, on a time axis */
} Piece;

/* programs.c. The times at which one of the rank's programs ended and another followed, as a rising array of double. */
GArray *programs_find(const RankCurves *rank);
/* An array of Piece, in order. A loop within the steps follows those. */
GArray *stretches_cut(const RankCurves *rank, const Curve *curve, const GArray *program_ends);

/* work_ends.c. Where the work in a stretch without steps may have ended, before the stretch did. */
typedef enum { END_TEAR_DOWN, END_IDLE, END_OF_PROCESS } EndKind;

typedef struct {
    EndKind kind;
    Track track; /* the work alone */
    double lost; /* how far the curve fell after it */
} WorkEnd;

/* An array of WorkEnd. */
GArray *work_ends_find(const RankCurves *rank, const Track *track);

/* trim.c. The readings of `track` that are judged: not those from before the job arrived, from its imports, from the
 * warm-up that the user gave or from its tear-down. */
Series stretch_series(const RankCurves *rank, const Curve *curve, const Stretch *stretch, const Track *track,
                      const Policy *policy);
/* The user's warm-up is meant for the main work, and not for what follows it. */
bool stretch_has_given_warm_up(const Stretch *stretch, const Policy *policy);

/* The points of `track` from time `from_s` on and before `to_s`. */
Track track_between(const Track *track, double from_s, double to_s);
/* The bits of Point.phases that stand for phases of these kinds, which are PhaseKind flags. */
guint16 curve_phase_bits(const Curve *curve, unsigned kinds);

static inline double track_span(const Track *track, Axis axis) {
    return track->count ? track->points[track->count - 1].at[axis] - track->points[0].at[axis] : 0;
}

#endif
