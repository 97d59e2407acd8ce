"""HIP C++ to machine code, through hipRTC, which needs no GPU."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tack.ir import Target, UnsupportedError
from tack_backend_hip import comgr
from tack_backend_hip.bindings import load

hiprtc = load("hiprtc", "hiprtc")

OPTIONS = (
    "-O3",
    "-std=c++17",
    "-w",
    # Exact arithmetic, in which only `muladd` fuses. By default HIP fuses even across statements.
    *("-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero", "-fhip-fp32-correctly-rounded-divide-sqrt"),
    # Wide accesses and atomics on bit patterns reach memory through pointers of another type.
    "-fno-strict-aliasing",
    # Otherwise a symbol is named after a temporary file, and no two builds are alike.
    "-fuse-cuid=none",
)
#: hipRTC reads more options from these.
_VARIABLES = ("HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND")


def options(target: Target) -> list[str]:
    """Return hipRTC's options for a target."""
    return [f"--offload-arch={target.options['target_id']}", *OPTIONS]


def settings(target: Target) -> dict[str, Any]:
    """Return all that decides what this hipRTC makes of a source."""
    return {"options": options(target), "lean": _lean_header(), **{name: os.environ.get(name) for name in _VARIABLES}}


@functools.cache
def _lean_header() -> str:
    return Path(__file__).with_name("lean.h").read_text()


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise RuntimeError(f"hipRTC failed with {result[0].name}")
    return result[-1]


def _output(program: Any, kind: str) -> bytes:
    data = bytearray(_checked(getattr(hiprtc, f"hiprtcGet{kind}Size")(program)))
    if data:
        _checked(getattr(hiprtc, f"hiprtcGet{kind}")(program, data))
    return bytes(data)


def _compile(target: Target, source: str, more_options: Sequence[str] = ()) -> bytes:
    # hipRTC crashes the process on a processor that it does not know.
    if target.architecture not in comgr.processors():
        raise UnsupportedError(
            f"the installed ROCm cannot compile for {target.architecture}",
            hint=f"install a newer ROCm; this one knows {', '.join(comgr.processors())}",
        )
    flags = [flag.encode() for flag in (*options(target), *more_options)]
    program = _checked(hiprtc.hiprtcCreateProgram(source.encode(), b"tack.hip", 0, None, None))
    try:
        (status,) = hiprtc.hiprtcCompileProgram(program, len(flags), flags)
        if status:
            log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"hipRTC could not compile the kernel ({status.name}):\n{log}")
        return _output(program, "Code")
    finally:
        hiprtc.hiprtcDestroyProgram(program.createRef())


def with_full_header(target: Target, source: str) -> bytes:
    """Return the code object that hipRTC makes with its own header."""
    return _compile(target, source)


def with_lean_header(target: Target, source: str) -> bytes:
    """Return the same code several times sooner, for a source that samples no texture."""
    return _compile(target, _lean_header() + source, ["--hiprtc-no-builtin-header"])


def code_object(target: Target, source: str) -> bytes:
    """Return an ELF file of the GPU's instructions."""
    if "tex3D" not in source:
        # If the lean header does not suit this ROCm, its own still does.
        with contextlib.suppress(RuntimeError):
            return with_lean_header(target, source)
    return with_full_header(target, source)
