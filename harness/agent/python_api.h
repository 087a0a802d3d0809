/* The functions of CPython that the agent calls on behalf of the Python package. They are looked up, not linked. */
#ifndef MEMCURVE_PYTHON_API_H
#define MEMCURVE_PYTHON_API_H

#include <sys/types.h>

#include "agent.h"

#pragma GCC visibility push(hidden)

/* How every object begins. `length` is there only in a list, tuple, dict, set, deque, bytes, bytearray or str. */
typedef struct {
    ssize_t references;
    const void *type;
    ssize_t length;
} PyObject;

typedef struct {
    const char *name;
    PyObject *(*call)(PyObject *self, PyObject *arguments, PyObject *keywords);
    int flags;
    const char *doc;
} PyMethodDef;

typedef int PyHook(PyObject *self, PyObject *frame, int event, PyObject *argument);
typedef enum { HOOK_PROFILE, HOOK_TRACE, HOOK_KINDS } HookKind; /* in the order of a thread's fields */

typedef struct {
    void *context, *malloc, *calloc;
    void *(*realloc)(void *context, void *block, size_t bytes);
    void (*free)(void *context, void *block);
} PyAllocator;

/* Each is a type, a name and its parameters. */
#define FOR_EACH_PYTHON_FUNCTION(DO)                                                                                   \
    DO(int, Py_IsInitialized, (void))                                                                                  \
    DO(int, Py_AddPendingCall, (int (*)(void *), void *))                                                              \
    DO(void, Py_IncRef, (PyObject *))                                                                                  \
    DO(void, Py_DecRef, (PyObject *))                                                                                  \
    DO(void *, PyInterpreterState_Main, (void))                                                                        \
    DO(void *, PyInterpreterState_ThreadHead, (void *))                                                                \
    DO(void *, PyThreadState_Get, (void))                                                                              \
    DO(void *, PyThreadState_Next, (void *))                                                                           \
    DO(int, PyGILState_Ensure, (void))                                                                                 \
    DO(void, PyGILState_Release, (int))                                                                                \
    DO(void *, PyEval_SaveThread, (void))                                                                              \
    DO(void, PyEval_RestoreThread, (void *))                                                                           \
    DO(void, PyEval_SetTrace, (PyHook *, PyObject *))                                                                  \
    DO(void, PyEval_SetProfile, (PyHook *, PyObject *))                                                                \
    DO(void, PyMem_GetAllocator, (int, PyAllocator *))                                                                 \
    DO(void, PyMem_SetAllocator, (int, PyAllocator *))                                                                 \
    DO(void, PyObject_Free, (void *))                                                                                  \
    DO(void, PyObject_GC_Del, (void *))                                                                                \
    DO(PyObject *, PyImport_GetModuleDict, (void))                                                                     \
    DO(PyObject *, PyModule_GetDict, (PyObject *))                                                                     \
    DO(int, PyErr_CheckSignals, (void))                                                                                \
    DO(void, PyErr_Clear, (void))                                                                                      \
    DO(int, PyErr_ExceptionMatches, (PyObject *))                                                                      \
    DO(void, PyErr_Fetch, (PyObject **, PyObject **, PyObject **))                                                     \
    DO(void, PyErr_Restore, (PyObject *, PyObject *, PyObject *))                                                      \
    DO(void, PyErr_NormalizeException, (PyObject **, PyObject **, PyObject **))                                        \
    DO(PyObject *, PyObject_Call, (PyObject *, PyObject *, PyObject *))                                                \
    DO(PyObject *, PyObject_CallFunction, (PyObject *, const char *, ...))                                             \
    DO(PyObject *, PyObject_CallFunctionObjArgs, (PyObject *, ...))                                                    \
    DO(PyObject *, PyCFunction_NewEx, (PyMethodDef *, PyObject *, PyObject *))                                         \
    DO(PyObject *, PyInstanceMethod_New, (PyObject *))                                                                 \
    DO(PyObject *, PyLong_FromLong, (long))                                                                            \
    DO(long, PyLong_AsLong, (PyObject *))                                                                              \
    DO(PyObject *, PyTuple_GetItem, (PyObject *, ssize_t))                                                             \
    DO(PyObject *, PyList_GetItem, (PyObject *, ssize_t))                                                              \
    DO(int, PyList_Append, (PyObject *, PyObject *))                                                                   \
    DO(PyObject *, PyDict_GetItem, (PyObject *, PyObject *))                                                           \
    DO(PyObject *, PyDict_GetItemString, (PyObject *, const char *))                                                   \
    DO(int, PyDict_SetItem, (PyObject *, PyObject *, PyObject *))                                                      \
    DO(int, PyDict_Next, (PyObject *, ssize_t *, PyObject **, PyObject **))                                            \
    DO(PyObject *, PyObject_GetAttrString, (PyObject *, const char *))                                                 \
    DO(int, PyUnicode_Compare, (PyObject *, PyObject *))                                                               \
    DO(PyObject *, PyCell_Get, (PyObject *))

