"""Reads the CSV shards of a data set, epoch after epoch."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    shards = [Path(folder, f"shard-{number}.csv") for number in range(8)]
    for shard in shards:
        pd.DataFrame(rng.normal(size=(200, 8)), columns=list("abcdefgh")).to_csv(shard, index=False)
    rows = 0
    for _ in range(500):
        for shard in shards:
            frame = pd.read_csv(shard)  # calls
            rows += int((frame["a"] > 0).sum())
            time.sleep(0.001)  # stands for the training step
print("rows", rows)
