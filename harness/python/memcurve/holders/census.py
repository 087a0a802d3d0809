"""One walk over the job's objects. Each is charged to the shortest path that leads to it, and all is let go after."""

from __future__ import annotations

from time import thread_time

from . import roots
from .contents import weigh_contents
from .growth import HOST
from .paths import HIDDEN_KEY
from .walk import MOST_NODES, Node, Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .objects import Children, Reader
    from .paths import Label, Root
    from .sizes import Amounts

CONTENTS_S = 0.03  # for weighing what the bounded containers keep, after the walk
# A model has thousands of parts that seldom grow, so they wait until nearer things have been seen.
DELAYS = {"_parameters": 6, "_buffers": 2, "param_groups": 6}
PRIVATE_DELAY = 1  # a path by public names reads better


class Census(Walk):
    """Node 0 is above the roots."""

    def __init__(self, reader: Reader | None = None, most_nodes: int = MOST_NODES, follows_users: bool = True) -> None:
        super().__init__(reader, most_nodes)
        self.follows_users = follows_users  # each module of the user's that is come across becomes a root
        self.roots: dict[int, Root] = {}
        self.queue_bounds: dict[int, int] = {}  # by the id of the container inside the queue
        self.postponed: list[tuple[int, Children]] = []  # any other path to these items comes first
        self.newest: set[int] = set()  # the ids of the items that the bounded containers took last
        self.kept_alone: dict[int, Amounts] = {}  # what each item of theirs that has a node adds to its container
        self.small_shares: dict[int, float] = {}  # of their host bytes, in Python's own arenas

    def take(self, starts: list[Root], running: set[int], deadline: float) -> None:
        self.seen.update(dict.fromkeys(running, 0))
        for root in starts:
            self._add_root(root, root.delay)
        with self.tensors.plainly():
            self._walk(deadline)
            while self.postponed:
                self._adopt(*self.postponed.pop(), 0)
                self._walk(deadline)
            self._weigh_graphs(deadline)
            if self.bounds:
                self._weigh_bounded(thread_time() + CONTENTS_S)
        self.is_whole &= self.reader.is_whole
        self._add_up()

    def _add_root(self, root: Root, level: int) -> None:
        if id(root.variables) not in self.seen:
            index = self._add_node(Node(0, None, root.key, 1, 0), root.variables, level)
            self.roots[index] = root

    def _level_ended(self, level: int) -> None:
        while self.reader.users_globals and self.follows_users:
            self._add_root(roots.of_globals(self.reader.users_globals.pop()), level)

    def _delay(self, label: Label | None) -> int:
        return DELAYS.get(label, PRIVATE_DELAY if label[:1] == "_" else 0) if type(label) is str else 0

    def _open(self, index: int) -> Children:
        if index in self.roots:
            return self.reader.of_root(self.roots[index])
        node, value = self.nodes[index], self.values[index]
        plan = self.reader.plan(value)
        bound = plan.bound(value) or self.queue_bounds.get(id(value))
        if not bound or not node.key or not self.follows_users:
            return super()._open(index)
        if plan.length(value) < 0:
            attributes = plan.namespace(value)
            self.queue_bounds[id(attributes.get("queue", attributes.get("_queue")))] = bound
            return super()._open(index)
        self.bounds[index], node.items = bound, plan.length(value)
        # A few items are followed by themselves, to see whether they grow where they are. Their weight comes later.
        children: Children = []
        for column in self.reader.columns(value, plan):
            self.newest.update(map(id, column.items[-1:]))
            children += [((HIDDEN_KEY, id(column.items[at])), column.items[at], 0) for at in column.singled_out()]
        self.postponed.append((index, children))
        return []

    def _weigh_bounded(self, deadline: float) -> None:
        contents = weigh_contents(self, deadline)
        self.is_whole &= contents.is_whole
        for index, inner in contents.containers.items():
            node, weighed = self.nodes[index], contents.nodes[inner]
            node.host, node.amounts = weighed.host, weighed.amounts
            self.small_shares[index] = contents.small.get(inner, 0) / max(node.host, 1)
            while index and not contents.is_whole:  # a weight that is too low would look like a fall
                self.nodes[index].key, index = 0, self.nodes[index].parent
        for index, (node, value) in enumerate(zip(self.nodes, self.values)):
            node.found += contents.slots.get(id(value), 0)
            if node.parent in self.bounds and id(value) in contents.seen:
                weighed = contents.nodes[contents.seen[id(value)]]
                self.kept_alone[index] = {HOST: weighed.host, **(weighed.amounts or {})}

    def _add_up(self) -> None:
        references = self._references()
        for index in range(len(self.nodes) - 1, 0, -1):
            node = self.nodes[index]
            parent = self.nodes[node.parent]
            is_shared = self.values[index] is not None and references[index] > node.found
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

    def has_library_objects(self, container: int) -> bool:
        """Say whether its first item is of a class that a library defines in Python."""
        first = next((at for at in range(container + 1, len(self.nodes)) if self.nodes[at].parent == container), None)
        plan = self.reader.plan(self.values[first]) if first else None
        return bool(plan and plan.attributes and not (plan.is_native or plan.is_users or plan.container))

    def opaque_count(self) -> float:
        """Return about how many objects there are whose memory cannot be seen."""
        return sum(max(self.nodes[self.nodes[index].sample].weight, 1) for index in self.opaque)
