"""Tack compiles plain Python loops for CPUs and GPUs.

    @tack.kernel
    def saxpy(a, x, y):
        for i in range(len(x)):
            y[i] = a * x[i] + y[i]

Each name is imported when it is first used, so a program loads only the parts that it needs. `__init__.pyi` lists
the same names for type checkers and editors.
"""

import importlib as _importlib

__version__ = "1.0.0"

_SUBMODULES = ("algorithms", "cache", "ir", "isa", "math", "plugin", "random", "tasks")
_HOMES = {
    "tack.ir": (
        "CompileError",
        "DType",
        "Target",
        "UnsupportedError",
        "f32",
        "f64",
        "i8",
        "i16",
        "i32",
        "i64",
        "u8",
        "u16",
        "u32",
        "u64",
    ),
    "tack.frontend.definition": ("func",),
    "tack.frontend.intrinsics": ("ndindex", "parallel", "select", "serial"),
    "tack.frontend.host_tensors": ("identity", "mat", "mat2", "mat3", "mat4", "vec", "vec2", "vec3", "vec4"),
    "tack.frontend.marks": ("constant", "device_class"),
    "tack.frontend.kernel_only": (
        *("local_array", "local_array_like", "shared", "shared_like"),
        *("thread_id", "group_size", "barrier", "block_sum", "block_min", "block_max"),
        *("atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or"),
        *("atomic_xor", "atomic_exchange", "atomic_cas"),
    ),
    "tack.graphs": ("graph",),
    "tack.plugin": ("Device", "DeviceUnavailable"),
    "tack.profiling": ("profile",),
    "tack.runtime.array": ("Array",),
    "tack.runtime.constructors": (
        *("arange", "array", "array_from_ptr", "asarray", "concat", "copyto", "empty"),
        *("empty_like", "from_dlpack", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"),
    ),
    "tack.runtime.devices": ("device", "device_count", "devices", "get_default_device", "set_default_device", "sync"),
    "tack.runtime.inspection": ("inspect",),
    "tack.runtime.kernel": ("Kernel", "kernel"),
    "tack.runtime.settings": ("get_debug", "set_debug"),
    "tack.runtime.texture": ("Texture", "texture3d"),
}


def __getattr__(name: str) -> object:
    globals()[name] = value = _load(name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_names(), "bool"})


def _load(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(_importlib.import_module(home), name)
    if name in _SUBMODULES:
        return _importlib.import_module(f"tack.{name}")
    if name == "bool":
        return _importlib.import_module("tack.ir").boolean
    if name == "__all__":
        # `from tack import *` must not hide Python's own `bool` and `pow`.
        return ["cache", *(name for name in _names() if name != "pow")]
    if not name.startswith("_") and name in _scalar_functions():
        return _importlib.import_module("tack.frontend.intrinsics").intrinsic(name)
    raise AttributeError(f"module 'tack' has no attribute {name!r}")


def _names() -> list[str]:
    return [*(name for names in _HOMES.values() for name in names), *_scalar_functions()]


def _scalar_functions() -> tuple[str, ...]:
    """Return the names, such as `sqrt` and `popcount`, that stand for ops."""
    from tack.frontend.intrinsics import BIT_NAMES, MATH_NAMES

    return (*MATH_NAMES, *BIT_NAMES)
