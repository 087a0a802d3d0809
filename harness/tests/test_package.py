"""The installed tree, the packages, and another project that gates its own program with memcurve."""

import os
import shutil
import unittest
from pathlib import Path

from support import BUILD, ROOT, Case, mpirun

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
"""
JOB = """
#include <memcurve.h>
#include <stdlib.h>
#include <string.h>
void *volatile kept;
int main(int argc, char **argv) {
    for (int step = 0; step < 200; step++) {
        kept = atoi(argv[1]) ? malloc(atoi(argv[1])) : NULL;
        memcurve_step();
    }
    return argc != 3 || strcmp(argv[2], "a;b") != 0;
}
"""


class Package(Case):
    def must(self, *command, **options):
        done = self.execute(*command, **options)
        self.assertEqual(done.returncode, 0, done.stdout[-3000:] + done.stderr[-3000:])
        return done.stdout

    def assert_gates(self, finding, *options):
        self.write("other/CMakeLists.txt", PROJECT % finding)
        self.write("other/job.c", JOB)
        self.must("cmake", "-S", "other", "-B", "other-build", f"-DMPIEXEC_EXECUTABLE={mpirun(1)[0]}", *options)
        self.must("cmake", "--build", "other-build", "--parallel", "2")
        for _ in range(2):
            outcome = self.execute("ctest", "--test-dir", "other-build", "--output-on-failure").stdout
            self.assertRegex(
                outcome, r"(?s)flat \.+ +Passed.*within \.+ +Passed.*leaky \.+\*\*\*Failed.*ranks 0-1: host heap grows"
            )

    def assert_works_alone(self, prefix):
        self.assertIn(
            "loss-accumulation.c:", self.execute(*mpirun(2), prefix / "bin" / "memcurve", "loss-accumulation").stderr
        )
        for path in (path for path in prefix.rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"):
            self.assertNotIn(str(BUILD), self.must("ldd", path))
        self.assertFalse(
            [
                path
                for path in prefix.rglob("*")
                if path.name.startswith(("libcuda", "libnccl")) or "planted" in path.name
            ]
        )

    def test_the_tree_works_after_a_move(self):
        self.must("cmake", "--install", BUILD, "--prefix", self.scratch / "first")
        prefix = (self.scratch / "first").rename(self.scratch / "moved here")
        self.assert_works_alone(prefix)
        self.assert_gates("find_package(memcurve 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
        include = self.must(
            "pkg-config", "--variable=prefix", "memcurve", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        )
        self.assertTrue(Path(include.strip().replace("\\", ""), "include", "memcurve.h").exists())

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "dpkg-dev is not installed")
    def test_the_deb_and_the_tarball(self):
        self.must("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "packages")
        (deb,), (tarball,) = self.scratch.glob("packages/*.deb"), self.scratch.glob("packages/*.tar.gz")
        self.assertIn("/bin/memcurve\n", self.must("tar", "tf", tarball))
        depends = self.must("dpkg-deb", "--field", deb, "Depends")
        for needed in ("libcsv3", "libdw1", "libjansson4", "libglib2.0-0", "libopenblas0", "mpi"):
            self.assertIn(needed, depends)
        self.must("dpkg-deb", "--extract", deb, "root")
        self.assert_works_alone(self.scratch / "root" / "usr")

    @unittest.skipUnless((ROOT / ".git").exists(), "this is no git checkout")
    def test_fetch_content_from_a_git_url(self):
        trusted = {"GIT_CONFIG_GLOBAL": str(self.write("gitconfig", "[safe]\ndirectory = *\n"))}
        os.environ.update(trusted)
        commit = self.must("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        declaration = f"FetchContent_Declare(memcurve GIT_REPOSITORY {ROOT.as_uri()} GIT_TAG {commit})"
        self.assert_gates(
            f"include(FetchContent)\n{declaration}\nFetchContent_MakeAvailable(memcurve)", "-DMEMCURVE_CUDA=OFF"
        )


if __name__ == "__main__":
    unittest.main()
