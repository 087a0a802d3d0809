#include "autograd.h"

#include <stdlib.h>

static void push(Node **list, Node *node) {
    node->next = *list;
    *list = node;
}

static Node *pop(Node **list) {
    Node *node = *list;
    if (node)
        *list = node->next;
    return node;
}

static void release_saved(Node *node) {
    for (int i = 0; i < NODE_SAVED; i++)
        tensor_rebind(&node->saved[i], NULL);
    tensor_rebind(&node->gradient, NULL);
    node->backward = NULL;
}

void node_release(Node *node) {
    Node *dead = NULL;
    if (node && --node->references == 0)
        push(&dead, node);
    while ((node = pop(&dead))) {
        for (int i = 0; i < NODE_INPUTS; i++) {
            if (node->inputs[i].node && --node->inputs[i].node->references == 0)
                push(&dead, node->inputs[i].node);
            tensor_release(node->inputs[i].parameter);
        }
        release_saved(node);
        free(node);
    }
}

void autograd_record(Tensor *output, NodeBackward *backward, Tensor *const inputs[NODE_INPUTS],
                     Tensor *const saved[NODE_SAVED]) {
    bool needed = false;
    for (int i = 0; i < NODE_INPUTS; i++)
        needed |= inputs[i] && (inputs[i]->node || inputs[i]->gradient);
    if (!output || !needed || output->runtime->no_grad)
        return;
    Node *node = output->node = runtime_calloc(output->runtime, sizeof *node);
    if (!node)
        return;
    node->references = 1;
    node->backward = backward;
    for (int i = 0; i < NODE_INPUTS; i++) {
        if (inputs[i] && inputs[i]->node) {
            node->inputs[i].node = inputs[i]->node;
            inputs[i]->node->references++;
        } else if (inputs[i] && inputs[i]->gradient) {
            node->inputs[i].parameter = tensor_retain(inputs[i]);
        }
    }
    /* Detached, or a node that saves its own output would keep itself alive. */
    for (int i = 0; i < NODE_SAVED; i++)
        node->saved[i] = tensor_detach(saved[i]);
}

static void count_consumers(Node *root) {
    Node *unseen = NULL;
    for (Node *node = root; node; node = pop(&unseen))
        for (int i = 0; i < NODE_INPUTS; i++)
            if (node->inputs[i].node && node->inputs[i].node->waiting++ == 0)
                push(&unseen, node->inputs[i].node);
}

static void add_to(Tensor *sum, const Tensor *term) {
    if (sum && term)
        (void)RUNTIME_CALL(sum->runtime, add_scaled, sum->values, term->values, 1, tensor_count(sum));
}

static void hand_in(Node *node, Tensor *gradient) {
    if (!node->gradient) {
        node->gradient = tensor_retain(gradient);
        return;
    }
    /* The first gradient may be another node's too, so the sum goes into a copy. */
    tensor_rebind(&node->gradient, tensor_to(node->gradient, node->gradient->device));
    add_to(node->gradient, gradient);
}

static void propagate(Tensor *loss) {
    Runtime *runtime = loss->runtime;
    if (!loss->node || tensor_count(loss) != 1) {
        fault_set(&runtime->backend.fault, FAULT_FAILED, "backward needs a scalar that has a graph");
        return;
    }
    count_consumers(loss->node);
    loss->node->gradient = tensor_full(runtime, 1, 1, 1);
    Node *ready = NULL;
    for (Node *node = loss->node; node && runtime_ok(runtime); node = pop(&ready)) {
        if (!node->backward) {
            fault_set(&runtime->backend.fault, FAULT_FAILED, "backward has already released this graph's tensors");
            return;
        }
        Tensor *gradients[NODE_INPUTS] = {0};
        node->backward(node, node->gradient, gradients);
        release_saved(node);
        for (int i = 0; i < NODE_INPUTS; i++) {
            Node *input = node->inputs[i].node;
            if (input) {
                hand_in(input, gradients[i]);
                if (--input->waiting == 0)
                    push(&ready, input);
            } else if (node->inputs[i].parameter) {
                add_to(node->inputs[i].parameter->gradient, gradients[i]);
            }
            tensor_release(gradients[i]);
        }
    }
}

void autograd_backward(Tensor *loss) {
    if (!loss)
        return;
    Role before = runtime_set_role(loss->runtime, ROLE_GRADIENTS);
    propagate(loss);
    runtime_set_role(loss->runtime, before);
}
