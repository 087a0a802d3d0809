"""The logs of each system tool that memcurve knows."""

import json
import unittest

from logs_support import PER_SECOND, Logs, date, leak, log, unix, when

from support import MIB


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


if __name__ == "__main__":
    unittest.main()
