"""Keeps the job's threads and its collector still while the search is at work, until the search's task returns.

Our own lists would set off the collector, which would run the job's finalizers in our place. It is held back only
where nothing of the job's can run, and so nothing can see that.
"""

from __future__ import annotations

from .. import _agent
from .standard import gc

_is_alone = _holds_collector = False


def begin(is_alone: bool = False) -> None:
    """`is_alone` says that the job has no thread that could run, so that none has to be held."""
    global _is_alone, _holds_collector
    _is_alone = _is_alone or is_alone or bool(_agent.call("hold_threads"))
    if _is_alone and gc.isenabled():
        _holds_collector = True
        gc.disable()


def end() -> None:
    global _is_alone, _holds_collector
    held, _is_alone, _holds_collector = _holds_collector, False, False
    if held:
        gc.enable()
