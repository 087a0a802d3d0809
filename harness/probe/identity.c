#include "probe/identity.h"

#include <string.h>
#include <unistd.h>

#include "probe/proc.h"

enum { MAX_JOB_VARIABLES = 6 };

static const struct {
    const char *rank, *size, *local_size;
    const char *proof; /* without this the rank may be a node's or a batch script's, and not a task's */
    /* What names the launch. An outer launcher's variables must not: inside sbatch, mpirun reaches the other nodes
     * through a Slurm step that the ranks on its own node are no part of. */
    const char *job[MAX_JOB_VARIABLES];
} LAUNCHERS[LAUNCHER_COUNT] = {
    [LAUNCHER_TORCH] = {"RANK",
                        "WORLD_SIZE",
                        "LOCAL_WORLD_SIZE",
                        "LOCAL_RANK",
                        {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT"}},
    [LAUNCHER_OPEN_MPI] = {"OMPI_COMM_WORLD_RANK",
                           "OMPI_COMM_WORLD_SIZE",
                           "OMPI_COMM_WORLD_LOCAL_SIZE",
                           "OMPI_COMM_WORLD_RANK",
                           {"OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE"}},
    [LAUNCHER_PMI] =
        {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "PMI_RANK", {"PMI_KVSNAME", "PMI_JOBID", "SLURM_JOB_ID"}},
    [LAUNCHER_SLURM] = {"SLURM_PROCID",
                        "SLURM_STEP_NUM_TASKS",
                        NULL,
                        "SLURM_STEP_NUM_TASKS",
                        {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
};

int identity_number(const char *text) {
    guint64 number = 0;
    return text && g_ascii_string_to_unsigned(text, 10, 0, MAX_RANK, &number, NULL) ? (int)number : NO_RANK;
}

static int own_number(const char *name) {
    return name ? identity_number(g_getenv(name)) : NO_RANK;
}

RankClaim identity_claim(char **environment) {
    RankClaim claim = {.is_known = true,
                       .node_rank = identity_number(g_environ_getenv(environment, "NODE_RANK")),
                       .world_size = identity_number(g_environ_getenv(environment, "WORLD_SIZE"))};
    for (Launcher launcher = 0; launcher < LAUNCHER_COUNT; launcher++) {
        claim.ranks[launcher] = identity_number(g_environ_getenv(environment, LAUNCHERS[launcher].rank));
        claim.proofs[launcher] = identity_number(g_environ_getenv(environment, LAUNCHERS[launcher].proof));
    }
    /* Only Lightning's own launcher leaves this out. */
    if (g_environ_getenv(environment, LAUNCHERS[LAUNCHER_TORCH].local_size))
        claim.node_rank = NO_RANK;
    return claim;
}

static int inherited(const RankClaim *parent, const int numbers[LAUNCHER_COUNT], Launcher launcher) {
    return parent->is_known ? numbers[launcher] : NO_RANK;
}

/* Lightning's first process on a node is a rank, and starts the others with LOCAL_RANK, NODE_RANK and WORLD_SIZE. A
 * RANK that they have is their pod's. */
static bool is_lightnings(const RankClaim *claim, const RankClaim *parent) {
    return claim->node_rank != NO_RANK && claim->world_size != NO_RANK &&
           claim->proofs[LAUNCHER_TORCH] != inherited(parent, parent->proofs, LAUNCHER_TORCH) &&
           claim->ranks[LAUNCHER_TORCH] == inherited(parent, parent->ranks, LAUNCHER_TORCH);
}

/* Without the number of nodes, those of a later node are left to say their ranks at their first step. */
static RankGiven lightning_ranks(const Identity *identity, const RankClaim *claim) {
    int local_rank = claim->proofs[LAUNCHER_TORCH];
    bool knows_nodes = !identity->is_open && claim->node_rank < identity->watchers;
    if (local_rank <= 0 || (claim->node_rank > 0 && !knows_nodes))
        return (RankGiven){NO_RANK, NO_RANK};
    int first = claim->node_rank * (claim->world_size / identity->watchers);
    return (RankGiven){first + local_rank, first};
}

RankGiven identity_given(const Identity *identity, const RankClaim *claim, const RankClaim *parent) {
    if (claim->is_known && is_lightnings(claim, parent))
        return lightning_ranks(identity, claim);
    for (Launcher launcher = 0; claim->is_known && launcher < LAUNCHER_COUNT; launcher++)
        if (claim->ranks[launcher] != NO_RANK &&
            (claim->ranks[launcher] != inherited(parent, parent->ranks, launcher) ||
             claim->proofs[launcher] != inherited(parent, parent->proofs, launcher)))
            return (RankGiven){claim->ranks[launcher], NO_RANK};
    return (RankGiven){NO_RANK, NO_RANK};
}

/* From a list such as "2(x3),1": three nodes of two tasks, and one of one. */
static int slurm_tasks_here(void) {
    const char *list = g_getenv("SLURM_STEP_TASKS_PER_NODE");
    g_auto(GStrv) groups = g_strsplit(list ? list : "", ",", -1);
    gint64 node = own_number("SLURM_NODEID");
    for (char **group = groups; *group && node >= 0; group++) {
        g_auto(GStrv) parts = g_regex_split_simple("\\(x|\\)", *group, G_REGEX_RAW, 0);
        if (parts[0] && (node -= MAX(identity_number(parts[1]), 1)) < 0)
            return MAX(identity_number(parts[0]), 0);
    }
    return 0;
}

/* The shell of `srun --pty` is task 0 of a step whose other tasks have no input and end at once. A batch script
 * inherits the variables of the step that it was submitted from. Either may have run memcurve for itself alone. */
static bool slurm_task_may_be_alone(void) {
    pid_t task = MAX(own_number("SLURM_TASK_PID"), 0);
    ProcStat own = {0}, stat = {0};
    proc_stat(getpid(), &own);
    g_auto(GStrv) daemon = proc_stat(task, &stat) ? proc_arguments(stat.parent) : NULL;
    if (daemon && *daemon && g_str_has_prefix(*daemon, "slurmstepd") && strstr(*daemon, ".batch]"))
        return true;
    /* The variable alone says nothing, since the steps that are started from such a shell inherit it. */
    return g_getenv("SLURM_PTY_PORT") && task != getpid() && (own.has_terminal || stat.has_terminal);
}

void identity_set_token(Identity *identity, const char *text) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA1, text, -1);
    g_strlcpy(identity->token, hash, sizeof identity->token);
}

Identity identity_alone(void) {
    Identity identity = {.watchers = 1};
    g_autofree char *random = g_uuid_string_random();
    identity_set_token(&identity, random);
    return identity;
}

static void join_launch(Identity *identity, Launcher launcher) {
    identity->watcher = identity->claim.ranks[launcher];
    identity->watchers = own_number(LAUNCHERS[launcher].size);
    identity->local_watchers = MAX(own_number(LAUNCHERS[launcher].local_size), 0);
    g_autoptr(GString) job = g_string_new(LAUNCHERS[launcher].rank);
    for (const char *const *name = LAUNCHERS[launcher].job; *name; name++)
        if (g_getenv(*name))
            g_string_append_printf(job, "\n%s=%s", *name, g_getenv(*name));
    /* Where all tasks are on this host, their common parent tells this launch from the last. */
    if (identity->local_watchers == identity->watchers && launcher != LAUNCHER_OPEN_MPI)
        g_string_append_printf(job, "\n%d", getppid());
    identity_set_token(identity, job->str);
    if (!identity->local_watchers && own_number("SLURM_STEP_NUM_TASKS") == identity->watchers)
        identity->local_watchers = slurm_tasks_here();
    if (launcher == LAUNCHER_SLURM && identity->watcher == 0 && slurm_task_may_be_alone()) {
        identity->watchers = identity->local_watchers = 1;
        identity->is_open = true;
    }
}

Identity identity_of_self(void) {
    g_auto(GStrv) environment = g_get_environ();
    Identity identity = identity_alone();
    identity.claim = identity_claim(environment);
    identity.stays_alone = g_getenv("MEMCURVE_ALONE") != NULL;
    if (identity.stays_alone)
        return identity;
    for (Launcher launcher = 0; launcher < LAUNCHER_COUNT && identity_is_alone(&identity); launcher++) {
        int rank = identity.claim.ranks[launcher], size = own_number(LAUNCHERS[launcher].size);
        if (rank != NO_RANK && rank < size && size > 1 && g_getenv(LAUNCHERS[launcher].proof))
            join_launch(&identity, launcher);
    }
    return identity;
}
