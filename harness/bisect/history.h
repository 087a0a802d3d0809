/* The versions that a bisection goes through: a repository's commits, or a package's releases. */
#ifndef MEMCURVE_HISTORY_H
#define MEMCURVE_HISTORY_H

#include "launch/child.h"

typedef struct History History;

/* Versions are interned strings: a commit's whole id, or a release's number. */
struct History {
    const char *package; /* NULL for commits */
    const char *good, *bad;
    bool is_bad_earlier;
    /* Those before `late` that are neither among `early` nor before one of them. The one that halves them comes first.
     */
    GPtrArray *(*between)(History *, const GPtrArray *early, const char *late, GError **);
    /* The one just before it. */
    const char *(*before)(History *, const char *version, GError **);
    /* Fills in how to run the job at this version, which lasts until the next call. Fails if it cannot be had. */
    bool (*prepare)(History *, const char *version, Child *job, GError **);
    /* For people. Interned. */
    const char *(*describe)(History *, const char *version);
    /* Removes all that it has made. */
    void (*free)(History *);
};

/* Both work in a new folder at `workplace`, and change nothing outside it. */
History *commits_open(const char *good, const char *bad, char *const *job, const char *workplace, GError **error);
History *releases_open(const char *package, const char *good, const char *bad, char *const *job, const char *workplace,
                       GError **error);

/* workplace.c */
void workplace_remove(const char *path);
/* Puts a folder at the front of PYTHONPATH. Takes over `environment`. */
GStrv workplace_add_to_path(GStrv environment, const char *folder);

static inline void history_free(History *history) {
    history->free(history);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

#endif
