"""Looks for growth in the globals of libraries, where no variable of the user's leads.

There are too many to walk at once. So a few modules are weighed, and weighed again once the process has grown; then
come the next few. A module that has gained is walked in every census from then on.
"""

from __future__ import annotations

import sys
from time import thread_time

from . import roots
from .budget import LONGEST_WALK_S
from .census import Census
from .growth import DESCRIPTORS, HOST
from .objects import Reader
from .ownership import TOOLS
from .strays import Strays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .paths import Root

NODES_IN_A_MODULE = 600
LONGEST_IN_A_MODULE_S = 0.01
LEAST_GAIN_BYTES = 2048
MOST_SUSPECTS = 8
SMALL_PACKAGE_MODULES = 300
# These lead to all other modules, or grow because of us.
NOT_SURVEYED = ("__main__", "sys", "builtins", "importlib", "_frozen_importlib", "encodings", *TOOLS)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _in_order(named: set[str]) -> tuple[list[str], int]:
    """Return all modules, those that the user's code is nearest to first, and how many of them are near."""
    modules = [name for name in list(sys.modules) if type(name) is str and _package(name) not in NOT_SURVEYED]
    sizes: dict[str, int] = {}
    for name in modules:
        sizes[_package(name)] = sizes.get(_package(name), 0) + 1
    small = {package for package in map(_package, named) if sizes.get(package, 0) <= SMALL_PACKAGE_MODULES}
    near = {name for name in modules if name in named or _package(name) in small}
    packages = set(map(_package, named))
    modules.sort(key=lambda name: (name not in near, _package(name) not in packages, sizes[_package(name)]))
    return modules, len(near)


class Survey:
    def __init__(self) -> None:
        self.suspects: list[str] = []
        self.strays = Strays()
        self.cached_in: set[str] = set()  # the modules that have been suspected for a cache
        self.modules: list[str] = []
        self.near = self.done = 0
        self.weights: dict[str, tuple[float, float]] = {}  # of the modules that have been weighed once

    @property
    def has_seen_the_near(self) -> bool:
        return bool(self.modules) and self.done >= self.near

    @property
    def is_over(self) -> bool:
        return bool(self.modules) and self.done >= len(self.modules)

    def roots(self) -> tuple[list[Root], set[int]]:
        """Return the usual roots with those that the survey has found, and the ids of all running frames."""
        usual, running = roots.gather(self.suspects)
        return usual + self.strays.roots(), running

    def find_strays(self) -> bool:
        """Return whether there is anything new to walk."""
        if not self.strays.was_tried:
            self.strays.find()
            return bool(self.strays.generators)
        named = [name for name in self.strays.growing_caches() if _package(name) not in NOT_SURVEYED]
        modules = [name for name in dict.fromkeys(named) if name not in self.cached_in]
        self.cached_in.update(modules)
        self.suspects = [*dict.fromkeys([*modules, *self.suspects])][:MOST_SUSPECTS]
        return bool(modules)

    def advance(self, named: set[str], seconds: float) -> None:
        """`named` are the modules that the user's code refers to."""
        if not self.modules:
            self.modules, self.near = _in_order(named)
        reader = Reader()
        if self.weights:
            self._weigh_again(reader, thread_time() + LONGEST_WALK_S)  # as far as the first time, or that was in vain
            return
        deadline = thread_time() + seconds
        for name in self.modules[self.done : self.near if self.done < self.near else None]:
            self.weights[name] = _weigh(name, reader)
            if thread_time() > deadline:
                break

    def _weigh_again(self, reader: Reader, deadline: float) -> None:
        gains = []
        for name, (bytes_before, descriptors_before) in self.weights.items():
            size, descriptors = _weigh(name, reader)
            if size - bytes_before >= LEAST_GAIN_BYTES or descriptors > descriptors_before:
                gains.append((bytes_before - size, name))
            self.done += 1
            if thread_time() > deadline:
                break
        self.suspects = [*(name for _, name in sorted(gains)), *self.suspects][:MOST_SUSPECTS]
        self.weights = {}


def _weigh(name: str, reader: Reader) -> tuple[float, float]:
    root = roots.of_library(name)
    if not root:
        return 0, 0
    census = Census(reader, NODES_IN_A_MODULE, follows_users=False)
    census.take([root], set(), thread_time() + LONGEST_IN_A_MODULE_S)
    whole = census.nodes[0]
    return whole.amount(HOST) + sum((whole.amounts or {}).values()), whole.amount(DESCRIPTORS)
