"""Training frameworks' logs, and other text with figures in its lines."""

import json
import unittest

from logs_support import COUNT, PER_SECOND, Logs, leak, log, unix, when

from support import MIB


class TrainingLogs(Logs):
    def test_mmengine(self):
        def line(i):
            start = f"{when(i):%m/%d %H:%M:%S} - mmengine - \033[4mINFO\033[0m - "
            train = f"{start}Epoch(train) [{i // 2 + 1:3}][{50 + i % 2 * 50:3}/120]  eta: 1:40:00  time: 0.39  memory: "
            validation = f"\n{start}Epoch(val) [{i // 2 + 1}][50/60]    eta: 0:00:01  time: 0.1  memory: 300"
            return f"{train}{leak(i // 2 * 2.4 + i % 2):.0f}  loss: 1.9" + validation * (i % 2)

        settings = "model = dict(depth=50, pin_memory=True)\n" * 4000  # longer than the chunk that shows a format
        for head in ("", settings):
            self.expect(log(line, head), rate=(0.2, "step"), peak=leak(94.6), says=["MMEngine", "validation"])

    def test_detectron2(self):
        line = "[{:%m/%d %H:%M:%S} d2.utils.events]:  eta: 1:06:40  iter: {}  time: 0.49  lr: 2.5e-05  max_mem: {}M"
        text = log(lambda i: line.format(when(i), 20 * i + 19, leak(i)))
        self.expect_saved_any_way(text, rate=(0.5, "step"), says=["(a peak)"])

    def test_megatron(self):
        line = "[Rank {}] (after {} iterations) memory (MB) | allocated: {}.0 | max cached: 9000.0"
        text = log(
            lambda i: f" iteration {10 * i:8}/ 5000 |\n{line.format(0, 10 * i, 500)}\n{line.format(4, 10 * i, leak(i))}"
        )
        self.assertEqual(self.expect_saved_any_way(text, series=4, rate=(1, "step"))["rank"], 4)

    def test_any_names_and_values(self):
        head = "Model memory: 400 MiB\n"
        for line in (
            lambda i: f"{when(i)},123 - INFO - Step [{i}/80], loss: 0.3, GPU mem: {leak(i)} MiB",
            lambda i: f"step={i} loss=0.3 rss_mib={leak(i)} mem_util=45%",
            lambda i: f"iteration {i} done\nMemory used: {leak(i)}/9000 MiB",
            lambda i: f"{{'loss': 0.3, 'memory(MiB)': {leak(i)}, 'step': {i}}}",
            lambda i: f"\r 5%|#   | {i}/80 [00:05<01:00, 2.1it/s, loss=0.3, mem={leak(i)}MiB]",
        ):
            with self.subTest(line(0)):
                self.expect(log(line, head), says=["'Model memory': fewer than 20 readings"])
        for pair in (
            lambda i: f"[a] step {i} rss: 9000 MiB\n[b] step {i} rss: {leak(i)} MiB",
            lambda i: f"0: step {i} rss: 9000 MiB\n1: step {i} rss: {leak(i)} MiB",
            lambda i: f"step {i} GPU 0: 9000MiB GPU 1: {leak(i)}MiB",
        ):
            with self.subTest(pair(0)):
                self.expect(log(pair), series=2)

    def test_a_tool_that_is_only_quoted(self):
        quoted = "       total   used   free\nMem:   64216   9000  51216\n"
        self.expect(log(lambda i: f"step {i} rss: {leak(i)} MiB", quoted))

    def test_pattern(self):
        text = log(lambda i: f"tick <{i}>\na holds {leak(i)} (MiB); b holds 9000 (MiB)")
        pattern = r"tick <(?<step>\d+)>|(?<who>\w+) holds (?P<value>\d+) \((?<unit>\w+)\)"
        self.expect(text, "--pattern", pattern, series=2)
        self.expect(text, "--pattern", r"a holds (?<x>\d+)", "--unit", "MiB")
        for pattern, words in ((r"holds (\d+)", "named group"), ("(?<rss", "--pattern"), (r"zz(?<rss>\d)", "none of")):
            self.assertIn(words, self.refusal(text, "--pattern", pattern))

    def test_json(self):
        def record(i):
            return {"step": i, "grad": float("nan"), "note": "NaN", "memory": {"rss_mib": leak(i)}}

        records = [record(i) for i in range(COUNT)]
        self.expect_saved_any_way(log(lambda i: f'{json.dumps(record(i))}\n{{"step": {i}, "eval": 1}}'))
        self.expect(log(lambda i: json.dumps(record(i)), tail='{"step": 80, "mem'), says=["line 81: the file ends"])
        self.expect(json.dumps(records))
        self.expect_saved_any_way(json.dumps({"global_step": 9, "log_history": records}, indent=2), says=["Trainer"])
        self.expect(json.dumps({"step": list(range(COUNT)), "rss_mib": [leak(i) for i in range(COUNT)]}))
        self.assertIn("line 4 is no JSON", self.refusal('{\n"log_history": [\n{"step": 1},\n{"step" 2}\n'))
        self.assertIn("callback", self.refusal(json.dumps({"log_history": [{"step": 1, "loss": 2}]})))

    def test_prometheus(self):
        def series(pod, value):
            values = [[unix(i), str(value(i) * MIB)] for i in range(COUNT)]
            return {"metric": {"job": "kubelet", "app": pod}, "values": values}

        data = {"resultType": "matrix", "result": [series("a", lambda i: 9000), series("b", leak)]}
        row = self.expect_saved_any_way(json.dumps({"status": "success", "data": data}), series=2, rate=PER_SECOND)
        self.assertIn("[app b]", row["source"])

    def test_mlflow(self):
        text = log(lambda i: f"{unix(i)}000 {leak(i) * MIB / 1e6} {i}")
        self.expect_saved_any_way(text, name="gpu_0_memory_usage_megabytes")
        self.expect(log(lambda i: f"{unix(i)}000 {leak(i)} 0"), name="rss_mib", rate=PER_SECOND)


