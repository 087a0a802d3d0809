"""Observes a function that a tracer may meet, and leaves it the same object.

Its code is compiled again from its source, with the same line numbers, as

    if is_traced() or not observer.gate.is_open:
        BODY
    else:
        with observer.begin(ARGUMENTS):
            BODY

Dynamo decides the test while it traces, and so sees the body alone.
"""

from __future__ import annotations
import __future__

import ast
import copy
import inspect
import tokenize
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from . import _tracing
from ._observe import Gate, Observer

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._observe import End


class Recompiled(Observer):
    def __init__(self, function: Any, what: str, listener: Callable[..., End | None], gate: Gate) -> None:
        super().__init__(what, listener, gate)
        self.function, self.original = function, function.__code__

    def remove(self) -> None:
        self.silence()
        self.function.__code__ = self.original

    begin = _tracing.untraced(Observer.enter)

    @_tracing.skipped
    def __enter__(self) -> None:
        pass

    @_tracing.untraced
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave(error)


class _Repeated(ast.NodeTransformer):
    """A function may declare a name global only before it uses the name, and so not in its body's second copy."""

    def visit_Global(self, node: ast.Global) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node


def _alone(function: Any, lines: list[str]) -> str:
    """Return a module that holds the function alone, at its own lines and in its own class."""
    code: CodeType = function.__code__
    owner: str = function.__qualname__.rpartition(".")[0]
    head = f"class {owner}:" if owner else ""
    # A call such as `torch.empty()` is compiled differently where the name comes from an import.
    imported = [name for name in code.co_names if isinstance(function.__globals__.get(name), ModuleType)]
    block: list[str] = inspect.getblock(lines[code.co_firstlineno - 1 :])
    return head + "\n" * (code.co_firstlineno - 1) + "".join(block) + "".join(f"\nimport {name}" for name in imported)


def _compile(source: ast.Module | str, like: CodeType) -> CodeType | None:
    flags = like.co_flags & __future__.annotations.compiler_flag
    codes: list[CodeType] = [compile(source, like.co_filename, "exec", flags, dont_inherit=True)]
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    place = like.co_name, like.co_firstlineno
    return next((code for code in codes[1:] if (code.co_name, code.co_firstlineno) == place), None)


def _rewrite(function: Any, observer: str) -> CodeType | None:
    code = function.__code__
    with tokenize.open(code.co_filename) as file:
        lines = file.readlines()
    module = ast.parse(_alone(function, lines))
    # The whole file settles any doubt, but takes far longer.
    if _compile(module, code) != code and _compile("".join(lines), code) != code:
        raise ValueError(f"{code.co_filename} is not the source of {function.__qualname__}")
    definition = next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    start = 0 if ast.get_docstring(definition) is None else 1
    body, arguments = definition.body[start:], ", ".join(code.co_varnames[: code.co_argcount])
    test, call = f"_memcurve_is_traced() or not {observer}.gate.is_open", f"{observer}.begin({arguments})"
    choice: Any = ast.parse(f"if {test}: pass\nelse:\n with {call}: pass").body[0]
    for node in ast.walk(choice):
        ast.copy_location(node, body[0])
    choice.body, choice.orelse[0].body = body, [_Repeated().visit(node) for node in copy.deepcopy(body)]
    definition.body[start:] = [choice]
    return _compile(module, code)


def observe(function: Any, what: str, listener: Callable[..., End | None], gate: Gate | None = None) -> Recompiled:
    """`listener` is given the function's positional parameters."""
    function = inspect.unwrap(function)
    observer = Recompiled(function, what, listener, gate or Gate())
    name = "_memcurve_" + function.__qualname__.replace(".", "_")
    code = _rewrite(function, name)
    function.__globals__.update({name: observer, "_memcurve_is_traced": _tracing.is_traced})
    function.__code__ = code
    return observer
