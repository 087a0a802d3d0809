"""A table of real programs, and the means to run each bare and watched and to compare all that can be seen of it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support import MEMCURVE, ROOT, Case, wait_for_text

PROGRAMS = Path(__file__).resolve().parent / "programs"
ENVIRONMENT = {
    "PYTHON": sys.executable,
    "FRAMEWORKS": os.environ.get("MEMCURVE_TORCH_PYTHON", ""),
    "PROGRAMS": str(PROGRAMS),
    "ROOT": str(ROOT),
    "PYTHONPATH": str(ROOT / "harness" / "python"),
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
}


@dataclass
class Program:
    name: str
    script: str  # for sh
    needs: str = "true"  # a command that succeeds where the program is installed
    status: int = 0  # that it ends with when bare; negative for a signal
    signals: tuple = ()  # each is sent once the program has printed "ready"
    preload: str = ""
    varies: str = "$^"  # a pattern for what differs between any two runs
    is_short: bool = False
    is_optional: bool = False  # ci/test does not install it, so it is tried only where it happens to be


OPTIONAL_TOOLS = ("gfortran", "rustc", "nvcc", "node", "java", "sqlite3", "xz", "gdb")


def tool(name, script, **settings):
    return Program(name, script, f"command -v {name}", is_optional=name in OPTIONAL_TOOLS, **settings)


def python(name, source, **settings):
    return Program(name, f'exec "$PYTHON" -c {shlex.quote(source)}', **settings)


def framework(name, *modules, **settings):
    found = f"from importlib.util import find_spec; assert all(map(find_spec, {modules}))"
    script = f'exec "$FRAMEWORKS" "$PROGRAMS/frameworks.py" {name}'
    return Program(name, script, f'"$FRAMEWORKS" -c {shlex.quote(found)}', **settings)


def standard_test(name, *options):
    """Python's own tests. Only each test's result is compared."""
    results = "grep -aE '^(FAIL|ERROR): |^Ran |^OK|^FAILED'"
    script = f'"$PYTHON" -m test -v {name} {shlex.join(options)} >log 2>&1; echo $?; {results} log'
    found = f"from importlib.util import find_spec; assert find_spec('test.{name}')"
    return Program(name, script, f'"$PYTHON" -c "{found}"', varies=r" in [\d.]+s")


def allocator(name, library):
    script = f'"$PYTHON" -c {shlex.quote(THREADS_AND_FORKS)} && {CXX}'
    needs = f'[ -z "$(LD_PRELOAD={library} env true 2>&1)" ] && command -v c++'
    return Program(name, script, needs, preload=library)


def shell(name, **settings):
    work = 'for i in 1 2 3; do (echo $i) & wait; done | sort -r; x=$(echo a | tr a b); echo "$x"'
    script = f"trap 'echo USR1' USR1; {work}; kill -USR1 $$; exec 9>file; echo kept >&9; cat file; exit 3"
    return tool(name, f"exec {name} -c {shlex.quote(script)}", status=3, **settings)


THREADS_AND_FORKS = """
import concurrent.futures as futures, multiprocessing, threading, zlib
threading.stack_size(65536)
blocks = [bytes(range(256)) * size for size in range(1, 400)]
with futures.ThreadPoolExecutor(4) as pool:
    print(sum(map(len, pool.map(zlib.compress, blocks))))
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(2) as pool:
        print(sum(pool.map(zlib.crc32, blocks)))
"""
MAPPINGS = """
import mmap, os
block = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)
block[:4] = b"kept"
block.resize(64 << 20)
shared = mmap.mmap(-1, 4096)
if os.fork() == 0:
    shared[:4] = block[:4]
    os._exit(0)
