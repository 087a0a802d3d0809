"""Writes a made-up run folder of any size: generated.py FOLDER RANKS STEPS

All ranks wander a little. Rank 7 of every hundred keeps 20 kB a step, and rank 3 has one spike of 300 MB.
"""

import json
import random
import sys
from pathlib import Path

LEAK, SPIKE = 20_000, 300_000_000
STEADY = {"host.file": 90e6, "host.shared": 4e6, "host.mapped": 60e6, "fds": 40, "threads": 9, "processes": 1}


def write_rank(path, rank, steps, every):
    noise = random.Random(rank)
    base, device = 400e6 + noise.gauss(0, 2e6), f"device{rank % 8}"
    with open(path, "w") as file:
        file.write("rank,time_s,step,epoch,phase,metric,value\n")
        for step in range(1, steps + 1, every):
            heap = base + noise.gauss(0, 3000) + LEAK * step * (rank % 100 == 7)
            values = {"host.heap": heap, "host.anon": heap + 1e8 + noise.gauss(0, 5e5), **STEADY}
            values |= {f"{device}.allocated": 9e9, f"{device}.reserved": 11e9, f"{device}.used": 12e9}
            start = f"{rank},{step / 2},{step},{step // 50},train"
            file.writelines(f"{start},{metric},{value:.0f}\n" for metric, value in values.items())
            if rank == 3 and step <= steps // 2 < step + every:
                file.write(f"{start},host.heap,{heap + SPIKE:.0f}\n")


def write_run(folder, ranks, steps, every=1):
    for part in ("curves", "watchers"):
        (folder / part).mkdir(parents=True)
    limits = {"max-skew": ["device*.used=1GiB"]}
    (folder / "run.json").write_text(
        json.dumps({"format_version": 1, "watchers": ranks, "command": ["made-up"], "limits": limits})
    )
    for rank in range(ranks):
        write_rank(folder / "curves" / f"rank-{rank}.csv", rank, steps, every)
        report = {"host": f"node-{rank // 8}", "capacity": {"host": 2**36}, "ranks": {rank: {"device": rank % 8}}}
        (folder / "watchers" / f"{rank}.json").write_text(json.dumps({**report, "ended": {"how": "finished"}}))
    return folder


if __name__ == "__main__":
    write_run(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
