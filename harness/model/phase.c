#include "model/phase.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    PhaseKind kind;
    char as_jobs[12]; /* the same text at another address, for those that a job cannot claim */
} PHASES[] = {
    {"setup", PHASE_SETUP, ""},
    {"resume", PHASE_RESUME, ""},
    {"train", PHASE_TRAIN, ""},
    {"validation", PHASE_VALIDATION, ""},
    {"inference", PHASE_INFERENCE, ""},
    {"import", PHASE_IMPORT, "import"},
    {"checkpoint", PHASE_CHECKPOINT, "checkpoint"},
    {"tear-down", PHASE_TEAR_DOWN, "tear-down"},
};

PhaseKind phase_kind(const char *name) {
    for (size_t i = 0; name && i < G_N_ELEMENTS(PHASES); i++)
        if (name != PHASES[i].as_jobs && strcmp(name, PHASES[i].name) == 0)
            return PHASES[i].kind;
    return name ? PHASE_OTHER : PHASE_UNNAMED;
}

const char *phase_named_by_job(const char *name) {
    for (size_t i = 0; name && i < G_N_ELEMENTS(PHASES); i++)
        if (strcmp(name, PHASES[i].as_jobs) == 0)
            return PHASES[i].as_jobs;
    return name;
}

int phase_that_keeps(const double *kept, int count) {
    double total = 0;
    for (int phase = 0; phase < count; phase++)
        total += kept[phase];
    int best = -1;
    for (int phase = 0; phase < count; phase++)
        if (kept[phase] > 0 && (best < 0 || fabs(kept[phase] - total) < fabs(kept[best] - total)))
            best = phase;
    return best;
}
