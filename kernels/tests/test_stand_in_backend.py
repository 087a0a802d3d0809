"""The CUDA backend against the stand-in, and the stand-in against code that a GPU would punish."""

import unittest

from gpu_support import PROGRAMS, GpuCase, faults, skip_without_device
from support import mpirun

SCENARIO = ("loss-accumulation", "--variant", "fixed", "--backend", "cuda")


class Strictness(GpuCase):
    def misuse(self, what, ranks=1):
        done = self.execute(*mpirun(ranks), PROGRAMS / "misuse", what)
        return done.stdout + done.stderr

    def test_correct_use_passes(self):
        self.assertEqual(self.misuse("nothing"), "nothing\n")

    def test_each_misuse_is_an_error(self):
        for what, ranks, message in (
            ("touch", 1, "the host touched device memory"),
            ("early", 1, "before synchronising"),
            ("overwrite", 1, "before synchronising"),
            ("pointer", 1, "an illegal memory access"),
            ("overrun", 1, "an illegal memory access"),
            ("shape", 1, "an invalid launch shape"),
            ("mismatch", 2, "collectives do not match"),
            ("share", 2, "invalid usage"),
        ):
            with self.subTest(what):
                self.assertIn(message, self.misuse(what, ranks))


class Conformance(GpuCase):
    def conform(self, backend, ranks, **options):
        return self.execute(*mpirun(ranks), PROGRAMS / "conformance", backend, **options)

    def test_the_backend_conforms(self):
        for ranks, devices in ((1, 1), (4, 4), (3, 2)):
            done = self.conform("cuda", ranks, env={"STAND_IN_DEVICES": str(devices)})
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertEqual(done.stdout.count("survives_running_out passed"), ranks)

    def test_planted_faults_are_caught(self):
        for planted, message in (
            ("download", "before synchronising"),
            ("upload", "before synchronising"),
            ("pointer", "a pointer belongs to another device"),
            ("device", "a stream of another device"),
        ):
            with self.subTest(planted):
                done = self.conform(f"planted-{planted}", 2)
                self.assertNotEqual(done.returncode, 0)
                self.assertIn(message, done.stderr)


class Running(GpuCase):
    def test_ranks_share_a_gpu_as_their_nccl_allows(self):
        for environment, way in (
            (faults(), "NCCL_HOSTID"),
            (faults("nccl-2.30"), "NCCL_MULTI_RANK_GPU_ENABLE"),
            (faults("nccl-2.30", NCCL_MULTI_RANK_GPU_ENABLE="0"), "NCCL_HOSTID"),
        ):
            run = self.live(*SCENARIO, "--devices", "1", "--epochs", "3", ranks=2, env=environment, status=0)
            self.assertEqual(run.manifest["versions"]["gpu.sharing"], way)

    def test_collectives_are_warm_before_the_first_step(self):
        run = self.live(*SCENARIO, "--epochs", "3", ranks=2, status=0)
        self.assertNotIn("gpu.sharing", run.manifest["versions"])
        self.assertEqual(len({row["value"] for row in run.curve("device1.live", 1) if 0 < int(row["step"]) < 60}), 1)
        self.assertIn("none of these figures is a GPU's", run.stderr)

    def test_one_ranks_failure_ends_all_and_is_named(self):
        for fault, message, aborts in (
            ("blas-start", "cuBLAS did not start", 0),
            ("nccl-start", "ncclCommInitRank", 2),
            ("out-of-memory=4", "out of memory on device 1", 3),
            ("launch-failure=200", "a launch failure", 3),
            ("nccl-remote-error=40", "a collective: remote error", 3),
        ):
            with self.subTest(fault):
                run = self.live(*SCENARIO, ranks=3, env=faults(fault, rank=1), status=4)
                self.assertEqual(
                    (run.stderr.count(message), run.stderr.count("ncclCommAbort")), (1, aborts), run.stderr
                )
                self.assertEqual(run.manifest["ended"]["summary"], "rank 1 exited with status 1")

    def test_no_rank_waits_for_an_id_that_does_not_come(self):
        self.assertIn("ncclGetUniqueId", self.live(*SCENARIO, ranks=2, env=faults("nccl-id"), status=4).stderr)

    def test_a_hang_ends_at_the_deadline(self):
        run = self.live(*SCENARIO, ranks=2, env=faults("nccl-hang=40", rank=1, MEMCURVE_DEADLINE_S="2"), status=4)
        self.assertIn("did not finish in 2 s", run.stderr)
        self.assertIn("has to be seconds", self.live(*SCENARIO, env={"MEMCURVE_DEADLINE_S": "soon"}, status=4).stderr)

    def test_a_driver_without_a_usable_gpu(self):
        for environment, cause in (
            (faults("old-driver"), "does not match"),
            ({"CUDA_VISIBLE_DEVICES": ""}, "no CUDA-capable"),
        ):
            self.assertIn(cause, self.live(*SCENARIO, env=environment, status=77).stderr)
            run = self.live("loss-accumulation", ranks=2, env=environment, status=1)
            self.assertEqual((run.manifest["backend"], run.stderr.count("the CPU backend was used")), ("cpu", 1))


if __name__ == "__main__":
    skip_without_device()
    unittest.main()
