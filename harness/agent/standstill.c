/* Holds the job's threads while the search has their objects in its hands.
 *
 * The search is written in Python, and so has to pass the GIL on. A thread that ran meanwhile would find a file that it
 * has dropped still open, or an array with one reference too many. So each waits at its next line or call. */
#include "helper.h"

/* Changed only under the GIL. */
static uint32_t is_held;
static int64_t latest_end_ns;

void standstill_wait(void) {
    while (is_held && !thread_state.is_aside && agent_now_ns() < latest_end_ns) {
        int64_t deadline_ns = latest_end_ns;
        void *state = py.PyEval_SaveThread();
        helper_wait_while(&is_held, true, deadline_ns);
        py.PyEval_RestoreThread(state);
    }
}

static int on_call(PyObject *self, PyObject *frame, int event, PyObject *argument) {
    if (!is_held || thread_state.is_aside)
        py.PyEval_SetProfile(NULL, NULL);
    standstill_wait();
    return 0;
}

int64_t memcurve_agent_hold_threads(void) {
    if (!python_has_layout() || !thread_state.is_aside) /* outside a task, nothing would let them go */
        return false;
    if (!is_held)
        latest_end_ns = agent_now_ns() + LONGEST_WAIT_NS;
    STORE(is_held, true);
    resizing_guard();
    lines_hold(true);
    return hooks_set(HOOK_PROFILE, on_call, true);
}

void standstill_end(void) {
    if (!is_held)
        return;
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    py.PyErr_Fetch(&type, &value, &traceback);
    hooks_set(HOOK_PROFILE, on_call, false);
    lines_hold(false);
    py.PyErr_Restore(type, value, traceback);
    STORE(is_held, false);
    helper_wake(&is_held);
}
