"""Calls into the agent and the interpreter, through the core of ctypes as `_agent` does."""

from __future__ import annotations

import sys

from .. import _agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_functions: dict[str, Any] = {}


def call(name: str, *numbers: int) -> int:
    """Call a C function that takes whole numbers or addresses, if the process has it. The GIL is kept."""
    if name not in _functions:
        core = sys.modules["_ctypes"]
        try:
            _functions[name] = type(_agent._read)(core.dlsym(core.dlopen(None), name))
        except OSError:
            _functions[name] = None
    return int(_functions[name](*map(_agent._number, numbers))) if _functions[name] else 0


def block_bytes(address: int, size: int) -> int:
    """Return what malloc has given for a block of `size` bytes, which for a large one may be whole pages."""
    return call("memcurve_agent_block_bytes", address, size) or size


def set_aside(is_aside: bool) -> None:
    """While this is on, what the thread allocates is ours, and the agent leaves it out of the job's heap."""
    call("memcurve_agent_aside", is_aside)
