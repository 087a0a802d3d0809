"""Logs each trial of a search to a folder of its own, and closes the writer when the trial ends."""

import random
import tempfile
import time

from tensorboardX import SummaryWriter

with tempfile.TemporaryDirectory() as folder:
    for trial in range(200):
        with SummaryWriter(f"{folder}/trial-{trial}") as writer:  # calls
            for step in range(10):
                time.sleep(0.003)
                writer.add_scalar("loss", random.random() / (step + 1), step)
print("done")
