"""Try the f32 math functions on every argument that matters, against the f64 ones, and print the worst errors.

Run `python tools/sweep_f32.py [NAME ...]`. Both `muladd` rounded once and rounded twice are tried. It takes minutes.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

import tack

#: Below this each function is its first term, to within rounding. The tests sample that stretch.
TINY = 2.0**-26
GREATEST = float(np.finfo(np.float32).max)
LEAST = float(np.finfo(np.float32).smallest_subnormal)

#: The stretches to try, each from its end nearer to zero. Odd and even functions work on |x|, so one sign will do.
STRETCHES = {
    **dict.fromkeys(("exp", "expm1"), ((TINY, 88.7228), (-TINY, -105))),
    "exp2": ((TINY, 127.99999), (-TINY, -151)),
    **dict.fromkeys(("sinh", "cosh", "tanh"), ((TINY, 89.4159),)),
    **dict.fromkeys(("log", "log2", "log10", "cbrt"), ((LEAST, GREATEST),)),
    "log1p": ((TINY, GREATEST), (-TINY, -0.99999994)),
    **dict.fromkeys(("sin", "cos", "tan", "atan", "asinh"), ((TINY, GREATEST),)),
    "acosh": ((1, GREATEST),),
    **dict.fromkeys(("asin", "atanh"), ((TINY, 0.99999994),)),
    "acos": ((TINY, 1), (-TINY, -1)),
    "erf": ((TINY, 5),),
    "erfc": ((TINY, 11), (-TINY, -5)),
    "gamma": ((TINY, 35.04), (-TINY, -45)),
    "lgamma": ((TINY, 2.0**30), (-TINY, -(2.0**23))),
}


def worst_error(name: str) -> float:
    """Return a function's greatest error in ulps, on the current device."""
    function = getattr(tack, name)

    @tack.kernel
    def sweep(first: int, last: int) -> Any:
        worst = tack.f64(0.0)
        for bits in range(first, last + 1):
            x = tack.bitcast(tack.u32(bits), tack.f32)
            found, true = function(x), function(tack.f64(x))
            rounded = abs(tack.f32(true))
            ulp = tack.nextafter(rounded, np.inf) - rounded
            agree = found == true or (tack.isnan(found) and tack.isnan(true))
            worst = np.maximum(worst, tack.f64(0.0) if agree else abs(found - true) / ulp)
        return worst

    return float(np.max([sweep(*np.array(ends, np.float32).view(np.uint32).tolist()) for ends in STRETCHES[name]]))


if __name__ == "__main__":
    for name in sys.argv[1:] or STRETCHES:
        with tack.device("cpu"):
            fused = worst_error(name)
        with tack.device("cpu", without=("muladd",)):
            print(f"{name}: {fused:.2f} fused, {worst_error(name):.2f} unfused", flush=True)
