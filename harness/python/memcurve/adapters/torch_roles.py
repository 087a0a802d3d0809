"""Tells the agent which blocks an optimizer works on. A stack alone cannot show that `torch.randn` made a parameter."""

from __future__ import annotations

import sys
from typing import Any

from .. import _agent, _torch_names
from .._errors import report_loss

# Tensors of one line share a stack, so a sample of a very large model says nearly as much as all of it.
MOST_PARAMETERS = 4096
MOST_OPTIMIZERS = 64


class Roles:
    def __init__(self) -> None:
        self.seen: set[int] = set()

    def optimizer_stepped(self, optimizer: Any) -> None:
        if id(optimizer) in self.seen or len(self.seen) >= MOST_OPTIMIZERS:
            return
        self.seen.add(id(optimizer))
        try:
            plainly = _torch_names.find("plainly")
            if plainly:
                with plainly():
                    _show_blocks(optimizer)
        except Exception as error:
            report_loss("the roles of an optimizer's tensors", error)


def _show(role: str, tensor: Any) -> None:
    """Only a plain tensor is asked, since any other may run the job's own code. A shard has a plain one inside."""
    torch = sys.modules["torch"]
    if isinstance(tensor, torch.Tensor):
        tensor = getattr(tensor, _torch_names.LOCAL_SHARD, tensor)
    if not issubclass(type(tensor), torch.Tensor) or tensor.layout != torch.strided or tensor.is_meta:
        return
    dispatches = [getattr(kind, "__torch_dispatch__", None) for kind in (type(tensor), torch.Tensor)]
    if dispatches[0] is not dispatches[1] or tensor.device.type not in ("cuda", "cpu"):
        return
    # data_ptr() would copy what is copied on write, in the versions that have both.
    address = getattr(torch.Tensor, "const_data_ptr", torch.Tensor.data_ptr)(tensor)
    _agent.show_role(role, address - tensor.storage_offset() * tensor.element_size())


def _show_blocks(optimizer: Any) -> None:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for parameter in parameters[:: 1 + len(parameters) // MOST_PARAMETERS]:
        _show("parameters", parameter)
        if parameter.is_leaf:
            _show("gradients", parameter.grad)
        state = dict.get(optimizer.state, parameter) if isinstance(optimizer.state, dict) else None
        for value in state.values() if isinstance(state, dict) else ():
            _show("optimizer", value)
