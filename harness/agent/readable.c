/* Stacks and Python's frames are read where they lie. A wrong rule or layout must give no frame instead of a crash, so
 * the kernel is asked about each page first. Its answers are kept for a moment, since a question costs as much as a
 * whole stack. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stacks.h"

/* The kernel reads the new mask before it refuses the request. */
bool readable_ask(uintptr_t address) {
    const int no_request = -1;
    return address && syscall(SYS_rt_sigprocmask, no_request, address, NULL, sizeof(uint64_t)) != 0 && errno != EFAULT;
}

bool readable_learn(uintptr_t page) {
    if (!readable_ask(page * READABLE_PAGE_BYTES))
        return false;
    STORE(agent->readable_pages[page % READABLE_PAGES], page + 1);
    return true;
}

void readable_forget(void) {
    for (int i = 0; i < READABLE_PAGES; i++)
        STORE(agent->readable_pages[i], 0);
}
