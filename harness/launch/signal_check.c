#include "launch/signal_check.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/proc.h"

/* A sender that goes through a list of processes gets so long to reach this one. */
static const struct timespec SENDING_TIME = {.tv_nsec = 250000000};
enum { ANSWER_TIME_MS = 5000 };

typedef struct {
    int number;
    pid_t sender;
} Question;

static bool takes_signal(const Question *question, const struct timespec *patience) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, question->number);
    for (siginfo_t signal; sigtimedwait(&wanted, &signal, patience) > 0;)
        if (signal.si_pid == question->sender)
            return true;
    return false;
}

/* Under our name it would get the signals that pkill and killall aim at memcurve, and they would never be passed on. */
static void take_own_name(const ProcStat *own) {
    static const char NAME[] = "signal-witness";
    char *arguments = program_invocation_name;
    prctl(PR_SET_NAME, NAME);
    if ((guint64)(uintptr_t)arguments < own->arguments_start || (guint64)(uintptr_t)arguments >= own->arguments_end)
        return;
    size_t room = (size_t)(own->arguments_end - (guint64)(uintptr_t)arguments);
    memset(arguments, 0, room);
    g_strlcpy(arguments, NAME, room);
}

static _Noreturn void testify(int socket, const ProcStat *own) {
    take_own_name(own);
    for (Question question; read(socket, &question, sizeof question) == sizeof question;) {
        bool answer = takes_signal(&question, &SENDING_TIME);
        if (write(socket, &answer, sizeof answer) < 0)
            break;
    }
    _exit(0);
}

SignalCheck signal_check_start(void) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return (SignalCheck){0};
    ProcStat own = {0};
    proc_stat(getpid(), &own);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    close(sockets[pid == 0 ? 0 : 1]);
    if (pid == 0)
        testify(sockets[1], &own);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pid < 0)
        close(sockets[0]);
    return (SignalCheck){MAX(pid, 0), sockets[0], getpgrp()};
}

void signal_check_follow(SignalCheck *signal_check, pid_t job) {
    pid_t group = signal_check->pid ? getpgid(job) : -1;
    if (group < 0 || group == signal_check->group)
        return;
    signal_check->group = group;
    /* A group in another session cannot be joined, and then it is enough to leave ours. */
    if (setpgid(signal_check->pid, group) != 0)
        setpgid(signal_check->pid, signal_check->pid);
}

bool signal_check_has_had(SignalCheck *signal_check, const siginfo_t *signal) {
    Question question = {signal->si_signo, signal->si_pid};
    bool answer = false;
    if (signal_check->pid && send(signal_check->socket, &question, sizeof question, MSG_NOSIGNAL) == sizeof question &&
        poll(&(struct pollfd){signal_check->socket, POLLIN, 0}, 1, ANSWER_TIME_MS) == 1 &&
        read(signal_check->socket, &answer, sizeof answer) == sizeof answer)
        return answer;
    signal_check_end(signal_check, false);
    return signal->si_code == SI_KERNEL && (signal->si_signo != SIGHUP || getsid(0) != getpid());
}

void signal_check_end(SignalCheck *signal_check, bool is_reaped) {
    if (!signal_check->pid)
        return;
    close(signal_check->socket);
    if (!is_reaped && kill(signal_check->pid, SIGKILL) == 0)
        waitpid(signal_check->pid, NULL, 0);
    signal_check->pid = 0;
}
