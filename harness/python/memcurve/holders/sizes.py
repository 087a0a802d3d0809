"""The memory that objects of known libraries keep outside Python: tensors, arrays, images, files and sockets."""

from __future__ import annotations

import sys

from .. import _agent, _torch_names
from .growth import DESCRIPTORS, HOST, PINNED, SHARED, on_device
from .objects import members_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager
    from typing import Any, Dict

    from .objects import Plan

    Amounts = Dict[str, float]

TENSOR_BYTES = 400  # a tensor's and its storage's own structures, on the host wherever the data is
DEVICE_BLOCK_BYTES = 512  # PyTorch's CUDA allocator rounds up to these
BYTES_IN_A_PIXEL, NARROW_PIXELS = 4, {"1": 1, "L": 1, "P": 1, "I;16": 2}


def _get(base: type, name: str, value: object) -> Any:
    return members_of(base)[name].__get__(value)


def _array(base: type, value: object) -> Amounts:
    """An array's own size has its data in it. That of a view is its base's, unless the base is opaque."""
    owner = _get(base, "base", value)
    is_opaque = type(owner).__name__ == "PyCapsule" if type(type(owner)) is type else False
    return {HOST: _get(base, "nbytes", value)} if is_opaque else {}


def _arrow(base: Any, value: object) -> Amounts:
    """Slices share their parent's buffers, so each counts only its own part."""
    return {HOST: _get(base, "nbytes", value)}


def _image(base: type, value: Any) -> Amounts:
    width, height = value.size
    return {HOST: width * height * NARROW_PIXELS.get(value.mode.rstrip("LBN") or "L", BYTES_IN_A_PIXEL)}


def _cupy_memory(base: type, value: object) -> Amounts:
    memory = _get(base, "data", value).mem
    return {on_device(memory.device_id): memory.size}


def _jax_array(base: Any, value: Any) -> Amounts:
    if base.is_deleted(value):
        return {}
    devices = value.sharding.addressable_devices
    each = base.on_device_size_in_bytes(value) / len(value.sharding.device_set)
    return {HOST if device.platform == "cpu" else on_device(device.local_hardware_id): each for device in devices}


def _ray_object(base: type, value: object) -> Amounts:
    """Only a large object is in the store, on some node."""
    adapter = sys.modules.get("memcurve.adapters.ray")
    places = adapter.locate(value) if adapter else ()
    return {SHARED if place["node_ids"] else HOST: place["object_size"] or 0 for place in places}


# By the name of a base class. Each is given that class and the object.
MEASURES: dict[str, Callable[[Any, Any], Amounts]] = {
    "numpy.ndarray": _array,
    "_io.StringIO": lambda base, value: {HOST: base.tell(value)},
    "_io.FileIO": lambda base, value: {} if _get(base, "closed", value) else {DESCRIPTORS: 1},
    "_socket.socket": lambda base, value: {DESCRIPTORS: 1} if base.fileno(value) >= 0 else {},
    "mmap.mmap": lambda base, value: dict.fromkeys((HOST, SHARED), base.__len__(value)),
    "pyarrow.lib.Table": _arrow,
    "pyarrow.lib.RecordBatch": _arrow,
    "pyarrow.lib.Array": _arrow,
    "pyarrow.lib.ChunkedArray": _arrow,
    "pyarrow.lib.Buffer": lambda base, value: {HOST: _get(base, "size", value)},
    "ray.ObjectRef": _ray_object,
    "ray._raylet.ObjectRef": _ray_object,
    "builtins.ImagingCore": _image,
    "cupy._core.core._ndarray_base": _cupy_memory,
    "cupy._ndarray_base": _cupy_memory,
    "jaxlib._jax.ArrayImpl": _jax_array,
    "jaxlib.xla_extension.ArrayImpl": _jax_array,
}


def measure_for(plan: Plan) -> Callable[[object], Amounts] | None:
    name = next((name for name in plan.bases if name in MEASURES), "")
    return (lambda value: MEASURES[name](plan.bases[name], value)) if name else None


def array_base(plan: Plan, value: object) -> object:
    """Return what a NumPy view keeps alive, which the collector is not told of."""
    base = plan.bases.get("numpy.ndarray")
    return _get(base, "base", value) if base else None


