"""Has the agent watch the job's lines for a moment, and counts after which of them each holder has grown."""

from __future__ import annotations

from .. import _agent
from . import ownership
from .source import mentions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .budget import Budget
    from .holder import Holder
    from .probes import Probe

    Line = tuple[str, int]

LINE_S = 0.3e-6  # what a watched line costs the job
ENOUGH_VOTES = 3
SURE, UNSURE, REPLACED = range(3)  # as in the agent's lines.c


class Window:
    """One stretch of watching. It ends when each holder has its line, or the allowance is spent."""

    def __init__(self, budget: Budget, tell: Callable[[Holder], None]) -> None:
        self.budget, self.tell = budget, tell
        self.holders: list[Holder] = []
        self.sightings: list[Any] = []
        self.lines_left = 0
        self.is_open = False

    def add(self, holder: Holder, probes: list[Probe]) -> None:
        for kind, watched, key, slot in probes:
            _agent.call("add_probe", len(self.holders), kind, id(watched), id(key), slot)
        self.holders += [holder] if probes else []

    def open(self, allowance_s: float) -> None:
        self.lines_left = int(allowance_s / LINE_S)
        self.is_open = bool(_agent.call("watch_lines", id(self.sightings), self.lines_left))

    def close(self) -> None:
        _agent.call("end_lines")
        self.collect()

    def collect(self) -> None:
        left = _agent.call("lines_left")
        self.is_open, left = left >= 0, max(left, -1 - left)
        self.budget.spend((self.lines_left - left) * LINE_S)
        self.lines_left = left
        while None in self.sightings:
            end = self.sightings.index(None)
            holder, kind, *stack = self.sightings[:end]
            del self.sightings[: end + 1]
            self._count(
                self.holders[holder], kind, [(code.co_filename, line) for code, line in zip(stack[::2], stack[1::2])]
            )

    def _count(self, holder: Holder, kind: int, stack: list[Line]) -> None:
        holder.is_replaced |= kind == REPLACED
        # The innermost line that is most surely the user's. A job that is installed as a package has no better.
        line = max(stack, key=lambda line: ownership.of_file(line[0]), default=None)
        if kind == REPLACED or not line or line[1] <= 0 or ownership.of_file(line[0]) == ownership.FRAMEWORK:
            return
        if kind == UNSURE and not mentions(line, holder.name):
            return
        holder.votes[line] = holder.votes.get(line, 0) + 1
        leader = max(holder.votes, key=holder.votes.__getitem__)
        if leader != holder.line:
            holder.line = leader
            self.tell(holder)
