"""Hooks into PyTorch. A hook that fails is switched off and reported; the job runs on."""

from __future__ import annotations

import ctypes
import inspect
import os
import sys
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from .. import _agent, _death, _torch_names, _tracing
from .._agent import CHECKPOINT, IMPORT
from .._errors import report_loss
from .._marks import Phase, marks, on_main_thread
from .._observe import Gate, surround
from .._recompile import observe
from . import torch_memory
from .torch_inference import Inference
from .torch_progress import Progress
from .torch_roles import Roles

if TYPE_CHECKING:
    from .._observe import End

# An optimizer that wraps another calls it through at most so many frames.
MAX_WRAPPING_FRAMES = 16
PROFILERS = "the means to leave CUPTI to a profiler"

progress, inference, roles = Progress(), Inference(), Roles()


def as_phase(phase: str, function: Any, only_before_steps: bool = False) -> None:
    def begin(*_: Any) -> End | None:
        # A save in the background does not hold up training, and a load amid the steps is more likely of data.
        passive = not on_main_thread() or (only_before_steps and marks.steps) or marks.current == IMPORT
        return None if passive or "phase" in marks.by_hand else Phase(phase).end

    observe(function, f"the phase {phase}", begin)


def _describe_rank() -> None:
    """Launchers such as torch.multiprocessing leave no trace of the rank in the environment."""
    distributed = sys.modules["torch"].distributed
    if distributed.is_available() and distributed.is_initialized():
        _agent.describe("rank", distributed.get_rank())


class Steps:
    """PyTorch's own hooks, which it calls from a function named `wrapper` around each optimizer's step."""

    def __init__(self) -> None:
        self.file = ""
        self.gathered: list[Any] | None = None  # the optimizers that have stepped inside a framework's own step
        self.is_broken = self.has_stepped = False
        # Only a hint, which spares a look at the stack: a step that fails or is traced misses a hook.
        self.unfinished = 0

    def _is_nested(self) -> bool:
        """Whether this step is part of another: of a wrapping optimizer's, or of a derived class's."""
        frame: Any = sys._getframe(2)
        wrappers = 0
        for _ in range(MAX_WRAPPING_FRAMES):
            if frame is None:
                break
            code = frame.f_code
            wrappers += code.co_name == _torch_names.STEP_WRAPPER and code.co_filename == self.file
            frame = frame.f_back
        return wrappers > 1

    def gather(self, *_: Any, **__: Any) -> End:
        """Whatever steps until the returned function is called makes one step."""
        self.gathered = []

        def end(error: BaseException | None) -> None:
            gathered, self.gathered = self.gathered, None
            if gathered and not error:
                self.stepped(gathered[0], may_be_nested=False)

        return end

    def stepped(self, optimizer: Any, may_be_nested: bool = True) -> None:
        try:
            if self.is_broken or (may_be_nested and self._is_nested()):
                self.unfinished -= 1
                return
            self.unfinished = 0
            if self.gathered is not None:
                self.gathered.append(optimizer)
                return
            if not self.has_stepped:
                self.has_stepped = True
                inference.retire()
                _describe_rank()
            if marks.current != "train":
                marks.guess_phase("train")
            roles.optimizer_stepped(optimizer)
            progress.optimizer_stepped(optimizer)
        except Exception as error:
            report_loss("the step marks", error)
            self.is_broken = True


steps = Steps()


def _adapt_old_steps(torch: Any) -> None:
    """Before 2.0 there are no hooks, and up to 2.2 torch.compile takes them off. So each class's step is observed."""
    gate, known = Gate(), set()

    def begin(optimizer: Any = None, *_: Any) -> End:
        marks.guess_phase("train")
        return lambda error: None if error else steps.stepped(optimizer, may_be_nested=False)

    def group_added(optimizer: Any, *_: Any) -> None:
        step = inspect.unwrap(type(optimizer).step)
        if step not in known:
            known.add(step)
            observe(step, "the step marks", begin, gate)

    observe(torch.optim.Optimizer.add_param_group, "the step marks", group_added)


