"""The scenarios' options, and what is promised of single scenarios beyond their predictions."""

import re
import resource
import subprocess
import sys
import unittest

from support import BUILD, MIB, Case

TESTS = BUILD / "scenarios" / "tests"
CPU = ("--backend", "cpu")
MEASURES_NCCL = """
import ctypes, sys
class Books(ctypes.Structure):
    _fields_ = [("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2)]
nccl, books = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None).mallinfo2
books.restype = Books
def use(pairs):
    for _ in range(pairs):
        nccl.ncclGroupStart(), nccl.ncclGroupEnd()
    return books().in_use
before = use(10)
print((use(10000) - before) / 10000)
"""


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
        self.assertEqual(automatic.stderr.count("the CPU backend was used"), bool(run.status))

    def test_one_that_ends_leaves_the_mpi_folders_of_another_alone(self):
        words = ("env", f"TMPDIR={self.scratch}", BUILD / "lib/memcurve/scenarios/steady", "--backend", "cpu")
        running = self.start(*words, "--epochs", "99999", stdout=subprocess.PIPE)
        running.stdout.readline()
        folders = set(self.scratch.glob("ompi*/**"))
        if not folders:
            self.skipTest("this MPI keeps no folder")
        self.assertEqual(self.execute(*words, "--steps", "1").returncode, 0)
        self.assertEqual(set(self.scratch.glob("ompi*/**")), folders)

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


class Promises(Case):
    def test_a_run_can_be_repeated_from_its_run_json_to_the_byte(self):
        def at_steps(run, rank):
            return {
                row["step"]: row["value"]
                for row in reversed(run.curve(f"device{rank}.allocated", rank))
                if row["step"] != "0"
            }

        first = self.live("validation-buffers", *CPU, "--seed", "7", "--scale", "2", "--epochs", "9", ranks=3, status=1)
        manifest = first.manifest
        again = self.live(manifest["scenario"], *manifest["command"][1:], ranks=manifest["ranks"], status=1)
        self.assertEqual(first.stdout, again.stdout)
        for rank in range(3):
            self.assertEqual(at_steps(first, rank), at_steps(again, rank))
            self.assertEqual(len(at_steps(first, rank)), 180)

    def test_scale_multiplies_the_model_and_the_shipped_levels(self):
        small, large = (self.live("resume-on-device", *CPU, "--epochs", "2", "--scale", n, status=1) for n in (1, 9))
        self.assert_near(large.row("device0.allocated")["level"], 9 * float(small.row("device0.allocated")["level"]))
        self.live("resume-on-device", *CPU, "--epochs", "2", "--scale", "9", "--variant", "fixed", status=0)

    def test_a_twist_that_the_scenario_lacks(self):
        self.assertIn("has only fresh-start", self.live("resume-host-growth", "--with", "fresh", status=2).stderr)

    def test_late_oom_dies_in_epoch_74_as_15_epochs_foretell(self):
        for options, ranks in (([], 1), (["--devices", "1"], 2)):
            run = self.live("late-oom", *CPU, "--epochs", "15", *options, ranks=ranks, status=1)
            for metric in ("device0.live", "device0.used"):
                row = run.row(metric)
                self.assertEqual((row["per"], row["kind"]), ("epoch", "outside-framework"))
                self.assert_near(row["exhausted_at"], 74, 0.03)
        run = self.live("late-oom", *CPU, status=1)
        self.assertIn("epoch 74, step 1481: out of memory on device 0", run.stderr)
        self.assertEqual(run.curve("device0.live")[-1]["step"], "1480")

    def test_descriptors_are_forecast_against_one_processs_limit(self):
        def lower_limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))

        run = self.live("worker-descriptors", *CPU, preexec_fn=lower_limit, status=1)
        self.assertLessEqual({(0, "fds"), (0, "processes"), (0, "host.shared")}, run.failures)
        died = self.live("worker-descriptors", *CPU, "--epochs", "200", preexec_fn=lower_limit, status=1)
        self.assertIn("Too many open files", died.stderr)
        row = run.row("fds")
        epochs = float(row["exhausted_at"]) / (20 if row["per"] == "step" else 1)
        self.assert_near(epochs, died.stdout.count("epoch "), 0.15)

    def test_copy_on_write_leaves_the_parent_flat(self):
        run = self.live("worker-copy-on-write", *CPU, status=1)
        self.assertEqual(run.failures, {(0, "workers.anon"), (0, "host.anon")})
        self.assertEqual((run.row("main.heap")["verdict"], run.row("host.anon")["kind"]), ("pass", "copy-on-write"))

    def test_fragmentation_and_communicators_are_named(self):
        run = self.live("device-fragmentation", *CPU, status=1)
        self.assertEqual(run.row("device0.reserved")["kind"], "device-cache")
        self.assert_near(run.row("device0.reserved")["rate"], 9 * float(run.row("device0.allocated")["rate"]))
        run = self.live("communicator-churn", *CPU, status=1)
        self.assertEqual(
            [run.row(f"device0.{name}")["verdict"] for name in ("allocated", "reserved", "used")],
            ["pass", "pass", "fail"],
        )

    def test_the_installed_nccl_is_judged_as_another_process_measures_it(self):
        run = self.live("nccl-group-calls", *CPU, env={"LD_DEBUG": "libs"})
        if run.status == 77:
            self.skipTest("there is no NCCL")
        library = re.search(r"calling init: (\S*libnccl\S*)", run.stderr)[1]
        loss = float(self.execute(sys.executable, "-c", MEASURES_NCCL, library).stdout)
        print(f"NCCL {run.manifest['versions']['nccl']} loses {loss} bytes a pair")
        self.assertEqual(run.status, loss >= 16)
        if run.status:
            self.assert_near(run.row("host.heap")["rate"], loss)
            self.assertRegex(run.sites[0]["library"], "^libnccl")


if __name__ == "__main__":
    unittest.main()
