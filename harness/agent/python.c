/* The calling thread's Python frames, on CPython 3.9 to 3.15, read without the GIL.
 *
 * A thread's own frames cannot move while it is inside malloc. Even so no page is touched before the kernel has
 * said that it can be read. Another thread's frames may go at any moment, and are copied by the kernel. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "helper.h"
#include "stacks.h"

enum {
    NONE = -1,
    WINDOW_BYTES = READABLE_PAGE_BYTES,
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    STRING_LENGTH = 16,
    STRING_STATE = 32
};
enum { THREAD_NEXT = 8, MAX_THREADS = 1024, MAX_DEPTH = 1024 };

static const char AUTOGRAD_THREAD[] = "pt_autograd_", BACKWARD_FUNCTION[] = "_engine_run_backward";
/* Before PyTorch 2.3 the engine was called straight from here. */
static const char OLD_BACKWARD_FUNCTION[] = "backward";

/* Byte offsets on 64-bit builds, from each version's headers. The tests try every version that is installed. */
typedef struct {
    int minor;
    int top, top_within;          /* PyThreadState: the top frame, or a _PyCFrame and the frame's place in that */
    int previous, code, position; /* a frame */
    int position_scale;           /* bytes per unit of f_lasti; 0 where the position is a pointer */
    int owner, entry_owner;       /* a frame; from this owner up it only marks an entry from C */
    int file, function, first_line, instructions; /* PyCodeObject */
    int ascii_data, unicode_data;                 /* a compact str */
    int tracer;                                   /* PyThreadState: c_tracefunc */
    int inner_frame, variables; /* PyFrameObject, where there is no PyFrame_GetVar: f_frame, and localsplus in that */
} Layout;

static const Layout LAYOUTS[] = {
    {9, 24, NONE, 24, 32, 104, 1, NONE, 0, 104, 112, 40, 0, 48, 72, 64, NONE, 360},
    {10, 24, NONE, 24, 32, 96, 2, NONE, 0, 104, 112, 40, 0, 48, 72, 64, NONE, 352},
    {11, 56, 8, 48, 32, 56, 0, NONE, 0, 112, 120, 72, 184, 48, 72, 72, 24, 72},
    {12, 56, 0, 8, 0, 56, 0, 70, 3, 112, 120, 68, 192, 40, 56, 72, NONE, NONE},
    {13, 72, NONE, 8, 0, 56, 0, 70, 3, 112, 120, 68, 200, 40, 56, 88, NONE, NONE},
    {14, 72, NONE, 8, 0, 56, 0, 74, 3, 112, 120, 68, 208, 40, 56, 88, NONE, NONE},
    {15, 72, NONE, 8, 0, 56, 0, 74, 3, 112, 120, 68, 208, 40, 56, 112, NONE, NONE},
};

static struct {
    const Layout *layout; /* NULL: no Python, or one that we do not know */
    bool unknown;
    int (*is_initialized)(void);
    char *(*thread_state)(void);
    int (*address_to_line)(uintptr_t, int);
    void *(*main_interpreter)(void);
    uintptr_t (*first_thread)(void *);
    uintptr_t code_type;
    pthread_t main_thread;
    Range loop;
} python;

/* The page copied last: frames lie close together, so one system call serves many. */
static struct {
    pid_t pid; /* 0 while the calling thread's own frames are read */
    uintptr_t start;
    char bytes[WINDOW_BYTES];
} window;

static const Layout *find_layout(const char *version) {
    /* Free-threaded builds lay everything out differently. */
    if (strncmp(version, "3.", 2) != 0 || dlsym(RTLD_DEFAULT, "_Py_DecRefShared"))
        return NULL;
    for (size_t i = 0; i < sizeof LAYOUTS / sizeof *LAYOUTS; i++)
        if (LAYOUTS[i].minor == strtol(version + 2, NULL, 10))
            return &LAYOUTS[i];
    return NULL;
}

/* A job may replace PYTHONPATH, or put a sitecustomize of its own first. Ours takes this back out of the environment.
 */
static void offer_adapter(void) {
    Dl_info self;
    const char *slash = dladdr((void *)offer_adapter, &self) ? strrchr(self.dli_fname, '/') : NULL;
    const char *old = getenv("PYTHONPATH");
    old = old ? old : "";
    char *joined = NULL; /* with no empty entry, which would mean the working folder */
    if (!slash ||
        asprintf(&joined, "%.*s/python%s%s", (int)(slash - self.dli_fname), self.dli_fname, *old ? ":" : "", old) < 0)
        return;
    size_t ours = strcspn(joined, ":");
    bool is_first = strcspn(old, ":") == ours && strncmp(old, joined, ours) == 0;
    if (!is_first && setenv("PYTHONPATH", joined, 1) == 0)
        setenv("MEMCURVE_PATH_ADDED", "1", 1);
    free(joined);
}

