"""Watching real processes: each kind of memory, ranks, and the ways that a job ends."""

import os
import signal
import subprocess
import unittest

from support import KIB, MEMCURVE, MIB, ROOT, Case, Run, job, marked_line, mpirun, wait_until

KEEPER, SOURCE = job("keeper"), ROOT / "harness" / "tests" / "jobs" / "keeper.c"
TEN_MB_A_SECOND = (KEEPER, "heap", "100000", "400", "10")


class Kinds(Case):
    def test_a_plain_program_that_keeps_10_mb_a_second(self):
        run = self.live("--", *TEN_MB_A_SECOND, status=1)
        self.assertEqual(run.stdout, "done\n")
        for metric in ("host.heap", "host.anon"):
            self.assertEqual((run.row(metric)["verdict"], run.row(metric)["per"]), ("fail", "s"))
            self.assert_near(run.row(metric)["rate"], 10e6)
        self.assertEqual(run.sites[0]["site"], marked_line(SOURCE))

    def test_the_same_from_outside_behind_a_shell(self):
        run = self.live("--no-agent", "--capacity", "1GB", "--", "sh", "-c", " ".join(TEN_MB_A_SECOND) + "; true")
        self.assertEqual(run.failures, {(0, "host.anon")})
        self.assertEqual(run.curve("host.heap"), [])
        self.assert_near(run.row("host.anon")["rate"], 10e6)
        self.assert_near(run.row("host.anon")["exhausted_at"], 100)

    def test_a_healthy_program_passes_and_a_brief_one_does_not(self):
        self.live("--", KEEPER, "nothing", "0", "300", "10", status=0)
        self.assertIn("more steps", self.live("--", KEEPER, "nothing", "0", "5", "0", "marked", status=3).stderr)
        self.live("--", "true", status=3)

    def test_each_kind_is_named(self):
        for what, size, metric, rate, kind in (
            ("mapping", 64 * KIB, "host.mapped", 64 * KIB, "mappings"),
            ("shared", 128 * KIB, "host.shared", 128 * KIB, "shared-memory"),
            ("fds", 0, "fds", 1, "descriptors"),
            ("threads", 0, "threads", 1, "threads"),
        ):
            with self.subTest(what):
                row = self.live("--", KEEPER, what, size, "250", "4", "marked", status=1).row(metric)
                self.assertEqual((row["verdict"], row["kind"]), ("fail", kind))
                self.assert_near(row["rate"], rate)

    def test_a_drip_and_a_rare_block_are_both_traced(self):
        for what, size, rate, site in (
            ("heap", 312, 312, marked_line(SOURCE)),
            ("rare", MIB, MIB / 50, marked_line(SOURCE)),
            ("mapping", 16 * KIB, 16 * KIB, marked_line(SOURCE, "maps")),
        ):
            with self.subTest(what):
                run = self.live("--", KEEPER, what, size, "1000", "1", "marked", status=1)
                self.assertEqual(run.sites[0]["site"], site)
                self.assert_near(run.sites[0]["rate"], rate, 0.2)

    def test_an_array_that_doubles(self):
        self.assertIn((0, "host.heap"), self.live("--", job("doubling"), status=1).failures)

    def test_a_long_run_is_thinned_and_still_blames_its_phase(self):
        run = self.live("--", KEEPER, "heap", "504", "50000", "0", "marked", status=1)
        self.assertEqual(run.row("host.heap")["phase"], "load")
        self.assert_near(run.row("host.heap")["rate"], 504, 0.01)
        self.assertLess(len({row["step"] for row in run.curve("host.heap")}), 9000)

    def test_a_peak_between_two_looks_is_caught(self):
        run = self.live("--max-peak", "host.heap=40MB", "--", KEEPER, "spike", 50_000_000, "99", "0", "marked")
        self.assertEqual((run.status, run.row("host.heap")["exceeded"]), (1, "peak"))

    def test_a_counter_is_gated_only_by_name(self):
        command = ("--", KEEPER, "counter", "3", "100", "0", "marked")
        self.assert_near(self.live(*command, status=0).row("queue")["rate"], 3)
        self.live("--max-growth", "queue=1/step", *command, status=1)
        self.assertIn("no such metric", self.live("--max-growth", "qeue=1/step", *command, status=3).stderr)

    def test_a_suppression_excuses_up_to_its_cap(self):
        for cap, status in (("10MiB", 0), ("100KiB", 1)):
            rules = self.write("rules.csv", f"pattern,max_bytes,reason\ntake_heap,{cap},a bounded cache\n")
            run = self.live("--suppressions", rules, "--", KEEPER, "heap", "4096", "600", "2", "marked", status=status)
            self.assertEqual(run.sites[0]["excused"], "" if status else "a bounded cache")


