"""The line to the agent, and where the job stands. Importing this costs next to nothing."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The requests of memcurve.h.
STEP, EPOCH, PHASE, COUNTER, DESCRIBE = range(1, 6)

_entries: list[Callable[[int, bytes | None, bytes | None, int], None] | None] = []


def _find_entry() -> Callable[[int, bytes | None, bytes | None, int], None] | None:
    if "MEMCURVE_CHANNEL" not in os.environ:
        return None
    try:
        import ctypes

        # PyDLL keeps the GIL, so that a mark is no occasion for the job's threads to switch.
        entry = ctypes.PyDLL(None).memcurve_agent_request
    except (ImportError, AttributeError, OSError):
        return None
    entry.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64]
    entry.restype = None
    return entry


def _encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="replace")


def send(request: int, name: str | None = None, text: str | None = None, value: int = 0) -> None:
    if not _entries:
        _entries.append(_find_entry())
    if _entries[0]:
        _entries[0](request, _encode(name), _encode(text), value)


def describe(key: str, value: object) -> None:
    send(DESCRIBE, key, str(value))


def report_loss(what: str, error: BaseException) -> None:
    describe(f"notice.{what}", f"the Python adapter lost {what}: {type(error).__name__}: {error}")


class Marks:
    def __init__(self) -> None:
        self.by_hand: set[str] = set()
        self.current = ""
        self.steps = 0
        self.steps_in_epoch = 0
        self.before_mark: Callable[[int], None] | None = None

    def _send(self, request: int, name: str | None = None) -> None:
        if self.before_mark:
            self.before_mark(request)
        send(request, name)

    def step(self) -> None:
        self.steps += 1
        self.steps_in_epoch += 1
        self._send(STEP)

    def epoch(self) -> None:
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


class Phase:
    """A phase that has begun, and can be ended by a `with` statement."""

    def __init__(self, name: str, by_hand: bool = False) -> None:
        self.before = marks.current
        self.was_by_hand = "phase" in marks.by_hand
        if by_hand:
            marks.by_hand.add("phase")
        marks.phase(name)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        if not self.was_by_hand:
            marks.by_hand.discard("phase")
        marks.phase(self.before)
