"""The harness's NVML and CUPTI code against each way in which a driver is documented to answer."""

import unittest

from sites_support import most

from gpu_support import PROGRAMS, STAND_IN, GpuCase, faults, skip_without_device
from support import MIB, ROOT, marked_line, read_csv

JOB = (PROGRAMS / "known-allocations", "plain", "keep", "6")
SLOW_JOB = (*JOB[:-1], "15")  # NVML is polled, and a busy machine delays a poll by a tenth of a second
SOURCE = ROOT / "kernels" / "tests" / "known_allocations.c"
CONTEXT = 128 * MIB


def device_metrics(run, rank=0):
    return {row["metric"] for row in run.verdicts if row["metric"].startswith("device") and int(row["rank"]) == rank}


class Probes(GpuCase):
    def watch(self, environment, *options, status=1, job=JOB):
        return self.live(*options, "--", *job, env=environment, status=status)

    def assert_exact(self, run, device):
        self.assertEqual(device_metrics(run), {f"device{device}.{name}" for name in ("live", "used", "unattributed")})
        self.assert_near(run.row(f"device{device}.used")["rate"], 2 * MIB, 0.15)
        self.assert_near(run.row(f"device{device}.unattributed")["level"], CONTEXT, 0.05)
        self.assert_near(run.row(f"device{device}.used")["exhausted_at"], (4096 - 128) / 2, 0.2)
        self.assertNotIn("total", run.stderr)

    def test_devices_are_numbered_as_by_nvidia_smi(self):
        for environment, device in (
            ({"CUDA_VISIBLE_DEVICES": "2,0"}, 2),
            ({"CUDA_VISIBLE_DEVICES": "GPU-a1b2c3d4"}, 1),
            (faults("reversed-order", CUDA_VISIBLE_DEVICES="0"), 3),
            (faults("nvml-mig", CUDA_VISIBLE_DEVICES="MIG-a2b3c4d5"), 3),
        ):
            with self.subTest(environment):
                self.assert_exact(self.watch(environment, job=SLOW_JOB), device)

    def test_lists_of_every_kind(self):
        old = {"LD_LIBRARY_PATH": f"{STAND_IN / 'old'}:{STAND_IN}"}
        for environment in (
            faults("nvml-crowd"),
            faults("nvml-mps"),
            faults("nvml-listed-twice"),
            faults("nvml-crowd", **old),
        ):
            with self.subTest(environment):
                self.assert_exact(self.watch(environment, job=SLOW_JOB), 0)

    def test_the_total_is_used_where_nothing_else_can_be_had(self):
        for fault, options in (
            ("nvml-host-pids", []),
            ("nvml-host-pids", ["--no-cupti"]),
            ("nvml-zero", ["--no-cupti"]),
            ("nvml-unavailable", []),
            ("nvml-no-list", []),
        ):
            with self.subTest(fault=fault, options=options):
                run = self.watch(faults(fault, "nvml-crowd", CUDA_VISIBLE_DEVICES="1"), *options)
                self.assertIn("device1.used is that device's total", run.stderr)
                self.assertEqual(device_metrics(run) - {"device1.live"}, {"device1.used"})
                self.assert_near(run.row("device1.used")["rate"], 2 * MIB, 0.15)

    def test_what_cannot_be_read_is_absent_and_said(self):
        for names, notice in (
            (["nvml-start"], "driver and library do not match"),
            (["nvml-no-list", "nvml-no-memory"], "device0.used is missing"),
            (["nvml-no-permission"], "device0.used is missing"),
        ):
            with self.subTest(names):
                run = self.watch(faults(*names))
                self.assertEqual(device_metrics(run), {"device0.live"})
                self.assertIn(notice, run.stderr)

    def test_a_gpu_that_is_lost_leaves_no_zeros(self):
        run = self.watch(faults("nvml-gpu-lost=200"))
        self.assertIn("device0.used is missing", run.stderr)
        self.assertGreaterEqual(min(int(row["value"]) for row in run.curve("device0.used")), CONTEXT)

    def test_cupti_that_cannot_be_had(self):
        for environment, notice in (
            (faults("cupti-taken"), "another profiler holds CUPTI"),
            (faults("cupti-start"), "CUPTI did not start"),
            (faults("cupti-refuses=5"), "CUPTI refused"),
            ({"MEMCURVE_CUPTI": "/no/such/file"}, "libcupti was not found"),
            ({"CUDA_INJECTION64_PATH": "/another/tool.so"}, "another tool has set"),
        ):
            with self.subTest(notice):
                run = self.watch(environment)
                self.assertEqual(device_metrics(run), {"device0.used"})
                self.assertIn(notice, run.stderr)

    def test_a_callback_that_cupti_does_not_know_costs_only_its_own_kind(self):
        for callback, notice in (271, None), (38, "CUPTI does not report cuMemFreeHost"):
            with self.subTest(callback):
                run = self.watch(faults(f"cupti-unknown-id={callback}"))
                self.assert_near(run.row("device0.live")["rate"], 2 * MIB, 0.01)
                self.assertEqual(bool(run.curve("host.pinned")), not notice)
                self.assertIn(notice, run.stderr) if notice else self.assertNotIn("CUPTI", run.stderr)
        run = self.watch(faults("cupti-unknown-id=245"), job=(JOB[0], "plain", "free", "1"), status=0)
        self.assertEqual(run.curve("device0.live"), [])

    def test_the_host_heap_that_device_blocks_keep_is_no_finding_of_its_own(self):
        run = self.watch({})
        self.assert_near(run.row("host.heap")["rate"], 1024)
        (finding,) = (row for row in read_csv(run.folder / "findings.csv") if row["verdict"] == "fail")
        self.assertEqual((finding["metric"], finding["site"]), ("device0.live", marked_line(SOURCE, "plain")))

    def test_memory_in_a_locality_domain_is_its_devices(self):
        run = self.watch({}, job=(JOB[0], "local", "keep", "2"))
        self.assert_near(run.row("device0.live")["rate"], 2 * MIB, 0.01)
        self.assertEqual({row["value"] for row in run.curve("host.pinned")}, {"0"})
        (site,) = (site for site in run.sites if site["metric"] == "device0.live")
        self.assertEqual(site["site"], marked_line(SOURCE, "virtual"))
        self.assertNotRegex(site["stack"], r"memcurve\.h|cupti|ledger\.c")

    def test_tensors_from_the_drivers_pool_have_their_line(self):
        run = self.watch({"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}, job=(JOB[0], "pooled", "keep", "2"))
        self.assertGreater(most(run, "device0.allocated", marked_line(SOURCE, "pooled")), 200 * MIB)
        self.assertEqual(run.curve("device0.allocated"), [], "the counter itself is the adapter's to set")

    def test_a_cupti_that_grows_even_when_let_go_is_not_the_jobs_fault(self):
        run = self.watch(faults("cupti-keeps-growing"), job=(JOB[0], "plain", "graph", "4"), status=0)
        self.assertGreater(int(run.curve("host.heap")[-1]["value"]), MIB)

    def test_the_outside_view_alone(self):
        run = self.watch({}, "--no-agent", job=(*JOB[:3], "20"))
        self.assertEqual((device_metrics(run), run.row("device0.used")["verdict"]), ({"device0.used"}, "fail"))

    def test_a_job_without_cuda_is_not_charged_with_strangers(self):
        run = self.watch(faults("nvml-crowd", "nvml-host-pids"), job=("sleep", "0.5"), status=3)
        self.assertEqual(device_metrics(run), set())

    def test_a_stray_context_on_device_0_shows(self):
        run = self.live("resume-on-device", "--backend", "cuda", "--max-skew", "device*.used=16MiB", ranks=3, status=1)
        for rank in (1, 2):
            self.assertEqual(run.row("device0.used", rank)["exceeded"], "skew")
            self.assert_near(run.row("device0.used", rank)["level"], CONTEXT)

    def test_ranks_that_each_see_one_gpu_do_not_share_it(self):
        script = (
            'CUDA_VISIBLE_DEVICES=$((3 - ${OMPI_COMM_WORLD_RANK:-$PMI_RANK})) exec "$0" --backend cuda --variant fixed'
        )
        scenario = STAND_IN.parent / "lib" / "memcurve" / "scenarios" / "loss-accumulation"
        run = self.live("--max-skew", "device*=64MiB", "--", "sh", "-c", script, scenario, ranks=2, status=0)
        self.assertNotIn("gpu.sharing", run.manifest["versions"])
        self.assertEqual(
            [{name[:7] for name in device_metrics(run, rank)} for rank in (0, 1)], [{"device3"}, {"device2"}]
        )

    def test_doctor(self):
        healthy = self.memcurve("doctor", status=0).stdout
        for line in (r"yes +device3.used +memcurve stand-in", r"yes +device call sites", r"yes +--backend cuda"):
            self.assertRegex(healthy, line)
        self.assertRegex(
            self.memcurve("doctor", env=faults("nvml-no-list")).stdout, r"no +device0.used.*\n.*only its total"
        )
        self.assertRegex(
            self.memcurve("doctor", env=faults("nvml-start")).stdout, r"no +the driver's view.*do not match"
        )
        self.assertFalse((self.scratch / "ledger").read_bytes().strip(b"\0"), "the harness made a context")


if __name__ == "__main__":
    skip_without_device()
    unittest.main()
