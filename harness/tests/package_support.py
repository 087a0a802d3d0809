"""For tests of what is installed: another project that gates its own program with memcurve, and checks of binaries."""

import os
import re

from support import ROOT, Case, mpirun

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(other C)
enable_testing()
%s
add_executable(job job.c)
target_link_libraries(job PRIVATE memcurve::marks)
memcurve_add_test(NAME flat COMMAND job 0 "a;b" RANKS 2 MAX_GROWTH host.heap=1KiB/step)
memcurve_add_test(NAME within COMMAND job 4000 "a;b" MAX_GROWTH host.heap=8KiB/step MAX_PEAK 1GiB)
memcurve_add_test(NAME leaky COMMAND job 4000 "a;b" RANKS 2 MAX_GROWTH host.heap=1KiB/step)
memcurve_add_test(NAME as_before COMMAND job 0 "a;b" BASELINE memory.csv)
memcurve_add_test(NAME regressed COMMAND job 4000 "a;b" MAX_GROWTH host.heap=8KiB/step BASELINE memory.csv)
"""
BASELINE = """kind,rank,metric,phase,name,value,tolerance,per,role,function,fingerprint
format,,,,,1,,,,,
level,0,host.heap,,,1MiB,8MiB,,,,
rate,0,host.heap,,,0B,1KiB,step,,,
end,,,,,,,,,,
"""
JOB = """
#include <memcurve.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void *volatile kept;
int main(int argc, char **argv) {
    for (int step = 0; step < 200; step++) {
        kept = atoi(argv[1]) ? malloc(atoi(argv[1])) : NULL;
        usleep(3000); /* the work of a step */
        memcurve_step();
    }
    return argc != 3 || strcmp(argv[2], "a;b") != 0;
}
"""


def binaries(folder):
    def is_elf(path):
        with open(path, "rb") as file:
            return file.read(4) == b"\x7fELF"

    return [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".o" and is_elf(path)]


class PackageCase(Case):
    def must(self, *command, **options):
        done = self.execute(*command, **options)
        self.assertEqual(done.returncode, 0, done.stdout[-3000:] + done.stderr[-3000:])
        return done.stdout

    def configure_other(self, finding, *options):
        self.write("other/CMakeLists.txt", PROJECT % finding)
        self.write("other/job.c", JOB)
        self.write("other/memory.csv", BASELINE)
        self.must("cmake", "-S", "other", "-B", "other-build", f"-DMPIEXEC_EXECUTABLE={mpirun(1)[0]}", *options)

    def assert_other_is_gated(self):
        self.must("cmake", "--build", "other-build", "--parallel", "2")
        for _ in range(2):
            outcome = self.execute("ctest", "--test-dir", "other-build", "--output-on-failure").stdout
            self.assertRegex(
                outcome, r"(?s)flat \.+ +Passed.*within \.+ +Passed.*leaky \.+\*\*\*Failed.*ranks 0-1: host heap grows"
            )
            self.assertRegex(outcome, r"(?s)as_before \.+ +Passed.*regressed \.+\*\*\*Failed.*than in the baseline")

    def committed_source(self):
        """Return the URL of this checkout and its last commit, or skip."""
        if not (ROOT / ".git").exists():
            self.skipTest("this is no git checkout")
        os.environ["GIT_CONFIG_GLOBAL"] = str(self.write("gitconfig", "[safe]\ndirectory = *\n"))
        self.addCleanup(os.environ.pop, "GIT_CONFIG_GLOBAL")
        return ROOT.as_uri(), self.must("git", "-C", ROOT, "rev-parse", "HEAD").strip()

    def fetch_content(self, *options):
        declaration = "FetchContent_Declare(memcurve GIT_REPOSITORY {} GIT_TAG {})".format(*self.committed_source())
        self.configure_other(f"include(FetchContent)\n{declaration}\nFetchContent_MakeAvailable(memcurve)", *options)

    def assert_no_empty_run_path(self, folder):
        """The loader takes an empty entry for the working folder, and would load whatever lies there."""
        paths = re.findall(r"\((?:RUNPATH|RPATH)\).*\[(.*)\]", self.must("readelf", "--dynamic", *binaries(folder)))
        self.assertTrue(paths)
        self.assertEqual([path for path in paths if "" in path.split(":")], [])
