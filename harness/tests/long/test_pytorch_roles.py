"""The roles of memory under DDP, both FSDPs and mixed precision, by their real stacks."""

import unittest
from collections import Counter

from support import MIB, ROOT, Case, read_csv, torch_python

SCRIPT = ROOT / "harness" / "tests" / "programs" / "sharded.py"
TWO_RANKS = 'for rank in 0 1; do RANK=$rank WORLD_SIZE=2 "$@" & done; wait'
MODEL = 16 * MIB


class Roles(Case):
    def test_each_way_to_train(self):
        run = self.live("--", "sh", "-c", TWO_RANKS, "sh", torch_python(), SCRIPT, self.scratch / "store")
        rows = [row for row in read_csv(run.folder / "peaks.csv") if (row["rank"], row["metric"]) == ("0", "host.heap")]
        # In models: a rank's share of the parameters and the momentum, and the least that its gradients take.
        for way, share, gradients in (("autocast", 1, 1), ("fsdp2", 0.5, 1), ("fsdp1", 0.5, 1), ("ddp", 1, 2)):
            with self.subTest(way):
                held = Counter()
                for row in rows:
                    held[row["role"]] += int(row["bytes"]) if row["phase"] == way else 0
                self.assertGreater(held["parameters"], 0.9 * share * MODEL, run.stderr)
                self.assertGreater(held["gradients"], 0.9 * gradients * MODEL)
                self.assert_near(held["optimizer"], share * MODEL, 0.1)
                # The batch is tiny, so any activations would be buckets or all-gathers that were taken for them.
                self.assertLess(held["activations"], 0.1 * MODEL)
                self.assertLess(held["other"], 0.1 * sum(held.values()))


if __name__ == "__main__":
    unittest.main()
