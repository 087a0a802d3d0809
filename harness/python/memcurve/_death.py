"""Tells the harness when the job dies for want of a resource.

Nothing is caught and no hook is replaced: the exception is looked at as the interpreter exits. By then no file can be
opened and little allocated, so this imports nothing.
"""

from __future__ import annotations

import sys

from . import _agent
from ._errors import pass_on

# A worker's exception often arrives as text inside another, so all go by their words. The first that fits is taken.
CAUSES = (
    ("descriptors", ("Too many open files", "received 0 items of ancdata")),
    ("device-memory", ("CUDA out of memory", "HIP out of memory", "CUDA error: out of memory")),
    ("device-memory", ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "_STATUS_ALLOC_FAILED")),
    ("device-memory", ("torch.OutOfMemoryError:", "torch.cuda.OutOfMemoryError:", "cuda.memory.OutOfMemoryError:")),
    ("shared-memory", ("out of shared memory", "insufficient shared memory", "unable to allocate shared memory")),
    ("shared-memory", ("unable to write to file </torch_", "No space left on device: '/dev/shm/")),
    ("threads", ("can't start new thread",)),
    ("host-memory", ("DefaultCPUAllocator: ", "std::bad_alloc", "Cannot allocate memory")),
)
MAX_CHAINED = 64


def _chain(error: BaseException) -> list[BaseException]:
    """An exception and those that led to it, the earliest first."""
    chain = [error]
    for link in chain:
        members = getattr(link, "exceptions", ()) if type(link).__name__.endswith("Group") else ()
        for earlier in (link.__cause__, link.__context__, *members):
            if earlier is not None and len(chain) < MAX_CHAINED and all(earlier is not known for known in chain):
                chain.append(earlier)
    return chain[::-1]


def _jax_has_device() -> bool:
    adapter = sys.modules.get("memcurve.adapters.jax")
    return bool(adapter and adapter.has_gpu())


def cause_of(error: BaseException) -> str | None:
    kind = type(error)
    # The indented lines of a quoted traceback are source code.
    lines = [line for line in f"{kind.__module__}.{kind.__name__}: {error}".splitlines() if line[:1].strip()]
    text = "\n".join(lines)
    for cause, signs in CAUSES:
        if any(sign in text for sign in signs):
            return cause
    if "RESOURCE_EXHAUSTED" in text and ("ut of memory" in text or "to allocate" in text):
        return "device-memory" if _jax_has_device() else "host-memory"
    names = (line.partition(":")[0] for line in lines)
    if isinstance(error, MemoryError) or any(name.endswith("MemoryError") and " " not in name for name in names):
        return "host-memory"
    return None


def report(error: BaseException) -> None:
    if isinstance(error, KeyboardInterrupt):
        return
    # The earliest is the cause. One that only carries a worker's traceback has a name that would say nothing.
    for link in sorted(_chain(error), key=lambda link: type(link).__name__.endswith("RemoteTraceback")):
        try:
            cause = cause_of(link)
        except MemoryError:
            cause = "host-memory"
        except Exception as failure:  # the job's own __str__ may fail
            pass_on(failure)
            cause = None
        if cause:
            _agent.event("death", f"{cause} {type(link).__name__}")  # its message could hold a secret
            return


def report_uncaught() -> None:
    error, traceback = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if error is None or hasattr(sys, "ps1"):
        return
    # pytest and IPython also leave their last exception there, but that did not reach the outermost frame.
    frame = traceback.tb_frame if traceback else None
    if frame is None or (frame.f_back is None and frame.f_code.co_name in ("<module>", "_run_module_as_main")):
        try:
            report(error)
        except MemoryError:
            _agent.event("death", "host-memory")
