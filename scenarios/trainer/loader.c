#include "loader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t slot_bytes(const Loader *loader) {
    return (size_t)loader->rows * (DATA_FEATURES + 1) * sizeof(float);
}

/* A worker keeps no descriptor but its socket, so that it ends as soon as the parent's end is closed. */
static _Noreturn void work(int socket, int rows, float *slot, LoaderFetch *fetch, void *dataset) {
    dup2(socket, 0);
    if (syscall(SYS_close_range, 1, ~0U, 0) != 0)
        for (int descriptor = 1; descriptor < 4096; descriptor++)
            close(descriptor);
    for (int64_t index; recv(0, &index, sizeof index, MSG_WAITALL) == sizeof index;) {
        fetch(dataset, index, rows, slot, slot + (size_t)rows * DATA_FEATURES);
        send(0, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

Loader *loader_start(Runtime *runtime, int rows, LoaderFetch *fetch, void *dataset) {
    Loader *loader = runtime_calloc(runtime, sizeof *loader);
    if (!loader)
        return NULL;
    *loader = (Loader){.runtime = runtime, .rows = rows};
    for (int i = 0; i < LOADER_WORKERS && runtime_ok(runtime); i++) {
        int ends[2] = {-1, -1};
        float *slot =
            mmap(NULL, slot_bytes(loader), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        pid_t pid = slot != MAP_FAILED && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
        if (pid == 0)
            work(ends[1], rows, slot, fetch, dataset);
        if (pid < 0)
            fault_set(&runtime->backend.fault, FAULT_FAILED, "cannot start a loader's worker: %s", strerror(errno));
        close(ends[1]);
        loader->workers[i] = (__typeof__(*loader->workers)){pid, ends[0], slot};
    }
    return loader;
}

Batch loader_batch(Loader *loader, int64_t index) {
    if (!loader || !runtime_ok(loader->runtime))
        return (Batch){0};
    const __typeof__(*loader->workers) *worker = &loader->workers[(uint64_t)index % LOADER_WORKERS];
    char done = 0;
    if (send(worker->socket, &index, sizeof index, MSG_NOSIGNAL) != sizeof index ||
        recv(worker->socket, &done, 1, 0) != 1)
        fault_set(&loader->runtime->backend.fault, FAULT_FAILED, "a loader's worker has died");
    return data_upload(loader->runtime, loader->rows, worker->slot,
                       worker->slot + (size_t)loader->rows * DATA_FEATURES);
}

void loader_stop(Loader *loader) {
    while (loader) {
        for (int i = 0; i < LOADER_WORKERS && loader->workers[i].slot; i++) {
            close(loader->workers[i].socket);
            munmap(loader->workers[i].slot, slot_bytes(loader));
            if (loader->workers[i].pid > 0)
                waitpid(loader->workers[i].pid, NULL, 0);
        }
        Loader *next = loader->next;
        free(loader);
        loader = next;
    }
}
