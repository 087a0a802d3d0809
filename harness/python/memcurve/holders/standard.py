"""All that the search takes from the standard library.

It is loaded late, when an import could find a file of the job's under a standard name, and would change sys.modules
under the job. So it makes do with what is built into the interpreter, and that is fetched here at start-up.
"""

from __future__ import annotations

import gc
import sys
from _weakref import ref as weak_reference
from itertools import accumulate, compress, count, islice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections import OrderedDict, deque
    from types import (
        BuiltinFunctionType,
        CodeType,
        FunctionType,
        GetSetDescriptorType,
        MemberDescriptorType,
        MethodDescriptorType,
        MethodType,
        ModuleType,
    )
else:
    from _collections import OrderedDict, deque

    FunctionType = type(lambda: None)
    BuiltinFunctionType, MethodDescriptorType, ModuleType = type(len), type(str.join), type(sys)
    CodeType, MethodType = type((lambda: None).__code__), type((lambda: None).__get__(0))
    GetSetDescriptorType, MemberDescriptorType = type(FunctionType.__code__), type(FunctionType.__globals__)

__all__ = [
    "BuiltinFunctionType",
    "CodeType",
    "FunctionType",
    "GetSetDescriptorType",
    "MemberDescriptorType",
    "MethodDescriptorType",
    "MethodType",
    "ModuleType",
    "OrderedDict",
    "accumulate",
    "compress",
    "count",
    "deque",
    "gc",
    "islice",
    "weak_reference",
]
