"""The job that memcurve watches for a marked test: a pytest session of that test alone, with its body repeated."""

from __future__ import annotations

import json
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import memcurve

from . import holders
from ._marks import marks
from ._pytest_names import has_failed_as_unittest
from .pytest_plugin import CHILD_PLUGIN, MARK

if TYPE_CHECKING:
    from collections.abc import Callable, Generator

LOG, REPORTS = "log.txt", "reports.jsonl"
ALONE = "MEMCURVE_ALONE"  # has the program take no notice of a launcher's variables
STRICT_XPASS = "[XPASS(strict)]"


def name_of(item: pytest.Item) -> list[str]:
    """Unlike the node's id, this is the same with and without xdist."""
    return [node.name for node in item.listchain() if node.path == item.path]


def _forget_output(config: pytest.Config) -> None:
    """pytest keeps all that a test prints and logs, which would be growth. The last step's is enough."""
    for handler in logging.getLogger().handlers:
        if type(handler).__name__ == "LogCaptureHandler":
            handler.clear()  # type: ignore[attr-defined]
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture:
        capture.read_global_capture()
    reporter = config.pluginmanager.getplugin("terminalreporter")
    if reporter:  # it keeps each subtest's report
        reporter.stats.clear()


def is_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


class Child:
    __name__ = CHILD_PLUGIN

    def __init__(self, order: dict[str, Any], scratch: Path) -> None:
        self.order, self.scratch = order, scratch
        self.step, self.has_failed = 0, False

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        self.config = config
        config.addinivalue_line("markers", MARK)
        config.args, config.option.pyargs = [self.order["file"]], False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """The parent has chosen the test already, whatever other plug-ins would choose here."""
        wanted = [item for item in items if name_of(item) == self.order["test"]][:1]
        yield
        items[:] = wanted
        if not wanted:
            print("memcurve: a new process does not find this test. Its name must be the same in each collection.")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, None, None]:
        run_once = item.runtest
        item.runtest = lambda: self._repeat(item, run_once, self.order["steps"])
        yield

    def _repeat(self, item: Any, run_once: Callable[[], None], steps: int) -> None:
        # Between the steps the test's frame is gone, and with it the way to its variables.
        holders.offer(getattr(getattr(item, "module", None), "__dict__", {}))
        fixtures = {**getattr(item, "funcargs", {}), "self": getattr(item, "instance", None)}
        holders.offer(fixtures, str(item.path), getattr(item, "originalname", item.name))
        with memcurve.phase("test"):
            run_once()
            for step in range(1, steps):
                if self.has_failed or has_failed_as_unittest(item):
                    return
                _forget_output(item.config)
                memcurve.step()
                self.step = step
                try:
                    with warnings.catch_warnings(record=True):  # pytest keeps each of these too
                        run_once()
                except BaseException:
                    print(f"memcurve: this was step {step + 1} of {steps}", file=sys.stderr)
                    raise
            memcurve.step()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.has_failed |= report.failed
        if is_subtest(report) and self.step > 0 and not report.failed:  # the first step has told of it
            return
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        if str(report.longrepr).startswith(STRICT_XPASS):  # a leak may yet be the failure that is expected
            data.update(outcome="passed", longrepr=None)
        if data["outcome"] == "passed":
            data.pop("wasxfail", None)
        with (self.scratch / REPORTS).open("a") as file:
            print(json.dumps(data, default=str), file=file)


def main(order_file: Path) -> None:
    order = json.loads(order_file.read_text())
    sys.path[:] = order["path"]
    os.environ.pop(ALONE, None)
    # Only memcurve's own words are left on the streams that the parent reads.
    with (order_file.parent / LOG).open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    marks.by_hand.update(("step", "epoch"))  # a fixture that trains makes no steps
    memcurve.phase("setup")
    pytest.main(order["arguments"], plugins=[Child(order, order_file.parent)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
