"""`memcurve suite` itself, and `compare` between two suites."""

import os
import shutil
import unittest
from pathlib import Path

from support import BUILD, Case, read_csv

LAUNCHER = ("--launcher", f"{os.environ['MEMCURVE_MPIRUN']} -np", "--backend", "cpu")
MADE_UP_NCCL = """
#include <stdlib.h>
void *volatile kept;
int ncclGetVersion(int *version) { *version = VERSION; return 0; }
int ncclGroupStart(void) { return 0; }
int ncclGroupEnd(void) { kept = LOSS ? malloc(LOSS) : 0; return 0; }
"""
# A launcher for one rank, which then falsifies what was recorded. The last word of a case's command is its folder.
EDITS_PEAKS = """
shift
"$@"
for last; do :; done
sed -i "$EDIT" "${last#--out=}/stacks/rank-0-peaks.csv"
"""


class Suite(Case):
    def with_nccl(self, name, version, loss):
        source = self.write(f"{name}-library/nccl.c", MADE_UP_NCCL)
        flags = (f"-DVERSION={version}", f"-DLOSS={loss}", "-shared", "-fPIC")
        self.assertEqual(self.execute("cc", *flags, "-o", source.with_name("libnccl.so.2"), source).returncode, 0)
        words = ("suite", "nccl-group-calls", "steady", "checkpoint-staging", "--ranks", "2", "--out", name, *LAUNCHER)
        return self.memcurve(*words, env={"LD_LIBRARY_PATH": str(source.parent)}, status=0)

    def test_a_new_library_that_leaks_is_named_with_its_version(self):
        self.assertIn("4 of 4 cases are as predicted", self.with_nccl("old", 90100, 0).stdout)
        self.with_nccl("new", 90200, 500)
        text = self.memcurve("compare", "old", "new", "--out", "page", status=1).stdout
        self.assertIn("nccl: 9.1.0 -> 9.2.0", text)
        self.assertRegex(text, r"nccl-group-calls_2, rank \d: the rate of host.heap is \d+ B/step higher")
        self.assertEqual(
            {row["case"] for row in read_csv(self.scratch / "page" / "comparison.csv") if row["verdict"] == "fail"},
            {"nccl-group-calls_2"},
        )
        self.memcurve("compare", "new", "old", status=0)
        self.assertIn("is no suite's folder", self.memcurve("compare", "old", "old/steady_2", status=2).stderr)
        self.assertIn("--force", self.memcurve("suite", "steady", "--out", "old", status=2).stderr)

    def test_a_case_that_is_not_as_predicted_fails_the_suite(self):
        copy = self.scratch / "copy"
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, copy / part, symlinks=True)
        Path(copy, "lib/memcurve/limits.csv").write_text("metric,max_growth\nhost.heap,1MiB/step\n")
        words = (copy / "bin" / "memcurve", "suite", "loss-accumulation", "--ranks", "1", "--out", "suite", *LAUNCHER)
        self.assertEqual(self.execute(*words).returncode, 1)
        scores = {row["case"]: row["score"] for row in read_csv(self.scratch / "suite" / "scoreboard.csv")}
        self.assertEqual([case for case, score in scores.items() if score == "wrong"], ["loss-accumulation_leaky_1"])

        Path(copy, "lib/memcurve/limits.csv").write_text("metric,max_growth,max_peak\nhost.heap,256B/step,\nfds,,1\n")
        self.assertRegex(self.execute(*words, "--force").stdout, "_leaky_1 +wrong .* a second finding fails")

    def test_a_peak_with_the_wrong_role_bytes_or_line_is_wrong(self):
        words = ("suite", "gathered-save", "--ranks", "1", "--backend", "cpu", "--out", "suite", "--force")
        for edit, why in (
            ("s/,optimizer,/,data,/", "the guilty line holds .* as data"),
            (r"/,optimizer,/s/[0-9]\+$/200000/", r"the guilty line holds \d+ KiB as optimizer"),
            ("2,$d", "the guilty line holds nothing at the peak"),
        ):
            launcher = ("--launcher", f"sh {self.write('launcher', EDITS_PEAKS)}")
            run = self.memcurve(*words, *launcher, env={"EDIT": edit}, status=1)
            self.assertRegex(run.stdout, f"_leaky_1 +wrong .* {why}")

    def test_a_launch_that_fails_is_not_scored_by_earlier_results(self):
        words = ("suite", "steady", "--ranks", "1", "--out", "suite", "--force")
        self.memcurve(*words, *LAUNCHER, status=0)
        self.assertIn("it left no results", self.memcurve(*words, "--launcher", "false", status=1).stdout)

    def test_wrong_usage(self):
        for words, message in (
            (["stedy"], "did you mean steady"),
            (["--ranks", "2,two"], "--ranks: give different numbers"),
            (["--launcher", "no-such-launcher -n"], "no such command"),
        ):
            self.assertIn(message, self.memcurve("suite", *words, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
