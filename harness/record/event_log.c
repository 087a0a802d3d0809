#include "record/event_log.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/package.h"
#include "record/imports.h"
#include "record/targets.h"
#include "store/holders.h"

/* Each kind has an allowance of its own, so that a flood of one cannot crowd out a job's last words. */
enum { MAX_KINDS = 32, MAX_EVENTS_OF_A_KIND = 2048 };
/* A process that is gone within so many updates is not worth listing. */
enum { BRIEF_UPDATES = 3 };

struct EventLog {
    char *folder;
    int rank;
    Appender *file;       /* made for the first event */
    GHashTable *counts;   /* by kind */
    GHashTable *targets;  /* by process id */
    GHashTable *packages; /* the texts that have been written; each worker tells of them again */
};

static GHashTable *new_targets_table(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)targets_free);
}

EventLog *event_log_new(const char *folder, int rank) {
    EventLog *log = g_new(EventLog, 1);
    *log = (EventLog){.folder = g_strdup(folder),
                      .rank = rank,
                      .counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      .targets = new_targets_table(),
                      .packages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return log;
}

void event_log_free(EventLog *log) {
    g_clear_pointer(&log->file, appender_free);
    g_hash_table_unref(log->counts);
    g_hash_table_unref(log->targets);
    g_hash_table_unref(log->packages);
    g_free(log->folder);
    g_free(log);
}

void event_log_withdraw(EventLog *log) {
    if (log->file)
        appender_withdraw(log->file);
    event_log_free(log);
}

static bool take_allowance(EventLog *log, const char *kind) {
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(log->counts, kind));
    if (count ? count >= MAX_EVENTS_OF_A_KIND : g_hash_table_size(log->counts) >= MAX_KINDS)
        return false;
    g_hash_table_insert(log->counts, g_strdup(kind), GUINT_TO_POINTER(count + 1));
    return true;
}

void event_log_add(EventLog *log, const double at[AXIS_COUNT], const char *kind, const char *text) {
    g_autofree char *safe_kind = text_printable(kind), *safe_text = text_printable(text);
    if (!*safe_kind || !take_allowance(log, safe_kind))
        return;
    log->file = log->file ? log->file : events_appender_new(log->folder, log->rank);
    events_append(
        log->file,
        &(Event){{at[AXIS_STEP], at[AXIS_EPOCH], round(at[AXIS_TIME] * 1e4) / 1e4}, log->rank, safe_kind, safe_text});
}

static gboolean add_host_name(const GMatchInfo *match, GString *text, gpointer peer) {
    g_autofree char *name = g_match_info_fetch(match, 0);
    g_string_append(text, peer_host_name(peer, name));
    return FALSE;
}

/* A metric's name in quotes has the process's own number for a device, as its counters do. */
static char *with_host_names(Peer *peer, const char *text) {
    g_autoptr(GRegex) quoted =
        g_regex_new("(?<=\")[a-z]+[0-9]{1,2}\\.(allocated|reserved|live)(?=\")", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(quoted, text, -1, 0, 0, add_host_name, peer, NULL);
}

static void write_package(EventLog *log, const double at[AXIS_COUNT], const char *text) {
    if (g_hash_table_size(log->packages) < MAX_EVENTS_OF_A_KIND && g_hash_table_add(log->packages, g_strdup(text)))
        event_log_add(log, at, EVENT_PACKAGE, text);
}

static void write_sent(EventLog *log, const Process *process, const double rank_at[AXIS_COUNT], gint64 start_ns) {
    Peer *peer = process->peer;
    for (SentEvent sent; peer_next_event(peer, &sent);) {
        bool takes_steps = sent.step > 0 && process->is_main; /* any other stands where its rank does */
        double at[AXIS_COUNT] = {takes_steps ? (double)sent.step : rank_at[AXIS_STEP],
                                 takes_steps ? (double)sent.epoch : rank_at[AXIS_EPOCH],
                                 CLAMP(((double)sent.time_ns - (double)start_ns) / 1e9, 0, rank_at[AXIS_TIME] + 1)};
        g_autofree char *text = with_host_names(peer, sent.text);
        g_autofree char *named = process->name && strcmp(sent.kind, EVENT_HOLDER) == 0
                                     ? holders_in_process(text, process->name, !process->is_main)
                                     : NULL;
        g_autoptr(GPtrArray) packages = strcmp(sent.kind, SENT_IMPORTS) == 0 ? imports_resolve(text) : NULL;
        for (guint i = 0; packages && i < packages->len; i++)
            write_package(log, at, packages->pdata[i]);
        if (strcmp(sent.kind, EVENT_PACKAGE) == 0)
            write_package(log, at, text);
        else if (!packages)
            event_log_add(log, at, sent.kind, named ? named : text);
    }
}

/* Keeps the process's listing in `kept`, so that those of processes that have gone are left behind. */
static void write_targets(EventLog *log, const Process *process, const double at[AXIS_COUNT], GHashTable *kept) {
    gpointer key = GINT_TO_POINTER(process->pid), targets = NULL;
    if (!g_hash_table_steal_extended(log->targets, key, NULL, &targets))
        targets = targets_new();
    g_hash_table_insert(kept, key, targets);
    guint gained = 0;
    g_autofree char *target = targets_update(targets, process->pid, process->descriptors, &gained);
    g_autofree char *text = target ? event_descriptor_text(gained, target) : NULL;
    if (text)
        event_log_add(log, at, EVENT_DESCRIPTOR, text);
}

void event_log_update(EventLog *log, GPtrArray *members, const double at[AXIS_COUNT], gint64 start_ns) {
    GHashTable *kept = new_targets_table();
    for (guint i = 0; i < members->len; i++) {
        const Process *process = members->pdata[i];
        if (process->peer)
            write_sent(log, process, at, start_ns);
        if (process->age > BRIEF_UPDATES)
            write_targets(log, process, at, kept);
    }
    g_hash_table_unref(log->targets);
    log->targets = kept;
    /* Whatever kills the job may kill the harness next. */
    if (log->file && log->file->rows->len && !log->file->error)
        appender_flush(log->file);
}

const GError *event_log_flush(EventLog *log) {
    if (!log->file)
        return NULL;
    appender_flush(log->file);
    return log->file->error;
}
