#include "checkpoint.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAGIC = 0x3254504B, MAX_VALUES = 1 << 30 };

typedef struct {
    int32_t magic, count;
} FileHeader;

typedef struct {
    int32_t device, role, rows, columns;
} TensorHeader;

void checkpoint_write(Runtime *runtime, const char *path, const TensorList *tensors) {
    FILE *file = runtime_ok(runtime) ? fopen(path, "wbe") : NULL;
    bool written = file && fwrite(&(FileHeader){MAGIC, (int32_t)tensors->count}, sizeof(FileHeader), 1, file) == 1;
    for (size_t i = 0; written && i < tensors->count; i++) {
        Tensor *host = tensor_to(tensors->items[i], DEVICE_HOST);
        written = host &&
                  fwrite(&(TensorHeader){tensors->items[i]->device, (int32_t)host->role, host->rows, host->columns},
                         sizeof(TensorHeader), 1, file) == 1 &&
                  fwrite(host->values, tensor_bytes(host), 1, file) == 1;
        tensor_release(host);
    }
    if ((file && fclose(file) != 0) || !written)
        fault_set(&runtime->backend.fault, FAULT_FAILED, "cannot write %s: %s", path, strerror(errno));
}

static Tensor *read_tensor(Runtime *runtime, FILE *file, int location) {
    TensorHeader header;
    if (feof(file) || ferror(file) || fread(&header, sizeof header, 1, file) != 1 || header.rows < 1 ||
        header.columns < 1 || header.rows > MAX_VALUES / header.columns || header.role < 0 || header.role >= ROLE_COUNT)
        return NULL;
    Role before = runtime_set_role(runtime, (Role)header.role);
    Tensor *tensor = tensor_new_on(runtime, DEVICE_HOST, header.rows, header.columns);
    runtime_set_role(runtime, before);
    int device = location == DEVICE_AS_SAVED ? header.device : location;
    if (tensor && fread(tensor->values, tensor_bytes(tensor), 1, file) != 1)
        tensor_rebind(&tensor, NULL);
    if (device != DEVICE_HOST)
        tensor_rebind(&tensor, tensor_to(tensor, device));
    return tensor;
}

TensorList checkpoint_read(Runtime *runtime, const char *path, int location) {
    TensorList tensors = {0};
    FILE *file = fopen(path, "rbe");
    if (!file) {
        fault_set(&runtime->backend.fault, FAULT_FAILED, "cannot read %s: %s", path, strerror(errno));
        return tensors;
    }
    FileHeader header;
    bool whole = fread(&header, sizeof header, 1, file) == 1 && header.magic == MAGIC;
    for (int i = 0; whole && i < header.count; i++) {
        Tensor *tensor = read_tensor(runtime, file, location);
        whole = tensor != NULL;
        tensor_list_append(&tensors, tensor);
    }
    fclose(file);
    if (!whole) {
        fault_set(&runtime->backend.fault, FAULT_FAILED, "%s is cut short or is no checkpoint", path);
        tensor_list_clear(&tensors);
    }
    return tensors;
}
