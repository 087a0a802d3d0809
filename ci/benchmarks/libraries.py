"""Scores memcurve on real leaks in libraries, each in a release that has it and in one that does not.

libraries.py BUILD [BUG...] reads the bugs from scenarios/libraries/bugs.csv.
docs/internals/measurements.md explains the score.
"""

from __future__ import annotations

import argparse
import csv
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from environments import InstallError, python_with

ROOT = Path(__file__).resolve().parents[2]
JOBS = ROOT / "scenarios" / "libraries"
SIDES = ("leaking", "fixed")
SCORES = ("verdict", "package", "line")
TIMEOUT_S = 300
# The statuses that memcurve exits with.
PASS, FAIL = 0, 1


@dataclass(frozen=True)
class Bug:
    row: dict[str, str]

    @property
    def name(self) -> str:
        return self.row["name"]

    @property
    def job(self) -> Path:
        return JOBS / f"{self.name}.py"

    @property
    def calling_line(self) -> str:
        lines = self.job.read_text().splitlines()
        numbers = [number for number, line in enumerate(lines, 1) if line.endswith("# calls")]
        if len(numbers) != 1:
            sys.exit(f"{self.job}: end exactly one line in `# calls`")
        return f"{self.job.name}:{numbers[0]}"

    def command(self, side: str) -> list[str]:
        """Return the words that run the job on one of SIDES, whose releases are installed first."""
        version = self.row.get(f"{side}_python") or self.row["python"]
        python = python_with(version, [*self.row[f"{side}_pins"].split(), *self.row["shared_pins"].split()])
        return [str(python), str(self.job), *self.row[f"{side}_arguments"].split()]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_bugs() -> dict[str, Bug]:
    return {row["name"]: Bug(row) for row in read_rows(JOBS / "bugs.csv")}


def watch(memcurve: Path, command: list[str], run: Path) -> int:
    """Return memcurve's status. What it and the job print goes to a file beside the run folder."""
    # timeout sends SIGTERM, which memcurve hands on to the job.
    words = ["timeout", "--kill-after=30", str(TIMEOUT_S), str(memcurve), "--force", "--out", str(run), "--", *command]
    with run.with_suffix(".log").open("w") as log:
        return subprocess.run(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=run.parent).returncode


def canonical(package: str) -> str:
    """Return `name version` with the name spelt as pip compares it."""
    name, _, version = package.partition(" ")
    return f"{re.sub(r'[-_.]+', '-', name).lower()} {version}"


def score(memcurve: Path, bug: Bug, runs: Path) -> dict[str, str]:
    calling_line = bug.calling_line
    leaking, fixed = (watch(memcurve, bug.command(side), runs / f"{bug.name}-{side}") for side in SIDES)
    findings = runs / f"{bug.name}-leaking" / "findings.csv"
    first = next(iter(read_rows(findings)), {}) if findings.exists() else {}
    package = first.get("package", "")
    lines = [first.get(column, "").replace(f"{JOBS}/", "") for column in ("site", "retained_at")]
    is_right = {
        "verdict": (leaking, fixed) == (FAIL, PASS),
        "package": bool(first) and canonical(package) == canonical(bug.row["package"]),
        "line": any(re.search(rf"\b{re.escape(calling_line)}\b", line) for line in lines),
    }
    return {
        "name": bug.name,
        "set": bug.row["set"],
        **{what: "right" if is_right[what] else "wrong" for what in SCORES},
        "leaking_status": str(leaking),
        "fixed_status": str(fixed),
        "named_package": package,
        "calling_line": calling_line,
        "site": lines[0],
        "retained_at": lines[1],
    }


def parse_arguments(bugs: dict[str, Bug]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has bin/memcurve")
    parser.add_argument("names", nargs="*", metavar="bug", help="the bugs to run (default: all)")
    parser.add_argument("--set", choices=sorted({bug.row["set"] for bug in bugs.values()}), help="run only this set")
    parser.add_argument("--runs", type=Path, help="keep the run folders here, as BUG-leaking and BUG-fixed")
    parser.add_argument("--out", type=Path, help="the table to write (default: results/libraries.csv, if all bugs run)")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.names if name not in bugs]:
        parser.error(f"no bug is called {unknown[0]}; choose from {', '.join(bugs)}")
    if not (arguments.build / "bin" / "memcurve").exists():
        parser.error(f"{arguments.build} has no bin/memcurve; name the build folder")
    if not (arguments.out or arguments.names or arguments.set):
        arguments.out = ROOT / "results" / "libraries.csv"
    return arguments


def main() -> bool:
    bugs = read_bugs()
    arguments = parse_arguments(bugs)
    chosen = [bugs[name] for name in arguments.names or bugs if arguments.set in (None, bugs[name].row["set"])]
    if not chosen:
        sys.exit(f"none of those bugs is in the set {arguments.set}")
    rows = []
    print("| Bug | Verdict | Package | Line |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        runs = Path(arguments.runs or scratch).resolve()
        runs.mkdir(parents=True, exist_ok=True)
        for bug in chosen:
            rows.append(score(arguments.build.resolve() / "bin" / "memcurve", bug, runs))
            print(f"| {bug.name} | {' | '.join(rows[-1][what] for what in SCORES)} |", flush=True)
    for name in sorted({row["set"] for row in rows}):
        among = [row for row in rows if row["set"] == name]
        counts = (f"{sum(row[what] == 'right' for row in among)} of {len(among)}" for what in SCORES)
        print(f"| all {name} | {' | '.join(counts)} |")
    if arguments.out:
        with arguments.out.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    return all(row["verdict"] == "right" for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(not main())
    except InstallError as error:
        sys.exit(str(error))
