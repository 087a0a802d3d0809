"""What an object refers to and how large it is, found without running any code of the job's.

Only the descriptors and methods of types written in C are called, and always through the base type. So an overridden
`__len__`, `__iter__`, `__sizeof__` or `__getattr__`, a property and a metaclass are all passed by.
"""

from __future__ import annotations

import sys

from .. import _agent
from .._errors import pass_on
from .._packages import namespace_of_module
from . import frames, ownership
from .paths import BASE, CLOSURE, CONSTANT_KEY, DEFAULT, HIDDEN_KEY, INNER, KEY, KEYWORD, PAUSED
from .sampling import MOST_READ, Column, choose, stride_for
from .standard import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    deque,
    gc,
    islice,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import FrameType
    from typing import Any, List, Optional, Tuple

    from .paths import Label, Root

    # A label (None if the child cannot be found again), the child, and how many like it the child stands for.
    Children = List[Tuple[Optional[Label], object, float]]

bases_of = type.__dict__["__mro__"].__get__
members_of = type.__dict__["__dict__"].__get__
name_of = type.__dict__["__name__"].__get__

HEADER_BYTES, HAS_HEADER = 16, 1 << 14  # the collector's, before each object of a type with that flag
ATTRIBUTES_BYTES = 64
MOST_ATTRIBUTES = 600  # an object with more uses them as a dict
LARGEST_CACHE_OPENED = 100_000  # its entries can only be read all at once
CACHE_LINK_BYTES = 64
WIDER = 16
TRUSTED_MODULES = ("builtins", "collections", "array", "_io", "numpy", "_queue")
KNOWN_MODULES = (*TRUSTED_MODULES, "__main__", "_thread", "datetime", "functools", "itertools", "re", "weakref")
CONTAINERS = (dict, list, tuple, set, frozenset, deque)
NOT_OPENED = (CodeType, BuiltinFunctionType, GetSetDescriptorType, MemberDescriptorType)
NOT_VARIABLES = ("__builtins__", "__loader__", "__spec__", "__doc__")
NAMED_PARTS = ("__self__", "__func__", "func", "args", "keywords")  # of a bound method, or a partial
CYTHON_MARKS = frozenset(("__pyx_vtable__", "__reduce_cython__", "__setstate_cython__"))
RESUMABLE = {"generator": "gi_frame", "coroutine": "cr_frame", "async_generator": "ag_frame"}


def module_of(kind: type) -> str:
    try:
        module = type.__dict__["__module__"].__get__(kind)
    except AttributeError as error:
        pass_on(error)
        return ""
    return module if type(module) is str else ""


class Plan:
    """How to read the objects of one type."""

    def __init__(self, kind: type) -> None:
        self.kind = kind  # held, so that its id stays its own
        self.name: str = name_of(kind)
        self.bases = {f"{module_of(base)}.{name_of(base)}": base for base in bases_of(kind)}
        self.container: Any = next((base for base in CONTAINERS if issubclass(kind, base)), None)
        self.is_cache = "functools._lru_cache_wrapper" in self.bases
        self.attributes: Callable[[object], object] | None = None
        self.slots: list[tuple[str, Any]] = []
        self.own_size: Callable[[Any], int] = object.__sizeof__
        self.header_bytes = HEADER_BYTES if type.__dict__["__flags__"].__get__(kind) & HAS_HEADER else 0
        self.is_native = False  # it has a base in C, whose references only the collector's view shows
        for base in reversed(bases_of(kind)[:-1]):
            self._learn(base)
        self.is_native &= not self.container and not issubclass(kind, NOT_OPENED)
        # A type of some extension's, which may keep any amount of memory that cannot be seen.
        self.is_foreign = self.is_native and module_of(kind).partition(".")[0] not in KNOWN_MODULES
        self.is_tools = ownership.is_tools(module_of(kind))
        self.is_users = ownership.is_users(namespace_of_module(sys.modules.get(module_of(kind))) or {})

    def _learn(self, base: type) -> None:
        members = members_of(base)
        if type(members.get("__dict__")) in (GetSetDescriptorType, MemberDescriptorType):
            self.attributes = members["__dict__"].__get__
        if type(members.get("__sizeof__")) is MethodDescriptorType and module_of(base) in TRUSTED_MODULES:
            self.own_size = members["__sizeof__"]
        if base is MethodType or (module_of(base), name_of(base)) == ("functools", "partial"):
            self.slots += [(name, members[name]) for name in NAMED_PARTS if name in members]
        elif "__slots__" in members:
            self.slots += [(name, slot) for name, slot in members.items() if type(slot) is MemberDescriptorType]
        elif "__weakref__" not in members and "__module__" not in members:
            self.is_native = True
        else:
            self.is_native |= type(members.get("__new__")) is BuiltinFunctionType

    def size(self, value: object) -> int:
        return self.own_size(value) + self.header_bytes + (ATTRIBUTES_BYTES if self.attributes else 0)

    def length(self, value: Any) -> int:
        """Return the number of items, or -1 if it is no container."""
        if self.container:
            return int(self.container.__len__(value))
        return int(self.kind.cache_info(value).currsize) if self.is_cache else -1  # type: ignore[attr-defined]

    def bound(self, value: Any) -> int | None:
        if self.container is deque:
            return deque.__dict__["maxlen"].__get__(value)  # type: ignore[no-any-return]
        if self.is_cache:
            return self.kind.cache_info(value).maxsize  # type: ignore[attr-defined, no-any-return]
        is_queue = "queue.Queue" in self.bases or "asyncio.queues.Queue" in self.bases
        attributes = self.namespace(value) if is_queue else {}
        most = attributes.get("maxsize", attributes.get("_maxsize"))
        return most if type(most) is int and most > 0 else None

    def field_of(self, value: object, part: object) -> str:
        """Return the name of the public field of a Cython class that has `part`, or nothing.

        Such a field can be set, which tells it from the properties that work something out."""
        for members in map(members_of, self.bases.values()):
            for name, field in members.items() if not CYTHON_MARKS.isdisjoint(members) else ():
                if type(field) is not GetSetDescriptorType or name.startswith("__"):
                    continue
                try:
                    if (
                        _agent.call("is_settable", id(field), type(field).__basicsize__)
                        and field.__get__(value) is part
                    ):
                        return str(name)
                except (AttributeError, RuntimeError, TypeError, ValueError) as error:
                    pass_on(error)
        return ""

    def namespace(self, value: object) -> dict[Any, object]:
        attributes = self.attributes(value) if self.attributes else None
        return attributes if type(attributes) is dict else {}


