#include "record/placing.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "record/naming.h"
#include "store/secrets.h"

/* Anything that trains is larger. */
static const int64_t SCRIPT_BYTES = 16 << 20;

json_t *placing_facts(Recorder *recorder, int rank) {
    json_t *ranks = json_object_get(recorder->report, "ranks");
    ShortText key = quantity_plain(rank);
    if (!json_object_get(ranks, key.text)) {
        json_object_set_new(ranks, key.text, json_object());
        recorder->report_changed = true;
    }
    return json_object_get(ranks, key.text);
}

static void take_parent_for_rank(Recorder *recorder, Process *parent, int rank) {
    if (parent->declared_rank == NO_RANK)
        parent->declared_rank = rank;
    recorder->root_is_rank |= parent->rank == NO_RANK && rank == recorder->root->rank;
}

/* A process has the rank that it declares; or that its environment gives it and not its parent; or its parent's. */
static void find_rank(Recorder *recorder, Process *process) {
    const Identity *identity = recorder->identity;
    Process *parent = process->parent;
    /* Ray's workers may form many groups, each with a rank 0. They all count for their node. */
    if (process->ray_part != RAY_NONE) {
        process->rank = parent ? parent->rank : process->rank;
        return;
    }
    bool is_root = process->pid == recorder->tree->root;
    RankGiven given = identity_given(identity, &process->claim, parent ? &parent->claim : &identity->claim);
    if (parent && given.parent_rank != NO_RANK)
        take_parent_for_rank(recorder, parent, given.parent_rank);
    int rank = process->rank;
    if (process->declared_rank != NO_RANK)
        rank = process->declared_rank;
    else if (given.rank != NO_RANK)
        rank = given.rank;
    else if (parent)
        rank = parent->rank;
    /* Saying what we took for granted changes nothing. Nor is a process that takes steps ever a mere launcher. */
    bool is_task = identity->watchers > 1 && !identity->is_node;
    bool confirms = rank == recorder->root->rank && (is_root || is_task || recorder->root_is_rank) &&
                    process->declared_rank == rank;
    if (confirms)
        rank = NO_RANK;
    else if (rank == NO_RANK && recorder->root->rank == NO_RANK && process->peer && process->peer->state.step > 0)
        rank = recorder->identity->watcher;
    if (rank != process->rank)
        process_drop_trail(process); /* it refers to another rank's stacks */
    process->rank = rank;
}

static void take_root_for_launcher(Recorder *recorder) {
    RankLog *root = recorder->root;
    if (root->rank == NO_RANK || root->step != 0 || recorder->root_is_rank)
        return;
    json_object_del(json_object_get(recorder->report, "ranks"), quantity_plain(root->rank).text);
    json_object_del(json_object_get(recorder->report, "limits"), quantity_plain(root->rank).text);
    recorder->report_changed = true;
    rank_log_become_launcher(root, recorder->folder, recorder->identity->watcher);
}

/* Slurm's daemon starts srun's tasks, so they are none of our descendants. srun's own flat curve must not pass for
 * theirs.
 */
void placing_beware_of_srun(Recorder *recorder, const Process *process) {
    if (strcmp(process->stat.name, "srun") != 0 || process->rank != NO_RANK || process->age < 2)
        return;
    text_note(recorder->notices, "the job runs srun, whose tasks on other nodes cannot be seen from here; put memcurve "
                                 "after it, as in: srun memcurve -- COMMAND");
    if (recorder->tree->largest_anon < SCRIPT_BYTES)
        take_root_for_launcher(recorder);
}

RankLog *placing_log(Recorder *recorder, int rank) {
    if (rank == NO_RANK)
        return recorder->root;
    take_root_for_launcher(recorder);
    for (guint i = 0; i < recorder->logs->len; i++)
        if (((RankLog *)recorder->logs->pdata[i])->rank == rank)
            return recorder->logs->pdata[i];
    RankLog *log = rank_log_new(recorder->folder, rank);
    g_ptr_array_add(recorder->logs, log);
    return log;
}

static void store_fact(Recorder *recorder, const RankLog *log, const Peer *peer, const Fact *fact) {
    g_autofree char *key = text_printable(fact->key), *value = secrets_mask_setting(key, fact->value);
    guint64 ordinal = 0;
    bool is_device =
        strcmp(key, "device") == 0 && g_ascii_string_to_unsigned(fact->value, 10, 0, G_MAXINT16, &ordinal, NULL);
    if (g_str_has_prefix(key, "notice"))
        text_note(recorder->notices, "%s", value);
    else if (log->rank != NO_RANK)
        json_object_set_new(placing_facts(recorder, log->rank), peer_host_name(peer, key),
                            json_text(is_device ? quantity_plain(peer_host_device(peer, (long)ordinal)).text : value));
    recorder->report_changed = true;
}

/* Returns whether the fact is about the process's place in the job, and so is not one to store. */
static bool take_own_fact(Recorder *recorder, Process *process, const Fact *fact) {
    guint64 declared = 0;
    bool is_role = strcmp(fact->key, "role") == 0;
    if (strcmp(fact->key, "rank") == 0 && g_ascii_string_to_unsigned(fact->value, 10, 0, MAX_RANK, &declared, NULL)) {
        process->declared_rank = (int)declared;
        return process->ray_part != RAY_NONE;
    }
    if (strcmp(fact->key, "process") == 0) {
        naming_hear(process, fact->value, recorder->titles);
    } else if (is_role && strcmp(fact->value, "ray-client") == 0) {
        process->is_ray_client = true;
    } else if (is_role && strcmp(fact->value, "compiler") == 0) {
        process->is_compiler = true;
        text_note(recorder->notices, "the compiler's own worker processes are left out of the curves");
    } else {
        return devices_identify(recorder->devices, process->peer, fact);
    }
    return true;
}

RankLog *placing_place(Recorder *recorder, Process *process) {
    Fact facts[CHANNEL_FACTS];
    size_t count = process->peer ? peer_facts(process->peer, facts) : 0;
    naming_update(process, recorder->titles);
    for (size_t i = 0; i < count; i++)
        if (take_own_fact(recorder, process, &facts[i]))
            facts[i].key[0] = '\0';
    process->is_compiler |= process->parent && process->parent->is_compiler;
    if (process->is_compiler) {
        process_drop_trail(process);
        return NULL;
    }
    find_rank(recorder, process);
    if (ray_is_daemon(process)) {
        process_drop_trail(process);
        if (!recorder->daemons)
            g_ptr_array_add(recorder->logs, recorder->daemons = rank_log_new_for_daemons(recorder->folder,
                                                                                         recorder->identity->watcher));
        return recorder->daemons;
    }
    RankLog *log = placing_log(recorder, process->rank);
    for (size_t i = 0; i < count; i++)
        if (facts[i].key[0])
            store_fact(recorder, log, process->peer, &facts[i]);
    return log;
}
