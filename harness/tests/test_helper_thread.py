"""A Python job with one thread keeps it that way, and one that has threads is never in the way of ours."""

import sys
import unittest

from support import Case, interpreters

PRELUDE = """
import _thread, ctypes, errno, memcurve, os, signal, sys, threading, time

kept = []

def threads():
    return len(os.listdir("/proc/self/task"))

def leak_until_found():
    events = sys.argv[1] + "/events/rank-0.csv"
    while not (os.path.exists(events) and "retained_at" in open(events).read()):
        kept.append(b"x" * (50_000 + len(kept)))
        time.sleep(0.005)

def use_a_thread():
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
"""


class HelperThread(Case):
    def run_script(self, script, python=sys.executable, prefix=()):
        folder = self.scratch / f"run-{self.runs + 1}"
        return self.live("--timeout", "120s", "--", *prefix, python, self.write("job.py", PRELUDE + script), folder)

    def check(self, script, expected):
        for minor, python in interpreters().items():
            if minor >= 9:
                with self.subTest(f"3.{minor}"):
                    run = self.run_script(script, python)
                    self.assertEqual(run.stdout, expected, run.stderr)
                    self.assertNotRegex(run.stderr, r"\wWarning")

    def test_a_search_between_steps_takes_none(self):
        self.check("leak_until_found()\nprint(threads())", "1\n")

    def test_it_starts_with_the_jobs_own_first_thread_and_leaves_its_settings(self):
        script = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
leave = threading.Event()
threading.Thread(target=leave.wait).start()
print(threads(), threading.active_count(), _thread._count(), len(sys._current_frames()))
print(signal.pthread_sigmask(signal.SIG_BLOCK, []) == {signal.SIGUSR1})
leave.set()
"""
        self.check(script, "3 2 1 2\nTrue\n")

    def test_it_leaves_before_a_fork_and_a_new_namespace(self):
        script = """
use_a_thread()
print(threads(), flush=True)
if not os.fork():
    os._exit(0)
print(os.wait()[1], threads())
use_a_thread()
libc = ctypes.CDLL(None, use_errno=True)
print(libc.unshare(0x10000000) == 0 or ctypes.get_errno() != errno.EINVAL, threads())
"""
        self.check(script, "2\n0 1\nTrue 1\n")

    def test_it_comes_back_after_a_fork_beside_other_threads(self):
        script = """
import warnings
warnings.simplefilter("ignore")
worker = threading.Thread(target=leak_until_found)
worker.start()
if not os.fork():
    os._exit(0)
worker.join()
print("found")
"""
        self.assertEqual(self.run_script(script).stdout, "found\n")

    def test_under_a_limit_on_address_space_the_search_does_without(self):
        limited = ("sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh")
        run = self.run_script("use_a_thread()\nleak_until_found()\nprint(threads())", prefix=limited)
        self.assertEqual(run.stdout, "1\n")


if __name__ == "__main__":
    unittest.main()
