/* Runs another program to its end, for the commands that run many: the suite and the bisection. */
#ifndef MEMCURVE_CHILD_H
#define MEMCURVE_CHILD_H

#include "base/error.h"

typedef struct {
    char **command;
    char **environment; /* NULL: ours */
    const char *folder; /* NULL: ours */
    const char *log;    /* takes all that it prints. With NULL it is returned. */
} Child;

typedef struct {
    int status;            /* as a shell gives it */
    char *output, *errors; /* where there is no log */
} ChildResult;

/* From now on a signal that would end this process goes to the running child, and no further child starts. */
void child_catch_signals(void);
bool child_was_interrupted(void);
/* Fails if it cannot be started, or on such a signal. */
bool child_run(const Child *child, ChildResult *result, GError **error);
/* Returns its standard output, stripped. If its status is not 0, the error has the last of what it said. */
char *child_ask(const Child *child, GError **error);
void child_result_clear(ChildResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChildResult, child_result_clear)

#endif
