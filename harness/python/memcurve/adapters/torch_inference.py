"""Finds the steps of a job that has no optimizer: its loader's batches, or else its calls of a model."""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING, Any

from .. import _torch_names
from .._marks import marks, on_main_thread
from .._observe import Gate
from .._recompile import Recompiled, observe

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._observe import End

WHAT = "the steps of inference"
# So many rounds make a loop. Fewer are a trial of shapes; or, beside an optimizer, a check before training.
ROUNDS_ALONE, ROUNDS_BESIDE_OPTIMIZER = 4, 32
# A loader that has given no batch for so many rounds of the model does not drive the loop.
MAX_ROUNDS_IN_BATCH = 256
MAX_CALLERS = 4096


def _calling_place() -> tuple[int, int]:
    """The instruction that called the observed function."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("memcurve."):
        frame = frame.f_back
    frame = frame.f_back or frame
    return id(frame.f_code), frame.f_lasti


class Turns:
    """Of several that take turns, the first to come round again leads. Another takes over if it comes twice alone."""

    def __init__(self) -> None:
        self.leader: object = None
        self.others: set[object] = set()

    def leads(self, caller: object) -> bool:
        if caller != self.leader and caller not in self.others:
            if len(self.others) >= MAX_CALLERS:
                self.others.clear()
            self.others.add(caller)
            return False
        self.leader = caller
        self.others.clear()
        return True


class Inference:
    def __init__(self) -> None:
        self.torch: Any = None
        self.first_step: Callable[[], None] = lambda: None
        self.gate = Gate()
        self.observers: list[Recompiled] = []
        self.is_retired = self.has_optimizer = self.only_evaluates = False
        self.steps = 0
        self.rounds = 0  # that have not been marked
        self.models, self.loaders = Turns(), Turns()
        self.loader: weakref.ref[Any] | None = None  # the iterator whose batch is being worked on
        self.rounds_in_batch = 0

    def adapt(self, torch: Any, first_step: Callable[[], None]) -> None:
        self.torch, self.first_step = torch, first_step
        self.observers.append(observe(torch.optim.Optimizer.__init__, WHAT, self._optimizer_built))
        if iterator := _torch_names.find("batches"):
            self.observers.append(observe(iterator.__next__, WHAT, self._batch_wanted, self.gate))
        self.observe_model(torch.nn.Module.__call__)

    def observe_model(self, function: Any) -> None:
        if not self.is_retired:
            self.observers.append(observe(function, WHAT, self._model_called, self.gate))

    def retire(self) -> None:
        """Give the functions their own code back; but what Dynamo has compiled would be compiled again for that."""
        self.is_retired = True
        for observer in self.observers:
            (observer.silence if _torch_names.has_compiled() else observer.remove)()

    def _optimizer_built(self, *_: Any) -> None:
        self.has_optimizer = True

    def _is_bystander(self) -> bool:
        if "step" in marks.by_hand:
            self.retire()
        compiling = getattr(getattr(self.torch, "compiler", None), "is_compiling", bool)
        return bool(self.is_retired or compiling() or self.torch.utils.data.get_worker_info())

    def _count(self, rounds: int) -> None:
        # Beside an optimizer, rounds with gradients are the accumulation for its first step.
        if self.has_optimizer and not self.only_evaluates:
            self.rounds = 0
            return
        self.rounds += rounds
        if not self.steps and self.rounds < (ROUNDS_BESIDE_OPTIMIZER if self.has_optimizer else ROUNDS_ALONE):
            return
        if not self.steps:
            self.first_step()
        rounds, self.rounds = self.rounds, 0
        self.steps += rounds
        marks.guess_phase("inference")
        marks.step(rounds)

    def _model_called(self, model: Any, *_: Any) -> End | None:
        # DataParallel calls its replicas on threads of its own.
        if self._is_bystander() or vars(model).get(_torch_names.IS_REPLICA):
            return None
        # A loss or a transform says nothing about whether the job trains.
        if self.has_optimizer and next(model.parameters(), None) is not None:
            self._note_training()
        caller = (id(model), *_calling_place())
        return lambda error: None if error else self._model_returned(caller)

    def _note_training(self) -> None:
        self.only_evaluates = not self.torch.is_grad_enabled()
        if not self.only_evaluates:
            self.rounds = 0

    def _model_returned(self, caller: object) -> None:
        rounds = 2 if self.models.leader is None else 1  # the first round is known for one only at the second
        if self.is_retired or not self.models.leads(caller):
            return
        if not self.loader or self.loader() is None:
            self._count(rounds)
            return
        self.rounds_in_batch += rounds
        if self.rounds_in_batch >= MAX_ROUNDS_IN_BATCH:
            self.loader = None
            self._count(self.rounds_in_batch)

    def _batch_wanted(self, iterator: Any) -> End | None:
        """A batch's step ends when the next is asked for."""
        # A thread that fetches ahead asks at no fixed point of the step.
        if self.rounds_in_batch >= MAX_ROUNDS_IN_BATCH or self._is_bystander() or not on_main_thread():
            return None
        working_on = self.loader() if self.loader else None
        if not self.loaders.leads(id(iterator)) and working_on is not None and working_on is not iterator:
            return None
        if working_on is iterator:
            self._count(1)
        self.loaders.leader, self.loader, self.rounds_in_batch = id(iterator), weakref.ref(iterator), 0
        return self._batch_given

    def _batch_given(self, error: BaseException | None) -> None:
        if error:  # such as StopIteration
            self.loader = None
