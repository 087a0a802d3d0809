"""Whose code a file is. It agrees with symbols/ownership.c, so that a holder's line and a call site are alike."""

from __future__ import annotations

import os

FRAMEWORK, PACKAGE, USER = range(3)

FRAMEWORKS = (
    *("functorch", "triton", "ignite", "transformers", "accelerate", "deepspeed"),
    *("numpy", "pandas", "datasets", "safetensors", "pyarrow", "polars", "ray"),
)
FAMILIES = ("torch", "jax", "cupy")  # the beginnings of further frameworks' names
TOOLS = ("xdist", "memcurve", "_pytest", "pluggy", "IPython", "ipykernel", "jupyter_client", "traitlets")
OURS = os.path.dirname(os.path.dirname(__file__)) + "/"
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"

_known: dict[str, int] = {}


def _package_of(file: str) -> str:
    _, found, within = file.replace("/dist-packages/", "/site-packages/").rpartition("/site-packages/")
    return within.partition("/")[0] if found else ""


def _classify(file: str) -> int:
    if package := _package_of(file):
        is_framework = package in FRAMEWORKS + TOOLS or package.startswith(FAMILIES) or "lightning" in package
        return FRAMEWORK if is_framework else PACKAGE
    if file in ("<string>", "<stdin>"):
        return PACKAGE
    if file.startswith("<ipython-input-"):
        return USER
    is_generated = "/torchinductor_" in file
    return FRAMEWORK if not file or is_generated or file.startswith(("<", OURS, STANDARD_LIBRARY)) else USER


def of_file(file: str) -> int:
    if file not in _known:
        _known[file] = _classify(file)
    return _known[file]


def is_installed(file: str) -> bool:
    return bool(_package_of(file))


def is_same_package(file: str, other: str) -> bool:
    return _package_of(file) == _package_of(other) != ""


def is_tools(module: object) -> bool:
    """Say whether a module is of what runs the user's code. Its objects are many, and none of the job's."""
    return type(module) is str and module.partition(".")[0] in TOOLS


def is_users(namespace: dict[str, object]) -> bool:
    """Say whether these are the globals of a module of the user's. A notebook's have no file."""
    file = namespace.get("__file__")
    return of_file(file) == USER if type(file) is str else namespace.get("__name__") == "__main__"
