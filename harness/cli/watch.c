/* memcurve watch PID */
#include "cli/commands.h"
#include "probe/proc.h"

ExitStatus command_watch(const Options *options, GError **error) {
    const char *text = options->operands->pdata[0];
    guint64 number = 0;
    ProcStat stat;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &number, NULL)) {
        error_set(error, "'%s' is no process id", text);
        return EXIT_USAGE;
    }
    pid_t pid = (pid_t)number;
    if (!proc_stat(pid, &stat) || stat.has_exited || proc_resident(pid).anon < 0) {
        error_set(error, "there is no process %d, or /proc does not show its memory", pid);
        return EXIT_USAGE;
    }
    g_auto(Policy) policy;
    policy_init(&policy);
    Identity identity = identity_alone();
    g_autoptr(json_t) details = json_pack("{si s[o]}", "pid", pid, "command", json_text(stat.name));
    return live_run(options, &identity, &(LiveRun){.plan.pid = pid, .name = stat.name, .details = details}, &policy,
                    error);
}
