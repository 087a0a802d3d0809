"""The job of the manual's examples. It is healthy, unless it is given --keep, --validate or --average."""

import copy
import sys

import torch
from torch import nn

model = nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(256, 256), nn.ReLU())))
optimizer = torch.optim.Adam(model.parameters())
if "--average" in sys.argv:
    averages = [copy.deepcopy(model) for _ in range(5)]

history = []
for _ in range(200):
    outputs = model(torch.randn(128, 256))
    outputs.mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if "--keep" in sys.argv:
        history.append(outputs.detach())

if "--validate" in sys.argv:
    model.eval()
    print(model(torch.randn(20_000, 256)).mean().item())
