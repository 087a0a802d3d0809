/* Differentiable operations on tensors of the rank's own device. Each returns a new reference. */
#ifndef TRAINER_OPERATIONS_H
#define TRAINER_OPERATIONS_H

#include "autograd.h"

Tensor *tensor_add(Tensor *a, Tensor *b);
/* input * weight + bias */
Tensor *tensor_linear(Tensor *input, Tensor *weight, Tensor *bias);
Tensor *tensor_relu(Tensor *input);
/* The mean over the rows. `labels` is a column of class numbers. */
Tensor *tensor_cross_entropy(Tensor *logits, Tensor *labels);

#endif
