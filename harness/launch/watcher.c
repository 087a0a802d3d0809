#include "launch/watcher.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/text.h"
#include "launch/job.h"
#include "launch/ticker.h"
#include "probe/machine.h"
#include "probe/recorder.h"
#include "store/results.h"

/* Between SIGTERM and SIGKILL. */
static const double GRACE_S = 5;
/* --fail-fast looks at ever longer intervals, and believes in growth once it has outlasted three of them. */
static const double FIRST_LOOK_S = 1, LOOK_SPACING = 1.3, EARLIEST_GROWTH_S = 5;
enum { LOOKS_FOR_CERTAINTY = 3 };
enum { EXIT_PEER_FAILED = 75 }; /* from a scenario */

typedef struct {
    const WatchPlan *plan;
    Recorder *recorder;
    pid_t pid;
    int status; /* as from waitpid */
    bool ended;
    int interruption;       /* a signal that asked us to end */
    const char *stopped_by; /* an option of ours */
    double kill_at_s, next_look_s;
    int failing_looks;
} Watch;

static bool is_certain_to_fail(Watch *watch, double now_s) {
    g_auto(Policy) no_rules;
    policy_init(&no_rules);
    recorder_flush(watch->recorder);
    g_autoptr(Results) results =
        results_load((char *[]){(char *)watch->recorder->folder, NULL}, &no_rules, &(LogOptions){0}, NULL);
    bool growing = false;
    for (guint i = 0; results && i < results->judgement->findings->len; i++) {
        const Finding *finding = results->judgement->findings->pdata[i];
        bool starting = finding->axis == AXIS_TIME &&
                        (!g_strcmp0(finding->growth_phase, "import") || !g_strcmp0(finding->growth_phase, "setup"));
        if (finding->exceeded[LIMIT_PEAK])
            return true;
        growing |= finding->verdict == VERDICT_FAIL && !starting;
    }
    watch->failing_looks = growing ? watch->failing_looks + 1 : 0;
    return watch->failing_looks >= LOOKS_FOR_CERTAINTY && now_s >= EARLIEST_GROWTH_S;
}

static void enforce_bounds(Watch *watch) {
    const WatchPlan *plan = watch->plan;
    double now_s = recorder_now_s(watch->recorder);
    if (watch->stopped_by) {
        if (now_s >= watch->kill_at_s)
            tree_signal(watch->recorder->tree, SIGKILL);
        return;
    }
    if (plan->timeout_s > 0 && now_s >= plan->timeout_s) {
        watch->stopped_by = "--timeout";
    } else if (plan->fail_fast && watch->recorder->identity->watcher == 0 && now_s >= watch->next_look_s) {
        watch->next_look_s = now_s * LOOK_SPACING;
        watch->stopped_by = is_certain_to_fail(watch, now_s) ? "--fail-fast" : NULL;
    }
    watch->kill_at_s = now_s + GRACE_S;
    if (watch->stopped_by && plan->command)
        kill(watch->pid, SIGTERM);
    watch->ended |= watch->stopped_by && !plan->command;
}

static void take_signal(Watch *watch, const siginfo_t *signal) {
    int number = signal->si_signo, status = 0;
    if (number == SIGCHLD) {
        for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
            watch->status = child == watch->pid ? status : watch->status;
            watch->ended |= child == watch->pid;
        }
        return;
    }
    if (number == SIGPIPE || number == SIGXFSZ) /* from a write of our own, which has failed and says so */
        return;
    if (number != SIGUSR1 && number != SIGUSR2)
        watch->interruption = number;
    /* A terminal signals its whole foreground group, and so does Open MPI its ranks' groups: the job has had its own.
     */
    bool to_group = signal->si_code == SI_KERNEL
                        ? number != SIGHUP || getsid(0) != getpid()
                        : signal->si_pid == getppid() && getpgrp() == getpid() && g_getenv("OMPI_COMM_WORLD_RANK");
    if (!watch->plan->command)
        watch->ended |= watch->interruption != 0;
    else if (!to_group || getpgid(watch->pid) != getpgrp())
        kill(watch->pid, number);
}

