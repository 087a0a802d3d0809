"""Watching real processes: each kind of memory, and jobs that make it hard."""

import os
import signal
import sys
import unittest

from support import KIB, MEMCURVE, MIB, ROOT, Case, Run, job, marked_line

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

    def test_shared_memory_grows_while_the_watcher_is_held_up(self):
        script = '(sleep 1; kill -STOP $PPID; sleep 1.5; kill -CONT $PPID) & exec "$@"'
        job = (KEEPER, "shared", 128 * KIB, "300", "10", "marked")
        row = self.live("--", "sh", "-c", script, "sh", *job, status=1).row("host.shared")
        self.assert_near(row["rate"], 128 * KIB)

    def test_the_watcher_does_not_wait_for_a_slow_disk(self):
        script = """
import memcurve, os, re, time
kept = []
def step():
    kept.append(b"x" * (1 << 18) + bytes(1) if len(kept) < 400 else None)
    memcurve.step()
    time.sleep(0.005)
while not os.path.exists("held"):
    step()
with open("run/curves/rank-0.csv") as curves:
    later = len(kept) + 50
    while not any(int(seen) > later for seen in re.findall(",([0-9]+),0,", curves.read())):
        step()
os.unlink("held")
print("recorded meanwhile")
"""
        disk = {"LD_PRELOAD": job("libslow-disk.so")}
        run = self.memcurve("--out", "run", "--timeout", "120s", "--", sys.executable, "-c", script, env=disk)
        self.assertEqual(run.stdout, "recorded meanwhile\n", run.stderr)
        self.assertTrue((self.scratch / "run" / "stacks" / "rank-0-peaks.csv").exists())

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

    def test_leaks_that_come_between_steady_spells_are_traced(self):
        for what, size, rate in (("bursts", 1000, 1000), ("heap", 184, 184)):
            with self.subTest(what):
                run = self.live("--", KEEPER, what, size, "2000", "1", "steps")
                self.assertEqual(run.sites[0]["site"], marked_line(SOURCE))
                self.assert_near(run.sites[0]["rate"], rate, 0.3)

    def test_every_step_shows_the_pages_that_it_touched(self):
        run = self.live("--", KEEPER, "pages", 16 * KIB, "400", "0", "steps")
        at_step = {int(row["step"]): int(row["value"]) for row in reversed(run.curve("host.anon"))}
        # Huge pages come 128 rounds' worth at a time, and older kernels count in batches.
        self.assertAlmostEqual(at_step[400] - at_step[10], 390 * 16 * KIB, delta=2.5 * MIB)
        self.assertEqual(run.row("host.heap")["verdict"], "pass")

    def test_workers_count_from_their_birth_however_fast_they_come(self):
        run = self.live("--", KEEPER, "workers", "0", "60", "5", "marked", status=1)
        at_step = {int(row["step"]): int(row["value"]) for row in reversed(run.curve("processes"))}
        late = [step for step in range(1, 61) if at_step[step] != step + 1]
        self.assertLess(len(late), 15, at_step)  # only those born amid a look
        for metric in ("processes", "threads"):
            self.assert_near(run.row(metric)["rate"], 1, 0.05)
            self.assertEqual(run.row(metric)["phase"], "load")

    def test_a_descriptor_is_charged_to_the_phase_that_opened_it(self):
        if not os.stat("/proc/self/fd").st_size:
            self.skipTest("before Linux 6.2 descriptors are counted only from outside")
        row = self.live("--", KEEPER, "fds", "0", "200", "1", "marked", status=1).row("fds")
        self.assertEqual((row["phase"], row["rate"]), ("load", "1"))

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

    def test_a_full_ring_stays_excused_while_it_replaces_its_entries(self):
        rules = self.write("rules.csv", "pattern,max_bytes,reason\ntake_heap,10MiB,a ring\n")
        for marks in ("marked", "steps"):
            run = self.live("--suppressions", rules, "--", KEEPER, "ring", "4096", "600", "2", marks, status=0)
            self.assertLess(abs(float(run.row("host.heap")["rate"])), 400)


