/* Holds any backend to its table, against references in double precision: mpirun -np N conformance cpu|cuda
 * Exits 0, 1 on a failure, or 77 where the backend cannot run. A plain MPI program, since Criterion forks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"

/* Odd sizes, and more elements than one CUDA block has threads. */
enum { ROWS = 37, COLUMNS = 19, INNER = 11, COUNT = ROWS * COLUMNS, BUFFERS = 4 };

typedef struct {
    Backend *backend;
    const BackendTable *table;
    float host[BUFFERS][COUNT];
    float *device[BUFFERS];
    double expected[COUNT];
} Bench;

static bool put(Bench *bench, int buffer) {
    return bench->table->upload(bench->backend, bench->device[buffer], bench->host[buffer], sizeof bench->host[0]);
}

static bool reset(Bench *bench) {
    for (int buffer = 0; buffer < BUFFERS; buffer++) {
        for (int i = 0; i < COUNT; i++)
            bench->host[buffer][i] = (float)sin(i * 1.7 + buffer);
        if (!put(bench, buffer))
            return false;
    }
    return true;
}

static bool matches(Bench *bench, int buffer, int count) {
    float found[COUNT];
    if (!bench->table->download(bench->backend, found, bench->device[buffer], sizeof found))
        return false;
    for (int i = 0; i < count; i++)
        if (!(fabs(found[i] - bench->expected[i]) <= 1e-4 * (1 + fabs(bench->expected[i]))))
            return fault_set(&bench->backend->fault, FAULT_FAILED, "element %d is %g, not %g", i, found[i],
                             bench->expected[i]);
    return true;
}

static bool fill_stops_at_its_count(Bench *bench) {
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = i < 300 ? 2.5 : bench->host[0][i];
    return bench->table->fill(bench->backend, bench->device[0], 2.5F, 300) &&
           bench->table->fill(bench->backend, bench->device[0], 9, 0) && matches(bench, 0, COUNT);
}

static bool add_scaled(Bench *bench) {
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = bench->host[0][i] - 3.0 * bench->host[1][i];
    return bench->table->add_scaled(bench->backend, bench->device[0], bench->device[1], -3, COUNT) &&
           matches(bench, 0, COUNT);
}

static bool matmul_in_every_layout(Bench *bench) {
    for (int layout = 0; layout < 4; layout++) {
        MatmulShape shape = {ROWS, COLUMNS, INNER, layout & 1, layout & 2};
        for (int i = 0; i < COUNT; i++) {
            int row = i / COLUMNS, column = i % COLUMNS;
            bench->expected[i] = 0;
            for (int k = 0; k < INNER; k++)
                bench->expected[i] += (double)bench->host[1][shape.transpose_a ? k * ROWS + row : row * INNER + k] *
                                      bench->host[2][shape.transpose_b ? column * INNER + k : k * COLUMNS + column];
        }
        if (!bench->table->matmul(bench->backend, bench->device[0], bench->device[1], bench->device[2], shape) ||
            !matches(bench, 0, COUNT))
            return false;
    }
    return true;
}

static bool add_bias(Bench *bench) {
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = bench->host[0][i] + bench->host[1][i % COLUMNS];
    return bench->table->add_bias(bench->backend, bench->device[0], bench->device[1], ROWS, COLUMNS) &&
           matches(bench, 0, COUNT);
}

static bool sum_rows(Bench *bench) {
    memset(bench->expected, 0, sizeof bench->expected);
    for (int i = 0; i < COUNT; i++)
        bench->expected[i % COLUMNS] += bench->host[1][i];
    return bench->table->sum_rows(bench->backend, bench->device[0], bench->device[1], ROWS, COLUMNS) &&
           matches(bench, 0, COLUMNS);
}

static bool gate(Bench *bench) {
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = bench->host[2][i] > 0 ? bench->host[1][i] : 0;
    return bench->table->gate(bench->backend, bench->device[0], bench->device[1], bench->device[2], COUNT) &&
           matches(bench, 0, COUNT);
}

static bool cross_entropy_with_large_logits(Bench *bench) {
    double sums[ROWS] = {0};
    for (int i = 0; i < COUNT; i++) {
        bench->host[2][i] += 100;
        sums[i / COLUMNS] += exp((double)bench->host[2][i]);
    }
    for (int row = 0; row < ROWS; row++) {
        bench->host[3][row] = (float)(row % COLUMNS);
        bench->expected[row] = (log(sums[row]) - bench->host[2][row * COLUMNS + row % COLUMNS]) / ROWS;
    }
    if (!put(bench, 2) || !put(bench, 3) ||
        !bench->table->cross_entropy(bench->backend, bench->device[0], bench->device[1], bench->device[2],
                                     bench->device[3], ROWS, COLUMNS) ||
        !matches(bench, 0, ROWS))
        return false;
    for (int i = 0; i < COUNT; i++) {
        int row = i / COLUMNS;
        bench->expected[i] = (exp((double)bench->host[2][i]) / sums[row] - (i % COLUMNS == row % COLUMNS)) / ROWS;
    }
    return matches(bench, 1, COUNT);
}

static bool adam(Bench *bench) {
    for (int i = 0; i < COUNT; i++) {
        double gradient = bench->host[3][i], mean = 0.9 * bench->host[1][i] + 0.1 * gradient;
        double variance = 0.99 * 0.5 + 0.01 * gradient * gradient;
        bench->expected[i] = bench->host[0][i] - 0.1 * (mean / 0.19) / (sqrt(variance / 0.0199) + 1e-8);
    }
    return bench->table->fill(bench->backend, bench->device[2], 0.5F, COUNT) &&
           bench->table->adam(bench->backend, bench->device[0], bench->device[1], bench->device[2], bench->device[3],
                              COUNT, (AdamStep){0.1F, 0.9F, 0.99F, 1e-8F, 0.19F, 0.0199F}) &&
           matches(bench, 0, COUNT);
}

