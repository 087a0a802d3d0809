"""What is known of one holder, in words and numbers only: it refers to none of the job's objects."""

from __future__ import annotations

import sys

from .._packages import namespace_of_module
from . import ownership, paths
from .growth import HOST
from .objects import members_of, module_of
from .standard import FunctionType, MethodType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from .census import Census
    from .paths import Label, Root
    from .tracks import Moment, Track

QUEUES = {"queue.Queue", "asyncio.queues.Queue", "_queue.SimpleQueue"}
ITERATORS = {"itertools.cycle", "itertools._tee"}
WORDS_FOR_HANDLERS = ("hook", "handler", "callback", "listener")
WORDS_FOR_METRICS = ("metric", "meter")
ITEMS_INSPECTED = 200
MOST_MODULES = 12


class Holder:
    def __init__(self, census: Census, index: int) -> None:
        root, steps = census.route(index)
        self.key = census.nodes[index].key
        self.root_key, self.file, self.function, self.prefix = root.key, root.file, root.function, root.prefix
        self.labels: list[Label] = [census.nodes[step].label for step in steps]  # type: ignore[misc]
        self.own_lines = _lines_of(root.code) if root.code and len(steps) == 1 else range(0)
        shown = steps[: _shown_length(census, steps)]
        plan = census.reader.plan(census.values[shown[-1]])
        labels = _with_fields_named(census, steps, self.labels)
        self.path = paths.text(root.prefix, labels[: len(shown)])
        self.name = paths.last_name(labels[: len(shown)])
        self.type = "cache" if plan.is_cache else plan.name
        inside = _inside(census, index)
        self.kind = _kind(census, index, shown[-1], self.labels, [type(value) for value in inside])
        modules = {name.rpartition(".")[0] for value in inside for name in census.reader.plan(value).bases}
        self.modules = sorted({".".join(name.split(".")[:2]) for name in modules} - {"builtins"})[:MOST_MODULES]
        self.library, self.is_private = _library_of(census, root, steps, labels)
        self.calls_back = False  # its library was seen to call the user's code
        resets = [length for length, step in enumerate(steps[:-1], 1) if _can_reset(census, step)]
        self.reset = paths.text(root.prefix, labels[: resets[-1]]) if resets else ""  # the path of a metric
        self.limit = census.bounds.get(index)  # on its items
        self.bound: int | None = None  # the same, while that is what limits its growth
        self.small_share = 0.0
        self.is_replaced = False  # as by `kept = kept + [item]`, and not added to

        self.since: Moment | None = None
        self.items = self.items_gained = 0
        self.amounts: dict[str, tuple[float, float]] = {}  # held, and gained
        self.is_rising = False
        self.line: tuple[str, int] | None = None
        self.adding_lines: list[tuple[str, int]] = []  # of the source, that add to something of its name
        self.votes: dict[tuple[str, int], int] = {}  # how often each line was seen to add to it
        self.was_traced = False
        self.allowance_s = 0.0  # for tracing
        self.reported_at: Moment | None = None

    def measure(self, tracks: dict[str, Track]) -> None:
        """Take the figures from its tracks, which are by resource, over the span of the oldest of them."""
        oldest = min(tracks.values(), key=lambda track: track.since.seconds)
        self.since = oldest.since
        self.items, self.items_gained = max(oldest.items, 0), max(oldest.items - oldest.base_items, 0)
        self.amounts = {resource: (track.value, track.gain) for resource, track in tracks.items()}
        self.bound = self.limit if all(track.is_bounded for track in tracks.values()) else None
        self.is_rising = any(track.is_rising for track in tracks.values())

    def withdraw(self) -> None:
        self.amounts, self.items_gained, self.is_rising = {HOST: (0, 0)}, 0, False


def _lines_of(code: CodeType) -> range:
    """Return the lines of a function; or none before Python 3.10, where they are not so easily had."""
    lines = [line for _, _, line in getattr(code, "co_lines", tuple)() if line]
    return range(min(lines), max(lines) + 1) if lines else range(0)


