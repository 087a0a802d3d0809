/* One run, from its folder or from a folder for each of its hosts. */
#ifndef MEMCURVE_RUN_H
#define MEMCURVE_RUN_H

#include "store/log.h"
#include "store/manifest.h"
#include "store/symbols.h"

typedef struct {
    GPtrArray *folders;
    json_t *manifest;
    json_t *watchers; /* their files, by number */
} Run;

Run *run_open(const char *folder, const LogOptions *options, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* Takes in `other` if that holds further watchers of the same job. */
bool run_merge(Run *run, const Run *other);
/* Hands the ranks to the judge, one at a time. */
bool run_measure(const Run *run, const LogOptions *options, const Policy *policy, Symbols *symbols,
                 Judgement *judgement, GError **error);

static inline int watcher_number(const json_t *watcher) {
    return (int)json_integer_value(json_object_get(watcher, "watcher"));
}

#endif
