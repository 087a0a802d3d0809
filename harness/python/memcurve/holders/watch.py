"""What the agent calls once the process keeps growing. It loads the search, and keeps its failures from the job."""

from __future__ import annotations

import atexit
import os
import sys
from time import monotonic, thread_time

from .. import _agent, _packages, _tasks
from .._errors import pass_on, report_loss
from .._marks import marks
from . import standstill
from .loading import PACKAGE, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .inquiry import Inquiry

WHAT = "the search for holders"
MODULES = ("objects", "walk", "census", "tracks", "probes", "trace", "references", "report", "inquiry")
LONGEST_LOAD_S = 0.02


class Watch:
    def __init__(self) -> None:
        self._begin(is_forked=False)

    def _begin(self, is_forked: bool) -> None:
        self.born, self.first_step, self.is_forked = monotonic(), marks.steps, is_forked
        self.has_risen = False
        self.inquiry: Inquiry | None = None
        self.modules = 0

    def start(self) -> None:
        os.register_at_fork(after_in_child=self._in_child)
        atexit.register(self._stop)
        _tasks.begin(_tasks.SEARCH, self._attend)

    def _stop(self) -> None:
        _tasks.end(_tasks.SEARCH)
        if self.inquiry:
            self.inquiry.close()

    def _in_child(self) -> None:
        if self.inquiry:
            _agent.call("end_lines")
        self._begin(is_forked=True)

    def _attend(self, reasons: int) -> int:
        try:
            if reasons & _tasks.ALONE:
                standstill.begin(is_alone=True)
            return self._work(reasons)
        except (MemoryError, RecursionError, OSError) as error:
            pass_on(error)  # or else the job is short of something, perhaps only for now
        except Exception as error:
            report_loss(WHAT, error)
            self._stop()
        finally:
            standstill.end()
        return 0

    def _work(self, reasons: int) -> int:
        self.has_risen |= bool(reasons & _tasks.AFTER_RISE)
        if not self.inquiry:
            self._load_a_little()
            return 1
        modules, self.modules = self.modules, len(sys.modules)
        if reasons & _tasks.AT_TURN:
            self.inquiry.turned()
        elif reasons & _tasks.AT_STEP or modules == self.modules:  # imports grow, but have no holder
            has_risen, self.has_risen = self.has_risen, False
            self.inquiry.polled(has_risen, at_mark=bool(reasons & _tasks.AT_STEP))
        else:
            self.has_risen = False
        return self.inquiry.stride if self.inquiry.has_work else 0

    def _load_a_little(self) -> None:
        """Where the search has to be compiled, doing so at once would be too long a pause."""
        deadline = thread_time() + LONGEST_LOAD_S
        standstill.begin()
        for name in MODULES:
            if thread_time() > deadline:
                return
            module = load(f"{PACKAGE}.{name}")
        self.inquiry = module.Inquiry(self.born, self.is_forked, self.first_step)
        self.modules = len(sys.modules)
        _packages.tell()
