"""Known curves, written in each format with other lines mixed in. Each is read rightly, and no leak passes.

MEMCURVE_SEEDS=100 tries that many logs of each format.
"""

import dataclasses
import datetime
import json
import os
import random
import unittest

from support import MIB, Case

SEEDS = int(os.environ.get("MEMCURVE_SEEDS", "4"))
CHATTER = (
    "Saving checkpoint to out/ckpt-{n}.pt",
    "Saved model.safetensors, {i} MB",
    "shard 2: 45%|####5     | {i}M/999M [00:02<00:03, 90.1MB/s]",
    "UserWarning: 'pin_memory' is set, but no accelerator is found",
    "Checking memory usage",
    "dataloader: num_workers=8, pin_memory=True, prefetch=2",
    "loss scale is now {n}; eta 0:41:07",
    "Total time: 00:01:{s:02}",
    '  File "train.py", line {n}, in main',
    "-" * 40,
    "",
)
LABELS = (
    "rss: {} MiB",
    "GPU mem {}MiB",
    "mem_mib={}",
    "Memory usage (MiB): {}",
    "Memory allocated after the backward pass of the decoder: {} MiB",
    "memory after empty_cache(): {} MiB",
    "took {} MiB memory and 2.5 seconds",
    "GPU: {} MiB used, 900 MiB free",
    "[Memory] {} MiB",
    "VRAM {}/81920 MiB",
    "CUDA Memory - Allocated: {} MiB",
)
STAMPS = (
    "%Y-%m-%d %H:%M:%S,123 - INFO - ",
    "[%m/%d %H:%M:%S] ",
    "%d.%m.%Y %H:%M:%S ",
    "INFO %H:%M:%S ",
    "%b %d %H:%M:%S node1 train[7]: ",
    "%Y-%m-%dT%H:%M:%SZ | INFO | utils:log_memory:12 - ",
    "",
)


