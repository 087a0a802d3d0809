/* The phases that tell how a job is built. This is the only place where a phase's name has a meaning. */
#ifndef MEMCURVE_PHASE_H
#define MEMCURVE_PHASE_H

/* Flags, so that several can be asked for at once. */
typedef enum {
    PHASE_UNNAMED = 1 << 0,
    PHASE_OTHER = 1 << 1,
    /* A job may say of itself that it is in one of these. */
    PHASE_SETUP = 1 << 2,
    PHASE_RESUME = 1 << 3,
    PHASE_TRAIN = 1 << 4,
    PHASE_VALIDATION = 1 << 5,
    PHASE_INFERENCE = 1 << 6,
    /* These take growth out of the verdict, so they count only where memcurve saw them happen. */
    PHASE_IMPORT = 1 << 7,
    PHASE_CHECKPOINT = 1 << 8,
    PHASE_TEAR_DOWN = 1 << 9,
    PHASES_SEEN = PHASE_IMPORT | PHASE_CHECKPOINT | PHASE_TEAR_DOWN,
} PhaseKind;

/* The kinds of Event that say who gives the name of one of those from now on. Their text is the name. */
#define EVENT_NAMED_PHASE "named-phase"
#define EVENT_SEEN_PHASE "seen-phase"

/* `name` is interned, or NULL, or comes from phase_named_by_job(). */
PhaseKind phase_kind(const char *name);
/* The phase that a job means when it gives this interned name itself. Phases are told apart by their addresses, so
 * the result may read "import" and be another phase than memcurve's own of that name. */
const char *phase_named_by_job(const char *name);
/* Given each phase's net change, the one that comes closest to their sum; or -1. The largest would not do: a phase may
 * hold much that the next one frees. */
int phase_that_keeps(const double *kept, int count);

#endif
