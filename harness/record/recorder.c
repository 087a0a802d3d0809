#include "record/recorder.h"

#include <gnu/libc-version.h>
#include <math.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "record/placing.h"
#include "record/unseen.h"

static const double FLUSH_INTERVAL_S = 0.25, PULSE_INTERVAL_S = 3, LONGEST_PAUSE_S = 2;
enum { CROWD = 50 };

/* A process that is exiting cannot be read for a moment either. */
enum { UNREADABLE_UPDATES = 20 };
/* A job can make up any number of different ones. */
enum { MAX_NOTICES = 64 };

static json_t *new_report(void) {
    struct utsname system = {0};
    uname(&system);
    return json_pack("{so s{} s{so ss} s{} s[]}", "host", json_text(system.nodename), "capacity", "versions", "kernel",
                     json_text(system.release), "glibc", gnu_get_libc_version(), "ranks", "notices");
}

static void describe_gpus(json_t *report, const Nvml *nvml) {
    json_t *gpus = json_array();
    for (int i = 0; i < nvml->count; i++) {
        const Gpu *gpu = &nvml->gpus[i];
        json_array_append_new(gpus,
                              json_pack("{so so so* so*}", "name", json_text(gpu->name), "uuid", json_text(gpu->uuid),
                                        "bytes", gpu->total_bytes > 0 ? json_integer(gpu->total_bytes) : NULL,
                                        "mig_parent", gpu->parent >= 0 ? json_integer(gpu->parent) : NULL));
    }
    json_object_set_new(report, "gpus", gpus);
    json_object_set_new(json_object_get(report, "versions"), "nvidia.driver", json_text(nvml->driver));
}

Recorder *recorder_new(const char *folder, const Identity *identity, pid_t root, bool adopts, Link *link,
                       Devices *devices, gint64 start_ns) {
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){.folder = folder,
                           .identity = identity,
                           .tree = tree_new(root, adopts ? getpid() : 0, link, site_trail_free),
                           .start_ns = start_ns,
                           .root = rank_log_new(folder, identity->watcher),
                           .logs = g_ptr_array_new_with_free_func((GDestroyNotify)rank_log_free),
                           .notices = g_ptr_array_new_with_free_func(g_free),
                           .titles = g_hash_table_new(g_str_hash, g_str_equal),
                           .report = new_report(),
                           .report_changed = true,
                           .last_flush_s = -INFINITY,
                           .first_step_s = NAN};
    g_ptr_array_add(recorder->logs, recorder->root);
    limits_init(&recorder->limits, recorder->report, root);
    ray_init(&recorder->ray);
    if (proc_resident_is_dear())
        text_note(recorder->notices,
                  "this kernel (gVisor?) tells less about memory than Linux does: resident memory is read less "
                  "often, and pages that processes share count once for each");
    if (identity->local_watchers)
        json_object_set_new(recorder->report, "local_watchers", json_integer(identity->local_watchers));
    recorder->devices = devices;
    if (recorder->devices)
        describe_gpus(recorder->report, recorder->devices->nvml);
    return recorder;
}

void recorder_free(Recorder *recorder) {
    rewriter_finish(&recorder->report_file, NULL);
    g_ptr_array_unref(recorder->logs);
    tree_free(recorder->tree);
    limits_clear(&recorder->limits);
    ray_clear(&recorder->ray);
    g_hash_table_unref(recorder->titles);
    g_ptr_array_unref(recorder->notices);
    json_decref(recorder->report);
    g_free(recorder);
}

double recorder_now_s(const Recorder *recorder) {
    return (double)(g_get_monotonic_time() * 1000 - recorder->start_ns) / 1e9;
}

