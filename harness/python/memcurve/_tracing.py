"""Keeps our code out of the sight of Dynamo, the tracer behind torch.compile and strict torch.export.

Dynamo meets a function in two ways. It reads one that traced code calls, and there `is_traced()` is true, so a hook
can leave itself out. It also takes up any function that starts to run under a compiled one, unless that is `skipped`.
"""

from __future__ import annotations

from . import _agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

# PyTorch's adapter puts the real things here. Until then they answer False and None, and cost no Python call.
is_traced: Callable[[], bool] = bool
set_tracer: Callable[[Any], Any] = {}.get

_to_skip: set[CodeType] = set()
_skip: Callable[[CodeType], None] = _to_skip.add


def skipped(function: Function) -> Function:
    _skip(function.__code__)
    return function


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a function, and all that it calls, with Dynamo switched off. Traced code must not call it."""

    @skipped
    def call(*arguments: Any) -> Any:
        tracer = set_tracer(None)
        try:
            return function(*arguments)
        finally:
            set_tracer(tracer)

    return call


def hide(skip: Callable[[CodeType], None], switch: Callable[[Any], Any]) -> None:
    """The job has imported Dynamo, and these are its means to leave a function alone and to switch it off."""
    global _skip, set_tracer
    for code in _to_skip:
        skip(code)
    _skip, set_tracer = skip, switch


class Relay:
    """Lets traced code call `receive(value)` with no break in its graph, by saying `relay.value = value`.

    Dynamo repeats such an assignment after each run of the graph. That drops the token which the relay held, and the
    token's end makes the call.
    """

    __slots__ = ("receive", "value")  # Dynamo would keep a copy of a __dict__, and the token with it

    def __init__(self, receive: Callable[[Any], None]) -> None:
        self.receive = receive
        self.value: Any = _Token(self)


def _deliver(relay: Relay) -> None:
    value, relay.value = relay.value, _Token(relay)
    relay.receive(value)


class _Token:
    deliver = staticmethod(untraced(_deliver))

    def __init__(self, relay: Relay) -> None:
        self.relay = relay

    @skipped
    def end(self) -> None:
        if type(self.relay.value) is not type(self):  # or else the interpreter is shutting down
            self.deliver(self.relay)

    if _agent.watched():  # Python would drop what a signal handler raises in there
        __del__ = _agent.as_method(_agent.make("keep_exceptions", end))
