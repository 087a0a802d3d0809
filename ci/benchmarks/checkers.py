"""Which scenarios' leaks LeakSanitizer and valgrind's memcheck report, beside memcurve: checkers.py BUILD

MPI loses some blocks of its own, so what counts is how much more a longer run loses than a shorter one.
"""

from __future__ import annotations

import os
import re
import subprocess

from measure import built

TOOLS = {
    "LeakSanitizer": (["setarch", "-R", "env", "LD_PRELOAD=liblsan.so.0"], r"SUMMARY: LeakSanitizer: (\d+) byte"),
    "memcheck": (
        ["valgrind", "--leak-check=summary", "--child-silent-after-fork=yes"],
        r"(?:definitely|indirectly) lost: ([\d,]+) bytes",
    ),
}


def lost_bytes(tool: str, scenario: str, epochs: int) -> int:
    prefix, pattern = TOOLS[tool]
    job = [
        built(f"lib/memcurve/scenarios/{scenario}"),
        "--backend",
        "cpu",
        "--epochs",
        str(epochs),
        "--steps",
        str(2 * epochs),
    ]
    done = subprocess.run(
        [*prefix, *job], capture_output=True, text=True, env={**os.environ, "LSAN_OPTIONS": "exitcode=0"}
    )
    if f"epoch {epochs}:" not in done.stdout:
        raise SystemExit(f"{scenario} did not run under {tool}:\n{done.stderr[-2000:]}")
    return sum(int(number.replace(",", "")) for number in re.findall(pattern, done.stderr))


def main() -> None:
    listing = subprocess.run([built("bin/memcurve"), "list"], capture_output=True, text=True, check=True).stdout
    print(f"| Scenario | {' | '.join(TOOLS)} |\n|---|---|---|")
    for scenario in (line.split()[0] for line in listing.splitlines() if "A healthy control" not in line):
        per_step = [(lost_bytes(tool, scenario, 8) - lost_bytes(tool, scenario, 4)) / 8 for tool in TOOLS]
        print(
            f"| {scenario} | {' | '.join(f'{loss:.0f} B a step' if loss > 0 else 'nothing' for loss in per_step)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
