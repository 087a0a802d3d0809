/* What a run is held against: its levels, peaks and rates with their owners. A run has one, and a file can hold one. */
#ifndef MEMCURVE_BASELINE_H
#define MEMCURVE_BASELINE_H

#include <jansson.h>

#include "model/peak.h"

typedef enum { MEASURE_LEVEL, MEASURE_PEAK, MEASURE_RATE, MEASURE_COUNT } Measure;

/* One line's part of a figure, or one holder's. Strings are interned, and any may be NULL. */
typedef struct {
    const char *site, *function;
    const char *fingerprint; /* of the line's text, by which it is known after it has moved */
    const char *holder;      /* its bytes are those of some lines too; `site` is then the line that adds to it */
    Purpose purpose;
    double amount;
    const char *code; /* these two are known only in a run */
    const Stack *stack;
} Portion;

typedef struct {
    int rank;
    const char *metric; /* interned; with "deviceN" for the rank's own device */
    const char *phase;  /* NULL for the whole run, and for a rate */
    Measure measure;
    Axis per;         /* of a rate */
    double value;     /* a rate is 0 where nothing grows */
    double tolerance; /* by how much another run of the same job may be higher */
    double length;    /* on `per`, for which a rate went on */
    GArray *portions; /* Portion */

    /* Known only in a run. */
    const struct Ruling *ruling;
    double noise; /* by how much this one may be too high */
} Figure;

typedef struct {
    GArray *figures;          /* by rank. A rank that has none is like the nearest below it. */
    json_t *facts, *packages; /* from names to strings */
} Baseline;

Baseline *baseline_new(void);
void baseline_free(Baseline *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Baseline, baseline_free)

/* Returns the copy, which has no portions yet and lasts until the next is added. */
Figure *baseline_add(Baseline *baseline, Figure figure);
/* The figure of the same kind, on the same rank or the one that stands for it; or NULL. */
Figure *baseline_find(const Baseline *baseline, const Figure *like);
void baseline_sort(Baseline *baseline);
const char *measure_name(Measure measure);

static inline Figure *figure_at(const Baseline *baseline, guint index) {
    return index < baseline->figures->len ? &g_array_index(baseline->figures, Figure, index) : NULL;
}

static inline const Portion *portion_at(const Figure *figure, guint index) {
    return index < figure->portions->len ? &g_array_index(figure->portions, Portion, index) : NULL;
}

#endif
