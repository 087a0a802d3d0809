#include "launch/meeting.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "base/status.h"
#include "probe/proc.h"
#include "store/writer.h"

/* A rank that failed must not keep the others long in their collectives; one that was signalled has a second left. */
static const double AFTER_FAILURE_S = 3, AFTER_SIGNAL_S = 0.3;
/* A watcher that has not begun by then never will, or cannot see this folder. */
static const double TO_BEGIN_S = 10;
/* A rank that has been idle for so long hangs. One that is busy may be saving the model, and is never cut off. */
static const double IDLE_S = 20, BUSY_S = 600, LOOK_INTERVAL_S = 2;
static const double REPORTING_S = 300, OTHER_HOSTS_REPORTING_S = 2;

typedef struct {
    const Meeting *meeting;
    double arrived_s, deadline_s;
    double busy_mark, busy_s, looked_s; /* what the others last said of their work, and when that changed */
    guint awaited;                      /* all before it have ended */
    GArray *present;
} Wait;

static double now_s(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static char *verdict_path(const char *folder) {
    return g_build_filename(folder, FOLDER_VERDICT_FILE, NULL);
}

static json_t *report_of(const Wait *wait, guint index) {
    g_autofree char *path = folder_watcher_path(wait->meeting->folder, g_array_index(wait->present, int, index));
    return folder_read_json(path, NULL);
}

static bool present_have_ended(Wait *wait) {
    const Identity *identity = wait->meeting->identity;
    if (!wait->present || (int)wait->present->len < identity->watchers || identity->is_open) {
        g_clear_pointer(&wait->present, g_array_unref);
        wait->present = folder_list(wait->meeting->folder, "watchers", "", ".json");
        wait->awaited = 0;
    }
    for (; wait->awaited < wait->present->len; wait->awaited++) {
        g_autoptr(json_t) report = report_of(wait, wait->awaited);
        if (!json_object_get(report, "ended") && g_array_index(wait->present, int, wait->awaited) != identity->watcher)
            return false;
    }
    return true;
}

/* Hosts' clocks may differ, so all that counts is whether the others' figures change. */
static bool others_are_idle(Wait *wait) {
    if (now_s() - wait->looked_s >= LOOK_INTERVAL_S) {
        double mark = 0;
        for (guint i = wait->awaited; i < wait->present->len; i++) {
            g_autoptr(json_t) report = report_of(wait, i);
            mark += json_number_value(json_object_get(report, "busy_s"));
        }
        wait->looked_s = now_s();
        wait->busy_s = mark != wait->busy_mark ? wait->looked_s : wait->busy_s;
        wait->busy_mark = mark;
    }
    return now_s() - wait->busy_s > IDLE_S;
}

static bool is_time_to_report(Wait *wait) {
    const Meeting *meeting = wait->meeting;
    bool have_ended = present_have_ended(wait), all_have_begun = (int)wait->present->len >= meeting->identity->watchers;
    if (now_s() > wait->deadline_s)
        return true;
    if (have_ended)
        return all_have_begun ||
               meeting->outcome->seconds + now_s() - wait->arrived_s > MAX(TO_BEGIN_S, meeting->rank_wait_s);
    return isinf(wait->deadline_s) && !meeting->identity->is_standing && others_are_idle(wait);
}

/* The first to create the file reports. Where it cannot be created at all, better several reports than none. */
static bool volunteer(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0 || errno != EEXIST;
}

static bool wait_for_others(Wait *wait, const char *path, int *status) {
    double stay_s =
        wait->meeting->identity->is_standing ? TO_BEGIN_S : BUSY_S; /* a cluster may lose a node and go on */
    for (double patience_s = REPORTING_S, claimed_s = INFINITY;;) {
        char text[16];
        guint64 announced = 0;
        if (proc_read_file(path, text, sizeof text) &&
            g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, G_MAXUINT8, &announced, NULL)) {
            *status = (int)announced;
            return false;
        }
        if (access(path, F_OK) == 0) {
            claimed_s = MIN(claimed_s, now_s());
            if (now_s() > claimed_s + patience_s) {
                *status = MAX(*status, EXIT_INCONCLUSIVE);
                return false;
            }
        } else if (is_time_to_report(wait)) {
            if (volunteer(path))
                return true;
        } else if (isinf(wait->deadline_s) && now_s() > wait->arrived_s + stay_s) {
            if (wait->meeting->identity->watcher == g_array_index(wait->present, int, wait->awaited == 0))
                g_printerr("memcurve: rank %d is still busy, and will report for all when it ends\n",
                           g_array_index(wait->present, int, wait->awaited));
            return false;
        }
        long pause_ns = now_s() - wait->arrived_s < 5 ? 20000000 : 200000000;
        int signal = sigtimedwait(&wait->meeting->outcome->handled, NULL, &(struct timespec){.tv_nsec = pause_ns});
        if (signal == SIGTERM || signal == SIGINT) {
            wait->deadline_s = MIN(wait->deadline_s, now_s() + AFTER_SIGNAL_S);
            patience_s = TO_BEGIN_S;
        }
    }
}

bool meeting_attend(const Meeting *meeting, int *status) {
    Ending ending = meeting->outcome->ending;
    *status = ending == ENDING_FINISHED ? EXIT_PASS : EXIT_JOB_FAILED;
    if (identity_is_alone(meeting->identity))
        return true;
    double patience_s = ending == ENDING_INTERRUPTED ? AFTER_SIGNAL_S
                        : ending == ENDING_FAILED    ? AFTER_FAILURE_S
                        : meeting->rank_wait_s > 0   ? meeting->rank_wait_s
                                                     : INFINITY;
    Wait wait = {meeting, .arrived_s = now_s(), .deadline_s = now_s() + patience_s, .busy_s = now_s(),
                 .looked_s = now_s()};
    g_autofree char *path = verdict_path(meeting->folder);
    bool reports = wait_for_others(&wait, path, status);
    g_clear_pointer(&wait.present, g_array_unref);
    return reports;
}

void meeting_announce(const Meeting *meeting, int status) {
    g_autofree char *path = verdict_path(meeting->folder), *text = g_strdup_printf("%d\n", status);
    g_autoptr(GArray) present = folder_list(meeting->folder, "watchers", "", ".json");
    if (identity_is_alone(meeting->identity))
        return;
    /* Hosts that have folders of their own get the time to write in them, before this status ends them all. */
    if (status != EXIT_PASS && (int)present->len < meeting->identity->watchers &&
        meeting->outcome->ending == ENDING_FINISHED)
        g_usleep((gulong)(OTHER_HOSTS_REPORTING_S * G_USEC_PER_SEC));
    /* Failing that, as on a full disk, our own exit makes the launcher end the others. */
    writer_replace(path, text, NULL);
}
