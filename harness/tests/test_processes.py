"""Processes as owners: their names, their own curves, and what can be told of them from outside."""

import random
import sys
import unittest

from made_up import Rank, write_job

from support import KIB, MIB, ROOT, Case, job, marked_line, read_csv

CROWD = ROOT / "harness" / "tests" / "programs" / "crowd.py"


class Processes(Case):
    def findings(self, *arguments, options=(), status=1):
        """Return those that fail."""
        self.done = self.live(*options, "--", sys.executable, CROWD, *arguments, status=status)
        return [row for row in read_csv(self.done.folder / "findings.csv") if row["verdict"] == "fail"]

    def test_a_small_leak_is_found_among_large_and_restless_processes(self):
        for options in ((), ("--no-agent",)):
            with self.subTest(options):
                (finding,) = self.findings("drowned", "leaky", options=options)
                self.assertEqual(finding["process"], "logger", self.done.stderr)
                self.assert_near(finding["rate"], 2.4e6, 0.2)

    def test_the_workers_of_a_pool_share_one_finding(self):
        (finding,) = self.findings("pool", "leaky")
        self.assertEqual((finding["process"], finding["holder"]), ("ForkPoolWorker", "kept"), self.done.stderr)
        self.assertIn("in 3 processes named ForkPoolWorker", finding["summary"])
        self.assertEqual(self.findings("pool", status=0), [])

    def test_the_name_given_to_multiprocessing(self):
        (finding,) = self.findings("named", "leaky")
        self.assertEqual((finding["process"], finding["retained_at"]), ("uploader", marked_line(CROWD, "retains")))

    def test_a_process_has_its_own_steps_and_phases(self):
        (finding,) = self.findings("two_paces")
        self.assertEqual((finding["process"], finding["phase"]), ("critic", "score"), self.done.stderr)
        own = finding["summary"].partition("(")[2].partition(" KiB per step of its own)")[0]
        self.assert_near(own, 200_000 / KIB, 0.2)

    def test_from_outside_each_process_has_its_kind_of_mapping(self):
        found = {row["process"]: row for row in self.findings("two_leaks", "leaky", options=["--no-agent"])}
        self.assertEqual(set(found), {"small-blocks", "large-blocks", "sharer", "plumber"}, self.done.stderr)
        told = {name: text for text in self.done.stderr.split("\n\n") for name in found if f"process {name}," in text}
        self.assertRegex(told["small-blocks"], "grows in +malloc's heap")
        self.assertRegex(told["large-blocks"], "grows in +anonymous mappings")
        self.assertRegex(told["sharer"], "grows in +/dev/shm/memcurve-test-")
        self.assertRegex(told["plumber"], "open on +pipes")
        self.assertIn("Start the job under `memcurve --`", found["large-blocks"]["advice"])

    def test_memory_that_only_moves_to_another_process_is_no_growth(self):
        numbers = random.Random(1)
        restless = [numbers.randrange(400 * MIB) for _ in range(301)]
        for name, other, status in (
            ("moves", lambda step: (300 - step) * 100 * KIB, 0),
            ("drowns", restless.__getitem__, 1),
        ):
            rank = Rank().has_process("collector", "host.heap", lambda step: step * 100 * KIB)
            self.check(write_job(self.scratch / name, rank.has_process("other", "host.heap", other)), status=status)

    def test_a_crowd_in_which_each_takes_one_more_is_no_staircase(self):
        crowd, lone = Rank(), Rank()
        for turn in range(45, 300, 30):
            crowd.has_process("worker", "fds", lambda step, turn=turn: 10 + 2 * (step > turn))
            lone.grows("fds", lambda step, turn=turn: 2 * (step > turn))
        self.check(write_job(self.scratch / "crowd", crowd), status=0)
        self.check(write_job(self.scratch / "lone", lone), status=1)

    def test_a_lone_process_has_no_name(self):
        run = self.live("--no-agent", "--", "sh", "-c", f"{job('keeper')} heap 100000 300 10; true", status=1)
        self.assertEqual([row["process"] for row in read_csv(run.folder / "findings.csv")], [""])

    def test_short_lived_processes_share_one_curve(self):
        run = self.live("--", "sh", "-c", "for i in $(seq 40); do sleep 0.08; done")
        rows = read_csv(run.folder / "processes" / "rank-0.csv")
        self.assertIn(("0", "sleep"), {(row["curve"], row["process"]) for row in rows})
        self.assertLess(len({row["curve"] for row in rows}), 10)

    def test_a_damaged_file_is_refused_by_its_line(self):
        run = self.live("--no-agent", "--", job("keeper"), "nothing", "0", "20", "10")
        with open(run.folder / "processes" / "rank-0.csv", "a") as file:
            file.write("0,0,9,1,,much,,,,,,,,,,\n")
        self.assertRegex(
            self.check(run.folder, status=2).stderr, r"processes/rank-0.csv.*line \d+.*'much' is no number"
        )


if __name__ == "__main__":
    unittest.main(verbosity=2)
