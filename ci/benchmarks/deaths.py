"""Holds the forecast against jobs that run to their death: deaths.py BUILD

Each job runs twice under the same limit on its address space: once for a part of its life, which gives the forecast,
and once until it runs out.
"""

from __future__ import annotations

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import built, target

LIMIT_KIB = 600 * 1024
WATCHED_SHARE = 0.25
PROGRAM = """
import collections, ctypes, os, random, sys, time
import memcurve
kept, table, chance = [], {{}}, random.Random(1)
ring, libc = collections.deque(maxlen={ring}), ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
def taken(size):
    block = libc.malloc(size)
    if not block:
        raise MemoryError
    ctypes.memset(ctypes.c_void_p(block), 1, size)
try:
    for step in range(int(sys.argv[1])):
        {body}
        time.sleep(float(sys.argv[2]))
        memcurve.step()
except MemoryError:
    os.write(1, b"%d" % step)
    os._exit(0)
"""
# What each does in a step, and the bound of its ring.
JOBS = {
    "large blocks": ("kept.append(b'x' * (300000 + step % 2))", 0),
    "small blocks": ("kept.extend(b'x' * (2000 + part) for part in range(100))", 0),
    "blocks of any size": ("kept.append(b'x' * chance.randrange(600000))", 0),
    "small objects": ("kept.extend((step, part + 0.5) for part in range(2000))", 0),
    "blocks and objects": ("kept.append((b'x' * (150000 + step), [(step, i + 0.5) for i in range(1000)]))", 0),
    "native blocks": ("taken(250000)", 0),
    "a dict of numbers": ("table.update((step * 2000 + part, part + 0.5) for part in range(2000))", 0),
    "a dict of strings": ("table.update((f'{step}/{part}', b'x' * (90 + part % 2)) for part in range(1000))", 0),
    "periodic peaks": ("kept.append(b'x' * (200000 + step % 2)); len(b'p' * (step % 40 == 39) * 150000000)", 0),
    "a batch in each epoch": ("kept.append(b'x' * (step % 30 == 29) * (9000000 + step))", 0),
    "teeth": ("kept.append(b'x' * (200000 + step % 2)); table[step % 25] = b't' * 3000000 * (step % 50 < 25)", 0),
    "beside a ring": ("ring.append(b'r' * (300000 + step % 2)); kept.append(b'x' * (170000 + step % 2))", 700),
    "beside a small ring": ("ring.append(b'r' * (50000 + step % 2)); kept.append(b'x' * (250000 + step % 2))", 900),
    "a ring that does not fit": ("ring.append(b'r' * (300000 + step % 2))", 100000),
    "ever larger blocks": ("kept.append(b'x' * (400 * step))", 0),
}


def watch(folder: Path, script: Path, steps: int, pause_s: float) -> str:
    job = f'ulimit -v {LIMIT_KIB}; exec "$0" "$1" {steps} {pause_s}'
    words = [built("bin/memcurve"), "--force", "--out", str(folder), "--", "sh", "-c", job, sys.executable, str(script)]
    return subprocess.run(words, capture_output=True, text=True).stdout


def is_foreseen(scratch: Path, name: str) -> bool:
    body, ring = JOBS[name]
    script = scratch / "job.py"
    script.write_text(PROGRAM.format(body=body, ring=ring))
    death = int(watch(scratch / "whole", script, 10**7, 0))
    watch(scratch / "part", script, round(WATCHED_SHARE * death), 4 / (WATCHED_SHARE * death))
    with (scratch / "part" / "findings.csv").open() as findings, (scratch / "part" / "verdict.csv").open() as verdicts:
        metric = next((row["metric"] for row in csv.DictReader(findings)), None)
        row = next((row for row in csv.DictReader(verdicts) if row["metric"] == metric and row["exhausted_at"]), None)
    if not row:
        print(f"{name}: died at step {death}, with no forecast", flush=True)
        return False
    expected, low, high = (float(row[f"exhausted_{key}"] or "inf") for key in ("at", "low", "high"))
    print(f"{name}: died at step {death}; the forecast was {expected:.0f} ({low:.0f} to {high:.0f})", flush=True)
    return low <= death <= high


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        missed = sum(not is_foreseen(Path(scratch), name) for name in JOBS)
    return target(f"share of {len(JOBS)} deaths outside the forecast's range", missed / len(JOBS), 0.1)


if __name__ == "__main__":
    sys.exit(not main())
