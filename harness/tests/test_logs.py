"""Other tools' logs, and files as people save them."""

import datetime
import subprocess
import unittest

from support import MEMCURVE, MIB, Case

START = datetime.datetime(2031, 3, 4, 23, 55)  # passes midnight, on a date that reads both ways
COUNT = 120


def when(i):
    return START + datetime.timedelta(seconds=5 * i)


def used(i):
    return 1000 + 10 * i  # MiB: 2 MiB/s


def lines(header, row):
    return "".join(line + "\n" for line in [*([header] if header else []), *(row(i) for i in range(COUNT))])


CLEAN = lines("timestamp,loss,rss [MiB]", lambda i: f"{when(i):%Y-%m-%d %H:%M:%S},0.25,{used(i)}.5")


def stamped(spelling):
    return lines("timestamp,rss [MiB]", lambda i: f'"{when(i).strftime(spelling)}",{used(i)}.5')


class Formats(Case):
    def expect_leak(self, text, metric, *options, rate=2 * MIB, per="s"):
        run = self.check(self.write("log.csv", text), *options, status=1)
        (row,) = (row for row in run.verdicts if row["verdict"] == "fail")
        self.assertEqual((row["metric"], row["per"]), (metric, per))
        self.assert_near(row["rate"], rate, 0.001)
        self.assert_near(row["peak"], used(COUNT - 1) * MIB, 0.003)
        return run

    def test_nvidia_smi_by_gpu(self):
        def poll(i, index):
            row = "{:%Y/%m/%d %H:%M:%S}.00{}, {}{} %, 4096 MiB, {} MiB"
            return "\n".join(row.format(when(i), g, f"{g}, " * index, i % 99, used(i * g)) for g in (0, 1))

        for index in (True, False):
            header = f"timestamp, {'index, ' * index}utilization.memory [%], memory.total [MiB], memory.used [MiB]"
            run = self.expect_leak(lines(header, lambda i, index=index: poll(i, index)), "device1.used")
            self.assertEqual(len(run.verdicts), 2)
            self.assert_near(run.row("device1.used")["exhausted_at"], (4096 - 1000) / 2, 0.01)

    def test_nvidia_smi_by_process(self):
        text = lines("pid, process_name, used_gpu_memory [MiB]", lambda i: f"71, a, {used(i)} MiB\n72, b, 300 MiB")
        run = self.expect_leak(text, "device0.used", rate=10 * MIB, per="step")
        self.assertIn("[pid 71]", run.verdicts[0]["source"])

    def test_without_a_header_it_asks(self):
        text = lines("", lambda i: f"{when(i):%Y/%m/%d %H:%M:%S}, {used(i)} MiB, {9000 - used(i)} MiB")
        self.assertIn("--column", self.check(self.write("log.csv", text), status=2).stderr)
        self.expect_leak(text, "column 2", "--column", "2")

    def test_mprof_and_psrecord(self):
        earlier = "CMDLINE python a.py\nMEM 5.000000 1899990000.0000\nCMDLINE python a.py"
        mprof = lines(earlier, lambda i: f"MEM {used(i)}.000000 {19e8 + 5 * i:.4f}\nCHLD 9 7.000000 {19e8 + 5 * i:.4f}")
        self.expect_leak(mprof + "FUNC f 9000.0 1.0 9000.0 2.0 0\n", "rss")
        header = "# Elapsed time   CPU (%)     Real (MB)   Virtual (MB)"
        self.expect_leak(lines(header, lambda i: f"{5 * i:12.3f} {99:12.3f} {used(i):12.3f} {9e3 + i:12.3f}"), "rss")
        header = "elapsed_time,nproc,cpu,mem_real,mem_virtual"
        self.expect_leak(lines(header, lambda i: f"{5 * i},1,99,{used(i)},{9000 + 50 * i}"), "mem_real")

    def test_wandb(self):
        names = ["proc.memory.rssMB", "proc.memory.rssMB__MAX", "proc.memory.availableMB", "gpu.0.memoryAllocated"]
        header = '"Relative Time (Process)",' + ",".join(f'"peak-total-run - system/{name}"' for name in names)
        text = lines(header, lambda i: f'"{5 * i}","{used(i)}","{2 * used(i)}","{9000 - i}","{i / 2}"')
        self.assertEqual(len(self.expect_leak(text.rstrip(), "system/proc.memory.rssMB").verdicts), 1)

    def test_grafana(self):
        header = 'sep=;\n"Time";"RAM Total";"RAM Used";"RAM Free";"SWAP Used"'
        self.expect_leak(lines(header, lambda i: f"{19e11 + 5e3 * i:.0f};8589934592;{used(i) * MIB};{i};0"), "RAM Used")
        self.expect_leak(lines("Time,trainer-0", lambda i: f"{when(i)},{used(i) / 1024:.4f} GiB"), "trainer-0")
        self.expect_leak(lines("Time,10.0.0.1:9100", lambda i: f"{when(i)},{used(i)} MiB"), "10.0.0.1:9100")
        long = lines("Series;Time;Value", lambda i: f"cpu;{when(i)};{i}\nmemory used;{when(i)};{used(i)}")
        self.expect_leak(long, "memory used", "--unit", "MiB")

    def test_tensorboard_has_no_unit(self):
        text = lines("Wall time,Step,Value", lambda i: f"{19e8 + i},{10 * i},{used(i)}")
        self.assertIn("--unit", self.check(self.write("log.csv", text), status=2).stderr)
        self.expect_leak(text, "Value", "--unit", "MiB", rate=MIB, per="step")

    def test_lightning(self):
        names = ["allocated_bytes.all.current", "allocated_bytes.all.freed", "active_bytes.all.current"]
        header = "epoch,step,loss," + ",".join(f"DeviceStatsMonitor.on_train_batch_end/{name}" for name in names)
        text = lines(header, lambda i: f"0,{i},,{used(i) * MIB}.0,{i * 1e9},{i * 1e9}\n0,{i},0.5,,,")
        self.assertEqual(len(self.expect_leak(text, names[0], rate=10 * MIB, per="step").verdicts), 1)

    def test_steps_that_begin_anew_in_each_epoch(self):
        text = lines("epoch,step,rss_mib", lambda i: f"{i // 10},{i % 10},{used(i)}")
        self.expect_leak(text, "rss_mib", rate=10 * MIB, per="step")

    def test_a_log_by_epoch(self):
        self.expect_leak(lines("epoch,rss_mib", lambda i: f"{i},{used(i)}"), "rss_mib", rate=10 * MIB, per="epoch")

    def test_idle_time_and_tear_down_are_ignored(self):
        for job, status in (([4000 + 3 * i for i in range(40)], 1), ([4000] * 40, 0)):
            values = [300] * 200 + [900] + job + [2000] + [300] * 200
            text = "time,memory.used\n" + "".join(f"{i},{value}\n" for i, value in enumerate(values))
            self.check(self.write("log.csv", text), status=status)


