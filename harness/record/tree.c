#include "record/tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

void process_drop_trail(Process *process) {
    if (process->trail)
        process->free_trail(g_steal_pointer(&process->trail));
}

static void drop_peer(Process *process) {
    g_clear_pointer(&process->peer, peer_release);
    process_drop_trail(process);
    process->agent_bytes = process->agent_bytes_seen_at = process->emulated_bytes = 0;
}

static void process_free(gpointer process) {
    drop_peer(process);
    g_free(process);
}

static Process *member(const Tree *tree, pid_t pid) {
    return g_hash_table_lookup(tree->members, GINT_TO_POINTER(pid));
}

static Process *admit(Tree *tree, pid_t pid, const ProcStat *stat) {
    Process *process = g_new(Process, 1);
    *process = (Process){.pid = pid,
                         .stat = *stat,
                         .parent = member(tree, stat->parent),
                         .admitted_us = g_get_monotonic_time(),
                         .last_resident = {-1, -1, -1, -1},
                         .rank = NO_RANK,
                         .declared_rank = NO_RANK,
                         .free_trail = tree->free_trail};
    g_ptr_array_add(tree->processes, process);
    g_hash_table_insert(tree->members, GINT_TO_POINTER(pid), process);
    return process;
}

/* Admits the process if it descends from the job, and its ancestors first. */
static Process *consider(Tree *tree, pid_t pid) {
    ProcStat stat;
    Process *process = member(tree, pid);
    if (process || pid <= 0 || pid == tree->adopter || g_hash_table_contains(tree->strangers, GINT_TO_POINTER(pid)) ||
        !proc_stat(pid, &stat))
        return process;
    g_hash_table_add(tree->strangers, GINT_TO_POINTER(pid));
    /* A parent that has just ended has left it to the adopter. */
    bool descends = !stat.has_exited && (consider(tree, stat.parent) ||
                                         (tree->adopter && proc_stat(pid, &stat) && stat.parent == tree->adopter));
    if (!descends)
        return NULL;
    g_hash_table_remove(tree->strangers, GINT_TO_POINTER(pid));
    return admit(tree, pid, &stat);
}

Tree *tree_new(pid_t root, pid_t adopter, Link *link, TrailFree *free_trail) {
    Tree *tree = g_new(Tree, 1);
    *tree = (Tree){.root = root,
                   .adopter = adopter,
                   .processes = g_ptr_array_new_with_free_func(process_free),
                   .members = g_hash_table_new(NULL, NULL),
                   .strangers = g_hash_table_new(NULL, NULL),
                   .link = link,
                   .free_trail = free_trail};
    ProcStat stat = {0};
    proc_stat(root, &stat);
    admit(tree, root, &stat);
    return tree;
}

void tree_free(Tree *tree) {
    /* Processes that outlive the job still write to their slots, which must not be wiped under them. */
    for (guint i = 0; i < tree->processes->len; i++) {
        Process *process = tree->processes->pdata[i];
        g_clear_pointer(&process->peer, peer_abandon);
    }
    g_ptr_array_unref(tree->processes);
    g_hash_table_unref(tree->members);
    g_hash_table_unref(tree->strangers);
    g_free(tree);
}

/* /proc is listed only when the kernel has given out another id, and only new ids are looked into. */
static void discover(Tree *tree) {
    char load[128];
    const char *last = proc_read_file("/proc/loadavg", load, sizeof load) ? strrchr(load, ' ') : NULL;
    long newest = last ? strtol(last, NULL, 10) : 0;
    /* The id is given out a moment before the process shows, so each change is worth two looks. */
    if (newest > 0 && newest == tree->newest_pid)
        return;
    tree->newest_pid = -newest == tree->newest_pid ? newest : -newest;
    DIR *listing = opendir("/proc");
    if (!listing)
        return;
    GHashTable *still_strangers = g_hash_table_new(NULL, NULL);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !consider(tree, pid))
            g_hash_table_add(still_strangers, GINT_TO_POINTER(pid));
    }
    closedir(listing);
    g_hash_table_unref(tree->strangers);
    tree->strangers = still_strangers;
}

static void forget_gone(Tree *tree) {
    for (guint i = tree->processes->len; i-- > 0;) {
        Process *process = tree->processes->pdata[i];
        for (guint j = i + 1; process->gone && j < tree->processes->len; j++)
            if (((Process *)tree->processes->pdata[j])->parent == process)
                ((Process *)tree->processes->pdata[j])->parent = NULL;
        if (process->gone) {
            g_hash_table_remove(tree->members, GINT_TO_POINTER(process->pid));
            g_ptr_array_remove_index(tree->processes, i);
        }
    }
}

