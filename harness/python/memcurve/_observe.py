"""Hears of the calls of a framework's function that has no hook of its own.

A wrapper in Python shows: in tracebacks, and in the line that a warning names. So a method is surrounded by a function
of the agent's, which has no frame. Where TorchScript or Dynamo may meet the function, even that would show, since they
know functions by their identity and read their code. Only there is it compiled again.
"""

from __future__ import annotations

import functools
import threading
from types import MethodType
from typing import TYPE_CHECKING, Any

from . import _agent, _tracing
from ._errors import report_loss

if TYPE_CHECKING:
    from collections.abc import Callable

    End = Callable[[BaseException | None], None]


class Gate(threading.local):
    """Shut while a thread is inside a function that has this gate, so that only outermost calls are heard of."""

    is_open = True
    end: End | None = None


class _ShutGate(Gate):
    is_open = False


class Observer:
    """Calls `listener` with a function's arguments, before each call that is not inside another.

    If it returns a function, that is called afterwards with the call's exception or None. If either fails, both are
    switched off and the summary says that `what` was lost.
    """

    def __init__(self, what: str, listener: Callable[..., End | None], gate: Gate) -> None:
        self.what, self.listener, self.gate = what, listener, gate
        self.shared_gate = gate

    def silence(self) -> None:
        self.gate = _ShutGate()

    def _call(self, callback: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return callback(*arguments)
        except Exception as error:
            report_loss(self.what, error)
            self.silence()
            return None

    def enter(self, *arguments: Any) -> Observer:
        gate = self.shared_gate
        gate.end = self._call(self.listener, *arguments)
        gate.is_open = False
        return self

    def leave(self, error: BaseException | None) -> None:
        gate = self.shared_gate
        gate.is_open = True
        end, gate.end = gate.end, None
        if end:
            self._call(end, error)


def surround(owner: type, name: str, what: str, listener: Callable[..., End | None]) -> None:
    """Observe a method that no tracer meets. `listener` is given the arguments as they were passed."""
    observer = Observer(what, lambda arguments, keywords: listener(*arguments, **keywords or {}), Gate())
    leave, method = _tracing.untraced(observer.leave), vars(owner)[name]

    def begin(*call: Any) -> End | None:
        return leave if observer.gate.is_open and observer.enter(*call) else None

    members = {
        "__call__": _agent.make("surround", (method, _tracing.untraced(begin))),
        "__get__": lambda self, instance, _=None: self if instance is None else MethodType(self, instance),
    }
    setattr(owner, name, functools.update_wrapper(type(name, (), members)(), method))
