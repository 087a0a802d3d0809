"""Sends each batch of predictions on as JSON."""

import time

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def predict() -> pd.DataFrame:
    return pd.DataFrame({"score": rng.random(500), "spread": rng.random(500)})


sent = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    predictions = predict()
    sent += len(predictions.to_json())  # calls
print("sent", sent)
