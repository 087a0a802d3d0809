"""Made-up run folders with stacks, holders and endings, for jobs that cannot be run here or would take too long."""

import csv
import json
import math
from collections import defaultdict

from support import KIB, MIB

GIB = 1024 * MIB
STEP_S = 0.02
RUNTIME, LIBRARY, FRAMEWORK, USER = 0, 1, 2, 4
START = {
    "host.heap": 300 * MIB,
    "host.mapped": 60 * MIB,
    "host.shared": MIB,
    "fds": 40,
    "threads": 9,
    "processes": 1,
}
DRIVER = 600 * MIB


def native(function, library="libtorch_cpu.so"):
    return (f"/lib/{library}", "", "", function, LIBRARY)


def python(file, number=1, function="call"):
    return ("", f"/lib/site-packages/{file}", number, function, FRAMEWORK)


def line(number, file="train.py", text=None):
    return ("", f"/job/{file}", number, "<module>", USER, *([text] if text else []))


def held(amount, *frames, role="", process=""):
    """One stack's part of a peak. Frames are innermost first."""
    return (amount, frames, role, process)


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


class Rank:
    """A healthy rank, until `grows` says otherwise. The metrics that hold others follow from those."""

    def __init__(self, steps=300, device=None):
        self.steps, self.device = steps, device
        self.growth, self.stacks, self.events = defaultdict(list), [], []
        self.high_points, self.processes = [], []
        self.facts, self.limits, self.ended = {}, {}, {"how": "finished"}
        self.earlier_programs, self.later_programs = [], []
        if device is not None:
            self.facts = {"device": device, f"device{device}.capacity": 140 * GIB}

    def grows(self, metric, rate, *frames):
        """`rate` is per step, or else a function that gives the amount at a step. Frames are innermost first."""
        amount = rate if callable(rate) else lambda step: rate * step
        self.growth[metric].append(amount)
        if frames:
            self.stacks.append((self.name(metric), frames, amount))
        return self

    def has_process(self, name, metric, amount):
        """A process that lasts, and adds so much at a step to the rank's metric."""
        self.processes.append((name, metric, amount))
        return self.grows(metric, amount)

    def shows(self, metric, amount, *frames):
        """A stack whose bytes are counted already, or differ from what it really takes."""
        self.stacks.append((self.name(metric), frames, amount))
        return self

    def holds(self, path, metric, rate, retained_at=None, kind="container", at=None, **details):
        """A holder that gains one item at each step, as seen at step `at` or else at the end."""
        at = at or self.steps
        span = at // 2
        holder = {"id": path, "kind": kind, "path": path, "type": "list", "file": "/job/train.py", **details}
        holder |= {"items": [at, span], "span": {"step": span, "s": span * STEP_S}}
        holder |= {"amounts": {self.name(metric): [rate * at, rate * span]}}
        holder |= {"retained_at": retained_at and f"/job/train.py:{retained_at}"}
        return self.says("holder", json.dumps(holder), at)

    def peaks(self, metric, total, *parts, phase="train", at=None):
        """A brief peak after step `at`, or else after the last. Its parts come from held()."""
        self.high_points.append((self.name(metric), phase, at or self.steps, total, parts))
        return self

    def says(self, kind, text, at=None):
        self.events.append((at or self.steps, kind, text))
        return self

    def dies(self, of=None):
        self.ended = {"how": "failed", "summary": "the job exited with status 1", "exit_status": 1}
        return self.says("death", of) if of else self

    def name(self, metric):
        return f"device{self.device}.{metric}" if metric in ("allocated", "reserved", "live", "used") else metric

    def values(self, step):
        gained = defaultdict(float, {metric: sum(f(step) for f in parts) for metric, parts in self.growth.items()})
        values = {metric: start + gained[metric] for metric, start in START.items()}
        values["host.anon"] = values["host.heap"] + 100 * MIB + gained["host.anon"] + gained["host.free"]
        if "host.free" in self.growth:
            values["host.free"] = gained["host.free"]
        if self.device is not None:
            allocated = 40 * MIB + gained["allocated"]
            reserved = math.ceil(allocated / (2 * MIB)) * 2 * MIB + gained["reserved"]
            live = reserved + 64 * KIB + gained["live"]
            on_device = {"allocated": allocated, "reserved": reserved, "live": live, "used": live + DRIVER}
            values |= {self.name(metric): value for metric, value in on_device.items()}
        return values

    def write_processes(self, path):
        metrics = ("host.heap", "host.mapped", "host.anon", "host.shared", "host.file", "fds", "threads")
        rows = [
            (
                step,
                0,
                step * STEP_S,
                number,
                "",
                *(round(amount(step)) if one == metric else 0 for one in metrics),
                name,
            )
            for step in range(1, self.steps + 1, 3)
            for number, (name, metric, amount) in enumerate(self.processes, 1)
        ]
        if rows:
            write_csv(path, f"step,epoch,time_s,curve,own_step,{','.join(metrics)},process", rows)

    def write(self, folder, rank):
        rows, events, frames, stacks, amounts, peaks = [], [], [], [], [], []
        began = 0

        def add_stack(metric, own):
            first = len(frames) + 1
            frames.extend((first + i, frame[0], 16 * (first + i), *frame[1:]) for i, frame in enumerate(own))
            stacks.append((len(stacks) + 1, metric, " ".join(map(str, range(first, len(frames) + 1)))))
            return len(stacks)

        for program in (*self.earlier_programs, self, *self.later_programs):
            steps = range(1, program.steps + 1)
            times = [round((began + step) * STEP_S, 3) for step in range(program.steps + 2)]
            rows += [
                (rank, times[step], step, 0, "train", metric, round(value))
                for step in steps
                for metric, value in program.values(step).items()
            ]
            events += [(0, 0, times[0], "program", "")] if began else []
            events += [(step, 0, times[step], kind, text) for step, kind, text in program.events]
            for metric, own, amount in program.stacks:
                number = add_stack(metric, own)
                amounts += [(number, 0, 0, 0, 0)] if began else []
                amounts += [(number, step, 0, times[step], round(amount(step))) for step in steps[::3]]
            for metric, phase, step, total, parts in program.high_points:
                time = round(times[step] + STEP_S / 2, 3)
                rows.append((rank, time, step, 0, phase, metric, total))
                peak = (metric, phase, step, 0, time, total)
                peaks.append((*peak, "", "", "", ""))
                peaks += [(*peak, add_stack(metric, own), role, process, size) for size, own, role, process in parts]
            began += program.steps + 50
        rows.sort(key=lambda row: row[1])
        write_csv(folder / f"curves/rank-{rank}.csv", "rank,time_s,step,epoch,phase,metric,value", rows)
        write_csv(folder / f"events/rank-{rank}.csv", "step,epoch,time_s,kind,text", events)
        prefix = f"stacks/rank-{rank}"
        write_csv(folder / f"{prefix}-frames.csv", "frame,module,offset,file,line,function,ownership,source", frames)
        write_csv(folder / f"{prefix}-stacks.csv", "stack,metric,frames", stacks)
        write_csv(folder / f"{prefix}-bytes.csv", "stack,step,epoch,time_s,bytes", amounts)
        self.write_processes(folder / f"processes/rank-{rank}.csv")
        if peaks:
            header = "metric,phase,step,epoch,time_s,peak,stack,role,process,bytes"
            write_csv(folder / f"{prefix}-peaks.csv", header, peaks)


def write_job(folder, *ranks, memory=128 * GIB):
    """Eight ranks share a host."""
    (folder / "watchers").mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps({"format_version": 1, "watchers": len(ranks), "command": ["made-up"]}))
    for number, rank in enumerate(ranks):
        rank.write(folder, number)
        watcher = {"host": f"node-{number // 8}", "capacity": {"host": memory}, "ranks": {number: rank.facts}}
        watcher |= {"limits": {number: {"fds": 2**20, **rank.limits}}} | ({"ended": rank.ended} if rank.ended else {})
        (folder / f"watchers/{number}.json").write_text(json.dumps(watcher))
    return folder
