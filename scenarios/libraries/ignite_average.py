"""Trains for one long epoch with Ignite, and follows the running average of the loss."""

import torch
from ignite.engine import Engine
from ignite.metrics import RunningAverage
from torch.utils.data import DataLoader, TensorDataset

model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 4))
optimizer = torch.optim.Adam(model.parameters())


def update(engine: Engine, batch: list) -> torch.Tensor:
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(batch[0]), batch[1])
    loss.backward()
    optimizer.step()
    return loss


loader = DataLoader(TensorDataset(torch.randn(80000, 64), torch.randint(4, (80000,))), batch_size=16)
trainer = Engine(update)
RunningAverage(output_transform=lambda loss: loss).attach(trainer, "loss")
trainer.run(loader)  # calls
print("loss", float(trainer.state.metrics["loss"]))
