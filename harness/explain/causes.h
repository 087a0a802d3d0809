/* The causes on one rank. */
#ifndef MEMCURVE_CAUSES_H
#define MEMCURVE_CAUSES_H

#include "explain/findings.h"

typedef struct {
    GArray *parts; /* Part; the lead is the first */
    Verdict verdict;
    Fate fate;
    const Ruling *limited; /* see Finding */
    bool is_effect;        /* even its lead only comes with something else */
} Cause;

static const Owner NO_OWNER = {.held = NAN};

/* Takes the parts of one stretch, and appends their causes. */
void causes_join(GArray *parts, GPtrArray *causes);
/* levels.c. `causes` are those of all stretches of the rank that has these rulings. Its peaks, skews and its death join
 * them, or are added to them. */
void levels_join(const Ruling *rulings, size_t count, GPtrArray *causes);
Cause *cause_new(void);
void cause_free(Cause *cause);
bool owners_share_holder(const Owner *a, const Owner *b);
/* How long a part takes, by itself, to use up what is left: in seconds where it has them. Infinite if it never does. */
double part_time_left(const Part *part);

static inline const Part *cause_part(const Cause *cause, guint index) {
    return index < cause->parts->len ? &g_array_index(cause->parts, Part, index) : NULL;
}

static inline Metric part_metric(const Part *part) {
    return part->ruling->curve->metric;
}

#endif
