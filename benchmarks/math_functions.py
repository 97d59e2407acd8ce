"""Time each function of the math library on one CPU thread, beside NumPy, on arrays that stay in cache.

Run `python -m benchmarks.math_functions [NAME ...]`. It prints the speed table of docs/math.md.
"""

from __future__ import annotations

import argparse
import functools
import math
import os
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import tack

SIZE = 16384
ROUNDS = 30

#: Each function, and the interval of each of its operands.
INTERVALS: dict[str, tuple[tuple[float, float], ...]] = {
    **dict.fromkeys(("exp", "exp2", "expm1", "sinh", "cosh", "tanh"), ((-10, 10),)),
    **dict.fromkeys(("log", "log2", "log10", "log1p", "asinh", "acosh", "cbrt"), ((1, 1000),)),
    **dict.fromkeys(("sin", "cos", "tan", "atan"), ((-100, 100),)),
    **dict.fromkeys(("asin", "acos", "atanh"), ((-0.99, 0.99),)),
    **dict.fromkeys(("atan2", "hypot", "fmod"), ((-100, 100), (-100, 100))),
    "pow": ((0.01, 100), (-10, 10)),
    **dict.fromkeys(("erf", "erfc"), ((-5, 5),)),
    **dict.fromkeys(("gamma", "lgamma"), ((0.1, 30),)),
}


def kernel_for(function: Callable[..., Any], arity: int) -> Callable[..., Any]:
    """Return a kernel that applies a function as a NumPy ufunc does: the output follows the operands."""

    def unary(x: Any, out: Any) -> None:
        for i in range(len(out)):
            out[i] = function(x[i])

    def binary(x: Any, y: Any, out: Any) -> None:
        for i in range(len(out)):
            out[i] = function(x[i], y[i])

    return tack.kernel(unary) if arity == 1 else tack.kernel(binary)


def measure(name: str, dtype: Any) -> list[float]:
    """Return Tack's nanoseconds for an element, and then NumPy's if it has the function."""
    rng = np.random.default_rng(0)
    operands = [rng.uniform(low, high, SIZE).astype(dtype) for low, high in INTERVALS[name]]
    out = np.empty(SIZE, dtype)
    contenders = [kernel_for(getattr(tack, name), len(operands))]
    contenders[0](*operands, out)
    tolerance = 32 * np.finfo(dtype).eps
    expected = np.vectorize(getattr(math, name))(*(operand.astype(float) for operand in operands))
    np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance * (name == "lgamma"))
    if hasattr(np, name):
        contenders.append(getattr(np, name))
    calls = [functools.partial(contender, *operands, out) for contender in contenders]
    rounds = [[timeit.timeit(call, number=5) / 5 for call in calls] for _ in range(ROUNDS)]
    return [min(times) / SIZE * 1e9 for times in zip(*rounds, strict=True)]


def cells(times: list[float]) -> str:
    """Format Tack's time and its lead over NumPy."""
    return f"{times[0]:.2f} | " + (f"{times[1] / times[0]:.1f}x" if times[1:] else "")


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=INTERVALS, metavar="NAME")
    names = parser.parse_args().names
    os.environ["TACK_CPU_THREADS"] = "1"
    print("| Function | f32, ns | Against NumPy | f64, ns | Against NumPy |\n|---|---|---|---|---|")
    with tack.device("cpu"):
        for name in names:
            print(f"| `{name}` | {cells(measure(name, np.float32))} | {cells(measure(name, np.float64))} |")


if __name__ == "__main__":
    main()
