/* Checkpoint files: a list of tensors, each with its role and the device that it was saved from. */
#ifndef TRAINER_CHECKPOINT_H
#define TRAINER_CHECKPOINT_H

#include "tensor.h"

enum { DEVICE_AS_SAVED = -2 };

void checkpoint_write(Runtime *runtime, const char *path, const TensorList *tensors);
/* `location` is torch.load's map_location: a device, DEVICE_HOST or DEVICE_AS_SAVED. */
TensorList checkpoint_read(Runtime *runtime, const char *path, int location);

#endif