print(os.wait()[1], shared[:4], len(block))
"""
# The kernel lets only a process with one thread do this, as sandboxes do.
NAMESPACE = (
    "import ctypes; libc = ctypes.CDLL(None, use_errno=True); print(libc.unshare(0x10000000), ctypes.get_errno())"
)
C_SOURCE = shlex.quote('#include <stdio.h>\nint main(void) { printf("%d\\n", 6 * 7); }\n')
CXX_SOURCE = shlex.quote(
    "#include <cstdio>\n#include <vector>\n"
    'int main() { try { std::vector<int>(3).at(9); } catch (...) { std::puts("caught"); } }\n'
)
CXX = f"printf %s {CXX_SOURCE} >a.cpp && c++ -O1 a.cpp && cksum a.out && ./a.out"
FORTRAN = "program a\\nreal, allocatable :: x(:)\\nallocate(x(9))\\nx = 2\\nprint *, sum(x)\\nend\\n"
RUST = 'fn main() { println!("{}", std::thread::spawn(|| vec![7; 999].len()).join().unwrap()); }'
JAVA = "class A { public static void main(String[] a) { System.out.println(new int[9999999].length); } }"
CMAKE = "cmake_minimum_required(VERSION 3.16)\\nproject(a C)\\nadd_executable(a a.c)\\n"
GIT = "export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'; git init -q -b main .; seq 9999 >a; git add a"
ALL_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def compiler(name, flags="", **settings):
    script = f"printf %s {C_SOURCE} >a.c && {name} -O2 {flags} a.c && cksum a.out && ./a.out"
    return Program(f"{name} {flags}".strip(), script, f"command -v {name}", **settings)


TABLE = [
    shell("bash", is_short=True),
    shell("dash"),
    shell("zsh"),
    compiler("gcc", is_short=True),
    compiler("gcc", "-static"),
    compiler("gcc", "-fsanitize=address"),
    compiler("clang", is_optional=True),
    tool("c++", CXX),
    tool("gfortran", f"printf '{FORTRAN}' >a.f90 && gfortran a.f90 && ./a.out"),
    tool("rustc", f"printf %s {shlex.quote(RUST)} >a.rs && rustc a.rs && ./a"),
    tool("nvcc", "echo '__global__ void k(int *p) { *p = 1; }' >a.cu && nvcc -ptx a.cu && cksum a.ptx"),
    tool("make", "printf 'all: a b\\n\\t@cat a b\\na b:\\n\\t@echo $@ >$@\\n' >Makefile && make -j2"),
    tool("cmake", f"printf %s {C_SOURCE} >a.c; printf '{CMAKE}' >CMakeLists.txt; cmake . >log && make -s && ./a"),
    tool("git", f"{GIT}; git -c user.name=a -c user.email=a@a.invalid commit -qm a; git gc -q; git rev-parse HEAD"),
    tool("perl", "perl -e 'my %h = map { $_ => $_ x 9 } 1 .. 99999; fork or exit 5; wait; print $? >> 8, %h + 0'"),
    tool("node", "node -e 'console.log(Array.from({length: 1e6}, (_, i) => [i]).length)'"),
    tool("java", f"printf %s {shlex.quote(JAVA)} >A.java && java -Xss256k A.java"),
    tool("sqlite3", "sqlite3 a.db 'create table t as select * from generate_series(1, 99999); select count(*) from t'"),
    tool("xz", "seq 300000 | sort -r --parallel=2 -S 1M | xz -T2 -1 | xz -d | awk '{ s += $1 } END { print s }'"),
    tool(
        "gdb", "gdb -q -batch -nx -ex run --args false", varies=r"process \d+|(?m:^.*thread.db.*\n)|(?m:^\[Thread.*\n)"
    ),
    Program("closed pipe", "yes | head -1; (yes; echo $? >&2) | true", is_short=True),
    Program("limit on address space", 'ulimit -v 200000; exec "$PYTHON" -c "print(len(bytearray(120 << 20)))"'),
    Program("limit on descriptors", 'ulimit -n 8; exec "$PYTHON" -c "import os; print([os.dup(0) for _ in range(5)])"'),
    Program("signals", 'exec "$PYTHON" "$PROGRAMS/signals.py"', status=7, signals=ALL_SIGNALS, is_short=True),
    Program("interpreter", 'exec "$PYTHON" "$PROGRAMS/interpreter.py"', is_short=True),
    python("threads and forks", THREADS_AND_FORKS, is_short=True),
    python("mappings", MAPPINGS, is_short=True),
    python("user namespace", NAMESPACE, is_short=True),
    python("abort", "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()", status=-6),
    python("recursion", "def f():\n    f()\nf()", status=1, is_short=True),
    python("interrupt", "import signal; signal.raise_signal(signal.SIGINT)", status=-2),
    allocator("jemalloc", "libjemalloc.so.2"),
    allocator("mimalloc", "libmimalloc.so.2"),
    allocator("tcmalloc", "libtcmalloc_minimal.so.4"),
    *map(standard_test, ("test_thread", "test_threading", "test_subprocess", "test_signal", "test_mmap")),
    *map(standard_test, ("test_fork1", "test_atexit", "test_import", "test_warnings")),
    standard_test("test_multiprocessing_fork", "-m", "WithProcessesTest*"),
    framework("numpy", "numpy"),
    framework("arrow", "pyarrow", "pandas"),
    framework("jax", "jax"),
    framework("onnx_runtime", "onnx", "onnxruntime"),
    framework("training", "torch"),
    framework("inductor", "torch", varies=r"(?m)^W\d{4} [\d:.]+ \d+"),
    Program(
        "traced PyTorch",
        'exec "$FRAMEWORKS" "$ROOT/scenarios/tests/jobs/traced.py"',
        '[ -n "$FRAMEWORKS" ]',
        varies=r"(?m)^W\d{4} [\d:.]+ \d+",
    ),
]


class HarmCase(Case):
    def outcome(self, program, *watcher):
        """Both runs are in the same folder, which is emptied in between."""
        folder, errors = self.scratch / "work", self.scratch / "errors"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        environment = {**os.environ, **ENVIRONMENT, **({"LD_PRELOAD": program.preload} if program.preload else {})}
        command = (*watcher, "sh", "-c", f"exec 2>{errors}; cd {folder}; {program.script}")
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process, output = self.start(*command, env=environment, **streams), ""
        for number in program.signals:
            output += wait_for_text(process.stdout, "ready\n")
            process.send_signal(number)
        rest, summary = process.communicate(timeout=580)
        self.assertNotIn("adapter lost", summary)
        return process.returncode, *(re.sub(program.varies, "", text) for text in (output + rest, errors.read_text()))

    def compare(self, program):
        if self.execute("sh", "-c", program.needs, env=ENVIRONMENT).returncode:
            self.assertTrue(program.is_optional, f"{program.name} is missing, though ci/test installs it")
            self.skipTest(f"{program.name} is not installed")
        status, output, errors = self.outcome(program)
        self.assertEqual(status, program.status, output + errors)
        watcher = (MEMCURVE, "--out", self.scratch / "run", "--")
        _, watched_output, watched_errors = self.outcome(program, *watcher)
        ended = json.loads((self.scratch / "run" / "run.json").read_text())["ended"]
        self.maxDiff = None
        self.assertEqual(watched_errors, errors)
        self.assertEqual(watched_output, output)
        self.assertEqual(-ended["signal"] if "signal" in ended else ended["exit_status"], status)

    @classmethod
    def add(cls, programs):
        for program in programs:
            name = re.sub(r"\W+", "_", program.name.removeprefix("test_").replace("++", "xx"))
            setattr(cls, f"test_{name}", lambda self, program=program: self.compare(program))
