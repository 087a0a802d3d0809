#include "launch/watcher.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "launch/ending.h"
#include "launch/job.h"
#include "launch/ticker.h"

/* Between SIGTERM and SIGKILL. */
static const double GRACE_S = 5;
/* At --duration, a job that is still busy by then may be saving its state, and gets up to so long. */
static const double SAVING_S = 30;
/* What the job leaves behind is followed until it has been idle for so long. */
static const double IDLE_S = 10, TOO_BRIEF_S = 2;
enum { HIDDEN_LOOKS = 3 };

static void signal_job(Watch *watch, int number) {
    watch->passed_on = number;
    if (watch->command_ended)
        tree_signal(watch->recorder->tree, number, TO_ORPHANS);
    else
        kill(watch->pid, number);
}

static bool is_shell(const char *name) {
    return g_regex_match_simple("^(a|ba|da|k|z)?sh$|\\.sh$", name, G_REGEX_RAW, 0);
}

/* A shell that traps the signal keeps it from the program that it waits for, and a launcher may not pass it on. Others
 * are not told twice, since a second signal may cut a checkpoint short. */
static void insist_gently(Watch *watch, double now_s) {
    const Tree *tree = watch->recorder->tree;
    double waited_s = now_s - watch->stopped_s, steps = tree_steps(tree);
    watch->stepped_s = steps > watch->steps ? now_s : watch->stepped_s;
    watch->steps = steps;
    bool trains_on = now_s < watch->stepped_s + GRACE_S / 2;
    bool is_idle = now_s > watch->recorder->busy_s + GRACE_S;
    const Process *command = g_hash_table_lookup(tree->members, GINT_TO_POINTER(watch->pid));
    if (waited_s >= GRACE_S && !watch->is_told_twice && (trains_on || (command && is_shell(command->stat.name)))) {
        watch->is_told_twice = true;
        tree_signal(tree, SIGTERM, TO_ALL);
    }
    if (waited_s >= SAVING_S || (waited_s >= 2 * GRACE_S && (trains_on || is_idle)))
        tree_signal(tree, SIGKILL, TO_ALL);
}

static void enforce_bounds(Watch *watch) {
    const WatchPlan *plan = watch->plan;
    double now_s = recorder_now_s(watch->recorder);
    if (watch->stopped_by) {
        if (watch->has_lasted)
            insist_gently(watch, now_s);
        else if (now_s >= watch->stopped_s + GRACE_S)
            tree_signal(watch->recorder->tree, SIGKILL, TO_ALL);
        return;
    }
    /* A job that has failed by itself stays failed, however near the end it was. */
    bool has_failed = watch->command_ended && watch->status != 0;
    watch->has_lasted = has_failed ? countdown_explains_failure(&watch->countdown, watch->recorder)
                                   : countdown_is_over(&watch->countdown, watch->recorder);
    if (plan->duration.length && plan->command)
        mpi_exit_look(&watch->mpi_exit, watch->recorder, watch->has_lasted);
    if (watch->has_lasted) {
        watch->stopped_by = "--duration";
        watch->recorder->is_closed = true;
    } else if (plan->timeout_s > 0 && now_s >= plan->timeout_s) {
        watch->stopped_by = "--timeout";
    } else if (plan->fails_fast && !watch->command_ended && reviews_sees_failure(&watch->reviews, now_s)) {
        watch->stopped_by = "--fail-fast";
    }
    watch->stopped_s = now_s;
    if (watch->stopped_by && plan->command)
        signal_job(watch, SIGTERM);
    watch->ended |= watch->stopped_by && !plan->command;
}

