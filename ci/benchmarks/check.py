"""`memcurve check` on long files, against a bare libcsv parse of the same bytes: check.py BUILD"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measure import MIB, built, target

ROUNDS = 5
METRICS = ("host.anon", "host.heap", "host.mapped", "device0.allocated", "device0.reserved")


def wide_row(i: int) -> str:
    return f"{i},{i * 0.013:.4f},{400_000_000 + 4096 * (i * 7919 % 500)},{120_000_000 + 300 * i}\n"


def long_row(i: int) -> str:
    step = i // len(METRICS) + 1
    return f"0,{step * 0.013:.4f},{step},{step // 1000},train,{METRICS[i % len(METRICS)]},{120_000_000 + 300 * step}\n"


LAYOUTS: dict[str, tuple[str, Callable[[int], str]]] = {
    "a column for each metric": ("step,time_s,rss_bytes,heap_bytes\n", wide_row),
    "our own curves": ("rank,time_s,step,epoch,phase,metric,value\n", long_row),
}


def run(command: list[str], expected: int) -> tuple[float, int]:
    """Return the seconds and the peak resident bytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1
    if process.returncode != expected:
        sys.exit(f"{command} exited with {process.returncode}, not {expected}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def measure_layout(name: str, folder: Path) -> bool:
    header, row = LAYOUTS[name]
    small, large = str(folder / "small.csv"), str(folder / "large.csv")
    for path, rows in ((small, 1_000_000), (large, 10_000_000)):
        with open(path, "w") as file:
            file.write(header)
            file.writelines(map(row, range(rows)))
    against_bare, against_small, peak = [], [], 0
    for _ in range(ROUNDS):
        bare_s, _ = run([built("ci/benchmarks/bare_parse"), large], 0)
        large_s, resident = run([built("bin/memcurve"), "check", large], 1)
        small_s, _ = run([built("bin/memcurve"), "check", small], 1)
        against_bare.append(large_s / bare_s)
        against_small.append(large_s / small_s)
        peak = max(peak, resident)
    print(f"10 million rows, {name}:")
    return all(
        [
            target("  time against a bare parse", statistics.median(against_bare), 3),
            target("  time against 1 million rows", statistics.median(against_small), 12),
            target("  peak MiB", peak / MIB, 256),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        met = [measure_layout(name, Path(scratch)) for name in LAYOUTS]
    sys.exit(not all(met))
