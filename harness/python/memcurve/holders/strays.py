"""Looks through all that the collector knows for what no path leads to: paused generators, and libraries' caches."""

from __future__ import annotations

import sys

from . import frames, ownership
from .objects import RESUMABLE
from .paths import Root
from .standard import compress, gc, weak_reference

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_BLOCKS = 3_000_000  # of Python's own; with more, one pass would be too long a pause
MOST_GENERATORS, MOST_CACHES = 16, 4
CACHE = "_lru_cache_wrapper"


class Strays:
    def __init__(self) -> None:
        self.was_tried = False
        self.is_whole = False
        self.generators: list[Any] = []  # weak references
        self.caches: list[tuple[Any, int]] = []  # the same, with their sizes

    def find(self) -> None:
        self.was_tried = True
        if sys.getallocatedblocks() > MOST_BLOCKS:
            return
        cache = getattr(sys.modules.get("_functools"), CACHE, None)
        everything = gc.get_objects()
        kinds = {id(kind) for kind in (cache, *(one for one in object.__subclasses__() if _is_resumable(one)))}
        found = list(compress(everything, map(kinds.__contains__, map(id, map(type, everything)))))
        everything.clear()
        paused = [one for one in found if type(one) is not cache and _frame_of(one)]
        self.generators = list(map(weak_reference, paused[:MOST_GENERATORS]))
        self.is_whole = len(paused) <= MOST_GENERATORS
        self.caches = [(weak_reference(one), size) for one in found if type(one) is cache and (size := _size(one))]

    def growing_caches(self) -> list[str]:
        """Return the modules of the caches that have gained most since they were found."""
        caches = [(cache, before) for reference, before in self.caches if (cache := reference()) is not None]
        gains = [(_size(cache) - before, cache.__dict__.get("__module__")) for cache, before in caches]
        named = sorted(pair for pair in gains if pair[0] > 0 and type(pair[1]) is str)
        return [module for _, module in named[::-1][:MOST_CACHES]]

    def roots(self) -> list[Root]:
        found = []
        for frame in filter(None, (_frame_of(reference()) for reference in self.generators)):
            found.append(Root(frames.variables(frame), frame.f_code.co_filename, frame.f_code.co_name))
            found[-1].code = frame.f_code
        return found


def _size(cache: Any) -> int:
    return int(type(cache).cache_info(cache).currsize)


def _is_resumable(kind: type) -> bool:
    return type(kind) is type and kind.__name__ in RESUMABLE and kind.__module__ == "builtins"


def _frame_of(generator: Any) -> Any:
    """Return it if the generator is the user's, and is paused."""
    if generator is None:
        return None
    name = RESUMABLE[type(generator).__name__]
    code = getattr(generator, name.replace("frame", "code"))
    frame = getattr(generator, name) if ownership.of_file(code.co_filename) == ownership.USER else None
    return frame if frame and not frame.f_back else None
