"""Checkpoints in the safetensors format."""

from __future__ import annotations

from typing import Any

from .._agent import CHECKPOINT
from .torch import as_phase


def adapt(module: Any) -> None:
    as_phase(CHECKPOINT, module.save_file)
    as_phase("resume", module.load_file, only_before_steps=True)
