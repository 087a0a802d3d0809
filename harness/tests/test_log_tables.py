"""The tables that could be misread without a word."""

import datetime
import json
import unittest

from logs_support import COUNT, NOISE, PER_SECOND, Logs, leak, log, when


class Series(Logs):
    def test_keys_by_heading(self):
        rows = "{0},{1},9000\n{0},{2},{4}\n{0},{3},5000"
        for key, names in (
            ("local_rank", (0, 1, 2)),
            ("container_name", ("db", "job", "web")),
            ("JobStep", ("71.0", "71.1", "71.batch")),
            ("worker pid", (7, 8, 9)),
            ("Name", ("a", "b", "c")),
        ):
            with self.subTest(key):
                text = log(lambda i, n=names: rows.format(i, *n, leak(i)), f"step,{key},rss_mib\n")
                self.expect(text, series=3, says=[f"told apart by '{key}'"])

    def test_keys_that_only_the_rows_show(self):
        self.expect(log(lambda i: f"{i},a,9000\n{i},b,{leak(i)}", "step,who,rss_mib\n"), series=2)
        self.expect(log(lambda i: f"4,9000\n7,{leak(i)}", "slot,rss_mib\n"), series=2)
        apart = log(lambda i: f"{5 * i},a,9000\n{5 * i + 1.5},b,{leak(i)}", "time,who,rss_mib\n")
        self.expect(apart, series=2, rate=PER_SECOND)
        two = log(lambda i: f"{i},x,0,9000\n{i},x,1,7000\n{i},y,0,{leak(i)}\n{i},y,1,300", "step,box,slot,rss_mib\n")
        self.expect(two, series=4)
        self.expect(log(lambda i: f"{i},9000\n{i},{leak(i)}", "step,rss_mib\n"), series=2, says=["place in each poll"])
        self.expect(log(lambda i: f"9000 MiB\n{leak(i)} MiB", "memory.used [MiB]\n"), series=2)

    def test_one_series_after_another(self):
        for length in (COUNT, 5000):  # the second begins after the rows that the layout is taken from
            first = log(lambda i: f"{i},a,9000", "step,who,rss_mib\n", count=length)
            self.expect(log(lambda i: f"{i},b,{leak(i)}", first), series=2, says=["'who'"])

    def test_a_measurement_is_no_key(self):
        def row(i):
            length = NOISE.choice((128, 256, 512))
            return f"{i},{length},{'saving' if i % 30 == 0 else 'ok'},{9000 + length}"

        text = log(row, "step,tokens,note,rss_mib\n", count=400)
        self.assertEqual(len(self.read(text, status=0)["verdicts"]), 1)

    def test_polls_of_unlike_lengths(self):
        text = log(lambda i: f"{i},9000" + f"\n{i},{leak(i)}" * (1 + i % 2), "step,rss_mib\n")
        self.assertEqual([row["verdict"] for row in self.read(text)["verdicts"]].count("fail"), 2)

    def test_rows_that_nothing_tells_apart_are_refused(self):
        for when_ in (lambda i, k: "", lambda i, k: f"{when(i)},00{k} "):
            text = "".join(
                f"{when_(i, k)}step {i} rss: {mib} MiB\n"
                for i in range(COUNT)
                for k, mib in enumerate(NOISE.sample((leak(i), 6000, 9000), 3))
            )
            self.assertIn("nothing says whose they are", self.refusal(text))

    def test_slurms_steps_are_no_progress(self):
        text = log(lambda i: f"{when(i)},0,9000\n{when(i)},1,{leak(i)}", "time,step_id,rss_mib\n")
        self.assertIn("[step_id 1]", self.expect(text, series=2, rate=PER_SECOND)["source"])

    def test_columns_of_one_name(self):
        self.expect(log(lambda i: f"{i},9000,{leak(i)}", "step,rss_mib,rss_mib\n"), series=2)


