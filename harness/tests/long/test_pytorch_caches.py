"""The caches of oneDNN and MKL are known by their real stacks."""

import unittest

from support import KIB, Case, marked_line, read_csv, torch_python

JOB = """
import sys, torch
convolutions = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Conv2d(16, 16, 3))
lstm, kept = torch.nn.LSTM(32, 64, 2, batch_first=True), []
optimizer = torch.optim.SGD([*convolutions.parameters(), *lstm.parameters()], 0.01)
for step in range(140):
    optimizer.zero_grad()
    if sys.argv[1] == "products":
        torch.ones(40 + 4 * step, 40 + 4 * step).square() @ torch.ones(40 + 4 * step, 40 + 4 * step)
    elif sys.argv[1] == "lstm":
        lstm(torch.randn(1 + step // 20, 4 + step % 20, 32))[0].square().mean().backward()
    else:
        convolutions(torch.randn(4, 3, 24 + step % 15, 24 + step // 15)).square().mean().backward()
    if sys.argv[1] == "leaky":
        kept.append(convolutions(torch.randn(1, 3, 24, 24)).detach())  # allocates
    optimizer.step()
"""


class Caches(Case):
    def findings(self, variant, status):
        self.script = self.write("train.py", JOB)
        run = self.live("--", torch_python(), self.script, variant, status=status)
        heap = [int(row["value"]) for row in run.curve("host.heap") if 100 <= int(row["step"] or 0) < 140]
        if variant == "products" and min(heap[-10:]) - min(heap[:10]) < 64 * KIB:  # by the curve, not by the verdict
            self.skipTest("on this processor MKL takes all its buffers at once, so its store does not go on growing")
        return read_csv(run.folder / "findings.csv")

    def test_new_shapes_only_warn(self):
        for variant, library in (("convolutions", "oneDNN"), ("lstm", "oneDNN"), ("products", "MKL")):
            with self.subTest(variant):
                caches = [row["summary"] for row in self.findings(variant, 0) if row["kind"] == "shape-cache"]
                self.assertEqual([library in summary for summary in caches], [True])

    def test_outputs_that_are_kept_beside_the_cache_fail(self):
        (leak,) = (row for row in self.findings("leaky", 1) if row["verdict"] == "fail")
        self.assertEqual((leak["kind"], leak["site"]), ("live-heap", marked_line(self.script)))


if __name__ == "__main__":
    unittest.main()
