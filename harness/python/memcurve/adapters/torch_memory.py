"""The counters and limits of PyTorch's CUDA and pinned allocators. Reading them never initialises CUDA.

The usual allocator tells the agent of each block, and is never asked for its statistics. That call keeps the GIL while
it waits for the allocator's lock, and an allocator that calls Python, as a MemPool's may, takes the two the other way.
"""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from .. import _agent, _torch_names
from .._errors import report_loss
from .._marks import marks, on_main_thread
from .._pools import describe_device, pools
from .._recompile import observe

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._observe import End

WHAT = "the CUDA counters"
SETTINGS = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


def _configured_fraction() -> float:
    settings = next(filter(None, map(os.environ.get, SETTINGS)), "")
    found = re.search(r"per_process_memory_fraction\s*:\s*(\d*\.?\d+)", settings)
    return float(found[1]) if found else 1.0


class Memory:
    def __init__(self, cuda: Any, is_rocm: bool) -> None:
        self.cuda, self.is_rocm = cuda, is_rocm
        self.is_asked = False  # its allocator is the driver's, which tells nobody, and calls no Python
        self.announced: set[int] = set()
        self.fractions: dict[int, float] = {}
        self.has_named_device = False

    def _announce(self, index: int) -> None:
        self.announced.add(index)
        properties = self.cuda.get_device_properties(index)
        describe_device(index, self.is_rocm)
        if hasattr(properties, "uuid"):
            _agent.describe(f"device{index}.uuid", properties.uuid)
        _agent.describe(f"device{index}.capacity", properties.total_memory)
        _agent.describe("gpu", properties.name)
        fraction = self.fractions.get(index, _configured_fraction())
        if fraction < 1 or index in pools.limits:
            pools.set_limit(index, int(fraction * properties.total_memory))

    def _ask_allocator(self, index: int) -> None:
        statistics = self.cuda.memory_stats_as_nested_dict(index)
        if statistics and (statistics["reserved_bytes"]["all"]["current"] or index in self.announced):
            for role in ("allocated", "reserved"):
                _agent.counter(f"device{index}.{role}", statistics[f"{role}_bytes"]["all"]["current"])

    def _read(self) -> Iterator[tuple[str, int]]:
        allocated = {}
        for index in range(self.cuda.device_count()):
            if self.is_asked:
                self._ask_allocator(index)
            if (held := _agent.read(f"device{index}.allocated")) is not None:
                allocated[index] = held
                if index not in self.announced:
                    self._announce(index)
        # Each thread has a current device of its own.
        if allocated and marks.steps and not self.has_named_device and on_main_thread():
            self.has_named_device, current = True, self.cuda.current_device()
            _agent.describe("device", current if current in allocated else max(allocated, key=allocated.__getitem__))
        pinned: dict[str, Any] = getattr(self.cuda, "host_memory_stats_as_nested_dict", dict)()
        # What the cache holds. Versions that have no "reserved" call it "allocated".
        if cached := pinned.get("reserved_bytes") or pinned.get("allocated_bytes"):
            yield "host.pinned", cached["current"]

    def read(self) -> Iterator[tuple[str, int]]:
        return self._read() if self.cuda.is_initialized() else iter(())

    def cuda_starts(self) -> None:
        """PyTorch calls this as it initialises CUDA, and would pass an exception on to the job."""
        try:
            # Before 2.0 there is one allocator, which calls no Python, and the oldest tell of no totals.
            backend = getattr(self.cuda, "get_allocator_backend", str)()
            self.is_asked = backend == "cudaMallocAsync" or not (backend or _agent.call("hears_torch"))
            # Another thread must not call the driver during a capture.
            pools.add(WHAT, self.read, between_marks=not self.is_asked)
            if not self.is_asked:
                pools.read_between_marks()
            if backend == "native" and not _agent.call("hears_torch"):
                _torch_names.say_missing("PyTorch's own counts of GPU memory", "c10::reportMemoryUsageToProfiler")
        except Exception as error:
            report_loss("the GPU's counters between marks", error)

    def fraction_set(self, fraction: float, device: Any, *_: Any) -> End:
        """Asking PyTorch for the fraction can make a context on that device, so it is noted as it is set."""

        def end(error: BaseException | None) -> None:
            if error is None and (device_index := _torch_names.find("device_index")):
                index = device_index(device, optional=True)
                self.fractions[index] = fraction
                self._announce(index)

        return end


def adapt(torch: Any) -> None:
    memory = Memory(torch.cuda, is_rocm=bool(torch.version.hip))
    pools.add(WHAT, memory.read, between_marks=False)
    if at_cuda_start := _torch_names.find("at_cuda_start"):
        at_cuda_start(memory.cuda_starts)
    observe(torch.cuda.set_per_process_memory_fraction, "the memory fraction", memory.fraction_set)
