"""What the recorder has to see for each stretch of a live job to be judged. stretch_test.c has the rules themselves."""

import sys
import unittest

from support import KIB, MIB, Case, marked_line

JOB = """
import mmap, os, sys, time
import memcurve

kept = []

def work(size, seconds=2.6):
    for _ in range(int(100 * seconds)):  # by count, so that a busy machine does not make it a smaller leak
        kept.append(b"x" * size + bytes(1) if size else None)  # allocates
        time.sleep(0.01)

def steps(count=100):
    for _ in range(count):
        time.sleep(0.004)
        memcurve.step()

exec(sys.argv[1])
"""


class Stretches(Case):
    def setUp(self):
        super().setUp()
        self.job = self.write("job.py", JOB)

    def watch(self, plan, status):
        return self.live("--", sys.executable, self.job, plan, status=status)

    def test_a_forked_child_that_leaks_after_the_last_step(self):
        run = self.watch("steps()\nif not os.fork(): work(1 << 20); os._exit(0)\nos.wait()", 1)
        row = run.row("host.heap")
        self.assertEqual((row["verdict"], row["stretch"], row["per"]), ("fail", "after the last step", "s"))
        self.assertEqual(run.sites[0]["site"], marked_line(self.job))

    def test_the_first_program_of_a_pipeline(self):
        python = f"{sys.executable} {self.job}"
        run = self.live("--", "sh", "-c", f"{python} 'work(1 << 16)'; {python} 'steps(200)'", status=1)
        self.assertEqual(run.row("host.heap")["stretch"], "work of program 1")

    def test_a_leak_and_then_an_idle_wait(self):
        run = self.watch("work(1 << 16, 3.5); time.sleep(3.5)", 1)
        self.assertEqual(run.sites[0]["site"], marked_line(self.job))

    def test_loading_passes_without_a_word(self):
        run = self.watch("while len(kept) < 64: work(1 << 20, 0.1)\nsteps()", 0)
        self.assertNotRegex(run.stderr, "Note|Warning|host.heap")

    def test_a_rise_that_ends_with_its_loop_passes_and_its_line_is_named(self):
        run = self.watch("work(1 << 19); work(0, 4)", 0)
        self.assertRegex(run.stderr, rf"host.heap rose by .* and then stopped.* {marked_line(self.job)}\n")

    def test_a_phase_that_the_job_calls_import_is_no_import(self):
        run = self.watch("import numpy\nwith memcurve.phase('import'): work(1 << 16, 3.5)", 1)
        self.assertEqual(run.row("host.heap")["phase"], "import")
        self.assertEqual(self.check(run.folder, status=1).verdicts[0]["verdict"], "fail")

    def test_a_flat_heap_does_not_excuse_an_allocator_of_its_own(self):
        plan = f"""
arena, record = mmap.mmap(-1, {256 * MIB}, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), b"x" * {256 * KIB}
for _ in range(300): arena.write(record); steps(1)"""
        row = self.watch(plan, 1).row("host.anon")
        self.assertEqual((row["verdict"], row["kind"]), ("fail", "outside-malloc"))
        self.assert_near(row["rate"], 256 * KIB)

    def test_the_device_counters_of_a_second_process_are_added(self):
        plan = f"""
memcurve.counter("device0.allocated", {MIB})
ready, go = os.pipe(), os.pipe()
if not os.fork():
    memcurve.counter("device0.allocated", {2 * MIB})
    os.close(go[1]); os.write(ready[1], b"."); os.read(go[0], 1); os._exit(0)
os.read(ready[0], 1); steps(200); os.close(go[1]); os.wait()"""
        self.assertEqual(int(self.watch(plan, 0).row("device0.allocated")["peak"]), 3 * MIB)


if __name__ == "__main__":
    unittest.main()
