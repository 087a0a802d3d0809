/* Finds a call that keeps a reference to what it is given, while lines are watched.
 *
 * After each line of a watched function, the objects near its variables are listed, each with the references to it that
 * those variables and containers do not explain. One that has gained such a reference is a suspect. A line whose
 * suspects all stay has leaked them. */
#include <stddef.h>
#include <string.h>

#include "helper.h"

enum {
    MAX_FUNCTIONS = 48,
    MAX_RUNNING = 4,
    MAX_SEEN = 96,
    MAX_DEPTH = 3,
    MAX_ITEMS = 6,
    MAX_SUSPECTS = 96,
    LOOKS_FOR_AN_OBJECT = 4
};

typedef struct {
    PyObject *code, *names, *globals; /* the last is None unless the code is a module's */
} Watched;

typedef struct {
    PyObject *object, *name; /* neither is held */
    const void *type;
    int32_t unexplained;
} Seen;

typedef struct {
    const PyObject *frame;
    int line, count;
    Seen seen[MAX_SEEN];
} Listing;

typedef struct {
    LoanNumber object; /* NO_LOAN once it is acquitted */
    PyObject *code, *name, *callee;
    int line;
} Suspect;

/* Guarded by the GIL. */
static struct {
    Watched functions[MAX_FUNCTIONS];
    int function_count, suspect_count, next_listing;
    Listing listings[MAX_RUNNING];
    Suspect suspects[MAX_SUSPECTS];
    PyObject *callee; /* the first code that was called since the last line of a watched function */
    PyObject *result;
} watch;

void memcurve_agent_watch_references(PyObject *result, PyObject *code, PyObject *names, PyObject *globals) {
    if (watch.function_count == MAX_FUNCTIONS)
        return;
    if (!watch.result)
        py.Py_IncRef(watch.result = result);
    py.Py_IncRef(code);
    py.Py_IncRef(names);
    py.Py_IncRef(globals);
    watch.functions[watch.function_count++] = (Watched){code, names, globals};
}

bool references_are_watched(void) {
    return watch.function_count && watch.suspect_count < MAX_SUSPECTS;
}

static Seen *find_seen(Listing *listing, const PyObject *object) {
    for (Seen *seen = listing->seen; seen < listing->seen + listing->count; seen++)
        if (seen->object == object)
            return seen;
    return NULL;
}

static void note_reference(Listing *listing, PyObject *object, PyObject *name) {
    Seen *seen = find_seen(listing, object);
    if (seen)
        seen->unexplained--;
    else if (listing->count < MAX_SEEN) /* newer interpreters keep flags in the upper half of the count */
        listing->seen[listing->count++] = (Seen){object, name, object->type, (int32_t)object->references - 1};
}

static void note_items(Listing *listing, Seen container) {
    PyObject *object = container.object, *value = NULL;
    bool is_list = container.type == (void *)py.PyList_Type;
    for (ssize_t at = 0;
         (is_list || container.type == (void *)py.PyTuple_Type) && at < object->length && at < MAX_ITEMS; at++)
        if ((value = is_list ? py.PyList_GetItem(object, at) : py.PyTuple_GetItem(object, at)))
            note_reference(listing, value, container.name);
    for (ssize_t at = 0, count = 0;
         container.type == (void *)py.PyDict_Type && count < MAX_ITEMS && py.PyDict_Next(object, &at, NULL, &value);
         count++)
        note_reference(listing, value, container.name);
}

static void list_objects(Listing *listing, const Watched *function, PyObject *frame) {
    listing->count = 0;
    for (ssize_t slot = 0; slot < function->names->length; slot++) {
        PyObject *name = py.PyTuple_GetItem(function->names, slot);
        PyObject *value = function->globals != py.none ? py.PyDict_GetItem(function->globals, name)
                                                       : python_variable(frame, name, slot);
        if (function->globals == py.none)
            py.Py_DecRef(value); /* the variable keeps it */
        if (value)
            note_reference(listing, value, name);
    }
    for (int depth = 0, at = 0; depth < MAX_DEPTH; depth++)
        for (int end = listing->count; at < end; at++)
            note_items(listing, listing->seen[at]);
}

static bool is_suspect(const PyObject *object) {
    for (int i = 0; i < watch.suspect_count; i++)
        if (borrowed_object(watch.suspects[i].object) == object)
            return true;
    return false;
}