class Columns(Logs):
    def test_each_is_judged_or_named(self):
        head = "step,gpu_mem_mib,cpu_mib,mem_free_mib,batch_mib,host_mem,mem_share\n"
        text = log(lambda i: f"{i},9000,{leak(i)},{9000 - i},{i},77,{i}%", head)
        self.expect(
            text, series=2, says=["'mem_free_mib', 'mem_share': not", "'batch_mib': not", "'host_mem': without"]
        )

    def test_a_rising_column_needs_its_unit(self):
        text = log(lambda i: f"{i},9000,{leak(i) * 1024}", "step,gpu_mem_mib,cpu_mem\n")
        self.assertIn("what unit 'cpu_mem'", self.refusal(text))
        self.expect(text, "--unit", "KiB", series=2, says=["'gpu_mem_mib' in MiB, 'cpu_mem' in KiB"])

    def test_a_total_that_rises_is_in_use(self):
        self.expect(log(lambda i: f"{i},300,{leak(i)}", "step,rss_mib,total_memory_mib\n"), series=2)

    def test_a_maximum_counts_as_a_peak(self):
        text = log(lambda i: f"{i},1000,3000", "step,allocated_mib,max_allocated_mib\n")
        self.read(text, status=0)
        (row,) = (row for row in self.read(text, "--max-peak", "2GiB")["verdicts"] if row["verdict"] == "fail")
        self.assertEqual(row["metric"], "max_allocated_mib")

    def test_a_header_behind_a_hash(self):
        for gap in (" ", "\t", ","):
            head = "# made by watch.sh\n" + gap.join(["# time_s", "rss_mib", "vms_mib"]) + "\n"
            self.expect(log(lambda i, gap=gap: f"{5 * i}{gap}{leak(i)}{gap}9000", head), rate=PER_SECOND)

    def test_as_pasted(self):
        table = log(lambda i: f"{i},{leak(i)}", "step,rss_mib\n", "Total,99999\n")
        self.expect(f"```csv\n{table}```\n", says=["line 83: a summary"])
        self.expect("```json\n" + json.dumps([{"step": i, "rss_mib": leak(i)} for i in range(COUNT)]) + "\n```\n")
        self.expect(log(lambda i: f"    7 {leak(i) * 1024}", "  PID   RSS\n").replace(" ", "\N{NO-BREAK SPACE}"))

    def test_quotes(self):
        def noted(notes):
            return log(lambda i: f"{i},{leak(i)},{notes.get(i, 'ok')}", "step,rss_mib,note\n")

        self.assertIn("line 7 opens a quote", self.refusal(noted({5: '"saving'})))
        self.assertIn("line 7 opens a quote", self.refusal(noted({5: '"saving', 9: 'saved"'})))
        self.expect(noted({5: '"two\nlines, and more"', 9: 'a 3.5" disk'}))


class Times(Logs):
    def test_spellings(self):
        day = 48000.99
        for heading, cell in (
            ("elapsed", lambda i: f"{5 * i // 60:02}:{5 * i % 60:02}"),
            ("time", lambda i: f"{(55 + 5 * i // 60) % 60:02}:{5 * i % 60:02}"),
            ("etime", lambda i: f"{when(i):%M:%S}" if when(i).year == 2031 else f"01:{when(i):%M:%S}"),
            ("elapsed", lambda i: str(datetime.timedelta(seconds=86300 + 5 * i)).replace(",", "")),
            ("elapsed", lambda i: f"{(86300 + 5 * i) // 86400}-{when(i) - datetime.timedelta(seconds=-80):%H:%M:%S}"),
            ("elapsed", lambda i: f"{5 * i // 60}m {5 * i % 60}s"),
            ("time", lambda i: f"{when(i):%Y%m%d%H%M%S}"),
            ("time", lambda i: f"{when(i):%Y-%m-%d_%H-%M-%S}"),
            ("time", lambda i: f"{when(i):%b %d %H:%M:%S}"),
            ("time", lambda i: f"{0.375 + 5 * i / 86400:.8f}"),
            ("date,time", lambda i: f"{int(day + 5 * i / 86400)},{(day + 5 * i / 86400) % 1:.8f}"),
            ("date,time", lambda i: f"{48000 + when(i).year - 2031},{when(i):%H:%M:%S}"),
            ("time,timestamp", lambda i: f"{NOISE.uniform(4, 5):.3f},{when(i)}"),
        ):
            with self.subTest(f"{heading}: {cell(1)}"):
                self.expect(log(lambda i, cell=cell: f"{cell(i)},{leak(i)}", f"{heading},rss_mib\n"), rate=PER_SECOND)

    def test_hours_and_minutes(self):
        text = log(lambda i: f"{9 + i // 60:02}:{i % 60:02},{leak(i)}", "time,rss_mib\n")
        self.expect(text, rate=(10 / 60, "s"), says=["hours and minutes"])
        self.expect(text.replace("time", "time (mm:ss)"), rate=(10, "s"))

    def test_a_spreadsheets_days(self):
        for heading, digits in (("Date", 8), ("Time", 8), ("Time", 4)):
            text = log(lambda i, digits=digits: f"{48000.375 + i / 24:.{digits}f},{leak(i)}", f"{heading},rss_mib\n")
            self.expect(text, rate=(10 / 3600, "s"), says=["in days"])
        self.expect(log(lambda i: f"{48000.25 + 5 * i},{leak(i)}", "time,rss_mib\n"), rate=PER_SECOND)

    def test_durations_are_no_clock(self):
        self.expect(log(lambda i: f"{NOISE.uniform(4, 5):.3f},{leak(i)}", "time,rss_mib\n"), says=["durations"])
        self.expect(log(lambda i: f"{i},{9 - i / 100},{leak(i)}", "step,time,rss_mib\n"))
        self.expect(log(lambda i: f"{i},{40 + i / 20},{leak(i)}", "epoch,time,rss_mib\n"), rate=(10, "epoch"))


class Limits(Logs):
    def test_each_is_named(self):
        for text, words in (
            ("step 1 rss: 1 MiB\n" * 3 + "x" * (5 << 20), "line 4 has more than 4194304 bytes"),
            (log(lambda i: f"{i},1", "pid,rss_mib\n", count=16385), "more than 16384 series"),
            ("rss_mib" + ",a" * 16384 + "\n1\n", "more than 16384 columns"),
            ('{"log_history": [\n' + ('"' + "x" * 4000 + '",\n') * 17000, "more than 67108864 bytes"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.refusal(text))


if __name__ == "__main__":
    unittest.main()
