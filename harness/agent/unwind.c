/* Walks the calling thread's native stack. Each return address is looked into once, and then costs two loads.
 *
 * A stack with an unusual frame is walked by a private copy of libgcc's unwinder, at twenty times the cost. The job's
 * own copy calls malloc while it holds a lock, and libunwind would take over the job's C++ exceptions and open
 * descriptors. */
#include <unwind.h>

#include "stacks.h"

/* The agent's own frames come on top. */
enum { MAX_FRAMES_WALKED = 2 * CHANNEL_NATIVE_FRAMES };

extern const char __ehdr_start[] __attribute__((visibility("hidden"))), __etext[] __attribute__((visibility("hidden")));

/* Guarded by `unwind_lock`. */
static struct {
    uintptr_t *addresses;
    int count;
    bool ends_at_python;
    bool has_ended; /* the frame that libgcc is to visit next is the last that can be trusted */
} walk;

/* Returns whether to go on. */
static inline bool add_address(uintptr_t address) {
    if (!address || (walk.ends_at_python && python_is_interpreter_loop(address)))
        return false;
    if (address < (uintptr_t)__ehdr_start || address >= (uintptr_t)__etext)
        walk.addresses[walk.count++] = address;
    return walk.count < CHANNEL_NATIVE_FRAMES;
}

struct dwarf_eh_bases {
    void *text, *data, *function;
};

const void *_Unwind_Find_FDE(void *address, struct dwarf_eh_bases *bases);

/* libgcc asks here how a function keeps its frame; this takes the place of its own search.
 *
 * Where the answer is "nobody knows" it reads the code at that address, and at the top of a coroutine's stack the
 * address may be anything. So it is given a description of ours, which it never gets to use. */
const void *_Unwind_Find_FDE(void *address, struct dwarf_eh_bases *bases) {
    Function function = objects_function((uintptr_t)address);
    walk.has_ended = !function.description || (uintptr_t)address + 1 == function.code.end;
    if (!function.description)
        function = objects_function((uintptr_t)stacks_was_importing);
    *bases = (struct dwarf_eh_bases){.function = (void *)function.code.start};
    return function.description;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
    return add_address(_Unwind_GetIP(context)) && !walk.has_ended ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk_with_libgcc(void *unused) {
    walk.count = 0;
    if (objects_function((uintptr_t)walk_with_libgcc).description) /* or it would abort */
        _Unwind_Backtrace(visit, NULL);
}

/* Of the two rules that share a place, the newer comes first. */
static inline FrameRule rule_of(AgentMemory *memory, uintptr_t address) {
    FrameRule *pair = memory->frame_rules[agent_mix(0, address) % FRAME_RULE_PAIRS];
    if (pair[0].return_address == address)
        return pair[0];
    if (pair[1].return_address == address)
        return pair[1];
    pair[1] = pair[0];
    return pair[0] = frame_rule_find(address);
}

static inline __attribute__((no_sanitize("thread"))) uintptr_t stack_word(uintptr_t place) {
    return place % sizeof place == 0 && readable(place) ? *(const uintptr_t *)place : 0;
}

#if defined(__x86_64__)
#define READ_REGISTERS "mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %0"
#define ADDRESS_BITS (~(uintptr_t)0)
#else
#define READ_REGISTERS "mov %2, x29\n mov %1, sp\n adr %0, . + 4"
#define ADDRESS_BITS (((uintptr_t)1 << 48) - 1) /* above them lies a signature */
#endif

/* Returns false at an unusual frame. */
static __attribute__((noinline)) bool walk_by_rules(AgentMemory *memory) {
    uintptr_t address = 0, stack_pointer = 0, frame_pointer = 0;
    /* Asking for the frame's address makes the compiler set this frame up before the registers are read. */
    __asm__ volatile(READ_REGISTERS
                     : "=&r"(address), "=&r"(stack_pointer), "=&r"(frame_pointer)
                     : "r"(__builtin_frame_address(0)));
    for (int left = MAX_FRAMES_WALKED; left > 0 && add_address(address); left--) {
        FrameRule rule = rule_of(memory, address);
        if (rule.kind == FRAME_IS_LAST || rule.kind == FRAME_IS_UNUSUAL)
            return rule.kind == FRAME_IS_LAST;
        stack_pointer = (rule.kind == FRAME_BY_FRAME_POINTER ? frame_pointer : stack_pointer) + rule.frame_bytes;
        if (rule.frame_pointer_place)
            frame_pointer = stack_word(stack_pointer + rule.frame_pointer_place);
        address = stack_word(stack_pointer + rule.return_place) & ADDRESS_BITS;
    }
    return true;
}

int unwind_stack(uintptr_t addresses[CHANNEL_NATIVE_FRAMES], bool ends_at_python) {
    walk.addresses = addresses;
    walk.count = 0;
    walk.ends_at_python = ends_at_python;
    if (!walk_by_rules(agent->memory))
        own_stack_run(walk_with_libgcc, NULL);
    return walk.count;
}
