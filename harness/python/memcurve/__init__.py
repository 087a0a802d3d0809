"""Marks and counters for a job that memcurve watches. Outside the harness they do nothing.

PyTorch jobs get their marks without calling these. The first call of `step` or `epoch` switches off the automatic
marks of that kind. In code that torch.compile traces, `phase` and `counter` do nothing.

PYTEST_DONT_REWRITE: the package is imported before pytest starts.
"""

from __future__ import annotations

from . import _agent, _marks, _tracing

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from contextlib import AbstractContextManager

    from ._notebook import Report

__all__ = ["counter", "epoch", "phase", "report", "step"]


def _mark_by_hand(kind: str) -> None:
    marks = _marks.marks
    marks.by_hand.add(kind)
    if marks.current == _agent.IMPORT:  # the job does its work in a module that it imports
        marks.guess_phase("")
    (marks.step if kind == "step" else marks.epoch)()


_mark = _tracing.untraced(_mark_by_hand)
_begin = _tracing.untraced(_marks.Phase)
_count = _tracing.untraced(_agent.counter)
_traced_step, _traced_epoch = _tracing.Relay(_mark_by_hand), _tracing.Relay(_mark_by_hand)


@_tracing.skipped
def step() -> None:
    """Mark the end of a training step. Call it at the same point of every step: memory is compared there."""
    if _tracing.is_traced():
        _traced_step.value = "step"
    elif _agent.watched():
        _mark("step")


@_tracing.skipped
def epoch() -> None:
    """Mark the end of an epoch."""
    if _tracing.is_traced():
        _traced_epoch.value = "epoch"
    elif _agent.watched():
        _mark("epoch")


@_tracing.skipped
def phase(name: str) -> AbstractContextManager[None]:
    """Begin a phase. In a `with` statement, the one before it returns at the end."""
    if _agent.watched() and not _tracing.is_traced():
        begun: _marks.Phase = _begin(str(name), True)
        return begun
    from contextlib import nullcontext  # the one kind that torch.compile can break a graph in

    return nullcontext()


@_tracing.skipped
def counter(metric: str, value: float) -> None:
    """Set a metric of your own, to a whole number. It is recorded at every later mark."""
    if _agent.watched() and not _tracing.is_traced():
        _count(str(metric), int(value))


def report(folder: str | os.PathLike[str], height: int = 800) -> Report:
    """Return the answer for a run folder, finished or not. A notebook shows its page, `height` pixels high."""
    from . import _notebook

    return _notebook.report(folder, height)


if _agent.watched():
    from . import _startup

    _startup.arm()
