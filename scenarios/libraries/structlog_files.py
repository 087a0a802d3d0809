"""Gives each task its own log file, and closes the file when the task ends."""

import os
import tempfile
import time

import structlog


def run_task(folder: str, number: int) -> None:
    path = os.path.join(folder, f"task-{number}.log")
    with open(path, "w") as file:
        processors = [structlog.processors.JSONRenderer()]
        log = structlog.wrap_logger(structlog.WriteLogger(file), processors=processors)  # calls
        for step in range(20):
            log.info("progress", task=number, step=step)
    os.remove(path)


with tempfile.TemporaryDirectory() as folder:
    number = 0
    end = time.monotonic() + 8
    while time.monotonic() < end:
        run_task(folder, number)
        number += 1
print("tasks", number)