def block_bytes(address: int, size: int) -> int:
    """Return what malloc has given for a block of `size` bytes, which for a large one may be whole pages."""
    return _agent.call("block_bytes", address, size) or size


def block_of(plan: Plan, value: object) -> tuple[int, int]:
    """Return the address and the size of the block that has an object's data, or zeros where they are not known."""
    if plan.kind is bytes or plan.kind is str:
        size = plan.own_size(value)
        return id(value), size
    base = plan.bases.get("numpy.ndarray")
    if base and _get(base, "base", value) is None:
        return _get(base, "__array_interface__", value)["data"][0], _get(base, "nbytes", value)
    return 0, 0


class Tensors:
    """Reads PyTorch's tensors. Nothing here touches their data or waits for a device."""

    def __init__(self) -> None:
        self.context: Any = _torch_names.find("plainly") if _torch_names.is_loaded() else None
        self.base: Any = self.context and _torch_names.find("tensor")
        self.has_pinned = bool(_agent.read(PINNED))  # asking a tensor could otherwise start CUDA

    def plainly(self) -> AbstractContextManager[object]:
        """Return a context in which no subclass's or mode's `__torch_function__` is called."""
        return self.context() if self.base else memoryview(b"")  # one that does nothing

    def is_tensor(self, plan: Plan) -> bool:
        return self.base is not None and any(base is self.base for base in plan.bases.values())

    def is_plain(self, plan: Plan) -> bool:
        """A subclass that dispatches for itself has no data of its own, only the tensors among its attributes."""
        bases = (base for name, base in plan.bases.items() if name != "torch.Tensor" and base is not self.base)
        return not any("__torch_dispatch__" in members_of(base) for base in bases)

    def _storage_of(self, tensor: object) -> Any:
        return (getattr(self.base, "untyped_storage", None) or sys.modules["torch"].Tensor.storage)(tensor)

    def storage(self, tensor: object) -> tuple[int, Amounts] | None:
        """Return what tells the tensor's storage from others, and what the storage takes."""
        kind = _get(self.base, "device", tensor).type
        if kind not in ("cuda", "cpu"):
            return None
        is_cuda, storage = kind == "cuda", self._storage_of(tensor)
        identity, size = getattr(storage, _torch_names.STORAGE_ADDRESS), storage.size() * storage.element_size()
        if is_cuda:
            blocks = -(-size // DEVICE_BLOCK_BYTES)
            return identity, {on_device(storage.device.index): blocks * DEVICE_BLOCK_BYTES}
        if storage.is_shared():
            sharing = sys.modules["torch.multiprocessing"].get_sharing_strategy()
            return identity, {SHARED: size, DESCRIPTORS: int(sharing == "file_descriptor")}
        return identity, {PINNED if self.has_pinned and self.base.is_pinned(tensor) else HOST: size}

    def share_of_storage(self, tensor: object) -> Amounts:
        """Return an equal share of the storage, with the other tensors that use it."""
        identity, amounts = self.storage(tensor) or (0, {})
        if not amounts:
            return {}
        storage = self._storage_of(tensor)  # one of the users, for as long as it is held
        count_users, is_view = _torch_names.find("storage_users"), _torch_names.find("is_view")
        users = count_users(identity) - 1 - is_view(tensor) if count_users and is_view else 1
        if HOST in amounts and hasattr(self.base, "const_data_ptr"):  # data_ptr() would copy what is copied on write
            amounts[HOST] = block_bytes(self.base.const_data_ptr(tensor), storage.nbytes())
        return {resource: amount / max(users, 1) for resource, amount in amounts.items()}

    def saved_in(self, plan: Plan, value: Any) -> list[object]:
        """Return the tensor that is saved for a backward pass, if this is the wrapper of one."""
        is_saved = _torch_names.SAVED_TENSOR in plan.bases and _torch_names.find("saved_data")
        return [value.data] if is_saved else []

    def graph(self, tensor: object) -> Any:
        return _get(self.base, "grad_fn", tensor)

    def gradient(self, tensor: object) -> object:
        """Only for a tensor with no graph: asking any other gives a warning."""
        return _get(self.base, "grad", tensor)
