/* The graph of operations. Nodes live on the host for as long as a result refers to them. The tensors that they
 * save live on the device until backward has passed through, or else for as long as the node does. */
#ifndef TRAINER_AUTOGRAD_H
#define TRAINER_AUTOGRAD_H

#include "tensor.h"

enum { NODE_INPUTS = 3, NODE_SAVED = 2 };

/* Puts a new reference in `gradients[i]` for each input that node_wants(). */
typedef void NodeBackward(const Node *node, Tensor *output_gradient, Tensor *gradients[NODE_INPUTS]);

struct Node {
    int references;
    int waiting;            /* during backward: consumers that have yet to hand in a gradient */
    NodeBackward *backward; /* NULL once it has run */
    struct {
        Node *node;
        Tensor *parameter;
    } inputs[NODE_INPUTS];
    Tensor *saved[NODE_SAVED];
    Tensor *gradient;
    Node *next; /* in a work list: a chain of kept graphs is too deep for recursion */
};

static inline bool node_wants(const Node *node, int input) {
    return node->inputs[input].node || node->inputs[input].parameter;
}

/* Gives `output` a node, unless gradients are off or no input needs one. Both arrays may hold NULL. */
void autograd_record(Tensor *output, NodeBackward *backward, Tensor *const inputs[NODE_INPUTS],
                     Tensor *const saved[NODE_SAVED]);
/* Adds the gradient of the scalar `loss` to every parameter below it, and releases the saved tensors. */
void autograd_backward(Tensor *loss);
void node_release(Node *node);

#endif
