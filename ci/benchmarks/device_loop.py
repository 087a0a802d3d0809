"""Many small device tensors and nothing else, which is the worst case for following PyTorch's GPU allocator.

It launches no kernel, so the stand-in can run it. It says when it has warmed up, and goes on once its input has a line.
"""

import os
import time

import memcurve
import torch

STEPS, TENSORS = 1500, 500


def step() -> None:
    tensors = [torch.empty(64 + 16 * (number % 50), device="cuda") for number in range(TENSORS)]
    del tensors
    memcurve.step()


def main() -> None:
    for _ in range(20):
        step()
    input("ready\n")
    start = time.process_time()
    for _ in range(STEPS):
        step()
    print(f"processor_seconds {time.process_time() - start:.4f}", flush=True)
    os._exit(0)  # the stand-in lacks what PyTorch calls on its way out


if __name__ == "__main__":
    main()
