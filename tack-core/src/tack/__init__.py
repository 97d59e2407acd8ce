"""Tack compiles plain Python loops for CPUs and GPUs.

    @tack.kernel
    def saxpy(a, x, y):
        for i in range(len(x)):
            y[i] = a * x[i] + y[i]

Importing it loads no backend and no compiler.
"""

from typing import TYPE_CHECKING

from tack import cache
from tack.frontend import intrinsics as _intrinsics
from tack.frontend.definition import func
from tack.frontend.intrinsics import ndindex, parallel, serial
from tack.ir import CompileError, DType, Target, UnsupportedError, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from tack.ir import boolean as _boolean
from tack.plugin import Device, DeviceUnavailable
from tack.runtime.array import Array
from tack.runtime.constructors import (
    arange,
    array,
    array_from_ptr,
    asarray,
    concat,
    copyto,
    empty,
    empty_like,
    from_dlpack,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from tack.runtime.devices import device, device_count, devices, get_default_device, set_default_device, sync
from tack.runtime.inspection import inspect
from tack.runtime.kernel import Kernel, kernel
from tack.runtime.settings import get_debug, set_debug

__version__ = "1.0.0"

# Not in `__all__`, where `from tack import *` would hide Python's own.
bool = _boolean

# The scalar functions, such as `tack.sqrt` and `tack.popcount`, come from the op table.
_FUNCTIONS = (*_intrinsics.MATH_NAMES, *_intrinsics.BIT_NAMES)
globals().update({name: _intrinsics.intrinsic(name) for name in _FUNCTIONS})

if TYPE_CHECKING:

    def __getattr__(name: str) -> _intrinsics.Intrinsic: ...


__all__ = [
    "Array",
    "CompileError",
    "DType",
    "Device",
    "DeviceUnavailable",
    "Kernel",
    "Target",
    "UnsupportedError",
    "arange",
    "array",
    "array_from_ptr",
    "asarray",
    "cache",
    "concat",
    "copyto",
    "device",
    "device_count",
    "devices",
    "empty",
    "empty_like",
    "f32",
    "f64",
    "from_dlpack",
    "full",
    "full_like",
    "func",
    "get_debug",
    "get_default_device",
    "i8",
    "i16",
    "i32",
    "i64",
    "inspect",
    "kernel",
    "ndindex",
    "ones",
    "ones_like",
    "parallel",
    "serial",
    "set_debug",
    "set_default_device",
    "sync",
    "u8",
    "u16",
    "u32",
    "u64",
    "zeros",
    "zeros_like",
]
__all__ += [name for name in _FUNCTIONS if name != "pow"]
