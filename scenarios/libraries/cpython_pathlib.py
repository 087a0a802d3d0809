"""Looks in a cache folder for each sample, by the hash of its key."""

import hashlib
import tempfile
import time
from pathlib import Path


def cached(folder: Path, key: str) -> bool:
    name = hashlib.sha256(key.encode()).hexdigest()
    return (folder / f"{name}.npy").exists()  # calls


with tempfile.TemporaryDirectory() as folder:
    number = hits = 0
    end = time.monotonic() + 8
    while time.monotonic() < end:
        hits += cached(Path(folder), f"sample-{number}")
        number += 1
print("hits", hits)