class AsPeopleSaveThem(Case):
    def test_the_same_result(self):
        header, *rows = CLEAN.splitlines(keepends=True)
        variants = {
            "bom": b"\xef\xbb\xbf" + CLEAN.encode(),
            "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
            "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
            "cr": CLEAN.replace("\n", "\r"),
            "semicolons": CLEAN.replace(",", ";").replace(".", ","),
            "groups": lines("timestamp,rss [MiB]", lambda i: f'{when(i)},"{used(i):,}.5"'),
            "german groups": lines("timestamp;rss [MiB]", lambda i: f"{when(i)};{used(i):,}".replace(",", ".") + ",5"),
            "upper case": CLEAN.upper(),
            "days": lines("time,rss [MiB]", lambda i: f"{47911.99 + 5 * i / 86400:.6f},{used(i)}.5"),
            "units in cells": lines("time,rss", lambda i: f"{5 * i} s,{used(i)}.5 MiB"),
            "twins": lines("time,rss MiB,rss MiB min,rss MiB__MAX", lambda i: f"{5 * i},{used(i)}.5,1,9999"),
            "titles": "Memory of run 7,,\nExported,2031-03-05,\n,,\n" + CLEAN,
            "headers": "".join(header + row for row in rows),
            "blanks": header + "".join(row + "\n,,\n" for row in rows),
            "not available": CLEAN + f"{when(COUNT)},0.25,[N/A]\n{when(COUNT)},,\n",
            "cut off": CLEAN + f"{when(COUNT)},0.25,21",
            "cut off early": CLEAN + "2031-0",
            "no last newline": CLEAN.rstrip(),
            "newest first": header + "".join(reversed(rows)),
            "unit row": "timestamp,loss,rss\n,,MiB\n" + "".join(rows),
            "date and time apart": "date,time,loss,rss [MiB]\n" + "".join(row.replace(" ", ",") for row in rows),
        }
        for spelling in ("%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%y %H:%M:%S", "%a %b %d %H:%M:%S UTC %Y"):
            variants[spelling] = stamped(spelling)
        for spelling in ("%Y-%m-%dT%H:%M:%S.000+05:30", "%d-%b-%Y %H:%M:%S", "%H:%M:%S", "%B %d, %Y %I:%M:%S %p"):
            variants[spelling] = stamped(spelling)
        variants["a short zone"] = stamped("%Y-%m-%d %H:%M:%S GMT+1")

        def result(content):
            (row,) = self.check(self.write("log.csv", content), status=1).verdicts
            return row["shape"], round(float(row["rate"])), row["per"], row["peak"]

        self.assertEqual(result(CLEAN), ("steady", 2 * MIB, "s", str(int(2190.5 * MIB))))
        for name, content in variants.items():
            with self.subTest(name):
                self.assertEqual(result(content), result(CLEAN))

    def test_what_cannot_be_read_is_named(self):
        for content, words in (
            (CLEAN.replace("1050.5", "oops"), "log.csv: line 7, column 3 (rss [MiB]): 'oops' is no number"),
            (CLEAN.replace("1050.5", "oops").replace("\n", "\r\n\r\n"), "line 13, column 3"),
            (CLEAN.replace("1050.5", "1050,5"), "line 7, column 4"),
            (CLEAN.replace("1050.5", "12 %"), "'12 %' is no size"),
            (CLEAN.replace("03-04 23:55:10", "13-44 23:55:10"), "line 4, column 1"),
            (lines("step,rss_mib", lambda i: f'{i},"1,{i:03}"'), "--decimal"),
            ("time,rss_mib\n01/02/2031 10:00,1\n05/07/2031 10:00,1\n", "day or the month first"),
            ("step,loss\n1,2\n", "--column"),
            ("step,rss_mib\n1,1\n#REF!,2\n3,3\n", "line 3, column 1"),
            ("", "no measurements"),
            ("step,rss_mib\n", "no measurements"),
            (b"\x1f\x8b\x08\0", "compressed"),
            (CLEAN.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
            (bytes(range(256)), "not a text file"),
            ("step,rss_mib\n" + "1" * (5 << 20), "more than 4194304 bytes"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.check(self.write("log.csv", content), status=2).stderr)

    def test_standard_input(self):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            done = subprocess.run(
                [MEMCURVE, "check", "-"], input=CLEAN.encode(encoding), capture_output=True, check=False
            )
            self.assertEqual(done.returncode, 1, done.stderr)
            self.assertIn(b"2 MiB", done.stdout)

    def test_our_own_curves_joined(self):
        def curves(rank):
            header = "rank,time_s,step,epoch,phase,metric,value"
            return lines(
                header,
                lambda i: (
                    f"{rank},{i},{i + 1},0,train,host.heap,{used(i * rank) * MIB}\n{rank},{i},{i + 1},0,train,fds,9"
                ),
            )

        run = self.check(self.write("rank-0.csv", curves(0) + curves(1)), status=1)
        failed = [(row["rank"], row["metric"]) for row in run.verdicts if row["verdict"] == "fail"]
        self.assertEqual((failed, len(run.verdicts)), ([("1", "host.heap")], 4))
        self.assertNotIn("was read as", run.stdout + run.stderr)

    def test_limits_files(self):
        log = self.write("log.csv", CLEAN)
        clean = "metric,max_growth,max_peak\nrss*,2.5MiB/s,\n,,9GiB\n"
        for content in (
            clean,
            clean.replace(",", ";").replace(".", ",").encode("utf-16"),
            "Limits for CI\n\n" + clean.upper().replace(",", "\t").replace("\n", "\r\n"),
            clean + "Metric,Max growth,Max peak\nrss*,N/A,\n",
            "metric,max_growth,Remarks\nrss*,2.5MiB/s,agreed on Monday\n",
        ):
            run = self.check(log, "--limits", self.write("limits.csv", content), status=0)
            self.assertEqual(float(run.verdicts[0]["limit"]), 2.5 * MIB)
        for content, words in (
            (clean.replace("/s", ""), "limits.csv: line 2, column 2 (max_growth): add a unit of progress"),
            (clean.replace("max_peak", "max_peek"), "'max_peek' is none of"),
            (clean + "rss*,1", "line 4 is cut off"),
            ("rss,1MiB/s\n", "no header"),
        ):
            self.assertIn(words, self.check(log, "--limits", self.write("limits.csv", content), status=2).stderr)


if __name__ == "__main__":
    unittest.main()
