"""Marks the phase `import`, and adapts each framework right after the job has imported it.

A finder on sys.meta_path hears of each import. It finds nothing itself: a module keeps the spec and the loader that it
would have had, and nothing is imported that the job does not import.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from . import _agent, _packages, _torch_names
from ._agent import IMPORT
from ._errors import report_loss
from ._marks import marks, on_main_thread
from ._tracing import skipped, untraced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A module's name; and the file of adapters/, and the function in it, that are given the module.
ADAPTERS = {
    "torch": ("torch", "adapt"),
    _torch_names.DYNAMO: ("torch", "adapt_dynamo"),
    "torch.distributed.checkpoint": ("torch", "adapt_distributed_checkpoint"),
    _torch_names.CUSPY: ("torch", "adapt_cuspy"),
    "torchdata.stateful_dataloader.stateful_dataloader": ("torchdata", "adapt"),
    "safetensors.torch": ("safetensors", "adapt"),
    "transformers.generation.utils": ("transformers", "adapt"),
    "deepspeed.runtime.engine": ("deepspeed", "adapt"),
    "ignite.engine.engine": ("ignite", "adapt"),
    "jax": ("jax", "adapt"),
    "cupy": ("cupy", "adapt"),
    "pyarrow": ("arrow", "adapt"),
    "ray": ("ray", "adapt"),
    "ray.util.client.worker": ("ray", "adapt_client"),
    "IPython.core.compilerop": ("ipython", "adapt"),
}

PHASES_BEFORE_WORK = ("", "setup", "inference")


def _adapt(name: str, module: Any) -> None:
    try:
        file, function = ADAPTERS[name]
        adapter = __import__(f"memcurve.adapters.{file}", fromlist=[function])
        getattr(adapter, function)(module)
    except Exception as error:
        report_loss(f"the marks of {name}", error)


def _may_begin_phase() -> bool:
    return not marks.steps and marks.current in PHASES_BEFORE_WORK and on_main_thread()


def _hear_of_loading(spec: Any) -> None:
    """Stand in for the loader's method, for one call."""
    attributes = vars(spec.loader)

    def begin(arguments: tuple[object, ...], _: object) -> Callable[[BaseException | None], None] | None:
        attributes.pop("exec_module", None)
        if not arguments or arguments[0] is not sys.modules.get(spec.name):  # a loader may serve many modules
            return None
        before = marks.current if _may_begin_phase() else None
        if before is not None:
            marks.guess_phase(IMPORT)

        def end(error: BaseException | None) -> None:
            if error is None and spec.name in ADAPTERS and spec.name in sys.modules:
                _adapt(spec.name, sys.modules[spec.name])
            if before is not None and marks.current == IMPORT:
                marks.guess_phase(before or ("setup" if "torch" in sys.modules else ""))
                _packages.tell()

        return untraced(end)

    attributes["exec_module"] = _agent.make("surround", (spec.loader.exec_module, untraced(begin)))


class MemcurveFinder:
    def __init__(self) -> None:
        self.asking: set[tuple[int, str]] = set()  # another finder that does as this one does would ask it in turn

    @skipped
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        return self._find(self, name, path, target)

    @staticmethod
    @untraced
    def _find(finder: MemcurveFinder, name: str, path: Any, target: Any) -> Any:
        question = get_ident(), name
        is_of_interest = name in ADAPTERS or (_may_begin_phase() and name.partition(".")[0] != "memcurve")
        if not is_of_interest or question in finder.asking:
            return None
        finder.asking.add(question)
        try:
            spec = _ask_the_others(finder, name, path, target)
        finally:
            finder.asking.discard(question)
        # Only installed libraries count for the phase. The job's own modules may do its work as they are imported.
        is_library = spec and (name in ADAPTERS or any(one in str(spec.origin) for one in _packages.LIBRARY_FOLDERS))
        if is_library and _has_room_for_hook(spec.loader):
            _hear_of_loading(spec)
        return spec


def _ask_the_others(ours: MemcurveFinder, name: str, path: Any, target: Any) -> Any:
    finders = list(sys.meta_path)
    for finder in finders[finders.index(ours) + 1 :] if ours in finders else ():
        if not hasattr(finder, "find_spec"):  # one of the old kind, which is left to Python
            break
        if (spec := finder.find_spec(name, path, target)) is not None:
            return spec
    return None


def _has_room_for_hook(loader: object) -> bool:
    attributes = getattr(loader, "__dict__", None)
    return type(attributes) is dict and "exec_module" not in attributes and hasattr(loader, "exec_module")


def arm() -> None:
    sys.meta_path.insert(0, MemcurveFinder())
    for name in ADAPTERS:  # there are some under `python -I`, where we start only when the script imports us
        if name in sys.modules:
            _adapt(name, sys.modules[name])
