"""Jobs of several processes: crowd.py SHAPE [leaky]"""

import ctypes
import mmap
import multiprocessing
import os
import random
import sys
import time

ROUNDS, ROUND_S, MIB = 400, 0.01, 1 << 20
LEAKY = "leaky" in sys.argv
FORK = multiprocessing.get_context("fork")
kept = []


def rounds():
    """Keep to the clock, so that a busy machine leaves the rates as they are."""
    began = time.monotonic()
    for number in range(ROUNDS):
        time.sleep(max(began + number * ROUND_S - time.monotonic(), 0))
        yield number


def be_known_as(name):
    ctypes.CDLL(None).prctl(15, name.encode())


def keep(size):
    for number in rounds():
        block = b"k" * (size + number % 2)
        if LEAKY:
            kept.append(block)  # retains


def wander(seed):
    """Hold up to 40 MiB, for a random while each time."""
    numbers, block, end = random.Random(seed), None, time.monotonic() + ROUNDS * ROUND_S
    while time.monotonic() < end:
        block = None
        block = bytearray(numbers.randrange(40) * MIB)
        time.sleep(min(numbers.uniform(0.05, 0.3), max(end - time.monotonic(), 0)))
    return block


def titled(name, work, *arguments):
    def run():
        be_known_as(name)
        work(*arguments)

    return FORK.Process(target=run)


def together(*processes):
    for process in processes:
        process.start()
    for process in processes:
        process.join()


def drowned():
    together(titled("logger", keep, 24_000), *(titled("simulator", wander, seed) for seed in range(3)))


def two_leaks():
    def fill_segment():
        with open(f"/dev/shm/memcurve-test-{os.getpid()}", "w+b") as file:
            os.unlink(file.name)
            file.truncate(ROUNDS << 17)
            segment = mmap.mmap(file.fileno(), 0)
        for _ in rounds():
            segment.write(bytes(1 << 17))

    def open_pipes():
        kept.extend(os.pipe() for number in rounds() if number % 4 == 0)

    small, large = titled("small-blocks", keep, 60_000), titled("large-blocks", keep, 200_000)
    together(small, large, titled("sharer", fill_segment), titled("plumber", open_pipes))


def pool():
    with FORK.Pool(3) as workers:
        workers.map(keep, [50_000] * 3, chunksize=1)


def named():
    together(FORK.Process(target=keep, args=(50_000,), name="uploader"), FORK.Process(target=keep, args=(0,)))


def two_paces():
    """The main process takes the rank's steps. The critic takes a quarter as many, and leaks as it scores."""
    import memcurve

    def criticise():
        for number in rounds():
            if number % 4 == 0:
                memcurve.phase("update")
                sum(bytearray(10_000))
                memcurve.phase("score")
                kept.append(b"k" * (200_000 + number % 2))
                memcurve.step()

    critic = titled("critic", lambda: (time.sleep(0.2), criticise()))
    critic.start()
    memcurve.phase("train")
    for _ in rounds():
        memcurve.step()
    critic.join()


globals()[sys.argv[1]]()
