"""Hands the agent the work that it is to have done when that is due. agent/helper.c tells on which thread, and why."""

from __future__ import annotations

import atexit
import os

from . import _agent
from ._tracing import untraced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# As in the agent's helper.h.
SEARCH, POOLS = range(2)
AT_STEP, BETWEEN_STEPS, AT_TURN, AFTER_RISE, ALONE = 1, 2, 4, 8, 16

_tasks: dict[int, Callable[[int], int]] = {}
_dismiss_helper = _agent.function("dismiss_helper", keeps_gil=False)


def begin(task: int, function: Callable[[int], int]) -> None:
    if task not in _tasks:
        _tasks[task] = untraced(function)
        _agent.call("set_task", task, id(_tasks[task]))


def end(task: int) -> None:
    _tasks.pop(task, None)
    _agent.call("set_task", task, 0)


def _begin_in_child() -> None:
    _tasks.pop(POOLS, None)  # a GPU cannot be used there
    for task, function in _tasks.items():
        _agent.call("set_task", task, id(function))


def _end_all() -> None:
    """A thread that is inside a C++ library when the interpreter shuts down can abort the process."""
    for task in list(_tasks):
        end(task)
    _dismiss_helper()


def arm() -> None:
    # Python drops what such hooks raise. The parent's two are in C, so no signal handler can run inside them.
    recall_helper = _agent.function("recall_helper")
    os.register_at_fork(before=_dismiss_helper, after_in_parent=recall_helper, after_in_child=_begin_in_child)
    atexit.register(_end_all)
