"""What watching costs the PyTorch loop in processor time, more finely than the clock can tell: cost.py BUILD

Run it with a Python that has torch. Two cores of a shared machine can differ by a third for seconds on end. So here the
bare job and the watched one share one core and begin their loops together: the kernel lets them take turns of a few
milliseconds, and both meet the same noise. Pairs of two bare jobs show what noise is left.
"""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import built, target

PAIRS = 8
JOB = [sys.executable, str(Path(__file__).resolve().with_name("torch_loop.py")), "--wait"]


def start(command: list[str], core: int, folder: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        ["taskset", "-c", str(core), *command],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def read_up_to(process: subprocess.Popen[str], word: str) -> str:
    """Return the rest of the next line that begins with the word."""
    before = ""
    for line in process.stdout or ():
        if line.startswith(word):
            return line[len(word) :]
        before += line
    sys.exit(f"{process.args!r} did not print {word}:\n{before[-2000:]}")


def processor_s(process: subprocess.Popen[str]) -> float:
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def measure_pair(job: list[str], wrapper: list[str], core: int) -> tuple[float, float]:
    """Return the ratio of the two loops' processor times, and the share of the core that the wrapper itself took."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        bare, watched = (stack.enter_context(start(command, core, folder)) for command in (job, wrapper + job))
        for process in (bare, watched):
            read_up_to(process, "ready")
        began_s, wrapper_began_s = time.monotonic(), processor_s(watched)
        for process in (bare, watched):
            print(file=process.stdin, flush=True)
        watched_s = float(read_up_to(watched, "processor_seconds"))
        share = (processor_s(watched) - wrapper_began_s) / (time.monotonic() - began_s) if wrapper else 0
        ratio = watched_s / float(read_up_to(bare, "processor_seconds"))
        for process in (bare, watched):
            process.communicate()
    return ratio, share


def measure(name: str, job: list[str], wrapper: list[str]) -> float:
    cores = sorted(os.sched_getaffinity(0))[:2]

    def on_core(core: int) -> list[tuple[float, float]]:
        return [measure_pair(job, wrapper, core) for _ in range(PAIRS // len(cores))]

    with ThreadPoolExecutor(len(cores)) as pool:
        pairs = [pair for of_core in pool.map(on_core, cores) for pair in of_core]
    costs, share = [sum(pair) for pair in pairs], statistics.median(share for _, share in pairs)
    spread = f"{statistics.median(costs):.3f} | {min(costs):.3f} to {max(costs):.3f}"
    print(f"| {name} | {spread} | {share:.3f} |", flush=True)
    return statistics.median(costs)


def main() -> bool:
    print("| Beside the bare job | Processor time | Range | Of that, outside the job |\n|---|---|---|---|")
    memcurve = [built("bin/memcurve"), "--"]
    measure("the bare job again", JOB, [])
    cost = measure("memcurve", JOB, memcurve)
    measure("memcurve, with a restless heap", [*JOB, "--restless"], memcurve)
    return target("processor time of the PyTorch loop", cost, 1.05)


if __name__ == "__main__":
    sys.exit(not main())
