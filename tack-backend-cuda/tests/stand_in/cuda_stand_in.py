"""Importing this makes `cuda` devices run on the host. It is also a pytest plugin: `-p cuda_stand_in`.

The backend's own code runs unchanged, through NVIDIA's bindings, over the stand-in driver in this folder. NVRTC still
compiles every kernel, and then the same source is built as host C++, which is what runs. Signed overflow, a bad shift
or a misaligned access traps.
"""

import functools
import os
import sys
from pathlib import Path

from tack_backend_cuda import compiler

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[2] / "tests" / "stand_ins"))

from host_build import load_driver  # noqa: E402
from simt_build import build_module  # noqa: E402

# What is built here is no cubin, so it must never reach the disk cache.
os.environ["TACK_CACHE"] = "off"
_compile_with_nvrtc = compiler.binary


def _compile_for_host(target, source):
    assert _compile_with_nvrtc(target, source).startswith(b"\x7fELF")
    return bytes(build_module(HERE / "cuda_on_host.h", source)) + b"\0"


load_driver(HERE / "driver.cpp", "-Wl,-soname,libcuda.so.1")
compiler.binary = _compile_for_host
# Conformance checks that the cache's key changes with the compiler.
compiler.version = functools.partial(list, [*compiler.version(), "and then the host's"])
