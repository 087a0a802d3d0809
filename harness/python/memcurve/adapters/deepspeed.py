"""ZeRO steps its optimizer once for each group of parameters, or each part of one. All of that is one step."""

from __future__ import annotations

from typing import Any

from .._observe import surround
from .torch import steps

# The engine does not promise to keep this name. Its `step` and a pipeline's schedule both end there.
MODEL_STEP = "_take_model_step"


def adapt(module: Any) -> None:
    surround(module.DeepSpeedEngine, MODEL_STEP, "DeepSpeed's step marks", steps.gather)
