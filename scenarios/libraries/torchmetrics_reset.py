"""Scores a model by the area under its ROC curve in each epoch. Only with `fixed` is the metric then reset."""

import sys
import time

import torch
from torchmetrics.classification import BinaryAUROC

model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 1), torch.nn.Sigmoid())
area = BinaryAUROC()


@torch.no_grad()
def validate() -> float:
    total = 0.0
    for _ in range(10):
        inputs = torch.randn(256, 64)
        scores, labels = model(inputs).squeeze(1), (inputs[:, 0] > 0).long()
        total += float(area(scores, labels))  # calls
    if sys.argv[1] == "fixed":
        area.reset()
    return total / 10


best = 0.0
end = time.monotonic() + 8
while time.monotonic() < end:
    best = max(best, validate())
print("best", round(best, 2))