static void note_losses(Recorder *recorder, Process *process) {
    static const char *const LOSSES[] = {"has too many mappings to count",
                                         "has more call sites than the agent can hold",
                                         "has more phases, counters or facts than the agent can hold",
                                         "runs a Python whose frames cannot be read, so its stacks are native only"};
    unseen_note_gpu(process, recorder->devices != NULL, recorder->notices);
    if (process->was_garbled)
        text_note(recorder->notices, "%s wrote over the agent's memory, and from then on was seen from outside only",
                  process->stat.name);
    if (process->unreadable_updates == UNREADABLE_UPDATES)
        text_note(recorder->notices, "/proc does not show the %s of %s (another user's process?), so that is left out",
                  process->resident.anon < 0 ? "memory" : "descriptors", process->stat.name);
    for (size_t i = 0; process->peer && i < G_N_ELEMENTS(LOSSES); i++)
        if (process->peer->state.lost & 1U << i)
            text_note(recorder->notices, "%s %s", process->stat.name, LOSSES[i]);
}

static void follow_ray(Recorder *recorder, double now_s) {
    if (!recorder->daemons || recorder->is_closed)
        return;
    const Process *victim = ray_update(&recorder->ray, recorder->tree, now_s);
    RankLog *log = placing_log(recorder, recorder->ray.rank);
    log->objects = recorder->ray.objects;
    if (victim && log->events)
        event_log_add(log->events, (double[]){fmax(log->step, 0), fmax(log->epoch, 0), now_s}, EVENT_KILL,
                      victim->title);
}

static void measure_devices(Recorder *recorder, double now_s) {
    double working_s = now_s - (isnan(recorder->first_step_s) ? 0 : recorder->first_step_s);
    if (!recorder->devices || recorder->is_closed || !devices_poll(recorder->devices, now_s, working_s))
        return;
    for (guint i = 0, ranks = 0; i < recorder->logs->len; i++) {
        RankLog *log = recorder->logs->pdata[i];
        devices_attribute(recorder->devices, log->members, log->rank != NO_RANK && ranks++ == 0, log->devices,
                          recorder->notices);
        for (int gpu = 0; gpu < GPU_MAX && log->rank != NO_RANK; gpu++) {
            const char *key = log->devices[gpu].is_total ? metric_on_device(gpu, "is_total") : NULL;
            if (key && !json_object_get(placing_facts(recorder, log->rank), key))
                recorder->report_changed =
                    json_object_set_new(placing_facts(recorder, log->rank), key, json_true()) == 0;
        }
    }
}

/* A program has long loaded its libraries by this age, in updates. */
static void note_missing_agent(Recorder *recorder, const RankLog *log) {
    const Process *main = totals_main(log->members, NULL);
    if (recorder->tree->link && main && !main->peer && !main->was_garbled && main->age > 20 &&
        main->resident.anon > 1 << 19)
        text_note(recorder->notices,
                  "the agent is not in %s (a static or setuid program, or a cleared environment?), so it is seen from "
                  "outside only",
                  main->stat.name);
}

static void finish_report(Recorder *recorder) {
    recorder->report_changed |= !rewriter_finish(&recorder->report_file, NULL);
}

static void begin_report(Recorder *recorder) {
    finish_report(recorder);
    json_t *notices = json_object_get(recorder->report, "notices");
    if (recorder->notices->len > MAX_NOTICES) {
        g_ptr_array_set_size(recorder->notices, MAX_NOTICES);
        text_note(recorder->notices, "there were more than %d notices, and the rest are left out", MAX_NOTICES);
    }
    for (; recorder->notices_written < recorder->notices->len; recorder->report_changed = true)
        json_array_append_new(notices, json_text(recorder->notices->pdata[recorder->notices_written++]));
    char *text = recorder->report_changed ? folder_json_text(recorder->report) : NULL;
    if (!text)
        return;
    recorder->report_changed = false;
    rewriter_begin(&recorder->report_file, writer_replace,
                   folder_watcher_path(recorder->folder, recorder->identity->watcher), text);
}

