"""Follows each path from census to census, and picks the few that hold what is growing."""

from __future__ import annotations

import sys

from .growth import DESCRIPTORS, HOST, gain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .census import Census
    from .walk import Node

LEAST_BYTES = 1024  # for a path to be remembered
LEAST_GAIN_BYTES, LEAST_GAIN_COUNT = 4096, 2
RISES_WITH_ITEMS, RISES_WITHOUT = 2, 4  # sizes go up and down by chance more often than lengths do
RISES_FOR_A_FALL = 3
CONFIRMING_RISES = 2  # further censuses that follow at once, for a holder that gains no items
MOST_TRACKS = 400
MOST_HOLDERS, MOST_BOUNDED = 4, 40  # for each resource
OUTGROWN = 1.5  # a full container that comes to keep so many times as much is not limited by its bound
LEAST_SHARE = 0.04
LARGE_GAIN_BYTES = 64 << 10  # matters whatever its share, since the rest of the growth may be a harmless cache's
MANY_OBJECTS = 8  # and so do that many of a library's, such as models, whose weight may be out of sight
MOST_OF_PARENT = 0.7
MANY_SIBLINGS = 3


class Moment:
    """When a census was taken, and how large the process was."""

    def __init__(self, steps: int, epochs: int, seconds: float, levels: dict[str, int], at_mark: bool) -> None:
        self.steps, self.epochs, self.seconds, self.levels = steps, epochs, seconds, levels
        self.at_mark = at_mark

    def progress_since(self, earlier: Moment) -> float:
        """Return it in steps where the job has them, since its speed varies, and otherwise in seconds."""
        return max(self.steps - earlier.steps, 1) if self.at_mark else max(self.seconds - earlier.seconds, 1e-6)


class Track:
    """A path that has been seen to grow. It counts from the last census before that."""

    def __init__(self, since: Moment, base: float, base_items: int) -> None:
        self.since, self.base, self.base_items = since, base, base_items
        self.value = self.peak = base
        self.items = base_items
        self.rises = self.falls = 0
        self.is_rising = False
        self.is_bounded = False
        self.has_library_objects = False
        self.when_full: float | None = None

    def add(self, value: float, items: int) -> None:
        self.is_rising = value > self.peak
        self.rises += self.is_rising
        self.peak = max(self.peak, value)
        # Items that fill and empty, and estimates from samples, vary. That is no fall while there are ever more items.
        gains_items = items >= self.items and items > self.base_items
        self.falls += not gains_items and (value < 0.9 * self.value or items < self.items)
        self.value, self.items = max(value, self.value) if gains_items else value, items

    def add_bounded(self, value: float, items: int, bound: int) -> None:
        """A bound limits the number of items. So what a container gains once it is full is not the bound's."""
        if items >= bound and self.when_full is None:
            self.when_full = value
        most = value if self.when_full is None else self.when_full
        self.add(min(value, most) if value <= OUTGROWN * most else value, items)
        self.is_bounded = self.gains_items and value <= OUTGROWN * most
        if self.is_bounded:
            self.value = min(value, most)

    @property
    def gain(self) -> float:
        return self.value - self.base

    @property
    def gains_items(self) -> bool:
        return self.items > self.base_items

    @property
    def piles_up(self) -> bool:
        are_many = self.has_library_objects and self.items - self.base_items >= MANY_OBJECTS
        return (self.gain >= LARGE_GAIN_BYTES or are_many) and self.gains_items and not self.falls

    def is_sure(self, resource: str) -> bool:
        least_gain = LEAST_GAIN_COUNT if resource == DESCRIPTORS else LEAST_GAIN_BYTES
        least_rises = RISES_WITH_ITEMS if self.gains_items else RISES_WITHOUT
        return self.gain >= least_gain and self.rises >= least_rises + RISES_FOR_A_FALL * self.falls

    def rate(self, now: Moment) -> float:
        return self.gain / now.progress_since(self.since)


