"""Trains a regressor, and follows its running error with one of Lightning's metrics."""

import time

import torch
from pytorch_lightning.metrics import MeanSquaredError

model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
error = MeanSquaredError()

end = time.monotonic() + 8
while time.monotonic() < end:
    inputs = torch.randn(64, 32)
    targets = inputs.mean(dim=1, keepdim=True)
    predictions = model(inputs)
    error(predictions, targets)  # calls
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(predictions, targets).backward()
    optimizer.step()
print("error", float(error.compute()))
