"""NVIDIA's Python bindings, which exist for some platforms only."""

from __future__ import annotations

import importlib
from typing import Any

from tack.plugin import DriverMissing

#: What to run for a driver or a GPU that CUDA 13 has left behind.
INSTALL_CUDA_12 = "pip install 'cuda-bindings==12.*' 'cuda-toolkit[nvrtc,nvjitlink]==12.*'"


def load(name: str) -> Any:
    """Import a module of `cuda.bindings`. Raise DriverMissing if they are not installed."""
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ModuleNotFoundError as error:
        raise DriverMissing(
            "NVIDIA's Python bindings are not installed. CUDA runs on Linux and Windows only; there, run "
            "pip install cuda-bindings 'cuda-toolkit[nvrtc,nvjitlink]'"
        ) from error