static void find_suspects(Listing *before, const Listing *after, PyObject *code) {
    for (const Seen *seen = after->seen; seen < after->seen + after->count && references_are_watched(); seen++) {
        const Seen *earlier = find_seen(before, seen->object);
        if (!earlier || earlier->type != seen->type || seen->unexplained <= earlier->unexplained ||
            is_suspect(seen->object))
            continue;
        py.Py_IncRef(watch.callee);
        watch.suspects[watch.suspect_count++] =
            (Suspect){borrowed_begin(seen->object), code, earlier->name, watch.callee, before->line};
    }
}

/* A reference that seemed lost may turn up, as when a function has returned it in a container. Without a listing, it
 * only acquits those that have gone, before others take their place. */
static void acquit(Listing *listing) {
    for (Suspect *suspect = watch.suspects; suspect < watch.suspects + watch.suspect_count; suspect++) {
        const PyObject *object = borrowed_object(suspect->object);
        const Seen *seen = object && listing ? find_seen(listing, object) : NULL;
        if (!object || (seen && seen->unexplained <= 0)) {
            borrowed_end(suspect->object);
            suspect->object = NO_LOAN;
        }
    }
}

static void set_callee(PyObject *code) {
    PyObject *old = watch.callee;
    py.Py_IncRef(watch.callee = code);
    py.Py_DecRef(old);
}

static Listing *listing_of(const PyObject *frame) {
    for (int i = 0; i < MAX_RUNNING; i++)
        if (watch.listings[i].frame == frame)
            return &watch.listings[i];
    Listing *oldest = &watch.listings[watch.next_listing++ % MAX_RUNNING];
    for (int i = 0; i < MAX_RUNNING; i++)
        oldest = watch.listings[i].frame ? oldest : &watch.listings[i];
    oldest->count = 0;
    return oldest;
}

int64_t references_look(PyObject *frame, bool is_call, bool is_return) {
    static Listing now;
    PyObject *code = py.PyFrame_GetCode(frame);
    py.Py_DecRef(code);
    const Watched *function = watch.functions;
    while (function < watch.functions + watch.function_count && function->code != code)
        function++;
    bool is_watched = function < watch.functions + watch.function_count;
    if (is_call && !is_watched && !watch.callee)
        set_callee(code);
    if (!is_watched) {
        acquit(NULL);
        return watch.suspect_count / LOOKS_FOR_AN_OBJECT;
    }
    Listing *before = listing_of(frame);
    list_objects(&now, function, frame);
    acquit(&now);
    if (!is_call)
        find_suspects(before, &now, code);
    now.frame = is_return ? NULL : frame;
    now.line = py.PyFrame_GetLineNumber(frame);
    memcpy(before, &now, offsetof(Listing, seen) + (size_t)now.count * sizeof *now.seen);
    set_callee(NULL);
    return (int64_t)now.count * LOOKS_FOR_AN_OBJECT;
}

static void report(PyObject *result, const Suspect *suspect) {
    PyObject *line = py.PyLong_FromLong(suspect->line);
    PyObject *const parts[] = {suspect->code, line, suspect->name, suspect->callee, borrowed_object(suspect->object)};
    for (size_t i = 0; i < sizeof parts / sizeof(PyObject *); i++)
        py.PyList_Append(result, parts[i] ? parts[i] : py.none);
    py.PyErr_Clear();
    py.Py_DecRef(line);
}

/* The younger half have not yet had their time to go. */
void references_end(void) {
    PyObject *result = watch.result;
    int functions = watch.function_count, suspects = watch.suspect_count;
    watch.result = NULL;
    watch.function_count = 0;
    borrowed_check();
    watch.suspect_count = 0;
    for (int i = 0; i < suspects; i++) {
        if (i < suspects / 2)
            report(result, &watch.suspects[i]);
        borrowed_end(watch.suspects[i].object);
        py.Py_DecRef(watch.suspects[i].callee);
    }
    for (int i = 0; i < functions; i++) {
        py.Py_DecRef(watch.functions[i].code);
        py.Py_DecRef(watch.functions[i].names);
        py.Py_DecRef(watch.functions[i].globals);
    }
    for (int i = 0; i < MAX_RUNNING; i++)
        watch.listings[i].frame = NULL;
    set_callee(NULL);
    py.Py_DecRef(result);
}
