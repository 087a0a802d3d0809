"""The counters and limits of PyTorch's CUDA and pinned allocators. Reading them never initialises CUDA."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from .. import _agent
from .._marks import marks, on_main_thread
from .._observe import observe
from .._pools import describe_device, pools

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._observe import End

WHAT = "the CUDA counters"


def _configured_fraction() -> float:
    settings = os.environ.get("PYTORCH_CUDA_ALLOC_CONF") or os.environ.get("PYTORCH_ALLOC_CONF", "")
    found = re.search(r"per_process_memory_fraction\s*:\s*(\d*\.?\d+)", settings)
    return float(found[1]) if found else 1.0


class Memory:
    def __init__(self, cuda: Any) -> None:
        self.cuda = cuda
        self.announced: set[int] = set()
        self.fractions: dict[int, float] = {}
        self.has_named_device = False

    def _announce(self, index: int) -> None:
        self.announced.add(index)
        properties = self.cuda.get_device_properties(index)
        describe_device(index)
        if hasattr(properties, "uuid"):
            _agent.describe(f"device{index}.uuid", properties.uuid)
        _agent.describe(f"device{index}.capacity", properties.total_memory)
        _agent.describe("gpu", properties.name)
        fraction = self.fractions.get(index, _configured_fraction())
        if fraction < 1 or index in pools.limits:
            pools.set_limit(index, int(fraction * properties.total_memory))

    def _read(self) -> Iterator[tuple[str, int]]:
        allocated = {}
        for index in range(self.cuda.device_count()):
            statistics = self.cuda.memory_stats_as_nested_dict(index)
            reserved = statistics["reserved_bytes"]["all"]["current"] if statistics else 0
            if reserved and index not in self.announced:
                self._announce(index)
            if index in self.announced:
                allocated[index] = statistics["allocated_bytes"]["all"]["current"]
                _agent.counter(f"device{index}.allocated", allocated[index])
                _agent.counter(f"device{index}.reserved", reserved)
        # Each thread has a current device of its own.
        if allocated and marks.steps and not self.has_named_device and on_main_thread():
            self.has_named_device, current = True, self.cuda.current_device()
            _agent.describe("device", current if current in allocated else max(allocated, key=allocated.__getitem__))
        pinned: dict[str, Any] = getattr(self.cuda, "host_memory_stats_as_nested_dict", dict)()
        # What the cache holds. Versions that have no "reserved" call it "allocated".
        held = pinned.get("reserved_bytes") or pinned.get("allocated_bytes")
        if held:
            yield "host.pinned", held["current"]

    def read(self) -> Iterator[tuple[str, int]]:
        return self._read() if self.cuda.is_initialized() else iter(())

    def cuda_starts(self) -> None:
        """PyTorch calls this as it initialises CUDA, and would pass an exception on to the job."""
        try:
            # The other allocator gets its figures from the driver, which another thread must not call in a capture.
            is_native = self.cuda.get_allocator_backend() == "native"
            pools.add(WHAT, self.read, between_marks=is_native)
            if is_native:
                pools.read_between_marks()
        except Exception as error:
            _agent.report_loss("the GPU's counters between marks", error)

    def fraction_set(self, fraction: float, device: Any, *_: Any) -> End:
        """Asking PyTorch for the fraction can make a context on that device, so it is noted as it is set."""

        def end(error: BaseException | None) -> None:
            if error is None:
                index = self.cuda._get_device_index(device, optional=True)
                self.fractions[index] = fraction
                self._announce(index)

        return end


def adapt(torch: Any) -> None:
    memory = Memory(torch.cuda)
    pools.add(WHAT, memory.read, between_marks=False)
    torch.cuda._lazy_call(memory.cuda_starts)
    observe(torch.cuda.set_per_process_memory_fraction, "the memory fraction", memory.fraction_set)