static void reap(Watch *watch) {
    int status = 0;
    struct rusage usage;
    for (pid_t child; (child = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        if (child == watch->reviews.pid)
            reviews_take_answer(&watch->reviews, &usage);
        if (child == watch->signal_check.pid)
            signal_check_end(&watch->signal_check, true);
        watch->status = child == watch->pid && !watch->command_ended ? status : watch->status;
        watch->command_ended |= child == watch->pid;
    }
}

static bool asks_to_end(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* The shell is about to get the terminal back, and must find all of it. */
static void suspend(Ticker *ticker) {
    sigset_t stop = only(SIGTSTP);
    ticker_end(ticker);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

static void pass_on(Watch *watch, const siginfo_t *signal) {
    signal_check_follow(&watch->signal_check, watch->pid);
    if (watch->command_ended || !signal_check_has_had(&watch->signal_check, signal)) {
        signal_job(watch, signal->si_signo);
        return;
    }
    /* `timeout` signals its child and then its group, so we may have had twice what the others had once. */
    sigset_t same = only(signal->si_signo);
    siginfo_t again;
    if (sigtimedwait(&same, &again, &(struct timespec){0}) > 0 && again.si_pid != signal->si_pid)
        pass_on(watch, &again);
}

static void take_signal(Watch *watch, Ticker *ticker, const siginfo_t *signal) {
    int number = signal->si_signo;
    if (asks_to_end(number))
        watch->interruption = number;
    if (number == SIGCHLD)
        reap(watch);
    else if (number == SIGTSTP)
        suspend(ticker);
    else if (!watch->plan->command)
        watch->ended |= watch->interruption != 0;
    else if (number != SIGPIPE && number != SIGXFSZ) /* from a write of our own, which has failed and says so */
        pass_on(watch, signal);
}

static bool was_told_to_end(const Watch *watch) {
    return watch->stopped_by || watch->interruption ||
           (WIFSIGNALED(watch->status) && WTERMSIG(watch->status) == watch->passed_on);
}

/* A shell that dies of a signal leaves its child unaware of it, and a job that daemonises has only begun. A small
 * helper that outlives a finished job is left alone. */
static void look_after_orphans(Watch *watch) {
    const Tree *tree = watch->recorder->tree;
    double now_s = recorder_now_s(watch->recorder);
    if (tree_largest_anon(tree) < 0) /* the last of them may have forked during the look */
        recorder_update(watch->recorder);
    int64_t largest = tree_largest_anon(tree);
    if (was_told_to_end(watch) && watch->passed_on)
        tree_signal(tree, watch->passed_on, TO_NEW_ORPHANS);
    watch->command_ended_s = watch->command_ended_s ? watch->command_ended_s : now_s;
    bool goes_on = watch->status == 0 && (2 * largest >= tree->largest_anon || watch->command_ended_s < TOO_BRIEF_S);
    double idle_s = now_s - MAX(watch->recorder->busy_s, watch->command_ended_s);
    watch->ended =
        largest < 0 || !(goes_on || was_told_to_end(watch)) || idle_s > (was_told_to_end(watch) ? GRACE_S : IDLE_S);
    if (!watch->ended && !was_told_to_end(watch) && now_s > watch->command_ended_s + 1)
        text_note(watch->recorder->notices,
                  "the command left processes running, which were followed until they ended or fell idle");
}

static void look(Watch *watch) {
    Recorder *recorder = watch->recorder;
    bool is_visible = g_hash_table_contains(recorder->tree->members, GINT_TO_POINTER(watch->pid));
    enforce_bounds(watch);
    signal_check_follow(&watch->signal_check, watch->pid);
    if (!was_told_to_end(watch))
        reviews_update(&watch->reviews, recorder);
    if (!watch->plan->command)
        watch->ended |= !is_visible;
    else if (watch->command_ended)
        look_after_orphans(watch);
    else if ((watch->hidden_looks = is_visible ? 0 : watch->hidden_looks + 1) == HIDDEN_LOOKS)
        text_note(recorder->notices,
                  "/proc does not show the job (is it mounted with hidepid?), so it was not measured");
}

/* 0 if there is no bound. */
static double time_allowed_s(const WatchPlan *plan) {
    double duration_s = plan->duration.axis == AXIS_TIME ? plan->duration.length : 0;
    return duration_s && plan->timeout_s ? MIN(duration_s, plan->timeout_s) : MAX(duration_s, plan->timeout_s);
}

static void follow(Watch *watch, const sigset_t *handled) {
    Ticker ticker = {0};
    reviews_init(&watch->reviews, watch->plan->reviewer, watch->plan->fails_fast);
    for (double next_s = 0; !watch->ended;) {
        double wait_s = next_s - recorder_now_s(watch->recorder);
        siginfo_t signal;
        struct timespec wait = {(time_t)MAX(wait_s, 0), (long)(fmod(MAX(wait_s, 0), 1) * 1e9)};
        if (sigtimedwait(handled, &signal, &wait) > 0)
            take_signal(watch, &ticker, &signal);
        bool has_just_ended = watch->command_ended && !watch->command_ended_s;
        if (watch->ended || (recorder_now_s(watch->recorder) < next_s && !has_just_ended))
            continue;
        double interval_s = recorder_update(watch->recorder);
        look(watch);
        recorder_rewrite(watch->recorder);
        next_s =
            recorder_now_s(watch->recorder) +
            (watch->stopped_by ? interval_s : fmin(interval_s, countdown_left_s(&watch->countdown, watch->recorder)));
        if (watch->plan->has_ticker)
            ticker_update(&ticker, watch->recorder, time_allowed_s(watch->plan));
    }
    ticker_end(&ticker);
    reviews_clear(&watch->reviews);
    signal_check_end(&watch->signal_check, false);
    if (watch->plan->command && was_told_to_end(watch))
        tree_signal(watch->recorder->tree, SIGKILL, TO_ALL);
}

static void handle_unless_ignored(sigset_t *handled, int number) {
    struct sigaction action; /* what nohup and the like have switched off stays off */
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        sigaddset(handled, number);
}

static sigset_t signals_to_handle(const WatchPlan *plan) {
    static const int ALWAYS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    /* Schedulers warn a job of its end with any signal that the user chooses. */
    static const int FOR_THE_JOB[] = {SIGALRM, SIGURG, SIGXCPU, SIGWINCH, SIGPWR};
    sigset_t handled = only(SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(ALWAYS); i++)
        handle_unless_ignored(&handled, ALWAYS[i]);
    for (size_t i = 0; plan->command && i < G_N_ELEMENTS(FOR_THE_JOB); i++)
        handle_unless_ignored(&handled, FOR_THE_JOB[i]);
    for (int number = SIGRTMIN; plan->command && number <= SIGRTMAX; number++)
        handle_unless_ignored(&handled, number);
    if (plan->has_ticker)
        handle_unless_ignored(&handled, SIGTSTP);
    return handled;
}

bool watcher_run(const WatchPlan *plan, const Identity *identity, Folder *folder, Outcome *outcome, GError **error) {
    sigset_t original, *handled = &outcome->handled, stop = only(SIGTSTP);
    *handled = signals_to_handle(plan);
    sigprocmask(SIG_BLOCK, handled, &original);
    if (!plan->command)
        signal(SIGCHLD, SIG_DFL); /* or a review would end unnoticed. With a command, job_start() sees to it. */

    g_autoptr(GError) no_link = NULL, no_devices = NULL;
    Devices *devices = devices_open(plan->command != NULL, &no_devices);
    Link *link = plan->use_agent ? link_open(&no_link) : NULL;
    OomKills before = ending_count_oom_kills();
    gint64 start_ns = g_get_monotonic_time() * 1000;
    Watch watch = {.plan = plan,
                   .pid = plan->command ? job_start(plan->command, link, plan->use_cupti, &original, error) : plan->pid,
                   .countdown.duration = plan->duration};
    if (watch.pid > 0) {
        g_autoptr(Recorder) recorder = watch.recorder =
            recorder_new(folder->path, identity, watch.pid, plan->command != NULL, link, devices, start_ns);
        watch.signal_check = plan->command ? signal_check_start() : (SignalCheck){0};
        tree_ignore(recorder->tree, watch.signal_check.pid);
        if (no_devices)
            text_note(recorder->notices, "%s, so the driver's view of device memory is missing", no_devices->message);
        if (no_link)
            text_note(recorder->notices, "%s, so the job is seen from outside only", no_link->message);
        if (plan->use_cupti && g_getenv(JOB_INJECTION_VARIABLE))
            text_note(recorder->notices,
                      "another tool has set " JOB_INJECTION_VARIABLE ", so memcurve left CUPTI to it");
        follow(&watch, handled);
        while (recorder_is_writing(recorder))
            g_usleep(G_TIME_SPAN_MILLISECOND);
        if (watch.has_lasted)
            mpi_exit_sign_off(&watch.mpi_exit, recorder->notices);
        sigdelset(handled, SIGTSTP);
        sigprocmask(SIG_UNBLOCK, &stop, NULL);
        recorder_finish(recorder, ending_describe(&watch, before, &outcome->ending), folder);
        outcome->seconds = recorder_now_s(recorder);
        outcome->unwritten = recorder_unwritten(recorder);
    }
    if (link)
        link_close(link);
    g_clear_pointer(&devices, devices_close);
    return watch.pid > 0;
}
