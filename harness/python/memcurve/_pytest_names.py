"""The names of pytest's that it does not promise to keep."""

from __future__ import annotations

from typing import Any

import pytest
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

__all__ = ["evaluate_skip_marks", "evaluate_xfail_marks", "has_failed_as_unittest", "tear_down_to"]


def has_failed_as_unittest(item: pytest.Item) -> bool:
    """Such a case does not raise."""
    return bool(getattr(item, "_excinfo", None))


def tear_down_to(item: Any, following: pytest.Item | None) -> None:
    item.session._setupstate.teardown_exact(following)
