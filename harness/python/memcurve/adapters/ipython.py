"""Names a notebook's cells. IPython compiles each under a made-up file name, which tells the reader nothing."""

from __future__ import annotations

import linecache
from typing import TYPE_CHECKING, Any

from .. import _agent
from .._observe import surround

if TYPE_CHECKING:
    from collections.abc import Callable

_labels: dict[str, str] = {}


def label(filename: str) -> str:
    """Return "Cell In[2]" for that cell's file name, and any other name unchanged."""
    return _labels.get(filename, filename)


def _caching(compiler: Any, code: str, number: int = 0, raw_code: str | None = None) -> Callable[..., None]:
    def cached(error: BaseException | None) -> None:
        if error:
            return
        filename = compiler.get_code_name(code if raw_code is None else raw_code, code, number)
        _labels[filename] = f"Cell In[{number}]"
        # The source stays in the agent's memory. Only the lines of recorded stacks reach the run folder.
        _agent.send(_agent.SOURCE, filename, f"{_labels[filename]}\n{''.join(linecache.getlines(filename))}")

    return cached


def adapt(compilerop: Any) -> None:
    surround(compilerop.CachingCompiler, "cache", "the names of the cells", _caching)