/* These come with Python 3.8 or later. They may be NULL. */
#define FOR_EACH_NEWER_PYTHON_FUNCTION(DO)                                                                             \
    DO(void *, PyInterpreterState_Get, (void))                                                                         \
    DO(PyObject *, PyFrame_GetBack, (PyObject *))                                                                      \
    DO(PyObject *, PyFrame_GetCode, (PyObject *))                                                                      \
    DO(int, PyFrame_GetLineNumber, (PyObject *))                                                                       \
    DO(PyObject *, PyFrame_GetVar, (PyObject *, PyObject *))                                                           \
    DO(void, PyThreadState_EnterTracing, (void *))                                                                     \
    DO(void, PyThreadState_LeaveTracing, (void *))                                                                     \
    DO(int, PySys_Audit, (const char *, const char *, ...))                                                            \
    DO(void, PyEval_SetProfileAllThreads, (PyHook *, PyObject *))                                                      \
    DO(void, PyEval_SetTraceAllThreads, (PyHook *, PyObject *))

#define FOR_EACH_PYTHON_OBJECT(DO)                                                                                     \
    DO(PyType_Type)                                                                                                    \
    DO(PyMethodDescr_Type)                                                                                             \
    DO(PyList_Type)                                                                                                    \
    DO(PyTuple_Type)                                                                                                   \
    DO(PyDict_Type)                                                                                                    \
    DO(PyBytes_Type)                                                                                                   \
    DO(PyByteArray_Type) DO(PyUnicode_Type) DO(PyCell_Type) DO(PyExc_MemoryError) DO(PyExc_RecursionError)

#define DECLARE_FUNCTION(type, name, parameters) __typeof__(type parameters) *(name);
#define DECLARE_OBJECT(name) PyObject **(name);

typedef struct {
    FOR_EACH_PYTHON_FUNCTION(DECLARE_FUNCTION)
    FOR_EACH_NEWER_PYTHON_FUNCTION(DECLARE_FUNCTION)
    FOR_EACH_PYTHON_OBJECT(DECLARE_OBJECT)
    int (*set_hook_of[HOOK_KINDS])(void *thread, PyHook *, PyObject *); /* NULL from 3.13 */
    PyObject *none;
} PythonApi;

extern PythonApi py;

/* Fills `py`, and says whether all that is needed is there. */
bool python_api_find(void);

/* python.c: what needs the interpreter's layout. All need the GIL. */
bool python_has_layout(void);
bool python_thread_is_made(const void *thread);
PyHook *python_hook_of(const void *thread, HookKind kind);
/* A new reference to the value of a frame's variable, which is the one at `slot`; NULL if it has none. */
PyObject *python_variable(PyObject *frame, PyObject *name, ssize_t slot);

#pragma GCC visibility pop

#endif
