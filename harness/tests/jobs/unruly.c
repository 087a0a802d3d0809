/* A healthy job that does all that is hard on a malloc hook at once: threads that come and go and free each other's
 * blocks, every allocating function, fork, exec, dlopen, signals and mappings. Prints "ok" if all behaved. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memcurve.h"

enum { THREADS = 6, STEPS = 120, SHELF = 64, PAGES = 1 << 16 };

static void *shelf[SHELF];
static int faults;

static void expect_at(int line, int holds) {
    if (!holds && __atomic_add_fetch(&faults, 1, __ATOMIC_RELAXED) == 1)
        fprintf(stderr, "line %d does not hold\n", line);
}

#define expect(holds) expect_at(__LINE__, holds)

static void *take(unsigned choice, size_t bytes) {
    void *block = NULL;
    switch (choice % 7) {
    case 0:
        return calloc(1, bytes);
    case 1:
        return memalign(64, bytes);
    case 2:
        return aligned_alloc(256, (bytes + 255) / 256 * 256);
    case 3:
        expect(posix_memalign(&block, 128, bytes) == 0 && (uintptr_t)block % 128 == 0);
        return block;
    case 4:
        return reallocarray(malloc(bytes / 2 + 1), bytes, 1);
    case 5:
        return valloc(bytes);
    default:
        return malloc(bytes);
    }
}

static void *work(void *seed) {
    for (unsigned i = 0, random = (unsigned)(uintptr_t)seed; i < 1500; i++) {
        random = random * 1664525 + 1013904223;
        void *block = take(random >> 8, 1 + (random >> 12) % (i % 100 ? 3000 : 300000));
        expect(block != NULL);
        free(__atomic_exchange_n(&shelf[(random >> 20) % SHELF], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

static void on_alarm(int signal) {
    int saved_errno = errno;
    munmap(mmap(NULL, PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGES);
    errno = saved_errno;
}

static void start_child(int step) {
    pid_t child = fork();
    if (child == 0) {
        work(NULL);
        if (step % 2)
            execl("/bin/true", "true", (char *)NULL);
        _exit(faults != 0);
    }
    int status = -1;
    expect(waitpid(child, &status, 0) == child && status == 0);
}

static void cut_up_a_mapping(void) {
    char *pages = mmap(NULL, 4L * PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    expect(munmap(pages + PAGES, PAGES) == 0);
    char *moved = mremap(pages + 2L * PAGES, 2L * PAGES, 8L * PAGES, MREMAP_MAYMOVE);
    expect(munmap(pages, PAGES) == 0 && munmap(moved, 8L * PAGES) == 0);
}

int main(void) {
    expect(dlerror() == NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int step = 0; step < STEPS; step++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)(step * THREADS + i));
        start_child(step);
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        expect(library && dlclose(library) == 0);
        cut_up_a_mapping();
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        for (int i = 0; i < SHELF; i++)
            free(__atomic_exchange_n(&shelf[i], NULL, __ATOMIC_ACQ_REL));
        volatile size_t too_many = SIZE_MAX / 2;
        void *small = malloc(5000), *huge = realloc(small, too_many);
        expect(!huge);
        free(huge ? huge : small);
        memcurve_step();
    }
    puts(faults ? "FAULTS" : "ok");
    return faults != 0;
}
