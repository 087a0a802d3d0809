"""The job of the manual's examples. It is healthy, unless it is given --keep, --validate or --average."""

import copy
import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1024))
optimizer = torch.optim.Adam(model.parameters())
if "--average" in sys.argv:
    averages = [copy.deepcopy(model) for _ in range(3)]

history = []
for _ in range(100):
    outputs = model(torch.randn(32, 256))
    outputs.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if "--keep" in sys.argv:
        history.append(outputs.detach())

if "--validate" in sys.argv:
    model.eval()
    scores = [model(batch).mean() for batch in torch.randn(32, 1024, 256)]
