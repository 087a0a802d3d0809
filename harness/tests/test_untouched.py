"""A job that is searched for its holder cannot tell, and what is stored of its source has no secrets."""

import sys
import unittest

from holders_support import JOBS, HoldersCase, findings

from support import interpreters, marked_line, read_csv

WARY = JOBS / "wary.py"
STANDARD_NAMES = (
    "token",
    "tokenize",
    "json",
    "re",
    "types",
    "collections",
    "linecache",
    "functools",
    "bisect",
    "heapq",
)


class Untouched(HoldersCase):
    def wary(self, name, *how):
        return self.watch(
            WARY, name, self.scratch / f"run-{self.runs + 1}", *how, options=("--timeout", "200s"), status=None
        )

    def assert_found(self, run):
        self.assertIn(marked_line(WARY, "retains"), (run.folder / "events" / "rank-0.csv").read_text())

    def test_the_interpreter_stays_as_it_is(self):
        newest = interpreters()[max(interpreters())]
        for self.python in (sys.executable, newest):
            for how in ((), ("threaded",), ("unmarked",), ("threaded", "unmarked")):
                with self.subTest(python=self.python, how=how):
                    run = self.wary("interpreter", *how)
                    self.assertEqual(run.stdout, "{True}\n")
                    self.assert_found(run)

    def test_what_a_signal_handler_raises_reaches_the_job(self):
        for how in ((), ("threaded",), ("unmarked",)):
            with self.subTest(how):
                run = self.wary("deadlines", *how)
                self.assertEqual(run.stdout, "0 swallowed\n")
                self.assert_found(run)
        self.assertEqual(self.wary("in_a_listener").stdout, "RuntimeError\nTimeoutError\n")

    def test_it_reaches_the_job_from_a_compiled_steps_mark(self):
        job = """
import signal, time
from memcurve._tracing import Relay
def expire(*_):
    raise TimeoutError("late")
signal.signal(signal.SIGUSR1, expire)
relay = Relay(signal.raise_signal)
try:
    relay.value = signal.SIGUSR1
    time.sleep(0)
except TimeoutError as error:
    print(error)
"""
        self.assertEqual(self.watch("-c", job, status=None).stdout, "late\n")

    def test_a_line_at_the_limit_of_recursion_is_watched(self):
        self.assertEqual(self.wary("near_the_limit").stdout, "unharmed\n")

    def test_what_the_job_drops_goes_at_once(self):
        for self.python in (sys.executable, interpreters()[max(interpreters())]):
            for how in ((), ("threaded",)):
                with self.subTest(python=self.python, how=how):
                    run = self.wary("finalizers", *how)
                    self.assertEqual(run.stdout, "[]\n")
                    self.assertEqual(findings(run)[0]["holder"], "box.items")

    def test_an_array_can_be_resized_in_place(self):
        for how in ((), ("threaded",), ("threaded", "unmarked"), ("lost",)):
            with self.subTest(how):
                self.assertEqual(self.wary("resizes", *how).stdout, "0 refused\n")

    def test_idle_threads_do_not_hold_the_search_up(self):
        run = self.wary("idle_threads")
        self.assert_found(run)
        self.assertLess(float(run.stdout), 0.06)  # processor time

    def test_the_helpers_own_memory_does_not_hide_a_small_leak_from_the_tracker(self):
        source = """import memcurve, threading, time
threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
kept = []
for step in range(500):
    kept.append(b"x" * (2000 + step % 2))
    memcurve.step()
    time.sleep(0.01)
"""
        self.assert_near(self.watch(self.write("job.py", source)).sites[0]["rate"], 2040, 0.2)

    def test_the_projects_own_modules_are_not_run(self):
        for name in STANDARD_NAMES:
            self.write(f"{name}.py", f"print('{name} was run')\n")
        source = "import memcurve\nkept = []\nfor step in range(600):\n"
        job = self.write("job.py", source + "    kept.append(b'x' * (20_000 + step))\n    memcurve.step()\n")
        run = self.watch(job)
        self.assertEqual(run.stdout, "")
        self.assert_held(run, "kept", f"{job}:4")

    def test_a_line_is_stored_with_the_run_and_without_its_secret(self):
        source = """import memcurve
def fetch(size, password):
    return b"x" * size + b"made up" * (password == "HUSH")
kept = []
for step in range(600):
    kept.append(fetch(20_000 + step, password="HUSH"))
    memcurve.step()
"""
        job = self.write("job.py", source)
        run = self.watch(job)
        self.assertEqual(findings(run)[0]["retained_at"], f"{job}:6")
        job.write_text("pass  # edited\n" * 7)
        again = self.memcurve("check", run.folder, status=1)
        for said in (run.stderr, again.stdout + again.stderr):
            self.assertIn('kept.append(fetch(20_000 + step, password="***"))', said)
            self.assertIn('return b"x" * size + b"made up" * (password == "***")', said)
        self.assertIn('password == "***"', str(read_csv(run.folder / "stacks" / "rank-0-frames.csv")))
        for path in run.folder.rglob("*.*"):
            self.assertNotIn("HUSH", path.read_text(), path)


if __name__ == "__main__":
    unittest.main()
