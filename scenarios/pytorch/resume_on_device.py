"""Every rank loads a checkpoint to the device that saved it, and keeps it (pytorch/pytorch#23138).

Leaky: a level and no slope, so it takes a limit or a baseline to fail: --max-skew on GPUs, and anywhere
`memcurve compare FIXED LEAKY`. Fixed: the checkpoint passes through the host and is dropped.
"""

import io

import common
import torch
import torch.distributed as dist

WIDTH = 768


def earlier_checkpoint() -> io.BytesIO:
    """Return the file that rank 0 of an interrupted job wrote, with its device recorded in it."""
    model = common.network(WIDTH)
    optimizer = torch.optim.Adam(model.parameters())
    for parameter in model.parameters():
        moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        optimizer.state[parameter] = {"step": torch.zeros(()), **moments}
    file = io.BytesIO()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
    content = [file.getvalue()]
    if dist.is_initialized():
        dist.broadcast_object_list(content)
    return io.BytesIO(content[0])


def train(leaky: bool, epochs: int) -> None:
    checkpoint = torch.load(earlier_checkpoint(), map_location=None if leaky else "cpu")
    network = common.network(WIDTH)
    optimizer = torch.optim.Adam(network.parameters())
    network.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    if not leaky:
        del checkpoint
    model = common.replicated(network)
    for epoch in range(epochs):
        print(f"epoch {epoch}: loss {common.train_epoch(model, optimizer):.6f}")


if __name__ == "__main__":
    common.main(train, __doc__)
