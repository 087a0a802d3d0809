"""Usage, run folders and reports."""

import json
import re
import shutil
import unittest
from pathlib import Path
from xml.etree import ElementTree

from support import BUILD, MEMCURVE, ROOT, Case, job, read_csv, wait_until

LEAK = ("--", job("keeper"), "heap", "4096", "300", "1", "marked")
HEALTHY = ("--", job("keeper"), "nothing", "0", "100", "0", "marked")


class Usage(Case):
    def test_each_mistake_gets_a_message_that_names_the_way_out(self):
        self.write("train.py", "")
        for arguments, words in (
            ([], "name a scenario"),
            (["--"], "command is missing"),
            (["--", "no-such-program"], "no-such-program: no such command"),
            (["--", "./train.py"], "not executable"),
            (["loss-acumulation"], "did you mean loss-accumulation?"),
            (["chek", "x.csv"], "did you mean check?"),
            (["sh", "train.sh"], "put -- before it"),
            (["zzz"], "there are loss-accumulation, handler-registration"),
            (["loss-accumulation", "--varient", "fixed"], "did you mean variant?"),
            (["loss-accumulation", "--variant", "good"], "leaky|fixed"),
            (["loss-accumulation", "--steps", "0"], "whole number from 1"),
            (["loss-accumulation", "--steps"], "needs a value"),
            (["--max-growth", "5MB", "--", "true"], "add a unit of progress, as in 5MB/step"),
            (["--max-growth", "5MB/day", "--", "true"], "step, epoch, s, min or h"),
            (["--max-peak", "5MB/s", "--", "true"], "not a rate"),
            (["--max-peak", "-5MB", "--", "true"], "no size"),
            (["--warmup", "120%", "--", "true"], "under 100%"),
            (["--variant", "fixed", "--", "true"], "does not go with"),
            (["--limits", "gone.csv", "--", "true"], "gone.csv: No such file"),
            (["check"], "usage: memcurve check PATH"),
            (["check", "."], "no run folder"),
            (["compare", "one"], "BASE NEW"),
            (["watch", "me"], "no process id"),
            (["--force=no", "--", "true"], "takes no value"),
            (["--out", "--force", "--", "true"], "--out needs a value"),
            (["--duration", "500", "--", "true"], "a number and its unit"),
            (["--duration", "0s", "--", "true"], "above 0"),
            (["--duration", "1.5epoch", "--", "true"], "whole number"),
            (["--duration", "2days", "--", "true"], "step, epoch, s, min or h"),
            (["watch", "1", "--duration", "5step"], "give --duration as a time"),
        ):
            with self.subTest(arguments):
                run = self.memcurve(*arguments, status=2)
                self.assertIn(words, run.stderr)
                self.assertEqual(len(run.stderr.splitlines()), 1)
        self.assertFalse((self.scratch / "memcurve-runs").exists())

    def test_each_way_of_writing_options(self):
        log = "step,rss_bytes\n" + "".join(f"{step},{10**8 + step * 10**6}\n" for step in range(99))
        self.write("log.csv", log)
        self.write("--odd\udcff.csv", log)
        for words in (
            ["check", "log.csv", "--format", "json"],
            ["--format=json", "check", "log.csv"],
            ["check", "-format", "json", "log.csv"],
            ["check", "--format", "csv", "-format=json", "-"],
            ["check", "--format", "json", "--", "--odd\udcff.csv"],
            ["check", "--format", "json", "--out", "-h", "log.csv"],
            ["check", "--format", "json", "--out=--caf\xe9", "log.csv"],
        ):
            with self.subTest(words):
                run = self.memcurve(*words, input=log, env={"LC_ALL": "C"}, status=1)
                self.assertIn("grows", json.loads(run.stdout)["summary"])
        self.assertTrue(all((self.scratch / name / "verdict.csv").exists() for name in ("-h", "--caf\xe9")))
        self.assertEqual(self.memcurve("--", "echo", "--help", "--", "-x").stdout, "--help -- -x\n")

    def test_help_man_page_completion_and_manual_have_every_option(self):
        options = re.findall(r"^ +(--[a-z-]+)", self.memcurve("-h", status=0).stdout, re.MULTILINE)
        self.assertLessEqual({"--duration", "--explain", "--no-holders", "--pattern"}, set(options))
        manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
        man_page = self.memcurve("--man-page").stdout.replace("\\-", "-")
        for text in (man_page, self.memcurve("--bash-completion").stdout, manual):
            self.assertEqual([option for option in options if option not in text], [])

    def test_explain_stays_out_of_csv_and_no_holders_reaches_the_job(self):
        run = self.live("--explain", "--format", "csv", *LEAK, status=1)
        self.assertEqual(run.stdout, "done\n" + (run.folder / "verdict.csv").read_text())
        plain, explained = (self.memcurve("check", run.folder, *more, status=1).stdout for more in ([], ["--explain"]))
        self.assertTrue(explained.endswith(plain) and explained.removesuffix(plain) in run.stderr)
        self.assertIn("host.heap", explained.removesuffix(plain))
        self.assertEqual(self.live("--no-holders", "--", "printenv", "MEMCURVE_NO_HOLDERS").stdout, "1\n")

    def test_one_message_for_all_ranks(self):
        for arguments in (["loss-acumulation"], ["--bogus"], ["--", "no-such-program"]):
            with self.subTest(arguments):
                self.assertEqual(self.memcurve(*arguments, ranks=4, status=2).stderr.count("memcurve: "), 1)

    def test_help_list_and_the_other_name(self):
        self.assertIn("--column", self.memcurve("check", "--help", status=0).stdout)
        self.assertNotIn("--variant", self.memcurve("check", "--help", status=0).stdout)
        self.assertEqual(
            len(self.memcurve("list", status=0).stdout.splitlines()), len(list(ROOT.glob("scenarios/*.c")))
        )
        self.assertRegex(self.execute(BUILD / "bin" / "harness", "--version").stdout, r"^memcurve \d")


