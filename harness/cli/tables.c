#include "cli/tables.h"

#include <string.h>

enum {
    STARTS = COMMAND_SCENARIO | COMMAND_JOB,
    LIVE = STARTS | COMMAND_WATCH,
    JUDGES = LIVE | COMMAND_CHECK | COMMAND_REPORT,
    READS = COMMAND_CHECK | COMMAND_COMPARE | COMMAND_BASELINE,
    COMPARES = COMMAND_COMPARE | COMMAND_BASELINE | COMMAND_BISECT,
    SCENARIOS = COMMAND_SCENARIO | COMMAND_SUITE,
    WRITES = LIVE | COMMAND_CHECK | COMMAND_COMPARE | COMMAND_SUITE | COMMAND_BISECT,
    ANY = ~0,
};

const CommandForm COMMANDS[] = {
    {COMMAND_SCENARIO, NULL, "memcurve SCENARIO", "run a known bug or its fix",
     "mpirun -np 4 memcurve loss-accumulation --variant fixed", 0, 0},
    {COMMAND_JOB, NULL, "memcurve -- COMMAND...", "watch any job",
     "memcurve --max-growth host.heap=1KiB/step -- torchrun --nproc-per-node 2 train.py", 0, 0},
    {COMMAND_WATCH, "watch", "memcurve watch PID", "watch a running job from outside",
     "memcurve watch 4242 --timeout 10min", 1, 1},
    {COMMAND_CHECK, "check", "memcurve check PATH...", "judge run folders or other tools' logs",
     "memcurve check gpu.csv", 1, G_MAXUINT},
    {COMMAND_COMPARE, "compare", "memcurve compare BASE NEW", "hold a run or a suite against a baseline",
     "memcurve compare runs/main runs/branch", 2, 2},
    {COMMAND_BASELINE, "baseline", "memcurve baseline RUN...", "print a baseline that is meant to be committed",
     "memcurve baseline runs/main >memory.csv", 1, G_MAXUINT},
    {COMMAND_BISECT, "bisect", "memcurve bisect --good A --bad B -- COMMAND...",
     "find the commit or release that changed the memory", "memcurve bisect --good v1.4 --bad HEAD -- python train.py",
     0, 0},
    {COMMAND_REPORT, "report", "memcurve report DIR", "write a run folder's reports again", "memcurve report runs/main",
     1, 1},
    {COMMAND_SUITE, "suite", "memcurve suite [SCENARIO...]", "run the scenarios, and hold each to its prediction",
     "memcurve suite --ranks 2 --out suites/new", 0, G_MAXUINT},
    {COMMAND_LIST, "list", "memcurve list", "list the scenarios", "memcurve list", 0, 0},
    {COMMAND_DOCTOR, "doctor", "memcurve doctor", "say what can be measured on this machine", "memcurve doctor", 0, 0},
    {0},
};

static void *field(const Option *option, Options *options) {
    return (char *)options + option->detail;
}

static bool take_switch(const Option *option, Options *options, const char *text, GError **error) {
    return *(bool *)field(option, options) = true;
}

static bool take_text(const Option *option, Options *options, const char *text, GError **error) {
    *(const char **)field(option, options) = text;
    return true;
}

static bool take_another(const Option *option, Options *options, const char *text, GError **error) {
    g_ptr_array_add(*(GPtrArray **)field(option, options), (char *)text);
    return true;
}

/* The choices are those that the help shows. */
static int choice_of(const Option *option, const char *text, GError **error) {
    g_auto(GStrv) choices = g_strsplit(option->value, "|", -1);
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0)
            return i;
    error_set(error, "choose one of %s", option->value);
    return -1;
}

static bool take_word(const Option *option, Options *options, const char *text, GError **error) {
    return choice_of(option, text, error) >= 0 && take_text(option, options, text, error);
}

