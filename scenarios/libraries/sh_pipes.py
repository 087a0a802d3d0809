"""Calls a command-line tool for each sample."""

import time

import sh

total = 0
for number in range(300):
    total += len(str(sh.basename(f"clips/clip-{number}.wav")))  # calls
    time.sleep(0.015)
print("done", total)
