/* How a stack is taken. All of it needs `unwind_lock`, and may change errno. */
#ifndef MEMCURVE_AGENT_STACKS_H
#define MEMCURVE_AGENT_STACKS_H

#include "agent.h"

#pragma GCC visibility push(hidden)

/* readable.c */
bool readable_ask(uintptr_t address);
bool readable_learn(uintptr_t page);

static inline bool readable(uintptr_t address) {
    uintptr_t page = address / READABLE_PAGE_BYTES;
    return __builtin_expect(LOAD(agent->readable_pages[page % READABLE_PAGES]) == page + 1, 1) || readable_learn(page);
}

/* objects.c */
typedef struct {
    Range code;
    const void *description; /* of how it keeps its frame, in DWARF; NULL if there is none */
} Function;

/* The function that holds this address. */
Function objects_function(uintptr_t address);

/* frame_rules.c: how to get from the frame that this return address lies in to its caller's. */
FrameRule frame_rule_find(uintptr_t return_address);

/* unwind.c: the calling thread's return addresses outside the agent, innermost first. Returns how many. */
int unwind_stack(uintptr_t addresses[CHANNEL_NATIVE_FRAMES], bool ends_at_python);

/* python.c */
typedef struct {
    uintptr_t code, file, function;
    int32_t offset; /* of the instruction, in bytes */
    uint64_t code_hash;
} RawPythonFrame;

int python_frames(RawPythonFrame frames[CHANNEL_PYTHON_FRAMES]);
bool python_is_interpreter_loop(uintptr_t address);
int python_line(const RawPythonFrame *frame);
/* As UTF-8 with a NUL; returns the bytes written. */
size_t python_string(uintptr_t string, char *text, size_t room);

/* stacks.c: the site of the calling thread's stack and role, or 0. The last of the room for sites is kept for those
 * that are `wanted`. */
uint32_t stacks_capture(int metric, bool is_wanted);
/* Whether the stack that was taken last was inside the import of a library. */
bool stacks_was_importing(void);

#pragma GCC visibility pop

#endif
