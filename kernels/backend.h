/* The one table between the trainer and a device: memory, maths and collectives.
 *
 * Matrices are row-major floats in device memory. Maths and collectives run on the rank's own device, in order, and
 * may return before they have finished; `download` and `synchronize` wait. Every call returns false on failure and
 * leaves the cause in `backend->fault`. */
#ifndef MEMCURVE_BACKEND_H
#define MEMCURVE_BACKEND_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "elements.h"

enum { BACKEND_MAX_DEVICES = 64 };

typedef enum {
    FAULT_NONE,
    FAULT_FAILED,
    FAULT_OUT_OF_MEMORY,
    FAULT_UNAVAILABLE,
    FAULT_ELSEWHERE, /* another rank's, which that rank reports */
} FaultKind;

typedef struct {
    FaultKind kind;
    char message[512];
} Fault;

/* Keeps the first fault only, which is the cause of those that follow. Returns false, to be returned in turn. */
bool fault_set(Fault *fault, FaultKind kind, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* C (rows x columns) = A (rows x inner) * B (inner x columns), where A or B may be stored transposed. */
typedef struct {
    int rows, columns, inner;
    bool transpose_a, transpose_b;
} MatmulShape;

typedef struct Backend Backend;
typedef struct Communicator Communicator;

typedef struct {
    const char *name;
    bool emulated;
    size_t communicator_bytes; /* on the device, for each; 0 where the library decides */

    /* Sets `device_count`, with no collective call. Fails with FAULT_UNAVAILABLE where the backend cannot run. */
    bool (*probe)(Backend *);
    /* Collective. `close` follows even when this fails. */
    bool (*open)(Backend *);
    void (*close)(Backend *);

    bool (*capacity)(Backend *, int device, size_t *bytes);
    /* By all ranks on the rank's own device, contexts and libraries included. */
    bool (*used)(Backend *, size_t *bytes);
    bool (*allocate)(Backend *, int device, size_t bytes, void **memory);
    bool (*release)(Backend *, int device, void *memory, size_t bytes);
    /* Page-locked host memory. */
    bool (*pin)(Backend *, size_t bytes, void **host);
    bool (*unpin)(Backend *, void *host, size_t bytes);
    /* These three reach memory on any device. Host memory may be reused as soon as they return. */
    bool (*upload)(Backend *, void *to, const void *host, size_t bytes);
    bool (*download)(Backend *, void *host, const void *from, size_t bytes);
    bool (*copy)(Backend *, void *to, const void *from, size_t bytes);
    bool (*synchronize)(Backend *);

    bool (*fill)(Backend *, float *values, float value, size_t count);
    /* to += factor * from */
    bool (*add_scaled)(Backend *, float *to, const float *from, float factor, size_t count);
    bool (*matmul)(Backend *, float *c, const float *a, const float *b, MatmulShape);
    bool (*add_bias)(Backend *, float *matrix, const float *bias, int rows, int columns);
    bool (*sum_rows)(Backend *, float *sums, const float *matrix, int rows, int columns);
    /* to = gate > 0 ? from : 0, which is ReLU and its gradient both. */
    bool (*gate)(Backend *, float *to, const float *from, const float *gate, size_t count);
    /* Each row's share of the mean loss, and the mean's gradient by the logits. Labels are class numbers. */
    bool (*cross_entropy)(Backend *, float *shares, float *gradient, const float *logits, const float *labels, int rows,
                          int columns);
    bool (*adam)(Backend *, float *weights, float *mean, float *variance, const float *gradient, size_t count,
                 AdamStep);

    /* The rest are collective. A communicator spans all ranks; `close` frees those that are left. */
    bool (*new_communicator)(Backend *, Communicator **);
    bool (*free_communicator)(Backend *, Communicator *);
    bool (*all_reduce_sum)(Backend *, Communicator *, float *values, size_t count);
    /* `all` gets `count` values from each rank. */
    bool (*all_gather)(Backend *, float *all, const float *own, size_t count);
    bool (*broadcast)(Backend *, float *values, size_t count, int root);
} BackendTable;

struct Backend {
    const BackendTable *table;
    void *state; /* the implementation's */
    MPI_Comm world;
    Communicator *all; /* made by `open` */
    size_t pinned_bytes;
    int rank, ranks;
    int local_rank, local_ranks; /* on this host */
    int device, device_count;
    int sharers;       /* ranks whose own device this is */
    double deadline_s; /* for any one wait */
    Fault fault;
};

/* Collective: loads "cpu", "cuda" or "auto", the same on every rank. `max_devices` of 0 means all there are.
 * Where "auto" cannot have CUDA, `fallback` gets the reason. Call backend_close() whatever the outcome. */
bool backend_open(Backend *backend, const char *name, int max_devices, Fault *fallback);
/* After a fault of this rank's own it first tells the others, whose waits then end with FAULT_ELSEWHERE. */
void backend_close(Backend *backend);

/* For the implementations. */
/* Collective: whether all ranks are ready. */
bool backend_agree(Backend *backend, bool ready);
/* To be called after each poll in vain, with MPI_Wtime() as of the first. It sleeps, since spinning on few cores
 * starves the very rank that is waited for. False once a peer has failed or the deadline is past. */
bool backend_keep_waiting(Backend *backend, double since_s, long polls);
void backend_count_pinned(Backend *backend, const void *host, ptrdiff_t bytes);
/* Records a version as ncclGetVersion() gives it. */
void backend_describe_nccl(int version);

#endif
