"""What real jobs hold at a peak is recorded, however brief it is and however they end."""

import sys
import unittest

from support import MIB, ROOT, Case, job, marked_line, read_csv

SOURCE = ROOT / "harness" / "tests" / "jobs" / "peaky.c"

WORKER = """
import os, time
import memcurve

held = bytes(60 << 20)  # main
for step in range(30):
    memcurve.step()
    time.sleep(0.01)
if os.fork() == 0:
    batch = bytes(200 << 20)  # worker
    del batch
    time.sleep(0.5)
    os._exit(0)
os.wait()
"""


class Recording(Case):
    def peak(self, *command, metric="host.heap"):
        """Return the rows of the metric's highest peak, having checked that they add up to it."""
        rows = [row for row in read_csv(self.live("--", *command).folder / "peaks.csv") if row["metric"] == metric]
        highest = max(rows, key=lambda row: int(row["peak"]))
        rows = [row for row in rows if row["phase"] == highest["phase"]]
        self.assertEqual(sum(int(row["bytes"]) for row in rows), int(highest["peak"]))
        return rows

    def assert_holds(self, rows, mark, mebibytes, source=SOURCE):
        place = marked_line(source, mark)
        self.assert_near(sum(int(row["bytes"]) for row in rows if row["site"] == place), mebibytes * MIB)

    def test_a_spike_of_microseconds_has_its_step_its_phase_and_both_its_lines(self):
        rows = self.peak(job("peaky"), "spike")
        self.assertEqual((rows[0]["step"], rows[0]["phase"]), ("41", "validation"))
        self.assert_near(rows[0]["peak"], 500 * MIB, 0.01)
        self.assert_holds(rows, "first", 300)
        self.assert_holds(rows, "second", 200)

    def test_sampled_blocks_of_every_size_are_weighed_fairly_beside_busy_ones(self):
        rows = self.peak(job("peaky"), "sizes")
        for mark in ("tiny", "even", "odd", "large"):
            with self.subTest(mark):
                self.assert_holds(rows, mark, 20)
        self.assertNotIn(marked_line(SOURCE, "churns"), [row["site"] for row in rows])

    def test_a_lone_block_is_not_lost_among_the_many_of_its_size(self):
        self.assert_holds(self.peak(job("peaky"), "buffer"), "buffer", 0.2)

    def test_threads_add_up(self):
        self.assert_holds(self.peak(job("peaky"), "threads"), "in a thread", 150)

    def test_it_survives_sigkill(self):
        self.assert_holds(self.peak(job("peaky"), "killed"), "last", 100)

    def test_a_counter_has_owners_and_roles_whichever_call_comes_first(self):
        rows = self.peak(job("peaky"), "counter", metric="device0.allocated")
        self.assertEqual(
            [(row["site"], row["role"], int(row["bytes"]) // MIB) for row in rows],
            [
                (marked_line(SOURCE, "state"), "optimizer", 64),
                (marked_line(SOURCE, "scratch"), "other", 32),
                ("", "other", 0),
            ],
        )

    def test_a_stack_is_walked_through_a_signal_handler(self):
        folded = (self.live("--", job("peaky"), "signal").folder / "peaks.folded").read_text()
        line = marked_line(SOURCE, "raises").rpartition(":")[2]
        self.assertRegex(folded, rf"in_handler \([^;]*peaky.c:{line}\);.*handle \([^;]*peaky.c:\d+\) 4\d{{7}}\n")

    def test_a_worker_is_named_and_what_it_inherits_counts_once(self):
        script = self.write("job.py", WORKER)
        rows = self.peak(sys.executable, script)
        self.assert_holds(rows, "main", 60, script)
        self.assert_holds(rows, "worker", 200, script)
        self.assertEqual([bool(row["process"]) for row in rows[:2]], [True, False])


if __name__ == "__main__":
    unittest.main()
