#include "tensor.h"

#include <stdlib.h>
#include <string.h>

#include "autograd.h"

/* A tensor on a device has objects on the host too. With PyTorch on a real GPU they took 0.5 to 1.5 KiB of heap. */
enum { DEVICE_TENSOR_HOST_BYTES = 1280 };

struct Storage {
    int references;
    Allocator *allocator; /* with `block`; or else the values are on the host */
    Block *block;
    Backend *pinned_by; /* with these two */
    void *pinned;
    size_t pinned_bytes;
    float host_values[];
};

static void storage_release(Storage *storage) {
    if (!storage || --storage->references > 0)
        return;
    if (storage->block)
        allocator_give_back(storage->allocator, storage->block);
    if (storage->pinned)
        storage->pinned_by->table->unpin(storage->pinned_by, storage->pinned, storage->pinned_bytes);
    free(storage);
}

Tensor *tensor_new_on(Runtime *runtime, int device, int rows, int columns) {
    Tensor *tensor = runtime_calloc(runtime, sizeof *tensor);
    if (!tensor)
        return NULL;
    *tensor = (Tensor){
        .runtime = runtime, .references = 1, .rows = rows, .columns = columns, .device = device, .role = runtime->role};
    size_t host_bytes = device == DEVICE_HOST ? tensor_bytes(tensor) : DEVICE_TENSOR_HOST_BYTES;
    Storage *storage = runtime_calloc(runtime, sizeof *storage + host_bytes);
    tensor->storage = storage;
    if (storage) {
        storage->references = 1;
        if (device == DEVICE_HOST)
            tensor->values = storage->host_values;
        else if ((storage->allocator = runtime_allocator(runtime, device)) &&
                 (storage->block = allocator_take(storage->allocator, tensor_bytes(tensor))))
            tensor->values = (float *)storage->block->memory;
    }
    if (tensor->values)
        return tensor;
    tensor_release(tensor);
    return NULL;
}

Tensor *tensor_new_pinned(Runtime *runtime, int rows, int columns) {
    Tensor *tensor = tensor_new_on(runtime, DEVICE_HOST, 0, columns);
    if (!tensor)
        return NULL;
    Storage *storage = tensor->storage;
    tensor->rows = rows;
    storage->pinned_by = &runtime->backend;
    storage->pinned_bytes = tensor_bytes(tensor);
    if (RUNTIME_CALL(runtime, pin, storage->pinned_bytes, &storage->pinned))
        tensor->values = storage->pinned;
    else
        tensor_rebind(&tensor, NULL);
    return tensor;
}

Tensor *tensor_new(Runtime *runtime, int rows, int columns) {
    return tensor_new_on(runtime, runtime->backend.device, rows, columns);
}

Tensor *tensor_full(Runtime *runtime, int rows, int columns, float value) {
    Tensor *tensor = tensor_new(runtime, rows, columns);
    if (tensor)
        (void)RUNTIME_CALL(runtime, fill, tensor->values, value, tensor_count(tensor));
    return tensor;
}

Tensor *tensor_to(const Tensor *tensor, int device) {
    if (!tensor)
        return NULL;
    Role before = runtime_set_role(tensor->runtime, tensor->role);
    Tensor *copy = tensor_new_on(tensor->runtime, device, tensor->rows, tensor->columns);
    runtime_set_role(tensor->runtime, before);
    tensor_assign(copy, tensor);
    return copy;
}

Tensor *tensor_rows(const Tensor *tensor, int first, int rows) {
    Tensor *view = tensor ? runtime_calloc(tensor->runtime, sizeof *view) : NULL;
    if (!view)
        return NULL;
    *view = (Tensor){.runtime = tensor->runtime,
                     .references = 1,
                     .rows = rows,
                     .columns = tensor->columns,
                     .device = tensor->device,
                     .role = tensor->role,
                     .values = tensor->values + (size_t)first * tensor->columns,
                     .storage = tensor->storage};
    view->storage->references++;
    return view;
}

Tensor *tensor_detach(const Tensor *tensor) {
    return tensor ? tensor_rows(tensor, 0, tensor->rows) : NULL;
}

void tensor_assign(Tensor *to, const Tensor *from) {
    if (!to || !from)
        return;
    Runtime *runtime = to->runtime;
    if (to->rows != from->rows || to->columns != from->columns)
        fault_set(&runtime->backend.fault, FAULT_FAILED, "cannot assign a %d x %d tensor to one of %d x %d", from->rows,
                  from->columns, to->rows, to->columns);
    else if (to->device == DEVICE_HOST && from->device == DEVICE_HOST)
        memmove(to->values, from->values, tensor_bytes(to));
    else if (to->device == DEVICE_HOST)
        (void)RUNTIME_CALL(runtime, download, to->values, from->values, tensor_bytes(to));
    else if (from->device == DEVICE_HOST)
        (void)RUNTIME_CALL(runtime, upload, to->values, from->values, tensor_bytes(to));
    else
        (void)RUNTIME_CALL(runtime, copy, to->values, from->values, tensor_bytes(to));
}

float tensor_item(const Tensor *tensor) {
    float value = NAN;
    if (tensor && tensor->device == DEVICE_HOST)
        value = tensor->values[0];
    else if (tensor)
        (void)RUNTIME_CALL(tensor->runtime, download, &value, tensor->values, sizeof value);
    return value;
}

Tensor *tensor_retain(Tensor *tensor) {
    if (tensor)
        tensor->references++;
    return tensor;
}

void tensor_release(Tensor *tensor) {
    if (!tensor || --tensor->references > 0)
        return;
    node_release(tensor->node);
    tensor_release(tensor->gradient);
    storage_release(tensor->storage);
    free(tensor);
}

void tensor_rebind(Tensor **variable, Tensor *value) {
    tensor_release(*variable);
    *variable = value;
}

void tensor_list_append(TensorList *list, Tensor *tensor) {
    if (!tensor)
        return;
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 16;
        Tensor **items = realloc(list->items, capacity * sizeof(Tensor *));
        if (!items) {
            fault_set(&tensor->runtime->backend.fault, FAULT_OUT_OF_MEMORY, "out of host memory");
            tensor_release(tensor);
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = tensor;
}

void tensor_list_clear(TensorList *list) {
    for (size_t i = 0; i < list->count; i++)
        tensor_release(list->items[i]);
    free(list->items);
    *list = (TensorList){0};
}
