"""One finding for each cause. The runs are made up; those with a GPU have the sizes that were seen on a real one."""

import csv
import json
import random
import sys
import unittest

from junitparser import Failure, JUnitXml
from made_up import GIB, Rank, line, native, python, write_csv, write_job

from support import KIB, MIB, ROOT, Case, marked_line, read_csv

TENSOR = (native("c10::make_intrusive<c10::TensorImpl>"), native("at::detail::empty_generic"))
HEURISTICS = (native("?", "libcublasLt.so.13"), native("cublasLtSSSMatmulAlgoGetHeuristic", "libcublasLt.so.13"))
ATTENTION = native("at::native::run_cudnn_SDP_fprop", "libtorch_cuda.so")
PRIMITIVE = (native("dnnl::impl::primitive_t::create_primitive_common"), native("dnnl_primitive_create"))
CUPTI = (native("?", "libcupti.so.13"), native("cuGraphLaunch", "libcuda.so.1"))


def keeps_tensors(rate=4 * MIB, steps=300, device=0):
    rank = Rank(steps, device).grows("allocated", rate, line(8))
    return rank.grows("host.heap", KIB, *TENSOR, line(8)).grows("host.heap", 450, *TENSOR, line(12))


class Findings(Case):
    def answer(self, *ranks, status=1, options=(), **host):
        """Return the rows of findings.csv, having checked that all reports agree with them."""
        self.runs += 1
        self.folder = write_job(self.scratch / f"run-{self.runs}", *ranks, **host)
        self.text = self.memcurve("report", self.folder, *options, status=status).stdout
        self.verdicts = {(row["rank"], row["metric"]): row for row in read_csv(self.folder / "verdict.csv")}
        rows = read_csv(self.folder / "findings.csv")
        for verdict in ("fail", "inconclusive"):
            in_findings = any(row["verdict"] == verdict for row in rows)
            if in_findings or any(row["verdict"] == verdict for row in self.verdicts.values()):
                self.assertTrue(in_findings and status != 0, self.text)
                break
        if status == 1:
            self.assertEqual(self.text.splitlines()[-1], rows[0]["summary"])
        return rows

    def assert_is(self, row, **expected):
        self.assertEqual({key: row[key] for key in expected}, expected, self.text)


