"""Runs a marked test in a process of its own under the memcurve program, and hands its outcome to pytest.

A new process is what keeps one test's leak from being charged to the next, and it is the only way to load the agent.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import _program
from ._pytest_names import evaluate_skip_marks, evaluate_xfail_marks, tear_down_to
from .pytest_child import ALONE, LOG, REPORTS, is_subtest, name_of

if TYPE_CHECKING:
    from collections.abc import Callable

DEFAULT_STEPS = 200
MORE_STEPS = 5  # times as many are tried once, if the default gives no verdict
OPTIONS = ("max_growth", "max_peak", "capacity", "warmup", "limits", "suppressions", "baseline")
PASSED, EXCEEDED, INCONCLUSIVE = 0, 1, 3
RANKS = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")  # each of a launcher's keeps a folder of its own
LOG_LINES_SHOWN = 30
LONGEST_FOLDER_NAME = 100
# These would make the child an xdist worker, or measure its coverage, which takes memory and the trace function.
NOT_INHERITED = ("PYTEST_XDIST_", "COV_CORE_", "COVERAGE_PROCESS_")


class MemcurveWarning(UserWarning):
    """Growth that does not fail a test."""


def _options(mark: pytest.Mark) -> list[str]:
    unknown = sorted(mark.kwargs.keys() - {"steps", *OPTIONS})
    if mark.args or unknown:
        given = unknown[0] if unknown else repr(mark.args[0])
        pytest.fail(f"mark.memcurve does not take {given}; its keywords are steps, {', '.join(OPTIONS)}", pytrace=False)
    steps = mark.kwargs.get("steps")
    if steps is not None and (type(steps) is not int or steps < 1):
        pytest.fail(f"mark.memcurve: steps={steps!r} is not a whole number above 0", pytrace=False)
    words = []
    for name in OPTIONS:
        value = mark.kwargs.get(name)
        values = value if isinstance(value, (list, tuple)) else [] if value is None else [value]
        words += [f"--{name.replace('_', '-')}={one}" for one in values]
    return words


def _child_arguments(config: pytest.Config, scratch: Path) -> list[str]:
    """The session's own arguments, but with nothing that would write over its files or start workers."""
    ours = ["--capture=fd", "-o", f"cache_dir={scratch / 'cache'}", f"--basetemp={scratch / 'tmp'}"]
    if not config.pluginmanager.has_plugin("cacheprovider"):
        del ours[1:3]
    for option, words in (
        ("numprocesses", ["--numprocesses=0", "--dist=no"]),
        ("xmlpath", ["--junitxml="]),
        ("log_file", [f"--log-file={os.devnull}"]),
        ("no_cov", ["--no-cov"]),
    ):
        ours += words if hasattr(config.option, option) else []
    theirs = [str(word) for word in config.invocation_params.args]
    end = theirs.index("--") if "--" in theirs else len(theirs)
    return [*theirs[:end], *ours, *theirs[end:]]


class Trial:
    """One run of the test under memcurve."""

    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.reports: dict[str, pytest.TestReport] = {}
        self.subtests: list[pytest.TestReport] = []
        self.status, self.said, self.log = PASSED, "", ""
        self.has_warning = False

    def run(self, mark: pytest.Mark) -> None:
        """Raise pytest's own exceptions for whatever memcurve has against the test."""
        options, steps = _options(mark), mark.kwargs.get("steps")
        self._launch(options, steps or DEFAULT_STEPS)
        if self.status == INCONCLUSIVE and not steps and self._has_run_through():
            self._launch(options, MORE_STEPS * DEFAULT_STEPS)
        if self.status not in (PASSED, EXCEEDED, INCONCLUSIVE) or "teardown" not in self.reports:
            pytest.fail(f"{self.said}\n{self.log}".strip(), pytrace=False)
        if self._has_run_through() and self.status == EXCEEDED:
            pytest.fail(self.said, pytrace=False)
        if self._has_run_through() and self.status == INCONCLUSIVE:
            pytest.fail(f"memcurve has no verdict, so give the test more steps: {self.said}", pytrace=False)

    def _has_run_through(self) -> bool:
        return "call" in self.reports and self.reports["call"].passed and not any(one.failed for one in self.subtests)

    def _folder(self) -> tuple[Path, bool]:
        """Return the run folder, and whether the user has asked to keep it."""
        config, out = self.item.config, self.item.config.getoption("memcurve_out")
        name = re.sub(r"[^\w.-]+", "-", self.item.nodeid, flags=re.ASCII).strip("-.")[-LONGEST_FOLDER_NAME:]
        if not out:
            return Path(tempfile.mkdtemp(prefix=f"memcurve-{name}-")), False
        # Two tests' names may differ only in what was replaced.
        digest = hashlib.sha256(self.item.nodeid.encode(errors="replace")).hexdigest()[:6]
        rank = next(
            (f"-rank-{os.environ[variable]}" for variable in RANKS if os.environ.get(variable, "").isdigit()), ""
        )
        return config.invocation_params.dir / out / f"{name}-{digest}{rank}", True

    def _launch(self, options: list[str], steps: int) -> None:
        try:
            program = _program.find()
        except FileNotFoundError as error:
            raise pytest.fail.Exception(f"memcurve: {error}", pytrace=False) from None
        config, (folder, is_kept) = self.item.config, self._folder()
        with tempfile.TemporaryDirectory(prefix="memcurve-") as name:
            scratch = Path(name)
            order = {
                "arguments": _child_arguments(config, scratch),
                "path": sys.path,
                "file": str(self.item.path),
                "test": name_of(self.item),
                "steps": steps,
            }
            (scratch / "order.json").write_text(json.dumps(order, default=str))
            job = [sys.executable, "-m", "memcurve.pytest_child", str(scratch / "order.json")]
            self._wait_for([program, "--out", str(folder), "--force", *options, "--", *job])
            self._read(scratch, folder)
        if not is_kept and not (self.status == EXCEEDED and self._has_run_through()):
            shutil.rmtree(folder, ignore_errors=True)
            self.said = re.sub(r"\n*memcurve: \w+; results in .*", "", self.said)

    def _wait_for(self, command: list[str]) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        environment[ALONE] = "1"
        folder = self.item.config.invocation_params.dir
        with tempfile.TemporaryFile("w+", errors="replace") as said:
            with subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=said, stderr=said
            ) as process:
                try:
                    self.status = process.wait()
                finally:
                    process.terminate()  # on an interrupt or a timeout; memcurve passes it on to the job
            said.seek(0)
            self.said = _finding_first(said.read())

    def _read(self, scratch: Path, folder: Path) -> None:
        config, self.reports, self.subtests = self.item.config, {}, []
        for line in _lines(scratch / REPORTS):
            report = config.hook.pytest_report_from_serializable(config=config, data=json.loads(line))
            report.nodeid = self.item.nodeid
            if isinstance(report.longrepr, list):  # JSON has no tuples
                report.longrepr = tuple(report.longrepr)
            report.user_properties = [tuple(pair) for pair in report.user_properties]
            if is_subtest(report):
                self.subtests.append(report)
            else:
                self.reports[report.when] = report
        self.log = "\n".join(_lines(scratch / LOG)[-LOG_LINES_SHOWN:])
        self.has_warning = any(line.startswith("warn,") for line in _lines(folder / "findings.csv"))


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.exists() else []


