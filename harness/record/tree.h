/* The processes of a job, as they come and go, each with its agent if it has one. */
#ifndef MEMCURVE_TREE_H
#define MEMCURVE_TREE_H

#include "probe/identity.h"
#include "record/link.h"

/* What the recorder has seen of a process's call sites. The tree only knows when that has to go. */
struct SiteTrail;
typedef void TrailFree(struct SiteTrail *trail);

typedef enum { RAY_NONE, RAY_DAEMON, RAY_RAYLET, RAY_WORKER, RAY_WORKERS_CHILD } RayPart;

typedef struct Process {
    pid_t pid;
    ProcStat stat;
    struct Process *parent; /* NULL once that has gone */
    int age;                /* in updates */
    bool gone;              /* it stays for one more update, so that its last marks are read */
    RankClaim claim;        /* from its environment */
    bool claim_is_read, was_signalled;
    Resident resident;
    Resident last_resident;              /* that could be read: for a mark that lacks its own, as under gVisor */
    gint64 admitted_us, next_reading_us; /* for pacing the readings where they are dear */
    int64_t descriptors;
    Peer *peer;
    bool was_garbled;       /* it had a peer, and wrote over that */
    int unreadable_updates; /* in a row */
    guint64 peer_image;     /* the program that the peer was last seen to be in */

    /* For the recorder. */
    int rank, declared_rank;
    bool is_compiler;  /* or started by one. It is no part of the job's curves. */
    const char *title; /* interned: what its user knows it as */
    const char *name;  /* the same, but NULL for the process that is the job itself */
    guint64 titled_for;
    bool has_own_title, is_fork, is_one_of_several;
    bool is_main; /* of its rank's totals */
    RayPart ray_part;
    bool is_ray_client;
    int next_ray_look;
    int64_t threads_at_ray_look;
    bool is_in_totals;
    int64_t known_descriptors, known_threads; /* as of the last totals, or of a mark since */
    bool has_driver;                          /* NVIDIA's, as of the last look */
    int next_driver_look;
    bool gpu_is_known; /* whether it can be seen has been settled */
    int next_gpu_look, pool_updates;
    int64_t agent_bytes, agent_bytes_seen_at, emulated_bytes;
    struct SiteTrail *trail;
    TrailFree *free_trail;
} Process;

void process_drop_trail(Process *process);

typedef struct {
    pid_t root, adopter;
    GPtrArray *processes; /* parents before their children */
    GHashTable *members, *strangers;
    long newest_pid;
    Link *link;           /* optional */
    int64_t largest_anon; /* of any process so far */
    TrailFree *free_trail;
} Tree;

/* `adopter` is the subreaper that the job's orphans pass to, or 0. */
Tree *tree_new(pid_t root, pid_t adopter, Link *link, TrailFree *free_trail);
void tree_free(Tree *tree);
void tree_update(Tree *tree);
/* For a child of the adopter that is no part of the job. */
void tree_ignore(Tree *tree, pid_t pid);
/* Orphans are those that have passed to the adopter, and new ones have had no signal from us. */
typedef enum { TO_ALL, TO_ORPHANS, TO_NEW_ORPHANS } Recipients;
void tree_signal(const Tree *tree, int signal, Recipients recipients);
/* Anonymous and shared memory of all, with a page that several have counted for each. */
int64_t tree_resident_bytes(const Tree *tree);
/* The steps that the agents have counted, added up. */
double tree_steps(const Tree *tree);
/* Of those that are alive; -1 if none is. */
int64_t tree_largest_anon(const Tree *tree);

#endif
