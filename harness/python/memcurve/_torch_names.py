"""The names of PyTorch's that it does not promise to keep. Those of its C++ side are in the agent's torch.c."""

from __future__ import annotations

import sys

from . import _agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Modules that are adapted when they have been imported.
DYNAMO, CUSPY = "torch._dynamo.eval_frame", "torch.profiler._cuspy.cupti_python"
# Inductor's pool of compilers, from 2.4.
COMPILER_POOL = "/_inductor/compile_worker/__main__.py"
# Of a module that DataParallel has copied; of a storage; and of the nodes of an autograd graph.
IS_REPLICA, STORAGE_ADDRESS, SEQUENCE_NUMBER, SAVED_PREFIX = "_is_replica", "_cdata", "_sequence_nr", "_raw_saved_"
# The class of a saved tensor, and an attribute of one that a hook has packed.
SAVED_TENSOR, UNPACK_HOOK = "torch._C._autograd.SavedTensor", "unpack_hook"
# A DTensor's own part.
LOCAL_SHARD = "_local_tensor"
# The function from which an optimizer's hooks are called.
STEP_WRAPPER = "wrapper"
FIRST_WITH_STEP_HOOKS = (2, 3)  # that last

# What is lost without each, and where it may be: a module, a colon and the way from there. The newest comes first.
# Nothing is said of one that older versions are known to lack.
PLACES = {
    "tensor": ("the sizes of tensors", "torch._C:TensorBase", "torch._C:_TensorBase"),
    "plainly": ("the sizes of tensors", "torch._C:DisableTorchFunction"),
    "is_view": ("the shares of a tensor's views", "torch._C:TensorBase._is_view", "torch._C:_TensorBase._is_view"),
    "storage_users": ("", "torch._C:_storage_Use_Count"),
    "function": ("the sizes of autograd graphs", "torch._C:_FunctionBase"),
    "saved_data": ("", "torch._C:_autograd.SavedTensor.data"),
    "step_wrapper": ("the step marks", "torch.optim.optimizer:Optimizer.profile_hook_step"),
    "batches": ("the steps of inference", "torch.utils.data.dataloader:_BaseDataLoaderIter"),
    "at_cuda_start": ("the GPU's counters between marks", "torch.cuda:_lazy_call"),
    "device_index": ("the memory fraction", "torch.cuda:_get_device_index"),
    "profile_start": (
        "the means to leave CUPTI to a profiler",
        "torch.autograd.profiler:profile._prepare_trace",
        "torch.autograd.profiler:profile._prepare_kineto_trace",
    ),
    "cuspy_start": ("the means to leave CUPTI to a profiler", f"{CUSPY}:_PyLibCupti.subscribe"),
    "is_traced": ("the marks in compiled code", "torch.compiler:is_dynamo_compiling", "torch._utils:is_compiling"),
    "skip_code": ("the means to keep out of torch.compile", f"{DYNAMO}:skip_code"),
    "set_tracer": ("the means to keep out of torch.compile", "torch._C:_dynamo.eval_frame.set_eval_frame"),
}


def _at(place: str) -> Any:
    module, _, path = place.partition(":")
    found = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def say_missing(what: str, name: str) -> None:
    _agent.describe(f"notice.{what}", f"the Python adapter lost {what}: this PyTorch has no {name}")


def find(key: str) -> Any:
    """Return the thing; or None, and then the summary says what was lost."""
    what, *places = PLACES[key]
    for place in places:
        if (found := _at(place)) is not None:
            return found
    if what:
        say_missing(what, places[0].replace(":", "."))
    return None


def version() -> tuple[int, ...]:
    return tuple(int(part) for part in str(sys.modules["torch"].__version__).split(".")[:2])


def is_loaded() -> bool:
    return hasattr(sys.modules.get("torch"), "Tensor")


def has_compiled() -> bool:
    compiler = sys.modules.get("torch._dynamo.convert_frame")
    return compiler is not None and getattr(compiler, "FRAME_COUNTER", 1) > 0
