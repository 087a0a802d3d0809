"""Our lines at the heap's peak against memray's high-water mark, and what each tool costs: peaks.py BUILD [ROUNDS]

Run it with a Python that has torch, Transformers and memray. memray records every allocation, so it is the reference.
In a round the bare job and the two watched ones share one core, as in cost.py, so that all meet the same noise.
"""

from __future__ import annotations

import contextlib
import csv
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import memray

from measure import MIB, built, read_up_to, target

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 3
STEPS = 3
LARGE_SHARE, MOST_ERROR, MOST_REST = 0.05, 0.1, 0.1
SCRIPT = Path(__file__).resolve().with_name("fine_tune.py")
JOB = [str(SCRIPT), str(STEPS)]
COMMANDS = {
    "bare": [sys.executable, *JOB],
    "memcurve": [built("bin/memcurve"), "--out", "run", "--", sys.executable, *JOB],
    "memray": [sys.executable, "-m", "memray", "run", "--output", "memray.bin", *JOB],
}
COUNTS_IMPORT = """
import ctypes
class Books(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "arena a b c mapped d e in_use f g".split()]
read = ctypes.CDLL(None).mallinfo2
read.restype = Books
before = read()
import torch
after = read()
print(after.in_use + after.mapped - before.in_use - before.mapped)
"""


@dataclass
class Cost:
    """In seconds of the processor. The whole includes start-up, and all the tool's own processes."""

    whole: float
    loop: float
    output_bytes: int


@dataclass
class Peak:
    total: float
    lines: dict[int, float]  # by their numbers in the script
    rest: float = 0


def start(command: list[str], core: int, folder: Path) -> subprocess.Popen[str]:
    folder.mkdir()
    return subprocess.Popen(
        ["taskset", "-c", str(core), *command],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process: subprocess.Popen[str], folder: Path) -> Cost:
    loop = float(read_up_to(process, "processor_seconds"))
    for _ in process.stdout or ():
        pass
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return Cost(usage.ru_utime + usage.ru_stime, loop, size)


def run_round(core: int, scratch: Path) -> dict[str, Cost]:
    with contextlib.ExitStack() as stack:
        started = {tool: stack.enter_context(start(COMMANDS[tool], core, scratch / tool)) for tool in COMMANDS}
        for process in started.values():
            read_up_to(process, "ready")
        for process in started.values():
            print(file=process.stdin, flush=True)
        return {tool: finish(process, scratch / tool) for tool, process in started.items()}


def our_peak(folder: Path) -> Peak:
    with (folder / "run" / "peaks.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "host.heap"]
    highest = max(rows, key=lambda row: float(row["peak"]))
    peak = Peak(float(highest["peak"]), defaultdict(float))
    for row in rows:
        path, _, line = row["site"].rpartition(":")
        if row["phase"] == highest["phase"] and path == str(SCRIPT):
            peak.lines[int(line)] += float(row["bytes"])
        elif row["phase"] == highest["phase"] and not row["site"]:
            peak.rest += float(row["bytes"])
    return peak


def replay(records: Iterable[Any]) -> tuple[dict[int, Any], int]:
    """Return the heap's blocks after these records of memray's, and after how many of them it stood highest."""
    kinds = memray.AllocatorType
    blocks: dict[int, Any] = {}
    level = highest = highest_at = 0
    for count, record in enumerate(records, 1):
        if record.allocator in (kinds.MMAP, kinds.MUNMAP):
            continue
        if record.address in blocks:
            level -= blocks.pop(record.address).size
        if record.allocator != kinds.FREE:
            blocks[record.address] = record
            level += record.size
        if level > highest:
            highest, highest_at = level, count
    return blocks, highest_at


def memrays_peak(folder: Path) -> Peak:
    """Return its high-water mark of the heap. Its own report adds mappings, such as the weights' file, to each line."""
    peak = Peak(0, defaultdict(float))
    with memray.FileReader(folder / "memray.bin") as reader:
        highest_at = replay(reader.get_allocation_records())[1]
        for record in replay(itertools.islice(reader.get_allocation_records(), highest_at))[0].values():
            peak.total += record.size
            lines = [line for _, path, line in record.stack_trace() if path == str(SCRIPT)]
            if lines:
                peak.lines[lines[0]] += record.size
    return peak


def correct_import(peak: Peak) -> None:
    """Take glibc's own count for `import torch`: memray sees nothing of a library until its constructors have run."""
    line = SCRIPT.read_text().splitlines().index("import torch") + 1
    counted = int(subprocess.check_output([sys.executable, "-c", COUNTS_IMPORT]))
    print(f"\n`import torch` takes {counted / MIB:.1f} MiB by glibc, and {peak.lines[line] / MIB:.1f} by memray.")
    peak.total += counted - peak.lines[line]
    peak.lines[line] = counted


def compare(ours: Peak, theirs: Peak) -> float:
    """Print the lines that either tool finds large, and return the worst error among them."""
    source, worst = SCRIPT.read_text().splitlines(), 0.0
    print("\n| Line | memcurve, MiB | Reference, MiB | Error |\n|---|---|---|---|")
    for line in sorted({*ours.lines, *theirs.lines}, key=lambda line: -theirs.lines[line]):
        found, expected = ours.lines[line], theirs.lines[line]
        if found >= LARGE_SHARE * ours.total or expected >= LARGE_SHARE * theirs.total:
            error = found / max(expected, 1) - 1
            worst = max(worst, abs(error))
            print(f"| `{source[line - 1].strip()}` | {found / MIB:.1f} | {expected / MIB:.1f} | {error:+.1%} |")
    print(f"| the rest | {ours.rest / MIB:.1f} | | |")
    print(f"| the peak | {ours.total / MIB:.1f} | {theirs.total / MIB:.1f} | {ours.total / theirs.total - 1:+.1%} |")
    return worst


def print_costs(rounds: list[dict[str, Cost]]) -> None:
    def spread(ratios: list[float]) -> str:
        return f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"

    print("\n| Tool | Processor time, whole job | Training loop alone | Output |\n|---|---|---|---|")
    for tool in ("memcurve", "memray"):
        whole = spread([costs[tool].whole / costs["bare"].whole for costs in rounds])
        loop = spread([costs[tool].loop / costs["bare"].loop for costs in rounds])
        print(f"| {tool} | {whole} | {loop} | {max(costs[tool].output_bytes for costs in rounds) / 1e6:.2f} MB |")
    print()


def main() -> bool:
    # Fetches the model and compiles the modules, which no round should pay for.
    subprocess.run([sys.executable, SCRIPT, "1"], input=b"\n", stdout=subprocess.DEVNULL, check=True)
    cores = sorted(os.sched_getaffinity(0))
    rounds, errors, rests = [], [], []
    for number in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(run_round(cores[number % len(cores)], Path(scratch)))
            ours, theirs = our_peak(Path(scratch, "memcurve")), memrays_peak(Path(scratch, "memray"))
            correct_import(theirs)
            errors.append(compare(ours, theirs))
            rests.append(ours.rest / ours.total)
    print_costs(rounds)
    return all(
        [
            target(f"worst error of a line with {LARGE_SHARE:.0%} of the peak or more", max(errors), MOST_ERROR),
            target("largest share of the rest", max(rests), MOST_REST),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
