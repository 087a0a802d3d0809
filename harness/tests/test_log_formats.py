"""The logs of each tool that memcurve knows, and the tables that could be misread without a word.

In every log one series leaks 10 MiB a reading, and readings are 5 s apart.
"""

import datetime
import json
import random
import unittest

from support import MIB, Case

START = datetime.datetime(2031, 12, 31, 23, 57)  # passes midnight and New Year
COUNT = 80
PEAK = 1000 + 10 * (COUNT - 1)
NOISE = random.Random(1)
PER_SECOND, PER_READING = (2, "s"), (10, "step")


def when(i):
    return START + datetime.timedelta(seconds=5 * i)


def date(i):
    return f"{when(i):%a %b %e %H:%M:%S} CET {when(i):%Y}"


def unix(i):
    return 1_900_000_000 + 5 * i


def leak(i):
    return 1000 + 10 * i


def log(poll, head="", tail="", count=COUNT):
    return head + "".join(poll(i) + "\n" for i in range(count)) + tail


class Logs(Case):
    def read(self, text, *options, status=1, name="log"):
        run = self.check(self.write(name, text), *options, "--format", "json", status=status)
        return json.loads(run.stdout)

    def expect(self, text, *options, rate=PER_READING, series=1, says=(), peak=PEAK, name="log"):
        """Exactly the leaking series fails, at its rate and with its peak; `says` are words of the notes."""
        result = self.read(text, *options, name=name)
        notes = "\n".join(result["notices"])
        self.assertEqual(len(result["verdicts"]), series, notes)
        (row,) = (row for row in result["verdicts"] if row["verdict"] != "pass")
        self.assertEqual((row["verdict"], row["per"]), ("fail", rate[1]), notes)
        self.assert_near(row["rate"], rate[0] * MIB, 0.005)
        self.assert_near(row["peak"], peak * MIB, 0.002)
        for words in says:
            self.assertIn(words, notes)
        return row

    def expect_saved_any_way(self, text, *options, **expected):
        windows = text.replace("\n", "\r\n")
        for content in (windows.encode("utf-16"), windows.encode("utf-8-sig"), text.rstrip("\n")):
            self.expect(content, *options, **expected)
        return self.expect(text, *options, **expected)

    def refusal(self, text, *options):
        return self.check(self.write("log", text), *options, status=2).stderr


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