class Ranks(Case):
    ONLY_RANK_1 = f'[ "$OMPI_COMM_WORLD_RANK" = 1 ] && what=heap || what=no; exec {KEEPER} $what 4096 300 2 marked'

    def test_under_mpirun_and_around_it(self):
        under = self.live("--", "sh", "-c", self.ONLY_RANK_1, ranks=3, status=1)
        around = self.live("--", *mpirun(3), "sh", "-c", self.ONLY_RANK_1, status=1)
        for run in (under, around):
            self.assertEqual((run.ranks, run.failures), ([0, 1, 2], {(1, "host.heap")}))
            self.assertEqual(run.stderr.count("rank 1: host heap grows"), 1)
        self.assertTrue((around.folder / "curves" / "launcher-0.csv").exists())

    def test_srun_is_known_by_its_variables(self):
        task = f"SLURM_STEP_NUM_TASKS=2 {KEEPER} nothing 0 200 2 marked"
        script = f"SLURM_PROCID=0 {task} & SLURM_PROCID=1 {task}; wait"
        self.assertEqual(self.live("--", "sh", "-c", script, env={"SLURM_PROCID": "0"}, status=0).ranks, [0, 1])

    def test_skew_between_ranks(self):
        script = f"exec {KEEPER} rare $((OMPI_COMM_WORLD_RANK * 9000000 + 1)) 99 0 marked"
        run = self.live("--max-skew", "host.heap=1MB", "--warmup", "55", "--", "sh", "-c", script, ranks=2, status=1)
        self.assertEqual((run.failures, run.row("host.heap", 1)["exceeded"]), ({(1, "host.heap")}, "skew"))

    def test_a_rank_that_dies_is_named_and_ends_the_job(self):
        script = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && exit 9; exec sleep 200'
        self.assertIn("rank 1 exited with status 9", self.live("--", "sh", "-c", script, ranks=3, status=4).stderr)

    def test_watch_follows_a_running_job_and_leaves_it_running(self):
        running = self.start(KEEPER, "heap", "100000", "3000", "10")
        run = self.live("watch", running.pid, "--timeout", "4s", status=1)
        self.assert_near(run.row("host.anon")["rate"], 10e6)
        self.assertIsNone(running.poll())


class Endings(Case):
    def test_a_failed_job_is_4_unless_a_limit_is_exceeded(self):
        run = self.live("--", KEEPER, "nothing", "0", "99", "0", "marked", "then", "1", status=4)
        self.assertEqual(run.manifest["ended"]["exit_status"], 1)
        run = self.live("--", KEEPER, "heap", "4096", "400", "2", "marked", "then", "kill", status=1)
        self.assertIn("killed by signal 9", run.stderr)
        self.assertEqual(run.sites[0]["site"], marked_line(SOURCE))

    def test_timeout_and_fail_fast(self):
        self.assertIn("stopped by --timeout", self.live("--timeout", "0.5", "--", "sleep", "200", status=4).stderr)
        for limit in ([], ["--max-peak", "5MB"]):
            run = self.live("--fail-fast", *limit, "--", KEEPER, "heap", "50000", "20000", "10", status=1)
            self.assertEqual((run.manifest["ended"]["how"], run.stdout), ("stopped", ""))

    def test_a_signal_reaches_the_job_once(self):
        script = "trap 'echo usr1' USR1; trap 'echo term; exit 0' TERM; echo up; while :; do sleep 0.05; done"
        watcher = self.start(MEMCURVE, "--out", "run", "--", "sh", "-c", script, stdout=subprocess.PIPE)
        for line, number in (("up\n", signal.SIGUSR1), ("usr1\n", signal.SIGTERM)):
            self.assertEqual(watcher.stdout.readline(), line)
            watcher.send_signal(number)
        self.assertEqual((watcher.stdout.read(), watcher.wait()), ("term\n", 4))

    def test_the_job_and_its_sites_outlive_a_killed_harness(self):
        command = (KEEPER, "heap", "8192", "2500", "2", "marked")
        watcher = self.start(MEMCURVE, "--out", "run", "--", *command, stdout=subprocess.PIPE)
        sites = self.scratch / "run" / "stacks" / "rank-0-bytes.csv"
        wait_until(lambda: sites.exists() and len(sites.read_text().splitlines()) > 40, "sites on disk")
        os.kill(watcher.pid, signal.SIGKILL)
        self.assertEqual(watcher.stdout.read(), "done\n")
        run = Run(self.execute(MEMCURVE, "report", "run"), self.scratch / "run")
        self.assertEqual((run.status, run.sites[0]["site"]), (1, marked_line(SOURCE)))
        self.assertIn("has no end", run.stdout)

    def test_input_and_output_pass_through(self):
        run = self.live("--", "sh", "-c", "cat; echo warning >&2", input="data")
        self.assertEqual(run.stdout, "data")
        self.assertTrue(run.stderr.startswith("warning\nmemcurve: "))


if __name__ == "__main__":
    unittest.main()
