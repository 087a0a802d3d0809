"""Programs that would notice a wrapper. Each prints what must be the same bare and watched: traced.py [NAME...]"""

import inspect
import io
import pickle
import sys
import traceback
import warnings

import memcurve
import torch
from forked import program, run_all
from torch import nn
from torch.utils.data import DataLoader

ONES = torch.ones(2, 8)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.0))


def backward(model):
    model.zero_grad()
    model(ONES).sum().backward()


class Plain(torch.optim.Optimizer):
    """Unlike PyTorch's own optimizers, it can be traced with no break."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    @torch.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            parameter.sub_(parameter.grad, alpha=0.01)


@program
def signatures():
    loader = torch.utils.data.dataloader
    functions = (torch.load, torch.save, nn.Module.train, nn.Module.__call__, torch.optim.Optimizer.load_state_dict)
    for function in (
        *functions,
        torch.optim.Optimizer.__init__,
        DataLoader.__iter__,
        loader._BaseDataLoaderIter.__next__,
    ):
        print(inspect.getfullargspec(function)[:3], inspect.signature(function), function.__qualname__)
        print(len(inspect.getsource(function)), len(function.__doc__ or ""), sorted(vars(function)))
    print(pickle.loads(pickle.dumps(torch.save)) is torch.serialization.save)
    finders = [type(finder).__name__ for finder in sys.meta_path]
    print([name for name in finders if name != "MemcurveFinder"], type(torch.__loader__), sys.excepthook)


@program
def tracebacks_and_warnings():
    class Warns(nn.Module):
        def forward(self):
            for level in range(1, 6):
                warnings.warn("look here", stacklevel=level)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Warns()()
    print([(warning.filename, warning.lineno) for warning in caught])
    for call in (lambda: network()(torch.ones(3)), lambda: network().train(1), lambda: torch.load("absent.pt")):
        try:
            call()
        except Exception:
            traceback.print_exc(file=sys.stdout)


@program
def modes_in_a_full_graph():
    model = network()

    @torch.compile(fullgraph=True, backend="eager")
    def both_ways(inputs):
        model.eval()
        quiet = model(inputs)
        model.train()
        return quiet + model(inputs)

    print([both_ways(ONES).sum().item() for _ in range(6)])


@program
def whole_step():
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    @torch.compile(backend="eager")
    def train_step():
        model.train()
        backward(model)
        optimizer.step()

    for _ in range(6):
        train_step()
    print(model(ONES).sum().item())


@program
def optimizer_in_a_full_graph():
    model = network()
    optimizer = Plain(model.parameters())
    update = torch.compile(lambda: optimizer.step(), fullgraph=True, backend="eager")
    for _ in range(6):
        backward(model)
        update()
    print(model(ONES).sum().item())


@program
def hooked_model_across_the_first_step():
    model = network()
    model[0].register_forward_hook(lambda module, inputs, output: output * 2)
    compiled, optimizer = torch.compile(model, backend="eager"), torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(6):
        backward(compiled)
        optimizer.step()
    print(compiled(ONES).sum().item())


@program
def files_and_loaders_under_compile():
    model = network()

    @torch.compile(backend="eager")
    def work():
        total = sum(model(batch).sum() for batch in DataLoader(ONES))
        torch.save(total, io.BytesIO())
        return total + 1

    print(work().item(), work().item())


@program
def marks_by_hand_in_a_full_graph():
    @torch.compile(fullgraph=True, backend="eager")
    def work(inputs):
        with memcurve.phase("work"):
            inputs = inputs + 1
        memcurve.counter("size", 3)
        memcurve.step()
        memcurve.epoch()
        return inputs * 2

    print([work(ONES).sum().item() for _ in range(6)])


@program
def scripted():
    @torch.jit.script
    def dump(values: torch.Tensor) -> torch.Tensor:
        torch.save(values, "values.pt")
        return values + 1

    print(dump(ONES).sum(), torch.jit.script(network()).eval()(ONES).sum(), torch.jit.trace(network(), ONES).code)
    print(torch.fx.symbolic_trace(network()).code)


@program
def exported():
    class Switches(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = network()
            self.inner.register_forward_hook(lambda module, inputs, output: output * 2)

        def forward(self, inputs):
            self.inner.eval()
            return self.inner(inputs)

    for strict in (True, False):
        print(torch.export.export(Switches(), (ONES,), strict=strict).graph)


def dynamo_counts():
    counters = torch._dynamo.utils.counters
    print(sorted(counters["stats"].items()), sum(counters["graph_break"].values()))


run_all(sys.argv[1:], dynamo_counts)
