"""Ways in which plain Python keeps memory: `patterns.py NAME [FOLDER TEXT]`.

With a text, it goes on until that is among the run folder's events. The search has a budget of processor time, and a
busy machine makes it last longer.

Each pattern prepares, and returns what is done at each step. The line to change ends in `# NAME`. Most add through
another name or a library, so that the line cannot be told from the source and has to be traced.
"""

import argparse
import asyncio
import collections
import ctypes
import enum
import functools
import heapq
import io
import itertools
import logging
import os
import queue
import socket
import sys
import time
import types

import memcurve

BLOCK = 20_000
STEPS, MOST_STEPS = 600, 3000
PATTERNS = {}
kept = []


def pattern(function):
    PATTERNS[function.__name__] = function
    return function


def block(size=BLOCK):
    return bytes(size - 1) + b"x"


def push(container, item):
    container.append(item)  # pushes


@pattern
def global_list():
    return lambda number: push(kept, block())


class Event(enum.Enum):
    ENDED = 1


class Recorder:
    __slots__ = ("outputs",)

    def __init__(self):
        self.outputs = []


@pattern
def deep_attribute():
    global trainer
    trainer = types.SimpleNamespace(callbacks={Event.ENDED: [Recorder(), Recorder(), Recorder()]})

    def step(number):
        target = trainer.callbacks[Event.ENDED][2].outputs
        target.append(block())  # deep_attribute

    return step


class Cache:
    entries = {}  # noqa: RUF012


@pattern
def class_attribute():
    return lambda number: Cache.entries.__setitem__(f"key {number}", block())  # class_attribute


@pattern
def closure():
    seen = set()

    def step(number):
        seen.add(block() + b"%d" % number)  # closure

    return step


def smooth(frame, window=[]):  # noqa: B006
    window.append(frame)  # default_argument


@pattern
def default_argument():
    return lambda number: smooth(block())


@pattern
def generator():
    def stream():
        replay = []
        while True:
            replay.append(block())  # generator
            yield

    global batches
    batches = stream()
    return lambda number: next(batches)


@functools.lru_cache(maxsize=None)
def load(number):
    return block()


@pattern
def cache():
    def step(number):
        alias = load
        alias(number)  # cache

    return step


@functools.lru_cache(maxsize=5000)
def load_some(number):
    return block()


@pattern
def bounded_cache():
    return lambda number: load_some(number)  # bounded_cache


@pattern
def bounded_queue():
    global work
    work = queue.Queue(3000)
    return lambda number: work.put(block())  # bounded_queue


@pattern
def bound_too_large():
    global ring
    ring = collections.deque(maxlen=10**12)
    return lambda number: ring.append(block())  # bound_too_large


@pattern
def bounded_beside_a_leak():
    global ring
    ring = collections.deque(maxlen=5000)

    def step(number):
        ring.append(b"y" * 3 * BLOCK + bytes(1))
        push(kept, block())

    return step


@pattern
def window_and_archive():
    global ring
    ring = collections.deque(maxlen=5000)

    def step(number):
        ring.append(block())
        push(kept, {"item": ring[-1]})

    return step


@pattern
def same_item_grows():
    global ring
    ring = collections.deque(maxlen=5000)
    return lambda number: (ring.append(Cache.entries), Cache.entries.__setitem__(number, block()))


@pattern
def oldest_item_grows():
    global ring
    ring = collections.deque(maxlen=5000)
    return lambda number: (ring.append([block(3 * BLOCK)]), ring[0].append(block()))


@pattern
def all_items_grow():
    global ring
    ring = collections.deque(maxlen=5000)
    return lambda number: (ring.append([]), [item.append(block(600)) for item in ring])


