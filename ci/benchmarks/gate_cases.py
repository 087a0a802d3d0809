"""The same tests for the mark memcurve and for pytest-memray, whose limit LIMIT_LEAKS gives. Run pytest on this file,
and then again with --memray.
"""

from __future__ import annotations

import collections
import functools
import os
from collections.abc import Callable

import pytest
import torch

STEPS = 200
kept: list[object] = []
window: collections.deque[object] = collections.deque(maxlen=20)
total = torch.zeros(())


@functools.cache
def table() -> torch.Tensor:
    return torch.ones(1 << 20)


def add_to_total(loss: torch.Tensor) -> None:
    global total
    total = total + loss


# What is done with each step's outputs and loss.
CASES: dict[str, Callable[[torch.Tensor, torch.Tensor], object]] = {
    "healthy_plain": lambda outputs, loss: None,
    "healthy_window": lambda outputs, loss: window.append(outputs.detach()),
    "healthy_table": lambda outputs, loss: table(),
    "leaky_outputs": lambda outputs, loss: kept.append(outputs.detach()),
    "leaky_rows": lambda outputs, loss: kept.append(outputs[:4].detach().clone()),
    "leaky_total": lambda outputs, loss: add_to_total(loss),
}


@pytest.fixture
def step(case: str) -> Callable[[], None]:
    model = torch.nn.Linear(128, 128)
    optimizer = torch.optim.AdamW(model.parameters())

    def one_step() -> None:
        outputs = model(torch.randn(64, 128))
        loss = outputs.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        CASES[case](outputs, loss)

    return one_step


LIMIT = os.environ.get("LIMIT_LEAKS")
GATE = pytest.mark.limit_leaks(LIMIT) if LIMIT else pytest.mark.memcurve(steps=STEPS)


@pytest.mark.parametrize("case", CASES)
@GATE
def test_step(step: Callable[[], None]) -> None:
    for _ in range(STEPS if LIMIT else 1):
        step()
