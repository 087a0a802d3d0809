/* Holds known amounts at a peak: peaky spike|threads|sizes|buffer|counter|killed|signal */
#include <memcurve.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { KIB = 1 << 10, MIB = 1 << 20, STEPS = 60, SPIKE_STEP = 41, THREADS = 3, MOST_BLOCKS = 1 << 20 };

static void *volatile blocks[MOST_BLOCKS];

static void free_blocks(int count) {
    for (int i = 0; i < count; i++)
        free(blocks[i]);
}

/* Blocks of the same sizes as a peak's come and go all the time, so that the agent follows few of them. */
static void churn(void) {
    for (int i = 0; i < 20000; i++) {
        blocks[0] = malloc(i % 3 == 0 ? 100 : i % 3 == 1 ? 3000 : 200 * KIB); /* churns */
        free_blocks(1);
    }
}

static void spike(void) {
    blocks[0] = malloc((size_t)300 * MIB); /* first */
    blocks[1] = malloc((size_t)200 * MIB); /* second */
    free_blocks(2);
}

static void killed(void) {
    blocks[0] = malloc((size_t)100 * MIB); /* last */
    raise(SIGKILL);
}

/* 20 MiB of tiny blocks, and two lines that take turns with blocks of one size: a fixed stride would see only one. */
static void sizes(void) {
    int count = 0;
    while (count < 20 * MIB / 104)
        blocks[count++] = malloc(104); /* tiny */
    for (int i = 0; i < 20 * MIB / 3000; i++) {
        blocks[count++] = malloc(3000); /* even */
        blocks[count++] = malloc(3000); /* odd */
    }
    for (int i = 0; i < 100; i++)
        blocks[count++] = malloc((size_t)200 * KIB); /* large */
    free_blocks(count);
}

/* One block among thousands of its size, which sets no record when it is taken. */
static void buffer(void) {
    blocks[0] = malloc(MIB);
    free_blocks(1);
    for (int step = 0; step < 4; step++) {
        memcurve_step();
        churn();
    }
    blocks[1] = malloc((size_t)200 * KIB); /* buffer */
    blocks[0] = malloc((size_t)2 * MIB);
    free_blocks(2);
}

static pthread_barrier_t all_hold;

static void *hold_beside_others(void *unused) {
    void *volatile block = malloc((size_t)50 * MIB); /* in a thread */
    pthread_barrier_wait(&all_hold);
    free(block);
    return NULL;
}

static void threads(void) {
    pthread_t started[THREADS];
    pthread_barrier_init(&all_hold, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&started[i], NULL, hold_beside_others, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

static void counter(void) {
    static char places[2];
    memcurve_role("optimizer");
    memcurve_allocated("device0.allocated", &places[0], (size_t)64 * MIB); /* state */
    memcurve_counter("device0.allocated", (int64_t)64 * MIB);
    memcurve_role(NULL);
    memcurve_counter("device0.allocated", (int64_t)96 * MIB);
    memcurve_allocated("device0.allocated", &places[1], (size_t)32 * MIB); /* scratch */
    memcurve_released(&places[1]);
    memcurve_released(&places[0]);
    memcurve_counter("device0.allocated", 0);
}

/* The kernel's frame for a handler is one that only libgcc can walk through. */
static void handle(int signal) {
    blocks[0] = malloc((size_t)40 * MIB); // NOLINT(*-signal-handler,cert-*): nothing else is running
}

static void in_handler(void) {
    signal(SIGUSR1, handle);
    raise(SIGUSR1); /* raises */
    free_blocks(1);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*rise)(void);
    } KINDS[] = {{"spike", spike},   {"threads", threads},   {"sizes", sizes},  {"counter", counter},
                 {"killed", killed}, {"signal", in_handler}, {"buffer", buffer}};
    for (int step = 0; step < STEPS && argc > 1; step++) {
        memcurve_phase("train");
        churn();
        for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS && step == SPIKE_STEP; i++) {
            memcurve_phase("validation");
            if (strcmp(argv[1], KINDS[i].name) == 0)
                KINDS[i].rise();
        }
        memcurve_step();
    }
    return 0;
}
