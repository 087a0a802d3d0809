"""Holds each scenario to what its mechanism predicts: test_scenarios.py [SCENARIO VARIANT RANKS]"""

import json
import sys
import unittest

from support import BUILD, MIB, ROOT, Case, marked_line

TESTS = BUILD / "scenarios" / "tests"
EPOCHS = 16


class Scenario(Case):
    def __init__(self, scenario, variant, ranks):
        super().__init__("leaky" if variant == "leaky" else "fixed")
        self.scenario, self.ranks = scenario, int(ranks)

    def run_variant(self, variant, status):
        kept = self.scratch / variant
        options = ("--variant", variant, "--backend", "cpu", "--checkpoints", kept)
        run = self.live(self.scenario, *options, ranks=self.ranks, status=status)
        self.assertEqual(run.manifest["ended"]["how"], "finished")
        self.assertEqual((run.manifest["devices"], run.ranks), ("emulated", list(range(self.ranks))))
        self.assertIn("emulated", run.stderr)
        self.assertEqual(run.stdout.count("epoch "), EPOCHS)
        return run, {path.name: path.read_bytes() for path in kept.iterdir()}

    def expect_growth(self, run, metric, rate, per, phase):
        for rank in range(self.ranks):
            row = run.row(metric.format(rank), rank)
            self.assertEqual((row["verdict"], row["per"], row["phase"]), ("fail", per, phase))
            self.assert_near(row["rate"], rate)
            site = next(site for site in run.sites if int(site["rank"]) == rank)
            self.assertEqual(site["site"], marked_line(ROOT / "scenarios" / f"{self.scenario}.c"))
        self.assertEqual({name.startswith("host") for _, name in run.failures}, {metric.startswith("host")})

    def expect_copies_on_device_0(self, run, checkpoint):
        self.assertEqual(run.failures, {(rank, "device0.allocated") for rank in range(self.ranks)})
        for rank in range(self.ranks):
            row = run.row("device0.allocated", rank)
            self.assertEqual((row["shape"], row["rate"], row["phase"]), ("flat", "0", "resume"))
            self.assertIn("skew" if rank else "peak", row["exceeded"])
            self.assert_near(row["level"], checkpoint if rank else checkpoint * 7 / 3, 0.01)

    def leaky(self):
        predicted = json.loads(self.execute(TESTS / "predict").stdout)
        run, _ = self.run_variant("leaky", 1)
        if self.scenario == "loss-accumulation":
            self.expect_growth(run, "host.heap", predicted["graph"], "step", "train")
        elif self.scenario == "handler-registration":
            self.expect_growth(run, "device{}.allocated", 2 * predicted["weights"], "epoch", "setup")
        elif self.scenario == "validation-buffers":
            self.expect_growth(run, "device{}.allocated", predicted["activations"], "epoch", "validation")
        else:
            self.assertEqual(self.scenario, "resume-on-device")
            self.expect_copies_on_device_0(run, 3 * predicted["weights"])

    def fixed(self):
        (run, checkpoints), (leaky, leaky_checkpoints) = self.run_variant("fixed", 0), self.run_variant("leaky", 1)
        self.assertEqual({row["verdict"] for row in run.verdicts}, {"pass"})
        self.assertEqual(run.stdout, leaky.stdout)
        self.assertTrue(checkpoints == leaky_checkpoints and (checkpoints or self.scenario == "loss-accumulation"))
        if self.scenario == "validation-buffers":
            self.assertEqual(run.row("device0.allocated")["shape"], "steps")


class Options(Case):
    def test_on_one_device_the_peak_shows_the_kept_checkpoint(self):
        options = ("resume-on-device", "--backend", "cpu", "--devices", "1")
        run = self.live(*options, ranks=2, status=1)
        self.assertEqual([run.row("device0.allocated", rank)["exceeded"] for rank in (0, 1)], ["peak", "peak"])
        self.live(*options, "--variant", "fixed", ranks=2, status=0)

    def test_the_forecast_meets_a_real_out_of_memory_error(self):
        options = ("validation-buffers", "--backend", "cpu", "--device-memory", 60 * MIB)
        forecast = self.live(*options, status=1).row("device0.allocated")
        run = self.live(*options, "--epochs", "200", ranks=2, status=1)
        self.assertIn("out of memory on device", run.stderr)
        self.assertEqual(run.manifest["ended"]["how"], "failed")
        self.assert_near(forecast["exhausted_at"], run.stdout.count("epoch ") + 1)

    def test_a_crash_is_no_caught_leak(self):
        self.live("loss-accumulation", "--backend", "cpu", "--device-memory", "1MiB", ranks=2, status=4)

    def test_cuda_runs_or_says_why_not(self):
        run = self.live("loss-accumulation", "--backend", "cuda", "--variant", "fixed", ranks=2)
        self.assertEqual(run.stderr.count("--backend cuda cannot run here"), {0: 0, 77: 1}[run.status])
        automatic = self.live("loss-accumulation", status=1)
        self.assertEqual(automatic.manifest["backend"], "cpu" if run.status else "cuda")

    def test_steps_epochs_and_seed(self):
        options = ("loss-accumulation", "--backend", "cpu", "--variant", "fixed")
        run = self.live(*options, "--steps", "50", "--epochs", "4", "--seed", "3", status=0)
        self.assertEqual([run.curve("host.heap")[-1][column] for column in ("step", "epoch")], ["50", "4"])
        self.assertNotEqual(run.stdout, self.live(*options, "--steps", "50", "--epochs", "4").stdout)
        self.live(*options, "--steps", "5", status=3)

    def test_64_bytes_a_step_are_found_in_1000_steps(self):
        command = ("--max-growth", "host.heap=48B/step", "--", TESTS / "drip", "--backend", "cpu", "--steps", "1000")
        run = self.live(*command, ranks=2, status=1)
        self.assertEqual(run.failures, {(0, "host.heap"), (1, "host.heap")})
        self.assert_near(run.row("host.heap")["rate"], 72)
        self.live(*command, "--variant", "fixed", ranks=2, status=0)


if __name__ == "__main__":
    suite = Scenario(*sys.argv[1:]) if sys.argv[1:] else unittest.defaultTestLoader.loadTestsFromTestCase(Options)
    sys.exit(not unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful())