static bool take_format(const Option *option, Options *options, const char *text, GError **error) {
    int choice = choice_of(option, text, error);
    options->format = (Format)MAX(choice, 0);
    return choice >= 0;
}

static bool take_decimal(const Option *option, Options *options, const char *text, GError **error) {
    options->log.decimal = (Decimal)(choice_of(option, text, error) + DECIMAL_POINT);
    return options->log.decimal != DECIMAL_UNKNOWN;
}

static bool take_number(const Option *option, Options *options, const char *text, GError **error) {
    gint64 *number = field(option, options), least = number != &options->seed,
           most = number == &options->devices ? 64
                  : number == &options->scale ? 4096
                                              : G_MAXINT32;
    most = number == &options->seed ? G_MAXINT64 : most;
    return g_ascii_string_to_signed(text, 10, least, most, number, NULL) ||
           error_set(error, "give a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, least, most);
}

static bool take_limit(const Option *option, Options *options, const char *text, GError **error) {
    return policy_add_limit(&options->rules, (LimitKind)option->detail, text, error);
}

static bool take_warm_up(const Option *option, Options *options, const char *text, GError **error) {
    return policy_set_warm_up(&options->rules, text, error);
}

static bool take_time(const Option *option, Options *options, const char *text, GError **error) {
    double *seconds = field(option, options);
    return quantity_duration(text, seconds, error) && (*seconds > 0 || error_set(error, "give a time above 0"));
}

static bool take_duration(const Option *option, Options *options, const char *text, GError **error) {
    return duration_parse(text, &options->duration, error);
}

static bool take_device_memory(const Option *option, Options *options, const char *text, GError **error) {
    return quantity_size(text, &options->device_memory, error) &&
           ((options->device_memory >= 1 && options->device_memory < 1e18) ||
            error_set(error, "give a size such as 64MiB"));
}

static bool take_unit(const Option *option, Options *options, const char *text, GError **error) {
    options->log.unit = quantity_unit(text);
    return options->log.unit > 0 || error_set(error, "use B, KiB, MiB, GiB, kB, MB or GB");
}

#define AT(member) offsetof(Options, member)

const Option OPTIONS[] = {
    {"variant", "leaky|fixed", COMMAND_SCENARIO, take_word, AT(variant), "the bug (the default) or its fix"},
    {"backend", "auto|cuda|cpu", SCENARIOS, take_word, AT(backend), "auto takes the CPU where there is no GPU"},
    {"steps", "N", COMMAND_SCENARIO, take_number, AT(steps), "a scenario's steps in all"},
    {"epochs", "N", COMMAND_SCENARIO, take_number, AT(epochs), "epochs, of 20 steps unless --steps is given too"},
    {"seed", "S", SCENARIOS, take_number, AT(seed), "the seed of a scenario's data and weights"},
    {"scale", "N", SCENARIOS, take_number, AT(scale), "a model of N times the 85,000 parameters"},
    {"with", "TWIST", COMMAND_SCENARIO, take_text, AT(twist), "another form of the scenario, where it has one"},
    {"ranks", "N,N...", COMMAND_SUITE, take_text, AT(ranks), "the rank counts to try; by default 1,2,4"},
    {"launcher", "COMMAND", COMMAND_SUITE, take_text, AT(launcher),
     "what goes before the rank count; by default 'mpirun -np'"},
    {"devices", "N", SCENARIOS, take_number, AT(devices), "use at most N devices on a host"},
    {"device-memory", "SIZE", COMMAND_SCENARIO, take_device_memory, 0, "run out of device memory at this size"},
    {"checkpoints", "DIR", COMMAND_SCENARIO, take_text, AT(checkpoints), "keep the scenario's checkpoints there"},
    {"max-growth", "[METRIC=]SIZE/UNIT", JUDGES, take_limit, LIMIT_GROWTH,
     "the fastest growth that passes; UNIT is step, epoch, s, min or h"},
    {"max-peak", "[METRIC=]SIZE", JUDGES, take_limit, LIMIT_PEAK, "the highest peak that passes, on each rank"},
    {"max-skew", "[METRIC=]SIZE", JUDGES, take_limit, LIMIT_SKEW,
     "how far a rank or a device may lie above the lowest"},
    {"capacity", "[METRIC=]SIZE", JUDGES, take_limit, LIMIT_CAPACITY, "what the forecast counts down to"},
    {"limits", "FILE", JUDGES, take_another, AT(limits_files), "the same limits, from a CSV file"},
    {"baseline", "FILE|DIR", JUDGES, take_text, AT(baseline), "fail on a regression against this baseline or run"},
    {"good", "VERSION", COMMAND_BISECT, take_text, AT(good), "a commit or release that takes less memory"},
    {"bad", "VERSION", COMMAND_BISECT, take_text, AT(bad), "one that takes more; it may be the earlier"},
    {"package", "NAME", COMMAND_BISECT, take_text, AT(package), "search this package's releases, and not commits"},
    {"suppressions", "FILE", JUDGES | COMPARES, take_another, AT(suppressions_files),
     "call sites to excuse, from a CSV file"},
    {"no-default-suppressions", NULL, STARTS, take_switch, AT(no_default_suppressions),
     "excuse only the call sites that you list"},
    {"warmup", "N|N%|Ns", JUDGES | COMPARES, take_warm_up, 0,
     "judge only what follows so many steps, this share or this time"},
    {"column", "NAME", READS, take_another, AT(log.columns), "a log's column to judge, by name or number"},
    {"unit", "U", READS, take_unit, 0, "the unit of a log's values, such as MiB"},
    {"decimal", "point|comma", READS, take_decimal, 0, "the decimal mark, where a log does not show it"},
    {"pattern", "REGEX", READS, take_text, AT(log.pattern),
     "read a log's lines by the named groups of this regular expression"},
    {"out", "DIR", WRITES, take_text, AT(out), "the folder for the results"},
    {"force", NULL, WRITES, take_switch, AT(force), "replace the results that are in that folder"},
    {"format", "text|csv|json", JUDGES | COMMAND_COMPARE | COMMAND_SUITE | COMMAND_BISECT, take_format, 0,
     "csv and json go to standard output"},
    {"explain", NULL, JUDGES, take_switch, AT(rules.explain), "show each rule that was tried, with its figures"},
    {"no-agent", NULL, LIVE, take_switch, AT(no_agent), "watch from outside only, with no heap, steps or lines"},
    {"no-cupti", NULL, STARTS | COMMAND_BISECT, take_switch, AT(no_cupti),
     "leave CUPTI to a profiler that the job starts"},
    {"no-holders", NULL, STARTS | COMMAND_BISECT, take_switch, AT(no_holders), "leave the job's Python objects alone"},
    {"duration", "TIME|Nstep|Nepoch", LIVE | COMMAND_BISECT, take_duration, 0,
     "end the job there, and exit by the verdict"},
    {"fail-fast", NULL, LIVE, take_switch, AT(fail_fast),
     "end the job at a broken peak limit, or after three failing checks in a row"},
    {"timeout", "TIME", LIVE | COMMAND_BISECT, take_time, AT(timeout_s),
     "end the job after this long, as a failure; as in 90s or 5min"},
    {"rank-wait", "TIME", STARTS, take_time, AT(rank_wait_s), "how long finished ranks wait for the rest"},
    {"help", NULL, ANY, take_switch, AT(help), "list the commands and options"},
    {"version", NULL, ANY, take_switch, AT(version), "print the version"},
    {"man-page", NULL, ANY, take_switch, AT(man_page), NULL},
    {"reference", NULL, ANY, take_switch, AT(reference), NULL},
    {"bash-completion", NULL, ANY, take_switch, AT(bash_completion), NULL},
    {0},
};
