"""OpenCL C to SPIR-V through libocloc, Intel's compiler, which needs no GPU."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_uint32, c_uint64, c_void_p

from tack.ir import Target
from tack.plugin import DriverMissing
from tack_backend_levelzero.level_zero.target import division_options

#: The second is for the GPUs that Intel's current driver has dropped.
_LIBRARIES = ("ocloc64.dll",) if sys.platform == "win32" else ("libocloc.so", "libocloc_legacy1.so")
#: SPIR-V is portable, so for a GPU that libocloc does not know, one with every type and images will do.
#: Old releases know only the second.
_SUBSTITUTES = ("mtl", "skl")
_INVALID_DEVICE = -33
_SOURCE_NAME = "kernel.cl"

# Its documentation does not promise that threads may share it.
_LOCK = threading.Lock()
#: What libocloc has accepted for an architecture. It prints a line at each refusal, so none is repeated.
_known_as: dict[str, str] = {}


@functools.cache
def library() -> ctypes.CDLL:
    """Return libocloc, or raise DriverMissing."""
    reasons = []
    for name in _LIBRARIES:
        try:
            # This mode lets Windows search PATH.
            return ctypes.CDLL(name, winmode=0)
        except OSError as error:
            reasons.append(error)
    raise DriverMissing(
        f"Intel's compiler was not found ({reasons[0]}). It comes with the compute runtime: install intel-ocloc, or "
        f"on Debian 12 intel-opencl-icd. On Windows, put the folder of oneAPI's ocloc64.dll on PATH."
    )


def invoke(arguments: Sequence[str], files: Mapping[str, bytes]) -> tuple[int, dict[str, bytes]]:
    """Run a command of ocloc on files in memory. Return its status, and the files that it made."""
    command = [b"ocloc", *(argument.encode() for argument in arguments)]
    sources = (
        len(files),
        (c_char_p * len(files))(*files.values()),
        (c_uint64 * len(files))(*map(len, files.values())),
        (c_char_p * len(files))(*(name.encode() for name in files)),
    )
    no_headers = (0, None, None, None)
    count, contents, lengths, names = c_uint32(), POINTER(c_void_p)(), POINTER(c_uint64)(), POINTER(c_char_p)()
    outputs = byref(count), byref(contents), byref(lengths), byref(names)
    with _LOCK:
        status = library().oclocInvoke(
            len(command), (c_char_p * len(command))(*command), *sources, *no_headers, *outputs
        )
        try:
            return status, {names[n].decode(): ctypes.string_at(contents[n], lengths[n]) for n in range(count.value)}
        finally:
            library().oclocFreeOutput(*outputs)


@functools.cache
def version() -> str:
    """Return the release of the compute runtime that libocloc belongs to."""
    _, outputs = invoke(["query", "OCL_DRIVER_VERSION"], {})
    return _text(outputs.get("OCL_DRIVER_VERSION", b"unknown"))


def options(target: Target) -> list[str]:
    """Return the options of the OpenCL C compiler."""
    return ["-cl-std=CL1.2", "-w", *division_options(target)]


def spirv(target: Target, source: str) -> bytes:
    """Return the SPIR-V of a source, or raise RuntimeError with the compiler's complaint."""
    command = ["compile", "-file", _SOURCE_NAME, "-spv_only", "-options", " ".join(options(target))]
    for device in (_known_as.get(target.architecture, target.architecture), *_SUBSTITUTES):
        status, outputs = invoke([*command, "-device", device], {_SOURCE_NAME: source.encode() + b"\0"})
        if status != _INVALID_DEVICE:
            _known_as[target.architecture] = device
            break
    modules = [content for name, content in outputs.items() if name.endswith(".spv")]
    if status or not modules:
        log = _text(outputs.get("stdout.log", b""))
        raise RuntimeError(f"libocloc could not compile the kernel (status {status}): {log}")
    return modules[0]


def _text(content: bytes) -> str:
    return content.decode(errors="replace").strip("\0\n ")
