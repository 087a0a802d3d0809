"""Keeps the counters of the frameworks' memory pools current: at marks, and for GPUs also where there are no marks."""

from __future__ import annotations

import _thread
import os
import time

from . import _agent, _tasks
from ._errors import report_loss
from ._marks import marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    Reader = Callable[[], Iterable[tuple[str, int]]]

# PyTorch builds some hundred objects for each reading. That may take 1/200 of the time, on top of an advance.
BUDGET_SHARE = 200
ADVANCE_S = 0.05
# While no pool is in use, they are looked at again after 1/16 of the steps so far.
UNUSED_SHARE = 16
# Between marks, readings come this often while the counters move, and ever more rarely while they do not: a job that
# does nothing must look idle from outside.
TICK_S, IDLE_TICK_S, IDLE_SHARE = 0.1, 2.0, 5000


def describe_device(index: int, is_rocm: bool = False) -> None:
    """Ranks that each see one GPU all call it 0, so the harness is told which it is."""
    variables = ["CUDA_VISIBLE_DEVICES"]
    if is_rocm:  # HIP chooses among those that the runtime below it has chosen
        variables = [
            "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else variables[0],
            "ROCR_VISIBLE_DEVICES",
        ]
    name, is_chosen = str(index), False
    for variable in variables:
        visible = os.environ.get(variable, "").replace(" ", "").split(",")
        if name.isdigit() and int(name) < len(visible) and visible[int(name)]:
            name, is_chosen = visible[int(name)], True
    if is_chosen:
        _agent.describe(f"device{index}.visible", name)


class Pools:
    def __init__(self) -> None:
        self.readers: dict[str, tuple[Reader, bool]] = {}
        self.limits: dict[int, int] = {}
        self.paid_until, self.wait_s = 0.0, TICK_S
        self.next_step = 0
        self.has_ticked = False
        self.totals: dict[str, int] = {}
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self.lock = _thread.RLock()

    def add(self, what: str, reader: Reader, between_marks: bool = True) -> None:
        """`reader` gives metrics and their bytes. Pools that name the same metric are added up."""
        if not self.readers:
            marks.forget(self._at_mark)
            marks.listen("the pools' counters", self._at_mark)
        self.readers[what] = reader, between_marks
        self.next_step = 0

    def set_limit(self, index: int, limit: int) -> None:
        if self.limits.get(index) != limit:
            self.limits[index] = limit
            _agent.describe(f"device{index}.limit", limit)

    def _read(self, began: float, at_mark: bool) -> None:
        totals: dict[str, int] = {}
        for what, (reader, between_marks) in list(self.readers.items()):
            try:
                for metric, value in reader() if at_mark or between_marks else ():
                    totals[metric] = totals.get(metric, 0) + value
            except Exception as error:
                report_loss(what, error)
                del self.readers[what]
        self.totals = totals
        for metric, value in totals.items():
            _agent.send(_agent.POOLS, metric, value=value)
        if totals:
            self.paid_until = max(self.paid_until, began) + (time.monotonic() - began) * BUDGET_SHARE

    def _is_affordable(self, now: float) -> bool:
        return now >= self.paid_until - ADVANCE_S * BUDGET_SHARE

    def _at_mark(self, request: int) -> None:
        if request == _agent.STEP and marks.steps < self.next_step:
            return
        now = time.monotonic()
        with self.lock:
            # A stale value at a phase's end would pass that phase's growth on to the next. One that was read between
            # marks may hold a step's activations.
            if request != _agent.STEP or self.has_ticked or self._is_affordable(now):
                self.has_ticked = False
                self._read(now, at_mark=True)
        self.next_step = 0 if self.totals else marks.steps + marks.steps // UNUSED_SHARE

    def _tick(self, _: int) -> int:
        """The agent calls this while no steps come. Return the milliseconds until it is due again."""
        with self.lock:
            now, before, spent_s = time.monotonic(), self.totals, time.thread_time()
            if self._is_affordable(now):
                self.has_ticked = True
                self._read(now, at_mark=False)
                longest_s = max(IDLE_TICK_S, (time.thread_time() - spent_s) * IDLE_SHARE)
                self.wait_s = min(self.wait_s * 1.5, longest_s) if self.totals == before else TICK_S
        return int(1000 * self.wait_s)

    def read_between_marks(self) -> None:
        """It is for jobs that may use a GPU. It takes a thread, but those have threads of their own anyway."""
        _tasks.begin(_tasks.POOLS, self._tick)


pools = Pools()