def _amounts(node: Node) -> dict[str, int]:
    return {resource: round(amount) for resource, amount in {HOST: node.host, **(node.amounts or {})}.items()}


def _take_out_growing_items(census: Census, before: dict[int, tuple[int, int]]) -> set[int]:
    """An item that grows where it is has no bound. Return the bounded containers of which few do."""
    growing: dict[int, list[int]] = {}
    for index in census.kept_alone:
        node = census.nodes[index]
        pairs = ((value, before.get(hash((node.key, resource)))) for resource, value in _amounts(node).items())
        if any(earlier and value > earlier[0] for value, earlier in pairs):
            growing.setdefault(node.parent, []).append(index)
    limiting = set(census.bounds)
    for container, items in growing.items():
        if sum(id(census.values[item]) not in census.newest for item in items) > 1:
            limiting.remove(container)
            continue
        for item in items:
            census.nodes[container].add(census.kept_alone[item], -1)
    return limiting


class Tracks:
    def __init__(self) -> None:
        self.tracks: dict[tuple[int, str], Track] = {}
        self.moment: Moment | None = None
        self.last = bytearray()  # the last census, packed: a key, an amount and a number of items for each path
        self.where: dict[int, int] = {}  # the node of each tracked key, in the last census
        self.above_holders: set[int] = set()  # the keys on the way to one

    def update(self, census: Census, now: Moment) -> None:
        last = memoryview(self.last).cast("q")
        before = dict(zip(last[::3], zip(last[1::3], last[2::3])))
        numbers: list[int] = []
        tracks: dict[tuple[int, str], Track] = {}
        self.where = {}
        limiting = _take_out_growing_items(census, before)
        for index, node in enumerate(census.nodes):
            if not node.key or index in census.roots or (node.host < LEAST_BYTES and not node.amounts):
                continue
            for resource, value in _amounts(node).items():
                name = node.key, resource
                numbers += hash(name), value, node.items
                track, earlier = self.tracks.get(name), before.get(hash(name))
                if not track and earlier and self.moment and value > earlier[0] and len(tracks) < MOST_TRACKS:
                    track = Track(self.moment, *earlier)
                if track and index in limiting:
                    track.add_bounded(value, node.items, census.bounds[index])
                elif track:
                    track.add(value, node.items)
                    track.is_bounded = False
                if track and track.gain > 0:
                    track.has_library_objects = track.gains_items and census.has_library_objects(index)
                    tracks[name], self.where[node.key] = track, index
        # A walk that was cut short says nothing of what it did not reach.
        self.tracks = tracks if census.is_whole else {**self.tracks, **tracks}
        self.moment = now
        self.last = bytearray().join(number.to_bytes(8, sys.byteorder, signed=True) for number in numbers)

    def _matters(self, track: Track, resource: str, now: Moment) -> bool:
        if track.is_bounded or track.piles_up:
            return True
        return track.gain >= LEAST_SHARE * gain(track.since.levels, now.levels, resource)

    def is_undecided(self, now: Moment) -> bool:
        """Say whether something has begun to grow that the next censuses could show to be a holder."""
        return any(
            track.rises < (RISES_WITH_ITEMS if track.gains_items else RISES_WITHOUT + CONFIRMING_RISES)
            for (key, resource), track in self.tracks.items()
            if track.is_rising and not track.falls and key not in self.above_holders
            if self._matters(track, resource, now) and (resource == DESCRIPTORS or track.gain >= LEAST_BYTES)
        )

    def holders(self, census: Census, now: Moment) -> list[int]:
        """Return the nodes that hold the growth, of any resource."""
        chosen: dict[int, None] = {}
        for resource in sorted({resource for _, resource in self.tracks}):
            tracks = {
                self.where[key]: track
                for (key, tracked), track in self.tracks.items()
                if tracked == resource and key in self.where
            }
            nodes = sorted(_innermost(census, tracks, resource, now), key=lambda node: -tracks[node].rate(now))
            bounded = [node for node in nodes if tracks[node].is_bounded]
            nodes = [node for node in nodes if not tracks[node].is_bounded]
            least = LEAST_SHARE * sum(tracks[node].rate(now) for node in nodes)
            nodes = [node for node in nodes if tracks[node].rate(now) >= least or tracks[node].piles_up]
            nodes = [node for node in nodes if self._matters(tracks[node], resource, now)]
            filling = sum(tracks[node].rate(now) for node in bounded)
            nodes = _without_borrowers(census, {node: tracks[node] for node in nodes}, resource, now, filling)
            chosen.update(dict.fromkeys(nodes[:MOST_HOLDERS] + bounded[:MOST_BOUNDED]))
        ways = (census.route(index)[1][:-1] for index in chosen)
        self.above_holders = {census.nodes[step].key for way in ways for step in way}
        return list(chosen)


