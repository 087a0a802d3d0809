"""Slowdown and output size of memcurve and of other tools: overhead.py BUILD

Run it with a Python that has torch, memray, Scalene and psrecord. A pair is the bare job and the watched one at the
same time, each on one core, and the cores swap from pair to pair. So both meet the same noise, and all that a tool
does while the job runs counts against it.
"""

from __future__ import annotations

import math
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import MIB, built, target

OWN_PAIRS, OTHER_PAIRS = 16, 2
DEADLINE_S = 60


@dataclass
class Result:
    slowdowns: list[float]
    output_bytes: float  # infinite if the tool had to be ended
    added_bytes: float


def start(command: list[str], core: int, folder: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        ["taskset", "-c", str(core), *command],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"},
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def figures(process: subprocess.Popen[str]) -> dict[str, float]:
    """Return what the job printed. A tool that is still busy after the deadline is ended."""
    try:
        output = process.communicate(timeout=DEADLINE_S)[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        output = process.communicate()[0] + "\nended 1"
    pattern = r"^(loop_seconds|resident_kib|ended) ([\d.]+)"
    found = {name: float(value) for name, value in re.findall(pattern, output, re.M)}
    if "loop_seconds" not in found and "ended" not in found:
        sys.exit(f"{process.args!r} printed no time:\n{output[-2000:]}")
    return found


def measure_pairs(job: list[str], watched: list[str], pairs: int) -> Result:
    cores = sorted(os.sched_getaffinity(0))[:2]
    slowdowns, sizes, added = [], [], []
    for pair in range(pairs):
        with tempfile.TemporaryDirectory() as folder:
            processes = start(job, cores[pair % 2], folder), start(watched, cores[1 - pair % 2], folder)
            bare, under = map(figures, processes)
            sizes.append(sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()))
        slowdowns.append(under.get("loop_seconds", math.inf) / bare["loop_seconds"])
        added.append(1024 * (under.get("resident_kib", 0) - bare.get("resident_kib", 0)))
        if "ended" in under:
            return Result(slowdowns, math.inf, math.inf)
    return Result(slowdowns, max(sizes), statistics.median(added))


def tools(job: list[str]) -> dict[str, list[str]]:
    psrecord = [str(Path(sys.executable).with_name("psrecord")), "--interval", "0.1", "--log", "psrecord.txt"]
    commands = {
        "memcurve": [built("bin/memcurve"), "--", *job],
        "heaptrack": ["heaptrack", *job],
        "psrecord": [*psrecord, "--include-children", shlex.join(job)],
    }
    if job[0] == sys.executable:
        memray = [sys.executable, "-m", "memray", "run", "--output", "memray.bin"]
        commands["memray"] = [*memray, *job[1:]]
        commands["memray --native"] = [*memray, "--native", *job[1:]]
        commands["Scalene"] = [sys.executable, "-m", "scalene", "run", *job[1:]]
    return commands


def main() -> bool:
    jobs = {
        "PyTorch loop": [sys.executable, str(Path(__file__).resolve().with_name("torch_loop.py"))],
        "malloc loop": [built("ci/benchmarks/malloc_loop")],
    }
    results = {}
    print("| Job | Tool | Slowdown | Range | Output |\n|---|---|---|---|---|")
    for name, job in jobs.items():
        for tool, command in tools(job).items():
            result = results[name, tool] = measure_pairs(job, command, OWN_PAIRS if tool == "memcurve" else OTHER_PAIRS)
            ratios = result.slowdowns
            spread = f"{statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f}"
            size = f"{result.output_bytes / 1e6:.2f} MB" if math.isfinite(result.output_bytes) else "did not finish"
            print(f"| {name} | {tool} | {spread} | {size} |", flush=True)
    own = results["PyTorch loop", "memcurve"]
    return all(
        [
            target("slowdown of the PyTorch loop", statistics.median(own.slowdowns), 1.05),
            target("its run folder, MB", own.output_bytes / 1e6, 1),
            target("MiB that the agent adds to its process", own.added_bytes / MIB, 16),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
