"""Trains on one chunk of data after another.

With `leaking` it sets up the common handlers for each chunk, and with `fixed` once.
"""

import sys
import tempfile

import torch
from ignite.contrib.engines import common
from ignite.engine import Engine, create_supervised_evaluator
from ignite.metrics import Accuracy

mode = sys.argv[1]
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 4))
optimizer = torch.optim.Adam(model.parameters())


def update(engine: Engine, batch: list) -> dict:
    model.train()
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(batch[0]), batch[1])
    loss.backward()
    optimizer.step()
    return {"loss": loss.item()}


def chunk(size: int) -> torch.utils.data.DataLoader:
    return torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(torch.randn(size, 256), torch.randint(4, (size,))), batch_size=32
    )


def prepare(trainer: Engine, folder: str) -> None:
    to_save = {"trainer": trainer, "model": model, "optimizer": optimizer}
    common.setup_common_training_handlers(
        trainer,
        to_save=to_save,
        output_path=folder,
        save_every_iters=10**6,
        output_names=["loss"],
        with_pbars=False,
        with_gpu_stats=False,
    )
    common.save_best_model_by_val_score(folder, evaluator, model, "accuracy", n_saved=1, trainer=trainer)  # calls


evaluator = create_supervised_evaluator(model, {"accuracy": Accuracy()})
validation = chunk(64)
with tempfile.TemporaryDirectory() as root:
    for number in range(60):
        if number == 0 or mode == "leaking":
            trainer = Engine(update)
            prepare(trainer, f"{root}/{number}")
        trainer.run(chunk(512), max_epochs=1)
        evaluator.run(validation)
print("done")
