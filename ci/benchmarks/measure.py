"""What the benchmarks share."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

MIB = 1 << 20
RELEASE = "aed8d41"


def built(relative: str) -> str:
    """Return the path of a program in the build folder, which is the script's first argument."""
    return str(Path(sys.argv[1], relative).resolve())


def build_release() -> Path:
    """Return the program of the last release, which is built once, inside the build folder."""
    folder = Path(built(f"release-{RELEASE}"))
    if not folder.exists():
        archive = ["git", "-C", str(Path(__file__).resolve().parents[2]), "archive", RELEASE]
        source = subprocess.run(archive, capture_output=True, check=True)
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=source.stdout, check=True)
    for words in (("-S", folder, "-B", folder / "build"), ("--build", folder / "build", "-j2")):
        subprocess.run(["cmake", *words], stdout=subprocess.DEVNULL, check=True)
    return folder / "build" / "bin" / "memcurve"


def target(what: str, value: float, most: float) -> bool:
    print(f"{what}: {value:.4g} (at most {most:g}){'' if value <= most else ' MISSED'}", flush=True)
    return value <= most


def read_up_to(process: subprocess.Popen[str], word: str) -> str:
    """Return the rest of the next line that begins with the word."""
    before = ""
    for line in process.stdout or ():
        if line.startswith(word):
            return line[len(word) :]
        before += line
    sys.exit(f"{process.args!r} did not print {word}:\n{before[-2000:]}")