static void note_lost(Recorder *recorder, const char *cause) {
    if (json_object_get(recorder->report, "lost"))
        return;
    g_autofree char *sentence = g_strdup_printf("the recording is incomplete: %s", cause);
    json_object_set_new(recorder->report, "lost", json_text(sentence));
    recorder->report_changed = true;
}

void recorder_flush(Recorder *recorder) {
    recorder->last_flush_s = recorder_now_s(recorder);
    for (guint i = 0; i < recorder->logs->len; i++) {
        RankLog *log = recorder->logs->pdata[i];
        log->is_flushed = !rank_log_flush(log);
        if (log->rank != NO_RANK)
            placing_facts(recorder, log->rank);
    }
    if (!recorder->is_closed)
        recorder->report_changed |= limits_update(&recorder->limits, recorder->logs, recorder->last_flush_s);
    if (!recorder->is_closed && recorder->daemons)
        recorder->report_changed |=
            limits_follow_ray(&recorder->limits, &recorder->ray, placing_log(recorder, recorder->ray.rank));
    recorder->has_flushed = true;
}

void recorder_rewrite(Recorder *recorder) {
    if (!recorder->has_flushed || recorder_is_writing(recorder))
        return;
    recorder->has_flushed = false;
    for (guint i = 0; i < recorder->logs->len; i++) {
        RankLog *log = recorder->logs->pdata[i];
        if (log->peaks && log->is_flushed)
            peak_log_rewrite(log->peaks);
    }
    begin_report(recorder);
}

bool recorder_is_writing(const Recorder *recorder) {
    bool is_writing = rewriter_is_busy(&recorder->report_file);
    for (guint i = 0; i < recorder->logs->len; i++) {
        const RankLog *log = recorder->logs->pdata[i];
        is_writing |= log->peaks && peak_log_is_writing(log->peaks);
    }
    return is_writing;
}

/* At work is a job that takes steps, or 1% of a core, or whose memory moves, or that waits for a disk. The other ranks
 * want to know. */
static void take_pulse(Recorder *recorder, double now_s) {
    __typeof__(recorder->pulse) pulse = {.time_s = now_s}, before = recorder->pulse;
    bool waits_for_disk = false;
    if (now_s - before.time_s < PULSE_INTERVAL_S)
        return;
    folder_show_life(recorder->folder, recorder->identity->watcher);
    for (guint i = 0; i < recorder->tree->processes->len; i++) {
        const Process *process = recorder->tree->processes->pdata[i];
        pulse.processor_ticks += (int64_t)process->stat.processor_ticks;
        pulse.anon +=
            process->resident.anon + (process->peer ? CLAMP(process->peer->state.counts.heap, 0, (int64_t)1 << 48) : 0);
        waits_for_disk |= process->stat.waits_for_disk;
    }
    pulse.steps = tree_steps(recorder->tree);
    recorder->pulse = pulse;
    double share = fabs((double)(pulse.processor_ticks - before.processor_ticks)) / (double)sysconf(_SC_CLK_TCK) /
                   (now_s - before.time_s);
    if (share < 0.01 && pulse.anon == before.anon && pulse.steps == before.steps && !waits_for_disk)
        return;
    recorder->busy_s = now_s;
    if (!identity_is_alone(recorder->identity))
        recorder->report_changed =
            json_object_set_new(recorder->report, "busy_s", json_integer((json_int_t)now_s)) == 0;
}

/* Brief jobs need close looks, and long ones do not. Each look costs the job, if they share a core. */
static double pause_s(const Recorder *recorder, double now_s) {
    double since_s = now_s - (isnan(recorder->first_step_s) ? 0 : recorder->first_step_s);
    double usual_s = CLAMP(since_s / 25, 0.01, isnan(recorder->first_step_s) ? 0.05 : 0.1);
    /* A look costs in proportion to the processes, so a large tree that lasts gets fewer. Only a crowd gets fewer than
     * there are flushes. */
    double processes = recorder->tree->processes->len;
    double crowded_s = CLAMP(processes * 0.005, fmin(processes * 0.025, FLUSH_INTERVAL_S), LONGEST_PAUSE_S);
    return fmax(usual_s, fmin(since_s / (processes > CROWD ? 30 : 60), crowded_s));
}

