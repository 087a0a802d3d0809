/* One run, from its folder or from a folder for each of its hosts. */
#ifndef MEMCURVE_RUN_H
#define MEMCURVE_RUN_H

#include "store/curves.h"
#include "store/manifest.h"
#include "symbols/symbols.h"

typedef struct {
    GPtrArray *folders;
    json_t *manifest;
    json_t *watchers; /* their files, by number */
    GHashTable *substitutes;
    bool is_running; /* a watcher still has the folder: so a recording that has no end was not cut off */
} Run;

/* `substitutes` is optional: for a path whose file could not be written whole, one that can be read instead. */
Run *run_open(const char *folder, GHashTable *substitutes, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* Takes in `other` if that holds further watchers of the same job. */
bool run_merge(Run *run, const Run *other);
/* Hands over each rank, which lasts only for the call, so that memory stays small for any number of them. Many ranks
 * are read on several threads. What the calls return is appended to `made` in the order of the ranks, also on an error,
 * though then with gaps of NULL. */
typedef void *RankReader(void *context, const RankCurves *rank);
bool run_read_ranks(const Run *run, const CurveFilter *filter, Symbols *symbols, RankReader *reader, void *context,
                    GPtrArray *made, GError **error);

static inline int watcher_number(const json_t *watcher) {
    return (int)json_integer_value(json_object_get(watcher, "watcher"));
}

#endif
