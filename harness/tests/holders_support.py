"""What the tests of holders share."""

import json
import sys

from support import BUILD, ROOT, Case, marked_line, read_csv

JOBS = ROOT / "harness" / "tests" / "holders"
PACKAGE = BUILD / "lib" / "memcurve" / "python"
PATTERNS = JOBS / "patterns.py"

# A pattern of patterns.py: its holder, the holder's kind, and the mark on the line that adds to it.
HELD = {
    "global_list": ("kept", "container", "pushes"),
    "deep_attribute": ("trainer.callbacks[Event.ENDED][2].outputs", "container", "deep_attribute"),
    "class_attribute": ("Cache.entries", "container", "class_attribute"),
    "closure": ("inspect.getclosurevars(step).nonlocals['seen']", "container", "closure"),
    "default_argument": ("inspect.signature(smooth).parameters['window'].default", "default", "default_argument"),
    "generator": ("batches.gi_frame.f_locals['replay']", "container", "generator"),
    "cache": ("load", "cache", "cache"),
    "library_adds": ("kept", "container", "library_adds"),
    "exceptions": ("kept", "exceptions", "pushes"),
    "concatenation": ("state.text", "array", "concatenation"),
    "added_to_in_place": ("transcript", "container", "added_to_in_place"),
    "copied_list": ("kept", "container", "copied_list"),
    "filled_in_place": ("slots", "container", "filled_in_place"),
    "many_small_lists": ("by_user", "container", "many_small_lists"),
    "one_among_many": ("table['row321']", "container", "pushes"),
    "linked": ("latest", "container", "linked"),
    "cycled": ("batches", "iterator", "cycled"),
    "held_by_a_library": ("logging.Logger.manager.loggerDict['run'].handlers", "handlers", "held_by_a_library"),
    "tasks": ("pending", "container", "tasks"),
    "sockets": ("kept", "container", "pushes"),
    "once_an_epoch": ("kept", "container", "pushes"),
    "newest_is_shared": ("kept", "container", "pushes"),
    "beside_decoys": ("kept", "container", "pushes"),
}


def sightings(run, rank=0):
    path = run.folder / "events" / f"rank-{rank}.csv"
    return [json.loads(row["text"]) for row in (read_csv(path) if path.exists() else []) if row["kind"] == "holder"]


def findings(run):
    return read_csv(run.folder / "findings.csv")


class HoldersCase(Case):
    python = sys.executable

    def setUp(self):
        super().setUp()
        # Compiled once for all tests, as in an installation, and never into the checkout.
        self.environment = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(BUILD / "pycache")}

    def watch(self, *job, options=(), status=1):
        run = self.live(*options, "--", self.python, *job, status=status, env=self.environment)
        self.assertNotIn("lost", run.stderr)
        return run

    def watch_until(self, pattern, text, **options):
        return self.watch(PATTERNS, pattern, self.scratch / f"run-{self.runs + 1}", text, **options)

    def assert_held(self, run, holder, line, kind=None):
        first = findings(run)[0]
        self.assertEqual((first["holder"], first["retained_at"]), (holder, line), run.stderr)
        if kind:
            self.assertEqual([one["kind"] for one in sightings(run) if one.get("path") == holder][-1], kind)

    def check_patterns(self, names):
        for name in names:
            holder, kind, mark = HELD[name]
            with self.subTest(name):
                line = marked_line(PATTERNS, mark)
                self.assert_held(self.watch_until(name, line), holder, line, kind)

    def check_unmarked(self, name, holder):
        job, folder = JOBS / "unmarked.py", self.scratch / f"run-{self.runs + 1}"
        run = self.watch(job, name, folder)
        self.assert_held(run, holder, marked_line(job, name))
        return run

    def check_harmless(self, *arguments):
        job = JOBS / "touchy.py"
        run = self.watch(job, *arguments)
        self.assertEqual(
            run.stdout, self.execute(self.python, job, *arguments, env={"PYTHONPATH": str(PACKAGE)}).stdout
        )
        self.assertIn("outlived 0\nsettings []\ntouched [] collections 0 True True\n", run.stdout)
        self.assertEqual(findings(run)[0]["holder"], "sessions[...]")
        for path in run.folder.rglob("*.*"):
            self.assertNotIn("hunter2", path.read_text(), path)
        return run