class Rogues(Case):
    def assert_measured(self, run):
        self.assertEqual((run.status, run.row("host.anon")["verdict"]), (1, "fail"), run.stderr)
        self.assert_near(run.row("host.anon")["rate"], 10e6, 0.15)

    def test_a_job_that_daemonises_forks_or_closes_everything(self):
        for how in ("daemon", "forks", "closes"):
            with self.subTest(how):
                run = self.live("--", job("rogue"), how)
                self.assert_measured(run)
                self.assertEqual(run.row("host.heap")["verdict"], "fail")

    def test_a_cleared_environment(self):
        run = self.live("--", "env", "-i", job("rogue"))
        self.assert_measured(run)
        self.assertIn("seen from outside only", run.stderr)

    def test_a_job_that_writes_over_the_channel(self):
        for how in ("scribbles", "zeroes"):
            with self.subTest(how):
                run = self.live("--", job("rogue"), how)
                self.assert_measured(run)
                self.assertIn("wrote over the agent's memory", run.stderr)
                self.assertEqual(run.manifest["ended"]["how"], "finished")

    def test_a_process_id_from_the_channel_is_never_signalled(self):
        bystander = self.start("sleep", "60")
        self.live("--timeout", "1.5", "--", job("rogue"), "scribbles", bystander.pid)
        self.assertIsNone(bystander.poll())

    def test_an_idle_helper_is_neither_waited_for_nor_killed(self):
        script = f"sleep 60 >/dev/null 2>&1 & echo $!; exec {KEEPER} rare 3000000 99 25 marked"
        helper = int(self.live("--warmup", "55", "--", "sh", "-c", script, status=0).stdout.split()[0])
        os.kill(helper, signal.SIGKILL)  # raises if it has gone


class Restricted(Case):
    """In namespaces of the test's own, where parts of /proc can be covered."""

    def behind(self, cover):
        script = f"{job('rogue')} & until grep -q rogue /proc/$!/comm; do :; done; {cover}; wait"
        done = self.in_namespace(MEMCURVE, "--out", "run", "--no-agent", "--", "sh", "-c", script)
        return Run(done, self.scratch / "run")

    def test_memory_that_cannot_be_read_is_absent_and_said(self):
        run = self.behind("mount --bind /dev/null /proc/$!/status")
        self.assertIn("/proc does not show the memory of rogue", run.stderr)
        self.assertNotIn("0", {row["value"] for row in run.curve("host.anon")})

    def test_a_process_that_cannot_be_read_is_named_by_its_present_program(self):
        hidden = f"exec {job('rogue')}"
        script = (
            f'mkfifo go; sh -c "read line <go; {hidden}" & '
            "until grep -qs ',processes,[2-9]' run/curves/rank-0.csv; do sleep 0.05; done; "
            "mount --bind /dev/null /proc/$!/status; echo >go; wait"
        )
        done = self.in_namespace(MEMCURVE, "--out", "run", "--no-agent", "--timeout", "60", "--", "sh", "-c", script)
        self.assertIn("/proc does not show the memory of rogue", done.stderr)

    def test_a_job_that_is_hidden_is_no_pass(self):
        script = "mount -t tmpfs none /proc/$$ && exec sleep 3"
        done = self.in_namespace(MEMCURVE, "--no-agent", "--", "sh", "-c", script)
        self.assertEqual(done.returncode, 3, done.stderr)
        self.assertIn("/proc does not show the job", done.stderr)

    def test_descriptors_that_only_the_owner_may_list(self):
        unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
        done = self.execute(*unprivileged, MEMCURVE, "--out", "run", "--", job("rogue"), "hides")
        run = Run(done, self.scratch / "run")
        self.assertEqual(run.row("host.anon")["verdict"], "fail")
        self.assertNotIn("0", {row["value"] for row in run.curve("fds")})


if __name__ == "__main__":
    unittest.main()
