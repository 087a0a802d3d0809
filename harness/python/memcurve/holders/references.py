"""Names the call that keeps a reference to what it is given. The agent's references.c does the watching."""

from __future__ import annotations

import sys

from .. import _agent
from .._packages import namespace_of_module
from . import frames, ownership
from .objects import members_of, module_of
from .source import callee_of
from .standard import BuiltinFunctionType, FunctionType, ModuleType, gc
from .trace import LINE_S

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from .budget import Budget

FIELDS = 5  # of a suspect: its code, line, variable and callee, and itself
LEAST_KEPT, OBJECTS_CHECKED, LOST_LEVELS = 4, 2, 2
NOT_DATA = (type, ModuleType, FunctionType, BuiltinFunctionType)


class Keeper:
    def __init__(self, line: tuple[str, int], library: str) -> None:
        self.line = line
        self.library = library  # a file of the package that the line calls, or nothing


def _functions_in(namespace: dict[str, object]) -> list[CodeType]:
    values = list(namespace.values())
    classes = [one for one in values if issubclass(type(one), type) and module_of(one) == namespace.get("__name__")]  # type: ignore[arg-type]
    values += [member for kind in classes for member in members_of(kind).values()]
    codes = [one.__code__ for one in values if type(one) is FunctionType]
    return [code for code in codes if ownership.of_file(code.co_filename) == ownership.USER]


def _file_of(value: object) -> str:
    """Return a file of the package that a module, a function, a class or an instance belongs to."""
    if type(value) is FunctionType:
        return value.__code__.co_filename
    if type(value) is BuiltinFunctionType:
        value = sys.modules.get(value.__module__ or "")
    elif not issubclass(type(value), ModuleType):
        value = sys.modules.get(module_of(value if issubclass(type(value), type) else type(value)))  # type: ignore[arg-type]
    file = (namespace_of_module(value) or {}).get("__file__")
    return file if type(file) is str else ""


def _is_in_no_container(objects: list[object], ours: list[Any]) -> bool:
    """But for tuples and lists that nothing refers to either, as when a call has lost the items of a dict."""
    levels = [objects]
    for _ in range(LOST_LEVELS + 1):
        asked = tuple(levels[-1])
        found = gc.get_referrers(*asked)
        own = {id(ours), id(asked), *map(id, levels)}
        found = [one for one in found if id(one) not in own]
        if not found or any(type(one) is not tuple and type(one) is not list for one in found):
            return not found
        levels.append(found)
    return False


class ReferenceWatch:
    """One stretch of watching, in the functions of the user's that run or that lie beside those."""

    def __init__(self, budget: Budget, allowance_s: float) -> None:
        self.budget = budget
        self.suspects: list[Any] = []
        self.globals: dict[str, dict[str, object]] = {}  # by file
        codes: dict[CodeType, dict[str, object] | None] = {}
        for frame in (frame for stack in frames.stacks() for frame in stack):
            if ownership.of_file(frame.f_code.co_filename) == ownership.USER:
                self.globals[frame.f_code.co_filename] = frame.f_globals
                codes[frame.f_code] = None if frame.f_code.co_flags & frames.CO_OPTIMIZED else frame.f_globals
        for namespace in self.globals.values():
            codes.update(dict.fromkeys(_functions_in(namespace)))
        for code, variables in codes.items():
            names = frames.slots_of(code)
            if variables is not None:
                data = (name for name in code.co_names if name in variables)
                names = tuple(name for name in data if not issubclass(type(variables[name]), NOT_DATA))
            _agent.call("watch_references", id(self.suspects), id(code), id(names), id(variables))
        self.sightings: list[object] = []
        self.lines = int(allowance_s / LINE_S)
        self.was_watched = bool(_agent.call("watch_lines", id(self.sightings), self.lines))

    @property
    def is_over(self) -> bool:
        return _agent.call("lines_left") < 0

    def finish(self, must_be_lost: bool) -> Keeper | None:
        """With `must_be_lost`, what a container holds does not count."""
        _agent.call("end_lines")
        self.budget.spend((self.lines + 1 + _agent.call("lines_left")) * LINE_S * self.was_watched)
        by_line: dict[tuple[str, int], list[int]] = {}
        for at in range(0, len(self.suspects) - FIELDS + 1, FIELDS):
            by_line.setdefault((self.suspects[at].co_filename, self.suspects[at + 1]), []).append(at)
        try:
            line = max(by_line, key=lambda line: self._kept_by(by_line[line]), default=None)
            return self._confirm(line, by_line[line], must_be_lost) if line else None
        finally:
            self.suspects.clear()

    def _kept_by(self, places: list[int]) -> int:
        kept = sum(self.suspects[at + FIELDS - 1] is not None for at in places)
        return kept if 2 * kept >= len(places) else 0

    def _confirm(self, line: tuple[str, int], places: list[int], must_be_lost: bool) -> Keeper | None:
        # What the job keeps anyway, such as a model, is a suspect once, at the first turn.
        kept = [at for at in places if self.suspects[at + FIELDS - 1] is not None][-OBJECTS_CHECKED:]
        objects = [self.suspects[at + FIELDS - 1] for at in kept]
        if self._kept_by(places) < LEAST_KEPT or (must_be_lost and not _is_in_no_container(objects, self.suspects)):
            return None
        variable, callee = self.suspects[kept[0] + 2 : kept[0] + 4]
        first, *attributes = callee_of(line, variable).split(".")
        value = self.globals.get(line[0], {}).get(first)
        for name in attributes:
            value = (namespace_of_module(value) or {}).get(name, value)
        file = _file_of(value) if value is not None else callee.co_filename if callee else ""
        return Keeper(line, file if ownership.of_file(file) != ownership.USER else "")
