"""Assigns each batch of embeddings to its nearest centres."""

import time

import numpy as np
from scipy.spatial.distance import cdist

rng = np.random.default_rng(0)
centres = rng.normal(size=(512, 128))
counts = np.zeros(512, dtype=int)


def nearest(batch: np.ndarray) -> np.ndarray:
    batch = batch / np.linalg.norm(batch, axis=1, keepdims=True)
    return cdist(batch, centres).argmin(axis=1)  # calls


end = time.monotonic() + 8
while time.monotonic() < end:
    counts += np.bincount(nearest(rng.normal(size=(32, 128))), minlength=512)
print("assigned", counts.sum())
