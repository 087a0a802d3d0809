/* Rulings and their figures in words, for every kind of report. */
#ifndef MEMCURVE_WORDING_H
#define MEMCURVE_WORDING_H

#include "base/quantity.h"
#include "report/results.h"

/* The rulings of ranks that agree. */
typedef struct {
    GPtrArray *members;
    const Ruling *typical; /* the one in the middle, by rate */
    double peak;
    char *ranks;  /* "0-3,7" */
    char *metric; /* "deviceN.used" where each rank has its own N */
} Fold;

/* Folds, the one that matters most first. */
GPtrArray *wording_fold(const Results *results);

/* Whether one of the fold's members is of the same curve. */
bool fold_has(const Fold *fold, const Ruling *ruling);

/* "0-3,7" */
char *wording_ranks(const Finding *finding);
/* The same from an array of rising ints. */
char *wording_rank_list(const GArray *ranks);
/* A path or site, relative to the working directory if it is below that. It points into `site`. */
const char *wording_place(const char *site);
/* The ruling's verdict, or "not judged". */
const char *wording_outcome(const Ruling *ruling);
/* Bytes or a count, as the metric has it. */
ShortText wording_amount(const Ruling *ruling, double amount);
/* "1,012" */
ShortText wording_whole(double number);
/* "step", "epoch" or "second" */
const char *wording_unit(Axis axis);
/* A step, epoch or time to come, in the ruling's unit. */
ShortText wording_position(const Ruling *ruling, double position);
/* "out of memory near epoch 74 (71 to 78)", or NULL. */
char *wording_forecast(const Ruling *ruling);
/* "pass", "fail", "inconclusive", "job failed" and so on. */
const char *wording_status(ExitStatus status);
/* Where the growth began, in the ruling's unit; NaN for none. */
double wording_onset(const Ruling *ruling);

#endif
