"""Finds a holder again by its path, and says what the agent is to look at after each line to see it grow."""

from __future__ import annotations

from . import frames
from .objects import Reader, members_of, table_of_cache
from .paths import HIDDEN_KEY
from .standard import deque, gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .holder import Holder
    from .paths import Label, Root

    Probe = tuple[int, object, object, int]  # a kind, an object, a key and a slot

LENGTH, ENTRY, VALUES, ITEMS, VARIABLE, LINE = range(6)  # as in the agent's helper.h
MOST_WATCHED = 64  # containers inside one holder
MOST_OPENED = 200
LONGEST_COMPARED = 4096
GROWING = (list, dict, set, deque)


def _follow(reader: Reader, root: Root, labels: list[Label]) -> list[Any] | None:
    """Return the objects along the path."""
    values: list[Any] = []
    for label in labels:
        children = reader.children(values[-1], reader.plan(values[-1])) if values else reader.of_root(root)
        # An item of a bounded container is known by its id alone.
        found = [child for name, child, _ in children if label in (name, (HIDDEN_KEY, id(child)))]
        if not found:
            return None
        values.append(found[0])
    return values


def _containers_inside(reader: Reader, value: object) -> list[Any]:
    found: list[Any] = []
    waiting, seen = deque([value]), {id(value)}
    while waiting and len(found) < MOST_WATCHED and len(seen) < MOST_OPENED:
        parent = waiting.popleft()
        for _, child, _ in reader.children(parent, reader.plan(parent)):
            if id(child) not in seen:
                seen.add(id(child))
                waiting.append(child)
                found += [child] if issubclass(type(child), GROWING) else []
    return found[:MOST_WATCHED]


def _lengths(containers: list[Any]) -> list[Probe]:
    return [(LENGTH, container, None, 0) for container in containers if issubclass(type(container), GROWING)]


def _member(holder: Holder, reader: Reader, root: Root, values: list[Any]) -> list[Probe]:
    label = holder.labels[-1]
    if len(values) == 1 and root.code:
        slots = frames.slots_of(root.code)
        return [(VARIABLE, root.code, label, max(slot for slot, name in enumerate(slots) if name == label))]
    parent: Any = values[-2] if len(values) > 1 else root.variables
    key: Any = label[1] if isinstance(label, tuple) else label
    if isinstance(label, str) and len(values) > 1:
        plan = reader.plan(parent)
        parent = gc.get_referents(members_of(parent))[0] if issubclass(plan.kind, type) else plan.namespace(parent)
    if issubclass(type(parent), dict) and (type(key) is str or type(key) is int) and dict.__contains__(parent, key):
        return [(ENTRY, parent, key, 0)]
    return [(ITEMS, parent, None, key)] if type(parent) is list and type(key) is int else []


def _contents(reader: Reader, value: Any) -> list[Probe]:
    """For a container that is no longer than it was: its items grow, or its empty places are being filled."""
    plan, inside = reader.plan(value), _containers_inside(reader, value)
    has_empty_places = type(value) is list and bool(value) and value[-1] is None
    if inside and not has_empty_places:
        return _lengths(inside)
    if plan.container not in (list, dict) or plan.length(value) > LONGEST_COMPARED:
        return []
    return [(ITEMS if plan.container is list else VALUES, value, None, -1)]


def make(holder: Holder, roots: list[Root]) -> list[Probe]:
    reader = Reader()
    for root in roots:
        values = _follow(reader, root, holder.labels) if root.key == holder.root_key else None
        if not values:
            continue
        value, plan = values[-1], reader.plan(values[-1])
        if holder.is_replaced or plan.length(value) < 0 or plan.container is tuple:
            # What is added to in place, as by `total += loss`, shows nothing. So the line is the one that runs.
            in_place = [(LINE, file, None, number) for file, number in holder.adding_lines[:MOST_WATCHED]]
            return _member(holder, reader, root, values) + in_place
        if plan.is_cache:
            return _lengths([table_of_cache(value, plan)])
        return _lengths([value]) if holder.items_gained else _contents(reader, value)
    return []
