"""The steps of ci/gpu-check. Each has its own log and its own share of the time, and none stops the others."""

from __future__ import annotations

import argparse
import configparser
import contextlib
import csv
import datetime
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAIN_SCENARIOS = ("loss-accumulation", "handler-registration", "resume-on-device", "validation-buffers")
PEAK_SCENARIOS = ("gathered-save", "micro-batch-outputs", "resume-on-device", "late-oom")
OVERHEAD_PAIRS, MOST_SLOWDOWN = 3, 1.05


class SkippedError(Exception):
    pass


class FailedError(Exception):
    pass


@dataclass
class Check:
    build: Path
    out: Path
    python: str
    stand_in: bool
    log: Path = Path()
    deadline: float = 0

    @property
    def memcurve(self) -> Path:
        return self.build / "bin" / "memcurve"

    def run(self, *command: object, expect: int | None = 0, env: dict[str, str] | None = None) -> str:
        """Return what the command printed, which also goes to the step's log."""
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        output, late = "", False
        for ending, seconds in ((0, self.deadline - time.monotonic()), (signal.SIGTERM, 5), (signal.SIGKILL, 5)):
            with contextlib.suppress(subprocess.TimeoutExpired, ProcessLookupError):
                late = bool(ending)
                os.killpg(process.pid, ending)
                output = process.communicate(timeout=max(seconds, 0))[0]
                break
        with self.log.open("a") as log:
            log.write(f"$ {' '.join(words)}\n{output}(exit status {process.returncode})\n\n")
        if late:
            raise FailedError("it ran out of time")
        if expect is not None and process.returncode != expect:
            raise FailedError(f"{Path(words[0]).name} exited with {process.returncode}, not {expect}")
        return output


def doctor(check: Check) -> str:
    missing = re.findall(r"^  no +(.*?)  ", check.run(check.memcurve, "doctor"), re.M)
    if shutil.which("nvidia-smi"):
        check.run("nvidia-smi", expect=None)
    return f"cannot have: {', '.join(missing)}" if missing else "everything can be measured"


def kernels(check: Check) -> str:
    passed = sum(
        check.run("mpirun", "-np", ranks, check.build / "kernels/tests/conformance", "cuda").count(" passed")
        for ranks in (1, 2)
    )
    return f"{passed} cases agree with the CPU's references, on 1 and 2 ranks"


def sanitizer(check: Check) -> str:
    if not shutil.which("compute-sanitizer"):
        raise SkippedError("compute-sanitizer is not on the PATH")
    # NCCL probes with calls that fail, and so does the case that runs out of memory.
    tool = ("compute-sanitizer", "--tool", "memcheck", "--report-api-errors", "no", "--error-exitcode", "9")
    check.run(*tool, check.build / "kernels/tests/conformance", "cuda")
    check.run(*tool, check.build / "lib/memcurve/scenarios/steady", "--backend", "cuda", "--epochs", "2")
    return "memcheck finds nothing in the conformance suite or in two epochs of training"


def run_suite(check: Check, names: Iterable[str], folder: Path) -> str:
    """Return its tally, if no case is wrong."""
    words = ("suite", *names, "--backend", "cuda", "--ranks", "1,2", "--out", folder)
    output = check.run(check.memcurve, *words, expect=None)
    tally = re.search(r"^\d+ of \d+ cases .*; (\d+) are not.*", output, re.M)
    if not tally or tally[1] != "0":
        raise FailedError(tally[0] if tally else "the suite gave no scoreboard")
    return tally[0]


def peaks(check: Check) -> str:
    tally = run_suite(check, PEAK_SCENARIOS, check.out / "peaks")
    with (check.out / "peaks" / "scoreboard.csv").open(newline="") as file:
        leaky = [row for row in csv.DictReader(file) if row["variant"] == "leaky"]
    unnamed = [row["case"] for row in leaky if row["score"] != "right" or not row["role"]]
    if unnamed:
        raise FailedError(f"nothing says what filled the device in {', '.join(unnamed)}")
    owners = sorted({f"{row['site']} ({row['role']})" for row in leaky})
    return f"{tally}. The peaks hold {', '.join(owners)}"


def scenarios(check: Check) -> str:
    catalogue = configparser.ConfigParser()
    catalogue.read(ROOT / "scenarios" / "catalogue.ini")
    return run_suite(check, [name for name in catalogue.sections() if name not in PEAK_SCENARIOS], check.out / "suite")


def known_allocations(check: Check) -> str:
    variables = {
        "MEMCURVE_BUILD": str(check.build),
        "MEMCURVE_TEST_LABEL": "stand-in" if check.stand_in else "gpu",
        "PYTHONPATH": str(ROOT / "harness/tests"),
    }
    check.run(sys.executable, "-B", ROOT / "kernels/tests/test_known_allocations.py", "-v", env=variables)
    return "NVML and CUPTI agree with known allocations of seven kinds"


