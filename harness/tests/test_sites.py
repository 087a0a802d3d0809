"""Call sites are recorded in every part of a job, and for all that it can run out of."""

import sys
import unittest

from sites_support import SitesCase, events, most, read_part, readings

from support import KIB, MEMCURVE, MIB, ROOT, job, marked_line

STRETCHES = """
    import mmap, os, sys, time
    import memcurve
    from looking import look

    def rounds(count):
        for _ in range(count):
            yield
            look()

    kept = [bytes(20 << 20)]  # at once
    arena = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)  # arena
    for _ in rounds(16):
        kept.append(bytes(300_000))  # before
    for _ in rounds(40):
        memcurve.step()
    began = time.monotonic()
    while time.monotonic() < began + 1:
        kept.append(bytes(100_000))  # after
        look()
    if os.fork() == 0:
        for _ in rounds(16):
            kept.append(bytes(300_000))  # child
        os._exit(0)
    os.wait()
    print("finished")
"""

PROGRAM = """
    import memcurve
    from looking import look

    kept = []
    for _ in range(24):
        kept.append(bytes(200_000))  # allocates
        memcurve.step()
        look()
    print("finished")
"""

RESOURCES = """
    import mmap, os, socket, subprocess, threading
    import memcurve
    from looking import look

    kept, (near, far), (reader, writer) = [], socket.socketpair(), os.pipe()
    for step in range(40):
        kept.append(open(f"shard-{step}.log", "w"))  # opens
        kept.append(open(f"shard-{step}.log"))
        kept.append(open(f"shard-{step}.log"))
        kept.append(open(f"shard-{step}.log"))
        kept.append(open(f"shard-{step}.log"))
        kept.append(socket.socket(socket.AF_UNIX))  # connects
        socket.send_fds(near, [b"x"], [0])
        kept.append(socket.recv_fds(far, 1, 1))  # receives
        kept.append(mmap.mmap(-1, 1 << 18))  # shares
        threading.Thread(target=threading.Event().wait, daemon=True).start()  # starts
        kept.append(subprocess.Popen(["cat"], stdin=reader))  # spawns
        if os.fork() == 0:  # forks
            os.close(writer)
            os._exit(len(os.read(reader, 1)))
        open("passing", "w").close()  # closes
        passing = threading.Thread(target=int)
        passing.start()  # joins
        passing.join()
        subprocess.run(["true"])  # waits
        memcurve.step()
        look()
    print("finished")
"""


class Stretches(SitesCase):
    def test_before_the_steps_after_them_and_in_a_child(self):
        script = self.script(STRETCHES)
        run = self.watch(script)

        def of(mark, metric="host.heap"):
            return readings(run, metric, marked_line(script, mark))

        def peak(mark, metric="host.heap"):
            return max(of(mark, metric), key=lambda reading: reading[2])

        self.assert_near(peak("at once")[2], 20 * MIB)
        self.assert_near(peak("arena", "host.mapped")[2], 1024 * MIB)
        self.assertGreater(max(value for _, step, value in of("before") if step == 0), 10 * 300_000)
        self.assertGreater(peak("child")[2], 10 * 300_000)
        self.assertGreater(peak("after")[2], 5 * 100_000)
        self.assertEqual({peak("after")[1], peak("child")[1]}, {40.5})
        last_step_s = min(float(row["time_s"]) for row in run.curve("host.heap") if row["step"] == "40")
        self.assertLess(peak("before")[0], last_step_s)
        self.assertLess(last_step_s, min(time_s for time_s, _, value in of("after") if value))
        self.assertLess(peak("after")[0], peak("child")[0])

    def test_each_program_of_a_pipeline(self):
        scripts = [self.script(PROGRAM, name) for name in ("first.py", "second.py")]
        shell = self.write("both.sh", "".join(f'"{sys.executable}" "{script}" "$1"\n' for script in scripts))
        run = self.watch(shell, python="sh")
        first, second = ([r for r in readings(run, "host.heap", marked_line(script)) if r[2]] for script in scripts)
        self.assertLess(first[-1][0], second[0][0])
        for found in first, second:
            (_, from_step, from_bytes), (_, to_step, to_bytes) = found[0], max(found, key=lambda r: r[2])
            self.assert_near((to_bytes - from_bytes) / (to_step - from_step), 200_000, 0.2)


