"""Tells the harness when the job dies for want of a resource.

Nothing is caught and no hook is replaced: the exception is looked at as the interpreter exits. By then no file can be
opened and little allocated, so this imports nothing.
"""

from __future__ import annotations

import sys

from . import _agent
from ._errors import pass_on
from ._marks import marks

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
# What stands before the size of the request, in the words of NumPy, PyTorch and JAX, of CuPy, and of Arrow.
REQUEST_SIGNS = (" to allocate ", " allocating ", "alloc of size ")
UNUSED_SIGN = " is reserved by PyTorch but unallocated"
UNITS = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
MAX_CHAINED = 64
MAX_PLACES_BYTES = 1600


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


def _message(error: BaseException) -> list[str]:
    kind = type(error)
    # The indented lines of a quoted traceback are source code.
    return [line for line in f"{kind.__module__}.{kind.__name__}: {error}".splitlines() if line[:1].strip()]


def cause_of(error: BaseException) -> str | None:
    lines = _message(error)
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


def _size(text: str) -> int | None:
    """The bytes that a text begins with, as in "11.9 GiB", "2.00GiB" or "1,024 bytes"."""
    rest = text.lstrip("0123456789.,")
    try:
        number = float(text[: len(text) - len(rest)].replace(",", "").rstrip("."))
        unit = rest.lstrip()[:3]
        return round(number * (1024 << 10 * UNITS.index(unit) if unit in UNITS else 1))
    except (ValueError, OverflowError):
        return None


def sizes_in(error: BaseException) -> dict[str, int]:
    """What the message says of the request that failed, and of the memory that was reserved but free."""
    text, sizes = "\n".join(_message(error)), {}
    for after in (after for sign in REQUEST_SIGNS for after in text.split(sign)[1:]):
        if (asked := _size(after)) is not None:
            sizes["asked"] = asked
            break
    before, sign, _ = text.partition(UNUSED_SIGN)
    if sign and (unused := _size(" ".join(before.split()[-2:]))) is not None:
        sizes["free"] = unused
    return sizes


def _places(error: BaseException) -> list[tuple[str, str]]:
    """Its files and lines, innermost first. Those of a worker come as text."""
    places, traceback = [], error.__traceback__
    while traceback:
        places.append((traceback.tb_frame.f_code.co_filename, str(traceback.tb_lineno)))
        traceback = traceback.tb_next
    remote = error.__cause__ if type(error.__cause__).__name__.endswith("RemoteTraceback") else error
    for line in str(remote).splitlines():
        file, _, rest = line.partition('", line ')
        if file.startswith('  File "') and rest.partition(",")[0].isdigit():
            places.append((file.partition('"')[2], rest.partition(",")[0]))
    return places[::-1]


def _details(cause: BaseException, chain: list[BaseException]) -> str:
    fields = [f"{key}={size}" for key, size in sizes_in(cause).items()]
    has_unwound = any(marks.unwound[:2] == (id(link), marks.steps) for link in chain)
    if phase := marks.unwound[2] if has_unwound else marks.current:
        fields.append(f"phase={phase.lstrip('@')}")  # which marks a phase that memcurve saw begin
    # Whose code a line is goes by its folder, so the harness needs only the innermost line of each.
    by_folder: dict[str, str] = {}
    for file, line in _places(cause) + _places(chain[-1]):
        by_folder.setdefault(file.rpartition("/")[0], f"{file}:{line}")
    places = list(by_folder.values())
    while len(" < ".join(places).encode(errors="replace")) > MAX_PLACES_BYTES:
        del places[0]  # the job's own lines are the outer ones
    return "".join(f" {field}" for field in fields) + (f" at={' < '.join(places)}" if places else "")


def report(error: BaseException) -> None:
    if isinstance(error, KeyboardInterrupt):
        return
    # The earliest is the cause. One that only carries a worker's traceback has a name that would say nothing.
    chain = _chain(error)
    for link in sorted(chain, key=lambda link: type(link).__name__.endswith("RemoteTraceback")):
        try:
            cause = cause_of(link)
        except MemoryError:
            cause = "host-memory"
        except Exception as failure:  # the job's own __str__ may fail
            pass_on(failure)
            cause = None
        if cause:
            try:
                details = _details(link, chain)
            except Exception as failure:  # as when no memory at all is left
                pass_on(failure)
                details = ""
            _agent.event("death", f"{cause} {type(link).__name__}{details}")  # its message could hold a secret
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
