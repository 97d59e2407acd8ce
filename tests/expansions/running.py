"""Running an op's expansion over arrays."""

import functools

import numpy as np

import tack
from tack.expansions import find_expansion
from tack.ir import OPS

#: Every overload that needs an expansion. `rem` is required, but a target may mark it faulty.
OVERLOADS = [
    (code, operands, result)
    for code, spec in OPS.items()
    if not spec.required or code == "rem"
    for operands, result in spec.overloads
]


def label(overload):
    code, operands, result = overload
    return f"{code}-{operands[0]}" + (f"-{result}" if OPS[code].bind_meaning else "")


def open_device(name):
    """Open a device that fuses `muladd` if it can ("fused"), one that never does, the barest one, or "vulkan"."""
    if name == "vulkan":
        return tack.device(name)
    if name == "minimal":
        return tack.device("interpreter", expand=True)
    return tack.device("cpu", without=("muladd", "fma")) if name == "unfused" else tack.device("cpu")


@functools.cache
def kernel_for(overload):
    """Return a kernel that takes the output and then the operands. It calls the expansion even if the op is native."""
    code, operands, result = overload
    function, converts = find_expansion(code, operands[0]), OPS[code].bind_meaning is not None

    def unary(out, a):
        for i in range(len(out)):
            out[i] = function(a[i], result) if converts else function(a[i])

    def binary(out, a, b):
        for i in range(len(out)):
            out[i] = function(a[i], b[i])

    def ternary(out, a, b, c):
        for i in range(len(out)):
            out[i] = function(a[i], b[i], c[i])

    return tack.kernel((unary, binary, ternary)[len(operands) - 1])


def run(device, overload, operands):
    out = np.empty(len(operands[0]), overload[2].numpy_dtype)
    with open_device(device):
        kernel_for(overload)(out, *operands)
    return out
