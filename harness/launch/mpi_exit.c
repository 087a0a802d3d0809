#include "launch/mpi_exit.h"

#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

/* Reading a process's mappings is dear, so the looks grow further apart. */
static const double LOOK_SPACING = 1.25, SHORTEST_INTERVAL_S = 0.1;
enum { SIGN_OFF_TIME_S = 10 };

/* Open MPI loads one of these in MPI_Init: a PMIx library, or a module with its own copy of one. */
static const char *pmix_of(pid_t pid) {
    g_autoptr(GArray) mappings = proc_mappings(pid);
    const char *module = NULL;
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const char *path = g_array_index(mappings, ProcMapping, i).path;
        if (strstr(path, "/libpmix.so"))
            return path;
        module = strstr(path, "/mca_pmix_pmix") ? path : module;
    }
    return module;
}

void mpi_exit_look(MpiExit *call, const Recorder *recorder, bool is_last) {
    double now_s = recorder_now_s(recorder);
    bool has_steps = !isnan(recorder->first_step_s);
    if (call->library || !g_getenv("OMPI_COMM_WORLD_RANK") ||
        !(is_last || now_s >= call->next_look_s || has_steps != call->has_seen_steps))
        return;
    call->has_seen_steps = has_steps;
    call->next_look_s = now_s * LOOK_SPACING + SHORTEST_INTERVAL_S;
    for (guint i = 0; i < recorder->tree->processes->len && !call->library; i++)
        call->library = pmix_of(((const Process *)recorder->tree->processes->pdata[i])->pid);
}

/* Both functions are of the PMIx standard, and return 0 for success. */
static bool sign_on_and_off(const char *path) {
    typedef int Init(void *process, void *information, size_t count);
    typedef int Finalize(const void *information, size_t count);
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    Init *init = library ? G_GNUC_EXTENSION(Init *) dlsym(library, "PMIx_Init") : NULL;
    Finalize *finalize = library ? G_GNUC_EXTENSION(Finalize *) dlsym(library, "PMIx_Finalize") : NULL;
    return init && finalize && init(NULL, NULL, 0) == 0 && finalize(NULL, 0) == 0;
}

/* In a child, so that a library that crashes or hangs cannot take the report with it. */
void mpi_exit_sign_off(const MpiExit *call, GPtrArray *notices) {
    pid_t pid = call->library ? fork() : -1;
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        signal(SIGALRM, SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        alarm(SIGN_OFF_TIME_S);
        _exit(!sign_on_and_off(call->library));
    }
    int status = 0;
    if (call->library && (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0))
        text_note(notices,
                  "--duration ended the ranks before MPI_Finalize, for which mpirun may fail the job; give mpirun "
                  "--mca orte_allowed_exit_without_sync 1, or put memcurve before it");
}