class Resources(SitesCase):
    def test_descriptors_threads_processes_and_shared_memory(self):
        script = self.script(RESOURCES)
        run = self.watch(script)
        for metric, marks, unit in (
            ("fds", ("opens", "connects", "receives"), 1),
            ("threads", ("starts",), 1),
            ("processes", ("spawns", "forks"), 1),
            ("host.shared", ("shares",), 256 * KIB),
        ):
            for mark in marks:
                with self.subTest(mark):
                    self.assert_near(most(run, metric, marked_line(script, mark)), 38 * unit, 0.2)
        for metric, mark in ("fds", "closes"), ("threads", "joins"), ("processes", "waits"):
            self.assertLess(most(run, metric, marked_line(script, mark)), 8, mark)
        targets = [event["text"].split(" ", 1)[1] for event in events(run, "descriptor")]
        self.assertEqual(targets[-1], f"{self.scratch}/shard-*.log")

    def test_each_way_to_take_them_from_c(self):
        run = self.watch(
            self.script(f"""
                import subprocess
                from looking import look
                with subprocess.Popen(["{job("opener")}"], stdin=subprocess.PIPE, bufsize=0) as opener:
                    for _ in range(40):
                        opener.stdin.write(b"\\n")
                        look()
            """)
        )
        source = ROOT / "harness" / "tests" / "jobs" / "opener.c"
        units = dict.fromkeys(("openat", "fcntl", "fopen", "opendir", "eventfd", "memfd", "pipe"), ("fds", 1))
        for mark, (metric, unit) in {**units, "spawn": ("processes", 1), "shmat": ("host.shared", 256 * KIB)}.items():
            with self.subTest(mark):
                self.assert_near(most(run, metric, marked_line(source, mark)), 38 * unit, 0.2)
        self.assertEqual(most(run, "fds", marked_line(source, "passing")), 0)

    def test_a_token_in_a_path_stays_out_of_the_run(self):
        run = self.watch(
            self.script("""
                from looking import look
                kept = []
                for _ in range(12):
                    kept += [open("hf_aB3dE5gH7jK9mN1pQ3sT5v.part?sig=sesame", "w") for _ in range(4)]
                    look()
                print("finished")
            """)
        )
        self.assertRegex(events(run, "descriptor")[-1]["text"], rf"^\d+ {self.scratch}/hf_\*\.part\?\*$")


class Frames(SitesCase):
    def test_the_autograd_thread_deep_stacks_and_cells(self):
        script = self.script(f"""
            import ctypes
            import memcurve
            from looking import look
            from memcurve import _agent

            keep, kept = ctypes.CDLL("{job("libnamed_thread.so")}").keep_on_thread, []
            library = {{"kept": kept}}
            deep = "def deep(n): return deep(n - 1) if n else kept.append(bytes(200_000))"
            exec(compile(deep, "/site-packages/torch/deep.py", "exec"), library)
            cell = "size = 200_000\\nif size:\\n    kept.append(bytes(size))"
            _agent.send(9, "/made/up.py", "Cell In[7]\\n" + cell)
            cell = compile(cell, "/made/up.py", "exec")

            def _engine_run_backward(thread):
                keep(thread)

            for _ in range(30):
                _engine_run_backward(b"pt_autograd_0")  # backward
                _engine_run_backward(b"watchdog")  # bystander
                library["deep"](300)  # outermost
                exec(cell)
                memcurve.step()
                look()
            print("finished")
        """)
        run = self.watch(script)
        self.assertGreater(most(run, "host.heap", marked_line(script, "backward")), 5 * MIB)
        self.assertEqual(most(run, "host.heap", marked_line(script, "bystander")), 0)
        self.assertGreater(most(run, "host.heap", marked_line(script, "outermost")), 4 * MIB)
        self.assertGreater(most(run, "host.heap", "Cell In[7]:3"), 4 * MIB)
        sources = {(row["file"], row["source"]) for row in read_part(run, "frames")}
        self.assertEqual({source for file, source in sources if file == "Cell In[7]"}, {"kept.append(bytes(size))"})
        self.assertEqual({source for file, source in sources if "/torch/" in file}, {""})
        self.assertIn((str(script), "exec(cell)"), sources)

    def test_naming_them_with_little_address_space(self):
        """libdw would end the process at some of these limits. memcurve's own program has lines enough to tax it."""
        run = self.watch(self.script(PROGRAM))
        verdicts = self.check(run.folder).stdout

        def fits(mib):
            done = self.execute("sh", "-c", f'ulimit -v {mib << 10} && exec "$@"', "sh", *check)
            return done.stdout == verdicts

        check = MEMCURVE, "check", "--format", "csv", run.folder
        least = next(mib for mib in range(8, 200) if fits(mib)) + 1
        with (run.folder / "stacks" / "rank-0-frames.csv").open("a") as file:
            file.writelines(f"{9000 + n},{MEMCURVE},{n * 1500},,,,,\n" for n in range(1, 300))
        self.assertEqual([mib for mib in range(least, least + 30) if not fits(mib)], [])


class Names(SitesCase):
    def test_processes_that_each_bring_their_own_are_bounded(self):
        run = self.watch(
            self.script("""
                import os
                import memcurve
                from looking import look
                for child in range(14):
                    if os.fork() == 0:
                        for phase in range(30):
                            memcurve.phase(f"task {child}.{phase}")
                            memcurve.step()
                        look()
                        os._exit(0)
                    os.wait()
                print("finished")
            """)
        )
        phases = {row["phase"] for row in run.curve("host.anon") if row["phase"]}
        self.assertIn(len(phases), range(200, 257))


class Events(SitesCase):
    def test_last_words_are_kept(self):
        run = self.watch(
            self.script("""
                import os, signal
                from memcurve import _agent
                if os.fork() == 0:
                    _agent.event("note", 'a "brief",\\nchild')
                    os._exit(0)
                os.wait()
                print("finished", flush=True)
                for _ in range(200):
                    _agent.event("chatter", "x" * 5000)
                _agent.event("death", "threads")
                os.kill(os.getpid(), signal.SIGKILL)
            """)
        )
        self.assertEqual([event["text"] for event in events(run, "note")], ['a "brief", child'])
        self.assertEqual([event["text"] for event in events(run, "death")], ["threads"])
        self.assertEqual({len(event["text"]) for event in events(run, "chatter")}, {2000})


if __name__ == "__main__":
    unittest.main()