def _with_fields_named(census: Census, steps: list[int], labels: list[Label]) -> list[Label]:
    named = labels[:1]
    for whole, part, label in zip(steps, steps[1:], labels[1:]):
        is_inner = isinstance(label, tuple) and label[0] == paths.INNER
        plan = census.reader.plan(census.values[whole])
        named.append((is_inner and plan.field_of(census.values[whole], census.values[part])) or label)
    return named


def _installed_file(module: object) -> str:
    file = (namespace_of_module(sys.modules.get(module)) or {}).get("__file__") if type(module) is str else None
    return file if type(file) is str and ownership.is_installed(file) else ""


def _library_of(census: Census, root: Root, steps: list[int], labels: list[Label]) -> tuple[str, bool]:
    """Return a file of the installed package whose container it is, and whether it lies in its private parts."""
    file = root.file if ownership.is_installed(root.file) else ""
    is_private = bool(file)
    for at, step in enumerate(steps):
        plan, is_last = census.reader.plan(census.values[step]), at + 1 == len(steps)
        if plan.is_cache:
            file, is_private = _installed_file(plan.namespace(census.values[step]).get("__module__")), True
        elif is_last or not isinstance(labels[at + 1], str):
            continue
        elif plan.is_users:
            file, is_private = "", False
        elif own := _installed_file(module_of(plan.kind)):
            file, is_private = own, is_private or str(labels[at + 1]).startswith("_")
    return file, is_private and bool(file)


def _can_reset(census: Census, index: int) -> bool:
    bases = census.reader.plan(census.values[index]).bases
    is_metric = any(word in name.lower() for name in bases for word in WORDS_FOR_METRICS)
    return is_metric and any(type(members_of(base).get("reset")) is FunctionType for base in bases.values())


def _shown_length(census: Census, steps: list[int]) -> int:
    """The inner parts of a queue or an iterator are nothing that the user wrote."""
    for length, step in enumerate(steps, 1):
        if not (QUEUES | ITERATORS).isdisjoint(census.reader.plan(census.values[step]).bases):
            return length
    return len(steps)


def _inside(census: Census, index: int) -> list[object]:
    """Return some of its items, and of their parts."""
    depth = census.nodes[index].depth
    near = [at for at in range(index + 1, len(census.nodes)) if census.nodes[at].depth <= depth + 2]
    return [census.values[at] for at in near if census.is_under(at, index)][:ITEMS_INSPECTED]


def _kind(census: Census, index: int, shown: int, labels: list[Label], inside: list[type]) -> str:
    """Return one of the names in model/holder.c."""
    plan = census.reader.plan(census.values[shown])
    if plan.is_cache:
        return "cache"
    if not ITERATORS.isdisjoint(plan.bases):
        return "iterator"
    graph_bytes = sum(
        size * max(census.nodes[census.nodes[node].sample].weight, 1)
        for node, size in census.graph_bytes.items()
        if census.is_under(node, index)
    )
    node = census.nodes[index]
    is_graph = graph_bytes >= (node.host + sum((node.amounts or {}).values())) / 3
    if census.tensors.is_tensor(plan):
        return "chain" if is_graph else "array"
    if node.items < 0 and not plan.attributes and not plan.slots:
        return "array"
    if any(issubclass(kind, BaseException) for kind in inside):
        return "exceptions"
    if is_graph:
        return "graphs" if node.items >= 0 and plan.container is not tuple else "chain"
    holds_functions = bool(inside) and (inside[0] is FunctionType or inside[0] is MethodType)
    if holds_functions or any(word in paths.last_name(labels).lower() for word in WORDS_FOR_HANDLERS):
        return "handlers"
    return (
        "default" if isinstance(labels[-1], tuple) and labels[-1][0] in (paths.DEFAULT, paths.KEYWORD) else "container"
    )
