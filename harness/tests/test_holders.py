"""What holds a Python job's memory, and the line that adds to it."""

import csv
import sys
import unittest
from importlib.util import find_spec

from holders_support import HELD, JOBS, PACKAGE, PATTERNS, HoldersCase, findings, sightings

from support import MEMCURVE, interpreters, marked_line, mpirun, read_csv

BLOCK = 20_000


class Holders(HoldersCase):
    def test_each_way_of_keeping(self):
        self.check_patterns(HELD)

    def test_the_summary_and_a_later_check(self):
        run = self.watch(PATTERNS, "global_list")
        self.assertRegex(run.stderr, r"held by +kept, a list in \S*patterns.py that gains 1 item per step")
        self.assertRegex(run.stderr, r"added at +\S+ +container.append\(item\)")
        last = sightings(run)[-1]
        self.assert_near(last["amounts"]["host.heap"][1] / last["span"]["step"], BLOCK, 0.02)
        self.memcurve("check", run.folder, "--out", self.scratch / "again", status=1)
        with open(self.scratch / "again" / "findings.csv", newline="") as file:
            self.assertEqual(next(csv.DictReader(file))["holder"], "kept")

    def test_two_causes_have_two_holders(self):
        found = [(row["holder"], row["retained_at"]) for row in findings(self.watch(PATTERNS, "two_causes"))]
        self.assertEqual(
            found, [("kept", marked_line(PATTERNS, "pushes")), ("other", marked_line(PATTERNS, "two_causes"))]
        )

    def test_a_bound_warns_if_it_fits_and_fails_if_not(self):
        for name, holder, status in (
            ("bounded_cache", "load_some", 0),
            ("bounded_queue", "work", 0),
            ("bound_too_large", "ring", 1),
        ):
            with self.subTest(name):
                run = self.watch(PATTERNS, name, status=status)
                self.assert_held(run, holder, marked_line(PATTERNS, name))
                self.assertEqual(
                    (findings(run)[0]["kind"], findings(run)[0]["verdict"]), ("bounded", ("warn", "fail")[status])
                )

    def test_a_bound_does_not_excuse_a_leak_beside_it(self):
        failures = [
            row["holder"] for row in findings(self.watch(PATTERNS, "bounded_beside_a_leak")) if row["verdict"] == "fail"
        ]
        self.assertEqual(failures, ["kept"])

    def test_a_bound_covers_only_what_nothing_else_keeps(self):
        for name, expected in {
            "window_and_archive": {"kept": (None, 1)},
            "same_item_grows": {"Cache.entries": (None, 1)},
            "oldest_item_grows": {"ring": (5000, 3), "ring[...]": (None, 1)},
            "several_bounds": {
                **dict.fromkeys(("rings[0]", "rings[1]", "rings[2]", "load_some"), (5000, 1)),
                **{"replay": (5000, 10), "kept": (None, 0.1)},
            },
        }.items():
            with self.subTest(name):
                last = {one.get("path"): one for one in sightings(self.watch(PATTERNS, name, status=None))}
                rates = {path: one["amounts"]["host.heap"][1] / one["span"]["step"] for path, one in last.items()}
                found = {path: last[path].get("bound") for path, rate in rates.items() if rate > BLOCK / 20}
                self.assertEqual(found, {path: bound for path, (bound, _) in expected.items()})
                for path, (bound, blocks) in expected.items():
                    self.assert_near(rates[path], blocks * BLOCK, 0.02 if bound else 0.1)

    def test_a_bound_does_not_cover_items_that_all_grow(self):
        last = sightings(self.watch(PATTERNS, "all_items_grow"))[-1]
        self.assertEqual((last["path"], last.get("bound")), ("ring", None))

    def test_native_growth_has_no_holder(self):
        for name in ("native", "native_beside_borrowed_rows", "native_beside_an_epochs_list"):
            with self.subTest(name):
                run = self.watch_until(name, '""kind"":""none""') if name == "native" else self.watch(PATTERNS, name)
                self.assertEqual({row["holder"] for row in findings(run)}, {""})
                if name == "native":
                    self.assertIn("no Python object", run.stderr)

    def test_a_comprehension_that_is_running_may_hold_it(self):
        source = """import time, memcurve
def load(step):
    time.sleep(0.005)
    memcurve.step()
    return b"x" * (20_000 + step)
kept = [load(step) for step in range(600)]
"""
        run = self.watch(self.write("job.py", source))
        self.assertRegex(run.stderr, "allocated +job.py:5")
        self.assertNotIn("no Python object", run.stderr)

    def test_each_python_knows_when_it_is_in_a_comprehension(self):
        source = """from memcurve.holders import loading
asks = loading.load("memcurve.holders.frames").is_building
print(asks(), [asks() for _ in "a"], {asks() for _ in "a"}, {0: asks() for _ in "a"}, asks())
"""
        for minor, python in interpreters().items():
            with self.subTest(minor):
                done = self.execute(python, self.write("job.py", source), env={"PYTHONPATH": str(PACKAGE)})
                self.assertTrue(minor < 9 or done.stdout == "False [True] {True} {0: True} False\n", done)

    def test_c_code_that_the_search_calls_finds_the_jobs_modules(self):
        source = """import time, _strptime
from memcurve.holders import loading
print(eval("time.strptime('2020', '%Y').tm_year", {**vars(loading.load("memcurve.holders.paths")), "time": time}))
"""
        done = self.execute(sys.executable, self.write("job.py", source), env={"PYTHONPATH": str(PACKAGE)})
        self.assertEqual(done.stdout, "2020\n", done.stderr)

    def test_objects_of_a_library_are_told_of_though_they_weigh_little(self):
        first = next(one for one in sightings(self.watch_until("objects_of_a_library", "argparse")) if "path" in one)
        self.assertEqual((first["path"], first["modules"]), ("kept", "argparse"))

    def test_a_job_with_no_marks(self):
        self.check_unmarked("server", "sessions")

    def test_a_forked_worker(self):
        self.assertIn("worker", self.check_unmarked("worker", "dataset.decoded").stderr)

    def test_a_killed_job_keeps_its_holder(self):
        job = self.write(
            "killed.py",
            "import memcurve, os\nkept = []\nfor _ in range(300):\n"
            "    kept.append(bytes(19_999) + b'x')\n    memcurve.step()\nos.kill(os.getpid(), 9)\n",
        )
        self.assert_held(self.watch(job, status=None), "kept", f"{job}:4")

    def test_the_job_cannot_tell(self):
        self.assert_held(self.check_harmless(), "sessions[...]", marked_line(JOBS / "touchy.py", "retains"))

    def test_a_debugger_keeps_its_place(self):
        self.assertIn("tracer trace", self.check_harmless("debugged").stdout)

    @unittest.skipUnless(find_spec("coverage"), "coverage is not installed")
    def test_coverage_measures_the_same_lines(self):
        job = self.write(
            "job.py",
            "import memcurve\nkept = []\nfor _ in range(2000):\n    kept.append(bytes(19_999) + b'x')\n"
            "    memcurve.step()\nif not kept:\n    print('never')\nprint(len(kept))\n",
        )
        self.assert_held(self.watch("-m", "coverage", "run", f"--include={job}", job), "kept", f"{job}:4")
        report = self.execute(self.python, "-m", "coverage", "report", "--show-missing").stdout
        self.assertRegex(report, r"job.py +8 +1 +88% +7\n")

    def test_one_rank_of_several(self):
        job = self.write(
            "job.py",
            "import memcurve, os\nkept = []\nfor _ in range(2000):\n"
            "    if os.environ['OMPI_COMM_WORLD_RANK'] == '1':\n        kept.append(bytes(19_999) + b'x')\n"
            "    memcurve.step()\n",
        )
        folder = self.scratch / "ranks"
        self.execute(*mpirun(3), MEMCURVE, "--out", folder, "--", self.python, job, env=self.environment)
        found = [(row["ranks"], row["holder"], row["retained_at"]) for row in read_csv(folder / "findings.csv")]
        self.assertEqual(found, [("1", "kept", f"{job}:5")])

    def test_a_healthy_job_is_not_searched(self):
        job = "import memcurve, sys\nfor _ in range(2000):\n    bytes(50_000)\n    memcurve.step()\nprint(*sys.modules)"
        job += "\nprint('loaded' * ('memcurve.holders.objects' in sys.modules['memcurve.holders.loading']._modules))"
        modules = self.watch("-c", job, status=0).stdout.split()
        self.assertIn("memcurve.holders.watch", modules)
        self.assertNotIn("loaded", modules)

    def test_a_holder_that_fills_and_empties_is_weighed_near_its_top(self):
        job = """
from memcurve.holders.growth import HOST, RecentLevels
for period in (4, 99):
    recent = RecentLevels()
    for poll in range(24):
        recent.add({HOST: (100 + poll % period) << 20})
        print(int(recent.is_low()) if poll >= 16 else "", end="")
    print()
"""
        self.assertEqual(self.watch("-c", job, status=None).stdout, "11101110\n00000000\n")

    def test_no_holders(self):
        run = self.watch(PATTERNS, "global_list", options=["--no-holders"])
        self.assertEqual((sightings(run), findings(run)[0]["holder"]), ([], ""))


if __name__ == "__main__":
    unittest.main()
