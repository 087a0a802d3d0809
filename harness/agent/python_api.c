#include "python_api.h"

#include <dlfcn.h>

PythonApi py;

static void *find(const char *name, bool *has_all) {
    void *address = dlsym(RTLD_DEFAULT, name);
    *has_all &= address != NULL;
    return address;
}

#define FIND_NEEDED(type, name, parameters) py.name = (__typeof__(py.name))find(#name, &has_needed);
#define FIND_NEWER(type, name, parameters) py.name = (__typeof__(py.name))dlsym(RTLD_DEFAULT, #name);
#define FIND_OBJECT(name) py.name = (PyObject **)find(#name, &has_needed);

bool python_api_find(void) {
    static bool has_needed;
    if (has_needed)
        return true;
    has_needed = true;
    FOR_EACH_PYTHON_FUNCTION(FIND_NEEDED)
    FOR_EACH_NEWER_PYTHON_FUNCTION(FIND_NEWER)
    FOR_EACH_PYTHON_OBJECT(FIND_OBJECT)
    py.none = find("_Py_NoneStruct", &has_needed);
    py.set_hook_of[HOOK_PROFILE] = (__typeof__(*py.set_hook_of))dlsym(RTLD_DEFAULT, "_PyEval_SetProfile");
    py.set_hook_of[HOOK_TRACE] = (__typeof__(*py.set_hook_of))dlsym(RTLD_DEFAULT, "_PyEval_SetTrace");
    dlerror();
    return has_needed;
}
