"""Every Python of a watched job imports this at start-up, so it has to parse on any version.

It arms the adapter, and then hands over to the sitecustomize that it hides, if there is one.
"""

import os
import sys

if sys.version_info >= (3, 8):
    try:
        import memcurve._imports

        memcurve._imports.arm()
    except ImportError:  # the job has some other module of that name
        pass

_path, _self = sys.path[:], sys.modules.pop(__name__)
sys.path[:] = [entry for entry in _path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
_hidden = [entry for entry in _path if entry not in sys.path]
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.path[:0] = _hidden
    sys.modules.setdefault(__name__, _self)
