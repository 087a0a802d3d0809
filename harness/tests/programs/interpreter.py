"""Prints what a Python program can see of its own interpreter."""

import gc
import os
import pathlib
import sys
import threading
import traceback
import warnings

print(sys.excepthook, sys.gettrace(), sys.getprofile(), sys.getrecursionlimit(), sys.getswitchinterval())
finders = [getattr(finder, "__name__", type(finder).__name__) for finder in sys.meta_path]
print([name for name in finders if name != "MemcurveFinder"], len(sys.path_hooks))
print(threading.active_count(), threading.stack_size(), gc.callbacks, gc.get_threshold(), len(warnings.filters))
print(sorted(os.listdir("/proc/self/fd")), os.getcwd() == os.environ["PWD"], os.umask(0))

library = pathlib.Path("site-packages")
library.mkdir()
sys.path.append(str(library.resolve()))
(library / "old.py").write_text("import warnings\nwarnings.warn('old', DeprecationWarning, stacklevel=2)\n")
(library / "fails.py").write_text("import old\n1 / 0\n")
(library / "lacks.py").write_text("import absent\n")
(library / "garbled.py").write_text("def\n")
(library / "warns.py").write_text((library / "old.py").read_text())
for name in ("warns", "fails", "lacks", "garbled"):
    try:
        __import__(name)
    except Exception:
        traceback.print_exc()
spec = sys.modules["warns"].__spec__
print(type(spec), type(spec.loader), sorted(vars(spec.loader)))
