"""Fills a copy of one template frame for each request."""

import time

import numpy as np
import pandas as pd

template = pd.DataFrame(np.zeros((50, 8)), columns=list("abcdefgh"), index=[f"row{i}" for i in range(50)])


def features(number: int) -> np.ndarray:
    frame = template.copy()  # calls
    frame.iat[number % 50, 0] = 1.0
    return frame.to_numpy()


served = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    served += int(features(served).sum())
print("served", served)
