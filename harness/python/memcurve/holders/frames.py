"""The stacks of the job's threads, and their local variables, read so that the job cannot tell."""

from __future__ import annotations

import sys

from .. import _agent
from . import ownership

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

CO_OPTIMIZED = 0x1
MAX_DEPTH = 200
# Of the threads that stand at the same place, as the idle ones of a pool do, only a few are searched.
MOST_ALIKE, MOST_THREADS = 8, 64
PLACE_FRAMES = 6
COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


def _stack_of(frame: FrameType | None) -> list[FrameType]:
    frames: list[FrameType] = []
    while frame and len(frames) < MAX_DEPTH:
        if not frame.f_code.co_filename.startswith(ownership.OURS):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _place_of(frame: FrameType | None) -> int:
    place = 0
    for _ in range(PLACE_FRAMES):
        if not frame:
            break
        place, frame = hash((place, id(frame.f_code))), frame.f_back
    return place


def stacks() -> list[list[FrameType]]:
    """Return the frames of each thread, the innermost first. The threads whose place is rarest come first."""
    innermost = sys._current_frames()
    try:
        alike: dict[int, list[int]] = {}
        for thread in sorted(innermost, reverse=True):
            alike.setdefault(_place_of(innermost[thread]), []).append(thread)
        threads = [thread for group in sorted(alike.values(), key=len) for thread in group[:MOST_ALIKE]]
        return list(filter(None, map(_stack_of, map(innermost.get, threads[:MOST_THREADS]))))
    finally:
        innermost.clear()  # it holds this very frame, which would leave a cycle to the collector


def is_called_back_by(library: str) -> bool:
    """Say whether a function of the user's is running that the package with this file has called."""
    for stack in stacks():
        files = [frame.f_code.co_filename for frame in stack]
        for file, caller in zip(files, files[1:]):
            if ownership.of_file(file) == ownership.USER and ownership.is_same_package(caller, library):
                return True
    return False


def _ends_of_rounds() -> set[bytes]:
    """Return how a round of each kind of comprehension ends: an instruction that adds, and a jump back.

    The module opcode cannot be had here, so they are read from samples that differ in nothing else.
    """
    lists, sets, dicts = (
        sample.__code__.co_code
        for sample in (lambda a: [0 for _ in a], lambda a: {0 for _ in a}, lambda a: {_: -_ for _ in a})
    )
    place = max(at for at in range(0, len(lists), 2) if lists[at] != sets[at])
    jump = lists[place + 2]
    return {bytes((code[2 * code[::2].rindex(jump) - 2], jump)) for code in (lists, sets, dicts)}


def _is_in_comprehension(frame: FrameType) -> bool:
    if frame.f_code.co_name in COMPREHENSIONS or sys.version_info < (3, 12):
        return frame.f_code.co_name in COMPREHENSIONS
    code, ends = frame.f_code.co_code, _ends_of_rounds()  # they run in their function's own frame
    places = range(frame.f_lasti, len(code) - 3, 2)
    return any(code[at : at + 3 : 2] in ends and at + 4 - 2 * code[at + 3] <= frame.f_lasti for at in places)


def is_building() -> bool:
    """Say whether a comprehension of the user's is running. No variable leads to its result until it ends."""
    running = (frame for stack in stacks() for frame in stack)
    return any(
        ownership.of_file(one.f_code.co_filename) == ownership.USER and _is_in_comprehension(one) for one in running
    )


def slots_of(code: CodeType) -> tuple[str, ...]:
    """Return the names of a function's variables, as they lie in its frame."""
    shared = code.co_varnames if sys.version_info >= (3, 11) else ()
    return (*code.co_varnames, *(name for name in code.co_cellvars if name not in shared), *code.co_freevars)


def variables(frame: FrameType) -> dict[str, object]:
    """Return a copy of a function's local variables."""
    copy: dict[str, object] = {}
    if frame.f_code.co_flags & CO_OPTIMIZED:
        names = slots_of(frame.f_code)
        _agent.call("copy_variables", id(frame), id(names), id(copy))
    return copy
