#include "launch/meeting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/proc.h"
#include "store/results.h"
#include "store/writer.h"

/* A rank that failed must not keep the others long in their collectives; one that was signalled has a second left. */
static const double PATIENCE_S[] = {[ENDING_FINISHED] = 10, [ENDING_FAILED] = 3, [ENDING_INTERRUPTED] = 0.3};
static const double REPORTING_S = 300;

static char *verdict_path(const char *folder) {
    return g_build_filename(folder, ".verdict", NULL);
}

static bool has_ended(const char *folder, int watcher) {
    g_autofree char *path = folder_watcher_path(folder, watcher);
    g_autoptr(json_t) report = folder_read_json(path, NULL);
    return json_object_get(report, "ended") != NULL;
}

static bool all_have_begun(const char *folder, const Identity *identity) {
    g_autoptr(GArray) numbers = folder_list(folder, "watchers", "", ".json");
    return (int)numbers->len >= identity->watchers;
}

/* The first to create the file reports. Where it cannot be created at all, better several reports than none. */
static bool volunteer(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0 || errno != EEXIST;
}

static double now_s(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

bool meeting_attend(const char *folder, const Identity *identity, Ending ending, const sigset_t *handled, int *status) {
    g_autofree char *path = verdict_path(folder);
    double deadline_s = now_s() + PATIENCE_S[ending];
    bool interrupted = ending == ENDING_INTERRUPTED;
    *status = ending == ENDING_FINISHED ? EXIT_PASS : EXIT_JOB_FAILED;
    for (int awaited = 0; identity->watchers > 1;) {
        char text[16];
        if (proc_read_file(path, text, sizeof text)) {
            *status = (int)strtol(text, NULL, 10);
            return false;
        }
        if (access(path, F_OK) == 0) {
            if (now_s() > deadline_s + (interrupted ? PATIENCE_S[ENDING_FINISHED] : REPORTING_S)) {
                *status = MAX(*status, EXIT_INCONCLUSIVE);
                return false;
            }
        } else {
            while (awaited < identity->watchers && has_ended(folder, awaited))
                awaited++;
            bool gives_up = awaited < identity->watchers && now_s() > deadline_s;
            /* Ranks that are still at work will report for us, and their status will be the job's. */
            if (gives_up && ending == ENDING_FINISHED && !interrupted && all_have_begun(folder, identity))
                return false;
            if ((awaited == identity->watchers || gives_up) && volunteer(path))
                return true;
        }
        int signal = sigtimedwait(handled, NULL, &(struct timespec){.tv_nsec = 20000000});
        if (signal == SIGTERM || signal == SIGINT) {
            interrupted = true;
            deadline_s = MIN(deadline_s, now_s() + PATIENCE_S[ENDING_INTERRUPTED]);
        }
    }
    return true;
}

void meeting_announce(const char *folder, const Identity *identity, int status) {
    g_autofree char *path = verdict_path(folder), *text = g_strdup_printf("%d\n", status);
    /* Failing that, as on a full disk, our own exit makes the launcher end the others. */
    if (identity->watchers > 1)
        writer_replace(path, text, NULL);
}
