"""What only a fresh process can show: the time to a first result, and the memory that a call takes."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tack
import tack_backend_cpu

_FIRST_RESULT = """
import numpy as np
{header}
def saxpy({parameters}):
    for i in {range}(x.shape[0]):
        y[i] = a * x[i] + y[i]

x, y = np.ones(1000, np.float32), np.ones(1000, np.float32)
saxpy(0.5, x, y)
assert (y == 1.5).all()
"""
_FORMS = {
    "tack": ("import tack\n@tack.kernel", "a, x, y", "range"),
    "numba": ("import numba\n@numba.njit(parallel=True, cache=True)", "a, x, y", "numba.prange"),
    "taichi": (
        "import taichi as ti\nti.init(ti.cpu)\n@ti.kernel",
        "a: ti.f32, x: ti.types.ndarray(), y: ti.types.ndarray()",
        "range",
    ),
}
_CACHE_SETTINGS = ("TACK_CACHE_DIR", "NUMBA_CACHE_DIR", "TI_OFFLINE_CACHE_FILE_PATH")

# Linux lets a process reset its peak, so that building the inputs does not hide what the call adds.
_MEMORY = """
import re, sys
from pathlib import Path
import tack
from benchmarks.workloads import KERNELS, arguments

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

name, size = sys.argv[1], int(sys.argv[2])
kernel, inputs = tack.kernel(KERNELS[name]), arguments(name, size)
kernel(*arguments(name, 8))
for array in inputs:
    array *= 1
Path("/proc/self/clear_refs").write_text("5")
before = peak()
kernel(*inputs)
print(before, peak() - before)
"""


def start_up_times(names, rounds):
    """Return the least seconds from process start to a checked result, by contender: cold, and with its disk cache."""
    # pip has done this for the peers, and does it for Tack too unless the install is editable.
    for package in (tack, tack_backend_cpu):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    times = {name: ([], []) for name in names}
    for _ in range(rounds):
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                header, parameters, loop = _FORMS[name]
                script = Path(folder, "first_result.py")
                script.write_text(_FIRST_RESULT.format(header=header, parameters=parameters, range=loop))
                settings = dict.fromkeys(_CACHE_SETTINGS, str(Path(folder, "cache")))
                environment = {**os.environ, **settings, "TACK_CACHE": "write", "TACK_DEVICE": "cpu"}
                for samples in times[name]:
                    start = time.perf_counter()
                    subprocess.run([sys.executable, script], env=environment, check=True, capture_output=True)
                    samples.append(time.perf_counter() - start)
    return {name: (min(cold), min(cached)) for name, (cold, cached) in times.items()}


def memory_use(name, size):
    """Return a process's bytes before a workload's call, and how far the call raises their peak. None off Linux."""
    if not os.access("/proc/self/clear_refs", os.W_OK):
        return None
    command = [sys.executable, "-c", _MEMORY, name, str(size)]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], check=True, capture_output=True, text=True).stdout
    before, added = map(int, output.split())
    return before, added
