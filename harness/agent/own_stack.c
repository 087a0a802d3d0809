/* A stack for the agent's heavier work. libgcc's unwinding takes some kilobytes, which a thread with a small stack, a
 * signal handler on an alternate one or a coroutine may not have. One is enough, since that work is done under one
 * lock. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

enum { STACK_BYTES = 128 << 10 };

static _Alignas(16) char stack[STACK_BYTES];

/* Calls work(argument) with the stack pointer at `top`. The frame pointer leads an unwinder back to the old stack. */
__attribute__((visibility("hidden"))) void own_stack_call(void *argument, void (*work)(void *), void *top);

#if defined(__x86_64__)
#define SWITCH                                                                                                         \
    "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                                                     \
    "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"                                                                    \
    "mov %rdx, %rsp\n"                                                                                                 \
    "call *%rsi\n"                                                                                                     \
    "leave\n .cfi_def_cfa %rsp, 8\n"                                                                                   \
    "ret\n"
#elif defined(__aarch64__)
#define SWITCH                                                                                                         \
    "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n"                 \
    "mov x29, sp\n .cfi_def_cfa_register x29\n"                                                                        \
    "mov sp, x2\n"                                                                                                     \
    "blr x1\n"                                                                                                         \
    "mov sp, x29\n .cfi_def_cfa_register sp\n"                                                                         \
    "ldp x29, x30, [sp], 16\n .cfi_restore x29\n .cfi_restore x30\n .cfi_def_cfa_offset 0\n"                           \
    "ret\n"
#else
#error "The agent runs on x86-64 and aarch64."
#endif

__asm__(".pushsection .text\n .balign 16\n"
        ".globl own_stack_call\n .hidden own_stack_call\n .type own_stack_call, %function\n"
        "own_stack_call:\n .cfi_startproc\n" SWITCH ".cfi_endproc\n"
        ".size own_stack_call, . - own_stack_call\n .popsection\n");

#define BIT(signal) ((uint64_t)1 << ((signal)-1))

/* A handler must not start here: a garbage collector's would scan the wrong stack, and the kernel would take an
 * alternate stack that we have left for unused. The signals that an instruction raises cannot be put off. */
void own_stack_run(void (*work)(void *), void *argument) {
    static const uint64_t HELD = ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS));
    uint64_t before = 0;
    int saved_errno = errno;
    bool has_held = syscall(SYS_rt_sigprocmask, SIG_BLOCK, &HELD, &before, sizeof before) == 0;
    own_stack_call(argument, work, stack + sizeof stack);
    if (has_held)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    errno = saved_errno;
}
