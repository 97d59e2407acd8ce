"""AMD's Python bindings, which exist for one platform only, and ROCm's libraries, which pip does not bring."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
from typing import Any

from tack.plugin import DriverMissing


def _import(name: str) -> Any:
    try:
        return importlib.import_module(f"rocm.bindings.{name}")
    except ModuleNotFoundError as error:
        raise DriverMissing(
            "AMD's Python bindings are not installed. They exist for Linux on x86-64 only; there, run "
            "pip install rocm-bindings-hip"
        ) from error


@functools.cache
def library(name: str) -> ctypes.CDLL:
    """Load the copy of one of ROCm's libraries that the bindings use. Raise DriverMissing if there is none."""
    path = os.fsdecode(_import("util.paths").get_library_path(name))
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise DriverMissing(
            f"ROCm cannot be loaded ({error}). Install ROCm 6 or later, with its HIP development package, from AMD or "
            f"your distribution. If it is not in /opt/rocm, set ROCM_PATH to the folder that holds lib/lib{name}.so."
        ) from None


def load(name: str, library_name: str) -> Any:
    """Import a module of `rocm.bindings`, which is slow, once the library behind it is known to be there."""
    library(library_name)
    return _import(name)
