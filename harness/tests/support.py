"""What the tests that drive the built program share. ctest sets the environment."""

import contextlib
import csv
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ["MEMCURVE_BUILD"])
ROOT = Path(__file__).resolve().parents[2]
MEMCURVE = str(BUILD / "bin" / "memcurve")
KIB, MIB = 1 << 10, 1 << 20


def job(name):
    return str(BUILD / "harness" / "tests" / name)


def mpirun(ranks):
    return [os.environ["MEMCURVE_MPIRUN"], "-np", str(ranks)]


def interpreters():
    """Return one Python of each version that can be found."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    found = {}
    for minor in range(8, 30):
        path = os.pathsep.join([*map(str, pyenv.glob(f"3.{minor}.*/bin")), os.environ["PATH"]])
        found[minor] = shutil.which(f"python3.{minor}", path=path)
    return {minor: python for minor, python in found.items() if python}


def torch_python():
    """Return the Python that has PyTorch and its frameworks, or skip the test that asks."""
    python = os.environ.get("MEMCURVE_TORCH_PYTHON")
    if not python:
        raise unittest.SkipTest("no Python with PyTorch; ci/test --with-pytorch installs one")
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="", HF_HUB_OFFLINE="1")
    # Its modules are installed as source. They are compiled once, at their first use, and never into the checkout.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(Path(python).parents[1] / "pycache")
    return python


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def marked_line(path, mark="allocates"):
    """Return "FILE:LINE" for the one line that ends in the mark's comment."""
    ends = (f"/* {mark} */", f"# {mark}")
    (number,) = (n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if line.endswith(ends))
    return f"{path}:{number}"


def wait_until(condition, what, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def wait_for_text(stream, text, seconds=60):
    """Read a pipe or terminal up to the end of the text and no further, and return all that was read."""
    descriptor = stream if isinstance(stream, int) else stream.fileno()
    seen, deadline = b"", time.monotonic() + seconds
    while not seen.endswith(text.encode()):
        ready = select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]
        byte = os.read(descriptor, 1) if ready else b""
        assert byte, f"{text!r} did not come after {seen[-2000:]!r}"
        seen += byte
    return seen.decode(errors="replace")


def recorded(folder, metric="host.anon", rank=0):
    """Return the whole rows of a metric that a run, which may still be going on, has written so far."""
    path = Path(folder) / "curves" / f"rank-{rank}.csv"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [row for row in csv.DictReader(lines) if row["metric"] == metric]


def wait_for_step(folder, step, rank=0):
    wait_until(lambda: any(int(row["step"] or 0) >= step for row in recorded(folder, rank=rank)), f"step {step}")


def process_state(pid):
    """Return the kernel's letter for the process, such as S, T or Z, or None if it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def wait_for_exit(pid):
    """Wait for the end of a process that need not be a child of this one."""
    wait_until(lambda: process_state(pid) in (None, "Z"), f"the end of process {pid}")


def read_to_end(terminal):
    screen = b""
    with contextlib.suppress(OSError):  # how a terminal says that its other end has closed
        while text := os.read(terminal, 4096):
            screen += text
    return screen


class Run:
    def __init__(self, done, folder):
        self.status, self.stdout, self.stderr, self.folder = done.returncode, done.stdout, done.stderr, folder

    @property
    def verdicts(self):
        if self.folder:
            return read_csv(self.folder / "verdict.csv")
        return list(csv.DictReader(self.stdout.splitlines()))

    @property
    def sites(self):
        return read_csv(self.folder / "sites.csv")

    @property
    def manifest(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def ranks(self):
        return sorted({int(row["rank"]) for row in self.verdicts})

    @property
    def failures(self):
        return {(int(row["rank"]), row["metric"]) for row in self.verdicts if row["verdict"] == "fail"}

    def row(self, metric, rank=0):
        (row,) = (row for row in self.verdicts if row["metric"] == metric and int(row["rank"]) == rank)
        return row

    def curve(self, metric, rank=0):
        return [row for row in read_csv(self.folder / "curves" / f"rank-{rank}.csv") if row["metric"] == metric]


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name).resolve()
        self.runs = 0

    def write(self, name, content):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def execute(self, *command, env=None, **options):
        words, environment = [str(word) for word in command], {**os.environ, **(env or {})}
        return subprocess.run(
            words, cwd=self.scratch, env=environment, capture_output=True, text=True, timeout=540, **options
        )

    def in_namespace(self, *command, **options):
        """Run a command that may mount what it likes, for itself alone; or skip."""
        prefix = ("unshare", "--map-root-user", "--mount")
        if self.execute(*prefix, "mount", "-t", "tmpfs", "none", self.scratch).returncode != 0:
            self.skipTest("this user may not make namespaces")
        return self.execute(*prefix, *command, **options)

    def memcurve(self, *arguments, status=None, ranks=0, folder=None, **options):
        run = Run(self.execute(*(mpirun(ranks) if ranks else []), MEMCURVE, *arguments, **options), folder)
        if status is not None:
            self.assertEqual(run.status, status, run.stdout[-2000:] + run.stderr[-4000:])
        return run

    def live(self, *arguments, **options):
        self.runs += 1
        folder = self.scratch / f"run-{self.runs}"
        return self.memcurve("--out", folder, *arguments, folder=folder, **options)

    def check(self, *arguments, **options):
        return self.memcurve("check", "--format", "csv", *arguments, **options)

    def start(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], cwd=self.scratch, text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def assert_near(self, found, expected, share=0.1):
        self.assertAlmostEqual(float(found), expected, delta=abs(expected) * share)
