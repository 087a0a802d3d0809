"""JAX takes its share of a GPU at the start, so only its own counters show that share filling."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .._pools import describe_device, pools

if TYPE_CHECKING:
    from collections.abc import Iterator

WHAT = "JAX's counters"
GPU_PLATFORMS = ("cuda", "rocm", "gpu")


def _started_backends() -> dict[str, Any]:
    """jax.devices() would start them, so this takes JAX's private table."""
    return dict(sys.modules["jax._src.xla_bridge"]._backends)


def has_gpu() -> bool:
    return any(platform != "cpu" for platform in _started_backends())


def adapt(_: object) -> None:
    announced: set[int] = set()

    def read() -> Iterator[tuple[str, int]]:
        for platform, backend in _started_backends().items():
            for device in backend.local_devices() if platform in GPU_PLATFORMS else ():
                statistics, index = device.memory_stats(), device.local_hardware_id
                if not statistics or not (statistics["bytes_in_use"] or index in announced):
                    continue
                if index not in announced:
                    announced.add(index)
                    describe_device(index, is_rocm=platform == "rocm")
                if statistics.get("bytes_limit"):
                    pools.set_limit(index, statistics["bytes_limit"])
                yield f"device{index}.allocated", statistics["bytes_in_use"]
                if "pool_bytes" in statistics:
                    yield f"device{index}.reserved", statistics["pool_bytes"]

    pools.add(WHAT, read)
    pools.read_between_marks()
