/* What a column's heading says that it holds. */
#ifndef MEMCURVE_HEADING_H
#define MEMCURVE_HEADING_H

#include "model/curve.h"

typedef enum {
    HOLDS_UNKNOWN,
    HOLDS_OTHER, /* known to have nothing to do with memory */
    HOLDS_STEP,
    HOLDS_EPOCH,
    HOLDS_EPOCH_LENGTH, /* in steps */
    HOLDS_ROUND,        /* a count of folds or the like, within which the others begin anew */
    HOLDS_TIME,
    HOLDS_DATE,
    HOLDS_PHASE,
    HOLDS_RANK,
    HOLDS_LOCAL_RANK,
    HOLDS_DEVICE, /* an index, a UUID or a bus id */
    HOLDS_LABEL,  /* a process, a host or a run: rows that differ in it are apart */
    HOLDS_TAG,    /* the same, but it may as well be constant or number the rows */
    HOLDS_TITLE,  /* a command: it may hold spaces, and change while its process lives */
    HOLDS_NAME,   /* in a long table, the heading of the value beside it */
    HOLDS_UNIT,   /* of the values beside it */
    HOLDS_SIZE,   /* in a line of text that does not say of what */
    HOLDS_SPARE,  /* about memory, but not the bytes in use: free, cached, virtual or a percentage */
    HOLDS_VALUE,
    HOLDS_CAPACITY,
    HOLDS_HIGH_WATER,
    HOLDS_MEMORY,
    HOLDS_COUNT
} Holds;

typedef struct {
    Holds holds;
    double unit;       /* bytes or seconds to one; 0 if the heading does not say */
    Metric metric;     /* for memory; also a fair guess for a column that the user picks */
    const char *name;  /* interned */
    const char *label; /* interned: the run or hook that the heading begins with, or NULL */
    bool is_binary;    /* its MB and GB are MiB and GiB */
    int digits;        /* the fewest significant ones that its figures have, printed or not; or 0 */
} Heading;

Heading heading_read(const char *text);
/* Seconds in the unit that ends this lower-case text, as in "ms" or "time_min"; 0 if none does. */
double heading_time_unit(const char *text);
const char *heading_time_unit_name(double seconds);

static inline bool heading_is_memory(const Heading *heading) {
    return heading->holds == HOLDS_MEMORY || heading->holds == HOLDS_HIGH_WATER;
}

/* A pattern for the words by which a heading or a line of text speaks of memory. */
#define MEMORY_WORDS "(?i:mem|rss|pss|heap|alloc|reserved|resident|hwm|(?<![a-z])(?:v?ram|uss)(?![a-z]))"
/* A quick test that any text with a heading of memory or a size passes. */
#define MEMORY_HINT MEMORY_WORDS "|\\d ?[KMGT]i?\\b|(?i:[kmgt]i?b(?![a-z])|\\d ?B\\b|bytes|value|working|fb_used)"
#define HOST_WORDS "(?i:cpu|host|[rp]ss|heap|system|(?<![a-z])ram(?![a-z]))"
#define ROUND_WORDS "fold|round|trial|episode|cycle|generation"

#endif
