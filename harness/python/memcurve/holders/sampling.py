"""Picks a few items to stand for all of a long container. The same container always gives the same ones."""

from __future__ import annotations

import sys

from .standard import accumulate, compress, count, deque

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .objects import Children
    from .paths import Label

WALKED_WHOLE = 40
MOST_READ = 1024  # items whose type and length are looked at
SAMPLES = 8  # of each type
OUTLIER = 4  # times the mean size
MOST_TYPES = 12
SIZED = tuple(map(id, (bytes, bytearray, str, list, tuple, dict, set, deque)))


def stride_for(length: int) -> int:
    """Return how far apart to read items. It shares no factor with the short rounds in which items often repeat."""
    stride = -(-length // MOST_READ) or 1
    while stride > 1 and not (stride % 2 and stride % 3 and stride % 5):
        stride += 1
    return stride


def _size_hints(items: list[Any]) -> list[int]:
    """Return a figure for each item that is about proportional to its size, where that is cheap."""
    kind = type(items[0])
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if id(kind) in SIZED:
        return [length + 1 for length in map(len, items)]
    if kind is getattr(numpy, "ndarray", None):
        return [item.nbytes + 1 for item in items]
    if kind is getattr(torch, "Tensor", None):
        return [elements + 1 for elements in map(kind.numel, items)]
    return [1] * len(items)


def _outlier(hints: list[int]) -> int | None:
    largest = max(hints)
    return hints.index(largest) if largest > OUTLIER * sum(hints) / len(hints) else None


class Column:
    """The newest items of a bounded container, or the keys or the results of a cache, the oldest first."""

    def __init__(self, items: list[object], length: int, references: int = 1, overhead: int = 0) -> None:
        self.items, self.length = items, length
        self.references = references  # that the container has to each
        self.overhead = overhead  # the bytes that it takes to hold them, beyond its own size

    def singled_out(self) -> list[int]:
        """Return the places of the items that tell most: the oldest two, the newest, and any that is much larger."""
        if len(self.items) <= SAMPLES:
            return list(range(len(self.items)))
        outliers = []
        for indices in _by_type(self.items, ()):
            outlier = _outlier(_size_hints([self.items[index] for index in indices]))
            outliers += indices if len(indices) == 1 else [] if outlier is None else [indices[outlier]]
        return sorted({0, 1, len(self.items) - 1, *outliers})


def _by_type(items: Sequence[object], left_out: Sequence[int]) -> list[list[int]]:
    kinds = list(map(id, map(type, items)))
    for index in left_out:
        kinds[index] = 0
    return [
        list(compress(range(len(items)), map(kind.__eq__, kinds)))
        for kind in list(dict.fromkeys(kinds))[:MOST_TYPES]
        if kind
    ]


def _by_size(items: list[Any]) -> dict[int, float]:
    """Return some indices, and how many items each stands for. A rare item that is large is sure to be among them."""
    hints = _size_hints(items)
    weights: dict[int, float] = {}
    index = _outlier(hints)
    if index is not None:
        weights[index], hints[index] = 1, 0
    ends = list(accumulate(hints))
    share = ends[-1] / SAMPLES
    for sample in range(SAMPLES):
        index = next(compress(count(), map(((sample + 0.5) * share).__lt__, ends)))
        weights[index] = max(share / hints[index], 1)
    return weights


def choose(
    items: Sequence[object],
    length: int,
    label: Callable[[int], Label] | None,
    neighbours: int = 0,
    singled_out: Sequence[int] = (),
) -> Children:
    """`items` were read from a container of `length`. `label` names the item at an index, if items can be named.

    So many `neighbours` on each side of a sample come with it, and have no weight. What is `singled_out` is no sample.
    """
    if length <= WALKED_WHOLE:
        return [(label(index) if label else None, item, 1) for index, item in enumerate(items)]
    chosen: dict[int, float] = dict.fromkeys(singled_out, 1)
    scale = (length - len(chosen)) / (len(items) - len(chosen))
    for indices in _by_type(items, singled_out):
        alike = [items[index] for index in indices]
        weights = _by_size(alike) if len(alike) > SAMPLES else dict.fromkeys(range(len(alike)), 1.0)
        chosen.update((indices[index], weight * scale) for index, weight in weights.items())
    if neighbours:
        near = (range(max(index - neighbours, 0), min(index + neighbours + 1, len(items))) for index in chosen)
        chosen = {index: chosen.get(index, 0) for index in sorted({index for run in near for index in run})}
    return [(label(index) if label and weight == 1 else None, items[index], weight) for index, weight in chosen.items()]