class SystemTools(Logs):
    def test_nvidia_smi_dmon(self):
        head = "#Date       Time        gpu    pwr     sm    mem     fb   bar1\n"
        head += "#YYYYMMDD   HH:MM:SS    Idx      W      %      %     MB     MB\n"
        row = " {:%Y%m%d   %H:%M:%S}      {}      -     99 {:6} {:6}      5"
        text = log(
            lambda i: head * (i % 20 == 0) + f"{row.format(when(i), 0, i, 9000)}\n{row.format(when(i), 1, i, leak(i))}"
        )
        self.assertEqual(self.expect_saved_any_way(text, series=2, rate=PER_SECOND)["metric"], "device1.fb")
        self.expect(log(lambda i: f"0;{leak(i)};5", "# gpu;fb;bar1\n# Idx;MB;MB\n"))
        self.assertIn(
            "dmon -s m", self.refusal(log(lambda i: f"    0   99 {i:4}", "# gpu   sm  mem\n# Idx    %    %\n"))
        )

    def test_nvidia_smi_table(self):
        gpu = (
            "|   {0}  NVIDIA H100 80GB HBM3          On  |   00000000:1{0}:00.0 Off |                    0 |\n"
            "| N/A   31C    P0             70W /  700W |  {1:6}MiB /   4096MiB |      0%      Default |\n"
            "|                                         |                        |             Disabled |\n"
        )
        top = "{:%a %b %d %H:%M:%S %Y}       \n+------+\n| NVIDIA-SMI 550.54.15    Driver Version: 550.54.15 |\n"
        process = "|    1   N/A  N/A      4711      C   python                                        900MiB |"
        text = log(lambda i: top.format(when(i)) + gpu.format(0, 300) + gpu.format(1, leak(i)) + process)
        row = self.expect_saved_any_way(text, series=2, rate=PER_SECOND, says=["left out line 10 and 79 like it"])
        self.assertEqual(row["metric"], "device1.used")
        self.assert_near(row["exhausted_at"], (4096 - 1000) / 2, 0.01)

    def test_pidstat(self):
        banner = "Linux 6.1.0 (node) \t12/31/2031 \t_x86_64_\t(16 CPU)\n"
        head = "      UID       PID  minflt/s  majflt/s     VSZ     RSS   %MEM  Command\n"
        row = "     1000 {:9}      0,50      0,00 9437184 {:7}   2,75  {}"

        def poll(i):
            at = f"{when(i):%I:%M:%S %p}"
            busy = (
                f"\n{at}      UID       PID    %usr   CPU  Command\n{at}     1000         7   99,00     3  python\n\n"
            )
            return busy + at + head + at + row.format(7, leak(i) * 1024, "python") + f"\n{at}" + row.format(8, 5, "a b")

        text = log(poll, banner, f"\nAverage:{head}Average:{row.format(7, 1, 'python')}\n")
        self.assertIn("PID 7, python", self.expect_saved_any_way(text, series=2, rate=PER_SECOND)["source"])
        old = log(lambda i: f"\n#      Time{head} {unix(i)}{row.format(7, leak(i) * 1024, 'python')}", banner)
        self.expect(old, rate=PER_SECOND)

    def test_sar(self):
        total, head = 65536, "23:56:55    kbmemfree kbmemused  %memused kbbuffers  kbcached\n"

        def row(i, counts_cache):
            cache = 2000 + 50 * i
            used = leak(i) + counts_cache * (cache + 40)
            free = total - leak(i) - cache - 40
            return f"{when(i):%H:%M:%S} {free * 1024} {used * 1024} {100 * used / total:.2f} {40 * 1024} {cache * 1024}"

        self.expect_saved_any_way(log(lambda i: row(i, False), head, "Average: 1 2 3 4 5\n"), rate=PER_SECOND)
        self.expect(log(lambda i: row(i, True), head), rate=PER_SECOND, says=["page cache"])
        sadf = log(lambda i: f"n;5;{when(i)} UTC;{row(i, False)[9:].replace(' ', ';')}")
        self.expect("# hostname;interval;timestamp;" + ";".join(head.split()[1:]) + "\n" + sadf, rate=PER_SECOND)

    def test_free(self):
        head = "       total   used   free  shared  buff/cache  available\n"
        for unit in (1, 1024, MIB):
            self.expect(log(lambda i, u=unit: f"{head}Mem: {64216 * u} {leak(i) * u} 5 1 {i} 7\nSwap: 9 {i} 9\n"))
        self.expect_saved_any_way(
            log(lambda i: f"{date(i)}\n{head}Mem:  62Gi {leak(i)}Mi 5Gi 1Mi 1Gi 7Gi"), rate=PER_SECOND
        )
        self.expect(log(lambda i: f"Mem: 64216 {9000 + 90 * i} 5 1 2 3\n-/+ buffers/cache: {leak(i)} 7\nSwap: 9 0 9"))
        self.assertIn("--unit", self.refusal(log(lambda i: f"{head}Mem: 2063000 {leak(i)} 5 1 2 7")))

    def test_top(self):
        def poll(i):
            return (
                f"top - {when(i):%H:%M:%S} up 9 days,  5:51,  1 user,  load average: 1.05, 0.96, 0.81\n"
                "Tasks: 2 total,   1 running\n%Cpu(s):  6.3 us,  0.3 sy\n"
                "MiB Mem : 1031699.+total,  57117.0 free,  20000.0 used,   4100.0 buff/cache\n"
                "MiB Swap:      0.0 total,      0.0 free,      0.0 used.  61217.0 avail Mem\n\n"
                "    PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND\n"
                f"      7 app       20   0   12.1g {leak(i) * 1024} 112640 R 99.8 3.3 12:{i % 60:02}.41 python a.py\n"
                "      8 app       rt -20   12.1g   2.5g 112640 S   0.0   3.3   0:00.41 redis\n"
                f"  {900 + i:5} app       20   0    9000   4000   3000 R   0.0   0.0   0:00.01 sleep\n"
            )

        self.expect_saved_any_way(
            log(poll), series=3, rate=PER_SECOND, says=["'PID 900, sleep'", "more: fewer than 20 readings"]
        )

    def test_ps(self):
        aux = "USER  PID %CPU %MEM    VSZ   RSS TTY  STAT START   TIME COMMAND\n"
        row = "app     7 99.1  2.1 9437184 {} pts/0 Rl+  Dec30  12:{:02} python train.py --lr 0.1,0.2"
        self.expect_saved_any_way(log(lambda i: row.format(leak(i) * 1024, i % 60), aux), says=["as ps", "in KiB"])
        self.expect(log(lambda i: f"=== {date(i)} ===\n{aux}{row.format(leak(i) * 1024, 0)}"), rate=PER_SECOND)
        self.expect(
            log(lambda i: f"{unix(i)}\n  PID CMD         RSS\n    7 python a.py {leak(i) * 1024}"), rate=PER_SECOND
        )
        timed = log(lambda i: f"    7 {5 * i // 60:02}:{5 * i % 60:02} {leak(i) * 1024}", "  PID     ELAPSED   RSS\n")
        self.expect(timed, rate=PER_SECOND)
        self.expect(log(lambda i: f"  RSS\n9000000\n{leak(i) * 1024}"), series=2)

    def test_rows_without_their_header(self):
        ps = "app     7 99.1  2.1 9437184 {} pts/0 Rl+  08:48  12:00 python train.py"
        self.expect(log(lambda i: ps.format(leak(i) * 1024)))
        self.expect(log(lambda i: ps.format(leak(i) * 1024)), "--column", "6", "--unit", "KiB")
        top = "      7 app       20   0   12.1g {}m 112640 R  99.8   3.3  12:00.41 python"
        self.expect(log(lambda i: f"{date(i)}\n{top.format(leak(i))}"), rate=PER_SECOND)
        docker = log(lambda i: f"{unix(i)},job,9.5%,{leak(i)}MiB / 16GiB\n{unix(i)},db,1.5%,9.001GiB / 16GiB")
        self.expect(docker, series=2, rate=PER_SECOND)

    def test_docker_stats(self):
        head = "\033[2J\033[HCONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   BLOCK I/O   PIDS\n"
        row = "{}   {}   23.60%   {}   4.88%   12MB / 524kB   2.22GB / 216MB   27"

        def poll(i):
            rows = (("3f", "job", f"{leak(i)}MiB / 4GiB"), ("b7", "db", "2.001GiB / 4GiB"), ("e1", "gone", "-- / --"))
            return head + "\n".join(row.format(*cells) for cells in rows)

        self.assert_near(self.expect_saved_any_way(log(poll), series=2)["exhausted_at"], (4096 - 1000) / 10, 0.01)
        record = {"ID": "3f", "MemPerc": "4.88%", "Name": "job", "NetIO": "12MB / 524kB"}
        self.expect(log(lambda i: json.dumps({**record, "MemUsage": f"{leak(i)}MiB / 4GiB"})))

    def test_kubectl_top(self):
        head = "POD   NAME   CPU(cores)   MEMORY(bytes)   \n"
        text = log(lambda i: f"{date(i)}\n{head}job   main   535m   {leak(i)}Mi\njob   proxy   2m   4000Mi")
        self.expect_saved_any_way(text, series=2, rate=PER_SECOND)
        self.expect(log(lambda i: f"job-0   535m   {leak(i)}Mi   \njob-1   12m   4000Mi   "), series=2)

    def test_sstat(self):
        head = "JobID            AveRSS MaxRSSNode  MaxVMSize \n------------ ---------- ---------- ---------- \n"
        text = log(lambda i: f"{head}71.extern {'':13}      node1 {i:9}K\n71.0 {leak(i) * 1024:17}K      node1 {i:9}K")
        self.expect_saved_any_way(text)
        piped = log(lambda i: f"{date(i)}\nJobID|MaxRSS|\n71.0|9000M|\n71.1|{leak(i)}M|")
        self.expect(piped, series=2, rate=PER_SECOND)

    def test_tegrastats(self):
        rest = "/7620MB (lfb 27x4MB) SWAP 12/3810MB (cached 0MB) IRAM 0/252kB CPU [98%@1510,off] gpu@47C"
        self.expect_saved_any_way(log(lambda i: f"{when(i):%m-%d-%Y %H:%M:%S} RAM {leak(i)}{rest}"), rate=PER_SECOND)
        self.expect(log(lambda i: f"RAM {leak(i)}{rest}"))

    def test_other_views_of_a_gpu(self):
        part = (
            "    {} Memory Usage\n        Total    : 9000 MiB\n        Reserved : 300 MiB\n        Used     : {} MiB\n"
        )
        head = "Timestamp      : {:%a %b %d %H:%M:%S %Y}\nGPU 00000000:3B:00.0\n"
        text = log(lambda i: head.format(when(i)) + part.format("FB", leak(i)) + part.format("BAR1", 5))
        self.expect(text, series=2, rate=PER_SECOND)
        gpu = "[{}] NVIDIA A100 | 45°C,  90 % | {:5} / 40960 MB | me(900M)"
        text = log(
            lambda i: f"node01  {when(i):%a %b %d %H:%M:%S %Y}  535.54\n{gpu.format(0, 9000)}\n{gpu.format(1, leak(i))}"
        )
        self.expect(text, series=2, rate=PER_SECOND)

    def test_proc(self):
        self.expect(log(lambda i: f"MemTotal: 9000000 kB\nCached: {i} kB\nAnonPages: {leak(i) * 1024} kB"))
        self.expect(log(lambda i: f"VmHWM:\t 9000000 kB\nVmRSS:\t {leak(i) * 1024} kB"), series=2)

    def test_vmstat_says_what_it_lacks(self):
        text = log(lambda i: f" 2  0  0 {9000 - i} 46 200", "procs ---memory---\n r  b swpd free buff cache\n")
        self.assertIn("no total", self.refusal(text))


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
