"""What the user's source says of a holder, for where its lines cannot be watched."""

from __future__ import annotations

import sys
from time import thread_time

from .._errors import pass_on
from .._packages import namespace_of_module
from . import ownership

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .holder import Holder

    Line = tuple[str, int]

METHODS = ("append", "appendleft", "extend", "extendleft", "add", "insert", "update", "setdefault", "put", "put_nowait")
ADDERS = ("+=", "|=", ".write(", *(f".{method}(" for method in METHODS))
LONGEST_LINE = 400
LARGEST_FILE_BYTES = 4 << 20


def _cached_files() -> dict[str, Any]:
    """A notebook's cells are nowhere else."""
    return getattr(sys.modules.get("linecache"), "cache", {})


def _lines_of(file: str) -> list[str]:
    entry = _cached_files().get(file, ())
    if len(entry) > 2:
        return list(entry[2])
    try:
        with open(file, "rb") as source:
            return [line.decode(errors="replace") for line in source.read(LARGEST_FILE_BYTES).splitlines()]
    except OSError as error:
        pass_on(error)
        return []


def text_of(line: Line) -> str:
    """A long line is cut between words, since half of a secret would not be known for one."""
    text = "".join(_lines_of(line[0])[line[1] - 1 : line[1]]).strip()
    return text if len(text) <= LONGEST_LINE else text[:LONGEST_LINE].rpartition(" ")[0]


def _uses(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Yield what stands before and after each use of the name."""
    at = text.find(name) if name else -1
    while at >= 0:
        before, after = text[:at], text[at + len(name) :]
        if not any(letter.isalnum() or letter == "_" for letter in before[-1:] + after[:1]):
            yield before, after
        at = text.find(name, at + 1)


def mentions(line: Line, name: str) -> bool:
    return any(_uses(text_of(line), name))


def callee_of(line: Line, variable: str) -> str:
    """Return the dotted name of the innermost call on the line that has the variable among its arguments."""
    for before, _ in _uses(text_of(line), variable):
        depth = 0
        for at in range(len(before) - 1, -1, -1):
            depth += (before[at] == ")") - (before[at] == "(")
            start = at
            while depth < 0 and start and (before[start - 1].isalnum() or before[start - 1] in "_."):
                start -= 1
            if start < at:
                return before[start:at]
            depth = max(depth, 0)
    return ""


def _past_items(text: str) -> str:
    depth = 0
    for at, letter in enumerate(text):
        if not depth and letter != "[":
            return text[at:]
        depth += (letter == "[") - (letter == "]")
    return ""


def _adds(text: str, holder: Holder) -> bool:
    for before, after in _uses(text, holder.name):
        rest = _past_items(after).lstrip()
        is_assigned = rest.startswith("=") and not rest.startswith("==")
        if holder.kind == "cache":
            if after.startswith("(") and not before.endswith("def "):
                return True
        elif rest.startswith(ADDERS) or (is_assigned and (after.startswith("[") or any(_uses(rest, holder.name)))):
            return True
    return False


def _files(holder: Holder, met: set[str]) -> set[str]:
    if holder.function and len(holder.labels) == 1:
        return {holder.file} if ownership.of_file(holder.file) == ownership.USER else set()
    cells = {file for file in list(_cached_files()) if "/ipykernel_" in file}
    main = (namespace_of_module(sys.modules.get("__main__")) or {}).get("__file__")
    files = {*met, *cells, holder.file, main if type(main) is str else ""}
    return {file for file in files if ownership.of_file(file) == ownership.USER}


def lines_that_add(holder: Holder, files: set[str], deadline: float) -> list[Line]:
    """Return the lines of the user's files that add to something of the holder's name."""
    found = []
    for file in _files(holder, files) if holder.name else ():
        if thread_time() > deadline:
            return []
        for number, text in enumerate(_lines_of(file), 1):
            if holder.name in text and _adds(text[:LONGEST_LINE].partition("#")[0], holder):
                found.append((file, number))
    # A local variable can be added to only in its own function.
    return [line for line in found if line[1] in holder.own_lines] if holder.own_lines else found
