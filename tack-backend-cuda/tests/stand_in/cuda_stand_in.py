"""Importing this makes `cuda` devices run on the host. It is also a pytest plugin: `-p cuda_stand_in`.

The backend's own code runs unchanged, through NVIDIA's bindings, over the stand-in driver in this folder. NVRTC still
compiles every kernel, and then the same source is built as host C++, which is what runs. Signed overflow, a bad shift
or a misaligned access traps.
"""

import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from tack_backend_cuda import compiler

HERE = Path(__file__).parent
COMPILE = ["g++", "-std=c++17", "-shared", "-fPIC", "-w", "-pipe"]
KERNEL_OPTIONS = [
    "-O0",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",
    "-nostdlib",
    "-fsanitize=signed-integer-overflow,shift,alignment",
    "-fsanitize-undefined-trap-on-error",
]

# What is built here is no cubin, so it must never reach the disk cache.
os.environ["TACK_CACHE"] = "off"
_folder = tempfile.TemporaryDirectory(prefix="tack-cuda-stand-in-")
_compile_with_nvrtc = compiler.binary


def _load_driver():
    # Processes that this one starts reuse the library.
    library = os.environ.setdefault("STAND_IN_DRIVER", f"{_folder.name}/libcuda.so.1")
    if not Path(library).exists():
        subprocess.run([*COMPILE, "-O1", "-Wl,-soname,libcuda.so.1", HERE / "driver.cpp", "-o", library], check=True)
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)


def _entry_points(source):
    for entry in source.split('extern "C" __global__')[1:]:
        symbol = re.search(r"tack_kernel_\w+", entry)[0]
        yield f"STAND_IN_ENTRY({symbol})"
        if "_sync" in entry:
            yield f"char cooperates_{symbol};"


def _compile_for_host(target, source):
    assert _compile_with_nvrtc(target, source).startswith(b"\x7fELF")
    library = Path(_folder.name, f"{hashlib.sha256(source.encode()).hexdigest()}.so")
    text = "\n".join(['#include "cuda_on_host.h"', source, *_entry_points(source)])
    with tempfile.NamedTemporaryFile(dir=_folder.name, delete=False) as built:
        command = [*COMPILE, *KERNEL_OPTIONS, f"-I{HERE}", "-xc++", "-", "-lm", "-o", built.name]
        subprocess.run(command, input=text, text=True, check=True)
    os.replace(built.name, library)
    return bytes(library) + b"\0"


_load_driver()
compiler.binary = _compile_for_host
