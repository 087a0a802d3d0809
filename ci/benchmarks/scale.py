"""Large trees, long runs and many ranks: scale.py BUILD [PART...]"""

from __future__ import annotations

import csv
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import MIB, RELEASE, build_release, built, target

MEMCURVE, KEEPER = built("bin/memcurve"), built("harness/tests/keeper")
TESTS = Path(__file__).resolve().parents[2] / "harness" / "tests"


def holds(what: str, truth: bool) -> bool:
    print(f"{what}: {'yes' if truth else 'no MISSED'}", flush=True)
    return truth


def status_of(*command: object) -> int:
    return subprocess.run(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ).returncode


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def processor_s(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def watch_tree(folder: Path, processes: int, gib: int, most_percent: float) -> list[bool]:
    seconds, start_up = 90, 15
    job = [built("ci/benchmarks/big_tree"), *map(str, (seconds, processes, gib))]
    watcher = subprocess.Popen([MEMCURVE, "--out", folder, "--", *job], stderr=subprocess.DEVNULL)
    time.sleep(start_up)
    early = processor_s(watcher.pid)
    time.sleep(seconds - start_up)
    share = (processor_s(watcher.pid) - early) / (seconds - start_up)
    peak_kib = int(Path(f"/proc/{watcher.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    watcher.wait()
    print(f"seconds of a core in the first {start_up} s, while the tree fills: {early:.2f}")
    return [
        target(f"then % of a core to watch {processes} processes and {gib} GiB", 100 * share, most_percent),
        target("the harness's MiB", peak_kib / 1024, 16),
    ]


def tree(folder: Path) -> list[bool]:
    return watch_tree(folder, 9, 8, 1)


def crowd(folder: Path) -> list[bool]:
    return watch_tree(folder, 200, 4, 2)


def short_lives(folder: Path) -> list[bool]:
    began = time.monotonic()
    status_of(MEMCURVE, "--out", folder, "--", "sh", "-c", "seq 100000 | xargs -n 1 -P 4 true")
    megabytes = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
    return [
        holds(
            f"100,000 short processes end well ({time.monotonic() - began:.0f} s)", (folder / "verdict.csv").exists()
        ),
        target("MB of their run folder", megabytes, 100),
    ]


def million_steps(folder: Path) -> list[bool]:
    """Have a second memcurve watch the first, and the job with the agent in it, from outside."""
    job = (KEEPER, "nothing", "0", "1000000", "0", "marked")
    status = status_of(
        MEMCURVE, "--out", folder / "outer", "--no-agent", "--", MEMCURVE, "--out", folder / "inner", "--", *job
    )
    for row in rows_of(folder / "outer" / "verdict.csv"):
        if row["metric"] in ("host.anon", "host.shared"):
            print(f"both together, {row['metric']}: {row['rate']} B/s, peak {int(row['peak']) / MIB:.1f} MiB")
    verdicts = {row["verdict"] for row in rows_of(folder / "outer" / "verdict.csv")}
    return [holds("a million steps leave the harness and the agent flat", status == 0 and verdicts == {"pass"})]


def day(folder: Path) -> list[bool]:
    met = []
    for steps in (0, 1_000_000):
        (folder / str(steps) / "curves").mkdir(parents=True)
        subprocess.run([built("ci/benchmarks/day"), folder / str(steps), str(steps)], check=True)
        curves = folder / str(steps) / "curves" / "rank-0.csv"
        met.append(target(f"MB of a day's recording with {steps} steps", curves.stat().st_size / 1e6, 100))
        verdicts = subprocess.run([MEMCURVE, "check", "--format", "csv", curves], capture_output=True, text=True).stdout
        met.append(holds("it keeps its peak", ",7777777777," in verdicts))
    return met


def killed(folder: Path) -> list[bool]:
    losses = []
    for attempt in range(5):
        began = time.monotonic()
        words = [MEMCURVE, "--out", str(folder / str(attempt)), "--", KEEPER, "nothing", "0", "999", "10", "marked"]
        watcher = subprocess.Popen(words, start_new_session=True)
        time.sleep(3 + 0.07 * attempt)
        os.killpg(watcher.pid, signal.SIGKILL)
        losses.append(
            time.monotonic() - began - float(rows_of(folder / str(attempt) / "curves" / "rank-0.csv")[-2]["time_s"])
        )
        watcher.wait()
    return [target("seconds lost when the harness is killed", max(losses), 1)]


def real_ranks(folder: Path) -> list[bool]:
    began = time.monotonic()
    status = status_of(
        "mpirun", "-np", 64, MEMCURVE, "loss-accumulation", "--backend", "cpu", "--steps", 60, "--out", folder
    )
    failing = {row["rank"] for row in rows_of(folder / "verdict.csv") if row["verdict"] == "fail"}
    return [
        holds(
            f"64 real ranks all show their leak ({time.monotonic() - began:.0f} s)", status == 1 and len(failing) == 64
        )
    ]


def two_hosts(folder: Path) -> list[bool]:
    if not shutil.which("ip") or status_of("unshare", "--map-root-user", "--net", "--mount", "true") != 0:
        print("two hosts: skipped, for want of `ip` or of namespaces")
        return []
    folder.mkdir()
    done = subprocess.run([Path(__file__).with_name("two-hosts"), MEMCURVE, folder], capture_output=True, text=True)
    print(done.stdout + done.stderr if done.returncode else done.stdout, end="")
    return [holds("two hosts run one job, with one folder and with two", done.returncode == 0)]


def cost_of_report(memcurve: object, folder: Path) -> tuple[float, float]:
    """Return its seconds and its peak MiB."""
    began = time.monotonic()
    process = subprocess.Popen([str(memcurve), "report", folder], stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    return time.monotonic() - began, usage.ru_maxrss / 1024


def generate(folder: Path, ranks: int, steps: int) -> Path:
    subprocess.run([sys.executable, "-B", TESTS / "generated.py", folder, str(ranks), str(steps)], check=True)
    return folder


def generated_ranks(folder: Path) -> list[bool]:
    release, run = build_release(), generate(folder / "long", 1024, 1000)
    pairs = [(cost_of_report(release, run), cost_of_report(MEMCURVE, run)) for _ in range(3)]
    released_s, (seconds, mib) = min(old[0] for old, _ in pairs), min(new for _, new in pairs)
    failing = {int(row["rank"]) for row in rows_of(run / "verdict.csv") if row["verdict"] == "fail"}
    few, many = (cost_of_report(MEMCURVE, generate(folder / str(ranks), ranks, 200)) for ranks in (1024, 16384))
    return [
        holds("of 1,024 ranks, the leaking ones fail and no others", failing == set(range(7, 1024, 100))),
        target(
            f"{seconds:.1f} s to judge and report them, in % of the {released_s:.1f} s of {RELEASE}",
            100 * seconds / released_s,
            25,
        ),
        target("its peak MiB", mib, 512),
        target("times the time for 16 times the ranks", many[0] / few[0], 20),
        target("times the memory", many[1] / few[1], 20),
    ]


def main() -> bool:
    met = []
    for part in (tree, crowd, short_lives, million_steps, day, killed, real_ranks, two_hosts, generated_ranks):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                met += part(Path(scratch, "run"))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
