"""Cuts patches from an image, and takes the mean colour from each."""

import random
import time

import cv2
import numpy as np

image = np.random.default_rng(0).random((512, 512, 3), np.float32)
mean = np.array([0.485, 0.456, 0.406])


def patch() -> np.ndarray:
    top, left = random.randrange(448), random.randrange(448)
    small = cv2.resize(image[top : top + 64, left : left + 64], (32, 32))
    return cv2.subtract(small, mean)  # calls


patches = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    patches += len(np.stack([patch() for _ in range(32)]))
print("patches", patches)