def twins(check: Check) -> str:
    if check.stand_in:
        raise SkippedError("the stand-in cannot run PyTorch's kernels")
    if "usable True" not in check.run(
        check.python, "-c", "import torch; print('usable', torch.cuda.is_available())", expect=None
    ):
        raise SkippedError(f"{check.python} has no PyTorch with CUDA; name one with --python")
    has_ignite = "Error" not in check.run(check.python, "-c", "import ignite", expect=None)
    scripts = [
        ROOT / "scenarios/pytorch" / f"{name.replace('-', '_')}.py"
        for name in MAIN_SCENARIOS
        if has_ignite or "handler" not in name
    ]
    for script in scripts:
        is_level = "resume" in script.name
        leaky, fixed = (check.out / "twins" / f"{script.stem}-{variant}" for variant in ("leaky", "fixed"))
        check.run(check.memcurve, "--out", leaky, "--", check.python, script, expect=0 if is_level else 1)
        check.run(check.memcurve, "--out", fixed, "--", check.python, script, "--variant", "fixed")
        if is_level:
            continue
        with (leaky / "sites.csv").open() as file:
            site = next(csv.DictReader(file), {}).get("site", "")
        if not site.startswith(str(script)):
            raise FailedError(f"the top site of {script.name} is {site or 'missing'}")
    return f"{len(scripts)} twins give their verdicts and lines{'' if has_ignite else '; one more needs Ignite'}"


def overhead(check: Check) -> str:
    """Time the training loop by the scenario's own output, which leaves out start-up."""
    job = [
        check.build / "lib/memcurve/scenarios/steady",
        "--backend",
        "cuda",
        "--epochs",
        "40",
        "--scale",
        "1" if check.stand_in else "16",
    ]
    stamp = 'exec "$@" | while read -r line; do echo "$EPOCHREALTIME $line"; done'

    def loop_seconds(*command: object) -> float:
        times = re.findall(
            r"^([\d.]+) epoch", check.run("bash", "-c", stamp, "bash", *command, env={"LC_ALL": "C"}), re.M
        )
        if len(times) < 40:
            raise FailedError("the job did not finish")
        return float(times[-1]) - float(times[4])

    watched = [check.memcurve, "--out", check.out / "overhead", "--force", "--", *job]
    ratios = [loop_seconds(*watched) / loop_seconds(*job) for _ in range(OVERHEAD_PAIRS)]
    found = f"slowdown {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
    if min(ratios) > MOST_SLOWDOWN and not check.stand_in:
        raise FailedError(f"{found}, over {MOST_SLOWDOWN}")
    return found


# The seconds by which each has to be over, counted from the start: what one does not use goes to the next.
STEPS: list[tuple[Callable[[Check], str], int]] = [
    (doctor, 15),
    (kernels, 45),
    (known_allocations, 100),
    (peaks, 180),
    (scenarios, 380),
    (sanitizer, 410),
    (twins, 480),
    (overhead, 505),
]
# A rehearsal computes on the CPU, maybe beside other tests, and takes no GPU's time.
STAND_IN_PATIENCE = 5


def hardware(check: Check) -> str:
    check.log, check.deadline = check.out / "hardware.txt", time.monotonic() + 15
    with contextlib.suppress(FailedError, OSError, KeyError, IndexError):
        check.run(check.memcurve, "--out", check.out / "idle", "--", "true", expect=None)
        report = json.loads((check.out / "idle/watchers/0.json").read_text())
        names = sorted({gpu["name"] for gpu in report["gpus"]})
        return f"{len(report['gpus'])} x {', '.join(names)}, driver {report['versions']['nvidia.driver']}"
    return "no GPU that NVML shows"


def main() -> bool:
    parser = argparse.ArgumentParser(prog="ci/gpu-check")
    parser.add_argument("build", type=Path)
    parser.add_argument(
        "--out", type=Path, default=Path(f"memcurve-runs/gpu-check-{datetime.datetime.now():%Y%m%d-%H%M%S}")
    )
    parser.add_argument("--python", default="python3")
    parser.add_argument("--stand-in", action="store_true")
    options = parser.parse_args()
    if options.out.exists() and any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty; choose another --out")
    check = Check(options.build.resolve(), options.out.resolve(), options.python, options.stand_in)
    check.out.mkdir(parents=True, exist_ok=True)
    if check.stand_in:
        os.environ.update(
            LD_LIBRARY_PATH=str(check.build / "stand-in"),
            STAND_IN_LEDGER=str(check.out / "ledger"),
            STAND_IN_DEVICES="1",
        )

    start, patience = time.monotonic(), STAND_IN_PATIENCE if check.stand_in else 1
    lines = [
        f"# gpu-check on {hardware(check)}",
        "",
        f"{datetime.date.today()}.{' A rehearsal: no figure here comes from a GPU.' * check.stand_in}",
        "",
        "| Step | Outcome | Seconds | Found |",
        "|---|---|---|---|",
    ]
    print(*lines, sep="\n", flush=True)
    for step, due in STEPS:
        check.log, check.deadline, began = check.out / f"{step.__name__}.txt", start + due * patience, time.monotonic()
        try:
            outcome, found = "passed", step(check)
        except SkippedError as reason:
            outcome, found = "skipped", str(reason)
        except (FailedError, OSError) as reason:
            outcome, found = "FAILED", f"{reason}; see {check.log.name}"
        lines.append(f"| {step.__name__.replace('_', ' ')} | {outcome} | {time.monotonic() - began:.0f} | {found} |")
        print(lines[-1], flush=True)
        (check.out / "summary.md").write_text("\n".join(lines) + "\n")
    print(f"\nResults are in {check.out}")
    return not any("FAILED" in line for line in lines)


if __name__ == "__main__":
    sys.exit(not main())
