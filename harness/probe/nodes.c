/* Jobs whose nodes are started one by one, as pods or by hand, each with a memcurve around its own launcher. */
#include <string.h>

#include "probe/identity.h"

/* One thing that torchrun is told, by an option or else by the variable that stands in for it. */
typedef struct {
    const char *option; /* a pattern, which also covers accelerate's and DeepSpeed's names for it */
    const char *variable;
} Setting;

static const Setting NODES = {"nnodes|num[-_]machines|num[-_]nodes", "PET_NNODES"};
static const Setting NODE_RANK = {"node[-_]rank|machine[-_]rank", "PET_NODE_RANK"};
/* Where the nodes find each other, which names the job. */
static const Setting MEETING_PLACE[] = {{"rdzv[-_]id", "PET_RDZV_ID"},
                                        {"rdzv[-_]endpoint", "PET_RDZV_ENDPOINT"},
                                        {"master[-_]addr|main[-_]process[-_]ip", "PET_MASTER_ADDR"},
                                        {"master[-_]port|main[-_]process[-_]port", "PET_MASTER_PORT"}};
static const char *const ADDRESS_VARIABLES[] = {"MASTER_ADDR", "MASTER_PORT"};

static const char LAUNCHER[] =
    "(?:^|[\\s/])(?:torchrun|torch\\.distributed\\.(?:run|launch)|accelerate launch|deepspeed|tune run)"
    "(?<own>\\s.*?)(?:\\.py\\b|$)";

/* The launcher's own part of the command, from its name to the script's. "" if there is none, or more than one. */
static char *launcher_options(char *const *command) {
    g_autofree char *line = g_strjoinv(" ", (char **)command);
    g_autoptr(GRegex) regex = g_regex_new(LAUNCHER, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *options = g_regex_match(regex, line, 0, &match) ? g_match_info_fetch_named(match, "own") : NULL;
    return g_strdup(options && !g_match_info_next(match, NULL) ? options : "");
}

/* Interned; NULL if it is not given. In a shell's script the value may be a variable's name. */
static const char *value_of(const Setting *setting, const char *options) {
    g_autofree char *pattern = g_strdup_printf("(?:^|\\s)--(?:%s)[= ]+[\"']?(\\$?)\\{?([\\w:.-]+)", setting->option);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, options, 0, &match))
        return g_intern_string(g_getenv(setting->variable));
    g_autofree char *dollar = g_match_info_fetch(match, 1), *value = g_match_info_fetch(match, 2);
    return g_intern_string(*dollar ? g_getenv(value) : value);
}

static bool from_launcher(Identity *identity, const char *options) {
    const char *nodes = value_of(&NODES, options);
    g_auto(GStrv) range = g_strsplit(nodes ? nodes : "1", ":", 2); /* MIN:MAX in an elastic job */
    int least = identity_number(range[0]), most = range[0] && range[1] ? identity_number(range[1]) : least;
    int node = identity_number(value_of(&NODE_RANK, options));
    /* DeepSpeed reaches the other nodes by itself, unless it is told which one this is. */
    if (least < 1 || most < 2 || node >= most || (node == NO_RANK && strstr(options, "--num_nodes")))
        return false;
    identity->watchers = MAX(least, node + 1);
    identity->watcher = MAX(node, 0);
    identity->is_open = most > least;
    identity->lacks_number = node == NO_RANK;
    return true;
}

/* Kubeflow's first operator numbers its pods as ranks. Lightning is told which node it is on, and not of how many. */
static bool from_variables(Identity *identity) {
    int rank = identity->claim.ranks[LAUNCHER_TORCH], size = identity->claim.world_size;
    if (!g_getenv("MASTER_ADDR"))
        return false;
    if (identity->claim.node_rank != NO_RANK) {
        identity->watcher = identity->claim.node_rank;
        identity->watchers = identity->watcher + 1;
        return identity->is_open = true;
    }
    if (!g_getenv("KUBERNETES_SERVICE_HOST") || rank == NO_RANK || rank >= size || size < 2)
        return false;
    identity->watcher = rank;
    identity->watchers = size;
    return true;
}

/* The nodes of a Ray cluster are numbered as they come. The head does not know the address that the others have for it,
 * so its port is all that they have in common. */
static bool join_ray_cluster(Identity *identity, char *const *command) {
    static const Setting PORT = {"port", "RAY_GCS_SERVER_PORT"}, ADDRESS = {"address", "RAY_ADDRESS"};
    g_autofree char *line = g_strjoinv(" ", (char **)command);
    if (!g_regex_match_simple("(?:^|[\\s/])ray start\\s(?:.*\\s)?--block\\b", line, G_REGEX_RAW | G_REGEX_DOTALL, 0))
        return false;
    const char *place = value_of(strstr(line, " --head") ? &PORT : &ADDRESS, line);
    const char *port = !place ? "6379" : strchr(place, ':') ? strrchr(place, ':') + 1 : place;
    g_autofree char *job = g_strconcat("ray\n", port, NULL);
    identity->is_node = identity->is_open = identity->is_standing = identity->lacks_number = true;
    identity->local_watchers = 1;
    identity_set_token(identity, job);
    return true;
}

void identity_join_nodes(Identity *identity, char *const *command) {
    g_autofree char *options = launcher_options(command);
    if (identity->stays_alone || !identity_is_alone(identity) || join_ray_cluster(identity, command) ||
        !(from_launcher(identity, options) || from_variables(identity)))
        return;
    identity->is_node = true;
    identity->local_watchers = 1;
    g_autoptr(GString) job = g_string_new("nodes");
    for (size_t i = 0; i < G_N_ELEMENTS(MEETING_PLACE); i++)
        if (value_of(&MEETING_PLACE[i], options))
            g_string_append_printf(job, "\n%zu=%s", i, value_of(&MEETING_PLACE[i], options));
    for (size_t i = 0; i < G_N_ELEMENTS(ADDRESS_VARIABLES); i++)
        if (g_getenv(ADDRESS_VARIABLES[i]))
            g_string_append_printf(job, "\n%s=%s", ADDRESS_VARIABLES[i], g_getenv(ADDRESS_VARIABLES[i]));
    identity_set_token(identity, job->str);
}
