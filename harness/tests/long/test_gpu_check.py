"""ci/gpu-check, rehearsed on the stand-in, so that it works on the day when there is a GPU."""

import re
import unittest

from support import BUILD, ROOT, Case


class Rehearsal(Case):
    def test_every_step_that_can_run_without_a_gpu_passes(self):
        if not (BUILD / "stand-in" / "libcuda.so.1").exists():
            self.skipTest("the stand-in is built only where nvcc, NCCL, cupti.h and nvml.h are found")
        out = self.scratch / "check"
        words = (ROOT / "ci" / "gpu-check", "--built", "--stand-in", "--out", out)
        done = self.execute(*words, env={"MEMCURVE_BUILD_DIR": str(BUILD)})
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        summary = (out / "summary.md").read_text()
        self.assertIn("no figure here comes from a GPU", summary)
        passed = dict(re.findall(r"^\| ([a-z ]+) \| passed \| \d+ \| (.*) \|$", summary, re.M))
        self.assertEqual(set(passed), {"doctor", "kernels", "known allocations", "peaks", "scenarios", "overhead"})
        self.assertRegex(passed["peaks"], r"gathered-save\.c:\d+ \(optimizer\)")
        self.assertRegex(passed["peaks"], r"micro-batch-outputs\.c:\d+ \(activations\)")


if __name__ == "__main__":
    unittest.main()
