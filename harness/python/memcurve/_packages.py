"""Tells the harness which installed modules the job has imported. record/imports.c finds their versions."""

from __future__ import annotations

import sys

from . import _agent

LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/")
NAMES_IN_AN_EVENT = 40
_read_namespace = vars(type(sys))["__dict__"].__get__

_told: set[str] = set()


def namespace_of_module(module: object) -> dict[str, object] | None:
    """Asking a lazy module for an attribute would load it. None if this is no module."""
    return _read_namespace(module) if issubclass(type(module), type(sys)) else None


def _folder_of(module: object) -> str:
    file = (namespace_of_module(module) or {}).get("__file__")
    for folder in LIBRARY_FOLDERS if type(file) is str else ():
        before, found, _ = str(file).rpartition(folder)
        if found:
            return before + folder[:-1]
    return ""


def tell() -> None:
    """Send those that are new."""
    if not _told:
        _told.add("")
        _agent.event("package", f"python python {sys.version.split()[0]}")
    new: dict[str, list[str]] = {}
    for name, module in list(sys.modules.items()):
        # A module that several distributions share has no file, and is known by the modules inside it.
        top = name.partition(".")[0] if type(name) is str else ""
        if top not in _told and top.isidentifier() and (folder := _folder_of(module)):
            _told.add(top)
            new.setdefault(folder, []).append(top)
    for folder, names in new.items():
        for first in range(0, len(names), NAMES_IN_AN_EVENT):
            _agent.event("imports", " ".join([*names[first : first + NAMES_IN_AN_EVENT], folder]))
