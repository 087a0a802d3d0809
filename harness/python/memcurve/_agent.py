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
SOURCE, POOLS, SEEN_ROLE = 9, 10, 12
# The phases that take growth out of a verdict. Their first letter tells them from a phase that the job names so.
IMPORT, CHECKPOINT, TEAR_DOWN = "@import", "@checkpoint", "@tear-down"


def _connect() -> Any:
    """Return the core of ctypes, if the agent is there.

    It is loaded at start-up, since a job that dies for want of memory or descriptors can load nothing more. The
    package around it is slower to import, and a job's own file can hide it.
    """
    if "MEMCURVE_CHANNEL" not in os.environ:
        return None
    try:
        core: Any = __import__("_ctypes")
        core.dlsym(core.dlopen(None), "memcurve_agent_mark")
    except (ImportError, AttributeError, OSError):
        return None
    return core


_core = _connect()
_WATCHED = _core is not None
_number: Any = type("Number", (_core._SimpleCData,), {"_type_": "q"}) if _WATCHED else int
_object: Any = type("Object", (_core._SimpleCData,), {"_type_": "O"}) if _WATCHED else None
_functions: dict[str, Any] = {}


def function(name: str, result: Any = None, keeps_gil: bool = True) -> Any:
    """Return the agent's memcurve_agent_NAME. The GIL is kept, so that a mark is no occasion for threads to switch."""
    if not _WATCHED:
        return lambda *_: 0
    flags = _core.FUNCFLAG_CDECL | _core.FUNCFLAG_PYTHONAPI * keeps_gil
    kind = type("Function", (_core.CFuncPtr,), {"_flags_": flags, "_restype_": result})
    return kind(_core.dlsym(_core.dlopen(None), f"memcurve_agent_{name}"))


_request, _read = function("request"), function("read", _number)
# A mark goes by a way of its own, on which the agent may have the search for holders take its turn.
send_mark = function("mark")
ONE_STEP = (STEP, None, _number(1))


def watched() -> bool:
    return _WATCHED


def call(name: str, *numbers: int) -> int:
    """Call a function of the agent's helper.h with whole numbers, or with the ids of objects."""
    if name not in _functions:
        _functions[name] = function(name, _number)
    return int(_functions[name](*map(_number, numbers)))


def make(name: str, parts: object) -> Any:
    """Return the Python function that one of the agent's calls.c makes of `parts`."""
    if name not in _functions:
        _functions[name] = function(name, _object)
    return _functions[name](_number(id(parts)))


def as_method(function: object) -> Any:
    """Have a function that is written in C take the instance, as one written in Python does."""
    return make("as_method", function)


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="replace")


def send(request: int, name: str | None = None, text: str | None = None, value: int = 0) -> None:
    _request(request, _bytes(name), _bytes(text), _number(value))


def mark(request: int, name: str | None = None, count: int = 0) -> None:
    send_mark(request, _bytes(name), _number(count))


def read(metric: str) -> int | None:
    """This process's `host.heap`, `host.mapped`, `host.anon`, `fds` or any counter, now. None if unknown."""
    value: int = _read(metric.encode(errors="replace")) if _WATCHED else -1
    return value if value >= 0 else None


def counter(metric: str, value: int) -> None:
    send(COUNTER, metric, value=value)


def show_role(role: str, address: int) -> None:
    _request(SEEN_ROLE, _bytes(role), _number(address), _number(0))


def event(kind: str, text: str) -> None:
    """Add an event to the run folder. The agent cuts the text at 2,000 bytes."""
    send(EVENT, kind, text)


def describe(key: str, value: object) -> None:
    send(DESCRIBE, key, str(value))
