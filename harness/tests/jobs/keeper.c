/* A job that keeps something at each round, reachable, and gives it all back at exit.
 *
 *     keeper WHAT BYTES ROUNDS PAUSE_MS [marked|steps] [then STATUS|kill] */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "memcurve.h"

enum { RING_ROUNDS = 300, BURST_ROUNDS = 100, BURST_BLOCKS = 100, ARENA_BYTES = 64 << 20 };

static void *volatile sink;

static void *idle(void *unused) {
    pause();
    return NULL;
}

static inline __attribute__((always_inline)) void *take_heap(size_t bytes) {
    return malloc(bytes); /* allocates */
}

static void *take_mapping(size_t bytes, int sharing) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0); /* maps */
}

/* Far more than is kept comes and goes, in all sizes. */
static void churn(unsigned round) {
    for (unsigned i = 1; i <= 200; i++) {
        sink = malloc((i * 7919U + round) % 4000 + (i % 50 ? 1 : 1U << 20));
        free(sink);
    }
}

/* A worker with one descriptor, which ends with its parent. */
static void start_worker(void) {
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return;
    if (fork() == 0) {
        dup2(ends[1], 0);
        for (int descriptor = 1; descriptor <= ends[1] || descriptor <= ends[0]; descriptor++)
            close(descriptor);
        send(0, &byte, 1, 0);
        _exit((int)recv(0, &byte, 1, 0));
    }
    close(ends[1]);
    recv(ends[0], &byte, 1, 0);
}

static void keep(const char *what, size_t bytes, unsigned round, void **kept) {
    static char arena[ARENA_BYTES];
    void *block = NULL;
    pthread_t thread;
    if (!strcmp(what, "ring") && round >= RING_ROUNDS) {
        free(kept[-RING_ROUNDS]);
        kept[-RING_ROUNDS] = NULL;
    }
    if (!strcmp(what, "heap") || !strcmp(what, "ring") || (!strcmp(what, "rare") && round % 50 == 49))
        block = *kept = take_heap(bytes);
    else if (!strcmp(what, "bursts") && round % BURST_ROUNDS == BURST_ROUNDS - 1)
        for (int i = 0; i < BURST_BLOCKS; i++)
            kept[-i] = take_heap(bytes);
    else if (!strcmp(what, "pages"))
        sink = block = arena + round * bytes % (ARENA_BYTES - bytes);
    else if (!strcmp(what, "workers"))
        start_worker();
    else if (!strcmp(what, "spike") && round == 10)
        sink = take_heap(bytes), free(sink);
    else if (!strcmp(what, "mapping") || !strcmp(what, "shared"))
        block = take_mapping(bytes, *what == 'm' ? MAP_PRIVATE : MAP_SHARED);
    else if (!strcmp(what, "fds"))
        open("/dev/null", O_RDONLY);
    else if (!strcmp(what, "threads"))
        pthread_create(&thread, NULL, idle, NULL);
    else if (!strcmp(what, "counter"))
        memcurve_counter("queue", (int64_t)(round * bytes));
    if (block)
        memset(block, 1, bytes);
}

int main(int argc, char **argv) {
    if (argc < 5)
        return 2;
    size_t bytes = strtoul(argv[2], NULL, 10);
    unsigned rounds = (unsigned)strtoul(argv[3], NULL, 10);
    long pause_ns = strtol(argv[4], NULL, 10) * 1000000;
    bool marked = argc > 5 && !strcmp(argv[5], "marked"), steps = marked || (argc > 5 && !strcmp(argv[5], "steps"));
    void **kept = calloc(rounds, sizeof *kept);
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (unsigned round = 0; kept && round < rounds; round++) {
        if (marked)
            memcurve_phase("load");
        keep(argv[1], bytes, round, &kept[round]);
        if (marked)
            memcurve_phase("train");
        churn(round);
        if (steps)
            memcurve_step();
        next.tv_sec += (next.tv_nsec + pause_ns) / 1000000000;
        next.tv_nsec = (next.tv_nsec + pause_ns) % 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    if (!strcmp(argv[1], "workers"))
        sleep(1); /* till the last of them has been seen */
    const char *ending = !strcmp(argv[argc - 2], "then") ? argv[argc - 1] : "0";
    if (!strcmp(ending, "kill"))
        raise(SIGKILL);
    for (unsigned round = 0; kept && round < rounds; round++)
        free(kept[round]);
    free(kept);
    puts("done");
    return (int)strtol(ending, NULL, 10);
}