static void follow(Watch *watch, const sigset_t *handled) {
    Ticker ticker = {0};
    for (double next_s = 0; !watch->ended;) {
        double wait_s = next_s - recorder_now_s(watch->recorder);
        siginfo_t signal;
        struct timespec wait = {(time_t)MAX(wait_s, 0), (long)(fmod(MAX(wait_s, 0), 1) * 1e9)};
        if (sigtimedwait(handled, &signal, &wait) > 0)
            take_signal(watch, &signal);
        if (watch->ended || recorder_now_s(watch->recorder) < next_s)
            continue;
        next_s = recorder_update(watch->recorder);
        next_s += recorder_now_s(watch->recorder);
        enforce_bounds(watch);
        if (watch->plan->has_ticker)
            ticker_update(&ticker, watch->recorder, watch->plan->timeout_s);
        if (!watch->plan->command)
            watch->ended |= !g_hash_table_contains(watch->recorder->tree->members, GINT_TO_POINTER(watch->pid));
    }
    ticker_end(&ticker);
    if (watch->stopped_by && watch->plan->command)
        tree_signal(watch->recorder->tree, SIGKILL); /* whatever the job left behind */
}

static json_t *describe_ending(const Watch *watch, bool out_of_memory, Ending *ending) {
    const Identity *identity = watch->recorder->identity;
    int signal = WIFSIGNALED(watch->status) ? WTERMSIG(watch->status) : 0,
        code = signal ? 0 : WEXITSTATUS(watch->status);
    g_autofree char *who = identity->watchers > 1 ? g_strdup_printf("rank %d", identity->watcher) : g_strdup("the job"),
                    *summary = NULL;
    const char *how = "failed";
    if (!watch->plan->command || (!signal && !code && !watch->stopped_by && !watch->interruption)) {
        how = "finished";
    } else if (watch->stopped_by) {
        how = "stopped";
        summary = g_strdup_printf("%s was stopped by %s", who, watch->stopped_by);
    } else if (watch->interruption) {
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
        summary = g_strdup_printf("%s died, and the kernel killed for lack of memory meanwhile", who);
    } else {
        summary = signal ? g_strdup_printf("%s was killed by signal %d (%s)", who, signal, strsignal(signal))
                         : g_strdup_printf("%s exited with status %d", who, code);
    }
    *ending = !summary ? ENDING_FINISHED : watch->interruption ? ENDING_INTERRUPTED : ENDING_FAILED;
    return json_pack("{ss so* so* so* sf}", "how", how, "summary", summary ? json_text(summary) : NULL, "exit_status",
                     signal || !watch->plan->command ? NULL : json_integer(code), "signal",
                     signal ? json_integer(signal) : NULL, "time_s",
                     round(recorder_now_s(watch->recorder) * 1000) / 1000);
}

bool watcher_run(const WatchPlan *plan, const Identity *identity, const char *folder, sigset_t *handled, Ending *ending,
                 GError **error) {
    static const int SIGNALS[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    sigset_t original;
    sigemptyset(handled);
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        struct sigaction action; /* what nohup and the like have switched off stays off */
        if (SIGNALS[i] == SIGCHLD || (sigaction(SIGNALS[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            sigaddset(handled, SIGNALS[i]);
    }
    sigprocmask(SIG_BLOCK, handled, &original);

    g_autoptr(GError) no_link = NULL;
    Link *link = plan->use_agent ? link_open(&no_link) : NULL;
    int64_t oom_kills = machine_oom_kills(getpid());
    gint64 start_ns = g_get_monotonic_time() * 1000;
    Watch watch = {.plan = plan,
                   .pid = plan->command ? job_start(plan->command, link, plan->use_cupti, &original, error) : plan->pid,
                   .next_look_s = FIRST_LOOK_S};
    if (watch.pid > 0) {
        g_autoptr(Recorder) recorder = watch.recorder =
            recorder_new(folder, identity, watch.pid, plan->command != NULL, link, start_ns);
        if (no_link)
            text_note(recorder->notices, "%s, so the job is seen from outside only", no_link->message);
        if (plan->use_cupti && g_getenv(JOB_INJECTION_VARIABLE))
            text_note(recorder->notices,
                      "another tool has set " JOB_INJECTION_VARIABLE ", so memcurve left CUPTI to it");
        follow(&watch, handled);
        recorder_finish(recorder, describe_ending(&watch, machine_oom_kills(getpid()) > oom_kills, ending));
    }
    if (link)
        link_close(link);
    return watch.pid > 0;
}
