"""Finds the container or variable that keeps growing, and the line that adds to it. docs/internals/agent.md tells how.

`watch`, `loading`, `standard` and `standstill` are in every watched Python. The others come once growth has been seen.
"""

from __future__ import annotations

import os
import sys

from .. import _agent

offered: list[tuple[dict[str, object], str, str]] = []


def offer(variables: dict[str, object], file: str = "", function: str = "") -> None:
    """Search from these too: a module's globals, or what a function of `file` is called with. They are kept."""
    offered.append((variables, file, function))


def arm() -> None:
    """Begin to watch for growth, unless the user has asked that the job's objects be left alone."""
    # Without the GIL, a container could change while it is being read.
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    if _agent.watched() and has_gil and not os.environ.get("MEMCURVE_NO_HOLDERS"):
        from .watch import Watch

        Watch().start()