class Joining(Findings):
    def test_kept_tensors_lead_their_host_heap_and_name_the_death(self):
        rank = keeps_tensors(steps=1012).holds("kept", "allocated", 4 * MIB, 12).dies("device-memory")
        rank.facts["device0.limit"] = 4 * GIB
        (row,) = self.answer(rank)
        self.assert_is(row, metric="device0.allocated", kind="device-tensors", ended_job="yes", capacity=str(4 * GIB))
        self.assert_is(row, site="/job/train.py:8", holder="kept", retained_at="/job/train.py:12", stretch="steps")
        self.assertLessEqual({"device0.reserved", "device0.used", "host.heap"}, set(row["effects"].split()))
        self.assert_near(row["exhausted_at"], 1012, 0.01)
        self.assertIn("The job died of this at step 1,012, at its limit of 4 GiB", self.text)
        self.assertIn("after it ran out of GPU memory", self.text)
        self.assertNotIn("detach", self.text)
        (suite,) = JUnitXml.fromfile(str(self.folder / "junit.xml"))
        failed = [case.name for case in suite if any(isinstance(result, Failure) for result in case.result)]
        self.assertEqual(failed, ["device0.allocated, rank 0"])
        self.assertIn("host.heap, rank 0", [case.name for case in suite])

    def test_the_smallest_tensors_lead_too_but_not_their_graphs(self):
        (row,) = self.answer(keeps_tensors(rate=512, steps=800))
        self.assert_is(row, metric="device0.allocated")
        node = native("torch::autograd::VariableType::(anonymous namespace)::addmm")
        (row,) = self.answer(keeps_tensors(rate=512, steps=800).grows("host.heap", 30 * KIB, node, line(8)))
        self.assert_is(row, metric="host.heap")
        self.assertIn("device0.allocated", row["effects"])
        self.assertIn("detach", row["advice"])

    def test_a_pool_that_is_only_counted_takes_the_line_of_its_host_objects(self):
        rank = Rank(device=0).grows("allocated", MIB).grows("host.heap", 2 * KIB, native("?", "libjax.so"), line(23))
        (row,) = self.answer(rank)
        self.assert_is(row, metric="device0.allocated", site="/job/train.py:23")
        self.assertNotIn("detach", row["advice"])

    def test_communicators_bring_threads_sockets_and_heap(self):
        def each(amount):
            return lambda step: amount * (step // 30)

        made, proxy = (native("ncclCommInit", "libnccl.so.2"), line(19)), native("ncclProxyService", "libnccl.so.2")
        rank = Rank(device=0).grows("live", each(400 * MIB), *made).grows("host.heap", each(20 * MIB), *made)
        (row,) = self.answer(rank.grows("threads", each(4), *made).grows("fds", each(20), proxy))
        self.assert_is(row, metric="device0.live", kind="outside-framework")
        self.assertIn("communicator", row["advice"])

    def test_shared_memory_its_descriptors_and_a_little_heap_are_one_cause(self):
        batch = (python("torch/multiprocessing/reductions.py"), line(10))
        rank = (
            Rank(600).grows("host.shared", 255 * KIB, *batch).grows("fds", 1, *batch).grows("host.heap", 461, line(3))
        )
        (row,) = self.answer(rank)
        self.assert_is(row, metric="host.shared", site="/job/train.py:10")
        rank.limits["fds"] = 1024
        (row,) = self.answer(rank)
        self.assert_is(row, metric="fds", capacity="1024")
        self.assertIn("clone", row["advice"])

    def test_what_malloc_holds_free_leads_a_leak_only_beyond_chance(self):
        for free, kind in ((60 * KIB, "live-heap"), (600 * KIB, "malloc-retention")):
            (row,) = self.answer(Rank().grows("host.heap", 20 * KIB, line(5)).grows("host.free", free))
            self.assert_is(row, kind=kind, site="/job/train.py:5")

    def test_a_mapping_that_is_shared_fills_the_host_once(self):
        def forecast(mapped_on, resident):
            rank = Rank().grows("host.shared", 128 * KIB, line(5)).grows("host.mapped", 128 * KIB, mapped_on)
            return float(self.answer(rank.grows("host.anon", resident))[0]["exhausted_at"])

        self.assert_near(forecast(line(5), 0), 128 * GIB / (128 * KIB), 0.02)
        self.assert_near(forecast(line(9), 128 * KIB), 128 * GIB / (256 * KIB), 0.02)

    def test_independent_causes_are_ordered_by_what_runs_out_first(self):
        rank = keeps_tensors().grows("host.heap", 500 * KIB, line(20)).grows("fds", 1, line(30))
        for limit, order in ((1024, "fds device0.allocated host.heap"), (2**20, "device0.allocated host.heap fds")):
            rank.limits["fds"] = limit
            self.assertEqual([row["metric"] for row in self.answer(rank)], order.split())

    def test_one_metric_has_two_causes_only_if_lines_and_holders_differ(self):
        rank = Rank().grows("host.heap", 192 * KIB, line(5)).grows("host.heap", 64 * KIB, line(9))
        self.assertEqual(len(self.answer(rank)), 1)
        self.assertRegex(self.text, r"train.py:5 .*75%.*\n.*train.py:9 .*25%")
        rank.holds("cache", "host.heap", 192 * KIB, 6).holds("history", "host.heap", 64 * KIB, 10)
        first, second = self.answer(rank)
        self.assert_is(first, holder="cache", site="/job/train.py:5")
        self.assert_is(second, holder="history", site="/job/train.py:9")
        self.assert_near(second["rate"], 64 * KIB)
        self.assertEqual((self.text.count("the job runs out"), self.text.count("Keep only")), (1, 1))
        self.assertIn("In all, 256 KiB per step are added", self.text)
        self.assertEqual(JUnitXml.fromfile(str(self.folder / "junit.xml")).failures, 2)
        same = Rank().grows("host.heap", 64 * KIB, line(5))
        self.assertEqual(len(self.answer(same.holds("a", "host.heap", 64 * KIB).holds("b", "host.heap", 64 * KIB))), 1)

    def test_threads_own_what_they_allocate_themselves_and_no_more(self):
        thread = ("", "/lib/python3.11/threading.py", 1038, "_bootstrap_inner", 2)
        for frames, metrics in (((line(4), thread), ["threads"]), ((line(20),), ["host.heap", "threads"])):
            rank = Rank().grows("threads", 0.2, line(9)).grows("host.heap", 30 * KIB, *frames)
            self.assertEqual([row["metric"] for row in self.answer(rank)], metrics)

    def test_descriptors_that_children_inherit_belong_to_the_processes(self):
        rank = Rank().grows("processes", 0.1, line(7)).grows("fds", 0.2, line(7)).grows("fds", 4)
        (row,) = self.answer(rank)
        self.assertIn("Processes are started", row["advice"])

    def test_a_line_that_was_first_read_late_may_have_jumped_before(self):
        doubling = Rank(3000).grows("host.heap", lambda step: 8 * KIB << step.bit_length(), line(14))
        folder = write_job(self.scratch / "run", doubling)
        readings = [(1, 0, 0, 0, 0), (1, 0, 0, 30, 16 * MIB), (1, 2800, 0, 56, 32 * MIB)]
        write_csv(folder / "stacks/rank-0-bytes.csv", "stack,step,epoch,time_s,bytes", readings)
        self.assertEqual(self.check(folder, status=1).row("host.heap")["verdict"], "fail")

    def test_a_line_that_was_read_only_at_the_ends_is_named(self):
        folder = write_job(self.scratch / "run", Rank(600).grows("host.heap", 20_000, line(3)))
        readings = [(1, 0, 0, 0, 0), (1, 13, 0, 0.26, 260_000), (1, 595, 0, 11.9, 11_900_000)]
        write_csv(folder / "stacks/rank-0-bytes.csv", "stack,step,epoch,time_s,bytes", readings)
        self.assertRegex(self.memcurve("check", folder, status=1).stdout, "allocated +/job/train.py:3")

    def test_many_ranks_take_no_more_lines_than_one(self):
        self.answer(keeps_tensors(steps=100))
        lines = len(self.text.splitlines())
        (row,) = self.answer(*(keeps_tensors((4 + i % 5) * MIB, 100, i % 8) for i in range(24)))
        self.assert_is(row, ranks="0-23", metric="deviceN.allocated")
        self.assertIn("GPU tensors grow 4 MiB to 8 MiB per step", self.text)
        self.assertEqual(len(self.text.splitlines()), lines)

    def test_ranks_that_leak_on_other_lines_have_other_causes(self):
        ranks = [Rank().grows("host.heap", rate * KIB, line(at)) for rate, at in ((50, 5), (90, 9), (50, 5))]
        self.assertEqual([row["ranks"] for row in self.answer(*ranks, Rank())], ["1", "0,2"])

    def test_native_growth_names_its_library_and_no_holder(self):
        rank = Rank().grows("host.heap", 100 * KIB, native("decode", "libcodec.so.1"), line(8))
        rank.holds("", "host.heap", 100 * KIB, kind="none", id="none").holds("losses", "host.heap", 32, 9)
        (row,) = self.answer(rank)
        self.assert_is(row, holder="", library="libcodec.so.1")
        self.assertIn("no Python object that your variables lead to; the memory is taken in libcodec.so.1", self.text)


class Caches(Findings):
    def test_a_bounded_cache_warns_with_its_bound_unless_a_limit_is_set(self):
        rank = Rank(1500, 0).grows("host.heap", 1.25 * KIB, *HEURISTICS, line(8))
        (row,) = self.answer(rank, status=0)
        self.assert_is(row, verdict="warn", kind="shape-cache", exhausted_at="")
        self.assert_is(self.verdicts["0", "host.heap"], verdict="warn", kind="shape-cache", exceeded="")
        self.assertRegex(self.text, "Warning: cuBLASLt's cache .* stops by itself at 8,192 entries")
        (row,) = self.answer(rank, options=("--max-growth", "host.heap=1KiB/step"))
        self.assert_is(row, verdict="fail", kind="shape-cache")

    def test_a_cache_fails_if_it_has_no_bound_has_passed_it_or_will_not_fit(self):
        plans = native("at::native::run_single_conv", "libtorch_cuda.so")
        for frames, rate, memory in (
            ([ATTENTION], 465 * KIB, 128 * GIB),
            (HEURISTICS, MIB, 128 * GIB),
            ([plans], MIB, GIB),
        ):
            (row,) = self.answer(Rank(device=0).grows("host.heap", rate, *frames, line(8)), memory=memory)
            self.assert_is(row, verdict="fail", kind="shape-cache")
            self.assertRegex(row["advice"], "^Pad or bucket")
        self.answer(Rank(device=0).grows("host.heap", MIB, plans, line(8)), status=0)

    def test_a_model_may_grow_but_a_list_of_models_may_not(self):
        def training():
            return Rank().grows("host.heap", 200 * KIB, native("LGBM_BoosterUpdateOneIter", "lib_lightgbm.so"), line(8))

        scores = training().holds("scores", "host.heap", 300, 9, modules="argparse")
        self.assert_is(self.answer(scores, status=0)[0], verdict="warn", kind="bounded")
        (row,) = self.answer(training().holds("models", "host.heap", 300, 9, modules="lightgbm.basic"))
        self.assert_is(row, verdict="fail", holder="models")
        self.assert_near(row["rate"], 200 * KIB)

    def test_a_variable_inside_a_library_is_part_of_its_model(self):
        inside = {"file": "/lib/site-packages/sklearn/ensemble/boosting.py", "function": "fit"}
        rank = Rank().grows("host.heap", 200 * KIB, python("sklearn/ensemble/boosting.py"), line(8))
        self.answer(rank.holds("trees", "host.heap", 200 * KIB, **inside), status=0)

    def test_plans_on_the_device_are_a_cache_too(self):
        plan = native("at::native::detail::CuFFTConfig::CuFFTConfig", "libtorch_cuda.so")
        (row,) = self.answer(Rank(device=0).grows("live", 2 * MIB, plan, line(8)))
        self.assert_is(row, metric="device0.live", kind="shape-cache", effects="device0.used")

    def test_a_small_leak_beside_a_cache_fails_even_on_the_same_line(self):
        for at in (8, 20):
            rank = Rank().grows("host.heap", 200 * KIB, *PRIMITIVE, line(8)).grows("host.heap", 4 * KIB, line(at))
            leak, cache = self.answer(rank)
            self.assert_is(leak, verdict="fail", kind="live-heap", site=f"/job/train.py:{at}")
            self.assert_is(cache, verdict="warn", kind="shape-cache")
            self.assert_near(leak["rate"], 4 * KIB)

    def test_kept_tensors_beside_a_cache_fail_though_their_stacks_are_rarely_sampled(self):
        def sampled(step):
            return 400 * KIB * sum(step >= at for at in (60, 230, 250, 280))

        rank = Rank().grows("host.heap", 200 * KIB, *PRIMITIVE, line(8))
        leak, _ = self.answer(rank.grows("host.heap", sampled, native("c10::alloc_cpu"), line(10)))
        self.assert_is(leak, verdict="fail", site="/job/train.py:10")
        rank = Rank().grows("host.heap", 200 * KIB, *PRIMITIVE, line(8))
        self.answer(rank.grows("host.heap", sampled, native("cuModuleLoad", "libcuda.so.1"), line(8)), status=0)

    def test_a_holder_beside_a_cache_fails_without_a_stack(self):
        rank = Rank().grows("host.heap", 200 * KIB, *PRIMITIVE, line(8)).grows("host.heap", 4 * KIB)
        self.assert_is(self.answer(rank.holds("kept", "host.heap", 4 * KIB, 10))[0], verdict="fail", holder="kept")

    def test_stacks_may_show_only_a_part_of_a_cache(self):
        for unseen, status in ((2 * KIB, 0), (6 * KIB, 1)):
            rank = Rank().grows("host.heap", KIB, *HEURISTICS, line(8))
            self.answer(rank.grows("host.heap", unseen), status=status)

    def test_batches_that_vary_beside_a_cache_are_no_leak(self):
        for seed in range(5):
            sizes = random.Random(seed).choices(range(0, 2 * MIB, KIB), k=301)
            rank = Rank().grows("host.heap", 200 * KIB, *PRIMITIVE, line(8))
            self.answer(rank.grows("host.heap", lambda step, sizes=sizes: sizes[step] * step / 300, line(7)), status=0)

    def test_tensors_that_such_a_library_allocated_are_the_jobs(self):
        (row,) = self.answer(Rank().grows("host.heap", 200 * KIB, native("c10::alloc_cpu"), *PRIMITIVE, line(8)))
        self.assert_is(row, kind="live-heap")

    def test_kept_tensors_beside_a_cache(self):
        tensors, cache = self.answer(keeps_tensors(64 * KIB, 1500).grows("host.heap", 1.25 * KIB, *HEURISTICS, line(8)))
        self.assert_is(tensors, metric="device0.allocated", verdict="fail")
        self.assert_is(cache, kind="shape-cache", verdict="warn")

    def test_a_bounded_holder_warns_if_it_fits(self):
        for bound, status, verdict in ((2000, 0, "warn"), (10**9, 1, "fail")):
            rank = Rank().grows("host.heap", 100 * KIB, line(9)).holds("replay", "host.heap", 100 * KIB, 9, bound=bound)
            (row,) = self.answer(rank, status=status)
            self.assert_is(row, kind="bounded", verdict=verdict, holder="replay")
            self.assert_is(self.verdicts["0", "host.anon"], verdict=verdict)

    def test_a_bound_excuses_no_leak_beside_its_holder(self):
        rank = Rank().grows("host.heap", 100 * KIB, line(9)).grows("host.heap", 10 * KIB, line(11))
        leak, ring = self.answer(rank.holds("replay", "host.heap", 100 * KIB, 9, bound=2000))
        self.assert_is(leak, verdict="fail", site="/job/train.py:11", holder="")
        self.assert_is(ring, verdict="warn", kind="bounded")
        rank.events.clear()
        self.answer(rank.holds("replay", "host.heap", 109 * KIB, 9, bound=2000), status=0)

    def test_the_observer_is_no_finding_and_hides_none(self):
        for frames in ((*CUPTI, line(8)), (python("memcurve/_marks.py"), line(8))):
            rank = Rank(1500, 0).grows("host.heap", 2 * KIB, *frames)
            self.assertEqual(self.answer(rank, status=0), [])
            self.assertIn("being memcurve's own", self.memcurve("check", self.folder, "--explain", status=0).stdout)
            (row,) = self.answer(rank.grows("host.heap", 500, line(20)))
            self.assert_is(row, site="/job/train.py:20")
        called = (native("at::empty"), python("memcurve/_marks.py"), line(8))
        self.answer(Rank().grows("host.heap", 2 * KIB, *called))

    def test_every_cache_has_a_source(self):
        for cache in read_csv(ROOT / "harness" / "library-bounds.csv"):
            self.assertGreater(len(cache["source"]), 40)


class Endings(Findings):
    def test_what_ended_the_job_comes_first(self):
        rank = keeps_tensors().grows("threads", 1, line(30)).dies("threads")
        self.assertEqual(
            [(row["metric"], row["ended_job"]) for row in self.answer(rank)],
            [("threads", "yes"), ("device0.allocated", "")],
        )

    def test_a_kill_by_the_kernel_is_laid_to_the_larger_leak(self):
        rank = Rank().grows("host.heap", 2 * MIB, line(5)).grows("host.shared", 200 * KIB, line(9))
        rank.ended = {"how": "out-of-memory", "summary": "the job was killed by the kernel's OOM killer"}
        first, second = self.answer(rank, memory=1100 * MIB)
        self.assert_is(first, metric="host.heap", ended_job="yes")
        self.assert_is(second, metric="host.shared", ended_job="")

    def test_a_kill_by_ray_counts_though_the_job_went_on(self):
        folder = write_job(self.scratch / "retried", Rank().says("kill", "Rollouts"))
        self.assertIn("Ray's memory monitor killed Rollouts", self.memcurve("check", folder, status=4).stdout)

    def test_a_bystander_is_not_blamed(self):
        death, row = self.answer(Rank().grows("host.heap", KIB, line(5)).dies("host-memory"))
        self.assert_is(death, ended_job="yes", site="")
        self.assert_is(row, ended_job="", site="/job/train.py:5")
        (row,) = self.answer(Rank().grows("host.heap", MIB, line(5)).dies())
        self.assert_is(row, ended_job="")
        (row,) = self.answer(Rank(device=0).dies("device-memory"), status=4)
        self.assert_is(row, metric="device0.allocated", ended_job="yes", kind="")
        self.assertIn("ran out of GPU memory", self.text.splitlines()[-1])

    def test_a_curve_at_its_limit_when_the_job_failed_or_the_recording_broke_off(self):
        rank = Rank().grows("host.heap", 2 * MIB, line(5))
        self.assert_is(self.answer(rank.dies(), memory=1020 * MIB)[0], ended_job="yes")
        rank.ended = None
        self.assert_is(self.answer(rank, memory=1020 * MIB)[0], ended_job="")
        self.assertIn("The recording ends at step 300, with the job at its limit", self.text)

    def test_a_cache_that_killed_the_job_fails(self):
        rank = Rank().grows("host.heap", 200 * KIB, *PRIMITIVE, line(8)).dies("host-memory")
        self.assert_is(self.answer(rank)[0], verdict="fail", kind="shape-cache", ended_job="yes")

    def test_ranks_share_a_hosts_memory_but_not_their_own_limits(self):
        ranks = [Rank().grows("host.heap", MIB, line(5)) for _ in range(4)]
        self.assert_near(self.answer(*ranks, memory=8 * GIB)[0]["exhausted_at"], 2048 - 401, 0.01)
        for rank in ranks:
            rank.limits["address_space"] = GIB
        self.assert_near(self.answer(*ranks, memory=8 * GIB)[0]["exhausted_at"], 1024 - 400, 0.01)


OPENS_LOGS = """
import logging, resource, time, memcurve
resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300))
frames = []
while True:
    logging.getLogger("run").addHandler(logging.FileHandler("progress.log"))  # opens
    frames.append(b"x" * 200000 + bytes(1))  # allocates
    time.sleep(0.005)
    memcurve.step()
"""


class Live(Case):
    def test_a_real_job_with_two_causes_dies_of_one(self):
        script = self.write("train.py", OPENS_LOGS)
        run = self.live("--", sys.executable, script, status=1)
        rows = [row for row in read_csv(run.folder / "findings.csv") if row["verdict"] == "fail"]
        self.assertEqual(
            [(row["metric"], row["site"], row["ended_job"]) for row in rows],
            [("fds", marked_line(script, "opens"), "yes"), ("host.heap", marked_line(script), "")],
            run.stderr,
        )
        self.assertIn("progress.log", (run.folder / "summary.md").read_text())
        written = (run.folder / "findings.csv").read_text()
        self.memcurve("report", run.folder, status=1)
        self.assertEqual((run.folder / "findings.csv").read_text(), written)


class Programs(Findings):
    def test_a_job_that_is_too_brief_is_said_to_be_so_once(self):
        (row,) = self.answer(Rank(steps=5), status=3)
        self.assert_is(row, verdict="inconclusive", metric="host.heap", rate="")
        self.assertRegex(
            self.text, r"\Amemcurve: inconclusive.*\n\n(Note: .*\n\n)?rank 0: the job was watched too briefly.*\n\Z"
        )

    def test_json_has_the_rows_of_the_csv_and_the_old_keys_first(self):
        (row,) = self.answer(keeps_tensors())
        answer = json.loads(self.memcurve("check", self.folder, "--format", "json").stdout)
        self.assertEqual(list(answer), ["result", "exit_status", "summary", "notices", "verdicts", "sites", "findings"])
        self.assertEqual(list(answer["findings"][0]), list(row))
        with open(self.folder / "verdict.csv") as file:
            self.assertEqual(next(csv.reader(file))[-2:], ["source", "stretch"])

    def test_compare_names_the_holder_and_the_line_though_other_lines_moved(self):
        def filled(step):
            return 50 * MIB * min(step, 5)

        base = Rank().grows("host.heap", filled, line(5, "old/train.py"))
        new = Rank().grows("host.heap", filled, line(7)).grows("host.heap", 100 * KIB, line(9))
        folders = (
            write_job(self.scratch / "base", base),
            write_job(self.scratch / "new", new.holds("kept", "host.heap", 100 * KIB, 10)),
        )
        suspects = json.loads(self.memcurve("compare", *folders, "--format", "json", status=1).stdout)["suspects"]
        self.assertEqual(
            [(row["holder"], row["line"]) for row in suspects],
            [("kept", "/job/train.py:10"), (None, "/job/train.py:9")],
        )
        self.assert_near(suspects[1]["new"] - suspects[1]["base"], 300 * 100 * KIB)
        self.assertIn("held by    kept, added at /job/train.py:10", self.memcurve("compare", *folders).stdout)


if __name__ == "__main__":
    unittest.main()
