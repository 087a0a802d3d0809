"""The pytest mark, and a run's page in a notebook. They use the Python that has pytest, but import no PyTorch."""

import html
import unittest
from xml.etree import ElementTree

from holders_support import JOBS, PACKAGE, PATTERNS, HoldersCase

from support import marked_line, torch_python

PYTEST = ("-m", "pytest", "-p", "memcurve.pytest_plugin", "-p", "xdist.plugin")
OUTCOMES = {"passes": None, "fails": "failure", "skipped": "skipped", "xfails": "skipped"}

SUBTESTS = """
import unittest, pytest

steps = []

class Shapes(unittest.TestCase):
    @pytest.mark.memcurve
    def test_at_once(self):
        for width in range(2):
            with self.subTest(width=width):
                self.assertEqual(width, 1)

@pytest.mark.memcurve
def test_later(subtests):
    steps.append(0)
    with subtests.test():
        assert len(steps) < 10
"""
BASELINE = """
import os, pytest

model = b"x" * (int(os.environ["MODEL_MIB"]) << 20)

@pytest.mark.memcurve(baseline="memory.csv" if os.path.exists("memory.csv") else None)
def test_step():
    assert model
"""
RANKS = """
import os, pytest

kept = []

@pytest.mark.memcurve
def test_step():
    kept.append(b"x" * (50_000 * int(os.environ["RANK"])) or None)
"""


class Gate(HoldersCase):
    def setUp(self):
        super().setUp()
        self.python = torch_python()
        self.environment = {
            "PYTHONPATH": str(PACKAGE),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TMPDIR": str(self.scratch),
        }
        self.tests = self.write("test_gated.py", (JOBS / "gated.py").read_text())

    def pytest(self, *arguments):
        """Return what was printed, and each test's element of the JUnit file."""
        done = self.execute(self.python, *PYTEST, "--junitxml=junit.xml", *arguments, env=self.environment)
        self.assertIn(done.returncode, (0, 1), done.stdout + done.stderr)
        return done.stdout, {
            case.get("name"): case for case in ElementTree.parse(self.scratch / "junit.xml").iter("testcase")
        }

    def assert_outcomes(self, said, cases, count):
        self.assertEqual(len(cases), count, said)
        for name, case in cases.items():
            self.assertEqual(case[0].tag if len(case) else None, OUTCOMES[name.split("_")[1]], f"{name}\n{said}")

    def test_each_test_gets_its_own_outcome(self):
        said, cases = self.pytest("-rP")
        self.assert_outcomes(said, cases, 11)
        leak = cases["test_fails_by_a_leak"][0].text
        self.assertRegex(leak, r"held by +store\['outputs'\], a list")
        self.assertIn(marked_line(self.tests, "retains").rpartition("/")[2], leak)
        self.assertIn("this was step 10 of 200", said)
        self.assertIn("does not take max_grow", cases["test_fails_by_a_slip"][0].text)
        self.assertIn("/step", cases["test_fails_by_a_wrong_limit"][0].text)
        self.assertIn("7", cases["test_fails_by_a_crash"][0].text)
        self.assertIn("shared fixture ended", self.pytest("-s", "-k", "unmarked or slip")[0])
        self.assertEqual(len(list(self.scratch.glob("memcurve-*"))), 2)  # those of the two leaks

    def test_with_xdist_and_kept_folders(self):
        said, cases = self.pytest("-n", "2", "--memcurve-out", "runs", "-k", "leak or noisy")
        self.assert_outcomes(said, cases, 2)
        self.assertIn("held by", said)
        self.assertEqual(len(list(self.scratch.glob("runs/*/findings.csv"))), 2)

    def test_a_baseline_from_a_kept_folder(self):
        self.tests.write_text(BASELINE)
        self.environment["MODEL_MIB"] = "20"
        self.pytest("--memcurve-out", "runs")
        self.write("memory.csv", self.memcurve("baseline", *self.scratch.glob("runs/*"), status=0).stdout)
        self.assertIn("1 passed", self.pytest()[0])
        self.environment["MODEL_MIB"] = "40"
        self.assertIn("higher than in the baseline", self.pytest()[1]["test_step"][0].text)

    def test_a_failing_subtest_fails(self):
        self.tests.write_text(SUBTESTS)
        done = self.execute(self.python, *PYTEST, env=self.environment)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertRegex(done.stdout, r"(?s)SUBFAILED\(width=\S+\) \S+test_at_once.*SUBFAILED.*test_later")
        self.assertIn("0 != 1", done.stdout)

    def test_each_of_a_launchers_ranks_is_judged_by_itself(self):
        self.tests.write_text(RANKS)
        launcher = {**self.environment, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        for rank, said in (("0", "1 passed"), ("1", "held by")):
            environment = {**launcher, "RANK": rank, "LOCAL_RANK": rank}
            self.assertIn(said, self.execute(self.python, *PYTEST, "--memcurve-out", "runs", env=environment).stdout)
        self.assertEqual(len(list(self.scratch.glob("runs/*/findings.csv"))), 2)

    def test_switched_off(self):
        self.assertIn("1 passed", self.pytest("--no-memcurve", "-k", "a_leak")[0])

    def test_a_report_for_a_notebook(self):
        run = self.live("--", self.python, PATTERNS, "global_list", status=1)
        show = "import memcurve, sys; r = memcurve.report(sys.argv[1]); print(r.status, r, r._repr_html_())"
        shown = self.execute(self.python, "-c", show, run.folder, env=self.environment).stdout
        self.assertRegex(shown, r"(?s)^1 memcurve: fail.*held by +kept")
        self.assertIn(f'srcdoc="{html.escape((run.folder / "report.html").read_text())}"', shown)
        self.assertIn("ValueError", self.execute(self.python, "-c", show, "absent", env=self.environment).stderr)


if __name__ == "__main__":
    unittest.main()
