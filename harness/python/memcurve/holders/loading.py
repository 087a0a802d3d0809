"""Loads the search's modules past the import system, so that sys.path, sys.modules and the job's hooks have no part."""

from __future__ import annotations

import builtins
import os
import sys

from .standard import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

PACKAGE = __name__.rpartition(".")[0]
_FOLDER = os.path.dirname(__file__)
_SourceLoader: Any = type(globals()["__loader__"])
_modules = {name: sys.modules[name] for name in ("__future__", "os", "sys", "time")}


def _import(name: str, _globals: object = None, _locals: object = None, wanted: Sequence[str] = (), up: int = 0) -> Any:
    if not up:
        # A library's C code imports through its caller's builtins. It gets what the job has loaded, and no more.
        if name not in _modules and name not in sys.modules:
            raise ImportError(name)
        return _modules.get(name) or sys.modules[name]
    package = PACKAGE.rsplit(".", up - 1)[0]
    module = load(f"{package}.{name}" if name else package)
    for member in wanted if not name else ():
        if not hasattr(module, member):
            setattr(module, member, load(f"{package}.{member}"))
    return module


_builtins = {**vars(builtins), "__import__": _import}


def load(name: str) -> Any:
    """Return a module of memcurve's. One from outside this folder must have been imported at start-up."""
    module = _modules.get(name) or sys.modules.get(name)
    if not module:
        module = ModuleType(name)
        path = os.path.join(_FOLDER, name[len(PACKAGE) + 1 :] + ".py")
        vars(module).update(__builtins__=_builtins, __package__=PACKAGE, __file__=path)
        exec(_SourceLoader(name, path).get_code(name), vars(module))
        _modules[name] = module
    return module