def _adapt_steps(torch: Any) -> None:
    if _torch_names.version() < _torch_names.FIRST_WITH_STEP_HOOKS:
        _adapt_old_steps(torch)
        return
    wrapper = _torch_names.find("step_wrapper")
    if not wrapper:
        return
    hooks = sys.modules["torch.optim.optimizer"]
    steps.file = wrapper.__code__.co_filename
    begin_phase, relay, is_traced = (
        _tracing.untraced(marks.guess_phase),
        _tracing.Relay(steps.stepped),
        _tracing.is_traced,
    )
    is_exported = getattr(getattr(torch, "compiler", None), "is_exporting", bool)

    @_tracing.skipped
    def before(optimizer: Any, arguments: object, keywords: object) -> None:
        if not is_traced():
            steps.unfinished += 1
            if marks.current != "train":  # Lightning runs the whole step in here, as the optimizer's closure
                begin_phase("train")

    @_tracing.skipped
    def after(optimizer: Any, arguments: object, keywords: object) -> None:
        if not is_traced():
            tracer = _tracing.set_tracer(None)  # as untraced() does, with one call fewer
            try:
                steps.stepped(optimizer, steps.unfinished != 1 or tracer is not None)
            finally:
                _tracing.set_tracer(tracer)
        elif not is_exported():
            relay.value = optimizer

    hooks.register_optimizer_step_pre_hook(before)
    hooks.register_optimizer_step_post_hook(after)


def _adapt_files(torch: Any) -> None:
    as_phase(CHECKPOINT, torch.save)
    as_phase("resume", torch.load, only_before_steps=True)
    as_phase("resume", torch.optim.Optimizer.load_state_dict)


def _yield_cupti(*_: Any, **__: Any) -> None:
    """CUPTI takes one subscriber, and the job's own profiler comes first, now or once CUDA starts."""
    injection = os.environ.get("CUDA_INJECTION64_PATH", "")
    if injection.endswith("/libmemcurve-cupti.so"):
        ctypes.CDLL(injection).memcurve_cupti_yield()


def _process_ended(error: BaseException | None) -> None:
    """multiprocessing catches what a child dies of. A child that takes steps is a rank, and not a mere helper."""
    if error and marks.steps and not (isinstance(error, SystemExit) and not error.code):
        _death.report(error)


def _adapt_processes(torch: Any) -> None:
    process = sys.modules["multiprocessing.process"].BaseProcess
    surround(process, "run", "the cause of a rank's death", lambda _: _process_ended)


def _adapt_profiler(key: str) -> None:
    if method := _torch_names.find(key):
        owner, name = method.__qualname__.split(".")
        surround(getattr(sys.modules[method.__module__], owner), name, PROFILERS, _yield_cupti)


def adapt(torch: Any) -> None:
    _agent.describe("torch", torch.__version__)
    _agent.describe("python", sys.version.split()[0])
    if hasattr(torch, "compile"):
        _tracing.is_traced = _torch_names.find("is_traced") or bool  # False, but Dynamo takes it to return True
    for what, hook in (
        ("the step marks", _adapt_steps),
        ("the steps of inference", lambda torch: inference.adapt(torch, _describe_rank)),
        ("the checkpoint phases", _adapt_files),
        (torch_memory.WHAT, torch_memory.adapt),
        ("the cause of a rank's death", _adapt_processes),
        (PROFILERS, lambda torch: _adapt_profiler("profile_start")),
    ):
        try:
            hook(torch)
        except Exception as error:
            report_loss(what, error)
    for what, path, listener in (
        ("the phase validation", "nn.Module.train", progress.mode_set),
        ("the epoch marks", "utils.data.DataLoader.__iter__", progress.loader_started),
    ):
        try:
            observe(attrgetter(path)(torch), what, listener)
        except Exception as error:
            report_loss(what, error)


def adapt_dynamo(_: object) -> None:
    skip, switch = _torch_names.find("skip_code"), _torch_names.find("set_tracer")
    if skip and switch:
        _tracing.hide(skip, switch)


def adapt_distributed_checkpoint(module: Any) -> None:
    for phase, name in ((CHECKPOINT, "save"), (CHECKPOINT, "async_save"), ("resume", "load")):
        if hasattr(module, name):
            as_phase(phase, getattr(module, name))


def adapt_cuspy(_: object) -> None:
    """From 2.16 PyTorch also subscribes through ctypes, as soon as a profiler is made or a graph is annotated."""
    _adapt_profiler("cuspy_start")
