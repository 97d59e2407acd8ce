"""The Level Zero loader, through which every call reaches a driver, and the errors of those calls."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from ctypes import c_uint32, c_void_p
from typing import Any

from tack.plugin import DriverMissing, ForkGuard
from tack_backend_levelzero.level_zero.api import FUNCTIONS, Result

GUARD = ForkGuard("level_zero")
#: Whether the loader's validation layer follows handles. It knows nothing of a default context, and takes a new
#: immediate command list for a closed one.
FOLLOWS_HANDLES = all(os.environ.get(f"ZE_ENABLE_{name}") == "1" for name in ("VALIDATION_LAYER", "HANDLE_LIFETIME"))

_LIBRARY = "ze_loader.dll" if sys.platform == "win32" else "libze_loader.so.1"
_OUT_OF_MEMORY = (Result.ERROR_OUT_OF_HOST_MEMORY, Result.ERROR_OUT_OF_DEVICE_MEMORY, Result.ERROR_UNSUPPORTED_SIZE)
_RESULT_NAMES = {result.value: f"ZE_RESULT_{result.name}" for result in Result}


class DeviceLost(RuntimeError):
    """The GPU hung or was reset. Every later use of it says so again."""


@functools.cache
def library() -> ctypes.CDLL:
    """Return the loader, whose own functions convert and check nothing. Raise DriverMissing if there is none."""
    if sys.platform not in ("linux", "win32"):
        raise DriverMissing("Level Zero exists only on Linux and Windows.")
    try:
        return ctypes.CDLL(_LIBRARY)
    except OSError as error:
        raise DriverMissing(
            f"the Level Zero loader was not found ({error}). For an Intel GPU, install its driver (on Ubuntu: "
            f"apt install libze1 libze-intel-gpu1 intel-ocloc)."
        ) from None


def error_for(status: int, function: str) -> Exception:
    """Return the built-in exception for a function's status."""
    if status in _OUT_OF_MEMORY:
        return MemoryError("the level_zero device is out of memory")
    message = f"the Level Zero driver failed: {function} gave {_RESULT_NAMES.get(status, hex(status))}."
    if status == Result.ERROR_DEVICE_LOST:
        return DeviceLost(
            f"{message} If a kernel may have indexed outside an array, run with TACK_DEBUG=1 to find the line. The "
            f"system also resets a GPU on which one kernel runs for too long."
        )
    return RuntimeError(message)


def _check(status: Any, function: Any, arguments: tuple[Any, ...]) -> Any:
    if status:
        raise error_for(status, function.__name__)


class _Functions:
    """The functions of `FUNCTIONS`, which raise their errors. One that an old loader lacks is no attribute."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        function = library()[name]
        function.argtypes = FUNCTIONS[name]
        if name == "zeDriverGetDefaultContext":
            function.restype = c_void_p
        else:
            function.errcheck = _check
        setattr(self, name, function)
        return function


ze = _Functions()


def filled(kind: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that fills in its last argument, and return that."""
    result = kind()
    function(*arguments, ctypes.byref(result))
    return result


def created(function: Callable[..., Any], *arguments: Any) -> int:
    """Call a function whose last argument receives a handle or an address, and return that."""
    return int(filled(c_void_p, function, *arguments).value)


def listed(kind: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Call a function whose last arguments are a count and an array, and return all its items."""
    count = c_uint32()
    function(*arguments, count, None)
    items = (kind * count.value)(*(kind() for _ in range(count.value)))
    if items:
        function(*arguments, count, items)
    return list(items[: count.value])
