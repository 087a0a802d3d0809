/* Gives the job's threads a trace or a profile function of ours, and never in place of one of the job's own.
 *
 * Such a function is in C and has no object, so sys.gettrace() and sys.getprofile() give None, it takes no frame and
 * copies no variable, and no signal handler runs inside it. */
#include "helper.h"

void *hooks_first_thread(void) {
    return py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Get());
}

bool hooks_are_taken(HookKind kind, PyHook *ours) {
    for (void *thread = hooks_first_thread(); thread; thread = py.PyThreadState_Next(thread))
        if (python_hook_of(thread, kind) && python_hook_of(thread, kind) != ours)
            return true;
    return false;
}

bool hooks_set(HookKind kind, PyHook *ours, bool is_on) {
    __typeof__(*py.set_hook_of) set_one = py.set_hook_of[kind];
    PyHook *hook = is_on ? ours : NULL;
    /* For all threads at once, the interpreter would print an audit hook's refusal. */
    if (py.PySys_Audit(kind == HOOK_TRACE ? "sys.settrace" : "sys.setprofile", NULL) != 0) {
        py.PyErr_Clear();
        return false;
    }
    if (!set_one) {
        __typeof__(py.PyEval_SetTraceAllThreads) set_all =
            kind == HOOK_TRACE ? py.PyEval_SetTraceAllThreads : py.PyEval_SetProfileAllThreads;
        if (!set_all || hooks_are_taken(kind, ours))
            return false;
        set_all(hook, NULL);
        return true;
    }
    bool has_all = true;
    for (void *thread = hooks_first_thread(); thread; thread = py.PyThreadState_Next(thread)) {
        if (python_thread_is_made(thread) && python_hook_of(thread, kind) == (is_on ? NULL : ours) &&
            set_one(thread, hook, NULL) != 0)
            py.PyErr_Clear();
        has_all &= python_hook_of(thread, kind) == hook;
    }
    return has_all;
}
