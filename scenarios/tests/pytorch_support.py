import os
import socket
import sys

from support import Case

PYTHON = os.environ["MEMCURVE_TORCH_PYTHON"]
if not PYTHON:
    print("skipped: no Python with PyTorch; ci/test --with-pytorch installs one")
    sys.exit(77)

os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="", HF_HUB_OFFLINE="1")
del os.environ["PYTHONDONTWRITEBYTECODE"]  # torch would be compiled anew for every job
os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(os.environ["MEMCURVE_BUILD"], "pycache")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(*options):
    address = ("--master-addr", "127.0.0.1", "--master-port", free_port())
    return [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address, *options]


class TorchCase(Case):
    def assert_blames(self, run, site, phase, ranks=(0,)):
        for rank in ranks:
            row = run.row("host.heap", rank)
            self.assertEqual((row["verdict"], row["phase"]), ("fail", phase))
            self.assertEqual(next(row["site"] for row in run.sites if int(row["rank"]) == rank), site)

    def progress(self, run, rank=0):
        curve = run.curve("host.anon", rank)
        return int(curve[-1]["step"]), int(curve[-1]["epoch"]), {row["phase"] for row in curve}
