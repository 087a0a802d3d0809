/* The command line. */
#ifndef MEMCURVE_OPTIONS_H
#define MEMCURVE_OPTIONS_H

#include "import/log.h"
#include "launch/duration.h"
#include "report/report.h"

typedef enum {
    COMMAND_SCENARIO = 1 << 0,
    COMMAND_JOB = 1 << 1, /* -- COMMAND */
    COMMAND_WATCH = 1 << 2,
    COMMAND_CHECK = 1 << 3,
    COMMAND_COMPARE = 1 << 4,
    COMMAND_REPORT = 1 << 5,
    COMMAND_LIST = 1 << 6,
    COMMAND_DOCTOR = 1 << 7,
    COMMAND_SUITE = 1 << 8,
    COMMAND_BASELINE = 1 << 9,
    COMMAND_BISECT = 1 << 10,
} Command;

/* Strings are interned, or point into argv. */
typedef struct {
    Command command;
    bool help, version, man_page, reference, bash_completion;
    const char *name;    /* the first word: a command's or a scenario's */
    GPtrArray *operands; /* the words after it, with a NULL at the end */
    char **job;          /* all after "--" */

    const char *out;
    bool force, no_agent, no_cupti, no_holders, fail_fast, no_default_suppressions;
    Duration duration;
    double timeout_s, rank_wait_s;
    Format format;
    Policy rules; /* from options alone; the files' come before them */
    GPtrArray *limits_files, *suppressions_files;
    const char *baseline;
    LogOptions log;

    const char *good, *bad, *package;
    GPtrArray *passed_on; /* the words of the options that a bisection gives to each run */

    const char *variant, *backend, *twist;
    gint64 steps, epochs, seed, devices, scale; /* 0 where not given */
    double device_memory;
    const char *checkpoints;
    const char *ranks, *launcher;
} Options;

bool options_parse(Options *options, int argc, char **argv, GError **error);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Adds the rules of the files that the options name, and then the options' own. */
bool options_policy(const Options *options, const char *scenario, Policy *policy, GError **error);
/* For one command, or for all where it is 0. */
char *options_help(Command command);
char *options_man_page(void);
/* The tables of docs/commands.md. */
char *options_reference(void);
char *options_bash_completion(void);

#endif
