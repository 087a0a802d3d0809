/* Processes that hold much between them, and keep rewriting a little: big_tree SECONDS PROCESSES GIB */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHURN_BYTES = 1 << 20 };

static void *volatile sink;

static void touch(size_t bytes) {
    void *block = sink = malloc(bytes);
    if (block)
        memset(sink, 1, bytes);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    size_t processes = strtoul(argv[2], NULL, 10);
    for (size_t i = 1; i < processes && fork() > 0; i++)
        continue;
    touch((strtoul(argv[3], NULL, 10) << 30) / processes);
    for (long tenths = 10 * strtol(argv[1], NULL, 10); tenths > 0; tenths--) {
        touch(CHURN_BYTES);
        free(sink);
        usleep(100000);
    }
    wait(NULL);
    return 0;
}