double recorder_update(Recorder *recorder) {
    Link *link = recorder->tree->link;
    double now_s = recorder_now_s(recorder), spent_s = proc_own_processor_s();
    if (link)
        link_set_clock(link, now_s);
    if (link && link->header->turned_away)
        text_note(recorder->notices, "more than %d processes ran at once, and some had no agent", CHANNEL_SLOTS);
    tree_update(recorder->tree);
    for (guint i = 0; i < recorder->logs->len; i++)
        g_ptr_array_set_size(((RankLog *)recorder->logs->pdata[i])->members, 0);
    for (guint i = 0; i < recorder->tree->processes->len; i++) {
        Process *process = recorder->tree->processes->pdata[i];
        RankLog *log = placing_place(recorder, process);
        if (!log)
            continue;
        g_ptr_array_add(log->members, process);
        note_losses(recorder, process);
        placing_beware_of_srun(recorder, process);
        ray_note_outside_cluster(&recorder->ray, process, recorder->notices);
    }
    follow_ray(recorder, now_s);
    for (guint i = 0; i < recorder->logs->len && !recorder->is_closed; i++) {
        RankLog *log = recorder->logs->pdata[i];
        rank_log_update(log, recorder->start_ns, now_s, recorder->notices);
        if (log->rank != NO_RANK)
            note_missing_agent(recorder, log);
        if (log->step > 0 && isnan(recorder->first_step_s))
            recorder->first_step_s = now_s;
    }
    measure_devices(recorder, now_s);
    take_pulse(recorder, now_s);
    if (now_s - recorder->last_flush_s >= FLUSH_INTERVAL_S)
        recorder_flush(recorder);
    return fmax(pause_s(recorder, now_s), 2 * (proc_own_processor_s() - spent_s));
}

void recorder_finish(Recorder *recorder, json_t *ended, Folder *folder) {
    recorder_update(recorder);
    recorder_flush(recorder);
    g_autoptr(Symbols) symbols = symbols_new();
    for (guint i = 0; i < recorder->logs->len; i++) {
        RankLog *log = recorder->logs->pdata[i];
        g_autoptr(GError) error = NULL;
        const GError *unwritten = rank_log_flush(log);
        unwritten = unwritten || !log->peaks ? unwritten : peak_log_finish(log->peaks);
        if (unwritten)
            note_lost(recorder, unwritten->message);
        if (log->sites && log->sites->writer && !unwritten &&
            !stacks_symbolise(recorder->folder, log->rank, symbols, &error))
            text_note(recorder->notices, "%s", error->message);
    }
    folder_release_reserve(folder);
    json_object_set_new(recorder->report, "ended", ended);
    recorder->report_changed = true;
    begin_report(recorder);
    finish_report(recorder);
}

static void substitute(GHashTable *substitutes, const char *path, char *copy) {
    if (copy)
        g_hash_table_insert(substitutes, g_strdup(path), copy);
}

GHashTable *recorder_unwritten(const Recorder *recorder) {
    GHashTable *substitutes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < recorder->logs->len; i++) {
        const Appender *curves = ((const RankLog *)recorder->logs->pdata[i])->curves;
        if (curves->descriptor >= 0 && curves->rows->len)
            substitute(substitutes, curves->path, writer_in_memory(curves->path, curves->rows->str));
    }
    g_autofree char *path = folder_watcher_path(recorder->folder, recorder->identity->watcher),
                    *report = folder_json_text(recorder->report);
    if (recorder->report_changed && report)
        substitute(substitutes, path, writer_in_memory(NULL, report));
    return substitutes;
}
