"""The agent counts exactly, does no harm, and steps aside where it must."""

import ctypes.util
import shutil
import unittest

from support import BUILD, ROOT, Case, interpreters, job, marked_line

ALLOCATORS = [None, *filter(None, map(ctypes.util.find_library, ("jemalloc", "tcmalloc_minimal")))]
LEAK = ("heap", "100000", "300", "10")


def preloading(allocator):
    return {"LD_PRELOAD": allocator} if allocator else {}


class Native(Case):
    def test_threads_forks_signals_and_dlopen_under_each_allocator(self):
        self.assertEqual(len(ALLOCATORS), 3, "jemalloc and tcmalloc must be installed")
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                run = self.live("--", job("unruly"), env=preloading(allocator), status=0)
                self.assertEqual(run.stdout, "ok\n")
                for metric in ("host.heap", "host.mapped"):
                    self.assertLess(abs(float(run.row(metric)["rate"])), 256)

    def test_cpp_is_counted_demangled_and_still_throws(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                run = self.live("--", job("objects"), env=preloading(allocator), status=1)
                self.assertTrue(run.stdout.endswith("2 refusals\n"))
                self.assert_near(run.row("host.heap")["rate"], 4096, 0.01)
                self.assertEqual(run.sites[0]["site"], marked_line(ROOT / "harness/tests/jobs/objects.cpp"))
                self.assertIn("training::remember", run.sites[0]["stack"])

    def test_it_steps_aside_says_so_and_the_leak_is_still_caught(self):
        for command, words in (
            ([job("keeper-static")], "agent is not in keeper-static"),
            (["sh", "-c", '"$@"; true', "sh", job("keeper-static")], "agent is not in keeper-static"),
            (["sh", "-c", 'exec "$@"', "sh", job("keeper-static")], "agent is not in keeper-static"),
            (["env", "-i", job("keeper")], "agent is not in keeper"),
            ([job("keeper-asan")], "runs under a sanitizer"),
        ):
            with self.subTest(command):
                run = self.live("--", *command, *LEAK, env={"ASAN_OPTIONS": "quarantine_size_mb=0"}, status=1)
                self.assertEqual(run.stdout, "done\n")
                self.assertIn(words, run.stderr)
                self.assertIn((0, "host.anon"), run.failures)

    def test_marks_do_nothing_outside_the_harness(self):
        done = self.execute(job("keeper"), "counter", "1", "10", "0", "marked")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "done\n", ""))

    def test_it_works_from_a_folder_with_a_space(self):
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, self.scratch / "my tools" / part, symlinks=True)
        done = self.execute("my tools/bin/memcurve", "--", job("keeper"), "heap", "4096", "200", "0", "marked")
        self.assertIn("host heap grows", done.stderr)


SCRIPT = """\
import threading, time, memcurve

def make():
    return bytes(20000)  # allocates

def work(kept):
    kept.append(make())

kept = []
for step in range(300):
    junk = [bytearray(3000 + i) for i in range(50)]
    with memcurve.phase("load"):
        thread = threading.Thread(target=work, args=(kept,))
        thread.start()
        thread.join()
    memcurve.counter("kept", len(kept))
    memcurve.step()
    if step % 50 == 49:
        memcurve.epoch()
    time.sleep(0.002)
"""


class Python(Case):
    def test_frames_on_each_version_that_is_installed(self):
        script = self.write("träin 訓練.py", SCRIPT)
        tried = []
        for minor, python in interpreters().items():
            if self.execute(python, "-c", "import ctypes").returncode:
                continue
            tried.append(minor)
            with self.subTest(minor):
                run = self.live("--", python, script, status=1)
                self.assert_near(run.row("host.heap")["rate"], 20000)
                self.assertEqual((run.row("host.heap")["phase"], run.row("kept")["peak"]), ("load", "300"))
                self.assertEqual(run.curve("host.heap")[-1]["epoch"], "6")
                if minor >= 9:  # so a newer Python fails here until the agent knows it
                    self.assertEqual(run.sites[0]["site"], marked_line(script))
                    self.assertIn(f"work ({script}:7)", run.sites[0]["stack"])
                else:
                    self.assertIn("native only", run.stderr)
        print("Python 3 versions tried:", *tried)
        self.assertTrue(tried)

    def test_small_objects_are_seen_in_their_arenas(self):
        source = "import memcurve\nkept = []\nfor step in range(400):\n"
        source += "    for i in range(500): kept = [kept, str(step * i)]  # allocates\n    memcurve.step()\n"
        run = self.live("--", "python3", self.write("chain.py", source + "import os; os._exit(0)\n"), status=1)
        self.assertEqual(run.row("host.mapped")["kind"], "mappings")

    def test_another_sitecustomize_still_runs(self):
        self.write("site/sitecustomize.py", "print('theirs')\nWHOSE = 'theirs'\n")
        code = "import sitecustomize, memcurve; print(sitecustomize.WHOSE)"
        run = self.live("--", "python3", "-c", code, env={"PYTHONPATH": str(self.scratch / "site")})
        self.assertEqual(run.stdout, "theirs\ntheirs\n")

    def test_a_torch_that_the_adapter_cannot_follow_runs_on(self):
        self.write("torch.py", "__version__ = '99'\n")
        run = self.live("--", "python3", "-c", "import torch, time; time.sleep(0.3); print(torch.__version__)")
        self.assertEqual(run.stdout, "99\n")
        self.assertIn("the Python adapter lost the step marks", run.stderr)
        self.assertIn("this PyTorch has no torch.optim.optimizer.Optimizer.profile_hook_step", run.stderr)

    def test_the_module_does_nothing_outside_the_harness(self):
        done = self.execute("python3", self.write("a.py", SCRIPT), env={"PYTHONPATH": str(ROOT / "harness/python")})
        self.assertEqual((done.returncode, done.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
