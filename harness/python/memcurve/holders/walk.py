"""One walk over the job's objects. Each is charged to the shortest path that leads to it, and all is let go after."""

from __future__ import annotations

import sys
from collections import OrderedDict
from time import thread_time

from . import roots
from .graphs import Graphs, sequence_of
from .growth import HOST
from .objects import Reader
from .sizes import TENSOR_BYTES, Tensors, array_base, measure_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .objects import Children, Plan
    from .paths import Label, Root
    from .sizes import Amounts

MOST_NODES = 12_000
LONGEST_ROUTE = 20
NODES_BETWEEN_CLOCKS = 32
SMALL_BYTES = 512  # a number or a text under this size gets no node of its own
OUR_REFERENCES = 5  # to a child as it is looked at, with its container's
ATOMS = frozenset(map(id, (str, bytes, int, float, bool, complex, type(None))))
# A model has thousands of parts that seldom grow, so they wait until nearer things have been seen.
DELAYS = {"_parameters": 6, "_buffers": 2, "param_groups": 6}
PRIVATE_DELAY = 1  # a path by public names reads better


def _delay(name: str) -> int:
    return DELAYS.get(name, PRIVATE_DELAY if name[:1] == "_" else 0)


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


class Census:
    """Node 0 is above the roots, and a node always comes after its parent."""

    def __init__(self, reader: Reader | None = None, most_nodes: int = MOST_NODES, follows_users: bool = True) -> None:
        self.reader, self.tensors = reader or Reader(), Tensors()
        self.most_nodes = most_nodes
        self.follows_users = follows_users  # each module of the user's that is come across becomes a root
        self.nodes = [Node(0, None, 0, 1, 0)]
        self.values: list[Any] = [None]
        self.roots: dict[int, Root] = {}
        self.seen: dict[int, int] = {}
        self.seen_storages: dict[int, int] = {}
        self.waiting: dict[int, list[int]] = {}  # by the length of the path
        self.measures: dict[int, tuple[Callable[[object], Amounts] | None, bool]] = {}
        self.graphs: dict[int, Any] = {}
        self.graph_bytes: dict[int, float] = {}
        self.opaque: set[int] = set()  # nodes whose memory we have no way to see
        self.is_whole = True

    def take(self, starts: list[Root], running: set[int], deadline: float) -> None:
        self.seen.update(dict.fromkeys(running, 0))
        for root in starts:
            self._add_root(root, root.delay)
        with self.tensors.plainly():
            self._walk(deadline)
            self._weigh_graphs(deadline)
        self.is_whole &= self.reader.is_whole
        self._add_up()

    def _add_root(self, root: Root, level: int) -> None:
        if id(root.variables) not in self.seen:
            index = self._add_node(Node(0, None, root.key, 1, 0), root.variables, level)
            self.roots[index] = root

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
                except (RuntimeError, TypeError, ValueError, AttributeError, LookupError):
                    self.opaque.add(index)  # a closed file, a sparse tensor, a class that is half made
            while self.reader.users_globals and self.follows_users:
                self._add_root(roots.of_globals(self.reader.users_globals.pop()), level)

    def _open(self, index: int) -> Children:
        node, value = self.nodes[index], self.values[index]
        if index in self.roots:
            return self.reader.of_root(self.roots[index])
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
        elif plan.is_foreign:
            self.opaque.add(index)
        if plan.is_users:
            children.append((None, plan.kind, 1))
        return children

    def _open_tensor(self, index: int, plan: Plan) -> Children:
        node, tensor = self.nodes[index], self.values[index]
        node.host = TENSOR_BYTES
        if not self.tensors.is_plain(plan):
            return [(name, slot.__get__(tensor), 1) for name, slot in plan.slots]
        storage = self.tensors.storage(tensor)
        if storage and storage[0] in self.seen_storages:
            self._meet_again(self.seen_storages[storage[0]], node.sample)
        elif storage:
            self.seen_storages[storage[0]] = len(self.nodes)
            self.nodes.append(Node(index, None, 0, 1, node.sample))
            self.nodes[-1].add(storage[1])
            self.values.append(None)
        graph = self.tensors.graph(tensor)
        if graph is None:
            return [(None, self.tensors.gradient(tensor), 1)]
        self.graphs[index] = graph
        return []

    def _adopt(self, index: int, children: Children, level: int) -> None:
        parent, seen = self.nodes[index], self.seen
        for label, child, weight in children:
            kind = type(child)
            if id(kind) in ATOMS:
                size = child.__sizeof__()
                if size < SMALL_BYTES:
                    # One that many refer to, such as a constant or a key that each row has, costs nothing more.
                    parent.host += size * weight * (sys.getrefcount(child) <= OUR_REFERENCES + (weight > 1))
                    continue
            elif (kind is dict or kind is list or kind is OrderedDict) and weight == 1 and not child:
                continue
            if id(child) in seen:
                self._meet_again(seen[id(child)], parent.sample, index if weight > 1 else 0)
                continue
            is_named = label is not None and parent.key and parent.depth < LONGEST_ROUTE
            sample = len(self.nodes) if weight > 1 else parent.sample
            node = Node(index, label, hash((parent.key, label)) if is_named else 0, weight, sample)
            node.depth = parent.depth + 1
            self._add_node(node, child, level + (_delay(label) if type(label) is str else 0))

    def _meet_again(self, index: int, sample: int, container: int = 0) -> None:
        """What two samples of one container share is there only once, and not once for each item."""
        node = self.nodes[index]
        node.found += 1
        if not node.sample or node.sample == sample:
            return
        common = self.nodes[node.sample].parent
        if common == (container or self.nodes[sample].parent):
            node.parent, node.weight, node.sample = common, 1, self.nodes[common].sample

    def _weigh_graphs(self, deadline: float) -> None:
        """The oldest go first, so that a chain is charged to the variable that carries it from step to step."""
        if not self.graphs:
            return
        graphs = Graphs(self.tensors, set(self.seen_storages))
        try:
            for index in sorted(self.graphs, key=lambda index: sequence_of(self.graphs[index])):
                if thread_time() > deadline:
                    graphs.is_whole = False
                    break
                node = self.nodes[index]
                amounts = graphs.weigh(self.graphs[index], self.nodes[node.sample].parent or node.parent)
                node.add(amounts)
                self.graph_bytes[index] = sum(amounts.values())
        except (RuntimeError, AttributeError):  # an old PyTorch, or a node of a kind that cannot be read
            graphs.is_whole = False
        self.is_whole &= graphs.is_whole

    def _add_up(self) -> None:
        self.values.append(object())
        *references, ours = map(sys.getrefcount, self.values)
        self.values.pop()
        for index in range(len(self.nodes) - 1, 0, -1):
            node = self.nodes[index]
            parent = self.nodes[node.parent]
            is_shared = self.values[index] is not None and references[index] - ours > node.found
            parent.host += node.host * node.weight
            parent.borrowed += (node.host if is_shared else node.borrowed) * node.weight
            if node.amounts:
                parent.add(node.amounts, node.weight)

    def route(self, index: int) -> tuple[Root, list[int]]:
        """Return the root of a node that has a path, and the nodes from there to it."""
        steps = []
        while index not in self.roots:
            steps.append(index)
            index = self.nodes[index].parent
        return self.roots[index], steps[::-1]

    def is_under(self, index: int, ancestor: int) -> bool:
        while index > ancestor:
            index = self.nodes[index].parent
        return index == ancestor

    def opaque_count(self) -> float:
        """Return about how many objects there are whose memory cannot be seen."""
        return sum(max(self.nodes[self.nodes[index].sample].weight, 1) for index in self.opaque)
