/* Reference-counted matrices of floats. Every function that returns a tensor gives the caller one reference. */
#ifndef TRAINER_TENSOR_H
#define TRAINER_TENSOR_H

#include "runtime.h"

enum { DEVICE_HOST = -1 };

typedef struct Node Node;
typedef struct Storage Storage;

typedef struct Tensor {
    Runtime *runtime;
    int references;
    int rows, columns, device;
    Role role;     /* the runtime's, when its storage was made */
    float *values; /* in the memory of `device` */
    Storage *storage;
    Node *node;              /* the operation that made this tensor, while gradients are on */
    struct Tensor *gradient; /* parameters only: backward adds to it */
} Tensor;

static inline size_t tensor_count(const Tensor *tensor) {
    return (size_t)tensor->rows * (size_t)tensor->columns;
}

static inline size_t tensor_bytes(const Tensor *tensor) {
    return tensor_count(tensor) * sizeof(float);
}

/* Uninitialised. */
Tensor *tensor_new_on(Runtime *runtime, int device, int rows, int columns);
/* On the host, in page-locked memory. */
Tensor *tensor_new_pinned(Runtime *runtime, int rows, int columns);
/* These are on the rank's own device. */
Tensor *tensor_new(Runtime *runtime, int rows, int columns);
Tensor *tensor_full(Runtime *runtime, int rows, int columns, float value);

/* A copy on `device`, in the same role and without the graph. */
Tensor *tensor_to(const Tensor *tensor, int device);
/* The same storage, without the graph. */
Tensor *tensor_detach(const Tensor *tensor);
/* Rows of the same storage, without the graph. */
Tensor *tensor_rows(const Tensor *tensor, int first, int rows);
/* Overwrites `to`, wherever the two lie. Their shapes must agree. */
void tensor_assign(Tensor *to, const Tensor *from);
/* The first value, once it has been computed; NaN after a fault. */
float tensor_item(const Tensor *tensor);

Tensor *tensor_retain(Tensor *tensor);
void tensor_release(Tensor *tensor);
/* Python's assignment: `*variable` takes over the reference to `value`, and drops the one it held. */
void tensor_rebind(Tensor **variable, Tensor *value);

/* A list that owns its tensors. Starts as {0}. */
typedef struct {
    Tensor **items;
    size_t count, capacity;
} TensorList;

/* Takes over the reference. */
void tensor_list_append(TensorList *list, Tensor *tensor);
void tensor_list_clear(TensorList *list);

#endif
