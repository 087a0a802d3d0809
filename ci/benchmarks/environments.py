"""Makes Python environments that hold exactly the given releases, and keeps them in the cache."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "memcurve"
CONDA = "conda:"


class InstallError(Exception):
    """A tool is missing, or it could not install a release."""


def run(*words: str | Path) -> None:
    try:
        done = subprocess.run(words, capture_output=True, text=True)
    except FileNotFoundError:
        raise InstallError(f"{words[0]} was not found: install it, and put it on the PATH") from None
    if done.returncode:
        raise InstallError(f"{' '.join(map(str, words))} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def cached(key: Sequence[str], fill: Callable[[Path], None]) -> Path:
    """Return the Python in the key's folder, which is filled first if it is not whole. Processes may share a key."""
    folder = CACHE / "libraries" / hashlib.sha256(" ".join(key).encode()).hexdigest()[:16]
    python, ready = folder / "bin" / "python", folder / "ready"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (ready.exists() and python.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            ready.write_text("\n".join(key) + "\n")
    return python


def base_python(version: str, conda_pins: Sequence[str]) -> Path:
    """Return pyenv's Python if it has the version and no package is conda's, and otherwise conda-forge's."""
    versions = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    found = [*versions.glob(f"{version}/bin/python"), *sorted(versions.glob(f"{version}.*/bin/python"))]
    if found and not conda_pins:
        return found[0]
    wanted = [f"python={version}", *conda_pins]
    create = ("micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge")
    return cached(wanted, lambda folder: run(*create, "--prefix", folder, *wanted))


def python_with(version: str, pins: Sequence[str]) -> Path:
    """Return a Python of that version, such as 3.11 or 3.12.1, that has those packages. Raises InstallError.

    A pin is pip's, as in numpy==1.26.4, or conda-forge's, as in conda:numpy=1.21.6. The dependencies of pip's are not
    resolved, so name them all.
    """
    conda_pins = sorted(pin[len(CONDA) :] for pin in pins if pin.startswith(CONDA))
    pip_pins = sorted(pin for pin in pins if not pin.startswith(CONDA))
    base = base_python(version, conda_pins)

    def fill(folder: Path) -> None:
        run(base, "-m", "venv", "--without-pip", *(["--system-site-packages"] if conda_pins else []), folder)
        if pip_pins:
            uv = shutil.which("uv", path=CACHE / "uv" / "bin") or "uv"  # install_uv in ci/common.sh puts it there
            options = ("--quiet", "--no-cache", "--system-certs", "--no-deps", "--only-binary", ":all:")
            run(uv, "pip", "install", *options, "--python", folder / "bin" / "python", *pip_pins)

    return cached([str(base), *pip_pins], fill)
