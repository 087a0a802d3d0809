"""Seeded made-up runs that mix leaks with healthy things, and go through the whole of `memcurve check`.

Their stacks and holders are as rough as real ones: stacks are sampled and read late, and a holder is seen now and then
and counts a little too few bytes.

As a program it counts wrong verdicts: mixes.py MEMCURVE RUNS SEED
"""

import itertools
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from made_up import Rank, line, native, python, write_job

from support import KIB, MIB


def between(chance, low, high):
    return low * (high / low) ** chance.random()


class Job:
    """Each thing that is added draws from a seed of its own, so that it is the same alone and in a mix."""

    def __init__(self, steps, seed):
        self.steps, self.rank, self.lines = steps, Rank(steps), itertools.count(10)
        chance = random.Random(seed)
        jitter, wander = between(chance, 100, 6 * KIB), between(chance, 0.5 * MIB, 8 * MIB)
        heap, free = ([chance.uniform(0, most) for _ in range(steps + 1)] for most in (jitter, wander))
        self.rank.grows("host.heap", heap.__getitem__).grows("host.free", free.__getitem__)
        self.has_second_folder = False

    def add(self, thing, seed):
        thing(self, random.Random(seed))
        return self

    def takes(self, chance, amount, *frames, metric="host.heap"):
        """Return the number of the line."""
        number, error, lag = next(self.lines), chance.uniform(0.97, 1.03), chance.randrange(3)
        grain = 1 if metric == "fds" else 4 * KIB

        def sampled(step):
            return grain * round(error * amount(max(step - lag, 0)) / grain)

        self.rank.grows(metric, amount).shows(metric, sampled, *frames, line(number))
        return number

    def holds(self, chance, name, rate, number, latest=1.0, **details):
        at = round(self.steps * latest * chance.uniform(0.55, 1))
        self.rank.holds(f"{name}_{number}", "host.heap", rate * chance.uniform(0.975, 1), number, at=at, **details)

    def status(self, memcurve, folder):
        folders = [write_job(folder / "run", self.rank)]
        if self.has_second_folder:
            folders.append(write_job(folder / "other", Rank(5 * self.steps)))
        return subprocess.run([memcurve, "check", *folders], capture_output=True).returncode


def kept_list(job, chance):
    rate = between(chance, 2 * KIB, MIB)
    job.holds(chance, "kept", rate, job.takes(chance, lambda step: rate * step))


def native_leak(job, chance):
    rate = between(chance, 2 * KIB, MIB)
    job.takes(chance, lambda step: rate * step, native("decode", "libcodec.so"))


def leak_each_epoch(job, chance):
    size, epoch = between(chance, MIB, 20 * MIB), job.steps // chance.randrange(7, 15)
    job.takes(chance, lambda step: size * (step // epoch), native("decode", "libcodec.so"))


def open_files(job, chance):
    rate = between(chance, 0.2, 2)
    job.takes(chance, lambda step: int(rate * step), metric="fds")


def buffer(job, chance, least_bound, most_bound):
    rate, bound = between(chance, 20 * KIB, MIB), round(job.steps * between(chance, least_bound, most_bound))
    number = job.takes(chance, lambda step: rate * min(step, bound))
    job.holds(chance, "replay", rate, number, min(bound / job.steps, 1), bound=bound)


def filling_buffer(job, chance):
    buffer(job, chance, 1.1, 10)


def buffer_that_fills(job, chance):
    buffer(job, chance, 0.2, 1)


def buffer_of_its_own(job, chance):
    """The job's own code keeps its bound, so only the curve shows it."""
    rate, full = between(chance, 20 * KIB, MIB), job.steps * chance.uniform(0.2, 0.7)
    job.takes(chance, lambda step: rate * min(step, full))


def shape_cache(job, chance):
    rate = between(chance, 10 * KIB, 100 * KIB)
    job.takes(chance, lambda step: rate * step, native("dnnl_primitive_create"))


def growing_model(job, chance):
    rate = between(chance, 5 * KIB, 200 * KIB)
    job.takes(chance, lambda step: rate * step, native("LGBM_BoosterUpdateOneIter"), python("lightgbm/basic.py"))


def preallocated(job, chance):
    rate, made = between(chance, 50 * KIB, MIB), (native("default_calloc", "_multiarray_umath.so"),)
    number = job.takes(chance, lambda step: rate * step, *made, metric="host.anon")
    job.rank.shows("host.heap", lambda step: 3 * rate * job.steps, *made, line(number))


def teeth(job, chance):
    rate, period = between(chance, 100 * KIB, 2 * MIB), round(job.steps / chance.uniform(4, 15))
    job.takes(chance, lambda step: rate * (step % period))


def jump(job, chance):
    size, at = between(chance, 4 * MIB, 400 * MIB), job.steps * chance.uniform(0.15, 0.97)
    job.takes(chance, lambda step: size * (step >= at))


def free(job, chance):
    size, at = between(chance, 8 * MIB, 200 * MIB), job.steps * chance.uniform(0.15, 0.97)
    job.takes(chance, lambda step: size * (step < at))


def other_program(job, chance):
    other = Job(chance.choice((120, job.steps, 5 * job.steps)), chance.random())
    other.lines = itertools.count(100 * next(job.lines))
    other.add(chance.choice((filling_buffer, jump, teeth)), chance.random())
    chance.choice((job.rank.earlier_programs, job.rank.later_programs)).append(other.rank)


def other_folder(job, chance):
    job.has_second_folder = True


LEAKS = (kept_list, native_leak, leak_each_epoch, open_files)
HEALTHY = (
    *(filling_buffer, buffer_that_fills, buffer_of_its_own, shape_cache, growing_model, preallocated),
    *(teeth, jump, free, other_program, other_folder),
)


def mixes(seed, count):
    """Yield the right exit status, the job's steps and seed, and its things with theirs."""
    chance = random.Random(seed)
    for number in range(count):
        things = [chance.choice(LEAKS)] * (number % 2) + chance.choices(HEALTHY, k=2)
        job = chance.randrange(200, 500), chance.randrange(10**6)
        yield number % 2, job, [(thing, chance.randrange(10**6)) for thing in things]


def status_of(memcurve, job, things):
    made = Job(*job)
    for thing in things:
        made.add(*thing)
    with tempfile.TemporaryDirectory() as scratch:
        return made.status(memcurve, Path(scratch))


def wrong_mixes(memcurve, seed, count):
    """Yield the right status, the status, and a description."""
    for right, job, things in mixes(seed, count):
        status = status_of(memcurve, job, things)
        if status != right:
            yield right, status, f"Job{job}" + "".join(f".add({thing.__name__}, {own})" for thing, own in things)


def main(memcurve, count, seed):
    wrong = Counter()
    for right, status, description in wrong_mixes(memcurve, seed, count):
        print(f"exit {status}, not {right}: {description}", file=sys.stderr)
        wrong[right, status] += 1
    print("| Mixes | Runs | Wrong | Inconclusive |\n|---|---|---|---|")
    for right, name in enumerate(("two healthy things", "a leak and two healthy things")):
        print(f"| {name} | {count // 2} | {wrong[right, 1 - right]} | {wrong[right, 3]} |")
    return wrong.total() <= count / 1000


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
