"""Steps, lines and holders on old releases of PyTorch, and under DeepSpeed."""

import sys
import unittest

from holders_support import HoldersCase, findings

from support import KIB, ROOT, marked_line, torch_python

sys.path.insert(0, str(ROOT / "ci" / "benchmarks"))
from environments import python_with

# The oldest; one whose step hooks torch.compile takes off; and whatever the other tests use, which is the newest.
OLD = {
    "1.9": ["conda:pytorch=1.9.0=cpu*", "conda:numpy=1.21.6", "conda:setuptools<59"],
    "2.1": ["conda:pytorch=2.1.2=cpu*", "conda:numpy=1.26.4"],
}
STEPS = 300

SUMS = f"""
import time, torch

model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
optimizer, total = torch.optim.Adam(model.parameters()), 0
for _ in range({STEPS}):
    loss = model(torch.randn(32, 64)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    total = total + loss  # adds
    time.sleep(0.01)
"""
ZERO = f"""
import sys, time, deepspeed, torch

deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would need a compiler
torch.distributed.init_process_group("gloo", init_method="file://" + sys.argv[2], rank=0, world_size=1)
model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 32), torch.nn.Linear(32, 1))
optimizer = torch.optim.Adam([{{"params": list(layer.parameters())}} for layer in model])
zero = {{"stage": int(sys.argv[1]), "reduce_bucket_size": 4096, "allgather_bucket_size": 4096}}
config = {{"train_micro_batch_size_per_gpu": 4, "gradient_accumulation_steps": 2, "zero_optimization": zero}}
engine, kept = deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0], []
for _ in range(2 * {STEPS}):
    engine.backward(engine(torch.randn(4, 32)).sum())
    engine.step()
    kept.append(bytearray(50 << 10))  # adds
"""


class Versions(HoldersCase):
    def assert_found(self, source, holder, *arguments):
        job = self.write("job.py", source)
        run = self.watch(job, *arguments)
        row = findings(run)[0]
        self.assertEqual((row["per"], row["holder"], row["retained_at"]), ("step", holder, marked_line(job, "adds")))
        steps = (run.folder / "curves" / "rank-0.csv").read_text().splitlines()[-1].split(",")[2]
        self.assertEqual(int(steps), STEPS)
        return row

    def test_a_sum_of_losses_from_the_oldest_to_the_newest(self):
        for version in (*OLD, "newest"):
            with self.subTest(version):
                self.python = python_with("3.9", OLD[version]) if version in OLD else torch_python()
                self.environment = {"OMP_NUM_THREADS": "1"}
                self.assert_found(SUMS, "total")

    def test_zero_counts_one_step_for_all_its_groups(self):
        self.python = torch_python()
        self.environment = {"DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo", "LOCAL_RANK": "0"}
        for stage in (1, 2, 3):
            with self.subTest(stage):
                row = self.assert_found(ZERO, "kept", str(stage), self.scratch / f"store-{stage}")
                self.assertAlmostEqual(float(row["rate"]) / KIB, 100, delta=10)


if __name__ == "__main__":
    unittest.main()
