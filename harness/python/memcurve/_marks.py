"""Where the job stands, and the marks that tell the agent so."""

from __future__ import annotations

import os
from _thread import get_ident

from ._agent import EPOCH, ONE_STEP, PHASE, STEP, mark, send_mark
from ._errors import report_loss
from ._tracing import skipped, untraced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Marks:
    def __init__(self) -> None:
        self.by_hand: set[str] = set()
        self.current = ""
        self.steps = 0
        self.epochs = 0
        self.steps_in_epoch = 0
        # The latest exception that ended a phase: its id, the step and that phase. To keep it would keep its frames.
        self.unwound = (0, 0, "")
        self.listeners: tuple[tuple[str, Callable[[int], None]], ...] = ()

    def listen(self, what: str, listener: Callable[[int], None]) -> None:
        """Call `listener` with STEP, EPOCH or PHASE just before each such mark, on the thread that makes it.

        `steps` and `epochs` already count the mark, and `current` is the phase that begins. A listener that raises is
        dropped, and the summary says that `what` was lost.
        """
        self.listeners += ((what, listener),)

    def forget(self, listener: Callable[[int], None]) -> None:
        self.listeners = tuple(entry for entry in self.listeners if entry[1] != listener)

    def _send(self, request: int, name: str | None = None) -> None:
        for what, listener in self.listeners:
            try:
                listener(request)
            except Exception as error:
                self._drop(what, listener, error)
        mark(request, name)

    def _drop(self, what: str, listener: Callable[[int], None], error: Exception) -> None:
        report_loss(what, error)
        self.forget(listener)

    def step(self, count: int = 1) -> None:
        """Mark the end of a step, which may be the last of `count` that were not known for steps as they went by."""
        self.steps += count
        self.steps_in_epoch += count
        # This repeats _send(). A step leaves the processor's caches cold, and then each call costs microseconds.
        for what, listener in self.listeners:
            try:
                listener(STEP)
            except Exception as error:
                self._drop(what, listener, error)
        if count == 1:
            send_mark(*ONE_STEP)
        else:
            mark(STEP, count=count)

    def epoch(self) -> None:
        self.epochs += 1
        self.steps_in_epoch = 0
        self._send(EPOCH)

    def phase(self, name: str) -> None:
        if name != self.current:
            self.current = name
            self._send(PHASE, name)

    def guess_phase(self, name: str) -> None:
        """Begin a phase on the adapter's word, which yields to the script's."""
        if "phase" not in self.by_hand:
            self.phase(name)


marks = Marks()
_main_thread = get_ident()


def on_main_thread() -> bool:
    return get_ident() == _main_thread


def _adopt_thread() -> None:
    global _main_thread
    _main_thread = get_ident()


os.register_at_fork(after_in_child=_adopt_thread)


class Phase:
    """A phase that has begun, and can be ended by a `with` statement."""

    def __init__(self, name: str, by_hand: bool = False) -> None:
        self.before = marks.current
        self.was_by_hand = "phase" in marks.by_hand
        if by_hand:
            marks.by_hand.add("phase")
        marks.phase(name)

    def end(self, *outcome: object) -> None:
        for error in outcome:
            if isinstance(error, BaseException) and marks.unwound[:2] != (id(error), marks.steps):
                marks.unwound = (id(error), marks.steps, marks.current)
        if not self.was_by_hand:
            marks.by_hand.discard("phase")
        marks.phase(self.before)

    @skipped
    def __enter__(self) -> None:
        pass

    __exit__ = untraced(end)
