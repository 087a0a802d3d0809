"""Resamples a stream of audio to 16 kHz for a speech model, 20 ms at a time."""

import time

import av
import numpy as np

rng = np.random.default_rng(0)
resampler = av.AudioResampler(format="s16", layout="mono", rate=16000)


def next_frame() -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(rng.integers(-999, 999, (1, 1920), np.int16), format="s16", layout="stereo")
    frame.sample_rate = 48000
    return frame


samples = 0
end = time.monotonic() + 8
while time.monotonic() < end:
    frame = next_frame()
    samples += sum(part.samples for part in resampler.resample(frame))  # calls
print("samples", samples)
