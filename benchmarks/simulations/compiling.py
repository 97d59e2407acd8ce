"""Cold compile times. As a program, this prints the seconds of one first call, in a process that has made no other."""

import importlib
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.simulations.steps import SIMULATIONS

#: Pieces of a loop's body, each repeated with its number as {n}. They start from `value` and leave their result there.
PIECES = {
    "arithmetic": "value = value * x[i] + {n}.5 / ({n} + value * value)",
    "branches": "if value > x[i] + {n}:\n    value = math.sqrt(value)\nelse:\n    value += {n}",
    "stencil": "value += x[i + {n}]\nout[{n}, i] = value",
    "matrices": "m = tack.mat2(value, 1, x[i], {n})\nvalue = (m @ m.transpose()).trace() / (1 + m.norm_sqr())",
    "inner loops": "for k in range(i % 3 + {n}):\n    value += x[k] * {n}",
}
_HEADER = "import math, tack\n@tack.kernel\ndef long(x, out):\n    for i in range(out.shape[1]):\n"


def cold_seconds(*arguments: object, rounds: int) -> float:
    """Give the least time that this module reports over some new processes, with no disk cache."""
    command = [sys.executable, "-m", __spec__.name, *map(str, arguments)]
    environment = {**os.environ, "TACK_CACHE": "off", "TACK_DEVICE": "cpu"}
    outputs = [
        subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2], text=True)
        for _ in range(rounds)
    ]
    return min(float(output.split()[-1]) for output in outputs)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _first_step(name: str, form: str) -> float:
    simulation = SIMULATIONS[name]
    state = simulation.make(simulation.sizes[0])
    if form != "tack":
        from benchmarks.cpu import taichi_forms

        taichi_forms.start(os.cpu_count())
        state = importlib.import_module(f"benchmarks.simulations.{simulation.peer}").FORMS[form](state)
    return _seconds(state.step)


def _first_call(piece: str, count: int) -> float:
    lines = [line for n in range(1, count + 1) for line in PIECES[piece].format(n=n).splitlines()]
    body = "".join(f"        {line}\n" for line in ["value = x[i]", *lines, "out[0, i] = value"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long_kernel.py")
        path.write_text(_HEADER + body)
        kernel = runpy.run_path(str(path))["long"]
        x = np.linspace(0, 1, count + 20, dtype=np.float32)
        out, expected = np.zeros((2, count + 1, 20), np.float32)
        seconds = _seconds(lambda: kernel(x, out))
        kernel.py_func(x, expected)
    np.testing.assert_allclose(out, expected, rtol=1e-3)
    return seconds


if __name__ == "__main__":
    what, which = sys.argv[1:]
    print(_first_step(what, which) if what in SIMULATIONS else _first_call(what, int(which)))