@pattern
def several_bounds():
    """Each transition shares a state with the next, and two of the buffers have the same items."""
    global replay, rings, twin
    replay = collections.deque([(None, block(10 * BLOCK))], maxlen=5000)
    rings, twin = [collections.deque(maxlen=5000) for _ in range(3)], collections.deque(maxlen=4000)

    def step(number):
        replay.append((replay[-1][1], block(10 * BLOCK)))
        for ring in rings:
            ring.append(block())
        twin.append(rings[0][-1])
        load_some(number)
        push(kept, block(BLOCK // 10))

    return step


@pattern
def library_adds():
    return lambda number: heapq.heappush(kept, (number, block()))  # library_adds


@pattern
def exceptions():
    def decode():
        batch = block()
        raise ValueError(len(batch))

    def step(number):
        try:
            decode()
        except ValueError as error:
            push(kept, error)

    return step


@pattern
def added_to_in_place():
    global transcript
    transcript = io.StringIO()

    def step(number):
        if number < 0:
            transcript.write("never")
        transcript.write("x" * BLOCK)  # added_to_in_place

    return step


@pattern
def concatenation():
    global state
    state = types.SimpleNamespace(text=b"")

    def step(number):
        setattr(state, "text", state.text + block(2000))  # noqa: B010  # concatenation

    return step


@pattern
def copied_list():
    def step(number):
        global kept
        longer = [*kept, block()]
        kept = longer  # copied_list

    return step


@pattern
def filled_in_place():
    global slots
    slots = [None] * 3000
    return lambda number: slots.__setitem__(number, block())  # filled_in_place


@pattern
def many_small_lists():
    global by_user
    by_user = {f"user {user}": [] for user in range(12)}

    def step(number):
        events = by_user[f"user {number % 12}"]
        events.append(block())  # many_small_lists

    return step


@pattern
def one_among_many():
    global table
    table = {f"row{row}": [block(100)] for row in range(500)}
    return lambda number: push(table["row321"], block())


class State:
    def __init__(self, previous):
        self.previous, self.data = previous, block()


@pattern
def linked():
    global latest
    latest = None

    def step(number):
        global latest
        following = State(latest)
        latest = following  # linked

    return step


@pattern
def cycled():
    global batches
    batches = itertools.cycle(block() for _ in itertools.count())
    return lambda number: next(batches)  # cycled


class Buffering(logging.Handler):
    def __init__(self):
        super().__init__()
        self.buffer = block()


@pattern
def held_by_a_library():
    return lambda number: logging.getLogger("run").addHandler(Buffering())  # held_by_a_library


@pattern
def tasks():
    global pending
    pending = asyncio.Queue() if sys.version_info >= (3, 10) else queue.SimpleQueue()
    return lambda number: pending.put_nowait(block())  # tasks


@pattern
def sockets():
    def step(number):
        push(kept, socket.socket(socket.AF_UNIX))
        time.sleep(0.001)  # descriptors are not counted at each of very fast steps

    return step


@pattern
def once_an_epoch():
    def step(number):
        if number % 50 == 49:
            memcurve.epoch()
            push(kept, block(50 * BLOCK))

    return step


@pattern
def newest_is_shared():
    def step(number):
        global latest
        if number % 50 == 49:
            latest = block(50 * BLOCK)
            push(kept, [latest, block(2000)])

    return step


@pattern
def beside_decoys():
    global timings, dataset, order, ring
    timings, order, ring = [], [], collections.deque(maxlen=20)
    dataset = [block(5000) for _ in range(3000)]

    def step(number):
        timings.extend([0.5] * 20)
        order.append(dataset[number])
        ring.append(block(BLOCK + number % 7 * 1000))
        push(kept, block())

    return step


@pattern
def two_causes():
    global other
    other = {}

    def step(number):
        push(kept, block(3 * BLOCK))
        other[number] = b"y" * BLOCK + bytes(1)  # two_causes

    return step


@pattern
def native():
    libc, text = ctypes.CDLL(None), b"x" * BLOCK

    def step(number):
        libc.strdup(text)
        kept.append(0.5)

    return step


@pattern
def objects_of_a_library():
    libc, text = ctypes.CDLL(None), b"x" * 10 * BLOCK
    return lambda number: kept.append(argparse.Namespace(handle=libc.strdup(text)))


@pattern
def native_beside_borrowed_rows():
    global dataset
    dataset = [block(5 * BLOCK) for _ in range(1000)]
    leak = native()

    def step(number):
        leak(number)
        kept.append(dataset[number])

    return step


@pattern
def native_beside_an_epochs_list():
    global outputs
    outputs = []
    leak = native()

    def step(number):
        leak(number)
        outputs.append(block())
        if number % 40 == 39:
            outputs.clear()

    return step


@pattern
def healthy():
    return lambda number: block()


def has_event(folder, text):
    path = os.path.join(folder, "events", "rank-0.csv")
    for _ in range(10):  # it may be on its way
        if os.path.exists(path):
            with open(path) as events:
                if text in events.read():
                    return True
        time.sleep(0.02)
    return False


if __name__ == "__main__":
    step = PATTERNS[sys.argv[1]]()
    for number in range(MOST_STEPS):
        if number >= STEPS and number % 50 == 0:
            if not sys.argv[2:] or has_event(*sys.argv[2:]):
                break
            time.sleep(1)
        step(number)
        memcurve.step()
