#include <unistd.h>

#include "fixture.h"

TestSuite(autograd, .init = open_runtime, .fini = close_runtime);

static size_t allocated(void) {
    return runtime.allocators[0].allocated_bytes;
}

static double loss_at(Model *model, Batch batch, float *weight, float value) {
    float original = *weight;
    *weight = value;
    Tensor *loss = model_loss(model, batch);
    double result = tensor_item(loss);
    tensor_release(loss);
    *weight = original;
    return result;
}

Test(autograd, gradients_agree_with_finite_differences) {
    Model model;
    model_init(&model, &runtime, 1);
    Batch batch = data_batch(&runtime, 1, 0, 2);
    Tensor *loss = model_loss(&model, batch);
    autograd_backward(tensor_add(loss, loss)); /* two paths to one node */
    for (int i = 0; i < MODEL_PARAMETERS; i++) {
        Tensor *parameter = model.parameters[i];
        double error = 0, size = 0;
        for (size_t j = 0; j < tensor_count(parameter); j += tensor_count(parameter) / 50 + 1) {
            float *weight = &parameter->values[j];
            double numeric =
                2 *
                (loss_at(&model, batch, weight, *weight + 0.002F) - loss_at(&model, batch, weight, *weight - 0.002F)) /
                0.004;
            error += fabs(numeric - parameter->gradient->values[j]);
            size += fabs(numeric);
        }
        cr_expect_lt(error, 0.03 * size, "parameter %d: off by %g of %g", i, error, size);
    }
}

Test(autograd, backward_releases_saved_tensors_and_no_grad_saves_none) {
    Model model;
    model_init(&model, &runtime, 1);
    Batch batch = data_batch(&runtime, 1, 0, 32);
    size_t before = allocated();
    Tensor *loss = model_loss(&model, batch);
    cr_expect_gt(allocated(), before + sizeof(float) * 2 * 32 * model_width(&runtime));
    autograd_backward(loss);
    cr_expect_eq(allocated(), before + 512);
    cr_expect_not_null(loss->node);
    runtime.no_grad = true;
    tensor_rebind(&loss, model_loss(&model, batch));
    cr_expect_null(loss->node);
    cr_expect_eq(allocated(), before + 512);
    tensor_release(loss);
    batch_release(&batch);
    model_release(&model);
    cr_expect_eq(allocated(), 0);
}

Test(autograd, a_second_backward_is_an_error) {
    Model model;
    model_init(&model, &runtime, 1);
    Tensor *loss = model_loss(&model, data_batch(&runtime, 1, 0, 4));
    autograd_backward(loss);
    cr_assert(runtime_ok(&runtime));
    autograd_backward(loss);
    cr_expect_not(runtime_ok(&runtime));
}

Test(autograd, a_chain_of_a_million_nodes_is_released) {
    Tensor *parameter = tensor_full(&runtime, 1, 1, 1), *total = tensor_full(&runtime, 1, 1, 0);
    parameter->gradient = tensor_full(&runtime, 1, 1, 0);
    for (int i = 0; i < 1000000; i++)
        tensor_rebind(&total, tensor_add(total, parameter));
    cr_expect_eq(parameter->references, 1000001);
    tensor_release(total);
    cr_expect_eq(parameter->references, 1);
}

Test(autograd, checkpoints_restore_values_and_devices) {
    char path[] = "checkpoint-XXXXXX";
    close(mkstemp(path));
    TensorList saved = {0};
    tensor_list_append(&saved, tensor_full(&runtime, 3, 2, 7));
    checkpoint_write(&runtime, path, &saved);
    TensorList same = checkpoint_read(&runtime, path, DEVICE_AS_SAVED);
    TensorList host = checkpoint_read(&runtime, path, DEVICE_HOST);
    cr_expect(same.count == 1 && same.items[0]->device == 0 && tensor_item(same.items[0]) == 7);
    cr_expect(host.count == 1 && host.items[0]->device == DEVICE_HOST && host.items[0]->values[5] == 7);
    cr_expect_eq(truncate(path, 30), 0);
    cr_expect_eq(checkpoint_read(&runtime, path, DEVICE_HOST).count, 0);
    cr_expect_not(runtime_ok(&runtime));
    unlink(path);
}