@dataclasses.dataclass
class Reading:
    """One of a job's, 10 steps and 5 s after the one before it. `mib` may grow, and `other` is a level neighbour's."""

    index: int
    when: datetime.datetime
    mib: int
    other: int
    length: int  # of an epoch, in steps

    @property
    def step(self):
        return 10 * self.index

    @property
    def epoch(self):
        return self.step // self.length

    @property
    def inner(self):
        return self.step % self.length

    @property
    def unix(self):
        return int(self.when.replace(tzinfo=datetime.timezone.utc).timestamp())

    @property
    def eta(self):
        return datetime.timedelta(seconds=(self.length - self.inner) // 2)


def counter(rng):
    return rng.choice(
        (
            lambda r: f"step {r.step}",
            lambda r: f"Epoch [{r.epoch}/90], Step [{r.inner}/{r.length}],",
            lambda r: f"Train: [{r.epoch}/90][{r.inner}/{r.length}] eta {r.eta}",
            lambda r: f"fold {r.epoch} iter={r.inner}",
            lambda r: f"pass {r.epoch} batch {r.inner}",
            lambda r: (
                f"{100 * r.inner // r.length:3}%|{'#' * (9 * r.inner // r.length):9}| {r.inner}/{r.length} [{r.eta}]"
            ),
        )
    )


def text(rng):
    label, stamp, count = rng.choice(LABELS), rng.choice(STAMPS), counter(rng)
    source = rng.choice(("", "{}: ", "[rank{}]: ", "[worker-{}] "))

    def line(r, number, mib):
        return f"{source.format(number)}{r.when.strftime(stamp)}{count(r)} loss {rng.random():.3f}, {label.format(mib)}"

    return "", lambda r: line(r, 0, r.mib) + (f"\n{line(r, 1, r.other)}" if source else "")


def two_labels(rng):
    label, count = rng.choice(LABELS), counter(rng)
    return "", lambda r: f"{count(r)}\nheap: {r.other} MiB\n{label.format(r.mib)}"


def with_validation(rng):
    def lines(r):
        checks = [f"\nVal: [{i}/4] mem {r.other // 9} MiB" for i in range(4) if r.inner + 10 == r.length]
        return f"Train: [{r.inner}/{r.length}] mem {r.mib} MiB" + "".join(checks)

    return "", lines


def table(rng):
    gap = rng.choice((",", ";", "\t", "   "))
    heading, cells = rng.choice(
        (
            (["step"], lambda r: [r.step]),
            (["epoch", "batch"], lambda r: [r.epoch, r.inner]),
            (["fold", "step"], lambda r: [r.epoch, r.inner]),
            (["k", "iter"], lambda r: [r.epoch, r.inner]),
            (["timestamp"], lambda r: [r.when.isoformat()]),
            (["time_s", "round", "step"], lambda r: [5 * r.index, r.epoch, r.inner]),
        )
    )
    key = rng.choice(("pid", "who"))
    preamble = "".join(f"option {i} is on\n" for i in range(rng.choice((0, 3, 90))))

    def rows(r):
        return "\n".join(gap.join(map(str, [*cells(r), *row])) for row in (("a", r.other), ("b", r.mib)))

    return preamble + gap.join([*heading, key, "rss_mib"]) + "\n", rows


def fixed(line, head=""):
    return lambda rng: (head, line)


def memory_summary(r):
    rows = (("Allocated memory", r.mib), ("      from large pool", r.mib - 9), ("GPU reserved memory", r.other))
    cells = "".join(
        f"| {name:21} |" + f" {mib:6} MB  |" * 2 + f" {9 * r.step:6} GB  |" * 2 + "\n" for name, mib in rows
    )
    return f"|   PyTorch CUDA memory summary, device ID 0   |\n{cells}| Allocations           |" + "     410    |" * 4


# Those of training jobs, and of tools in a shell's loop, have other lines mixed in.
MIXED = {
    "text": text,
    "more text": text,
    "yet more text": text,
    "two labels": two_labels,
    "validation": with_validation,
    "MMEngine": fixed(
        lambda r: (
            f"{r.when:%Y/%m/%d %H:%M:%S} - mmengine - INFO - Epoch(train) [{r.epoch + 1:2}]"
            f"[{r.inner + 10:3}/{r.length}]  eta: {r.eta}  time: 0.5  memory: {r.mib}  loss: 0.4"
        )
    ),
    "Detectron2": fixed(lambda r: f"[{r.when:%m/%d %H:%M:%S}] d2: eta: {r.eta}  iter: {r.step}  max_mem: {r.mib}M"),
    "Megatron": fixed(lambda r: f"[Rank 0] (after {r.step} iterations) memory (MB) | allocated: {r.mib}.25"),
    "torchvision": fixed(lambda r: f"Epoch: [{r.epoch}]  [{r.inner:3}/{r.length}]  eta: {r.eta}  max mem: {r.mib}"),
    "Swin": fixed(lambda r: f"Train: [{r.epoch}/90][{r.inner}/{r.length}]\teta {r.eta}\tloss 2 (2)\tmem {r.mib}MB"),
    "DeepSpeed": fixed(
        lambda r: (
            f"[{r.when}] [INFO] [utils.py:781:see_memory_usage] step {r.step}\n"
            f"[{r.when}] [INFO] [utils.py:782:see_memory_usage] MA {round(r.mib / 1024, 2)} GB   Max_MA 1.25 GB   "
            "CA 1.5 GB   Max_CA 2 GB"
        )
    ),
    "Ultralytics": fixed(
        lambda r: f"  {r.epoch + 1}/90   {r.mib / 1024:.3g}G   1.7   640:  5%|#3  | {r.inner}/{r.length} [00:05<01:00]"
    ),
    "memory_summary": fixed(memory_summary),
    "JSON": fixed(lambda r: json.dumps({"fold": r.epoch, "step": r.inner, "mem": {"rss_mib": r.mib}})),
    "free": fixed(lambda r: f"=== {r.when:%T} ===\n   total  used  free\nMem:  64216  {r.mib}  5\nSwap: 0 0 0"),
    "ps": fixed(lambda r: f"{r.when:%c}\n  PID   RSS COMMAND\n    7 {r.other * 1024} db\n    8 {r.mib * 1024} job"),
    "/proc": fixed(lambda r: f"{r.unix}\nVmRSS:\t {r.mib * 1024} kB"),
    "tegrastats": fixed(lambda r: f"{r.when:%m-%d-%Y %T} RAM {r.mib}/30536MB (lfb 27x4MB) SWAP 0/0MB"),
    "gpustat": fixed(lambda r: f"node  {r.when:%c}\n[0] A100 | 45'C,  90 % | {r.mib} / 40960 MB |"),
    "mprof": fixed(lambda r: f"MEM {r.mib}.000000 {r.unix}.0000", "CMDLINE python train.py\n"),
}
PLAIN = {
    "table": table,
    "another table": table,
    "nvidia-smi": fixed(
        lambda r: f"{r.when:%Y/%m/%d %T}.001, {r.other} MiB\n{r.when:%Y/%m/%d %T}.002, {r.mib} MiB",
        "timestamp, memory.used [MiB]\n",
    ),
    "dmon": fixed(lambda r: f"    0 {r.other:6}\n    1 {r.mib:6}", "# gpu     fb\n# Idx     MB\n"),
    "docker stats": fixed(lambda r: f"NAME   MEM USAGE / LIMIT\njob   {r.mib}MiB / 64GiB"),
    "kubectl top": fixed(lambda r: f"{r.when:%c}\nNAME   CPU(cores)   MEMORY(bytes)\njob   5m   {r.mib}Mi"),
    "sstat": fixed(lambda r: f"JobID|AveRSS|\n71.0|{r.mib * 1024}K|"),
    "pidstat": fixed(
        lambda r: f"{r.when:%T}  7  0.5  0.0  9 {r.mib * 1024}", "00:00:00  PID  minflt/s  majflt/s  VSZ  RSS\n"
    ),
    "psrecord": fixed(
        lambda r: f"{5 * r.index}.000  99.000  {r.mib}.000  9.000", "# Elapsed time  CPU (%)  Real (MB)\n"
    ),
}


def write_log(rng, writer, is_mixed, growth):
    """Return the text, and the highest of the readings that may grow."""
    head, lines = writer(rng)
    start = datetime.datetime(2031, rng.randint(1, 12), rng.randint(1, 28), rng.choice((8, 23)), 55)
    level, other, length = rng.randint(2000, 4000), rng.choice((1200, 9000)), rng.choice((50, 120, 300))
    parts, peak = [head], 0
    for i in range(rng.randint(120, 240)):
        reading = Reading(
            i, start + datetime.timedelta(seconds=5 * i), level + growth * i + rng.randint(0, 2), other, length
        )
        peak = max(peak, reading.mib)
        parts.append(lines(reading) + "\n")
        if is_mixed and rng.random() < 0.2:
            parts.append(rng.choice(CHATTER).format(i=i, n=rng.randint(100, 999), s=rng.randint(0, 59)) + "\n")
    return "".join(parts), peak


class Properties(Case):
    def try_log(self, name, seed):
        rng = random.Random(f"{name} {seed}")
        growth = rng.randint(8, 20) if seed % 2 else 0
        content, peak = write_log(rng, {**MIXED, **PLAIN}[name], name in MIXED, growth)
        run = self.check(self.write("log", content), status=1 if growth else 0)
        rows = [row for row in run.verdicts if abs(float(row["peak"]) / MIB - peak) <= 0.003 * peak]
        self.assertTrue(rows, f"no series peaks at {peak} MiB")
        self.assertLessEqual(len(run.verdicts), 4)
        for row in run.verdicts:
            self.assertEqual(row["verdict"], "fail" if growth and row in rows else "pass")
        # A reading counts as a step where the log has neither steps nor times.
        per = {"s": [5], "step": [10, 1]}[rows[0]["per"]]
        self.assertTrue(not growth or any(abs(float(rows[0]["rate"]) / MIB * n / growth - 1) < 0.05 for n in per), rows)

    def test_each_format(self):
        for name in (*MIXED, *PLAIN):
            for seed in range(SEEDS):
                with self.subTest(name, seed=seed):
                    self.try_log(name, seed)


if __name__ == "__main__":
    unittest.main()
