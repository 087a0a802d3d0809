"""Our lines at the heap's peak against memray's high-water mark, and what each tool costs: peaks.py BUILD [ROUNDS]

Run it with a Python that has torch, Transformers and memray. memray records every allocation, so it is the reference.
In a round the bare job and the two watched ones share one core, as in cost.py, so that all meet the same noise.
"""

from __future__ import annotations

import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import memray

from measure import MIB, built, target

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 3
STEPS = 5
LARGE_SHARE, MOST_ERROR, MOST_REST = 0.05, 0.1, 0.1
SCRIPT = Path(__file__).resolve().with_name("fine_tune.py")
JOB = [str(SCRIPT), str(STEPS)]
COMMANDS = {
    "bare": [sys.executable, *JOB],
    "memcurve": [built("bin/memcurve"), "--out", "run", "--", sys.executable, *JOB],
    "memray": [sys.executable, "-m", "memray", "run", "--output", "memray.bin", *JOB],
}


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


def start(command: list[str], core: int, folder: Path) -> subprocess.Popen[bytes]:
    folder.mkdir()
    with folder.with_suffix(".txt").open("w") as output:
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        words = ["taskset", "-c", str(core), *command]
        return subprocess.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)


def finish(process: subprocess.Popen[bytes], folder: Path) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    output = folder.with_suffix(".txt").read_text(errors="replace")
    loop = re.search(r"processor_seconds ([\d.]+)", output)
    if not loop:
        sys.exit(f"{process.args!r} did not finish:\n{output[-2000:]}")
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return Cost(usage.ru_utime + usage.ru_stime, float(loop[1]), size)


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


def memrays_peak(folder: Path) -> Peak:
    """Leave out mappings, such as the weights' file: they are in memray's mark, and are no part of the heap."""
    peak = Peak(0, defaultdict(float))
    with memray.FileReader(folder / "memray.bin") as reader:
        for record in reader.get_high_watermark_allocation_records(merge_threads=True):
            if record.allocator == memray.AllocatorType.MMAP:
                continue
            peak.total += record.size
            lines = [line for _, path, line in record.stack_trace() if path == str(SCRIPT)]
            if lines:
                peak.lines[lines[0]] += record.size
    return peak


def compare(ours: Peak, theirs: Peak) -> float:
    """Print the lines that either tool finds large, and return the worst error among them."""
    source, worst = SCRIPT.read_text().splitlines(), 0.0
    print("\n| Line | memcurve, MiB | memray, MiB | Error |\n|---|---|---|---|")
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
    subprocess.run([sys.executable, SCRIPT, "1"], stdout=subprocess.DEVNULL, check=True)
    cores = sorted(os.sched_getaffinity(0))
    rounds, errors, rests = [], [], []
    for number in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            folders = {tool: Path(scratch, tool) for tool in COMMANDS}
            started = {tool: start(COMMANDS[tool], cores[number % len(cores)], folders[tool]) for tool in COMMANDS}
            rounds.append({tool: finish(started[tool], folders[tool]) for tool in COMMANDS})
            ours = our_peak(folders["memcurve"])
            errors.append(compare(ours, memrays_peak(folders["memray"])))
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