void python_start(void) {
    const char *(*version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (version) {
        python.main_thread = pthread_self();
        python.is_initialized = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
        python.thread_state = (char *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
        python.address_to_line = (int (*)(uintptr_t, int))dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
        python.main_interpreter = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
        python.first_thread = (uintptr_t(*)(void *))dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
        python.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
        if (python.is_initialized && python.thread_state && python.address_to_line && python.code_type)
            python.layout = find_layout(version());
        python.unknown = !python.layout;
        if (python.is_initialized && !python.is_initialized())
            offer_adapter();
        void *loop = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
        Dl_info place;
        const ElfW(Sym) *symbol = NULL;
        if (loop && dladdr1(loop, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
            python.loop = (Range){(uintptr_t)loop, (uintptr_t)loop + symbol->st_size};
    }
    dlerror();
}

bool python_has_layout(void) {
    return python.layout != NULL;
}

/* A native thread makes its state without the GIL, and 3.11 puts that in the list before it fills it in. */
bool python_thread_is_made(const void *thread) {
    return python.layout->top_within == NONE ||
           __atomic_load_n((void *const *)((const char *)thread + python.layout->top), __ATOMIC_ACQUIRE);
}

PyHook *python_hook_of(const void *thread, HookKind kind) {
    return ((PyHook *const *)((const char *)thread + python.layout->tracer))[(int)kind - HOOK_TRACE];
}

/* Before 3.12 the interpreter only offers to fill the frame's own dict, which the job would see. */
PyObject *python_variable(PyObject *frame, PyObject *name, ssize_t slot) {
    if (py.PyFrame_GetVar) {
        PyObject *value = py.PyFrame_GetVar(frame, name);
        if (!value)
            py.PyErr_Clear();
        return value;
    }
    if (!python.layout)
        return NULL;
    char *inner =
        python.layout->inner_frame == NONE ? (char *)frame : *(char **)((char *)frame + python.layout->inner_frame);
    PyObject *value = ((PyObject **)(inner + python.layout->variables))[slot];
    if (value && value->type == (void *)py.PyCell_Type)
        return py.PyCell_Get(value);
    py.Py_IncRef(value);
    return value;
}

bool python_is_interpreter_loop(uintptr_t address) {
    return address >= python.loop.start && address < python.loop.end;
}

static const char *copy_of(uintptr_t address) {
    uintptr_t start = address & ~(uintptr_t)(WINDOW_BYTES - 1);
    struct iovec local = {window.bytes, WINDOW_BYTES}, remote = {(void *)start, WINDOW_BYTES};
    if (start != window.start)
        window.start = process_vm_readv(window.pid, &local, 1, &remote, 1, 0) == WINDOW_BYTES ? start : 0;
    return window.start ? window.bytes + (address - start) : NULL;
}

/* A field, which never straddles a page; 0 if it cannot be read. */
static inline __attribute__((always_inline)) uint64_t field(uintptr_t object, int offset, size_t bytes) {
    uintptr_t address = object + offset;
    const char *place = window.pid ? copy_of(address) : readable(address) ? (const char *)address : NULL;
    uint64_t value = 0;
    if (place && address % bytes == 0)
        memcpy(&value, place, bytes);
    return value;
}

static bool read_frame(uintptr_t frame, RawPythonFrame *raw) {
    const Layout *layout = python.layout;
    if (layout->owner != NONE && (int)field(frame, layout->owner, 1) >= layout->entry_owner)
        return false;
    uintptr_t code = field(frame, layout->code, 8) & ~(uintptr_t)3; /* 3.14 keeps tags in the low bits */
    int64_t offset = layout->position_scale
                         ? (int64_t)(int32_t)field(frame, layout->position, 4) * layout->position_scale
                         : (int64_t)(field(frame, layout->position, 8) - code - layout->instructions);
    if (field(code, OBJECT_TYPE, 8) != python.code_type)
        return false;
    /* From 3.11 a code object's size is its count of two-byte instructions. */
    bool is_outside = offset < 0 || (!layout->position_scale && (uint64_t)offset / 2 >= field(code, OBJECT_SIZE, 8));
    *raw = (RawPythonFrame){.code = code,
                            .file = field(code, layout->file, 8),
                            .function = field(code, layout->function, 8),
                            .offset = is_outside ? -1 : (int32_t)offset};
    raw->code_hash = agent_mix(agent_mix(agent_mix(agent_mix(0, code), raw->file), raw->function),
                               field(code, layout->first_line, 4));
    return true;
}

static uintptr_t top_frame(uintptr_t thread) {
    uintptr_t frame = field(thread, python.layout->top, 8);
    return frame && python.layout->top_within != NONE ? field(frame, python.layout->top_within, 8) : frame;
}

/* Of a deep stack the middle is left out, since the job's own lines are often the outermost. */
static int read_frames(uintptr_t frame, RawPythonFrame *frames, int room) {
    static uintptr_t chain[MAX_DEPTH];
    int depth = 0, next = 0, count = 0, outer = 0;
    for (; frame && depth < MAX_DEPTH; frame = field(frame, python.layout->previous, 8))
        chain[depth++] = frame;
    while (next < depth && count < room / 2)
        count += read_frame(chain[next++], &frames[count]);
    while (depth > next && count + outer < room)
        outer += read_frame(chain[--depth], &frames[room - 1 - outer]);
    memmove(frames + count, frames + room - outer, (size_t)outer * sizeof *frames);
    return count + outer;
}

/* PyTorch runs a GPU's backward pass on a thread of its own, while the caller waits. */
static bool is_autograd_thread(void) {
    char name[16] = "";
    return !pthread_equal(pthread_self(), python.main_thread) && prctl(PR_GET_NAME, name) == 0 &&
           strncmp(name, AUTOGRAD_THREAD, sizeof AUTOGRAD_THREAD - 1) == 0;
}

static bool waits_in_backward(uintptr_t frame) {
    char function[sizeof BACKWARD_FUNCTION + 8];
    RawPythonFrame raw;
    return frame && read_frame(frame, &raw) && python_string(raw.function, function, sizeof function) &&
           (strcmp(function, BACKWARD_FUNCTION) == 0 || strcmp(function, OLD_BACKWARD_FUNCTION) == 0);
}

/* The top frame of the thread that waits for this one. Where several wait, it could be any, and the others may move on
 * while we read them: then there is none. */
static uintptr_t find_caller_of_backward(uintptr_t own_thread) {
    void *interpreter = python.main_interpreter && python.first_thread ? python.main_interpreter() : NULL;
    uintptr_t thread = interpreter ? python.first_thread(interpreter) : 0, found = 0;
    for (int visited = 0; thread && visited < MAX_THREADS; visited++, thread = field(thread, THREAD_NEXT, 8)) {
        uintptr_t frame = thread == own_thread ? 0 : top_frame(thread);
        if (!waits_in_backward(frame))
            continue;
        if (found)
            return 0;
        found = frame;
    }
    return found;
}

int python_frames(RawPythonFrame frames[CHANNEL_PYTHON_FRAMES]) {
    if (python.unknown)
        agent_lose(LOST_PYTHON_FRAMES);
    if (!python.layout || !python.is_initialized())
        return 0;
    uintptr_t thread = (uintptr_t)python.thread_state();
    window.pid = 0;
    uintptr_t own = thread ? top_frame(thread) : 0;
    if (!is_autograd_thread())
        return read_frames(own, frames, CHANNEL_PYTHON_FRAMES);
    window.pid = getpid();
    window.start = 0;
    uintptr_t callers = find_caller_of_backward(thread);
    if (!callers)
        window.pid = 0; /* also where a sandbox forbids the copying */
    int count = read_frames(own, frames, callers ? CHANNEL_PYTHON_FRAMES / 2 : CHANNEL_PYTHON_FRAMES);
    return count + read_frames(callers, frames + count, CHANNEL_PYTHON_FRAMES - count);
}

int python_line(const RawPythonFrame *frame) {
    return python.address_to_line(frame->code, frame->offset);
}

static size_t put_utf8(char *text, uint32_t character) {
    if (character < 0x80 || (character >= 0xDC80 && character <= 0xDCFF)) {
        text[0] = (char)(character & 0xFF); /* the surrogates are how Python carries a path's undecodable bytes */
        return 1;
    }
    size_t bytes = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = bytes - 1; i > 0; i--, character >>= 6)
        text[i] = (char)(0x80 | (character & 0x3F));
    text[0] = (char)(((0xF00 >> bytes) & 0xFF) | character);
    return bytes;
}

size_t python_string(uintptr_t string, char *text, size_t room) {
    uint64_t length = field(string, STRING_LENGTH, 8), state = field(string, STRING_STATE, 1);
    size_t width = state >> 2 & 7, used = 0;
    bool compact = state & 0x20, ascii = state & 0x40;
    uintptr_t data = string + (ascii ? python.layout->ascii_data : python.layout->unicode_data);
    if (compact && (width == 1 || width == 2 || width == 4))
        for (uint64_t i = 0; i < length && used + 5 <= room; i++)
            used += put_utf8(text + used,
                             (uint32_t)(width == 1 ? field(data + i, 0, 1) : field(data + i * width, 0, width)));
    text[used] = '\0';
    return used + 1;
}

long memcurve_agent_is_settable(PyObject *descriptor, size_t bytes) {
    /* Its last field leads to a PyGetSetDef. */
    const struct { void *name, *get, *set; } *definition = *(void **)((char *)descriptor + bytes - sizeof(void *));
    return definition->set != NULL;
}