static void accept_peers(Tree *tree) {
    Peer *peer = NULL;
    for (int slot = 0; tree->link && (peer = link_accept(tree->link, &slot));) {
        ProcStat stat = {0};
        Process *process = consider(tree, peer->pid);
        /* One that came and went between two updates may have left marks. One that we cannot place has to show our
         * channel among its mappings: the id came from the job, and members may be signalled. */
        if (!process && peer->state.first_seal == CHANNEL_SEAL &&
            (proc_stat(peer->pid, &stat) && !stat.has_exited
                 ? peer_is_mapped(peer, false)
                 : peer->state.mark_count > 0 || peer->state.event_count > 0))
            process = admit(tree, peer->pid, &stat);
        if (!process || (process->peer && process->peer->state.claim > peer->state.claim)) {
            peer_release(peer);
            continue;
        }
        drop_peer(process);
        process->peer = peer;
        process->peer_image = 0;
    }
}

/* Where a reading is dear it is held for a while: briefly enough for some dozens of readings in a short run, and in the
 * long run so long that those of all processes take 1% of a core. */
static Resident read_resident(const Tree *tree, Process *process) {
    enum { READINGS_IN_A_LIFE = 100, PARTS_OF_A_CORE = 100 };
    if (!proc_resident_is_dear())
        return proc_resident(process->pid);
    gint64 now_us = g_get_monotonic_time();
    if (now_us < process->next_reading_us && process->resident.anon >= 0)
        return process->resident;
    Resident resident = proc_resident(process->pid);
    gint64 cost_us = (g_get_monotonic_time() - now_us) * tree->processes->len;
    process->next_reading_us =
        now_us + MIN((now_us - process->admitted_us) / READINGS_IN_A_LIFE, PARTS_OF_A_CORE * cost_us);
    return resident;
}

static void refresh(const Tree *tree, Process *process) {
    ProcStat stat;
    process->age++;
    process->gone = !proc_stat(process->pid, &stat) || stat.has_exited || stat.start_ticks != process->stat.start_ticks;
    process->resident = process->gone ? (Resident){-1, -1, -1, -1} : read_resident(tree, process);
    process->descriptors = process->gone ? -1 : proc_descriptors(process->pid);
    if (!process->gone) /* its new program may be the very reason that nothing else can be read */
        g_strlcpy(process->stat.name, stat.name, sizeof stat.name);
    if (process->resident.anon >= 0) {
        /* Between fork and exec a process shows its parent's environment. */
        process->claim_is_read &= stat.image == process->stat.image;
        process->stat = stat;
        process->last_resident = process->resident;
        g_auto(GStrv) environment = process->claim_is_read ? NULL : proc_environment(process->pid);
        if (environment)
            process->claim = identity_claim(environment);
        process->claim_is_read |= environment != NULL;
        if (process->peer && process->peer_image != stat.image && !peer_is_mapped(process->peer, true))
            drop_peer(process);
        process->peer_image = stat.image;
    }
    bool is_unreadable = !process->gone && (process->resident.anon < 0 || process->descriptors < 0);
    process->unreadable_updates = is_unreadable ? process->unreadable_updates + 1 : 0;
    if (process->peer)
        peer_refresh(process->peer);
    if (process->peer && process->peer->is_garbled) {
        g_clear_pointer(&process->peer, peer_abandon);
        drop_peer(process);
        process->was_garbled = true;
    }
}

void tree_update(Tree *tree) {
    forget_gone(tree);
    discover(tree);
    accept_peers(tree);
    for (guint i = 0; i < tree->processes->len; i++)
        refresh(tree, tree->processes->pdata[i]);
    int64_t largest = tree_largest_anon(tree);
    tree->largest_anon = MAX(tree->largest_anon, largest);
}

void tree_ignore(Tree *tree, pid_t pid) {
    g_hash_table_add(tree->strangers, GINT_TO_POINTER(pid));
}

int64_t tree_largest_anon(const Tree *tree) {
    int64_t largest = -1;
    for (guint i = 0; i < tree->processes->len; i++) {
        const Process *process = tree->processes->pdata[i];
        largest = process->gone ? largest : MAX(largest, MAX(process->resident.anon, 0));
    }
    return largest;
}

int64_t tree_resident_bytes(const Tree *tree) {
    int64_t bytes = 0;
    for (guint i = 0; i < tree->processes->len; i++) {
        const Resident *resident = &((const Process *)tree->processes->pdata[i])->resident;
        bytes += MAX(resident->anon, 0) + MAX(resident->shared, 0);
    }
    return bytes;
}

double tree_steps(const Tree *tree) {
    double steps = 0;
    for (guint i = 0; i < tree->processes->len; i++) {
        const Peer *peer = ((const Process *)tree->processes->pdata[i])->peer;
        steps += peer ? (double)peer->state.step : 0;
    }
    return steps;
}

void tree_signal(const Tree *tree, int signal, Recipients recipients) {
    for (guint i = 0; i < tree->processes->len; i++) {
        Process *process = tree->processes->pdata[i];
        ProcStat stat;
        if ((recipients == TO_NEW_ORPHANS && process->was_signalled) || !proc_stat(process->pid, &stat) ||
            stat.start_ticks != process->stat.start_ticks || (recipients != TO_ALL && stat.parent != tree->adopter))
            continue;
        process->was_signalled = true;
        kill(process->pid, signal);
    }
}
