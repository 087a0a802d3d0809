"""For tests that need a GPU. Those that ctest labels `stand-in` get the stand-in's libraries instead."""

import os
import subprocess
import sys

from support import BUILD, Case

STAND_IN = BUILD / "stand-in"
PROGRAMS = BUILD / "kernels" / "tests"
USES_STAND_IN = os.environ.get("MEMCURVE_TEST_LABEL") == "stand-in"


def skip_without_device():
    if USES_STAND_IN and not (STAND_IN / "libcuda.so.1").exists():
        print("skipped: the stand-in is built only where nvcc, NCCL, cupti.h and nvml.h are found")
        sys.exit(77)
    if not USES_STAND_IN and subprocess.run([PROGRAMS / "conformance", "cuda"], capture_output=True).returncode == 77:
        print("skipped: there is no GPU, or no CUDA backend")
        sys.exit(77)


def faults(*names, rank=None, **variables):
    only = {} if rank is None else {"STAND_IN_FAULT_RANK": str(rank)}
    return {"STAND_IN_FAULTS": ",".join(names), **only, **variables}


class GpuCase(Case):
    def execute(self, *command, env=None, **options):
        stand_in = {"LD_LIBRARY_PATH": str(STAND_IN), "STAND_IN_LEDGER": str(self.scratch / "ledger")}
        return super().execute(*command, env={**(stand_in if USES_STAND_IN else {}), **(env or {})}, **options)
