/* A holder is a container or variable of a Python job that keeps growing. The job's own process finds it. */
#ifndef MEMCURVE_HOLDER_H
#define MEMCURVE_HOLDER_H

#include "model/curve.h"

typedef enum {
    HOLDER_CONTAINER,  /* a list, dict, set, deque or queue, or an object that gains attributes */
    HOLDER_DEFAULT,    /* a container that is a function's default argument */
    HOLDER_CACHE,      /* functools.cache or lru_cache */
    HOLDER_HANDLERS,   /* a container of hooks, handlers or callbacks */
    HOLDER_EXCEPTIONS, /* a container of exceptions, which keep their frames */
    HOLDER_GRAPHS,     /* a container of tensors that still have their autograd graphs */
    HOLDER_CHAIN,      /* one tensor, whose autograd graph lengthens */
    HOLDER_ARRAY,      /* one tensor, array or string that gets larger */
    HOLDER_ITERATOR,   /* itertools.cycle or tee, which keep what passes through them */
    HOLDER_NONE, /* no holder: nothing that the job's variables lead to grows as the process does. It has a line if a
                    call there was seen to keep references. */
    HOLDER_KIND_COUNT
} HolderKind;

enum { HOLDER_MAX_AMOUNTS = 8 };

/* What a holder keeps alive of one resource. All private host memory stands under ROLE_HEAP, and all of a device's
 * under ROLE_ALLOCATED. */
typedef struct {
    Metric metric;
    double held, gained;
} HolderAmount;

/* One sighting of a holder. Strings are interned. */
typedef struct {
    int rank;
    const char *id; /* the same in each sighting of one holder in one process */
    HolderKind kind;
    const char *path;     /* "trainer.callbacks[2].outputs" */
    const char *type;     /* "list" */
    const char *file;     /* in which the path starts, or NULL */
    const char *modules;  /* of its items' classes, or NULL */
    const char *library;  /* a file of the installed package whose container it is, or whose call keeps it; or NULL */
    bool is_private;      /* it lies in that package's own variables or private attributes */
    const char *reset;    /* the path of a metric that it is a part of, or NULL */
    const char *function; /* whose local variable the path starts at, or NULL */
    const char *retained_at; /* "FILE:LINE" of the user's line that adds to it, or NULL */
    const char *code;        /* the text of that line, or NULL */
    const char *process;     /* its process's name; NULL for the rank's main one */
    bool in_worker;          /* a process other than the one that marks the steps */
    double at[AXIS_COUNT];   /* where it was seen */
    double span[AXIS_COUNT]; /* the gains are over so much before `at`; NaN where unknown */
    double items, items_gained;
    double bound; /* the most items that it will take; NaN for none */
    HolderAmount amounts[HOLDER_MAX_AMOUNTS];
    int amount_count;
} Holder;

/* "container", "cache" and so on, as in the run folder. */
const char *holder_kind_name(HolderKind kind);
/* HOLDER_KIND_COUNT if there is no such kind. */
HolderKind holder_kind_from_name(const char *name);
/* What it keeps of the resource that `metric` measures, or NULL. */
const HolderAmount *holder_amount(const Holder *holder, Metric metric);

#endif
