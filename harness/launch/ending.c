#include "launch/ending.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/status.h"
#include "probe/machine.h"

enum { EXIT_PEER_FAILED = 75 }; /* from a scenario */

OomKills ending_count_oom_kills(void) {
    return (OomKills){machine_oom_kills(getpid()), machine_all_oom_kills()};
}

/* A shell passes a child's death on as a status. */
static bool died_of(const Watch *watch, int signal) {
    enum { SIGNAL_STATUS = 128 };
    return WIFSIGNALED(watch->status) ? WTERMSIG(watch->status) == signal
                                      : WEXITSTATUS(watch->status) == SIGNAL_STATUS + signal;
}

/* The machine's count takes in other jobs, so it is asked only where the cgroup has none, and the job was killed. */
static bool was_out_of_memory(const Watch *watch, OomKills before) {
    OomKills now = ending_count_oom_kills();
    return now.in_cgroup >= 0 ? now.in_cgroup > before.in_cgroup
                              : now.on_machine > before.on_machine && died_of(watch, SIGKILL);
}

static const char *cause_of_death(const Watch *watch, bool out_of_memory) {
    if (watch->stopped_by || watch->status == 0)
        return NULL;
    return out_of_memory                                                            ? "host-memory"
           : died_of(watch, SIGBUS) && limits_shm_ran_out(&watch->recorder->limits) ? "shared-memory"
                                                                                    : NULL;
}

json_t *ending_describe(const Watch *watch, OomKills before, Ending *ending) {
    bool out_of_memory = was_out_of_memory(watch, before);
    const Identity *identity = watch->recorder->identity;
    int signal = WIFSIGNALED(watch->status) ? WTERMSIG(watch->status) : 0,
        code = signal ? 0 : WEXITSTATUS(watch->status);
    g_autofree char *who = identity->watchers > 1
                               ? g_strdup_printf("%s %d", identity->is_node ? "node" : "rank", identity->watcher)
                               : g_strdup("the job"),
                    *summary = NULL;
    const char *how = "failed";
    /* A job that was interrupted and exits 0 has dealt with it. A standing node has no other way to end. */
    if (!watch->plan->command || watch->has_lasted || (identity->is_standing && watch->interruption) ||
        (!signal && !code && !watch->stopped_by)) {
        how = "finished";
    } else if (watch->stopped_by) {
        how = "stopped";
        summary = g_strdup_printf("%s was stopped by %s", who, watch->stopped_by);
    } else if (watch->interruption && !(out_of_memory && died_of(watch, SIGKILL))) {
        how = "interrupted";
        summary = g_strdup_printf("%s was interrupted by signal %d (%s)", who, watch->interruption,
                                  strsignal(watch->interruption));
    } else if (code == EXIT_UNAVAILABLE && watch->plan->is_scenario) {
        how = "unavailable";
        summary = g_strdup("the scenario cannot run here");
    } else if (code == EXIT_PEER_FAILED && watch->plan->is_scenario) {
        how = "interrupted";
        summary = g_strdup_printf("%s ended because another rank had failed", who);
    } else if (out_of_memory) {
        how = "out-of-memory";
        summary = g_strdup_printf(signal == SIGKILL ? "%s was killed by the kernel's OOM killer"
                                                    : "%s failed, and the kernel's OOM killer struck while it ran",
                                  who);
    } else {
        summary = signal ? g_strdup_printf("%s was killed by signal %d (%s)", who, signal, strsignal(signal))
                         : g_strdup_printf("%s exited with status %d", who, code);
    }
    *ending = !summary ? ENDING_FINISHED : watch->interruption ? ENDING_INTERRUPTED : ENDING_FAILED;
    return json_pack("{ss so* so* so* sf ss* ss*}", "how", how, "summary", summary ? json_text(summary) : NULL,
                     "exit_status", signal || !watch->plan->command ? NULL : json_integer(code), "signal",
                     signal ? json_integer(signal) : NULL, "time_s",
                     round(recorder_now_s(watch->recorder) * 1000) / 1000, "stopped_by", watch->stopped_by, "cause",
                     cause_of_death(watch, out_of_memory));
}
