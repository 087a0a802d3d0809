"""Ray's references, its client, and what a worker runs. record/ray.c sees the rest of Ray from outside."""

from __future__ import annotations

import os
import sys
from typing import Any

from .. import _agent
from .._errors import report_loss

# Names that Ray does not promise to keep: the module of its worker, and that worker's table of functions.
WORKER, FUNCTIONS = "ray._private.worker", "_function_execution_info"

importers: list[int] = []


def adapt(_: object) -> None:
    importers.append(os.getpid())


def adapt_client(_: object) -> None:
    """Ray loads its client only to connect to a cluster at a ray:// address."""
    _agent.describe("role", "ray-client")


def locate(reference: object) -> list[dict[str, Any]]:
    """Return what this process's own tables say of the object. In a forked child their locks may be held for good."""
    if (
        os.getpid() not in importers
        or not sys.modules["ray"].is_initialized()
        or "ray.util.client.worker" in sys.modules
    ):
        return []
    return list(sys.modules["ray.experimental"].get_local_object_locations([reference]).values())


def served() -> tuple[list[object], list[object]]:
    """Return this worker's actor and its tasks' functions. Between two calls no frame leads to them."""
    try:
        worker = sys.modules[WORKER].global_worker
        tasks = list(getattr(worker.function_actor_manager, FUNCTIONS).values())
        return list(worker.actors.values()), [task.function for task in tasks if hasattr(task, "function")]
    except (KeyError, AttributeError) as error:
        report_loss("the variables of Ray's actors and tasks", error)
        return [], []
