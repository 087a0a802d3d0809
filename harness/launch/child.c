#include "launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/secrets.h"

enum { LOOK_NS = 5000000, KILLED_STATUS = 128 };

static sigset_t caught;
static bool was_interrupted;

void child_catch_signals(void) {
    const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&caught);
    for (size_t i = 0; i < G_N_ELEMENTS(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && (action.sa_handler != SIG_IGN || ending[i] != SIGHUP))
            sigaddset(&caught, ending[i]);
    }
    sigprocmask(SIG_BLOCK, &caught, NULL);
}

bool child_was_interrupted(void) {
    return was_interrupted |= sigtimedwait(&caught, NULL, &(struct timespec){0}) > 0;
}

static void unblock_signals(gpointer unused) {
    sigprocmask(SIG_UNBLOCK, &caught, NULL);
}

static int await(GPid child) {
    int status = 0;
    for (siginfo_t signal; waitpid(child, &status, WNOHANG) == 0;) {
        if (sigtimedwait(&caught, &signal, &(struct timespec){.tv_nsec = LOOK_NS}) < 0)
            continue;
        if (signal.si_code != SI_KERNEL) /* a terminal has signalled the whole group */
            kill(child, signal.si_signo);
        was_interrupted = true;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_STATUS + WTERMSIG(status);
}

static char *take_text(int file) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

bool child_run(const Child *child, ChildResult *result, GError **error) {
    *result = (ChildResult){0};
    if (child_was_interrupted())
        return error_set(error, "interrupted");
    int output = child->log ? open(child->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600)
                            : memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return error_set(error, "cannot write %s: %s", child->log ? child->log : "to memory", g_strerror(errno));
    int errors = child->log ? dup(output) : memfd_create("errors", MFD_CLOEXEC);
    GPid pid = 0;
    bool has_started = g_spawn_async_with_fds(child->folder, child->command, child->environment,
                                              G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, unblock_signals, NULL,
                                              &pid, -1, output, errors, error);
    if (has_started)
        result->status = await(pid);
    if (!child->log)
        *result = (ChildResult){result->status, take_text(output), take_text(errors)};
    close(output);
    if (errors >= 0)
        close(errors);
    return has_started && (!child_was_interrupted() || error_set(error, "interrupted"));
}

char *child_ask(const Child *child, GError **error) {
    g_auto(ChildResult) result;
    if (!child_run(child, &result, error))
        return NULL;
    if (result.status == 0)
        return g_steal_pointer(&result.output);
    const char *said = result.errors && *result.errors ? result.errors : "it failed without a word";
    const char *cause = strstr(said, "fatal: ") ? strstr(said, "fatal: ") : g_strrstr(said, "ERROR: ");
    cause = cause ? cause : strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
    g_autofree char *line = g_strndup(cause, strcspn(cause, "\n")), *masked = secrets_mask(line);
    error_set(error, "%s", masked);
    return NULL;
}

void child_result_clear(ChildResult *result) {
    g_free(result->output);
    g_free(result->errors);
}
