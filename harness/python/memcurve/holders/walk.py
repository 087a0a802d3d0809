"""A walk over objects, nearest first, that gives each a node and its own weight."""

from __future__ import annotations

import sys
from time import thread_time

from .._errors import pass_on
from .graphs import Graphs, sequence_of
from .growth import HOST
from .objects import Reader
from .sizes import TENSOR_BYTES, Tensors, array_base, measure_for
from .standard import OrderedDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .objects import Children, Plan
    from .paths import Label
    from .sizes import Amounts

MOST_NODES = 12_000
LONGEST_ROUTE = 20
NODES_BETWEEN_CLOCKS = 32
OUR_REFERENCES = 5  # to a child as it is looked at, with its container's
ATOMS = frozenset(map(id, (str, bytes, int, float, bool, complex, type(None))))
OFTEN_EMPTY = frozenset(map(id, (dict, list, OrderedDict)))


class Node:
    __slots__ = ("amounts", "borrowed", "depth", "found", "host", "items", "key", "label", "parent", "sample", "weight")

    def __init__(self, parent: int, label: Label | None, key: int, weight: float, sample: int) -> None:
        self.parent, self.label = parent, label
        self.key = key  # the same for the same path in every census; 0 if it has no path
        self.weight = weight  # how many like it it stands for
        self.sample = sample  # the nearest node, itself or above it, that stands for others; 0 for none
        self.depth = 0
        self.found = 1  # references to it that the walk came across
        self.items = -1
        self.host = 0.0  # first its own bytes, and after the walk with all below it
        self.borrowed = 0.0  # of those, in objects that something unseen holds too
        self.amounts: Amounts | None = None  # of the other resources

    def amount(self, resource: str) -> float:
        return self.host if resource == HOST else (self.amounts or {}).get(resource, 0)

    def add(self, amounts: Amounts, weight: float = 1) -> None:
        for resource, amount in amounts.items():
            if resource == HOST:
                self.host += amount * weight
            elif amount:
                self.amounts = self.amounts or {}
                self.amounts[resource] = self.amounts.get(resource, 0) + amount * weight