def _innermost(census: Census, tracks: dict[int, Track], resource: str, now: Moment) -> list[int]:
    """All on the way to a holder grow as it does. Return those whose growth is not that of something inside them."""
    inside: dict[int, list[list[int]]] = {}  # for a node, the holders found through each of its children
    largest_child: dict[int, float] = {}
    for index in sorted(tracks, reverse=True):
        track, parent = tracks[index], census.nodes[index].parent
        branches = inside.pop(index, [])
        found = [node for branch in branches for node in branch]
        rate = track.rate(now)
        is_container = census.nodes[index].items >= 0
        # A fixed number of bounded containers has a bound. An ever larger number has none.
        siblings = sum(track.gains_items or not all(tracks[node].is_bounded for node in branch) for branch in branches)
        is_diffuse = is_container and siblings >= MANY_SIBLINGS - track.gains_items
        within = max(largest_child.get(index, 0), 0 if is_diffuse else sum(tracks[node].rate(now) for node in found))
        has_own_growth = is_diffuse or track.gains_items or not any(tracks[node].is_bounded for node in found)
        may_hold_more = not found or (is_container and has_own_growth)
        if track.is_bounded:  # its weight leaves out the items that grow
            found = [node for node in found if tracks[node].is_rising] + [index] * track.is_sure(resource)
        elif track.is_sure(resource) and within < MOST_OF_PARENT * rate and may_hold_more:
            found = [index] if is_diffuse or not found else [*found, index]
        elif len(found) == 1 and _is_link(census, found[0], index):
            found = [index]
        if track.rises > 1:  # the newest item gains once, when a variable lets go of what the two had shared
            largest_child[parent] = max(largest_child.get(parent, 0), rate)
        if found:
            inside.setdefault(parent, []).append(found)
    return [node for branches in inside.values() for branch in branches for node in branch]


def _is_link(census: Census, child: int, parent: int) -> bool:
    """In a chain of objects that each keep the one before, each link seems to grow. The first is the holder."""
    is_alike = type(census.values[child]) is type(census.values[parent])
    return is_alike and census.nodes[child].items < 0 and census.nodes[child].parent == parent


def _without_borrowers(
    census: Census, tracks: dict[int, Track], resource: str, now: Moment, filling: float
) -> list[int]:
    """Items that something else holds too may have been there all along, as with a list of a data set's rows.

    A container of those is a holder only if the process grows just as it does, and nothing else accounts for that.
    `filling` is the rate at which bounded containers grow.
    """

    def share(node: int) -> float:
        since = tracks[node].since
        return tracks[node].gain / max(
            gain(since.levels, now.levels, resource) - filling * now.progress_since(since), 1
        )

    owners = [node for node in tracks if census.nodes[node].borrowed <= census.nodes[node].host / 2]
    is_explained = sum(map(share, owners)) >= 0.5
    return [node for node in tracks if node in owners or (not is_explained and 0.6 <= share(node) <= 1.5)]