def _finding_first(said: str) -> str:
    """pytest's short summary shows one line, so the finding leads, and where the results are comes last."""
    headline = re.search(r"^memcurve: \w+; results in .*$", said, re.MULTILINE)
    if not headline:
        return said.strip()
    findings = said[headline.end() :].strip().rpartition("\n\n")[0] or said[headline.end() :].strip()
    return f"{findings}\n\n{headline.group()}"


def _report(item: pytest.Item, when: Any, action: Callable[[], None]) -> pytest.TestReport:
    call = pytest.CallInfo.from_call(action, when, reraise=(KeyboardInterrupt, pytest.exit.Exception))
    report = pytest.TestReport.from_item_and_call(item, call)
    if report.skipped and isinstance(report.longrepr, tuple):  # it is about the test, and not about our line
        report.longrepr = str(item.path), (item.location[1] or 0) + 1, report.longrepr[2]
    return report


def _apply_xfail(item: pytest.Item, report: pytest.TestReport, has_leaked: bool) -> None:
    """The child has dealt with a test that raises. It cannot know of a leak."""
    expected = None if item.config.getoption("runxfail", False) else evaluate_xfail_marks(item)
    if expected and has_leaked and expected.raises is None:
        report.outcome, report.wasxfail = "skipped", expected.reason
    elif expected and report.passed and expected.strict:
        report.outcome, report.longrepr = "failed", f"[XPASS(strict)] {expected.reason}"
    elif expected and report.passed:
        report.wasxfail = expected.reason


def _is_skipped(item: pytest.Item) -> bool:
    try:
        return evaluate_skip_marks(item) is not None
    except (Exception, pytest.fail.Exception):  # pytest reports a condition that is wrong as it usually does
        return True


def run_gated(item: pytest.Item, following: pytest.Item | None, mark: pytest.Mark) -> bool | None:
    if _is_skipped(item):
        return None
    hooks, trial = item.ihook, Trial(item)
    hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    verdict = _report(item, "call", lambda: trial.run(mark))
    setup = trial.reports.get("setup") or _report(item, "setup", lambda: None)
    call = trial.reports.get("call") or (verdict if setup.passed else None)
    if call and call is not verdict and not verdict.passed and (call.passed or verdict.failed):
        call.outcome, call.longrepr = verdict.outcome, verdict.longrepr if call.passed else call.longrepr
    if call:
        _apply_xfail(item, call, verdict.failed and trial.status == EXCEEDED)
    if trial.has_warning and call and call.passed:
        message = warnings.WarningMessage(MemcurveWarning(trial.said), MemcurveWarning, str(item.path), 0)
        arguments = {"warning_message": message, "nodeid": item.nodeid, "when": "runtest", "location": None}
        hooks.pytest_warning_recorded.call_historic(kwargs=arguments)
    # Earlier tests may have left fixtures in this process for our sake, which the next one has no use for.
    ours = _report(item, "teardown", lambda: tear_down_to(item, following))
    teardown = ours if ours.failed else trial.reports.get("teardown", ours)
    for report in (setup, *trial.subtests, call, teardown) if call is not None else (setup, teardown):
        hooks.pytest_runtest_logreport(report=report)
    hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
