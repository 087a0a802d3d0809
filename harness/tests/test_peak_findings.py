"""A peak or a skew over its limit, and a death for lack of memory, lead with their owners. The runs are made up."""

import unittest

from made_up import GIB, Rank, held, line, python
from test_findings import Findings

from support import KIB, MIB

LOAD = python("torch/serialization.py", function="load")
MODEL = held(5 * GIB, line(19), role="parameters")


def activations(amount):
    return held(amount, line(88, "model.py"), role="activations")


class Limits(Findings):
    def test_peaks_inside_steps_do_not_hide_the_phase_of_a_small_leak(self):
        rank = Rank().grows("host.heap", 1000, line(3))
        for step in range(1, 290):
            rank.peaks("host.heap", rank.values(step)["host.heap"] + MIB, at=step)
        self.assert_is(self.answer(rank)[0], phase="train")

    def test_one_cause_over_several_metrics_and_ranks_is_told_on_the_highest(self):
        ranks = [Rank(), Rank()]
        for rank, size in zip(ranks, (600 * MIB, 700 * MIB)):
            parts = (held(size, line(12)), held(300 * MIB, line(7), role="parameters"))
            rank.peaks("host.heap", size + 310 * MIB, *parts, phase="checkpoint", at=170)
            rank.peaks("host.anon", size + 400 * MIB, *parts, phase="checkpoint", at=170)
        (row,) = self.answer(*ranks, options=("--max-peak", "800MiB"))
        self.assert_is(row, ranks="0-1", metric="host.heap", effects="host.anon", phase="checkpoint")
        self.assert_is(row, site="/job/train.py:12", role="other")
        self.assertIn(
            "on ranks 0-1. At step 170, rank 1 held:\n"
            "      700 MiB  other       /job/train.py:12\n"
            "      300 MiB  parameters  /job/train.py:7\n"
            "       10 MiB  the rest\n"
            "   The checkpoint takes memory beside",
            self.text,
        )

    def test_a_metric_without_owners_shows_those_of_one_inside_it(self):
        rank = Rank(device=0).peaks("used", 8 * GIB).peaks("allocated", 6 * GIB, MODEL)
        (row,) = self.answer(rank, options=("--max-peak", "device0.used=7GiB"))
        self.assert_is(row, metric="device0.used", site="/job/train.py:19", role="parameters")
        self.assertIn("in train, allocated memory held 6 GiB:", self.text)

    def test_imports_do_not_lead_and_the_workers_of_one_line_stand_together(self):
        workers = [held(60 * MIB, line(9), role="data", process=f"DataLoader worker {n}") for n in range(2)]
        rank = Rank().peaks("host.heap", 500 * MIB, held(300 * MIB, line(1), role="code"), *workers)
        (row,) = self.answer(rank, options=("--max-peak", "host.heap=450MiB"))
        self.assert_is(row, site="/job/train.py:9", role="data", process="DataLoader worker 0")
        self.assertIn("120 MiB  data   /job/train.py:9  (in 2 processes)", self.text)

    def test_a_leak_takes_in_a_peak_only_if_it_explains_it(self):
        limit = ("--max-peak", "host.heap=500MiB")
        rank = Rank().grows("host.heap", 4 * KIB, line(5)).peaks("host.heap", GIB, held(700 * MIB, line(12)), at=99)
        self.assertEqual(
            [row["site"] for row in self.answer(rank, options=limit)], [f"/job/train.py:{n}" for n in (12, 5)]
        )
        rank = Rank().grows("host.heap", MIB, line(5)).peaks("host.heap", 601 * MIB, held(300 * MIB, line(5)))
        (row,) = self.answer(rank, options=limit)
        self.assert_is(row, kind="live-heap", site="/job/train.py:5")
        self.assertIn("300 MiB  /job/train.py:5", self.text)

    def test_a_skew_shows_what_the_lowest_rank_does_not_hold(self):
        low = Rank(device=0).peaks("allocated", 6 * GIB, MODEL)
        high = Rank(device=1).grows("allocated", lambda _: GIB).peaks("allocated", 7 * GIB, MODEL, held(GIB, line(30)))
        (row,) = self.answer(low, high, options=("--max-skew", "100MiB"))
        self.assert_is(row, ranks="1", metric="device1.allocated", site="/job/train.py:30")
        self.assertIn("held 1 GiB that rank 0 did not:\n        1 GiB  /job/train.py:30\n   Spread", self.text)

    def test_the_advice_fits_what_leads(self):
        for words, phase, step, part in (
            ("torch.no_grad()", "validation", 200, activations(9 * GIB)),
            ("a batch is far larger", "train", 200, activations(9 * GIB)),
            ("Activations lead", "train", 2, activations(9 * GIB)),
            ("A checkpoint that was loaded", "train", 2, held(5 * GIB, LOAD, line(20))),
            ("The optimizer leads", "validation", 200, held(9 * GIB, line(52), role="optimizer")),
        ):
            with self.subTest(words):
                rank = Rank(device=0).peaks("allocated", 15 * GIB, MODEL, part, phase=phase, at=step)
                self.assertIn(words, self.answer(rank, options=("--max-peak", "10GiB"))[0]["advice"])

    def test_owners_that_are_the_lesser_part_get_no_advice(self):
        rank = Rank().peaks("host.anon", 9 * GIB, activations(GIB))
        self.assertIn("in no known block", self.answer(rank, options=("--max-peak", "host.anon=2GiB"))[0]["advice"])


