"""Jobs for Ray: on_ray.py SHAPE SECONDS [ADDRESS]. Without an address it starts its own Ray."""

import os
import sys
import time

import numpy as np
import ray

assert {line.split(":")[0].strip() for line in open("/proc/net/dev").readlines()[2:]} == {"lo"}  # noqa: SIM115
SHAPE, SECONDS, ADDRESS = sys.argv[1], float(sys.argv[2]), sys.argv[3:]
cache = []


@ray.remote
class Rollouts:
    def __init__(self):
        self.episodes = []

    def sample(self, floats, keeps):
        episode = np.ones(floats)
        if keeps:
            self.episodes.append(episode)  # keeps an episode
        return episode if floats < 10**6 else None


@ray.remote
def score(number):
    cache.append(np.ones(32_768))  # fills the cache
    time.sleep(0.02)
    return number


if ADDRESS:
    ray.init(address=ADDRESS[0], _node_ip_address="127.0.0.1")
else:
    local = {"include_dashboard": False, "num_cpus": 2, "object_store_memory": 80 << 20}
    ray.init(address="local", _node_ip_address="127.0.0.1", _temp_dir=os.environ["HOME"], **local)
actor = Rollouts.options(resources={"second": 1} if ADDRESS else {}).remote()
results, end = [], None
while not end or time.monotonic() < end:
    if SHAPE == "task":
        ray.get([score.remote(number) for number in range(2)])
    elif SHAPE == "store":
        results.append(actor.sample.remote(131_072, False))  # keeps a reference
        ray.wait(results[-1:], fetch_local=False)
    else:
        ray.get(actor.sample.remote(2**20 if SHAPE == "greedy" else 32_768, SHAPE != "healthy"))
    end = end or time.monotonic() + SECONDS
    time.sleep(0.04)
ray.shutdown()
