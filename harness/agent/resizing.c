/* Keeps NumPy's ndarray.resize() working beside our hooks. It refuses an array that has one reference too many.
 *
 * Up to Python 3.11, a thread with a trace or a profile function binds each method of a C type before it calls it, and
 * the bound method is such a reference. The interpreter knows those methods by their exact type. So this one gets a
 * twin of that type, and is then called as it is without a hook. */
#include <string.h>

#include "helper.h"

enum { TYPE_BYTES = 408 };

typedef PyObject *VectorCall(PyObject *method, PyObject *const *arguments, size_t count, PyObject *names);

/* PyMethodDescrObject */
typedef struct {
    ssize_t references;
    const void *type, *owner, *name, *qualified_name, *definition;
    VectorCall *call;
} Method;

static VectorCall *numpys_resize;

/* No profile function hears of the twin's calls. */
static PyObject *resize(PyObject *method, PyObject *const *arguments, size_t count, PyObject *names) {
    standstill_wait();
    return numpys_resize(method, arguments, count, names);
}

/* A new reference, or NULL. Asking a lazy module for an attribute would load it. */
static PyObject *find_resize(PyObject *modules) {
    PyObject *numpy = py.PyDict_GetItemString(modules, "numpy");
    PyObject *names = numpy ? py.PyModule_GetDict(numpy) : NULL;
    PyObject *array = names ? py.PyDict_GetItemString(names, "ndarray") : NULL;
    PyObject *method =
        array && array->type == (void *)py.PyType_Type ? py.PyObject_GetAttrString(array, "resize") : NULL;
    py.PyErr_Clear();
    return method;
}

void resizing_guard(void) {
    static void *twin[TYPE_BYTES / sizeof(void *)];
    static PyObject *modules;
    static ssize_t modules_seen;
    if (numpys_resize || py.PyEval_SetTraceAllThreads /* which came with 3.12 */)
        return;
    if (!modules)
        py.Py_IncRef(modules = py.PyImport_GetModuleDict());
    if (modules->length == modules_seen)
        return;
    modules_seen = modules->length;
    Method *method = (Method *)find_resize(modules);
    if (method && method->type == (void *)py.PyMethodDescr_Type) {
        memcpy((void *)twin, (void *)py.PyMethodDescr_Type, sizeof twin);
        numpys_resize = method->call;
        method->call = resize;
        method->type = (void *)twin;
    }
    py.Py_DecRef((PyObject *)method);
}
