/* Python functions that are written in C, so that they add no frame to the job's stack. */
#include "helper.h"

enum { TAKES_ARGUMENTS_AND_KEYWORDS = 3 };

typedef struct {
    PyObject *type, *value, *traceback;
} Exception;

static Exception take_exception(void) {
    Exception taken;
    py.PyErr_Fetch(&taken.type, &taken.value, &taken.traceback);
    return taken;
}

static void forget_exception(Exception exception) {
    py.Py_DecRef(exception.type);
    py.Py_DecRef(exception.value);
    py.Py_DecRef(exception.traceback);
}

/* What `end` raises is the job's, from a signal handler, and takes the place of the function's outcome. */
static PyObject *finish(PyObject *end, PyObject *result) {
    Exception raised = take_exception();
    if (raised.type)
        py.PyErr_NormalizeException(&raised.type, &raised.value, &raised.traceback);
    PyObject *ended = py.PyObject_CallFunctionObjArgs(end, raised.value ? raised.value : py.none, NULL);
    if (!ended) {
        forget_exception(raised);
        py.Py_DecRef(result);
        return NULL;
    }
    py.Py_DecRef(ended);
    py.PyErr_Restore(raised.type, raised.value, raised.traceback);
    return result;
}

static PyObject *call_surrounded(PyObject *parts, PyObject *arguments, PyObject *keywords) {
    PyObject *end =
        py.PyObject_CallFunctionObjArgs(py.PyTuple_GetItem(parts, 1), arguments, keywords ? keywords : py.none, NULL);
    PyObject *result = end ? py.PyObject_Call(py.PyTuple_GetItem(parts, 0), arguments, keywords) : NULL;
    if (end && end != py.none)
        result = finish(end, result);
    py.Py_DecRef(end);
    return result;
}

PyObject *memcurve_agent_surround(PyObject *parts) {
    static PyMethodDef definition = {"surrounded", call_surrounded, TAKES_ARGUMENTS_AND_KEYWORDS, NULL};
    return python_api_find() ? py.PyCFunction_NewEx(&definition, parts, NULL) : NULL;
}

static Exception kept; /* guarded by the GIL */

static int raise_kept(void *unused) {
    Exception exception = kept;
    kept = (Exception){0};
    py.PyErr_Restore(exception.type, exception.value, exception.traceback);
    return exception.type ? -1 : 0;
}

static PyObject *call_keeping_exceptions(PyObject *function, PyObject *arguments, PyObject *keywords) {
    PyObject *result = py.PyObject_Call(function, arguments, keywords);
    if (result || kept.type || py.Py_AddPendingCall(raise_kept, NULL) != 0)
        return result;
    kept = take_exception();
    py.Py_IncRef(py.none);
    return py.none;
}

PyObject *memcurve_agent_keep_exceptions(PyObject *function) {
    static PyMethodDef definition = {"keeping", call_keeping_exceptions, TAKES_ARGUMENTS_AND_KEYWORDS, NULL};
    return python_api_find() ? py.PyCFunction_NewEx(&definition, function, NULL) : NULL;
}

PyObject *memcurve_agent_as_method(PyObject *function) {
    return py.PyInstanceMethod_New(function);
}
