"""The installed tree, the packages, and builds with less at hand. long/test_install.py has what must compile anew."""

import json
import shutil
import sys
import unittest
from pathlib import Path

from package_support import PackageCase, binaries
from support import BUILD, MEMCURVE, ROOT, mpirun

PRINTS_INHERITANCE = ("sh", "-c", "echo ${LC_CTYPE-unset}; grep SigIgn /proc/self/status")


class Package(PackageCase):
    def assert_works_alone(self, prefix):
        self.assertIn(
            "loss-accumulation.c:", self.execute(*mpirun(2), prefix / "bin" / "memcurve", "loss-accumulation").stderr
        )
        for path in binaries(prefix):
            self.assertNotIn(str(BUILD), self.must("ldd", path))
        self.assert_no_empty_run_path(prefix)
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
        self.configure_other("find_package(memcurve 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.assert_other_is_gated()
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

    def test_no_built_binary_has_an_empty_run_path(self):
        self.assert_no_empty_run_path(BUILD)

    def test_fetch_content_from_a_git_url_where_there_is_no_mpi_to_build_with(self):
        self.fetch_content("-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")
        self.must("cmake", "--build", "other-build", "--target", "job")
        targets = self.must("cmake", "--build", "other-build", "--target", "help")
        self.assertIn("memcurve-agent", targets)
        self.assertNotIn("memcurve-trainer", targets)
        tests = json.loads(self.must("ctest", "--test-dir", "other-build", "--show-only=json-v1"))["tests"]
        self.assertEqual([test["name"] for test in tests], ["flat", "within", "leaky", "as_before", "regressed"])

    def test_all_missing_packages_are_named_at_once(self):
        done = self.execute("cmake", "-S", ROOT, "-B", "bare", env={"PKG_CONFIG_LIBDIR": "", "PKG_CONFIG_PATH": ""})
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("apt-get install libglib2.0-dev libjansson-dev libdw-dev libelf-dev", done.stderr)
        self.assertNotIn("libopenblas-dev", done.stderr)

    def test_without_scenarios_their_commands_say_how_to_get_them(self):
        shutil.copytree(BUILD / "lib", self.scratch / "lib", ignore=shutil.ignore_patterns("scenarios", "*.so"))
        program = shutil.copytree(BUILD / "bin", self.scratch / "bin") / "memcurve"
        for command, status in (("loss-accumulation", 2), ("suite", 2), ("list", 0)):
            done = self.execute(program, command)
            self.assertEqual(done.returncode, status)
            self.assertRegex(done.stderr, "without the scenarios.*ci/quickstart")
        self.assertIn("did you mean check?", self.execute(program, "chek").stderr)

    def test_python_dash_m_gives_the_job_what_the_program_gives_it(self):
        bare = ("env", "-i", "PATH=/usr/bin:/bin", f"PYTHONPATH={BUILD}/lib/memcurve/python")
        direct, through = (
            self.execute(*bare, *way, "--", *PRINTS_INHERITANCE)
            for way in ([MEMCURVE], [sys.executable, "-B", "-m", "memcurve"])
        )
        self.assertIn("SigIgn", direct.stdout)
        self.assertEqual((through.returncode, through.stdout), (direct.returncode, direct.stdout))

    def test_the_package_alone_finds_the_program_on_the_path_or_says_so(self):
        words = (sys.executable, "-m", "memcurve", "--version")
        package = {"PYTHONPATH": str(ROOT / "harness" / "python")}
        version = self.must(*words, env={**package, "PATH": str(BUILD / "bin")}).split()[1]
        for project in (ROOT, ROOT / "harness" / "python"):
            self.assertIn(f'version = "{version}"', (project / "pyproject.toml").read_text())
        done = self.execute(*words, env={**package, "PATH": str(self.scratch)})
        self.assertEqual(done.returncode, 2)
        self.assertIn("install the wheel", done.stderr)


if __name__ == "__main__":
    unittest.main()
