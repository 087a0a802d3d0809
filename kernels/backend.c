/* Chooses and loads a backend. Each is a module of its own, so that a CPU run never pays for cuBLAS. */
#include "backend.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "memcurve.h"

enum { TAG_FAULT = 1, DEADLINE_S = 120 };

bool fault_set(Fault *fault, FaultKind kind, const char *format, ...) {
    if (fault->kind != FAULT_NONE)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
    fault->kind = kind;
    return false;
}

/* Modules stay loaded: CUDA and OpenBLAS both register exit handlers. */
static bool load(Backend *backend, const char *name) {
    static const char anchor = 0;
    Dl_info self;
    if (!dladdr(&anchor, &self) || !strrchr(self.dli_fname, '/'))
        return fault_set(&backend->fault, FAULT_FAILED, "cannot find the folder of the backends");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libmemcurve-%s.so", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
             self.dli_fname, name);
    if (access(path, F_OK) != 0)
        return fault_set(&backend->fault, FAULT_UNAVAILABLE, "this build has no %s backend", name);
    if (strcmp(name, "cuda") == 0 && !dlopen("libcuda.so.1", RTLD_LAZY))
        return fault_set(&backend->fault, FAULT_UNAVAILABLE, "no NVIDIA driver: %s", dlerror());
    void *module = dlopen(path, RTLD_NOW);
    backend->table = module ? dlsym(module, "backend_table") : NULL;
    if (!backend->table)
        return fault_set(&backend->fault, FAULT_UNAVAILABLE, "%s", dlerror());
    return backend->table->probe(backend);
}

static bool load_on_all_ranks(Backend *backend, const char *name) {
    int first_without = load(backend, name) ? INT_MAX : backend->rank;
    MPI_Allreduce(MPI_IN_PLACE, &first_without, 1, MPI_INT, MPI_MIN, backend->world);
    if (first_without == INT_MAX)
        return true;
    MPI_Bcast(&backend->fault, sizeof backend->fault, MPI_BYTE, first_without, backend->world);
    backend->table = NULL;
    return false;
}

static void describe(const Backend *backend) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    memcurve_describe("mpi", text);
    memcurve_describe("backend", backend->table->name);
    if (backend->table->emulated)
        memcurve_describe("devices", "emulated");
    snprintf(text, sizeof text, "%d", backend->device);
    memcurve_describe("device", text);
}

bool backend_open(Backend *backend, const char *name, int max_devices, Fault *fallback) {
    /* MPI's default error handler ends the job, so its calls here return only on success. */
    *backend = (Backend){.world = MPI_COMM_WORLD};
    *fallback = (Fault){0};
    MPI_Comm host;
    MPI_Comm_rank(backend->world, &backend->rank);
    MPI_Comm_size(backend->world, &backend->ranks);
    MPI_Comm_split_type(backend->world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &backend->local_rank);
    MPI_Comm_size(host, &backend->local_ranks);
    MPI_Comm_free(&host);

    const char *deadline = getenv("MEMCURVE_DEADLINE_S");
    backend->deadline_s = deadline ? strtod(deadline, NULL) : DEADLINE_S;
    if (!(backend->deadline_s > 0))
        return fault_set(&backend->fault, FAULT_FAILED, "MEMCURVE_DEADLINE_S has to be seconds, above 0");

    /* OpenBLAS starts its threads as it loads, and the ranks already take the cores. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    bool automatic = strcmp(name, "auto") == 0;
    if (!load_on_all_ranks(backend, automatic ? "cuda" : name)) {
        if (!automatic)
            return false;
        *fallback = backend->fault;
        backend->fault = (Fault){0};
        if (!load_on_all_ranks(backend, "cpu"))
            return false;
    }
    if (max_devices <= 0 || max_devices > BACKEND_MAX_DEVICES)
        max_devices = BACKEND_MAX_DEVICES;
    if (backend->device_count > max_devices)
        backend->device_count = max_devices;
    backend->device = backend->local_rank % backend->device_count;
    backend->sharers = (backend->local_ranks - 1 - backend->device) / backend->device_count + 1;
    describe(backend);
    return backend->table->open(backend);
}

/* Empty messages are sent at once, whether or not the other rank ever looks. */
static void tell_peers(const Backend *backend) {
    for (int rank = 0; rank < backend->ranks; rank++) {
        MPI_Request request;
        if (rank != backend->rank &&
            MPI_Isend(NULL, 0, MPI_BYTE, rank, TAG_FAULT, backend->world, &request) == MPI_SUCCESS)
            MPI_Request_free(&request);
    }
}

void backend_close(Backend *backend) {
    if (backend->fault.kind == FAULT_FAILED || backend->fault.kind == FAULT_OUT_OF_MEMORY)
        tell_peers(backend);
    if (backend->table && backend->state)
        backend->table->close(backend);
    backend->state = NULL;
}

bool backend_agree(Backend *backend, bool ready) {
    int first_failed = ready ? INT_MAX : backend->rank;
    MPI_Allreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, backend->world);
    return first_failed == INT_MAX || fault_set(&backend->fault, FAULT_ELSEWHERE, "rank %d has failed", first_failed);
}

enum { EAGER_POLLS = 8, POLLS_BETWEEN_CHECKS = 64, PAUSE_NS = 20000 };

bool backend_keep_waiting(Backend *backend, double since_s, long polls) {
    if (polls >= EAGER_POLLS)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    if ((polls + 1) % POLLS_BETWEEN_CHECKS)
        return true;
    if (MPI_Wtime() - since_s > backend->deadline_s)
        return fault_set(&backend->fault, FAULT_FAILED,
                         "the device or another rank did not finish in %g s (MEMCURVE_DEADLINE_S sets that)",
                         backend->deadline_s);
    int told = 0;
    MPI_Status sender;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_FAULT, backend->world, &told, &sender);
    return !told || fault_set(&backend->fault, FAULT_ELSEWHERE, "rank %d has failed", sender.MPI_SOURCE);
}

void backend_count_pinned(Backend *backend, const void *host, ptrdiff_t bytes) {
    backend->pinned_bytes += (size_t)bytes;
    if (bytes > 0)
        memcurve_allocated("host.pinned", host, (size_t)bytes);
    else
        memcurve_released(host);
    memcurve_counter("host.pinned", (int64_t)backend->pinned_bytes);
}

void backend_describe_nccl(int version) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d.%d", version / 10000, version % 10000 / 100, version % 100);
    memcurve_describe("nccl", text);
}
