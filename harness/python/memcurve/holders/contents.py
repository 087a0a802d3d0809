"""Weighs what bounded containers keep alive by themselves, since a bound excuses nothing that is kept elsewhere too.

An object is theirs if this walk comes across every reference to it. So the answer does not depend on the order in
which the census meets the job's variables, nor on whether it can see the other holder at all.
"""

from __future__ import annotations

import sys

from .growth import HOST
from .sampling import WALKED_WHOLE, choose
from .sizes import array_base, block_bytes, block_of
from .walk import ATOMS, Node, Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .objects import Children, Plan

MOST_NODES = 6000
# Items share parts with those beside them, as a transition's next state and a stack of frames do.
NEIGHBOURS, INNER_NEIGHBOURS = 4, 1
LARGEST_SMALL_OBJECT = 512  # Python cuts these from arenas of its own, in steps of so many bytes
SMALL_OBJECT_STEP = 16


class Contents(Walk):
    """The containers are the children of node 0. A neighbour of a sample has no weight: it is there to be counted."""

    least_node_bytes = 0

    def __init__(self, census: Walk, with_neighbours: set[int]) -> None:
        super().__init__(census.reader, MOST_NODES)
        self.census = census
        self.with_neighbours = with_neighbours  # the nodes of the containers whose samples come with those
        self.containers: dict[int, int] = {}  # the node of each here, by its node in the census
        self.slots: dict[int, int] = {}  # how many of the containers' places hold each object
        self.weightless: set[int] = set()
        self.links: list[tuple[int, int]] = []  # the references that made no node
        self.small: dict[int, float] = {}  # of each node's host bytes, those that malloc does not see
        self.sharing: set[int] = set()  # those of which a sample has more references than were found

    def take(self, deadline: float) -> None:
        # What several of them hold belongs to the one that holds it longest.
        for index in sorted(self.census.bounds, key=lambda index: -self.census.bounds[index]):
            self.containers[index] = self._add_node(Node(0, None, 0, 1, 0), self.census.values[index], 0)
        self._walk(deadline)
        self._weigh_graphs(deadline)
        self._drop_what_is_shared()
        for index in range(len(self.nodes) - 1, 0, -1):
            node = self.nodes[index]
            self.nodes[node.parent].add({HOST: node.host, **(node.amounts or {})}, node.weight)
            self.small[node.parent] = self.small.get(node.parent, 0) + self.small.get(index, 0) * node.weight
        self.values.clear()
        self.graphs.clear()

    def _open(self, index: int) -> Children:
        node, value = self.nodes[index], self.values[index]
        plan = self.reader.plan(value)
        if not node.parent:
            return self._open_container(index, value, plan)
        is_weightless = not node.weight or node.parent in self.weightless
        # What lies outside, such as a class or a module, is referred to from there.
        if issubclass(plan.kind, type) or plan.is_tools:
            return []
        if is_weightless:
            self.weightless.add(index)
            is_leaf = id(plan.kind) in ATOMS or plan.length(value) > WALKED_WHOLE
            return [] if is_leaf else self.reader.children(value, plan)
        self.reader.neighbours = INNER_NEIGHBOURS * (self._container_of(index) in self.with_neighbours)
        try:
            children = super()._open(index)
        finally:
            self.reader.neighbours = 0
        self._round_up(index, plan)
        return self._share_base(node, value, plan, children)

    def _container_of(self, index: int) -> int:
        while self.nodes[index].parent:
            index = self.nodes[index].parent
        return index

    def _open_container(self, index: int, value: object, plan: Plan) -> Children:
        node, neighbours = self.nodes[index], NEIGHBOURS * (index in self.with_neighbours)
        node.host = plan.size(value)
        children: Children = []
        earlier = set(self.slots)
        for column in self.reader.columns(value, plan):
            chosen = choose(column.items, column.length, None, neighbours, column.singled_out())
            children += [(None, item, 0 if id(item) in earlier else weight) for _, item, weight in chosen]
            for identity in map(id, column.items):
                self.slots[identity] = self.slots.get(identity, 0) + column.references
            node.host += column.overhead
        return children

    def _round_up(self, index: int, plan: Plan) -> None:
        """Count what the allocator has handed out, which is what the job's total counts."""
        node, value = self.nodes[index], self.values[index]
        address, size = block_of(plan, value)
        if size > LARGEST_SMALL_OBJECT:
            node.host += block_bytes(address, size) - size
        elif node.host <= LARGEST_SMALL_OBJECT and not self.tensors.is_tensor(plan):
            node.host = self.small[index] = -(-node.host // SMALL_OBJECT_STEP) * SMALL_OBJECT_STEP

    def _share_base(self, node: Node, value: object, plan: Plan, children: Children) -> Children:
        """The views of one array may lie far apart, so each takes its share of it."""
        base = array_base(plan, value)
        if base is None:
            return children
        children[:] = [child for child in children if child[1] is not base]
        users = sys.getrefcount(base) - 2 - (id(base) in self.census.seen)
        node.host += self.reader.plan(base).size(base) / max(users, 1)
        return children

    def _open_storage(self, index: int) -> None:
        self.nodes[index].add(self.tensors.share_of_storage(self.values[index]))

    def _meet_again(self, index: int, parent: int, is_sample: bool = False) -> None:
        self.links.append((parent, index))
        # A container's own references are in `slots`, and a sample's stands for many that were not read.
        if self.nodes[parent].parent:
            self.nodes[index].found += 1

    def _drop_what_is_shared(self) -> None:
        first = len(self.containers) + 1
        below: dict[int, list[int]] = {}
        for parent, index in (*self.links, *((node.parent, index) for index, node in enumerate(self.nodes))):
            below.setdefault(parent, []).append(index)
        shared = []
        for index, references in enumerate(self._references()[first:], first):
            node, identity = self.nodes[index], id(self.values[index])
            found = node.found - (node.parent < first) + self.slots.get(identity, 0) + (identity in self.census.seen)
            if references > found:
                shared.append(index)
        seen = set(shared)
        for index in shared:
            node = self.nodes[index]
            if node.sample and (node.host > LARGEST_SMALL_OBJECT or node.amounts):
                self.sharing.add(self._container_of(index))
            node.host, node.amounts, self.small[index] = 0, None, 0
            further = [child for child in below.get(index, ()) if child >= first and child not in seen]
            seen.update(further)
            shared += further


def weigh_contents(census: Walk, deadline: float) -> Contents:
    contents = Contents(census, set())
    contents.take(deadline)
    if not contents.sharing:
        return contents
    closer = Contents(census, contents.sharing)
    closer.take(deadline)
    return closer
