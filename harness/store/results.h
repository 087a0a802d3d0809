/* From run folders and logs to a judgement. A live run ends in the same call as `memcurve check`. */
#ifndef MEMCURVE_RESULTS_H
#define MEMCURVE_RESULTS_H

#include "store/log.h"
#include "store/manifest.h"

typedef enum {
    EXIT_PASS = 0,
    EXIT_EXCEEDED = 1,
    EXIT_USAGE = 2,
    EXIT_INCONCLUSIVE = 3,
    EXIT_JOB_FAILED = 4,
    EXIT_UNAVAILABLE = 77,
} ExitStatus;

typedef struct {
    Judgement *judgement;
    json_t *manifest;    /* of the first run folder, or NULL */
    GPtrArray *troubles; /* sentences on why this is no pass, whatever the curves say */
    bool emulated;
    ExitStatus status;
} Results;

/* A run folder is judged by the rules stored in it, with `rules` on top. Folders that hold different
 * hosts of one job are judged as one. */
Results *results_load(char *const *paths, const Policy *rules, const LogOptions *options, GError **error);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

#endif
