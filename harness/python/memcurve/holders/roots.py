"""Where a search begins: the user's globals, and the variables of each running function."""

from __future__ import annotations

import sys

from .._packages import namespace_of_module
from . import frames, offered, ownership
from .objects import bases_of, members_of, name_of
from .paths import Root
from .standard import FunctionType

# Inner functions come and go, and must not take a path away from an outer one that also leads there.
DELAY_FOR_EACH_CALL, LONGEST_USER_DELAY = 3, 9
LIBRARY_DELAY = 14
MOST_WRAPPINGS = 4


def of_globals(namespace: dict[str, object], prefix: str = "") -> Root:
    file = namespace.get("__file__")
    root = Root(namespace, file if type(file) is str else "", prefix=prefix)
    root.delay = LIBRARY_DELAY if prefix else 0
    return root


def of_library(name: str) -> Root | None:
    namespace = namespace_of_module(sys.modules.get(name))
    return of_globals(namespace, name) if namespace else None


def _users_functions(candidates: list[object]) -> list[FunctionType]:
    """Return those that the user wrote, from inside their decorators."""
    found = []
    for _ in range(MOST_WRAPPINGS):
        functions = [one for one in candidates if type(one) is FunctionType]
        found += [one for one in functions if ownership.of_file(one.__code__.co_filename) == ownership.USER]
        candidates = [vars(one).get("__wrapped__") for one in functions]
    return found


def _of_ray_worker() -> tuple[list[Root], list[FunctionType]]:
    """Return a root for its actor, and the functions whose globals are the user's."""
    adapter = sys.modules.get("memcurve.adapters.ray")
    actors, tasks = adapter.served() if adapter else ([], [])
    roots, functions = [], _users_functions(tasks)
    for actor in actors:
        methods = _users_functions([one for base in bases_of(type(actor)) for one in members_of(base).values()])
        roots += [Root({"self": actor}, one.__code__.co_filename, name_of(type(actor))) for one in methods[:1]]
        functions += methods
    return roots, functions


def gather(libraries: list[str]) -> tuple[list[Root], set[int]]:
    """Return the roots, with those of the named modules, and the ids of all running frames."""
    main = namespace_of_module(sys.modules.get("__main__"))
    modules = {id(main): main} if main and ownership.is_users(main) else {}
    modules.update((id(variables), variables) for variables, _, function in offered if not function)
    functions = [Root(variables, file, function) for variables, file, function in offered if function]
    actors, served = _of_ray_worker()
    functions += actors
    modules.update((id(one.__globals__), one.__globals__) for one in served)
    running: set[int] = set()
    for stack in frames.stacks():
        running.update(map(id, stack))
        calls = 0
        for frame in reversed(stack):
            code = frame.f_code
            is_users = ownership.of_file(code.co_filename) == ownership.USER
            if is_users:
                modules[id(frame.f_globals)] = frame.f_globals
            is_searched = is_users or not ownership.is_tools(frame.f_globals.get("__name__"))
            if is_searched and (variables := frames.variables(frame)):
                root = Root(variables, code.co_filename, code.co_name)
                root.code = code
                root.delay = min(calls * DELAY_FOR_EACH_CALL, LONGEST_USER_DELAY) if is_users else LIBRARY_DELAY
                calls += is_users
                functions.append(root)
    return [*map(of_globals, modules.values()), *functions, *filter(None, map(of_library, libraries))], running
