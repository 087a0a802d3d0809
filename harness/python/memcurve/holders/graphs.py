"""Weighs autograd graphs. A long one is weighed at its newest end, and then only measured for its length."""

from __future__ import annotations

from .. import _torch_names
from .._errors import pass_on
from .growth import HOST
from .objects import members_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .sizes import Amounts, Tensors

NODE_BYTES = 700
NODES_WEIGHED = 300  # of one graph
NODES_WEIGHED_IN_ALL = 1500
NODES_FOLLOWED_IN_ALL = 5000
LINKS_WEIGHED = 6
NO_SEQUENCE = 1 << 63  # the nodes of leaves, which all graphs share, have the highest number


def sequence_of(node: Any) -> int:
    """Nodes are numbered in the order in which they were made. An old PyTorch does not show that, and gives 0."""
    return int(getattr(node, _torch_names.SEQUENCE_NUMBER, int)())


class Graphs:
    def __init__(self, tensors: Tensors, seen_storages: set[int]) -> None:
        self.tensors = tensors
        self.function, self.saved_data = _torch_names.find("function"), _torch_names.find("saved_data")
        self.seen_storages = seen_storages
        self.seen: dict[int, object] = {}  # a node's Python object lasts only while it is held
        self.saved_names: dict[int, list[str]] = {}
        self.like: dict[tuple[int, int], Amounts] = {}
        self.to_weigh, self.to_follow = NODES_WEIGHED_IN_ALL, NODES_FOLLOWED_IN_ALL
        self.packed: list[object] = []  # what hooks have put in place of the last graph's tensors, and those hooks
        self.is_blind = False  # to the tensors that a graph has saved
        self.is_whole = True

    def weigh(self, top: Any, group: int) -> Amounts:
        """Return what the graph keeps that no graph before it does. Those of one `group` are likely to be alike."""
        likeness = group, id(type(top))
        if id(top) in self.seen:
            return {}
        if self.to_weigh <= 0 and likeness in self.like:
            return self.like[likeness]
        amounts: Amounts = {HOST: 0}
        self.seen[id(top)] = top
        if not hasattr(top, _torch_names.SEQUENCE_NUMBER):
            self.like[likeness] = {HOST: NODE_BYTES * self._count_unnumbered(top)}
            self.is_blind = True
            return self.like[likeness]
        newest = reached = sequence_of(top)
        waiting = [(newest, id(top), top)]
        for _ in range(NODES_WEIGHED):
            if not waiting:
                break
            reached, _, node = waiting.pop()
            self.to_weigh -= 1
            self._add_node(node, amounts)
            waiting = sorted(waiting + self._earlier(node))
        if waiting:
            scale = (newest - self._oldest(waiting) + 1) / max(newest - reached + 1, 1)
            amounts = {resource: amount * max(scale, 1) for resource, amount in amounts.items()}
        self.like[likeness] = amounts
        return amounts

    def _count_unnumbered(self, top: Any) -> int:
        """A running sum or mean is a chain, with one step's graph on each link. The newest links stand for all."""
        chain = [top]
        while len(chain) < NODES_FOLLOWED_IN_ALL and (edges := chain[-1].next_functions) and edges[0][0] is not None:
            chain.append(edges[0][0])
        self.is_whole &= len(chain) < NODES_FOLLOWED_IN_ALL
        self.seen.update(zip(map(id, chain), chain))
        newest = chain[:LINKS_WEIGHED]
        waiting, count = list(newest), 0
        while waiting and self.to_weigh > 0:
            self.to_weigh -= 1
            waiting += [node for _, _, node in self._earlier(waiting.pop())]
            count += 1
        self.is_whole &= not waiting
        return len(chain) * max(count, len(newest)) // len(newest)

    def _earlier(self, node: Any) -> list[tuple[int, int, Any]]:
        found = []
        for earlier, _ in node.next_functions:
            if earlier is not None and id(earlier) not in self.seen:
                self.seen[id(earlier)] = earlier
                sequence = sequence_of(earlier)
                if sequence < NO_SEQUENCE:
                    found.append((sequence, id(earlier), earlier))
        return found

    def _oldest(self, waiting: list[tuple[int, int, Any]]) -> int:
        """Always taking the oldest way leads down a chain by about a node for each step of the job."""
        oldest, in_vain = waiting[0][0], 0
        while waiting and in_vain < NODES_WEIGHED:
            self.to_follow -= 1
            if self.to_follow < 0:
                self.is_whole = False
                break
            sequence, _, node = waiting.pop(0)
            oldest, in_vain = min(oldest, sequence), 0 if sequence < oldest else in_vain + 1
            waiting[:0] = self._earlier(node)
            waiting.sort()
        return oldest

    def _add_node(self, node: Any, amounts: Amounts) -> None:
        amounts[HOST] += NODE_BYTES
        for tensor in self._saved(node):
            storage = self.tensors.storage(tensor)
            if storage and storage[0] not in self.seen_storages:
                self.seen_storages.add(storage[0])
                for resource, amount in storage[1].items():
                    amounts[resource] = amounts.get(resource, 0) + amount

    def _saved(self, node: Any) -> list[object]:
        """Return the saved tensors as they are stored. Unpacking them would run hooks, or a recomputation."""
        if not self.function or not self.saved_data:
            self.is_blind = True
            return []
        kind = self.function if issubclass(type(node), self.function) else type(node)
        if id(kind) not in self.saved_names:
            self.saved_names[id(kind)] = [
                name for name in members_of(kind) if name.startswith(_torch_names.SAVED_PREFIX)
            ]
        tensors = []
        for name in self.saved_names[id(kind)]:
            try:
                saved = members_of(kind)[name].__get__(node)
            except RuntimeError as error:  # backward() has freed it
                pass_on(error)
                continue
            for one in filter(None, saved if type(saved) is tuple else (saved,)):
                if issubclass(type(one.data), self.tensors.base):
                    tensors.append(one.data)
                elif one.data is not None:
                    self.packed += one.data, getattr(one, _torch_names.UNPACK_HOOK, None)
        return tensors
