"""`memcurve bisect`, over repositories and an index of packages that the tests make."""

import json
import signal
import subprocess
import sys
import unittest
import zipfile

from support import MEMCURVE, Case, wait_for_text

JOB = """
import os, memcurve
{}
for step in range(40):
    memcurve.step()
"""
GOOD, BAD, BROKEN = "held = bytes(1 << 20)", "held = bytes(40 << 20)", "raise SystemExit(1)"
# Takes much memory in every other run, whatever the commit.
FICKLE = (
    "turn = os.path.getsize(os.environ['TURNS']); open(os.environ['TURNS'], 'a').write('x'); "
    "held = bytes(turn % 2 * 40 << 20)"
)
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")


class Commits(Case):
    def git(self, *words):
        done = self.execute(*GIT, *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.strip()

    def history(self, *bodies):
        self.git("init", "-q", ".")
        self.write(".gitignore", "search\nturns\n")
        commits = []
        for number, body in enumerate(bodies):
            self.write("train.py", JOB.format(f"{body}  # {number}"))
            self.git("add", ".")
            self.git("commit", "-qm", f"Change {number}")
            commits.append(self.git("rev-parse", "HEAD"))
        return commits

    def words(self, good, bad):
        script = self.scratch / "train.py"
        return (
            "bisect",
            "--good",
            good,
            "--bad",
            bad,
            "--out",
            "search",
            "--format",
            "json",
            "--",
            sys.executable,
            script,
        )

    def bisect(self, good, bad, status=0):
        run = self.memcurve(*self.words(good, bad), status=status, env={"TURNS": str(self.write("turns", ""))})
        return json.loads(run.stdout) if run.stdout else run.stderr

    def test_it_steps_over_what_cannot_run_in_either_direction(self):
        commits = self.history(GOOD, GOOD, GOOD, BROKEN, GOOD, BAD, BAD, GOOD, GOOD)
        found = self.bisect(commits[0], commits[6])
        self.assertEqual((found["result"], found["good"], found["bad"]), ("found", commits[4], commits[5]))
        self.assertRegex(found["comparison"]["findings"][0]["site"], r"train.py:3$")
        found = self.bisect(commits[8], commits[5])
        self.assertEqual((found["good"], found["bad"]), (commits[7], commits[6]))

    def test_it_gives_the_range_that_is_left(self):
        commits = self.history(GOOD, GOOD, BROKEN, BROKEN, BAD, BAD)
        found = self.bisect(commits[0], commits[5], status=3)
        self.assertEqual((found["good"], set(found["left"]), found["bad"]), (commits[1], {*commits[2:4]}, commits[4]))

    def test_it_names_no_commit_on_noise(self):
        commits = self.history(GOOD, FICKLE, FICKLE, FICKLE, BAD)
        found = self.bisect(commits[0], commits[4], status=3)
        self.assertEqual((found["good"], found["bad"], len(found["left"])), (commits[0], commits[4], 3))
        self.assertIn("disagree", found["summary"])

    def test_it_checks_the_ends_first(self):
        commits = self.history(BROKEN, GOOD, GOOD)
        self.assertIn("the good end", self.bisect(commits[0], commits[2], status=2).splitlines()[-1])
        self.assertIn("nothing to search for", self.bisect(commits[1], commits[2], status=3)["summary"])
        self.assertIn("no commit v9", self.bisect("v9", commits[2], status=2))

    def test_an_interruption_leaves_the_checkout_alone_and_the_search_goes_on(self):
        commits = self.history(GOOD, GOOD, BAD, BAD)
        self.write("train.py", "# not committed\n")

        def state():
            return [self.git(*words.split()) for words in ("status --short", "diff", "worktree list", "reflog")]

        before = state()
        search = self.start(MEMCURVE, *self.words(commits[0], commits[3]), stderr=subprocess.PIPE)
        wait_for_text(search.stderr, "run 2: good")
        search.send_signal(signal.SIGINT)
        self.assertEqual((search.wait(), state()), (4, before))
        self.assertFalse((self.scratch / "search" / ".workplace").exists())
        first = self.scratch / "search" / f"{commits[0][:12]}-1" / "run.json"
        written = first.stat().st_mtime_ns
        self.assertEqual(self.bisect(commits[0], commits[3])["bad"], commits[2])
        self.assertEqual((first.stat().st_mtime_ns, state()), (written, before))


class Releases(Case):
    def test_it_finds_the_release_that_mends_and_installs_nothing(self):
        (self.scratch / "index").mkdir()
        for version, body in (("1.0rc1", BAD), ("1.0", BAD), ("1.9", BAD), ("1.10", GOOD), ("2.0", GOOD)):
            with zipfile.ZipFile(self.scratch / "index" / f"some_lib-{version}-py3-none-any.whl", "w") as wheel:
                about = f"some_lib-{version}.dist-info"
                wheel.writestr("somelib.py", body)
                wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: some-lib\nVersion: {version}\n")
                wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
                wheel.writestr(f"{about}/RECORD", "somelib.py,,\n")
        self.assertEqual(self.execute(sys.executable, "-m", "venv", "venv").returncode, 0)
        python, script = self.scratch / "venv" / "bin" / "python", self.write("job.py", JOB.format("import somelib"))
        ends = ("--bad", "1.0rc1", "--good", "2")  # pip lists neither under that name
        words = ("bisect", "--package", "Some.Lib", *ends, "--format", "json", "--", python, script)
        index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.scratch / "index"), "PIP_CONFIG_FILE": "/dev/null"}
        found = json.loads(self.memcurve(*words, env=index, status=0).stdout)
        self.assertEqual((found["bad"], found["good"]), ("1.9", "1.10"))
        self.assertEqual(found["comparison"]["environment"]["some-lib"], {"base": "1.10", "new": "1.9"})
        self.assertNotEqual(self.execute(python, "-c", "import somelib").returncode, 0)


if __name__ == "__main__":
    unittest.main()
