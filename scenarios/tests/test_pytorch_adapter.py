"""Unmodified jobs get their ranks, marks and lines, however they are written and launched."""

import json
import unittest
from pathlib import Path

from gpu_support import STAND_IN
from pytorch_support import PYTHON, TorchCase, torchrun
from support import MIB, marked_line

LOOPS = Path(__file__).resolve().parent / "jobs" / "loops.py"
KEEP = marked_line(LOOPS)


class Adapter(TorchCase):
    def loop(self, *arguments, **options):
        run = self.live("--", PYTHON, LOOPS, *arguments, **options)
        self.assertNotIn("adapter lost", run.stderr)
        return run

    def test_several_optimizers_make_one_step_and_a_teacher_no_validation(self):
        run = self.loop("several_optimizers", status=0)
        steps, _, phases = self.progress(run)
        self.assertEqual((steps, run.stdout), (100, "False\n"))
        self.assertNotIn("validation", phases)

    def test_workers_count_with_their_rank(self):
        for method in ("fork", "spawn", "forkserver"):
            with self.subTest(method):
                run = self.loop("workers", method, status=0)
                self.assertEqual((run.ranks, self.progress(run)[:2]), ([0], (300, 2)))
                self.assertGreaterEqual(int(run.row("processes")["peak"]), 3)
                self.assertGreater(int(run.row("workers.anon")["peak"]), MIB)

    def test_copy_on_write(self):
        row = self.loop("copy_on_write", status=1).row("workers.anon")
        self.assertEqual((row["verdict"], row["kind"]), ("fail", "copy-on-write"))

    def test_a_leak_as_small_as_the_flight_recorder_fails_on_its_own_rank(self):
        run = self.loop("spawned", status=1)
        self.assertEqual((run.ranks, run.failures), ([0, 1], {(1, "host.heap")}))
        self.assert_blames(run, KEEP, "train", ranks=(1,))

    def test_an_elastic_restart(self):
        run = self.live("--", *torchrun("--max-restarts", "1"), LOOPS, "restarted", status=1)
        self.assertEqual((run.ranks, {rank for rank, _ in run.failures}), ([0, 1], {1}))
        self.assert_blames(run, KEEP, "train", ranks=(1,))
        self.assertEqual(self.progress(run, 1)[0], 500)

    def test_lightning(self):
        run = self.loop("lightning", status=1)
        self.assert_blames(run, KEEP, "validation")
        self.assertEqual(self.progress(run)[:2], (300, 11))
        self.assertIn("checkpoint", self.progress(run)[2])

    def test_transformers(self):
        run = self.loop("transformers", status=1)
        self.assert_blames(run, KEEP, "validation")
        self.assertEqual(self.progress(run)[:2], (200, 9))
        self.assertIn("checkpoint", self.progress(run)[2])

    def test_cuda_counters_go_by_the_visible_device(self):
        run = self.loop("made_up_gpu", env={"CUDA_VISIBLE_DEVICES": "3"}, status=1)
        self.assertEqual((run.failures, run.row("host.pinned")["peak"]), ({(0, "device3.allocated")}, "4096"))
        self.assert_near(run.row("device3.allocated")["rate"], MIB)
        self.assert_near(run.row("device3.allocated")["exhausted_at"], 1024)

    def on_stand_in(self, loop, **settings):
        if not (STAND_IN / "libcuda.so.1").exists():
            self.skipTest("the stand-in was not built")
        for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
            (self.scratch / name).symlink_to(STAND_IN / name)
        overlay = STAND_IN / "overlay" / "liboverlay.so.1"
        stand_in = {
            "LD_LIBRARY_PATH": str(self.scratch),
            "STAND_IN_LEDGER": str(self.scratch / "ledger"),
            "CUDA_VISIBLE_DEVICES": "2",
        }
        # PyTorch brings the real CUPTI, which needs a real driver.
        command = ("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{overlay}" exec "$@"', "sh", PYTHON, LOOPS, loop)
        return self.live("--no-cupti", "--timeout", "200s", "--", *command, env=stand_in, **settings)

    def test_an_allocator_that_calls_python_does_not_hang(self):
        run = self.on_stand_in("allocator_in_python")
        self.assertEqual(run.stdout, "72\n", run.stderr)
        self.assertNotIn("cannot see", run.stderr)

    def test_the_line_of_a_cuda_tensor_and_not_of_its_segment(self):
        run = self.on_stand_in("cuda_tensors", status=1)
        self.assertEqual(
            (run.sites[0]["metric"], run.sites[0]["site"]), ("device2.allocated", marked_line(LOOPS, "keeps a tensor"))
        )
        self.assert_near(run.row("device2.allocated")["rate"], 80_384, 0.01)
        self.assertEqual(run.row("device2.used")["kind"], "device-tensors")
        facts = json.loads((run.folder / "watchers" / "0.json").read_text())["ranks"]["0"]
        self.assertEqual(facts["device2.limit"], run.stdout.strip())

    def test_the_jobs_own_profiler_still_hears_of_allocations(self):
        self.assertEqual(self.loop("profiled").stdout, "4000\n")


if __name__ == "__main__":
    unittest.main()
