/* Watches a Python job's lines for a moment, to see after which of them a holder has grown.
 *
 * The interpreter calls a trace function of ours after each line. A thread has room for one, so there is no watch
 * beside a debugger or a measurement of coverage. */
#include "helper.h"

enum { EVENT_CALL = 0, EVENT_LINE = 2, EVENT_RETURN = 3 };
enum { MAX_PROBES = 512, MAX_HOLDERS = 64, MAX_FRAMES = 200 };
/* A holder is watched until its sightings weigh so much. A line costs as much as so many looks at an object. */
enum { ENOUGH_SIGHTINGS = 12, SURE_SIGHTING = 4, LOOKS_IN_A_LINE = 32 };

typedef enum {
    SIGHTING_SURE,
    SIGHTING_UNSURE,   /* another thread has run since the line began */
    SIGHTING_REPLACED, /* the job has dropped the object */
} Sighting;

typedef struct {
    ProbeKind kind;
    int holder;
    LoanNumber container;
    PyObject *place, *key; /* both are held; the first is the code or the file, for the kinds without a container */
    ssize_t slot;
    uintptr_t reading;
    bool has_reading;
} Probe;

/* Guarded by the GIL. */
static struct {
    Probe probes[MAX_PROBES];
    int count, sighted[MAX_HOLDERS];
    PyObject *sightings; /* NULL while there is no watch */
    int64_t looks_left;
    const void *last_thread, *newest_thread;
    bool holds_threads;
} watch;

static PyHook on_event;

static void trace_all_threads(void) {
    void *newest = hooks_first_thread();
    resizing_guard();
    hooks_set(HOOK_TRACE, on_event, true);
    watch.newest_thread = python_thread_is_made(newest) ? newest : NULL; /* or else the next line tries again */
}

static void drop_probes(int holder) {
    for (int i = watch.count; i-- > 0;) {
        if (holder >= 0 && watch.probes[i].holder != holder)
            continue;
        Probe probe = watch.probes[i];
        watch.probes[i] = watch.probes[--watch.count];
        borrowed_end(probe.container);
        py.Py_DecRef(probe.place);
        py.Py_DecRef(probe.key);
    }
}

static void stop_tracing(void) {
    PyObject *sightings = watch.sightings;
    watch.sightings = NULL;
    if (sightings && !watch.holds_threads)
        hooks_set(HOOK_TRACE, on_event, false);
    drop_probes(-1);
    py.Py_DecRef(sightings);
}

void lines_hold(bool is_on) {
    watch.holds_threads = is_on;
    if (is_on || !watch.sightings)
        hooks_set(HOOK_TRACE, on_event, is_on);
}

void memcurve_agent_end_lines(void) {
    stop_tracing();
    references_end();
}

/* A number that changes when a value is replaced, and when a text is added to in place. */
static uintptr_t stamp(const PyObject *value) {
    if (!value)
        return 0;
    const void *type = value->type;
    bool is_text =
        type == (void *)py.PyBytes_Type || type == (void *)py.PyByteArray_Type || type == (void *)py.PyUnicode_Type;
    return (uintptr_t)value + (is_text ? (uintptr_t)value->length : 0);
}

static bool read_variable(const Probe *probe, PyObject *frame, uintptr_t *reading) {
    PyObject *code = py.PyFrame_GetCode(frame);
    py.Py_DecRef(code);
    PyObject *value = code == probe->place ? python_variable(frame, probe->key, probe->slot) : NULL;
    *reading = stamp(value);
    py.Py_DecRef(value);
    return value != NULL;
}

static bool has_just_run(const Probe *probe, PyObject *frame, int event) {
    if (event == EVENT_CALL || thread_state.python_line != probe->slot)
        return false;
    PyObject *code = py.PyFrame_GetCode(frame), *file = py.PyObject_GetAttrString(code, "co_filename");
    bool is_same = file && py.PyUnicode_Compare(file, probe->place) == 0;
    if (!file)
        py.PyErr_Clear();
    py.Py_DecRef(file);
    py.Py_DecRef(code);
    return is_same;
}

static bool read_probe(const Probe *probe, PyObject *object, PyObject *frame, int event, uintptr_t *reading) {
    PyObject *value = NULL;
    *reading = 0;
    watch.looks_left--;
    switch (probe->kind) {
    case PROBE_LENGTH:
        *reading = (uintptr_t)object->length;
        break;
    case PROBE_ENTRY:
        *reading = stamp(py.PyDict_GetItem(object, probe->key));
        break;
    case PROBE_VALUES:
        for (ssize_t at = 0; py.PyDict_Next(object, &at, NULL, &value); watch.looks_left--)
            *reading += (uintptr_t)value;
        break;
    case PROBE_ITEMS:
        if (probe->slot >= 0 && probe->slot < object->length)
            *reading = stamp(py.PyList_GetItem(object, probe->slot));
        for (ssize_t at = 0; probe->slot < 0 && at < object->length; at++)
            *reading += (uintptr_t)py.PyList_GetItem(object, at);
        watch.looks_left -= probe->slot < 0 ? object->length / 4 : 0;
        break;
    case PROBE_LINE:
        *reading = probe->reading + has_just_run(probe, frame, event);
        break;
    case PROBE_VARIABLE:
        return read_variable(probe, frame, reading);
    }
    return true;
}

static void note_number(long number) {
    PyObject *object = py.PyLong_FromLong(number);
    if (!object || py.PyList_Append(watch.sightings, object) != 0)
        py.PyErr_Clear();
    py.Py_DecRef(object);
}

