"""How large this process is, and by how much it has grown."""

from __future__ import annotations

from .. import _agent

KIB = 1 << 10
MIB = 1 << 20

HOST, RESIDENT, POOL, PINNED, DESCRIPTORS = "host.heap", "host.anon", "host.pool", "host.pinned", "fds"
MAPPED, SHARED = "host.mapped", "host.shared"
MAX_DEVICES = 16

# What counts as a rise.
RISE_AT_MARKS = 48 * KIB
OTHER_RISES = {RESIDENT: 8 * MIB, SHARED: 4 * MIB, DESCRIPTORS: 2}
LEAST_MAPPED_GAIN = 2 * MIB

RECENT_POLLS, HIGH_SHARE = 12, 0.7


def on_device(index: int) -> str:
    return f"device{index}.allocated"


class Levels:
    """All that this process can read of itself."""

    def __init__(self, is_forked: bool) -> None:
        # A forked process gains resident memory by merely reading what it has inherited.
        self.metrics = [HOST, MAPPED, POOL, PINNED, DESCRIPTORS, *(() if is_forked else (RESIDENT, SHARED))]
        self.metrics += map(on_device, range(MAX_DEVICES))
        self.ours: dict[str, int] = {}  # of each level, what the search itself has taken

    def read(self) -> dict[str, int]:
        levels = zip(self.metrics, map(_agent.read, self.metrics))
        return {metric: level - self.ours.get(metric, 0) for metric, level in levels if level is not None}

    def excuse_ourselves(self, before: dict[str, int]) -> None:
        """Take what has been gained since a reading for the search's own. The agent does that for the heap."""
        self.ours = {
            metric: (_agent.read(metric) or 0) - before[metric] for metric in before.keys() & {MAPPED, RESIDENT}
        }


class RecentLevels:
    """Tells the high points of a level that fills and empties, as with what each epoch collects."""

    def __init__(self) -> None:
        self.recent: list[int] = []

    def add(self, levels: dict[str, int]) -> None:
        held = sum(level for metric, level in levels.items() if metric not in (RESIDENT, MAPPED, DESCRIPTORS))
        self.recent = [*self.recent[1 - RECENT_POLLS :], held]

    def is_low(self) -> bool:
        lowest, highest = min(self.recent), max(self.recent)
        return self.recent[-1] < lowest + HIGH_SHARE * (highest - lowest) - RISE_AT_MARKS


def gain(before: dict[str, int], after: dict[str, int], resource: str) -> int:
    """Return by how much the process has grown, in the metrics that a holder of `resource` would move."""
    gains = {metric: after[metric] - before[metric] for metric in before.keys() & after.keys()}
    if resource != HOST:
        return gains.get(resource, 0)
    # Python's small objects are in mapped memory, which is taken in large pieces.
    mapped = gains.get(MAPPED, 0)
    counted = gains.get(HOST, 0) + max(mapped if mapped >= LEAST_MAPPED_GAIN else 0, gains.get(POOL, 0))
    resident = gains.get(RESIDENT, 0)
    return resident if counted < RISE_AT_MARKS and resident >= OTHER_RISES[RESIDENT] else counted


def visible_gains(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    """Return the gain of each resource that has risen."""
    gains = {resource: gain(before, after, resource) for resource in after.keys() - {MAPPED, POOL, RESIDENT}}
    return {resource: grown for resource, grown in gains.items() if grown >= OTHER_RISES.get(resource, RISE_AT_MARKS)}
