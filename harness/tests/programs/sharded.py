"""Trains 16 MiB of parameters on two ranks, in each of several ways and in a phase of that name: sharded.py STORE"""

import gc
import os
import sys

import memcurve
import torch
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard


def prepare(way):
    model = nn.Sequential(*[nn.Linear(1024, 1024, bias=False) for _ in range(4)])
    if way == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    if way == "fsdp1":
        return FullyShardedDataParallel(model, device_id=torch.device("cpu"))
    return fully_shard(model, mesh=init_device_mesh("cpu", (2,))) if way == "fsdp2" else model


def train(way):
    model = prepare(way)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    scaler = torch.amp.GradScaler("cpu", enabled=way == "autocast")
    for step in range(3):
        memcurve.phase(way if step else "setup")
        with torch.autocast("cpu", enabled=way == "autocast"):
            loss = model(torch.ones(2, 1024)).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    memcurve.phase("setup")


distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=int(os.environ["RANK"]), world_size=2)
for way in ("autocast", "fsdp2", "fsdp1", "ddp"):
    train(way)
    gc.collect()
distributed.destroy_process_group()
