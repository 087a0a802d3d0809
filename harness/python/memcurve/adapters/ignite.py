"""Ignite also trains from plain lists, so its epochs are taken from its events."""

from __future__ import annotations

from typing import Any

from .._marks import marks
from .._observe import surround
from .torch import inference, progress


def adapt(module: Any) -> None:
    starts: dict[int, int] = {}

    def fired(engine: Any, event: Any = None, /, *_: Any, **__: Any) -> None:
        """An evaluator's epochs hold no training steps, and so are not marked."""
        trained = marks.steps - inference.steps
        if event is module.Events.EPOCH_STARTED:
            starts[id(engine)] = trained
        elif event is module.Events.EPOCH_COMPLETED and starts.pop(id(engine), trained) < trained:
            progress.epoch_ended()

    surround(module.Engine, "_fire_event", "Ignite's epoch marks", fired)