class Deaths(Findings):
    def test_the_request_the_owners_and_the_free_bytes(self):
        rank = Rank(device=0).peaks("allocated", 36 * GIB, MODEL, activations(29 * GIB), phase="validation")
        rank.peaks("allocated", 37 * GIB, held(37 * GIB, line(2)), phase="setup", at=1)
        rank.facts["device0.capacity"] = 40 * GIB
        places = "/lib/site-packages/torch/nn/functional.py:9 < /job/eval.py:31"
        rank.dies(f"device-memory OutOfMemoryError asked={6 * GIB} free={GIB} phase=validation at={places}")
        (row,) = self.answer(rank, status=4)
        self.assert_is(row, verdict="fail", ended_job="yes", phase="validation", site="/job/model.py:88")
        self.assert_is(row, role="activations", asked=str(6 * GIB), asked_at="/job/eval.py:31")
        self.assertIn(
            "1. GPU 0 ran out of memory at step 300 in validation, on rank 0, when /job/eval.py:31 asked for 6 GiB. "
            "The allocator had 1 GiB reserved but free. The job held 36 GiB of 40 GiB (the device's memory):\n"
            "       29 GiB  activations  /job/model.py:88\n",
            self.text,
        )
        self.assert_is(self.verdicts["0", "device0.allocated"], verdict="fail", exceeded="capacity")

    def test_an_earlier_peak_is_not_passed_off_as_the_death(self):
        rank = Rank(device=0).peaks("allocated", 6 * GIB, MODEL, at=3).dies(f"device-memory asked={MIB} free={GIB}")
        (row,) = self.answer(rank, status=4)
        self.assertIn("At its peak at step 3 in train, the job held 6 GiB:", self.text)
        self.assertIn("expandable_segments", row["advice"])

    def test_the_drivers_lines_lead_only_if_most_lies_outside_the_framework(self):
        for live, site in ((9 * GIB, "/job/train.py:19"), (20 * GIB, "/job/train.py:3")):
            rank = Rank(device=0).peaks("allocated", 6 * GIB, MODEL).peaks("live", live, held(live, line(3)))
            self.assert_is(self.answer(rank.dies("device-memory"), status=4)[0], site=site)

    def test_a_kill_and_a_broken_limit_are_one_finding(self):
        rank = Rank().peaks("host.heap", 2 * GIB, held(GIB, line(4)), phase="checkpoint")
        rank.ended = {"how": "out-of-memory", "summary": "the job was killed by the kernel's OOM killer"}
        for status, options in ((4, ()), (1, ("--max-peak", "1GiB"))):
            (row,) = self.answer(rank, status=status, options=options)
            self.assert_is(row, ended_job="yes", phase="checkpoint", site="/job/train.py:4")
            self.assertIn("The job was killed for lack of host memory at step 300 in checkpoint", self.text)

    def test_growth_keeps_the_death_unless_the_request_dwarfs_it(self):
        def dying(asked):
            rank = Rank().grows("host.heap", MIB, line(5)).peaks("host.heap", 601 * MIB, held(300 * MIB, line(5)))
            return rank.dies(f"host-memory MemoryError asked={asked} at=/job/train.py:6")

        (row,) = self.answer(dying(MIB))
        self.assert_is(row, kind="live-heap", ended_job="yes", asked_at="/job/train.py:6")
        self.assertIn("when /job/train.py:6 asked for 1 MiB. It held 601 MiB:\n      300 MiB", self.text)
        self.assertEqual(
            [(row["kind"], row["ended_job"]) for row in self.answer(dying(50 * GIB))], [("", "yes"), ("live-heap", "")]
        )

    def test_the_requests_line_can_be_searched_for_in_the_summary(self):
        self.answer(Rank().dies("host-memory at=/job/fine_tune.py:9"), status=4)
        self.assertIn("/job/fine_tune.py:9", (self.folder / "summary.md").read_text())

    def test_no_death_reads_as_a_table_of_pass(self):
        for cause in (None, "host-memory", "shared-memory", "threads"):
            with self.subTest(cause):
                self.answer(Rank().dies(cause), status=4)
                self.assertNotRegex(self.text + (self.folder / "summary.md").read_text(), r"\bpass\b")


if __name__ == "__main__":
    unittest.main()
