/* Nine processes that hold 8 GiB between them, of which the workers keep rewriting a little: big_tree SECONDS */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 9, CHURN_BYTES = 1 << 20 };

static void *volatile sink;

static void touch(size_t bytes) {
    void *block = sink = malloc(bytes);
    if (block)
        memset(sink, 1, bytes);
}

int main(int argc, char **argv) {
    for (int i = 1; i < PROCESSES && fork() > 0; i++)
        continue;
    touch(((size_t)8 << 30) / PROCESSES);
    for (long tenths = argc > 1 ? 10 * strtol(argv[1], NULL, 10) : 0; tenths > 0; tenths--) {
        touch(CHURN_BYTES);
        free(sink);
        usleep(100000);
    }
    wait(NULL);
    return 0;
}
