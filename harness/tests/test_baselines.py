"""`compare`, and baselines that are committed. The runs are made up, but for the last."""

import json
import unittest

from made_up import Rank, held, line, python, write_job

from support import KIB, MIB, ROOT, Case, job, read_csv

MODEL, BATCH, COPY = "model = build('/srv/weights')", "outputs = model(batch)", "self.ema = copy.deepcopy(model)"


def trains(*further, shift=0, folder="", extra=0, packages=("torch torch 2.13.0",)):
    """A rank whose peak has a model, activations and whatever else is given, as (MiB, line, role)."""
    rank = Rank()
    lasting = sum(size for size, _, _ in further) * MIB
    parts = [
        held(100 * MIB, line(19 + shift, f"{folder}train.py", MODEL), role="parameters"),
        held((80 + extra) * MIB, line(40 + shift, f"{folder}train.py", BATCH), role="activations"),
        *(held(size * MIB, *frames, role=role) for size, frames, role in further),
    ]
    rank.grows("host.heap", lambda step: lasting).peaks("host.heap", (400 + extra) * MIB + lasting, *parts, at=2)
    for package in packages:
        rank.says("package", package, 1)
    return rank


EMA = (60, [line(35, "model.py", COPY)], "parameters")


class Baselines(Case):
    def run_of(self, *ranks):
        self.runs += 1
        return write_job(self.scratch / f"run-{self.runs}", *ranks)

    def baseline_of(self, *runs):
        return self.write("memory.csv", self.memcurve("baseline", *runs, status=0).stdout)

    def findings(self, base, new, status=1):
        self.text = self.memcurve("compare", base, new, "--out", "out", "--force", status=status).stdout
        return read_csv(self.scratch / "out" / "findings.csv")

    def test_one_cause_is_one_finding_though_the_lines_and_the_checkout_moved(self):
        base = self.run_of(trains(folder="old/"), trains(folder="old/"))
        new = self.run_of(trains(EMA, shift=21), trains(EMA, shift=21))
        for side in (base, self.baseline_of(base)):
            with self.subTest(side.name):
                (row,) = self.findings(side, new)
                found = (row["site"], row["role"], row["ranks"], row["phase"], row["effects"])
                self.assertEqual(found, ("/job/model.py:35", "parameters", "0-1", "train", "host.anon"))
                self.assertIn(
                    "The peak of host heap in train is 60 MiB higher than in the baseline (400 MiB to 460 MiB), on "
                    f"ranks 0-1.\n      +60 MiB  parameters  /job/model.py:35  {COPY}\n   If this",
                    self.text,
                )

    def test_an_import_with_the_highest_peak_is_not_the_phase_to_blame(self):
        def imports_late(*further):
            lasting = sum(size for size, _, _ in further)
            return trains(*further).peaks("host.heap", (420 + lasting) * MIB, phase="import", at=3)

        (row,) = self.findings(self.run_of(imports_late()), self.run_of(imports_late(EMA)))
        self.assertEqual((row["phase"], row["site"]), ("train", "/job/model.py:35"))

    def test_a_leak_and_a_higher_peak_are_two_findings(self):
        new = self.run_of(trains(extra=200).grows("host.heap", 10 * KIB, line(7)))
        rows = self.findings(self.run_of(trains()), new)
        self.assertEqual([row["site"] for row in rows], ["/job/train.py:7", "/job/train.py:40"])

    def test_a_peak_that_is_three_percent_higher_fails_and_one_percent_passes(self):
        baseline = self.baseline_of(self.run_of(trains()))
        self.assertEqual(self.findings(baseline, self.run_of(trains(extra=12)))[0]["role"], "activations")
        self.assertEqual(self.findings(baseline, self.run_of(trains(extra=4)), status=0), [])

    def test_the_package_on_the_guilty_stack_comes_first(self):
        old, new = ([f"aaa aaa {n}", f"sklearn scikit-learn {n}"] for n in ("1.0", "2.0"))
        fitted = (60, [python("sklearn/svm.py"), line(9)], "other")
        (row,) = self.findings(self.run_of(trains(packages=old)), self.run_of(trains(fitted, packages=new)))
        self.assertIn("  scikit-learn: 1.0 -> 2.0\n  aaa: 1.0 -> 2.0\n", self.text)
        self.assertEqual(row["package"], "scikit-learn 2.0")

    def test_no_line_is_named_against_a_release_that_recorded_no_owners(self):
        (row,) = self.findings(self.run_of(Rank()), self.run_of(trains(EMA)))
        self.assertEqual(row["site"], "")

    def test_the_file_is_small_and_has_no_path_and_no_source(self):
        text = self.baseline_of(self.run_of(*(trains() for _ in range(40)))).read_text()
        self.assertLess(len(text), 2000)
        self.assertNotIn("/", text)
        self.assertIn("\nline,0,host.heap,train,train.py:19,100MiB,,,parameters,<module>,x", text)

    def test_several_runs_widen_the_tolerance_by_their_spread(self):
        runs = [self.run_of(trains(extra=extra)) for extra in (0, 20, 10)]
        self.findings(self.baseline_of(runs[0]), self.run_of(trains(extra=30)))
        self.findings(self.baseline_of(*runs), self.run_of(trains(extra=30)), status=0)
        self.findings(self.baseline_of(*runs), self.run_of(trains(extra=70)))

    def test_an_improvement_passes_and_other_circumstances_are_said(self):
        base = trains(EMA)
        base.facts = {"torch": "2.12.0", "gpu": "H100"}
        run = self.memcurve("check", self.run_of(trains(), trains()), "--baseline", self.baseline_of(self.run_of(base)))
        self.assertEqual(run.status, 0)
        for text in ("can be tightened", "another device: H100", "another number of ranks", "version of PyTorch: 2.12"):
            self.assertIn(text, run.stdout)

    def test_a_file_as_people_save_it_gives_the_same(self):
        header, *rows = self.baseline_of(self.run_of(trains())).read_text().splitlines()
        new = self.run_of(trains(EMA))
        expected = self.findings("memory.csv", new)
        for name, content in {
            "Windows": ("\ufeff" + "\r\n".join([header, *rows])).encode(),
            "semicolons": "\n".join([header, *rows, ""]).replace(",", ";"),
            "UTF-16": "\n".join([header, *rows, ""]).encode("utf-16"),
            "sorted": "\n".join([header, "# a remark", *sorted(rows), ""]),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.findings(self.write("saved.csv", content), new), expected)

    def test_a_damaged_file_is_refused_before_the_job_runs(self):
        text = self.baseline_of(self.run_of(trains())).read_text()
        level = next(row for row in text.splitlines() if row.startswith("level,0,host.heap,,"))
        for content, message in (
            (text[: text.index("peak,")], "cut off"),
            (text.replace("format,,,,,1", "format,,,,,2"), "format 2"),
            (text.replace("400MiB", "lots"), "'lots' is no size"),
            (text + level.replace("MiB", "GiB") + "\n", "stands twice"),
            ("<<<<<<< HEAD\n".join(text.split("end", 1)), "no kind of row"),
            ("step,rss\n1,2\n", "has no header"),
        ):
            with self.subTest(message):
                run = self.live("--baseline", self.write("bad.csv", content), "--", "touch", "ran", status=2)
                self.assertIn(message, run.stderr)
                self.assertFalse((self.scratch / "ran").exists())

    def test_a_run_that_died_or_was_too_short_is_no_baseline(self):
        self.assertIn("exited with status 1", self.memcurve("baseline", self.run_of(trains().dies()), status=2).stderr)
        self.assertIn("too short", self.memcurve("baseline", self.run_of(Rank(5)), status=2).stderr)

    def test_the_first_format_stays_readable(self):
        stored = ROOT / "harness" / "tests" / "baseline-format-1.csv"
        self.findings(stored, self.run_of(trains()), status=0)
        self.assertEqual(self.findings(stored, self.run_of(trains(EMA)))[0]["site"], "/job/model.py:35")

    def test_a_live_run_fails_on_it_and_a_later_check_agrees(self):
        baseline = self.baseline_of(self.live("--", job("peaky"), "buffer", status=0).folder)
        self.live("--baseline", baseline, "--", job("peaky"), "buffer", status=0)
        run = self.live("--baseline", baseline, "--", job("peaky"), "spike", status=1)
        baseline.unlink()
        self.assertEqual([row["kind"] for row in read_csv(run.folder / "findings.csv")], ["regression"])
        self.assertIn('<failure type="regression"', (run.folder / "junit.xml").read_text())
        answer = json.loads(self.memcurve("check", run.folder, "--format", "json", status=1).stdout)
        self.assertIn("the peak of host.heap is", answer["summary"])


if __name__ == "__main__":
    unittest.main()
