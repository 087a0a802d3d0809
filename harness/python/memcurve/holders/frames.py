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
