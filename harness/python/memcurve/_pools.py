"""Keeps the counters of the frameworks' memory pools current: at marks, and for GPUs also where there are no marks."""

from __future__ import annotations

import _thread
import atexit
import os
import resource
import signal
import time
from typing import TYPE_CHECKING

from . import _agent
from ._marks import marks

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
# Steps have stopped when none has come for this long, and for this many times the length of the last.
SILENCE_S, SILENT_STEPS = 0.5, 3


def describe_device(index: int) -> None:
    """Ranks that each see one GPU all call it 0, so the harness is told which it is."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "").split(",")
    if index < len(visible) and visible[index]:
        _agent.describe(f"device{index}.visible", visible[index])


class Pools:
    def __init__(self) -> None:
        self.readers: dict[str, tuple[Reader, bool]] = {}
        self.limits: dict[int, int] = {}
        self.paid_until = self.silent_from = self.last_step = 0.0
        self.next_step = 0
        self.has_ticked = False
        self.totals: dict[str, int] = {}
        self._forget_thread()
        os.register_at_fork(after_in_child=self._forget_thread)

    def _forget_thread(self) -> None:
        self.lock = _thread.RLock()
        self.has_thread = False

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
                del self.readers[what]
                _agent.report_loss(what, error)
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
        if request == _agent.STEP:
            length = now - self.last_step if self.last_step else 0
            self.last_step, self.silent_from = now, now + max(SILENCE_S, SILENT_STEPS * length)
        with self.lock:
            # A stale value at a phase's end would pass that phase's growth on to the next. One that was read between
            # marks may hold a step's activations.
            if request != _agent.STEP or self.has_ticked or self._is_affordable(now):
                self.has_ticked = False
                self._read(now, at_mark=True)
        self.next_step = 0 if self.totals or self.has_thread else marks.steps + marks.steps // UNUSED_SHARE

    def _tick(self, stop: _thread.LockType, stopped: _thread.LockType) -> None:
        wait_s = TICK_S
        try:
            while not stop.acquire(timeout=wait_s):
                with self.lock:
                    now, before = time.monotonic(), self.totals
                    if now < self.silent_from or not self._is_affordable(now):
                        wait_s = max(TICK_S, min(self.silent_from - now, IDLE_TICK_S))
                        continue
                    self.has_ticked, spent_s = True, time.thread_time()
                    self._read(now, at_mark=False)
                    longest_s = max(IDLE_TICK_S, (time.thread_time() - spent_s) * IDLE_SHARE)
                    wait_s = min(wait_s * 1.5, longest_s) if self.totals == before else TICK_S
        except MemoryError:  # the job is about to meet it too
            pass
        finally:
            stopped.release()

    def read_between_marks(self) -> None:
        """Start a thread for that. It is for jobs that use a GPU, whose driver has threads of its own anyway."""
        # A thread takes address space for its stack and its malloc arena.
        if self.has_thread or resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            return
        self.has_thread, process = True, os.getpid()
        stop, stopped = _thread.allocate_lock(), _thread.allocate_lock()
        stop.acquire()
        stopped.acquire()

        def finish() -> None:
            """A thread that is inside a C++ library when the interpreter shuts down can abort the process."""
            if os.getpid() == process:
                stop.release()
                stopped.acquire(timeout=1)

        # The thread inherits the mask, and so takes none of the job's signals. The module threading never sees it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            _thread.start_new_thread(self._tick, (stop, stopped))
            atexit.register(finish)
        except RuntimeError as error:
            _agent.report_loss("the GPU's counters between marks", error)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


pools = Pools()
