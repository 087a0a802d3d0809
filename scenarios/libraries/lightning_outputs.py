"""Trains a classifier for one long epoch with Lightning's Trainer."""

import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, TensorDataset


class Classifier(pl.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.layers(inputs)

    def training_step(self, batch: list, index: int) -> dict:
        return {"loss": torch.nn.functional.cross_entropy(self(batch[0]), batch[1])}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)


loader = DataLoader(TensorDataset(torch.randn(96000, 32), torch.randint(4, (96000,))), batch_size=8)
trainer = pl.Trainer(max_epochs=1, logger=False, checkpoint_callback=False, progress_bar_refresh_rate=0)
trainer.fit(Classifier(), loader)  # calls
