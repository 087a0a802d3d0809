"""Writes each batch of features to an HDF5 file of its own, which is then handed on."""

import os
import tempfile
import time

import h5py
import numpy as np

rng = np.random.default_rng(0)


def write_shard(path: str) -> None:
    features = rng.normal(size=(64, 32))
    with h5py.File(path, "w") as file:
        file["features"] = features  # calls


with tempfile.TemporaryDirectory() as folder:
    number = 0
    end = time.monotonic() + 8
    while time.monotonic() < end:
        path = os.path.join(folder, f"shard-{number}.h5")
        write_shard(path)
        os.remove(path)
        number += 1
print("shards", number)
