"""What the twins share: options, the process group, a model and data. Nothing here knows of memcurve."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn

EPOCH_STEPS = 25


def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())


def network(width: int = 256) -> nn.Module:
    layers = nn.Linear(64, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)
    return nn.Sequential(*layers).to(device())


def replicated(model: nn.Module) -> nn.Module:
    return nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model


def batch(rows: int = 64) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.randn(rows, 64, device=device())
    return inputs, inputs[:, :10].argmax(1)


def update(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train_epoch(model: nn.Module, optimizer: torch.optim.Optimizer) -> float:
    model.train()
    for _ in range(EPOCH_STEPS):
        inputs, labels = batch()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        update(optimizer, loss)
    return float(loss.detach())


def main(train: Callable[[bool, int], None], description: str | None) -> None:
    """Run `train(leaky, epochs)`, alone or under torchrun."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--variant", choices=["leaky", "fixed"], default="leaky")
    parser.add_argument("--epochs", type=int, default=16)
    options = parser.parse_args()
    if device().type == "cuda":
        torch.cuda.set_device(device())
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device().type == "cuda" else "gloo")
    torch.manual_seed(int(os.environ.get("RANK", "0")))
    train(options.variant == "leaky", options.epochs)
    if dist.is_initialized():
        dist.destroy_process_group()