class Folders(Case):
    def test_check_and_report_repeat_the_live_verdict(self):
        run = self.live("--max-growth", "host.heap=1KiB/step", "--format", "csv", *LEAK, status=1)
        stored = (run.folder / "verdict.csv").read_text()
        self.assertEqual(run.stdout, "done\n" + stored)
        self.assertEqual(self.check(run.folder, status=1).stdout, stored)
        (run.folder / "verdict.csv").unlink()
        self.memcurve("report", run.folder, status=1)
        self.assertEqual((run.folder / "verdict.csv").read_text(), stored)
        self.check(run.folder, "--max-growth", "host.heap=1MiB/step", status=0)
        summary = json.loads(self.memcurve("check", run.folder, "--format", "json", status=1).stdout)
        self.assertRegex(summary["summary"], r"^rank 0: host heap grows 4.01 KiB per step, in load$")
        suite = ElementTree.parse(run.folder / "junit.xml").find("testsuite")
        self.assertEqual(int(suite.get("failures")), len(suite.findall("testcase/failure")))
        self.assertEqual(suite.find("testcase/failure").get("message"), summary["summary"])
        self.assertIn(summary["summary"], (run.folder / "report.html").read_text())

    def test_another_runs_folder_is_refused_short_of_force(self):
        self.memcurve("--out", "run", *LEAK, status=1)
        notes = self.write("run/notes.txt", "mine")
        self.assertIn("--force", self.memcurve("--out", "run", *HEALTHY, status=2).stderr)
        self.check("run", status=1)
        self.memcurve("--out", "run", "--force", *HEALTHY, ranks=2, status=0)
        self.assertEqual(notes.read_text(), "mine")
        self.assertEqual(read_csv(self.scratch / "run" / "sites.csv"), [])

    def test_not_even_force_takes_a_running_jobs_folder(self):
        first = self.start(MEMCURVE, "--out", "run", "--", "sleep", "60")
        wait_until((self.scratch / "run" / "curves" / "rank-0.csv").exists, "the first run")
        self.assertIn("still going", self.memcurve("--out", "run", "--force", *HEALTHY, status=2).stderr)
        first.terminate()
        self.assertEqual(first.wait(), 4)

    def test_default_folders_are_new_and_shared_by_the_ranks(self):
        for ranks in (0, 0, 3):
            self.memcurve(*HEALTHY, ranks=ranks, status=0)
        counts = sorted(len(list(run.glob("curves/*"))) for run in (self.scratch / "memcurve-runs").iterdir())
        self.assertEqual(counts, [1, 1, 3])

    def test_a_folder_that_cannot_be_made_stops_the_job_from_starting(self):
        self.write("file", "")
        self.assertEqual(self.memcurve("--out", "file/run", "--", "echo", "ran", status=2).stdout, "")

    def test_secrets_stay_out_of_the_run_folder(self):
        words = ["--api-key", "HUSH", '{"token": "HUSH"}', "https://example.org/x?sig=HUSH", "--max-tokens", "77"]
        run = self.live("--", "true", *words, env={"WANDB_API_KEY": "HUSH", "NCCL_DEBUG": "WARN"}, status=3)
        self.assertEqual([path for path in run.folder.rglob("*.*") if "HUSH" in path.read_text()], [])
        self.assertEqual(run.manifest["command"][-1], "77")
        self.assertEqual(run.manifest["environment"]["NCCL_DEBUG"], "WARN")

    def test_format_1_still_opens_whole(self):
        folder = shutil.copytree(Path(__file__).parent / "format-1", self.scratch / "stored")
        run = self.memcurve("report", folder, folder=folder, status=1)
        self.assertEqual(run.failures, {(0, "host.heap"), (1, "host.heap")})
        self.assert_near(run.row("host.heap")["rate"], 736, 0.02)
        self.assertEqual((run.row("host.heap")["phase"], run.row("host.heap")["limit"]), ("train", "256"))
        self.assertEqual(run.sites[0]["site"], "scenarios/loss-accumulation.c:16")
        self.assertIn("emulated", run.stdout)
        (folder / "run.json").write_text(json.dumps({**run.manifest, "format_version": 99}))
        self.assertIn("format 99", self.memcurve("check", folder, status=2).stderr)

    def test_format_1_with_its_later_files_still_opens_whole(self):
        folder = shutil.copytree(Path(__file__).parent / "format-1-with-events", self.scratch / "stored")
        run = self.memcurve("report", folder, folder=folder, status=1)
        self.assert_near(run.row("host.heap")["rate"], 100_050, 0.01)
        self.assertIn("held by    kept, a list in", run.stdout)
        self.assertIn("train.py:8  kept.append(bytes(100_000))", run.stdout)
        self.assertEqual(run.sites[0]["site"], "/job/train.py:8")


