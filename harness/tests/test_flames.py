"""The flame graphs of the page, and the same stacks in peaks.folded."""

import re
import unittest
from collections import Counter
from html.parser import HTMLParser

from made_up import GIB, RUNTIME, USER, Rank, held, line, native, python, write_job

from support import MIB, Case

INTERPRETER = ("/usr/bin/python3", "", "", "_PyEval_EvalFrameDefault", RUNTIME)
CALL = python("torch/nn/modules/module.py", 1790, "_call_impl")
FORWARD = (CALL, CALL, line(88, "model.py"), INTERPRETER, CALL, line(40), python("launcher/run.py"))


def training_rank(extra=0, device=None):
    rank = Rank(30, device)
    attention, dense = python("net/attention.py", 7, "attend"), python("net/dense.py", 9, "project")
    parts = (
        held(600 * MIB + extra, native("alloc_cpu"), attention, *FORWARD, role="activations"),
        held(200 * MIB, native("alloc_cpu"), dense, *FORWARD, role="activations"),
        held(MIB // 2, python("net/norm.py"), *FORWARD, role="activations"),
        held(150 * MIB, line(19), role="parameters"),
        held(50 * MIB, line(5, "data.py"), role="data", process="DataLoader worker 1"),
    )
    metric = "host.heap" if device is None else "allocated"
    rank.peaks(metric, GIB + extra, *parts, at=10)
    return rank.peaks(metric, 500 * MIB, held(400 * MIB, line(52)), phase="checkpoint", at=20)


class Boxes(HTMLParser):
    """The share of its graph's width that each box has, by the labels from the top down to it."""

    def __init__(self, page):
        super().__init__()
        self.graphs, self.path, self.tag = [], [], None
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tag, width = tag, re.fullmatch(r"width:([\d.]+)%", dict(attrs).get("style", ""))
        if width:
            self.graphs += [] if self.path else [{}]
            self.path.append([None, float(width[1]) / 100 * (self.path[-1][1] if self.path else 1)])

    def handle_data(self, data):
        if self.path and self.tag == "p":
            self.path[-1][0] = data
            self.graphs[-1][tuple(label for label, _ in self.path[1:])] = self.path[-1][1]

    def handle_endtag(self, tag):
        if tag == "div" and self.path:
            self.path.pop()


class Flames(Case):
    def report(self, *ranks):
        self.runs += 1
        folder = write_job(self.scratch / f"run-{self.runs}", *ranks)
        self.memcurve("report", folder)
        folded = Counter()
        for row in (folder / "peaks.folded").read_text().splitlines():
            path, _, size = row.rpartition(" ")
            folded[tuple(path.split(";"))] += int(size)
        return folder, (folder / "report.html").read_text(), folded

    def totals(self, folded):
        totals = Counter()
        for path, size in folded.items():
            totals[path[0]] += size
        return dict(totals)

    def test_folded_stacks_add_up_to_each_peak_and_run_from_the_users_outermost_line(self):
        _, _, folded = self.report(training_rank())
        train = "host.heap in train, rank 0"
        self.assertEqual(self.totals(folded), {train: GIB, "host.heap in checkpoint, rank 0": 500 * MIB})
        call = "_call_impl (torch/nn/modules/module.py:1790)"
        site = (train, "activations", "<module> (/job/train.py:40)", call, "<module> (/job/model.py:88)")
        (below,) = (path[len(site) :] for path, size in folded.items() if size == 600 * MIB)
        self.assertEqual(below[:3], (call, call, "attend (net/attention.py:7)"))
        self.assertEqual(folded[site], MIB // 2)
        self.assertEqual(folded[train, "data", "DataLoader worker 1", "<module> (/job/data.py:5)"], 50 * MIB)
        self.assertEqual(folded[train, "the rest"], 23.5 * MIB)

    def test_a_box_is_as_wide_as_its_share_and_frames_that_only_pass_the_call_on_are_left_out(self):
        train, checkpoint = Boxes(self.report(training_rank())[1]).graphs
        (attention,) = (path for path in train if path[-1:] == ("attend (net/attention.py:7)",))
        self.assertEqual(
            [label.split()[0] for label in attention],
            ["activations:", "train.py:40", "_call_impl", "model.py:88", "_call_impl", "attend"],
        )
        self.assert_near(train[attention], 600 / 1024, 0.002)
        self.assert_near(train["parameters: 150 MiB", "train.py:19 <module>"], 150 / 1024, 0.002)
        self.assert_near(checkpoint["the rest: 100 MiB",], 0.2, 0.002)

    def test_many_ranks_add_no_graph_and_the_highest_is_shown(self):
        ranks = [training_rank(GIB * (number == 70), device=number % 8) for number in range(80)]
        _, page, folded = self.report(*ranks)
        expected = {
            "device6.allocated in train, rank 70": 2 * GIB,
            "device0.allocated in checkpoint, rank 0": 500 * MIB,
        }
        self.assertEqual(self.totals(folded), expected)
        self.assertEqual(len(Boxes(page).graphs), 2)

    def test_the_peak_at_a_death_comes_first_though_another_rank_held_more(self):
        survivor, victim = training_rank(GIB), training_rank().dies("host-memory MemoryError")
        _, page, folded = self.report(survivor, victim)
        self.assertRegex(next(iter(folded))[0], "rank 1$")
        self.assertIn("host.heap in train, rank 0", self.totals(folded))
        self.assertEqual(page.count('class="peak" open'), 1)

    def test_thousands_of_deep_stacks_stay_small_and_keep_the_large_lines(self):
        rank = Rank(40)
        for phase in range(30):
            deep = [[python(f"deep/{n}.py", depth) for depth in range(12)] for n in range(150)]
            parts = [held(4 * MIB, *frames, line(7)) for frames in deep]
            rank.peaks("host.heap", GIB + phase, held(400 * MIB, line(3)), *parts, phase=f"p{phase}", at=phase + 1)
        folder, page, folded = self.report(rank)
        self.assertLess(len(page) + (folder / "peaks.folded").stat().st_size, 400e3)
        self.assertEqual(sorted(self.totals(folded).values()), [GIB + phase for phase in range(6, 30)])
        self.assertIn("And 6 more, in peaks.csv", page)
        for graph in Boxes(page).graphs:
            self.assert_near(graph["other: 1000 MiB", "train.py:7 <module>"], 600 / 1024, 0.002)

    def test_users_text_stays_text(self):
        odd = '<b x="1">;&\x1b'
        frame = ("", f"/job/{odd}.py", 3, odd, USER)
        rank = Rank(30).peaks("host.heap", GIB, held(GIB, frame, process=odd), phase=odd, at=10)
        _, page, folded = self.report(rank)
        self.assertNotRegex(page, "<b |\x1b")
        self.assertTrue(max(Boxes(page).graphs[0], key=len)[-1].startswith('<b x="1">;&'))
        self.assertEqual([len(path) for path in folded], [4])

    def test_a_run_without_peaks_has_no_graph(self):
        _, page, folded = self.report(Rank(30))
        self.assertEqual((Boxes(page).graphs, folded), ([], {}))


if __name__ == "__main__":
    unittest.main()
