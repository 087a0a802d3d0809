"""The line to the agent. Outside the harness every call does nothing."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The requests of memcurve.h.
STEP, EPOCH, PHASE, COUNTER, DESCRIBE = range(1, 6)
EVENT = 8
# Those of the agent's protocol.h.
SOURCE, POOLS = 9, 10


def _connect() -> tuple[Any, Any, Any]:
    """The agent's two functions and the type of their numbers.

    They are found at start-up, since a job that dies for want of memory or descriptors can load nothing more. The
    core of ctypes is enough for that. The package around it is slower to import, and a job's own file can hide it.
    """
    if "MEMCURVE_CHANNEL" not in os.environ:
        return None, None, None
    try:
        core: Any = __import__("_ctypes")
        number = type("Number", (core._SimpleCData,), {"_type_": "q"})
        # The GIL is kept, so that a mark is no occasion for the job's threads to switch.
        flags, program = core.FUNCFLAG_CDECL | core.FUNCFLAG_PYTHONAPI, core.dlopen(None)
        request, read = (
            type("Function", (core.CFuncPtr,), {"_flags_": flags, "_restype_": result})(core.dlsym(program, name))
            for name, result in (("memcurve_agent_request", None), ("memcurve_agent_read", number))
        )
    except (ImportError, AttributeError, OSError):
        return None, None, None
    return request, read, number


_request, _read, _number = _connect()
_WATCHED = _request is not None
# Sends one step, in fewer calls than send() takes.
send_step: Any = _request or (lambda *_: None)
ONE_STEP = (STEP, None, None, _number(1) if _WATCHED else 1)


def watched() -> bool:
    return _WATCHED


def send(request: int, name: str | None = None, text: str | None = None, value: int = 0) -> None:
    if _WATCHED:
        _request(
            request,
            None if name is None else name.encode(errors="replace"),
            None if text is None else text.encode(errors="replace"),
            _number(value),
        )


def read(metric: str) -> int | None:
    """This process's `host.heap`, `host.mapped`, `host.anon`, `fds` or any counter, now. None if unknown."""
    value: int = _read(metric.encode(errors="replace")) if _WATCHED else -1
    return value if value >= 0 else None


def counter(metric: str, value: int) -> None:
    send(COUNTER, metric, value=value)


def event(kind: str, text: str) -> None:
    """Add an event to the run folder. The agent cuts the text at 2,000 bytes."""
    send(EVENT, kind, text)


def describe(key: str, value: object) -> None:
    send(DESCRIBE, key, str(value))


def report_loss(what: str, error: BaseException) -> None:
    describe(f"notice.{what}", f"the Python adapter lost {what}: {type(error).__name__}: {error}")