/* The line that has just run is the caller's at a call, and the one before at a new line. */
static void note_sighting(int holder, Sighting sighting, PyObject *frame, int event) {
    heap_set_aside(true);
    note_number(holder);
    note_number(sighting);
    py.Py_IncRef(frame);
    for (int depth = 0; frame && depth < MAX_FRAMES; depth++) {
        PyObject *code = py.PyFrame_GetCode(frame), *caller = py.PyFrame_GetBack(frame);
        if ((depth || event != EVENT_CALL) && py.PyList_Append(watch.sightings, code) == 0)
            note_number(!depth && event == EVENT_LINE ? thread_state.python_line : py.PyFrame_GetLineNumber(frame));
        py.Py_DecRef(code);
        py.Py_DecRef(frame);
        frame = caller;
    }
    py.Py_DecRef(frame);
    py.PyList_Append(watch.sightings, py.none);
    py.PyErr_Clear();
    heap_set_aside(false);
}

/* Returns whether the probe's holder needs no more watching. */
static bool look(Probe *probe, PyObject *frame, int event) {
    PyObject *object = probe->place ? probe->place : borrowed_object(probe->container);
    if (!object) {
        if (probe->kind == PROBE_LENGTH)
            note_sighting(probe->holder, SIGHTING_REPLACED, frame, event);
        return true;
    }
    uintptr_t before = probe->reading, after = 0;
    bool had_reading = probe->has_reading;
    if (!read_probe(probe, object, frame, event, &after))
        return false;
    probe->reading = after;
    probe->has_reading = true;
    if (!had_reading || (probe->kind == PROBE_LENGTH ? after <= before : after == before) || !watch.last_thread)
        return false;
    bool is_sure = watch.last_thread == &thread_state;
    int holder = probe->holder;
    note_sighting(holder, is_sure ? SIGHTING_SURE : SIGHTING_UNSURE, frame, event);
    watch.sighted[holder] += is_sure ? SURE_SIGHTING : 1;
    return watch.sighted[holder] >= ENOUGH_SIGHTINGS;
}

static void remember_line(PyObject *frame, int event) {
    PyObject *caller = event == EVENT_RETURN ? py.PyFrame_GetBack(frame) : NULL;
    if (event != EVENT_RETURN || caller)
        thread_state.python_line = py.PyFrame_GetLineNumber(caller ? caller : frame);
    else
        py.PyErr_Clear();
    py.Py_DecRef(caller);
}

static int on_event(PyObject *self, PyObject *frame, int event, PyObject *argument) {
    standstill_wait();
    if (!watch.sightings) {
        py.PyEval_SetTrace(NULL, NULL);
        return 0;
    }
    if (thread_state.is_aside || (event != EVENT_CALL && event != EVENT_LINE && event != EVENT_RETURN))
        return 0;
    resizing_guard();
    borrowed_check();
    for (int i = 0; i < watch.count; i++) {
        int holder = watch.probes[i].holder;
        if (look(&watch.probes[i], frame, event))
            drop_probes(holder);
    }
    if (references_are_watched())
        watch.looks_left -= references_look(frame, event == EVENT_CALL, event == EVENT_RETURN);
    remember_line(frame, event);
    watch.last_thread = &thread_state;
    watch.looks_left -= LOOKS_IN_A_LINE;
    if (!(watch.count || references_are_watched()) || watch.looks_left <= 0)
        stop_tracing();
    else if (hooks_first_thread() != watch.newest_thread)
        trace_all_threads();
    return 0;
}

void memcurve_agent_add_probe(int holder, ProbeKind kind, PyObject *object, PyObject *key, ssize_t slot) {
    if (watch.count == MAX_PROBES || holder >= MAX_HOLDERS)
        return;
    Probe probe = {.kind = kind, .holder = holder, .key = key, .slot = slot};
    if (kind == PROBE_VARIABLE || kind == PROBE_LINE)
        py.Py_IncRef(probe.place = object);
    else if (!python_has_layout() || (probe.container = borrowed_begin(object)) == NO_LOAN)
        return;
    py.Py_IncRef(key);
    watch.probes[watch.count++] = probe;
    watch.sighted[holder] = 0;
}

int64_t memcurve_agent_watch_lines(PyObject *sightings, int64_t most_lines) {
    if (!(watch.count || references_are_watched()) || !python_has_layout() || hooks_are_taken(HOOK_TRACE, on_event)) {
        memcurve_agent_end_lines();
        return false;
    }
    py.Py_IncRef(sightings);
    watch.sightings = sightings;
    watch.looks_left = most_lines * LOOKS_IN_A_LINE;
    watch.last_thread = NULL;
    trace_all_threads();
    return true;
}

int64_t memcurve_agent_lines_left(void) {
    int64_t left = watch.looks_left > 0 ? watch.looks_left / LOOKS_IN_A_LINE : 0;
    return watch.sightings ? left : -1 - left;
}

void memcurve_agent_copy_variables(PyObject *frame, PyObject *names, PyObject *copy) {
    for (ssize_t slot = 0; slot < names->length; slot++) {
        PyObject *name = py.PyTuple_GetItem(names, slot), *value = python_variable(frame, name, slot);
        if (value && py.PyDict_SetItem(copy, name, value) != 0)
            py.PyErr_Clear();
        py.Py_DecRef(value);
    }
}
