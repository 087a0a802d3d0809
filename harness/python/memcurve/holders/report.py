"""Sends what was found to the run folder, at once, so that a job that is killed keeps it. store/holders.c reads it."""

from __future__ import annotations

import json
import os
import sys

from .. import _agent
from .source import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .holder import Holder
    from .tracks import Moment

LONGEST_EVENT = 2000
LONGEST_CODE = 160


def _send(key: int, since: Moment, now: Moment, is_worker: bool, fields: dict[str, object]) -> None:
    span = {"step": now.steps - since.steps, "epoch": now.epochs - since.epochs, "s": now.seconds - since.seconds}
    event = {
        "id": f"{os.getpid()}:{key & 0xFFFFFFFF:x}",
        "worker": is_worker,
        "span": {axis: round(length, 4) for axis, length in span.items() if length > 0},
        **fields,
    }
    # An event that was cut short could not be read, so the least needed parts go first.
    for spare in ("code", "function", "file", "retained_at", ""):
        text = json.dumps({name: value for name, value in event.items() if value}, separators=(",", ":"))
        if len(text) <= LONGEST_EVENT:
            _agent.event("holder", text)
            return
        event.pop(spare, None)


def _file(name: str) -> str:
    cells = sys.modules.get("memcurve.adapters.ipython")  # it is loaded where there are any
    label = str(cells.label(name)) if cells else name
    return label if label != name or name[:1] in ("", "<") else os.path.abspath(name)


def send_holder(holder: Holder, now: Moment, is_worker: bool) -> None:
    assert holder.since
    fields: dict[str, object] = {
        "kind": holder.kind,
        "path": holder.path,
        "type": holder.type,
        "file": "" if holder.prefix else _file(holder.file),
        "function": holder.function,
        "items": [holder.items, holder.items_gained],
        "bound": holder.bound,
        "small": round(holder.small_share, 6),
        "amounts": {resource: [round(held), round(gained)] for resource, (held, gained) in holder.amounts.items()},
    }
    if holder.line:
        fields["retained_at"] = f"{_file(holder.line[0])}:{holder.line[1]}"
        fields["code"] = text_of(holder.line)[:LONGEST_CODE]
    _send(holder.key, holder.since, now, is_worker, fields)


def send_unheld(gains: dict[str, int], since: Moment, now: Moment, is_worker: bool) -> None:
    """Say that the process has grown by so much, and its Python objects have not."""
    amounts = {resource: [0, gained] for resource, gained in gains.items()}
    _send(0, since, now, is_worker, {"kind": "none", "amounts": amounts})
