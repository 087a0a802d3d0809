"""What is set up in each watched Python. It runs before the job's script, so it imports nothing that it can avoid."""

from __future__ import annotations

import atexit
import os
import sys
from time import monotonic

from . import _agent, _death, _imports, _packages, _tasks, _torch_names, holders

# A briefer program is a helper, whose end is not the job's.
MIN_LIFE_FOR_TEAR_DOWN_S = 1.0


def _tear_down(process: int, born: float) -> None:
    """It can take seconds, which would hide that growth went on to the end of the work."""
    if os.getpid() == process and monotonic() - born > MIN_LIFE_FOR_TEAR_DOWN_S:
        _agent.send(_agent.PHASE, _agent.TEAR_DOWN)


def arm() -> None:
    # Inductor's pool of compilers starts beside the first steps, imports PyTorch, forks workers, and idles or ends.
    if getattr(sys, "argv", None) and sys.argv[0].endswith(_torch_names.COMPILER_POOL):
        _agent.describe("role", "compiler")
        return
    _imports.arm()
    # The first to be registered runs last.
    atexit.register(_tear_down, os.getpid(), monotonic())
    atexit.register(_death.report_uncaught)
    atexit.register(_packages.tell)
    _tasks.arm()
    holders.arm()