class Comparisons(Case):
    def test_a_rate_is_flagged_with_what_differs(self):
        base = self.live("--", job("keeper"), "heap", "0", "300", "1", "marked").folder
        new = self.live(*LEAK, env={"MALLOC_ARENA_MAX": "2"}).folder
        run = self.memcurve("compare", base, new, status=1)
        self.assertIn("MALLOC_ARENA_MAX: (none) -> 2", run.stdout)
        self.assertIn("rate of host.heap", run.stdout)
        self.memcurve("compare", new, base, status=0)
        self.memcurve("compare", new, self.live(*LEAK).folder, status=0)

    def test_a_peak_between_two_marks_is_flagged(self):
        base, new = (self.live("--", job("keeper"), "spike", size, "99", "0", "marked") for size in ("1", "50000000"))
        rows = self.memcurve("compare", base.folder, new.folder, "--format", "csv", status=1).verdicts
        worse = [(row["metric"], row["measure"], row["phase"]) for row in rows if row["verdict"] == "fail"]
        self.assertEqual(worse, [("host.heap", "peak", "load")])

    def test_runs_too_short_to_compare_do_not_pass(self):
        self.memcurve("compare", self.live(*HEALTHY).folder, self.live("--", "true").folder, status=3)


if __name__ == "__main__":
    unittest.main()
