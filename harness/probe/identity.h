/* Which rank a process is, from the variables that launchers set. Only the job itself may call MPI_Init. */
#ifndef MEMCURVE_IDENTITY_H
#define MEMCURVE_IDENTITY_H

#include <glib.h>
#include <stdbool.h>

enum { NO_RANK = -1, MAX_RANK = 1 << 24 };

/* The innermost comes first: torchrun may run under mpirun, and mpirun under srun. */
typedef enum { LAUNCHER_TORCH, LAUNCHER_OPEN_MPI, LAUNCHER_PMI, LAUNCHER_SLURM, LAUNCHER_COUNT } Launcher;

/* What a process's environment says. Most of it is only inherited, and so it is read beside the parent's. */
typedef struct {
    bool is_known;
    int ranks[LAUNCHER_COUNT], proofs[LAUNCHER_COUNT]; /* NO_RANK where a variable is not set */
    int node_rank, world_size;                         /* as Lightning sets them; or NO_RANK */
} RankClaim;

typedef struct {
    int rank;        /* NO_RANK if no launcher has stepped in between the two processes */
    int parent_rank; /* where the parent is a rank that has started the others, as in Lightning; or NO_RANK */
} RankGiven;

/* This memcurve process among those that watch one job. */
typedef struct {
    int watcher, watchers;
    int local_watchers; /* on this host; 0 if the launcher does not say */
    bool is_open;       /* more than `watchers` may come */
    bool is_node;       /* one of several pods or hosts that no launcher of ours has started together */
    bool is_standing;   /* a node that serves until it is told to end, as Ray's do */
    bool lacks_number;  /* `watcher` is for the run folder to give out */
    bool stays_alone;   /* it watches a test for pytest, which judges each rank's by itself */
    RankClaim claim;
    char token[41]; /* the same for all of them, and for no other job that runs at the same time */
} Identity;

RankClaim identity_claim(char **environment);
RankGiven identity_given(const Identity *identity, const RankClaim *claim, const RankClaim *parent);

Identity identity_of_self(void);
/* For a watcher that acts alone, whatever its environment says. */
Identity identity_alone(void);
/* nodes.c. Makes a watcher that no launcher started one of the job's nodes, if `command` or the environment say so. */
void identity_join_nodes(Identity *identity, char *const *command);
/* From `text`, which says what the watchers have in common. */
void identity_set_token(Identity *identity, const char *text);
/* NO_RANK unless `text` is a whole number up to MAX_RANK. It may be NULL. */
int identity_number(const char *text);

static inline bool identity_is_alone(const Identity *identity) {
    return identity->watchers == 1 && !identity->is_open;
}

#endif
