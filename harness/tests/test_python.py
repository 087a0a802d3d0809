"""The Python package in jobs that need no PyTorch: start-up, imports, deaths, and the pools of other frameworks."""

import itertools
import json
import sys
import textwrap
import unittest
from pathlib import Path

from support import MEMCURVE, MIB, ROOT, Case, marked_line, read_csv

FAKES = {"PYTHONPATH": str(Path(__file__).resolve().parent / "fakes")}
PACKAGE = str(ROOT / "harness" / "python")


class PythonCase(Case):
    def python(self, source, *options, **settings):
        run = self.live(*options, "--", sys.executable, self.write("job.py", textwrap.dedent(source)), **settings)
        self.assertNotIn("adapter lost", run.stderr)
        return run

    def deaths(self, run):
        path = run.folder / "events" / "rank-0.csv"
        rows = read_csv(path) if path.exists() else ()
        return [" ".join(row["text"].split()[:2]) for row in rows if row["kind"] == "death"]

    def facts(self, run):
        return json.loads((run.folder / "watchers" / "0.json").read_text())["ranks"]["0"]


class StartUp(PythonCase):
    def test_marks_and_the_jobs_own_pythonpath(self):
        script = self.write("job.py", "import os, memcurve\nmemcurve.step()\nprint(os.environ.get('PYTHONPATH'))\n")
        self.write("own/sitecustomize.py", "print('own')\n")
        for setting, printed in (("PYTHONPATH=own", "own\nown\n"), ("-u PYTHONPATH", "None\n")):
            with self.subTest(setting):
                run = self.live("--", "env", *setting.split(), sys.executable, script)
                self.assertEqual((run.stdout, run.curve("host.anon")[-1]["step"]), (printed, "1"))

    def test_the_module_is_there_without_the_agent(self):
        source = "import memcurve\nwith memcurve.phase('a'):\n    memcurve.step()\nprint('done')\n"
        self.assertEqual(self.python(source, "--no-agent").stdout, "done\n")

    def test_an_isolated_python_is_adapted_once_it_imports_the_module(self):
        source = f"import sys; sys.path += [{PACKAGE!r}, {FAKES['PYTHONPATH']!r}]; import cupy, memcurve"
        run = self.live("--", sys.executable, "-IB", "-c", source + "; cupy.keep(512, 0); memcurve.step()")
        self.assertEqual(run.row("device0.allocated")["peak"], "512")

    def test_only_libraries_before_the_work_are_the_phase_import(self):
        tell = "from memcurve._marks import marks\nprint(__name__, repr(marks.current))\n"
        for name in ("early", "inner", "broken", "late"):
            ending = {"early": "import inner\n", "broken": "raise ImportError\n"}.get(name, "")
            self.write(f"site-packages/{name}.py", tell + ending)
        self.write("own.py", "import early\n" + tell)
        source = f"import memcurve, own\ntry:\n    import broken\nexcept ImportError:\n    pass\n{tell}"
        run = self.python(source + "memcurve.step()\nimport late\n", env={"PYTHONPATH": "site-packages"})
        expected = ["early '@import'", "inner '@import'", "own ''", "broken '@import'", "__main__ ''", "late ''"]
        self.assertEqual(run.stdout.splitlines(), expected)

    def test_tear_down_begins_after_the_jobs_own_exit_handlers(self):
        run = self.python("""
            import atexit, time, memcurve
            class Lingers:
                def __del__(self, open=open, sleep=time.sleep):
                    while b",tear-down,host.anon," not in open("run-1/curves/rank-0.csv", "rb").read():
                        sleep(0.02)
            kept = Lingers()
            atexit.register(memcurve.phase, "farewell")
            time.sleep(1.1)  # a briefer program gets no such phase
        """)
        phases = [phase for phase, _ in itertools.groupby(row["phase"] for row in run.curve("host.anon"))]
        self.assertEqual(phases, ["", "farewell", "tear-down"])

    def test_a_function_whose_source_has_changed_is_left_alone(self):
        source = """
            import library, sys
            from memcurve._recompile import observe
            open("library.py", "w").write(sys.argv[1])
            try:
                observe(library.function, "a test", print)
            except ValueError as error:
                print(library.function(), str(error).endswith("library.py is not the source of function"))
        """
        job, text = self.write("job.py", textwrap.dedent(source)), "def function():\n    return len('old') + 1\n"
        for old, new in (("len", "abs"), ("old", "newer"), ("+", "-")):
            with self.subTest(new):
                self.write("library.py", text)
                self.assertEqual(self.live("--", sys.executable, "-B", job, text.replace(old, new)).stdout, "4 True\n")

    def test_a_method_that_no_tracer_meets_keeps_its_code_and_gains_no_frame(self):
        run = self.python("""
            import inspect, traceback
            from memcurve._observe import surround
            class Engine:
                def fire(self, event, times=1):
                    return 1 / times
            code = Engine.fire.__code__
            surround(Engine, "fire", "a test", lambda _, event, **more: print(event, more) or print)
            try:
                print(Engine().fire("a"), Engine().fire("b", times=0))
            except ZeroDivisionError as error:
                print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
            print(inspect.signature(Engine().fire), inspect.unwrap(Engine.fire).__code__ is code)
        """)
        said = ["a {}", "None", "b {'times': 0}", "division by zero", "['<module>', 'fire']", "(event, times=1) True"]
        self.assertEqual(run.stdout.splitlines(), said)

    def test_a_listener_that_fails_is_reported_and_the_job_runs_on(self):
        source = "from memcurve._recompile import observe\ndef function():\n    return 7\n"
        source += "observe(function, 'a test', lambda: 1 / 0)\nprint(function(), function())\n"
        run = self.live("--", sys.executable, self.write("job.py", source))
        self.assertEqual(run.stdout, "7 7\n")
        self.assertIn("the Python adapter lost a test: ZeroDivisionError", run.stderr)

    def test_inductors_compilers_are_left_out(self):
        pool = "import sys, time\nkept = b'x' * (64 << 20)\nprint(flush=True)\nsys.stdin.read()\n"
        (self.scratch / "_inductor").mkdir()
        self.write("_inductor/compile_worker/__main__.py", pool)
        run = self.python("""
            import os, subprocess, sys, time, memcurve
            command = [sys.executable, os.path.abspath("_inductor/compile_worker/__main__.py")]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as pool:
                pool.stdout.readline()
                memcurve.step()
                while ",100," not in open("run-1/curves/rank-0.csv").read():
                    memcurve.step()
                    time.sleep(0.002)
        """)
        self.assertLess(int(run.row("host.heap")["peak"]), 32 * MIB)


