/* What the agent does for the Python package beyond memcurve.h. memcurve/_agent.py is the other end. All need the GIL,
 * unless they say otherwise. */
#ifndef MEMCURVE_HELPER_H
#define MEMCURVE_HELPER_H

#include "python_api.h"

#pragma GCC visibility push(hidden)

/* Why a task is called. It is given a sum of these. */
enum {
    ASKED_AT_STEP = 1,
    ASKED_BETWEEN_STEPS = 2,
    ASKED_AT_TURN = 4,    /* of an epoch or a phase */
    ASKED_AFTER_RISE = 8, /* with one of the first two: something has risen yet again */
    ASKED_ALONE = 16,     /* nothing of the job's can run until the task returns */
    ASKED_FOR_POOLS = 32,
    ASKED_TO_LEAVE = 64,
};

/* helper.c. The search returns how many polls its next call is to stand for, or 0 to be left until the next rise. The
 * reader of pools returns the milliseconds until it is due again. With NULL a task ends. */
EXPORT void memcurve_agent_set_task(Task task, PyObject *function);
/* A step, an epoch or a phase, and then the search if it is due. */
EXPORT void memcurve_agent_mark(int request, const char *name, int64_t count);
/* Without the GIL: waits for the helper to leave. It comes back with the job's next thread, or when it is recalled in a
 * process that has others. */
EXPORT void memcurve_agent_dismiss_helper(void);
EXPORT void memcurve_agent_recall_helper(void);

/* So long at most does a thread of the job's wait for the helper, in case that needs something which the thread has. */
#define LONGEST_WAIT_NS 2000000000LL
/* Without the GIL: until the word has changed, or agent_now_ns() has reached the deadline. */
void helper_wait_while(uint32_t *word, uint32_t value, int64_t deadline_ns);
void helper_wake(uint32_t *word);

/* standstill.c. Holds the job's other threads until the task returns, and says whether it has them all. */
EXPORT int64_t memcurve_agent_hold_threads(void);
void standstill_wait(void);
void standstill_end(void);

/* hooks.c. The newest thread comes first. */
void *hooks_first_thread(void);
bool hooks_are_taken(HookKind kind, PyHook *ours);
/* Returns whether that has reached every thread. */
bool hooks_set(HookKind kind, PyHook *ours, bool is_on);

/* resizing.c: to be called before the job runs on with a hook of ours. */
void resizing_guard(void);

/* borrowed.c. Not every object can be borrowed, and one that is not counts as gone. */
typedef uint16_t LoanNumber;
enum { NO_LOAN };
LoanNumber borrowed_begin(PyObject *object);
/* To be called before borrowed_object(), whenever the job has run. */
void borrowed_check(void);
/* NULL once the object has gone. */
PyObject *borrowed_object(LoanNumber number);
void borrowed_end(LoanNumber number);

/* rises.c: each returns the reasons to call the search now, or 0. They need no GIL. */
void rises_start(void);
uint32_t rises_at_step(void);
uint32_t rises_between_steps(uint32_t tick);
uint32_t rises_at_turn(void);

/* lines.c. A probe looks at one object after each line, to see whether the holder numbered `holder` has grown. */
typedef enum {
    PROBE_LENGTH,   /* of a list, dict, set or deque */
    PROBE_ENTRY,    /* what a dict has under `key` */
    PROBE_VALUES,   /* all that a dict has */
    PROBE_ITEMS,    /* what a list has at `slot`, or in all places if that is negative */
    PROBE_VARIABLE, /* what the frames of a code object have under the name `key`, at `slot` */
    PROBE_LINE,     /* how often the line `slot` has run, of the file that the object names */
} ProbeKind;

EXPORT void memcurve_agent_add_probe(int holder, ProbeKind kind, PyObject *object, PyObject *key, ssize_t slot);
/* Watches at most so many lines, and returns whether it can. It adds each sighting to the list: the holder's number, a
 * Sighting, a code object and a line for each frame from the innermost, and None. */
EXPORT int64_t memcurve_agent_watch_lines(PyObject *sightings, int64_t most_lines);
/* How many of those are left. Negative once the watch is over: -1 less that many. */
EXPORT int64_t memcurve_agent_lines_left(void);
EXPORT void memcurve_agent_end_lines(void);
/* Has each line wait for the end of a standstill, whether or not lines are watched. */
void lines_hold(bool is_on);
/* Copies a frame's variables, whose names are given in the order of their slots, into a dict. */
EXPORT void memcurve_agent_copy_variables(PyObject *frame, PyObject *names, PyObject *copy);

/* python.c. Whether a getset descriptor, whose objects have so many bytes, has a setter. */
EXPORT long memcurve_agent_is_settable(PyObject *descriptor, size_t bytes);

/* references.c. Adds a function to those whose references the next watch of lines looks at. `names` are its variables,
 * by their slots or else in `globals`. At end_lines(), `result` gains five items for each suspect: the code, the
 * line, the variable, the first code that the line called or None, and the object or None if that has gone. */
EXPORT void memcurve_agent_watch_references(PyObject *result, PyObject *code, PyObject *names, PyObject *globals);
bool references_are_watched(void);
/* Returns what it has cost, in looks at an object. */
int64_t references_look(PyObject *frame, bool is_call, bool is_return);
void references_end(void);

/* torch.c: whether the job's PyTorch has the function through which the agent hears of its blocks. */
EXPORT int64_t memcurve_agent_hears_torch(void);

/* calls.c. Both return a new function that has no Python frame, and so shows in no traceback and moves no warning. */
/* `parts` is (function, begin). begin(arguments, keywords) comes first and returns None, or what is to be called after
 * the function with its exception or None. */
EXPORT PyObject *memcurve_agent_surround(PyObject *parts);
/* For where Python would drop an exception, as in __del__: it is raised at the main thread's next instruction. */
EXPORT PyObject *memcurve_agent_keep_exceptions(PyObject *function);
/* Has either take the instance first, when it is found in a class. */
EXPORT PyObject *memcurve_agent_as_method(PyObject *function);

#pragma GCC visibility pop

#endif
