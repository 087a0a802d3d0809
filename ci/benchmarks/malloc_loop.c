/* The worst case for an allocation tracker: four threads that do nothing but malloc and free. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 4, LIVE = 1024, ROUNDS = 6000000 };

static void *churn(void *seed) {
    char *live[LIVE] = {0};
    for (uint32_t round = 0, random = (uint32_t)(uintptr_t)seed; round < ROUNDS; round++) {
        random = random * 1664525 + 1013904223;
        char **block = &live[(random >> 8) % LIVE];
        free(*block);
        *block = malloc(16 + (random >> 18) % (round % 64 ? 256 : 16384));
        if (*block)
            **block = 1;
    }
    for (int i = 0; i < LIVE; i++)
        free(live[i]);
    return NULL;
}

int main(void) {
    struct timespec start, end;
    pthread_t threads[THREADS];
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("loop_seconds %.4f\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
}