class Walk:
    """A node always comes after its parent."""

    least_node_bytes = 512  # a number or a text under this size gets no node of its own

    def __init__(self, reader: Reader | None, most_nodes: int) -> None:
        self.reader, self.tensors = reader or Reader(), Tensors()
        self.most_nodes = most_nodes
        self.nodes = [Node(0, None, 0, 1, 0)]
        self.values: list[Any] = [None]
        self.bounds: dict[int, int] = {}  # of the containers that take only so many items
        self.seen: dict[int, int] = {}
        self.seen_storages: dict[int, int] = {}
        self.second_samples: dict[int, int] = {}  # by the node that was met again
        self.waiting: dict[int, list[int]] = {}  # by the length of the path
        self.measures: dict[int, tuple[Callable[[object], Amounts] | None, bool]] = {}
        self.graphs: dict[int, Any] = {}
        self.graph_bytes: dict[int, float] = {}
        self.opaque: set[int] = set()  # nodes whose memory we have no way to see
        self.is_whole = True

    def _delay(self, label: Label | None) -> int:
        """Return how much longer the path to a child counts than it is."""
        return 0

    def _level_ended(self, level: int) -> None:
        pass

    def _add_node(self, node: Node, value: object, level: int) -> int:
        index = self.seen[id(value)] = len(self.nodes)
        self.nodes.append(node)
        self.values.append(value)
        self.waiting.setdefault(level, []).append(index)
        return index

    def _walk(self, deadline: float) -> None:
        opened = 0
        while self.waiting:
            level = min(self.waiting)
            for index in self.waiting.pop(level):
                opened += 1
                if len(self.nodes) > self.most_nodes or (
                    opened % NODES_BETWEEN_CLOCKS == 0 and thread_time() > deadline
                ):
                    self.is_whole = False
                    return
                try:
                    self._adopt(index, self._open(index), level + 1)
                except (RuntimeError, TypeError, ValueError, AttributeError, LookupError) as error:
                    pass_on(error)
                    self.opaque.add(index)  # a closed file, a sparse tensor, a class that is half made
            self._level_ended(level)

    def _open(self, index: int) -> Children:
        node, value = self.nodes[index], self.values[index]
        plan = self.reader.plan(value)
        if id(plan) not in self.measures:
            self.measures[id(plan)] = measure_for(plan), self.tensors.is_tensor(plan)
        measure, is_tensor = self.measures[id(plan)]
        node.host, node.items = plan.size(value), plan.length(value)
        if is_tensor:
            return self.reader.of_namespace(plan.namespace(value)) + self._open_tensor(index, plan)
        children = self.reader.children(value, plan)
        if measure:
            node.add(measure(value))
            children.append((None, array_base(plan, value), 1))
        elif saved := self.tensors.saved_in(plan, value):
            children += [(None, part, 1) for part in saved]
        elif plan.is_foreign:
            self.opaque.add(index)
        if plan.is_users:
            children.append((None, plan.kind, 1))
        return children

    def _open_tensor(self, index: int, plan: Plan) -> Children:
        node, tensor = self.nodes[index], self.values[index]
        node.host = TENSOR_BYTES
        if not self.tensors.is_plain(plan):
            if (graph := self.tensors.graph(tensor)) is not None:
                self.graphs[index] = graph
            return [(name, slot.__get__(tensor), 1) for name, slot in plan.slots]
        self._open_storage(index)
        graph = self.tensors.graph(tensor)
        if graph is None:
            return [(None, self.tensors.gradient(tensor), 1)]
        self.graphs[index] = graph
        return []

    def _open_storage(self, index: int) -> None:
        storage = self.tensors.storage(self.values[index])
        if storage and storage[0] in self.seen_storages:
            self._meet_again(self.seen_storages[storage[0]], index)
        elif storage:
            self.seen_storages[storage[0]] = len(self.nodes)
            self.nodes.append(Node(index, None, 0, 1, self.nodes[index].sample))
            self.nodes[-1].add(storage[1])
            self.values.append(None)

    def _adopt(self, index: int, children: Children, level: int) -> None:
        parent, seen = self.nodes[index], self.seen
        for label, child, weight in children:
            kind = type(child)
            if id(kind) in ATOMS:
                size = child.__sizeof__()
                if size < self.least_node_bytes:
                    # One that many refer to, such as a constant or a key that each row has, costs nothing more.
                    parent.host += size * weight * (sys.getrefcount(child) <= OUR_REFERENCES + (weight > 1))
                    continue
            elif id(kind) in OFTEN_EMPTY and weight == 1 and not child and self.least_node_bytes:
                continue
            if id(child) in seen:
                self._meet_again(seen[id(child)], index, weight > 1)
                continue
            is_named = label is not None and parent.key and parent.depth < LONGEST_ROUTE
            sample = len(self.nodes) if weight > 1 else parent.sample
            node = Node(index, label, hash((parent.key, label)) if is_named else 0, weight, sample)
            node.depth = parent.depth + 1
            self._add_node(node, child, level + self._delay(label))

    def _meet_again(self, index: int, parent: int, is_sample: bool = False) -> None:
        """What two samples of one container share is there only once, and not once for each item."""
        node, sample = self.nodes[index], self.nodes[parent].sample
        node.found += 1
        if not node.sample or node.sample == sample:
            return
        common = self.nodes[node.sample].parent
        if common != (parent if is_sample else self.nodes[sample].parent):
            return
        # An entry's key and its value are two samples, so in a dict it takes a third.
        is_entry = not is_sample and issubclass(type(self.values[common]), dict)
        if not is_entry or self.second_samples.setdefault(index, sample) != sample:
            node.parent, node.weight, node.sample = common, 1, self.nodes[common].sample

    def _weigh_graphs(self, deadline: float) -> None:
        """The oldest go first, so that a chain is charged to the variable that carries it from step to step."""
        if not self.graphs:
            return
        graphs = Graphs(self.tensors, set(self.seen_storages))
        weighed: set[int] = set()
        try:
            # What a hook has packed, as activation checkpointing does, is made of Python's objects and further graphs.
            while waiting := sorted(self.graphs.keys() - weighed, key=lambda index: sequence_of(self.graphs[index])):
                for index in waiting:
                    if thread_time() > deadline:
                        self.is_whole = False
                        return
                    node = self.nodes[index]
                    amounts = graphs.weigh(self.graphs[index], self.nodes[node.sample].parent or node.parent)
                    node.add(amounts)
                    self.graph_bytes[index] = sum(amounts.values())
                    self._adopt(index, [(None, part, 1) for part in graphs.packed], 0)
                    graphs.packed.clear()
                weighed.update(waiting)
                self._walk(deadline)
            self.opaque.update(weighed if graphs.is_blind else ())
        except (RuntimeError, AttributeError) as error:  # an old PyTorch, or a node of a kind that cannot be read
            pass_on(error)
            graphs.is_whole = False
        self.is_whole &= graphs.is_whole

    def _references(self) -> list[int]:
        """Return how many references there are to each node's object, but for this walk's own."""
        self.values.append(object())
        *references, ours = map(sys.getrefcount, self.values)
        self.values.pop()
        return [count - ours for count in references]
