"""Time a first saxpy on the first Vulkan device, in fresh processes with empty caches. The peer is optional."""

import compileall
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 7

_SCRIPT = """
import time
import numpy as np
{definition}
x, y = np.ones(1000, np.float32), np.ones(1000, np.float32)
start = time.perf_counter()
{launcher}(np.float32(0.5), x, y)
print(time.perf_counter() - start)
assert (y == 1.5).all()
"""
_TACK = """
import tack

@tack.kernel
def saxpy(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]
"""
_PEER = """
import numba_vulkan

@numba_vulkan.jit
def saxpy(a, x, y):
    i = numba_vulkan.global_id(0)
    if i < x.shape[0]:
        y[i] = a * x[i] + y[i]
"""
_SCRIPTS = {
    "tack": _SCRIPT.format(definition=_TACK, launcher="saxpy"),
    "numba_vulkan": _SCRIPT.format(definition=_PEER, launcher="saxpy.forall(1000)"),
}


def _run(script):
    """Return the seconds of the whole process, and of its call alone, which includes opening the device."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "first.py")
        path.write_text(script)
        settings = {"XDG_CACHE_HOME": folder, "TACK_CACHE_DIR": str(Path(folder, "tack")), "TACK_DEVICE": "vulkan"}
        start = time.perf_counter()
        done = subprocess.run([sys.executable, path], env=os.environ | settings, check=True, stdout=subprocess.PIPE)
        return time.perf_counter() - start, float(done.stdout)


def main():
    """Print each contender's best times, over turns that they take in rotation."""
    # pip has done this for the peer, and does it for Tack too unless the install is editable.
    for package in ("tack", "tack_backend_vulkan"):
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=1)
    times = {name: [] for name in _SCRIPTS if importlib.util.find_spec(name)}
    for _ in range(ROUNDS):
        for name, samples in times.items():
            samples.append(_run(_SCRIPTS[name]))
    for name, samples in times.items():
        process, call = map(min, zip(*samples, strict=True))
        print(f"{name}: {process:.3f} s for the process, of which {call:.3f} s for the first call")


if __name__ == "__main__":
    main()
