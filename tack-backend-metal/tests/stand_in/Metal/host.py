"""The native parts: guarded memory, and the runner of threads."""

import ctypes
import sys
import threading
from pathlib import Path

HOST = Path(__file__).parents[1] / "host"
sys.path.append(str(HOST.parents[3] / "tests" / "stand_ins"))

from host_build import build_kernel, load_driver  # noqa: E402

__all__ = ["HOST", "LOCK", "Index", "Texels", "build_kernel", "driver"]

#: Held while work runs, or the state of a command buffer changes.
LOCK = threading.RLock()
Index = ctypes.c_uint * 3


class Texels(ctypes.Structure):
    _fields_ = (("lengths", ctypes.c_size_t * 3), ("values", ctypes.c_void_p))


driver = load_driver(HOST / "driver.cpp")
driver.allocate.argtypes, driver.allocate.restype = (ctypes.c_size_t,), ctypes.c_void_p
driver.release.argtypes = (ctypes.c_void_p,)