def table_of_cache(cache: object, plan: Plan) -> dict[object, object]:
    """It comes after the entries, and before the wrapper's attributes."""
    attributes = plan.namespace(cache)
    return next(part for part in reversed(gc.get_referents(cache)) if type(part) is dict and part is not attributes)


class Reader:
    """Lists objects' children. It lasts for one walk, since it holds their types."""

    def __init__(self) -> None:
        self.plans: dict[int, Plan] = {}
        self.users_globals: list[dict[str, object]] = []  # that were come across, and have yet to be walked
        self.libraries: set[str] = set()  # whose modules, classes or functions were come across
        self.opened_libraries: set[str] = set()  # whose own classes are opened too
        self.neighbours = 0  # that come with each sample of a sequence
        self.is_whole = True

    def plan(self, value: object) -> Plan:
        kind = type(value)
        plan = self.plans.get(id(kind))
        if not plan:
            plan = self.plans[id(kind)] = Plan(kind)
        return plan

    def children(self, value: Any, plan: Plan) -> Children:
        kind = plan.kind
        if plan.is_tools:
            return []
        if kind is FunctionType:
            return self._of_function(value)
        if plan.container is dict and dict.__contains__(value, "__builtins__"):
            return self._meet_globals(value)
        if issubclass(kind, ModuleType):
            return self._meet_globals(namespace_of_module(value) or {})
        if issubclass(kind, type):
            return self._of_class(value)
        if plan.name in RESUMABLE and module_of(kind) == "builtins":
            return self._of_generator(value, getattr(value, RESUMABLE[plan.name]))
        found = self._of_container(value, plan.container) if plan.container else []
        attributes = plan.namespace(value)
        found += self.of_namespace(attributes)
        for name, slot in plan.slots:
            try:
                found.append((name, slot.__get__(value), 1))
            except AttributeError as error:
                pass_on(error)
        if plan.is_native:
            found += self._of_native(value, plan, {id(attributes), *(id(child) for _, child, _ in found)})
        return found

    def of_root(self, root: Root) -> Children:
        named = [pair for pair in list(root.variables.items()) if type(pair[0]) is str]
        found: Children = [(name, child, 1) for name, child in named if name not in NOT_VARIABLES]
        if root.prefix:  # its many functions are not worth their time
            self.opened_libraries.add(root.prefix)
            return [child for child in found if type(child[1]) is not FunctionType]
        return found

    def of_namespace(self, namespace: dict[Any, object]) -> Children:
        if len(namespace) > MOST_ATTRIBUTES:
            return [("__dict__", namespace, 1)]
        return [(name, child, 1) for name, child in list(namespace.items()) if type(name) is str]

    def _meet_globals(self, namespace: dict[str, object]) -> Children:
        """A module is a root of its own, or else left to the survey of libraries."""
        name = namespace.get("__name__") if type(namespace) is dict else None
        if type(name) is str and ownership.is_users(namespace):
            self.users_globals.append(namespace)
        elif type(name) is str:
            self.libraries.add(name)
        return []

    def _of_function(self, function: FunctionType) -> Children:
        self._meet_globals(function.__globals__)
        code, defaults = function.__code__, function.__defaults__ or ()
        found: Children = [((KEYWORD, name), value, 1) for name, value in (function.__kwdefaults__ or {}).items()]
        arguments = reversed(code.co_varnames[: code.co_argcount])
        found += [((DEFAULT, name), value, 1) for name, value in zip(arguments, reversed(defaults))]
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            found += [((CLOSURE, name), value, 1) for value in gc.get_referents(cell)]
        # Asking for a function's attributes gives it a dict, so the libraries' many are spared.
        is_users = ownership.of_file(code.co_filename) == ownership.USER
        return found + self.of_namespace(function.__dict__) if is_users else found

    def _of_class(self, kind: type) -> Children:
        module = module_of(kind)
        namespace = namespace_of_module(sys.modules.get(module)) or {}
        self._meet_globals(namespace)
        is_users = ownership.is_users(namespace)
        if not is_users and module not in self.opened_libraries:
            return []
        found: Children = [(name, child, 1) for name, child in list(members_of(kind).items()) if type(name) is str]
        if not is_users:
            found = [child for child in found if type(child[1]) is not FunctionType]
        return found + [((BASE, index), base, 1) for index, base in enumerate(bases_of(kind)[1:2])]

    def _of_generator(self, generator: object, frame: FrameType | None) -> Children:
        if not frame or frame.f_back:  # one that is running is on a stack, and so among the roots
            return []
        way = RESUMABLE[type(generator).__name__]
        found: Children = [((PAUSED, name, way), value, 1) for name, value in frames.variables(frame).items()]
        return found + self._unnamed(gc.get_referents(generator), {id(frame), *(id(child) for _, child, _ in found)})

    def _of_container(self, value: Any, base: Any) -> Children:
        length = base.__len__(value)
        if base is dict:
            # A long dict can only be read from an end, and it grows at the far one.
            order = iter if length <= MOST_READ else reversed
            pairs = list(islice(order(dict.items(value)), MOST_READ))
            keys, values = [key for key, _ in pairs], [item for _, item in pairs]
            named = choose(values, length, lambda index: self._key_label(keys[index]))
            return named + choose(keys, length, None)
        if base is list or base is tuple:
            return self._of_sequence(value, base, length)
        read: Callable[[Any], Iterable[object]] = deque.__reversed__ if base is deque else base.__iter__
        return choose(list(islice(read(value), MOST_READ)), length, None, self.neighbours)

    def _of_sequence(self, value: Any, base: Any, length: int) -> Children:
        """A long one grows at its end, so that is read closely, and what comes before it in ever wider strides."""
        if length <= MOST_READ:
            return choose(base.__getitem__(value, slice(None)), length, int, self.neighbours)
        found: Children = []
        end, width = length, MOST_READ // 2
        while end:
            start = end - width if end > 2 * width else 0
            items = base.__getitem__(value, slice(start, end, stride_for(end - start)))
            found += choose(items, end - start, None, self.neighbours)
            end, width = start, width * WIDER
        return found

    def columns(self, value: Any, plan: Plan) -> list[Column]:
        """Read a bounded container."""
        length = plan.length(value)
        if not plan.is_cache:
            return [Column(list(islice(plan.container.__reversed__(value), MOST_READ))[::-1], length)]
        if length > LARGEST_CACHE_OPENED:
            self.is_whole = False
            return []
        # It refers to its type from Python 3.10, and then to each entry's key and result, and again to a type.
        parts = gc.get_referents(value)
        first, width = (1, 3) if parts[0] is plan.kind else (0, 2)
        end = first + width * length
        begin = max(first, end - width * MOST_READ)
        keys = Column(parts[begin:end:width], length, references=2, overhead=table_of_cache(value, plan).__sizeof__())
        return [keys, Column(parts[begin + 1 : end : width], length, overhead=CACHE_LINK_BYTES * length)]

    def _key_label(self, key: object) -> Label:
        if type(key) is str or type(key) is int:
            return KEY, key
        plan = self.plan(key)
        constant = plan.namespace(key).get("_name_") if "enum.Enum" in plan.bases else None
        if type(constant) is str:
            return CONSTANT_KEY, f"{plan.name}.{constant}"
        return HIDDEN_KEY, id(key)

    def _of_native(self, value: object, plan: Plan, known: set[int]) -> Children:
        if not plan.is_cache:
            return self._unnamed(gc.get_referents(value), known)
        # The wrapper is the container. Its entries get no labels, so that no part of it is taken for the holder.
        if plan.bound(value) is None:
            return [(None, table_of_cache(value, plan), 1)]
        return [child for column in self.columns(value, plan) for child in choose(column.items, column.length, None)]

    @staticmethod
    def _unnamed(parts: list[object], known: set[int]) -> Children:
        places = [at for at, part in enumerate(parts) if id(part) not in known and not issubclass(type(part), type)]
        return choose([parts[at] for at in places[:MOST_READ]], len(places), lambda index: (INNER, places[index]))
