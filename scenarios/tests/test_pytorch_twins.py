"""The four bugs in real PyTorch and Ignite, on the CPU."""

import unittest

from pytorch_support import PYTHON, TorchCase, torchrun
from support import ROOT, marked_line, read_csv

TWINS = ROOT / "scenarios" / "pytorch"


def printed(run):
    """Return the lines in sorted order, since those of several ranks come in any."""
    return sorted(run.stdout.splitlines())


class Twins(TorchCase):
    def both(self, name, launcher=lambda: [PYTHON], status=1):
        leaky = self.live("--", *launcher(), TWINS / name, status=status)
        fixed = self.live("--", *launcher(), TWINS / name, "--variant", "fixed", status=0)
        self.assertEqual(printed(leaky), printed(fixed))
        self.assertTrue(printed(leaky))
        return leaky, fixed

    def assert_held(self, run, name, holder, advice):
        first = read_csv(run.folder / "findings.csv")[0]
        self.assertEqual((first["holder"], first["retained_at"]), (holder, marked_line(TWINS / name, "retains")))
        self.assertIn(advice, first["advice"])

    def test_loss_accumulation_on_two_ranks(self):
        leaky, fixed = self.both("loss_accumulation.py", torchrun)
        self.assert_blames(leaky, marked_line(TWINS / "loss_accumulation.py"), "train", ranks=(0, 1))
        self.assert_held(leaky, "loss_accumulation.py", "total", "detach")
        self.assertEqual(fixed.ranks, [0, 1])
        self.assertIn("flight recorder", " ".join(site["excused"] for site in fixed.sites))
        self.assertTrue((fixed.folder / "curves" / "launcher-0.csv").exists())

    def test_handler_registration(self):
        leaky, _ = self.both("handler_registration.py")
        self.assert_blames(leaky, marked_line(TWINS / "handler_registration.py"), "train")
        self.assert_held(leaky, "handler_registration.py", "engine._event_handlers[Events.EPOCH_COMPLETED]", "once")
        self.assertEqual((self.progress(leaky)[:2], leaky.row("host.heap")["per"]), ((400, 16), "epoch"))
        self.assert_near(leaky.row("host.heap")["rate"], 4 * (65 * 256 + 257 * 256 + 257 * 10))

    def test_resume_on_device(self):
        leaky, fixed = self.both("resume_on_device.py", status=0)
        rows = self.memcurve("compare", fixed.folder, leaky.folder, "--format", "csv", status=1).verdicts
        self.assertIn(("host.heap", "level", "fail"), [(row["metric"], row["measure"], row["verdict"]) for row in rows])
        self.memcurve("compare", leaky.folder, fixed.folder, status=0)
        self.assertEqual([row["holder"] for row in read_csv(leaky.folder / "findings.csv") if row["holder"]], [])
        self.assertIn("resume", self.progress(leaky)[2])

    def test_validation_buffers(self):
        script = TWINS / "validation_buffers.py"
        leaky, _ = self.both(script.name)
        self.assert_blames(leaky, marked_line(script), "validation")
        self.assert_held(leaky, script.name, "results", "no_grad")
        self.assertIn("checkpoint", self.progress(leaky)[2])
        self.assertEqual(leaky.stdout, self.execute(PYTHON, script).stdout)


if __name__ == "__main__":
    unittest.main()
