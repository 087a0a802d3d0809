"""Holders on the oldest and the newest Python, and each other that this machine has, since their frames differ."""

import subprocess
import sys
import unittest

from holders_support import HELD, HoldersCase

from support import ROOT, interpreters

sys.path.insert(0, str(ROOT / "ci" / "benchmarks"))
from environments import python_with

OLDEST, NEWEST = 9, 15
# One that is newer than the agent knows fails here.
MINORS = sorted({*range(OLDEST, NEWEST + 1), *(minor for minor in interpreters() if minor >= OLDEST)})


def find_python(minor):
    python = interpreters().get(minor)
    if python and subprocess.run([python, "-c", "import ctypes"], capture_output=True).returncode == 0:
        return python
    if minor in (OLDEST, NEWEST):
        return python_with(f"3.{minor}", [])
    raise unittest.SkipTest(f"no Python 3.{minor}")


def check(minor):
    def test(self):
        self.python = find_python(minor)
        self.check_patterns(HELD)
        self.check_harmless()
        self.check_harmless("debugged")
        self.check_unmarked("server", "sessions")
        self.check_unmarked("thread", "log")
        self.assertNotRegex(self.check_unmarked("worker", "dataset.decoded").stderr, r"\wWarning")  # any of Python's

    return test


class Versions(HoldersCase):
    pass


for minor in MINORS:
    setattr(Versions, f"test_3_{minor}", check(minor))

if __name__ == "__main__":
    unittest.main()
