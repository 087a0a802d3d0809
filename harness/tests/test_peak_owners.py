"""What is in memory at a peak, from the stored stacks to peaks.csv. The runs are made up."""

import unittest

from made_up import Rank, held, line, python, write_job

from support import MIB, Case, read_csv


class Owners(Case):
    def rows(self, *ranks, options=()):
        """Return peaks.csv, having checked that each peak's rows add up to it."""
        self.folder = write_job(self.scratch / f"run-{len(list(self.scratch.iterdir()))}", *ranks)
        self.text = self.memcurve("report", self.folder, *options, status=0).stdout
        rows = read_csv(self.folder / "peaks.csv")
        for key in {(row["rank"], row["metric"], row["phase"], row["peak"]) for row in rows}:
            own = [row for row in rows if (row["rank"], row["metric"], row["phase"]) == key[:3]]
            self.assertEqual(sum(int(row["bytes"]) for row in own), int(key[3]))
            self.assertEqual([bool(row["site"]) for row in own], [True] * (len(own) - 1) + [False])
        return rows

    def test_stacks_are_summed_by_line_role_and_process(self):
        rank = Rank().peaks(
            "host.heap",
            1000 * MIB,
            held(100 * MIB, python("scipy/spatial.py"), line(3)),
            held(300 * MIB, python("numpy/core.py"), python("scipy/linalg.py"), line(3)),
            held(200 * MIB, line(3), role="optimizer"),
            held(150 * MIB, line(3), process="DataLoader worker 2"),
            phase="checkpoint",
            at=170,
        )
        rows = self.rows(rank)
        self.assertEqual({(row["phase"], row["step"]) for row in rows}, {("checkpoint", "170")})
        self.assertEqual(
            [(int(row["bytes"]) // MIB, row["site"], row["role"], row["package"], row["process"]) for row in rows],
            [
                (400, "/job/train.py:3", "other", "scipy", ""),
                (200, "/job/train.py:3", "optimizer", "", ""),
                (150, "/job/train.py:3", "other", "", "DataLoader worker 2"),
                (250, "", "other", "", ""),
            ],
        )

    def test_estimates_that_exceed_the_total_are_scaled_down(self):
        rank = Rank().peaks("host.heap", 400 * MIB + 1, held(330 * MIB, line(1)), held(110 * MIB, line(2)))
        self.assertEqual([int(row["bytes"]) // MIB for row in self.rows(rank)], [300, 100, 0])


if __name__ == "__main__":
    unittest.main()