class Deaths(PythonCase):
    def test_real_shortages(self):
        limit = "import resource\nresource.setrlimit(resource.RLIMIT_{0}, ({1}, {1}))\nkept = []\nwhile True:\n    "
        thread = "import _thread, time; _thread.stack_size(256 << 20); _thread.start_new_thread(time.sleep, (99,))"
        for source, death in (
            (limit.format("NOFILE", 40) + "kept.append(open(__file__))", "descriptors OSError"),
            (limit.format("AS", 256 << 20) + "kept.append(b'x' * 16384 + bytes(1))", "host-memory MemoryError"),
            (limit.format("AS", 1 << 30) + thread, "threads RuntimeError"),
        ):
            with self.subTest(death):
                run = self.python(source)
                bare = self.execute(sys.executable, self.scratch / "job.py")
                self.assertEqual((self.deaths(run), run.manifest["ended"]["exit_status"]), ([death], bare.returncode))
                # With no memory left, Python prints as much of the traceback as it happens to manage.
                lines = bare.stderr.splitlines()[: 2 if "memory" in death else None]
                self.assertEqual(run.stderr.splitlines()[: len(lines)], lines)

    def test_the_cause_comes_through_a_worker_and_the_jobs_own_hook(self):
        run = self.python("""
            import concurrent.futures, multiprocessing, sys
            sys.excepthook = lambda *_: print("own hook")
            with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                try:
                    pool.submit(bytearray, 1 << 60).result()
                except MemoryError:
                    raise ValueError("the batch is too large") from None
        """)
        self.assertEqual((run.stdout, self.deaths(run)), ("own hook\n", ["host-memory MemoryError"]))

    def test_the_request_has_its_line_and_size_and_the_phase_that_it_came_from(self):
        run = self.python("""
            import concurrent.futures, multiprocessing, memcurve, numpy
            def gather():
                return numpy.ones(1 << 57, "u1")  # allocates
            memcurve.phase("train")
            with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                with memcurve.phase("outer"), memcurve.phase("my save"):
                    pool.submit(gather).result()
        """)
        row = read_csv(run.folder / "findings.csv")[0]
        self.assertEqual(
            [row[key] for key in ("ended_job", "phase", "asked", "asked_at")],
            ["yes", "my save", str(1 << 57), marked_line(self.scratch / "job.py")],
        )

    def test_a_phase_that_an_adapter_began_has_its_plain_name(self):
        run = self.python("from memcurve import _agent, _marks\nwith _marks.Phase(_agent.CHECKPOINT): bytes(1 << 60)")
        self.assertEqual(read_csv(run.folder / "findings.csv")[0]["phase"], "checkpoint")

    def test_the_sizes_in_the_frameworks_words(self):
        sys.path.insert(0, PACKAGE)
        from memcurve._death import sizes_in

        cuda = "Tried to allocate 20.00 MiB. Of the allocated memory 3 GiB is allocated by PyTorch, and 1.50 GiB is "
        for message, sizes in (
            (cuda + "reserved by PyTorch but unallocated.", {"asked": 20 * MIB, "free": 1536 * MIB}),
            ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes.", {"asked": 4096}),
            ("Out of memory allocating 1,048,576 bytes (allocated so far: 5 bytes).", {"asked": MIB}),
            ("Unable to allocate 512. MiB for an array with shape (8192, 8192)", {"asked": 512 * MIB}),
            ("Failed to allocate request for 2.00MiB", {}),
            ("unable to allocate shared memory", {}),
        ):
            self.assertEqual(sizes_in(RuntimeError(message)), sizes)

    def test_an_exception_that_a_test_runner_caught_is_no_death(self):
        run = self.python("""
            import sys
            def test():
                try:
                    bytearray(1 << 60)
                except MemoryError:
                    _, sys.last_value, sys.last_traceback = sys.exc_info()
            test()
        """)
        self.assertEqual(self.deaths(run), [])

    def test_the_frameworks_words(self):
        sys.path.insert(0, PACKAGE)
        from memcurve._death import cause_of

        quoted = (
            "Caught {0} in worker 0.\nTraceback (most recent call last):\n  File 'a.py'\n    {1}\n{0}: {2}\n".format
        )
        for cause, message in (
            ("device-memory", "CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of"),
            ("device-memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
            ("device-memory", quoted("cupy.cuda.memory.OutOfMemoryError", "f()", "Out of memory allocating 8 bytes")),
            ("host-memory", "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4000000000000 bytes."),
            ("host-memory", quoted("numpy._core._exceptions._ArrayMemoryError", "f()", "Unable to allocate 7 TiB")),
            ("host-memory", "RESOURCE_EXHAUSTED: Out of memory allocating 4000000000000 bytes."),
            ("descriptors", "unable to open shared memory object </torch_1_2> in read-write mode: Too many open files"),
            ("descriptors", "received 0 items of ancdata"),
            ("shared-memory", "unable to write to file </torch_1_2_0>: No space left on device (28)"),
            ("shared-memory", "killed by signal: Bus error. It is possible that the workers are out of shared memory."),
            (None, "[Errno 28] No space left on device: '/data/last.pt'"),
            (None, "RESOURCE_EXHAUSTED: the quota of requests is used up"),
            (None, quoted("KeyError", "check('CUDA out of memory', MemoryError)", "'loss'")),
        ):
            self.assertEqual(cause_of(RuntimeError(message)), cause, message)


class Pools(PythonCase):
    def test_importing_starts_nothing(self):
        run = self.python("import cupy, jax, memcurve\nmemcurve.step()\n", env=FAKES)
        self.assertEqual((run.stdout, [row for row in run.verdicts if "device" in row["metric"]]), ("", []))

    def test_jax_fills_its_pool(self):
        source = "import jax, memcurve\nwhile True:\n    jax.keep(1 << 20)\n    memcurve.step()\n"
        run = self.python(source, env={**FAKES, "CUDA_VISIBLE_DEVICES": "3"}, status=1)
        self.assertEqual(
            (run.failures, run.row("device3.reserved")["peak"]), ({(0, "device3.allocated")}, str(100 * MIB))
        )
        self.assert_near(run.row("device3.allocated")["rate"], MIB, 0.01)
        self.assertEqual(self.facts(run)["device3.limit"], str(100 * MIB))
        self.assertEqual(self.deaths(run), ["device-memory JaxRuntimeError"])

    def test_cupy_is_read_without_marks_and_on_the_right_device(self):
        source = """
            import cupy, threading, time
            from memcurve import _agent
            cupy.get_default_memory_pool().on(1).limit = 3000
            while True:
                cupy.keep(1024, 1)
                while _agent.read("device1.allocated") != cupy.get_default_memory_pool().on(1).used:
                    time.sleep(0.01)
                print(_agent.read("device1.reserved"), _agent.read("device0.allocated"), threading.active_count())
        """
        for version in ("13", "14"):
            with self.subTest(version):
                run = self.python(source, env={**FAKES, "CUPY_VERSION": version})
                self.assertEqual(run.stdout, "started CUDA\n2048 None 1\n4096 None 1\n")
                self.assertEqual(self.facts(run)["device1.limit"], "3000")
                self.assertEqual(self.deaths(run), ["device-memory OutOfMemoryError"])

    def test_a_gpu_that_the_driver_does_not_show_is_named(self):
        """PyTorch for ROCm is imitated by its report, after its source."""
        source = """
            import ctypes, memcurve, time
            from memcurve._pools import describe_device
            describe_device(0, is_rocm=True)
            report = getattr(ctypes.CDLL(None), "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
            report(*map(ctypes.c_uint64, (4096, 256, 256, 1024, 6)))
            while "cannot see" not in open("run-1/watchers/0.json").read():
                memcurve.step()
                time.sleep(0.01)
        """
        run = self.python(source, "--timeout", "60s", env={"HIP_VISIBLE_DEVICES": "1", "ROCR_VISIBLE_DEVICES": "4,5"})
        self.assertEqual(run.row("device5.allocated")["peak"], "256")
        self.assertIn("a GPU that memcurve cannot see from the driver's side, so a pass does not cover", run.stderr)

    def test_so_is_one_that_no_framework_tells_of(self):
        source = """
            import mmap, time
            with open("/dev/kfd", "rb") as file:
                device = mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ)
            while "cannot see" not in open("run/watchers/0.json").read():
                time.sleep(0.01)
        """
        job = self.write("job.py", textwrap.dedent(source))
        command = 'mount -t tmpfs none /dev && echo >/dev/kfd && : >/dev/null && exec "$@"'
        watcher = (MEMCURVE, "--timeout", "60s", "--out", "run", "--")
        self.assertIn(
            "uses an AMD GPU", self.in_namespace("sh", "-c", command, "sh", *watcher, sys.executable, job).stderr
        )

    def test_two_pools_on_one_device_are_added_up(self):
        run = self.python("import cupy, jax, memcurve\ncupy.keep(512, 0)\njax.keep(256)\nmemcurve.step()\n", env=FAKES)
        self.assertEqual(run.row("device0.allocated")["peak"], "768")

    def test_a_pool_is_added_to_what_pytorch_reports(self):
        source = """
            import ctypes, cupy, memcurve
            report = getattr(ctypes.CDLL(None), "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
            cupy.keep(512, 0)
            memcurve.step()
            report(*map(ctypes.c_uint64, (4096, 256, 256, 1024, 1)))
            print(memcurve._agent.read("device0.allocated"))
            memcurve.step()
            print(memcurve._agent.read("device0.allocated"))
        """
        self.assertEqual(self.python(source, env=FAKES).stdout, "started CUDA\n768\n768\n")


if __name__ == "__main__":
    unittest.main()
