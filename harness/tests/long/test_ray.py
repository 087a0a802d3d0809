"""Real Ray. It asks outside addresses unless it is stopped, so it runs in a network namespace with loopback alone."""

import shlex
import unittest
from pathlib import Path

from support import MEMCURVE, MIB, ROOT, Case, marked_line, read_csv, torch_python

JOB = ROOT / "harness" / "tests" / "programs" / "on_ray.py"
HEAD = "--head --port=6390 --node-ip-address=127.0.0.1 --num-cpus=1 --object-store-memory=100000000"
# Each node ends at a SIGTERM to its memcurve. The head is the last, and so reports.
CLUSTER = f"""
$RAY get-auth-token --generate > /dev/null
$MEMCURVE --out run -- $RAY start --block {HEAD} --include-dashboard=false --disable-usage-stats --temp-dir=$HOME &
head=$!
until grep -qs ray.objects run/curves/rank-0.csv; do kill -0 $head || exit 9; sleep 0.2; done
mkdir bin && ln -s {JOB.with_name("ray_node.py")} bin/ray
$MEMCURVE --out run -- $PYTHON bin/ray start --block --address=127.0.0.1:6390 &
second=$!
until grep -qs ray.objects run/curves/rank-1.csv || ! kill -0 $second; do sleep 0.2; done
kill -0 $second && $MEMCURVE --out driver --timeout 150s -- $PYTHON $JOB "$@" 127.0.0.1:6390 2> driver.log
kill $second
until grep -qs '"ended"' run/watchers/1.json; do sleep 0.2; done
kill $head
wait $second; wait $head
"""


class Ray(Case):
    def isolated(self, script, *arguments, status, **variables):
        """Return the failing findings of the run folder that the script leaves."""
        if self.execute("unshare", "--map-root-user", "--net", "ip", "link", "set", "lo", "up").returncode != 0:
            self.skipTest("this user may not make a network namespace")
        self.write("ray_bootstrap_config.yaml", "max_workers: 0\n")  # without it Ray looks for cloud metadata
        python = torch_python()
        variables |= {"HOME": str(self.scratch), "RAY_USAGE_STATS_ENABLED": "0"}
        variables |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "MEMCURVE": MEMCURVE, "JOB": str(JOB)}
        variables |= {"PYTHON": python, "RAY": str(Path(python).with_name("ray"))}
        script = f"ip link set lo up || exit 9\n{script}"
        done = self.execute("unshare", "--map-root-user", "--net", "bash", "-c", script, "-", *arguments, env=variables)
        self.said = done.stderr
        self.assertEqual(done.returncode, status, self.said[-6000:])
        return [row for row in read_csv(self.scratch / "run" / "findings.csv") if row["verdict"] == "fail"]

    def driven(self, *arguments, **options):
        return self.isolated(f"$MEMCURVE --out run --timeout 150s -- $PYTHON $JOB {shlex.join(arguments)}", **options)

    def assert_is(self, row, **expected):
        self.assertEqual({key: row[key] for key in expected}, expected, self.said)

    def test_a_leaking_actor_on_the_second_node(self):
        (finding,) = self.isolated(CLUSTER, "actor", "20", status=1)
        line = marked_line(JOB, "keeps an episode")
        self.assert_is(finding, ranks="1", process="Rollouts", holder="self.episodes", retained_at=line, phase="")
        self.assertIn("Ray's workers were not watched", (self.scratch / "driver.log").read_text())

    def test_its_healthy_twin_passes_after_a_minute(self):
        self.assertEqual(self.isolated(CLUSTER, "healthy", "60", status=0), [])
        self.assertTrue(read_csv(self.scratch / "run" / "curves" / "daemons-0.csv"))

    def test_a_task_that_fills_a_global(self):
        (finding,) = self.driven("task", "12", status=1)
        self.assert_is(finding, process="score", holder="cache", retained_at=marked_line(JOB, "fills the cache"))
        self.assertNotIn("were not watched", self.said)

    def test_references_that_fill_the_store_and_then_the_disk(self):
        finding = self.driven("store", "30", status=1)[0]
        self.assert_is(
            finding, metric="ray.objects", holder="results", retained_at=marked_line(JOB, "keeps a reference")
        )
        self.assert_near(finding["capacity"], 80 * MIB, 0.01)

    def test_a_kill_by_the_memory_monitor_is_the_death(self):
        memory = {line.split(":")[0]: int(line.split()[1]) for line in Path("/proc/meminfo").read_text().splitlines()}
        share = 1 - (memory["MemAvailable"] - 2 * MIB) / memory["MemTotal"]
        finding = self.driven("greedy", "40", status=1, RAY_memory_usage_threshold=str(share))[0]
        self.assert_is(finding, ended_job="yes", process="Rollouts", holder="self.episodes")
        self.assertIn("Ray's memory monitor killed Rollouts", self.said)
        self.assertLess(float(finding["capacity"]), 4096 * MIB)


if __name__ == "__main__":
    unittest.main(verbosity=2)
