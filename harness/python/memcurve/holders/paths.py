"""The way from a variable to an object, and how it is written. Keys may be the user's data, so few are shown."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType
    from typing import Tuple, Union

    # An attribute's name, an index, or a form below with its detail and perhaps more that tells it from others.
    Label = Union[str, int, Tuple[object, ...]]

KEY, HIDDEN_KEY, CONSTANT_KEY, DEFAULT, KEYWORD, CLOSURE, PAUSED, INNER, BASE = range(9)

LONGEST_KEY, LONGEST_NAME, LONGEST_PATH = 24, 48, 240
MOST_DIGITS = 3  # more of them make an id or a token
LARGEST_INDEX_KEY = 64


class Root:
    """A namespace in which paths begin: a module's globals, or the variables of a running function."""

    __slots__ = ("code", "delay", "file", "function", "key", "prefix", "variables")

    def __init__(self, variables: dict[str, object], file: str, function: str = "", prefix: str = "") -> None:
        self.variables = variables
        self.file, self.function = file, function
        self.prefix = prefix  # a library's name, without which its globals would mean nothing to the user
        self.key = hash((file, function, prefix))
        self.code: CodeType | None = None  # of the running function
        self.delay = 0  # its paths count as so much longer


def is_harmless(text: str, longest: int) -> bool:
    return (
        len(text) <= longest and text.isascii() and text.isidentifier() and sum(map(str.isdigit, text)) <= MOST_DIGITS
    )


def _key_text(key: object) -> str:
    if type(key) is str and is_harmless(key, LONGEST_KEY):
        return repr(key)
    return str(key) if type(key) is int and 0 <= key < LARGEST_INDEX_KEY else "..."


def _with_label(path: str, label: Label) -> str:
    if isinstance(label, str):
        return f"{path}.{label}" if is_harmless(label, LONGEST_NAME) else f"{path}[...]"
    if isinstance(label, int):
        return f"{path}[{label}]"
    form, detail = label[:2]
    if form == KEY:
        return f"{path}[{_key_text(detail)}]"
    forms: dict[object, str] = {
        CONSTANT_KEY: f"{path}[{detail}]",
        KEYWORD: f"{path}.__kwdefaults__[{detail!r}]",
        DEFAULT: f"inspect.signature({path}).parameters[{detail!r}].default",
        CLOSURE: f"inspect.getclosurevars({path}).nonlocals[{detail!r}]",
        PAUSED: f"{path}.{label[-1]}.f_locals[{detail!r}]",
        INNER: f"gc.get_referents({path})[{detail}]",
        BASE: path,
    }
    return forms.get(form, f"{path}[...]")


def text(prefix: str, labels: Sequence[Label]) -> str:
    """Return an expression that gives the object, but for the keys that are hidden."""
    path = (f"{prefix}." if prefix else "") + str(labels[0])
    for label in labels[1:]:
        path = _with_label(path, label)
    half = LONGEST_PATH // 2
    return path if len(path) <= LONGEST_PATH else f"{path[:half]}...{path[-half:]}"


def last_name(labels: Sequence[Label]) -> str:
    """Return the variable or attribute by which the source most likely speaks of what the path leads to."""
    for label in reversed(labels):
        if isinstance(label, str):
            return label
        if isinstance(label, tuple) and label[0] in (DEFAULT, KEYWORD, CLOSURE, PAUSED):
            return str(label[1])
    return ""
