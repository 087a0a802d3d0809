"""StatefulDataLoader begins an epoch without calling the DataLoader that it derives from."""

from __future__ import annotations

from typing import Any

from .._recompile import observe
from .torch import progress


def adapt(module: Any) -> None:
    observe(module.StatefulDataLoader.__iter__, "StatefulDataLoader's epoch marks", progress.loader_started)
