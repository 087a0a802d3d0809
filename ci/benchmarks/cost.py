"""What watching costs in processor time, more finely than the clock can tell: cost.py BUILD [ROUNDS [ROW...]]

Run it with a Python that has torch. Two cores of a shared machine can differ by a third for seconds on end. So here the
bare job, the watched one and one that the last release watches share one core and begin their loops together: the
kernel lets them take turns of a few milliseconds, and all meet the same noise. Three bare jobs show what noise is left.
"""

from __future__ import annotations

import contextlib
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measure import RELEASE, build_release, built, read_up_to, target

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 16
TORCH_LOOP = [sys.executable, str(Path(__file__).resolve().with_name("torch_loop.py")), "--wait"]
DEVICE_LOOP = [sys.executable, str(Path(__file__).resolve().with_name("device_loop.py"))]
STAND_IN = Path(built("stand-in"))


@dataclass
class Row:
    job: list[str]
    options: list[str] | None  # memcurve's; with None every job is bare
    most: float | None = None
    holder: str | None = None  # that the run has to name


def over_stand_in(job: list[str]) -> list[str]:
    """PyTorch takes the stand-in's driver, and a few functions of its runtime in front of the real one."""
    links = f'ln -sf "{STAND_IN}/libcuda.so.1" .'
    variables = (
        f'LD_LIBRARY_PATH=$PWD STAND_IN_LEDGER=$PWD/ledger LD_PRELOAD="$LD_PRELOAD:{STAND_IN}/overlay/liboverlay.so.1"'
    )
    package = f'PYTHONPATH="${{PYTHONPATH:-{built("lib/memcurve/python")}}}"'
    return ["sh", "-c", f'{links} && {variables} {package} exec "$@"', "sh", *job]


ROWS = {
    "bare": Row(TORCH_LOOP, None),
    "steady": Row(TORCH_LOOP, [], 1.02),
    "no-holders": Row(TORCH_LOOP, ["--no-holders"]),
    "restless": Row([*TORCH_LOOP, "--restless"], [], 1.02),
    "leaking": Row([*TORCH_LOOP, "--leaky"], [], 1.04, "kept"),
    "malloc": Row([built("ci/benchmarks/malloc_loop"), "--wait"], [], 1.15),
}
if (STAND_IN / "libcuda.so.1").exists():
    ROWS["device"] = Row(over_stand_in(DEVICE_LOOP), ["--no-cupti"])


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


def processor_s(process: subprocess.Popen[str]) -> float:
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def check_holder(folder: str, holder: str) -> None:
    with Path(folder, "run", "findings.csv").open(newline="") as file:
        holders = [finding["holder"] for finding in csv.DictReader(file)]
    if holder not in holders:
        sys.exit(f"the leaking job's holder is {holder}, but its findings name {holders}")


def measure_round(row: Row, core: int, programs: list[str]) -> list[tuple[float, float]]:
    """Return for each program the ratio of the loop's processor times, and its own share of the core."""
    wrappers = [[] if row.options is None else [program, "--out", "run", *row.options, "--"] for program in programs]
    with contextlib.ExitStack() as stack:
        folders = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(1 + len(programs))]
        commands = [wrapper + row.job for wrapper in (*wrappers, [])]
        *watched, bare = (stack.enter_context(start(job, core, folder)) for job, folder in zip(commands, folders))
        for process in (*watched, bare):
            read_up_to(process, "ready")
        began_s, wrappers_began_s = time.monotonic(), [processor_s(process) for process in watched]
        for process in (*watched, bare):
            print(file=process.stdin, flush=True)
        bare_s = float(read_up_to(bare, "processor_seconds"))
        passed_s = time.monotonic() - began_s
        shares = [(processor_s(process) - before_s) / passed_s for process, before_s in zip(watched, wrappers_began_s)]
        ratios = [float(read_up_to(process, "processor_seconds")) / bare_s for process in watched]
        for process in (*watched, bare):
            process.communicate()
        if row.holder:
            check_holder(folders[0], row.holder)
    return [(ratio, 0 if row.options is None else share) for ratio, share in zip(ratios, shares)]


def measure(name: str, programs: list[str]) -> list[float]:
    cores = sorted(os.sched_getaffinity(0))[:2]

    def on_core(core: int) -> list[list[tuple[float, float]]]:
        return [measure_round(ROWS[name], core, programs) for _ in range(ROUNDS // len(cores))]

    with ThreadPoolExecutor(len(cores)) as pool:
        rounds = [one for of_core in pool.map(on_core, cores) for one in of_core]
    own, released = ([sum(one[index]) for one in rounds] for index in range(2))
    share = statistics.median(one[0][1] for one in rounds)
    spread = f"{statistics.median(own):.3f} | {min(own):.3f} to {max(own):.3f}"
    print(f"| {name} | {spread} | {share:.3f} | {statistics.median(released):.3f} |", flush=True)
    return [statistics.median(own), statistics.median(released)]


def main() -> bool:
    programs = [built("bin/memcurve"), str(build_release())]
    print(f"| Beside the bare job | Processor time | Range | Of that, outside the job | {RELEASE} |")
    print("|---" * 5 + "|")
    costs = {name: measure(name, programs) for name in sys.argv[3:] or ROWS}
    met = []
    for name, (own, released) in costs.items():
        if most := ROWS[name].most:
            met.append(target(f"processor time, {name}", own, most))
        if ROWS[name].options is not None:
            met.append(target(f"processor time, {name}, against {RELEASE}", own, round(released, 3)))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
