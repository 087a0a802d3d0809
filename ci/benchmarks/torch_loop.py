"""A small transformer on one thread: many small tensors for each step, which is hard on an allocation tracker."""

import time
from pathlib import Path

import torch
from torch import nn

WARM_UP_STEPS, STEPS = 20, 400


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 4)
    optimizer = torch.optim.AdamW(model.parameters())
    start = 0.0
    for step in range(WARM_UP_STEPS + STEPS):
        if step == WARM_UP_STEPS:
            start = time.perf_counter()
        loss = model(torch.randn(4, 16, 64)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loop_seconds {time.perf_counter() - start:.4f}")
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print("resident_kib", sum(int(status[name].split()[0]) for name in ("RssAnon", "RssShmem")))


if __name__ == "__main__":
    main()
