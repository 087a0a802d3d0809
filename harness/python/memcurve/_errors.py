"""Tells our own failures, which are reported, from the job's exceptions, which must reach the job.

A signal handler runs in whatever code the main thread is in, ours too, and so does what another thread has it raise.
So each `except` of ours that can run on a thread of the job's begins with one of these two functions.
"""

from __future__ import annotations

import sys

from . import _agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_signal: Any = sys.modules.get("_signal")  # the interpreter's own, without the enums of the module around it
MOST_WRAPPINGS = 8
# Any other exception that comes with no words was put into this thread by another, which can give only a class.
WORDLESS = (AssertionError, MemoryError, NotImplementedError, StopIteration)


def _code_of(handler: Any) -> object:
    for _ in range(MOST_WRAPPINGS):
        if hasattr(handler, "__code__") or not callable(handler):
            break
        handler = getattr(handler, "func", None) or type(handler).__call__
    return getattr(handler, "__code__", None)


def _was_given(frame: FrameType, interrupted: FrameType) -> bool:
    values = [one for value in frame.f_locals.values() for one in (value if type(value) is tuple else (value,))]
    return frame.f_globals.get("__package__") != "memcurve.holders" and any(one is interrupted for one in values)


def _is_from_handler(error: BaseException) -> bool:
    """A handler is known by being installed, or else by having been given the frame that it interrupted."""
    entry = error.__traceback__
    if not entry or not entry.tb_next:
        return False
    handlers = [_code_of(_signal.getsignal(number)) for number in range(1, _signal.NSIG)] if _signal else []
    while entry.tb_next:
        interrupted, frame = entry.tb_frame, entry.tb_next.tb_frame
        if any(frame.f_code is code for code in handlers) or _was_given(frame, interrupted):
            return True
        entry = entry.tb_next
    return False


def pass_on(error: BaseException) -> None:
    """Raise the exception again if it is the job's."""
    if (not error.args and not isinstance(error, WORDLESS)) or _is_from_handler(error):
        raise error


def report_loss(what: str, error: BaseException) -> None:
    """Pass the exception on if it is the job's. Otherwise have the summary say that `what` was lost."""
    pass_on(error)
    _agent.describe(f"notice.{what}", f"the Python adapter lost {what}: {type(error).__name__}: {error}")
