"""Ways to write a training job, one for each test of the adapter: loops.py NAME [ARGUMENT]"""

import ctypes
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

KEPT = []


def network():
    return nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 4))


def data(rows):
    return TensorDataset(torch.randn(rows, 32), torch.randint(4, (rows,)))


def step(model, optimizer):
    optimizer.zero_grad()
    model(torch.randn(16, 32)).square().mean().backward()
    optimizer.step()
    time.sleep(0.002)


def keep(floats):
    KEPT.append(torch.ones(floats))  # allocates


def several_optimizers():
    first, second, teacher = network(), network(), network()
    optimizers = torch.optim.SGD(first.parameters(), lr=0.1), torch.optim.Adam(second.parameters())
    for _ in range(100):
        teacher.eval()
        step(first, optimizers[0])
        step(second, optimizers[1])
    print(torch.cuda.is_initialized())


def workers(start_method):
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(data(200), batch_size=2, num_workers=2, multiprocessing_context=start_method)
    for _ in range(3):
        for _ in loader:
            step(model, optimizer)


class Words(torch.utils.data.Dataset):
    def __init__(self):
        self.words = [str(number) * 40 for number in range(500_000)]

    def __len__(self):
        return len(self.words)

    def __getitem__(self, index):
        return len(self.words[index])


def copy_on_write():
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _, _ in zip(range(500), DataLoader(Words(), batch_size=32, shuffle=True, num_workers=2)):
        step(model, optimizer)
        time.sleep(0.005)


def train_replica(floats, fail_at=None):
    model = nn.parallel.DistributedDataParallel(network())
    optimizer = torch.optim.Adam(model.parameters())
    for number in range(500):
        step(model, optimizer)
        if floats and dist.get_rank() == 1:
            keep(floats)
        if number == fail_at:
            os._exit(1)
    dist.destroy_process_group()


def restarted():
    attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/meeting-{attempt}", rank=rank, world_size=2)
    train_replica(4096, fail_at=60 if attempt == "0" else None)


def spawned_rank(rank):
    dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/meeting", rank=rank, world_size=2)
    train_replica(400)  # 2 KB with the tensor around it, as much as the flight recorder takes


def spawned():
    torch.multiprocessing.spawn(spawned_rank, nprocs=2)


def lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = network()

        def training_step(self, batch, index):
            return nn.functional.cross_entropy(self.model(batch[0]), batch[1])

        def validation_step(self, batch, index):
            keep(50_000)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    trainer = lightning.Trainer(max_epochs=12, accelerator="cpu", logger=False, enable_progress_bar=False)
    trainer.fit(Module(), DataLoader(data(100), batch_size=4), DataLoader(data(8), batch_size=4))


def transformers():
    import transformers

    def metrics(prediction):
        keep(100_000)
        return {}

    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16
    )
    rows = [{"input_ids": row, "labels": 0} for row in torch.randint(50, (160, 8))]
    schedule = {"num_train_epochs": 10, "eval_strategy": "epoch", "save_strategy": "epoch", "save_total_limit": 1}
    settings = transformers.TrainingArguments("trained", use_cpu=True, disable_tqdm=True, report_to=[], **schedule)
    model = transformers.BertForSequenceClassification(config)
    transformers.Trainer(model, settings, train_dataset=rows, eval_dataset=rows[:8], compute_metrics=metrics).train()


def made_up_gpu():
    """No GPU is involved: only the adapter's reading of torch.cuda's answers is tried."""
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    report = ctypes.CDLL(None)._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
    torch.cuda.is_initialized = lambda: True
    torch.cuda.device_count = lambda: 1
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_properties = lambda index: type("", (), {"name": "made up", "total_memory": 1 << 30})
    torch.cuda.host_memory_stats_as_nested_dict = lambda: {"allocated_bytes": {"current": 4096}}
    for blocks in range(1, 101):
        report(*map(ctypes.c_uint64, (blocks << 20, 1 << 20, blocks << 20, 1 << 30, 1)))
        step(model, optimizer)


def cuda_tensors():
    """Through PyTorch's own caching allocator. No kernel runs, so the stand-in's runtime is enough."""
    import memcurve

    torch.cuda.set_per_process_memory_fraction(0.25)
    print(torch.cuda.get_device_properties(0).total_memory // 4)
    for _ in range(300):
        passing = torch.empty(200_000, device="cuda")
        KEPT.append(torch.empty(20_000, device="cuda"))  # keeps a tensor
        del passing
        memcurve.step()
        time.sleep(0.003)
    KEPT.pop()  # no mark follows
    while memcurve._agent.read("device0.allocated") != torch.cuda.memory_allocated():
        time.sleep(0.05)


def allocator_in_python():
    """As vLLM's sleep mode has. PyTorch holds its allocator's lock while that waits for the GIL."""
    import memcurve

    process = ctypes.CDLL(None)

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
    def allocate(size, device, stream):
        process.usleep(300_000)  # it lets go of the GIL for longer than the pools go unread
        block = ctypes.c_void_p()
        process.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(size))
        return block.value

    free = ctypes.CFUNCTYPE(None)(lambda: None)
    addresses = (ctypes.cast(function, ctypes.c_void_p).value for function in (allocate, free))
    torch.cuda.init()
    allocator = torch._C._cuda_customAllocator(*addresses)
    pool = torch.cuda.MemPool(allocator)
    with torch.cuda.use_mem_pool(pool):
        KEPT.extend(torch.empty(12 << 20, dtype=torch.uint8, device="cuda") for _ in range(6))
    print(memcurve._agent.read("device0.allocated") >> 20, flush=True)
    os._exit(0)


def profiled():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        torch.empty(1000)
    print(max(event.cpu_memory_usage for event in profile.events()))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