class Lines(Logs):
    def test_each_label_is_judged(self):
        for line, metric, series in (
            ("Memory usage at step {i}: {mib}.00 MiB", "Memory usage at step", 1),
            ("Memory after reading img_{i}.jpg: {mib} MiB", "Memory after reading img_", 1),
            ("step {i}: 900 MiB reserved {mib} MiB allocated", "allocated", 2),
            ("step {i} reserved/allocated: 900/{mib} MiB", "reserved/allocated (2)", 2),
            ("step {i} GPU 0: rss 3072 MiB, used 4096 MiB | GPU 1: used {mib} MiB", "GPU 1 used memory", 3),
            ("step {i} gpu memory (MiB): [9000, {mib}]", "gpu memory (MiB) (2)", 2),
            ("step {i} CPU: 45% | RAM: 12.5% ({mib} MiB) (+10MiB), 30 MB/s", "RAM", 1),
            ("step {i} \u5185\u5b58\u4e2d\u5305 rss {mib} MiB", "\u5185\u5b58\u4e2d\u5305 rss", 1),
        ):
            with self.subTest(line):
                row = self.expect(log(lambda i, line=line: line.format(i=i, mib=leak(i))), series=series)
                self.assertEqual(row["metric"], metric)

    def test_a_rising_size_has_to_be_named(self):
        text = log(lambda i: f"step {i} rss 500 MiB, replay {leak(i)} MiB")
        self.assertIn("whether 'replay' is memory", self.refusal(text))
        self.expect(text, "--column", "replay")
        self.expect(log(lambda i: f"step {i} rss {leak(i)} MiB, replay 50 MiB"), says=["left out 'replay'"])

    def test_the_hosts_allocated_memory_is_no_gpus(self):
        text = log(lambda i: f"{i},{leak(i)},9000", "step,cpu_allocated_mib,gpu_reserved_mib\n")
        self.expect(log(lambda i: f"{i},{leak(i)},900", "step,nvidia_smi_mib,torch_peak_mib\n"), series=2)
        self.assertNotIn("GPU", json.dumps(self.read(text)["findings"]))

    def test_a_restart_is_where_memory_is_lost(self):
        def job(runs, mib):
            return log(lambda i: f"step {i % 40} rss {mib(i)} MiB", count=40 * runs)

        self.expect(job(3, lambda i: leak(i % 40)), peak=leak(39))
        self.expect(job(3, leak), peak=leak(119), says=["counted on"])
        self.expect(
            log(lambda i: f"0:{i % 40 // 12:02}:{5 * (i % 40) % 60:02},{leak(i)}", "elapsed,rss_mib\n"), rate=PER_SECOND
        )
        self.read(log(lambda i: f"{unix(i % 40)},{1000 + 500 * (i // 40)}", "time,rss_mib\n", count=400), status=0)
        # Each pass warms up anew, and keeps a little for good.
        self.read(job(12, lambda i: 1000 + 200 * min(i % 40, 5) + 300 * (i // 40)))

    def test_a_job_that_goes_on_to_other_data(self):
        self.expect(log(lambda i: f"{'abcd'[i // 20]},{i % 20},{leak(i)}", "data,step,rss_mib\n"))
        self.expect(log(lambda i: f"on {'abcd'[i // 20]}: step {i % 20} rss {leak(i)} MiB"))

    def test_a_text_without_memory_is_no_table(self):
        for line in (lambda i: f"{when(i)},123 - INFO - tried {i}" + ", failed" * (i > 9), lambda i: f"  DEPTH: {i}"):
            self.assertIn("--pattern", self.refusal(log(line)))

    def test_zeros_are_no_measurement(self):
        self.assertIn("every reading is 0", self.refusal(log(lambda i: f"step {i} | GPU 0.0 MB")))
        self.expect(log(lambda i: f"{i},0,{leak(i)}", "step,gpu_mib,rss_mib\n"), says=["'gpu_mib': every reading is 0"])

    def test_a_stray_reading_leaves_its_peak(self):
        text = '{"name": null, "rss_mib": 9000}\n' + log(lambda i: '{"name": "a", "rss_mib": 1000}')
        self.assertEqual([row["peak"] for row in self.read(text, status=0)["verdicts"]], [9000 * MIB])

    def test_a_few_readings_that_keep_rising_are_kept(self):
        text = log(lambda i: f"step {i} rss 500 MiB" + f", gpu mem {leak(i)} MiB" * (i % 10 == 0))
        self.assertNotEqual(self.check(self.write("log", text)).row("gpu mem")["verdict"], "pass")

    def test_a_header_after_a_long_preamble(self):
        settings = "an option, which is on\n"
        self.expect(log(lambda i: f"{i:6} {leak(i):9}", settings * 9000 + "  step   rss_mib\n"))
        self.expect(log(lambda i: f"{i},{leak(i)}", settings * 900 + "step,rss_mib\n"))

    def test_mmengines_test_lines(self):
        self.expect(log(lambda i: f"mmengine - INFO - Epoch(test) [{i:4}/800]  eta: 1:59:58  memory: {leak(i)}"))

    def test_a_log_that_was_truncated_under_its_writer(self):
        self.expect("\0" * 300_000 + log(lambda i: f"step {i} rss: {leak(i)} MiB"))

    def test_refusals_name_their_cause(self):
        for content, words in (
            (b"\x18\0\0\0\0\0\0\0\xa3\x7fK\x22\x1a\rbrain.Event:2", "TensorBoard"),
            (log(lambda i: f'train - {{"num_updates": "{i}", "gb_free": "24.0"}}'), "gb_free is"),
            (log(lambda i: f"step {i} free memory: {9000 - i} MiB"), "'free memory': not the bytes in use"),
            ("step 1 rss: 1 MiB\n\0\0", "NUL bytes"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.refusal(content))


if __name__ == "__main__":
    unittest.main()
