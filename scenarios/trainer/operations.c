#include "operations.h"

static bool shapes_agree(const Tensor *tensor, bool agree, const char *operation) {
    return agree || fault_set(&tensor->runtime->backend.fault, FAULT_FAILED, "%s: the shapes differ", operation);
}

static Tensor *matmul(const Tensor *a, bool transpose_a, const Tensor *b, bool transpose_b) {
    MatmulShape shape = {transpose_a ? a->columns : a->rows, transpose_b ? b->rows : b->columns,
                         transpose_a ? a->rows : a->columns, transpose_a, transpose_b};
    Tensor *product = tensor_new(a->runtime, shape.rows, shape.columns);
    if (product)
        (void)RUNTIME_CALL(a->runtime, matmul, product->values, a->values, b->values, shape);
    return product;
}

static Tensor *sum_rows(const Tensor *matrix) {
    Tensor *sums = matrix ? tensor_new(matrix->runtime, 1, matrix->columns) : NULL;
    if (sums)
        (void)RUNTIME_CALL(sums->runtime, sum_rows, sums->values, matrix->values, matrix->rows, matrix->columns);
    return sums;
}

static Tensor *gate(const Tensor *from, const Tensor *by) {
    Tensor *to = tensor_new(from->runtime, from->rows, from->columns);
    if (to)
        (void)RUNTIME_CALL(to->runtime, gate, to->values, from->values, by->values, tensor_count(to));
    return to;
}

static void add_backward(const Node *node, Tensor *gradient, Tensor *gradients[NODE_INPUTS]) {
    gradients[0] = tensor_retain(gradient);
    gradients[1] = tensor_retain(gradient);
}

Tensor *tensor_add(Tensor *a, Tensor *b) {
    if (!a || !b || !shapes_agree(a, a->rows == b->rows && a->columns == b->columns, "add"))
        return NULL;
    Tensor *sum = tensor_to(a, a->device);
    if (sum)
        (void)RUNTIME_CALL(sum->runtime, add_scaled, sum->values, b->values, 1, tensor_count(sum));
    autograd_record(sum, add_backward, (Tensor *[NODE_INPUTS]){a, b}, (Tensor *[NODE_SAVED]){0});
    return sum;
}

static void linear_backward(const Node *node, Tensor *gradient, Tensor *gradients[NODE_INPUTS]) {
    if (node_wants(node, 0))
        gradients[0] = matmul(gradient, false, node->saved[1], true);
    if (node_wants(node, 1))
        gradients[1] = matmul(node->saved[0], true, gradient, false);
    if (node_wants(node, 2))
        gradients[2] = sum_rows(gradient);
}

Tensor *tensor_linear(Tensor *input, Tensor *weight, Tensor *bias) {
    if (!input || !weight || !bias ||
        !shapes_agree(input, input->columns == weight->rows && weight->columns == bias->columns, "linear"))
        return NULL;
    Tensor *output = matmul(input, false, weight, false);
    if (output)
        (void)RUNTIME_CALL(output->runtime, add_bias, output->values, bias->values, output->rows, output->columns);
    autograd_record(output, linear_backward, (Tensor *[]){input, weight, bias}, (Tensor *[]){input, weight});
    return output;
}

static void relu_backward(const Node *node, Tensor *gradient, Tensor *gradients[NODE_INPUTS]) {
    gradients[0] = gate(gradient, node->saved[0]);
}

Tensor *tensor_relu(Tensor *input) {
    Tensor *output = input ? gate(input, input) : NULL;
    autograd_record(output, relu_backward, (Tensor *[NODE_INPUTS]){input}, (Tensor *[NODE_SAVED]){output});
    return output;
}

/* The saved gradient, as one column, times the incoming scalar: that way the scalar stays on the device. */
static void cross_entropy_backward(const Node *node, Tensor *gradient, Tensor *gradients[NODE_INPUTS]) {
    const Tensor *saved = node->saved[0];
    gradients[0] = tensor_new(saved->runtime, saved->rows, saved->columns);
    if (gradients[0])
        (void)RUNTIME_CALL(saved->runtime, matmul, gradients[0]->values, saved->values, gradient->values,
                           (MatmulShape){.rows = saved->rows * saved->columns, .columns = 1, .inner = 1});
}

Tensor *tensor_cross_entropy(Tensor *logits, Tensor *labels) {
    if (!logits || !labels || !shapes_agree(logits, logits->rows == labels->rows, "cross entropy"))
        return NULL;
    Runtime *runtime = logits->runtime;
    Tensor *shares = tensor_new(runtime, logits->rows, 1);
    Tensor *gradient = tensor_new(runtime, logits->rows, logits->columns);
    if (shares && gradient)
        (void)RUNTIME_CALL(runtime, cross_entropy, shares->values, gradient->values, logits->values, labels->values,
                           logits->rows, logits->columns);
    Tensor *loss = sum_rows(shares);
    autograd_record(loss, cross_entropy_backward, (Tensor *[NODE_INPUTS]){logits}, (Tensor *[NODE_SAVED]){gradient});
    tensor_release(shares);
    tensor_release(gradient);
    return loss;
}
