"""Builds stand-in drivers, and generated kernels, as libraries for the host. Each is built once, and kept.

What is built lies in `.toolchains/built`, named by all that went into it, so any number of processes may share it.
"""

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
BUILT = HERE.parents[1] / ".toolchains" / "built"
COMPILE = ("g++", "-std=c++20", "-fPIC", "-w", "-pipe", f"-I{HERE}")
#: Signed overflow, a bad shift or a misaligned access traps.
KERNEL_OPTIONS = (
    "-O0",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",
    "-fno-exceptions",
    "-fno-asynchronous-unwind-tables",
    "-fsanitize=signed-integer-overflow,shift,alignment",
    "-fsanitize-undefined-trap-on-error",
)


@functools.cache
def _fingerprint(folder):
    """Hash the C++ that a build in this folder may include. Some headers have no suffix."""
    paths = sorted(path for place in {folder, HERE} for path in place.iterdir() if path.suffix in ("", ".h", ".cpp"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths if path.is_file())).hexdigest()


def _build(folder, arguments, text="", name="{}.so"):
    key = hashlib.sha256(repr((_fingerprint(folder), COMPILE, arguments, text)).encode()).hexdigest()[:32]
    path = BUILT / name.format(key)
    if not path.exists():
        BUILT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILT) as scratch:
            command = [*COMPILE, f"-I{folder}", *arguments, "-o", f"{scratch}/output"]
            done = subprocess.run(command, input=text, text=True, capture_output=True)
            if done.returncode:
                raise RuntimeError(f"g++ failed:\n{done.stderr[:4000]}")
            os.replace(f"{scratch}/output", path)
    return path


def build_driver(source, *options):
    """Return the path of a library made from a C++ file. `options` go to g++, such as "-Wl,-soname,libx.so"."""
    return _build(source.parent, ("-shared", "-O0", str(source), *map(str, options)))


@functools.cache
def runner():
    """Load the library that `runner.h` describes, for all that is loaded later to use, and return it."""
    return ctypes.CDLL(_build(HERE, ("-shared", "-O1", str(HERE / "runner.cpp"))), ctypes.RTLD_GLOBAL)


def load_driver(source, *options):
    """Build a driver and load it, so that whoever then asks for its soname gets it."""
    runner()
    return ctypes.CDLL(build_driver(source, *options), ctypes.RTLD_GLOBAL)


@functools.cache
def _precompiled(header, options):
    """Return a name that g++ can include: it reads the file that has `.gch` after that name."""
    arguments = (*KERNEL_OPTIONS, *options, "-xc++-header", str(header))
    return _build(header.parent, arguments, name="{}.gch").with_suffix("")


def build_kernel(header, source, *options):
    """Return the path of a library made from a header, which is precompiled, and a kernel's source.

    It is linked with nothing, which is quicker: load it after `runner()`.
    """
    included = ("-include", str(_precompiled(header, options)))
    return _build(header.parent, (*KERNEL_OPTIONS, *options, *included, "-shared", "-nostdlib", "-xc++", "-"), source)
