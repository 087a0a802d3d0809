"""Searches at random for the best C of a linear support vector regressor."""

import time
import warnings

import numpy as np
from sklearn.svm import LinearSVR

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
x = rng.normal(size=(3000, 8))
y = x @ rng.normal(size=8) + rng.normal(size=3000)

best = -1.0
end = time.monotonic() + 8
while time.monotonic() < end:
    model = LinearSVR(C=10 ** rng.uniform(-3, 0), max_iter=20)
    model.fit(x[:2500], y[:2500])  # calls
    best = max(best, model.score(x[2500:], y[2500:]))
print("best", round(best, 2))
