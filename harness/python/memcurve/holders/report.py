"""Sends what was found to the run folder, at once, so that a job that is killed keeps it. store/holders.c reads it."""

from __future__ import annotations

import os
import sys

from .. import _agent
from .source import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .holder import Holder
    from .references import Keeper
    from .tracks import Moment

LONGEST_EVENT = 2000
ESCAPES = {letter: f"\\u{letter:04x}" for letter in range(32)} | {ord('"'): '\\"', ord("\\"): "\\\\"}


def _json(value: object) -> str:
    """The module json cannot be had here. standard.py says why."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(name)}:{_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return f'"{value.translate(ESCAPES)}"' if isinstance(value, str) else repr(value).lower()


def _send(key: int, since: Moment, now: Moment, is_worker: bool, fields: dict[str, object]) -> None:
    span = {"step": now.steps - since.steps, "epoch": now.epochs - since.epochs, "s": now.seconds - since.seconds}
    event = {
        "id": f"{os.getpid()}:{key & 0xFFFFFFFF:x}",
        "worker": is_worker,
        "span": {axis: round(length, 4) for axis, length in span.items() if length > 0},
        **fields,
    }
    # An event that was cut short could not be read, so the least needed parts go first.
    for spare in ("code", "modules", "function", "file", "retained_at", ""):
        text = _json({name: value for name, value in event.items() if value})
        if len(text.encode(errors="replace")) <= LONGEST_EVENT:
            _agent.event("holder", text)
            return
        event.pop(spare, None)


def _file(name: str) -> str:
    cells = sys.modules.get("memcurve.adapters.ipython")  # it is loaded where there are any
    label = str(cells.label(name)) if cells else name
    return label if label != name or name[:1] in ("", "<") else os.path.abspath(name)


def _line_fields(line: tuple[str, int] | None) -> dict[str, object]:
    return {"retained_at": f"{_file(line[0])}:{line[1]}", "code": text_of(line)} if line else {}


def send_name() -> None:
    """Say what multiprocessing calls this process. Workers of one pool differ only in their numbers."""
    module = sys.modules.get("multiprocessing")
    if module and getattr(module, "parent_process", bool)():
        name = str(module.current_process().name)
        kind = name.rstrip("0123456789:").rstrip("-_ ")
        if kind and kind not in ("Process", "ForkProcess", "SpawnProcess", "ForkServerProcess"):
            _agent.describe("process", kind)


def send_holder(holder: Holder, now: Moment, is_worker: bool) -> None:
    assert holder.since
    fields: dict[str, object] = {
        "kind": holder.kind,
        "path": holder.path,
        "type": holder.type,
        "file": "" if holder.prefix else _file(holder.file),
        "function": holder.function,
        "library": holder.library,
        "private": holder.is_private,
        "reset": holder.reset,
        "modules": " ".join(holder.modules),
        "items": [holder.items, holder.items_gained],
        "bound": holder.bound,
        "small": round(holder.small_share, 6),
        "amounts": {resource: [round(held), round(gained)] for resource, (held, gained) in holder.amounts.items()},
    }
    _send(holder.key, holder.since, now, is_worker, {**fields, **_line_fields(holder.line)})


def send_unheld(gains: dict[str, int], since: Moment, now: Moment, is_worker: bool, keeper: Keeper | None) -> None:
    """Say that the process has grown by so much, and its Python objects have not."""
    amounts = {resource: [0, gained] for resource, gained in gains.items()}
    kept = {**_line_fields(keeper.line), "library": keeper.library} if keeper else {}
    _send(0, since, now, is_worker, {"kind": "none", "amounts": amounts, **kept})