static bool collectives(Bench *bench) {
    Backend *backend = bench->backend;
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = backend->ranks * (backend->ranks + 1) / 2.0;
    if (!bench->table->fill(backend, bench->device[0], (float)backend->rank + 1, COUNT) ||
        !bench->table->copy(backend, bench->device[1], bench->device[0], sizeof bench->host[0]) ||
        !bench->table->all_reduce_sum(backend, backend->all, bench->device[0], COUNT) || !matches(bench, 0, COUNT))
        return false;
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = backend->ranks;
    return bench->table->broadcast(backend, bench->device[1], COUNT, backend->ranks - 1) && matches(bench, 1, COUNT);
}

static bool all_gather_in_the_order_of_ranks(Bench *bench) {
    Backend *backend = bench->backend;
    int share = COUNT / backend->ranks;
    for (int i = 0; i < share * backend->ranks; i++)
        bench->expected[i] = floor((double)i / share);
    return bench->table->fill(backend, bench->device[1], (float)backend->rank, share) &&
           bench->table->all_gather(backend, bench->device[0], bench->device[1], share) &&
           matches(bench, 0, share * backend->ranks);
}

static bool a_second_communicator(Bench *bench) {
    Backend *backend = bench->backend;
    Communicator *second = NULL;
    for (int i = 0; i < COUNT; i++)
        bench->expected[i] = bench->host[0][i] * (double)backend->ranks;
    return bench->table->new_communicator(backend, &second) &&
           bench->table->all_reduce_sum(backend, second, bench->device[0], COUNT) &&
           bench->table->free_communicator(backend, second) && matches(bench, 0, COUNT);
}

static bool download_to_pinned_memory(Bench *bench) {
    const size_t bytes = sizeof bench->host[0];
    float *pinned = NULL;
    return bench->table->pin(bench->backend, bytes, (void **)&pinned) &&
           bench->table->download(bench->backend, pinned, bench->device[2], bytes) &&
           pinned[COUNT - 1] == bench->host[2][COUNT - 1] && bench->table->unpin(bench->backend, pinned, bytes);
}

/* Larger than the CUDA backend's staging buffer, and on a device that most ranks do not own. */
static bool round_trip_through_device_zero(Bench *bench) {
    const size_t bytes = (3 << 20) + 5;
    unsigned char *host = calloc(2, bytes);
    void *device = NULL;
    for (size_t i = 0; host && i < bytes; i++)
        host[i] = (unsigned char)(i % 251);
    bool same = host && bench->table->allocate(bench->backend, 0, bytes, &device) && add_scaled(bench) &&
                bench->table->upload(bench->backend, device, host, bytes) &&
                bench->table->download(bench->backend, host + bytes, device, bytes) &&
                bench->table->release(bench->backend, 0, device, bytes) && memcmp(host, host + bytes, bytes) == 0;
    free(host);
    return same;
}

static bool survives_running_out(Bench *bench) {
    Backend *backend = bench->backend;
    size_t capacity = 0;
    void *memory = NULL;
    if (!bench->table->capacity(backend, backend->device, &capacity) ||
        bench->table->allocate(backend, backend->device, 2 * capacity, &memory) ||
        backend->fault.kind != FAULT_OUT_OF_MEMORY)
        return false;
    backend->fault = (Fault){0};
    return add_scaled(bench);
}

#define CASE(function)                                                                                                 \
    { #function, function }

static const struct {
    const char *name;
    bool (*run)(Bench *);
} CASES[] = {CASE(fill_stops_at_its_count),
             CASE(add_scaled),
             CASE(matmul_in_every_layout),
             CASE(add_bias),
             CASE(sum_rows),
             CASE(gate),
             CASE(cross_entropy_with_large_logits),
             CASE(adam),
             CASE(collectives),
             CASE(all_gather_in_the_order_of_ranks),
             CASE(a_second_communicator),
             CASE(download_to_pinned_memory),
             CASE(round_trip_through_device_zero),
             CASE(survives_running_out)};

static bool run_cases(Backend *backend) {
    static Bench bench;
    bench = (Bench){.backend = backend, .table = backend->table};
    for (int buffer = 0; buffer < BUFFERS; buffer++)
        if (!bench.table->allocate(backend, backend->device, sizeof bench.host[0], (void **)&bench.device[buffer]))
            return false;
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        bool passed = reset(&bench) && CASES[i].run(&bench);
        printf("rank %d: %s %s\n", backend->rank, CASES[i].name, passed ? "passed" : "FAILED");
        if (!passed)
            return false;
    }
    for (int buffer = 0; buffer < BUFFERS; buffer++)
        if (!bench.table->release(backend, backend->device, bench.device[buffer], sizeof bench.host[0]))
            return false;
    return true;
}

int main(int argc, char **argv) {
    Backend backend;
    Fault fallback;
    MPI_Init(&argc, &argv);
    bool passed = backend_open(&backend, argc > 1 ? argv[1] : "auto", 0, &fallback) && run_cases(&backend);
    if (passed)
        backend_close(&backend);
    if (!passed || backend.fault.kind != FAULT_NONE) {
        fprintf(stderr, "rank %d: %s\n", backend.rank, backend.fault.message);
        if (backend.fault.kind != FAULT_UNAVAILABLE)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return passed ? 0 : 77;
}
